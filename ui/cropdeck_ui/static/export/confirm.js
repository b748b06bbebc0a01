// Before identities become labels: each one that Clean up joined, with a row of crops for each of its tracks.

import { MIN_LOOK_MS } from "../cleanup/answers.js";
import { side } from "../cleanup/question-card.js";
import { keyName, keySign } from "../core/actions.js";
import { command } from "../core/commands.js";
import { button, counted, div, el, openDialog, setText } from "../core/dom.js";
import { session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { Crops } from "../review/thumbnails.js";

/** @import {Tile} from "../review/thumbnails.js" */

const CROP_SIZE = 200;
/** A longer identity takes several screens, each of which has its first track to compare with. */
const MAX_ROWS = 5;

/** @type {HTMLDialogElement | null} */
let dialog = null;
/** The identities that were asked for, from the one on screen onwards, and those of them that are unconfirmed. */
let [among, left] = /** @type {number[][]} */ ([[], []]);
/** The tracks of the identity on screen, those of them that are shown, and those of the next identity. */
let [tracks, shown, following] = /** @type {Tile[][][]} */ ([[], [], []]);
/** The tracks that were agreed to on the identity's earlier screens. @type {Set<string>} */
const agreed = new Set();
/** The revision that is on screen, and when its crops had been there long enough to be seen. */
let [seen, readyAt, readyTimer] = [-1, Infinity, 0];
let busy = false;
/** The identities whose answers Ctrl+Z can take back, for as long as the project stays at `revision`. */
const history = { revision: -1, identities: /** @type {number[]} */ ([]) };
/** @type {(() => unknown) | undefined} */
let startExport;

const crops = new Crops(CROP_SIZE, () => Boolean(dialog?.open), paint);
const [heading, text, rows] = [el("h3"), el("p", { className: "cd-question-text" }), div("cd-sides")];
const card = div("cd-question", heading, text, rows);

/** @type {(label: string, key: string, run: () => unknown) => HTMLButtonElement} */
function control(label, key, run) {
  const element = button("", () => alone(run));
  element.append(el("span", {}, label), el("kbd", { ariaHidden: "true" }, keySign(key)));
  element.dataset.key = key;
  element.onmousedown = (event) => event.preventDefault();
  return element;
}

const confirm = control("Confirm", "Y", agree);
const skip = control("Skip", "ArrowRight", () => turnTo(left[1]));
const back = control("Back", "ArrowLeft", () => turnTo(agreed.size ? left[0] : left[left.length - 1]));
const undo = control("Undo", "Ctrl+Z", takeBack);
const finish = control("Done", "Enter", () => {
  dialog?.close();
  startExport?.();
});
for (const element of [confirm, finish]) element.classList.add("cd-primary");
const footer = div("cd-bar cd-footer cd-answers", undo, div("cd-spacer"), back, skip, confirm, finish);

/**
 * @param {number[]} identities
 * @param {() => unknown} [then] the export that is waiting for them
 */
export function confirmIdentities(identities, then) {
  if (dialog?.open) return;
  [among, left, shown, seen, startExport, history.identities] = [identities, [], [], -1, then, []];
  rows.replaceChildren();
  setText(finish.children[0], then ? "Export dataset" : "Done");
  dialog = openDialog("Confirm identities", card, footer);
  Object.assign(dialog, { id: "cd-confirm", tabIndex: -1, onkeydown: onKey }).focus();
  alone(() => turnTo(identities[0]));
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const element = [...(dialog?.querySelectorAll("button") ?? [])].find((one) => one.dataset.key === keyName(event));
  if (!element || (event.key === "Enter" && event.target !== dialog)) return;
  event.preventDefault();
  const early =
    element.dataset.key !== "Ctrl+Z" && !element.dataset.key?.startsWith("Arrow") && event.timeStamp < readyAt;
  if (!event.repeat && !early && !element.hidden) element.click();
}

/**
 * What comes while the page is busy is dropped, so that a double press gives one answer.
 * @param {() => unknown} work
 */
async function alone(work) {
  if (busy) return;
  busy = true;
  paint();
  try {
    await work();
    while (dialog?.open && seen !== session.state.revision) await load();
  } catch (error) {
    session.report(error);
  } finally {
    busy = false;
    paint();
  }
}

/** @param {Tile[]} track */
const keyOf = (track) => JSON.stringify(track.map(({ id, xyxy }) => [id, xyxy]));
const waiting = () => tracks.slice(1).filter((track) => !agreed.has(keyOf(track)));
const isLastScreen = () => waiting().length < MAX_ROWS;
/** A track whose video cannot be read can be separated, but nobody can vouch for it. */
const hasPictures = () => [...rows.children].every((row) => row.querySelector("canvas[data-state=ready]"));

async function agree() {
  if (performance.now() < readyAt) return;
  if (!hasPictures()) return toast("A track has no picture. Relink its video, or separate it.", "warning");
  if (isLastScreen()) return send("confirm_identity", { identity: left[0] });
  for (const track of shown) agreed.add(keyOf(track));
  showRows();
}

/** @type {(name: string, values: object) => Promise<void>} */
async function send(name, values) {
  if (history.revision !== session.state.revision) history.identities = [];
  if (!(await command(name, values, seen))?.done) return;
  history.identities.push(left[0]);
  history.revision = session.state.revision;
}

async function takeBack() {
  await session.poll();
  if (history.revision !== session.state.revision) return;
  if (!(await command("undo"))?.done) return;
  history.revision = session.state.revision;
  await turnTo(history.identities.pop());
}

/** @param {number | undefined} identity */
function turnTo(identity = left[0]) {
  const at = among.indexOf(identity);
  among = [...among.slice(at), ...among.slice(0, at)];
  agreed.clear();
  return load();
}

async function load() {
  const { project, revision } = session.state;
  const reply = await session.ask("identity_to_confirm", { project, among });
  if (reply.left[0] !== left[0]) agreed.clear();
  [left, seen, [tracks = [], following = []]] = [reply.left, revision, reply.tracks];
  showRows();
}

function showRows() {
  const others = waiting().length ? waiting() : tracks.slice(1);
  shown = [...tracks.slice(0, 1), ...others].slice(0, MAX_ROWS);
  clearTimeout(readyTimer);
  [readyAt, readyTimer] = [Infinity, 0];
  if (rows.contains(document.activeElement)) dialog?.focus();
  rows.replaceChildren(
    ...shown.map((tiles, at) => {
      const [{ video, track }, row] = [tiles[0], side(tiles, "", crops)];
      const separate = () => performance.now() >= readyAt && send("separate", { track, video });
      row.children[0].append(control("Separate", String(at + 1), separate));
      return row;
    }),
  );
  crops.paint((isLastScreen() ? following : others.slice(MAX_ROWS - 1)).slice(0, MAX_ROWS).flat());
}

function paint() {
  const isLoaded = seen >= 0;
  if (isLoaded && !readyTimer && !rows.querySelector("canvas[data-state=loading]")) {
    readyTimer = setTimeout(() => {
      readyAt = performance.now();
      paint();
    }, MIN_LOOK_MS);
  }
  card.ariaBusy = String(busy || readyAt === Infinity);
  const more = waiting().length - (MAX_ROWS - 1);
  const facts = [
    `${counted(left.length, "identity", "identities")} left to confirm.`,
    more > 0 ? `${counted(more, "more track")} to come.` : "",
    "Separate a track that shows another object.",
  ];
  const question = `Are these ${tracks.length.toLocaleString("en")} tracks one object?`;
  setText(heading, !isLoaded ? "Looking…" : left.length ? question : "None is left to confirm.");
  setText(text, left.length ? facts.filter(Boolean).join(" ") : "");
  setText(confirm.children[0], more > 0 ? "Yes so far" : "Confirm");
  for (const element of [confirm, skip, back]) element.hidden = !left.length;
  [skip.disabled, back.disabled] = [left.length < 2, left.length < 2 && !agreed.size];
  finish.hidden = !isLoaded || left.length > 0;
  undo.disabled = history.revision !== session.state.revision || !history.identities.length;
}

session.on("project", () => dialog?.close());
// An edit from elsewhere may have changed the identity on screen.
session.on("settled", () => dialog?.open && alone(() => {}));
