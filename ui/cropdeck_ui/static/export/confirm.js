// Before identities become labels: each one that Clean up joined, with a row of crops for each of its tracks.

import { command } from "../core/commands.js";
import { counted, div, el, setText } from "../core/dom.js";
import { session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { Card } from "../questions/card.js";

/** @import {Tile} from "../review/thumbnails.js" */

/** A longer identity takes several screens, each of which has its first track to compare with. */
const MAX_ROWS = 5;

/** The identities that were asked for, from the one on screen onwards, and those of them that are unconfirmed. */
let [among, left] = /** @type {number[][]} */ ([[], []]);
/** The tracks of the identity on screen, those of them that are shown, and those of the next identity. */
let [tracks, shown, following] = /** @type {Tile[][][]} */ ([[], [], []]);
/** The tracks that were agreed to on the identity's earlier screens. @type {Set<string>} */
const agreed = new Set();
/** The revision that is on screen. */
let seen = -1;
/** @type {(() => unknown) | undefined} */
let startExport;

/** @type {Card<number>} */
const card = new Card({
  isPainted: (row) => !row.querySelector("canvas[data-state=loading]"),
  async afterAction() {
    while (card.isOpen && seen !== session.state.revision) await load();
  },
});

const confirm = card.answerControl("Confirm", ["Y"], agree);
const skip = card.control("Skip", ["ArrowRight"], () => turnTo(left[1]));
const back = card.control("Back", ["ArrowLeft"], () => turnTo(agreed.size ? left[0] : left[left.length - 1]));
const undo = card.control("Undo", ["Ctrl+Z"], async () => {
  const identity = await card.takeBack();
  if (identity !== null) await turnTo(identity);
});
const finish = card.control("Done", ["Enter"], () => {
  card.dialog?.close();
  startExport?.();
});
for (const element of [confirm, finish]) element.classList.add("cd-primary");
const footer = div("cd-bar cd-footer cd-answers", undo, div("cd-spacer"), back, skip, confirm, finish);

/**
 * @param {number[]} identities
 * @param {() => unknown} [then] the export that is waiting for them
 */
export function confirmIdentities(identities, then) {
  if (card.isOpen) return;
  [among, left, seen, startExport] = [identities, [], -1, then];
  setText(finish.children[0], then ? "Export dataset" : "Done");
  for (const element of [confirm, skip, back, finish]) element.hidden = true;
  undo.disabled = true;
  card.open("Confirm identities", "cd-confirm", card.element, footer);
  card.act(() => turnTo(identities[0]));
}

/** @param {Tile[]} track */
const keyOf = (track) => JSON.stringify(track.map(({ id, xyxy }) => [id, xyxy]));
const waiting = () => tracks.slice(1).filter((track) => !agreed.has(keyOf(track)));
/** How many tracks of the identity come after this screen. */
const toCome = () => Math.max(waiting().length - (MAX_ROWS - 1), 0);

async function agree() {
  // A track whose video cannot be read can be separated, but nobody can vouch for it.
  if (card.element.querySelector(".cd-side:not(:has(canvas[data-state=ready]))"))
    return toast("A track has no picture. Relink its video, or separate it.", "warning");
  if (!toCome()) return send("confirm_identity", { identity: left[0] });
  for (const track of shown) agreed.add(keyOf(track));
  paint();
}

/** @type {(name: string, values: object) => Promise<boolean>} */
const send = (name, values) =>
  card.record(
    () => command(name, values, seen),
    () => left[0],
  );

/** @param {number} identity */
function turnTo(identity = left[0]) {
  const at = Math.max(among.indexOf(identity), 0);
  among = [...among.slice(at), ...among.slice(0, at)];
  agreed.clear();
  return load();
}

async function load() {
  const { revision } = session.state;
  const reply = await session.ask("identity_to_confirm", { among });
  if (reply.left[0] !== left[0]) agreed.clear();
  [left, seen, [tracks = [], following = []]] = [reply.left, revision, reply.tracks];
  paint();
}

function paint() {
  const [others, more] = [waiting().length ? waiting() : tracks.slice(1), toCome()];
  shown = [...tracks.slice(0, 1), ...others].slice(0, MAX_ROWS);
  const rows = shown.map((tiles, at) => {
    const [{ video, track }] = tiles;
    return card.row(
      tiles,
      card.answerControl("Separate", [String(at + 1)], () => send("separate", { track, video })),
    );
  });
  const facts = [
    `${counted(left.length, "identity", "identities")} left to confirm.`,
    more ? `${counted(more, "more track")} to come.` : "",
    "Separate a track that shows another object.",
  ];
  const content = [
    el("h3", {}, `Are these ${tracks.length.toLocaleString("en")} tracks one object?`),
    el("p", { className: "cd-question-text" }, facts.filter(Boolean).join(" ")),
    div("cd-sides", ...rows),
  ];
  const upcoming = (more ? others.slice(MAX_ROWS - 1) : following).slice(0, MAX_ROWS).flat();
  card.show(left.length ? content : [el("h3", { className: "cd-no-question" }, "None is left to confirm.")], upcoming);

  setText(confirm.children[0], more ? "Yes so far" : "Confirm");
  for (const element of [confirm, skip, back]) element.hidden = !left.length;
  [skip.disabled, back.disabled] = [left.length < 2, left.length < 2 && !agreed.size];
  finish.hidden = left.length > 0;
  undo.disabled = !card.answers.length;
}

// An edit from elsewhere may have changed the identity on screen.
session.on("settled", () => card.isOpen && seen !== session.state.revision && card.act(() => {}));
