// Finding a question, for every view of them; and J, which goes through them on the picture in the Edit tab.

import { answer, ANSWERS, MIN_LOOK_MS } from "../cleanup/answers.js";
import { actionButton, isBehind } from "../core/actions.js";
import { latestOnly } from "../core/api.js";
import { counted, div, el, setText, whenShown } from "../core/dom.js";
import { session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { tool } from "../editor/tool.js";
import { openInEdit } from "./thumbnails.js";

/** @import {Action} from "../core/actions.js" */
/** @import {Tile} from "./thumbnails.js" */

/**
 * @typedef {object} Question
 * @property {string} reason
 * @property {number | null} other the second box of a pair
 * @property {string} text
 * @property {string} fix what accepting it does
 * @property {number} crops how many that puts right
 * @property {number} score
 * @property {Tile[][]} [sides]
 *
 * @typedef {Tile & Question} Suspect
 * @typedef {{total: number, complete: boolean, partial: boolean, hidden: number, searchSeconds: number}} Search
 * @typedef {Search & {suspect: Suspect | null, position?: number, reasons: Record<string, number>, upcoming?: Tile[]}} Found
 */

// A slow search runs again only after a pause this many times as long as it takes.
const PAUSE_PER_SEARCH = 3;
const BUSY_RETRY_MS = 1000;

/** The session emits "suspects" when this changes. */
export const tour = {
  /** The suspect that was opened last. Next goes on from it, even when it is fixed. @type {Suspect | null} */
  place: null,
  /** Its rank from 0, or null once it is fixed or dismissed. @type {number | null} */
  position: null,
  /** Null while it is not known whether there are any. @type {number | null} */
  total: null,
  /** When it came on screen. */
  shownAt: 0,
};

session.on("project", () => Object.assign(tour, { place: null, position: null, total: null }));

/**
 * @param {Suspect | null | undefined} one
 * @param {Suspect | null | undefined} other
 */
export const isSame = (one, other) =>
  one?.id === other?.id && one?.reason === other?.reason && one?.other === other?.other;

/** @param {Search} search */
export function noteTotal({ total, complete }) {
  tour.total = total || (complete ? 0 : null);
  session.emit("suspects");
}

/** @type {(place: Suspect | null, step: -1 | 0 | 1, sides?: boolean) => Promise<Found>} */
const askNear = (place, step, sides = false) => session.ask("suspect_near", { place, step, sides });

export const searchSuspects = () => session.ask("search_suspects");

/**
 * The suspect before, at or after a place. If the last search has none there and is out of date, it waits for a new one.
 * @param {Suspect | null} place
 * @param {-1 | 0 | 1} step
 * @param {{sides?: boolean, onWait?: (found: Found) => void}} options
 */
export async function findSuspect(place, step, { sides, onWait }) {
  const found = await askNear(place, step, sides);
  if (found.suspect || found.complete) return found;
  onWait?.(found);
  return searchSuspects().then(() => askNear(place, step, sides));
}

/** @param {Found} found */
function moveTo(found) {
  Object.assign(tour, { place: found.suspect ?? tour.place, position: found.position ?? null });
  noteTotal(found);
}

/**
 * What to say when there is no suspect to show.
 * @param {{complete: boolean, hidden: number}} search
 */
export function whyNone({ complete, hidden }) {
  if (!complete) return "Still looking…";
  if (!hidden) return "Nothing needs a look.";
  return `Nothing that is shown needs a look. The filter hides ${counted(hidden, "box")}.`;
}

/** @param {-1 | 1} step */
async function go(step) {
  const found = await findSuspect(tour.place, step, { onWait: (old) => toast(whyNone(old)) });
  moveTo(found);
  if (found.suspect) await openInEdit(found.suspect);
  else toast(whyNone(found));
  tour.shownAt = performance.now();
}

/** @param {Suspect} suspect */
export function openSuspect(suspect) {
  Object.assign(tour, { place: suspect, position: null });
  session.emit("tour");
  return openInEdit(suspect);
}

/**
 * @param {keyof ANSWERS} name
 * @param {() => string} hint
 * @returns {Action}
 */
const answerAction = (name, hint) => ({
  ...ANSWERS[name],
  hint,
  edits: true,
  ready: () => !isBehind() && performance.now() > tour.shownAt + MIN_LOOK_MS,
  enabled: () => tour.position !== null,
  needs: `There is nothing to ${name}. J goes to the next question.`,
  async run() {
    if (tour.place && (await answer(name, tour.place))) await go(1);
  },
});

/** @satisfies {Record<string, Action>} */
export const suspectActions = {
  next: { label: "Next", hint: () => "Next question", keys: ["J"], edits: true, run: () => go(1) },
  previous: {
    label: "Previous question",
    icon: "back",
    keys: ["Shift+J"],
    edits: true,
    run: () => go(-1),
  },
  accept: answerAction("accept", () => `Accept: ${(tour.position !== null && tour.place?.fix) || "apply the fix"}`),
  dismiss: answerAction("dismiss", () => "Dismiss: this one is fine"),
};

/**
 * Keep a view of the suspects up to date while it is on screen. After a slow search, the server first answers from
 * the old one; the new one waits for a pause in the editing, unless nothing is left to show.
 * @param {HTMLElement} element
 * @param {() => Promise<{complete: boolean, searchSeconds: number, total: number}>} fetch
 */
export function followSuspects(element, fetch) {
  let timer = 0;
  const refresh = latestOnly(async () => {
    if (!isShown()) return;
    try {
      const { complete, searchSeconds, total } = await fetch();
      clearTimeout(timer);
      if (!complete) timer = setTimeout(searchAgain, searchSeconds * 1000 * (total ? PAUSE_PER_SEARCH : 0));
    } catch (error) {
      session.report(error);
    }
  });
  const searchAgain = () => {
    if (!isShown()) return;
    if (session.playing || tool.abort) timer = setTimeout(searchAgain, BUSY_RETRY_MS);
    else searchSuspects().then(refresh, (error) => session.report(error));
  };
  const isShown = whenShown(element, refresh);
  session.on("state", () => clearTimeout(timer));
  session.on("settled analysis", refresh);
  return refresh;
}

/** The count with Next, for the toolbar, and the question that is open, to lie over the picture. */
export function createSuspectBar() {
  const count = el("span", { className: "cd-suspect-count" });
  const reason = el("span", { className: "cd-suspect-reason", role: "status" });
  const { previous, next, accept, dismiss } = suspectActions;
  const answers = [accept, dismiss].map(actionButton);
  const waiting = el("span", { className: "cd-hint" }, "Needs a look");
  const bar = div("cd-suspect-bar", waiting, count, div("cd-group", ...[previous, next].map(actionButton)));
  const fix = el("b");
  const question = div("cd-suspect-question", div("", reason, fix), ...answers);
  const paint = () => {
    const { place, position, total } = tour;
    const number = total?.toLocaleString("en") ?? "…";
    setText(count, position === null ? number : `${(position + 1).toLocaleString("en")}/${number}`);
    question.hidden = position === null;
    setText(reason, place?.text ?? "");
    setText(fix, place?.fix ?? "");
    bar.classList.toggle("cd-clean", total === 0);
  };
  paint();
  session.on("suspects project", paint);
  const refresh = followSuspects(bar, async () => {
    const { place } = tour;
    const found = await askNear(place, 0);
    if (place === tour.place) moveTo(found);
    return found;
  });
  session.on("tour", refresh);
  return { bar, question };
}
