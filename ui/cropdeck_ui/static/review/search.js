// The search field, and the line that says how far its results are.

import { counted, div, el, setText } from "../core/dom.js";
import { session } from "../core/session.js";
import { embeddingJob, modelButton, readWords } from "./words.js";

/** @import {Action} from "../core/actions.js" */
/** @import {Grid} from "./grid.js" */

const MIN_PAUSE_MS = 1500;
// Sorting a large project again must leave the machine to the model for most of the time.
const PAUSE_PER_SORT = 5;
const NEEDS_MODEL = "Searching needs a model. Press Enter in the field to try again, or choose another.";

const field = el("input", { className: "cd-text cd-search", type: "search", ariaLabel: "Search by words" });
field.title = "Type what to look for, such as “a white van”, and press Enter (/)";

/** @type {Action} */
export const searchAction = { label: "Search by words", keys: ["/"], run: () => (field.focus(), field.select()) };

/** @param {Grid} grid */
export function searchControls(grid) {
  const isOn = () => grid.query.sort === "search";
  /** What the bar says in place of the results: that a search is on its way, or why it failed. */
  let message = "";
  /** How far the embedding was at the last sort, and the earliest time for the next. */
  let [sortedAt, notBefore] = ["", 0];
  const progress = () => `${embeddingJob()?.stage} ${embeddingJob()?.done}`;

  /** @param {Partial<import("./types.js").Query>} changes */
  const sort = async (changes) => {
    const started = performance.now();
    [sortedAt, notBefore] = [progress(), Infinity];
    await grid.choose(changes);
    notBefore = performance.now() + Math.max(MIN_PAUSE_MS, PAUSE_PER_SORT * (performance.now() - started));
  };

  let searches = 0;
  /** @param {string} [model] */
  const search = async (model) => {
    const [text, own] = [field.value.trim(), ++searches];
    const isByExample = isOn() && !text && !grid.query.text;
    if (!text && !isByExample) return leave();
    const isWanted = grid.askForOrder();
    say("Searching…");
    const failure = await readWords(text ? { text } : { attribute: null }, model).then(
      (isRead) => (isRead ? "" : NEEDS_MODEL),
      (error) => error.message,
    );
    if (own !== searches) return;
    say(isWanted() ? failure : "");
    const query = { sort: "search", descending: true, rejected: false, text, like: [], attribute: null };
    if (isWanted() && !failure) await sort(text ? query : {});
  };
  const leave = () => {
    searches++;
    say("");
    if (isOn()) grid.choose(grid.plainOrder);
  };
  field.onkeydown = ({ key, isComposing }) => void (key === "Enter" && !isComposing && search());
  field.oninput = () => field.value || leave();

  const hint = el("div", { className: "cd-hint", role: "status" });
  const bar = div("cd-bar cd-order-bar", hint, modelButton(search));
  const results = () => {
    const missing = grid.listing?.query.sort === "search" ? grid.listing.undescribed : 0;
    const order = grid.query.text ? "The best matches come first." : "Those most like the examples come first.";
    const waiting = missing ? ` Not embedded, and so last: ${counted(missing, "track")}.` : "";
    const isHeld = !canMove() && sortedAt !== progress();
    const next = isHeld || (missing && !embeddingJob()) ? "Enter in the field brings in more." : "";
    return `${order}${waiting} ${next || (embeddingJob() ? "The results fill in." : "F finds more like the selection.")}`;
  };
  /** Tiles never move under someone who is selecting, or has scrolled. */
  const canMove = () => !grid.selection.size && !grid.isBehind && grid.scroller.range()[0] === 0;
  const update = () => {
    bar.hidden = !message && !isOn();
    if (!bar.hidden) setText(hint, (hint.title = message || results()));
  };
  /** @param {string} text */
  const say = (text) => ((message = text), update());

  let shown = "";
  session.on("grid", () => {
    const { sort, text } = grid.query;
    field.placeholder = isOn() && !text ? "Like the examples" : "Search by words";
    if (shown && shown !== `${sort} ${text}`) [field.value, message] = [isOn() ? text : "", ""];
    shown = `${sort} ${text}`;
    update();
  });
  session.on("jobs", () => {
    if (isOn() && !message && sortedAt !== progress() && performance.now() > notBefore && canMove()) sort({});
    update();
  });
  field.placeholder = "Search by words";
  update();
  return { field, bar };
}
