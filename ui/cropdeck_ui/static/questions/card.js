// A dialog that asks one thing at a time about rows of crops. Questions and Confirm identities are built on it.

import { keyName, keySign } from "../core/actions.js";
import { trackColour } from "../core/colours.js";
import { command } from "../core/commands.js";
import { button, div, el, openDialog } from "../core/dom.js";
import { session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { Crops, nameOf, videoOf } from "../review/thumbnails.js";

/** @import {Outcome} from "../core/commands.js" */
/** @import {Tile} from "../review/thumbnails.js" */

/** An answer that comes sooner than this after its crops appear was given before anyone saw them. */
export const MIN_LOOK_MS = 200;
const CROP_SIZE = 200;

/** @template T what is remembered of an answer */
export class Card {
  element = div("cd-question");
  /** @type {HTMLDialogElement | null} */
  dialog = null;
  crops = new Crops(
    CROP_SIZE,
    () => this.isOpen,
    () => this.#startLookTimer(),
  );
  #busy = false;
  /** When the crops on screen had been there for long enough to be seen. */
  #seenAt = Infinity;
  #lookTimer = 0;
  #history = { revision: -1, answers: /** @type {T[]} */ ([]) };
  #hooks;

  /**
   * @param {object} hooks
   * @param {(row: Element) => boolean} hooks.isPainted whether a row shows enough of its crops to judge it by
   * @param {() => unknown} hooks.afterAction
   */
  constructor(hooks) {
    this.#hooks = hooks;
    session.on("project", () => (this.#history.revision = -1));
  }

  get isOpen() {
    return Boolean(this.dialog?.open);
  }

  /** The answers that Ctrl+Z can take back. Any other edit ends them. */
  get answers() {
    return this.#history.revision === session.state.revision ? this.#history.answers : [];
  }

  /**
   * @param {string} title
   * @param {string} id
   * @param {...Node} content
   */
  open(title, id, ...content) {
    const dialog = (this.dialog = Object.assign(openDialog(title, ...content), { id, tabIndex: -1 }));
    dialog.classList.add("cd-wide-dialog", "cd-card-dialog");
    dialog.onkeydown = (event) => this.#onKey(event);
    dialog.focus();
    this.show(null);
    return dialog;
  }

  /**
   * A button, which its keys also press.
   * @param {string} label
   * @param {string[]} keys
   * @param {() => unknown} run
   */
  control(label, keys, run) {
    const element = button("", () => this.act(run));
    element.append(
      el("span", {}, label),
      ...keys.slice(0, 1).map((key) => el("kbd", { ariaHidden: "true" }, keySign(key))),
    );
    element.dataset.keys = keys.join(" ");
    element.onmousedown = (event) => event.preventDefault();
    return element;
  }

  /** A control that does nothing until the crops have been seen. @type {Card<T>["control"]} */
  answerControl(label, keys, run) {
    const element = this.control(label, keys, () => performance.now() >= this.#seenAt && run());
    element.classList.add("cd-answer");
    return element;
  }

  /**
   * Run one action. Any that comes meanwhile is dropped, so that a double press gives one answer.
   * @param {() => unknown} run
   */
  async act(run) {
    if (this.#busy) return;
    this.#busy = true;
    this.#markBusy();
    try {
      await run();
      await this.#hooks.afterAction();
    } catch (error) {
      session.report(error);
    }
    this.#busy = false;
    this.#markBusy();
  }

  /**
   * Put something new on the card. No answer counts until it has been seen.
   * @param {Node[] | null} content null while it is being looked for
   * @param {Tile[]} upcoming the crops to fetch for the next card
   */
  show(content, upcoming = []) {
    clearTimeout(this.#lookTimer);
    [this.#seenAt, this.#lookTimer] = [Infinity, 0];
    if (this.element.contains(document.activeElement)) this.dialog?.focus();
    this.element.replaceChildren(...(content ?? [el("p", { className: "cd-no-question" }, "Looking…")]));
    if (content) this.crops.paint(upcoming);
    this.#markBusy();
  }

  /**
   * A track as a row of crops. A row of several tracks is named by its class alone.
   * @param {Tile[]} tiles
   * @param {string | Node} extra goes in the row's title
   */
  row(tiles, extra) {
    const isOneVideo = tiles.every(({ video }) => video === tiles[0].video);
    const isOneTrack = isOneVideo && tiles.every(({ track }) => track === tiles[0].track);
    const first = isOneTrack ? tiles[0] : { ...tiles[0], track: null };
    const title = div(
      "cd-side-title",
      el("b", {}, nameOf(first)),
      el("span", {}, isOneVideo ? videoOf(first) : ""),
      extra,
    );
    const figures = tiles.map((tile) =>
      el("figure", {}, this.crops.canvas(tile), el("figcaption", {}, `frame ${tile.frame}`)),
    );
    const row = div("cd-side", title, ...figures);
    if (first.track !== null) row.style.setProperty("--track-colour", trackColour(first.track, first.video));
    return row;
  }

  /**
   * Send an answer, and remember it if it changed the project.
   * @param {() => Promise<Outcome | null>} send
   * @param {(done: string) => T} describe
   */
  async record(send, describe) {
    const earlier = this.answers;
    const done = (await send())?.done;
    if (done) this.#history = { revision: session.state.revision, answers: [...earlier, describe(done)] };
    return Boolean(done);
  }

  /** Undo the last answer, and return what was remembered of it. */
  async takeBack() {
    await session.poll();
    const { answers } = this;
    if (!answers.length)
      toast("The project has been edited since. Undo in Edit takes back the last change.", "warning");
    if (!answers.length || !(await command("undo"))?.done) return null;
    this.#history = { revision: session.state.revision, answers: answers.slice(0, -1) };
    return answers[answers.length - 1];
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const [key, target] = [keyName(event), /** @type {Element} */ (event.target)];
    if (target.closest("[popover]") || (key === "Enter" && target !== this.dialog)) return;
    const controls = [...(this.dialog?.querySelectorAll("button") ?? [])];
    const control = controls.find((one) => !one.hidden && one.dataset.keys?.split(" ").includes(key));
    if (!control) return;
    event.preventDefault();
    const tooSoon = (key === "Enter" || control.matches(".cd-answer")) && event.timeStamp < this.#seenAt;
    if (!event.repeat && !tooSoon) control.click();
  }

  #startLookTimer() {
    const isPainted = [...this.element.querySelectorAll(".cd-side")].every(this.#hooks.isPainted);
    if (this.#lookTimer || !isPainted || !this.element.querySelector("h3")) return;
    this.#lookTimer = setTimeout(() => {
      this.#seenAt = performance.now();
      this.#markBusy();
    }, MIN_LOOK_MS);
  }

  #markBusy() {
    this.element.ariaBusy = String(this.#busy || this.#seenAt === Infinity);
  }
}
