// The ranked list of questions, and the user's place in it. The dialog and the picture both show this one list.

import { command } from "../core/commands.js";
import { counted } from "../core/dom.js";
import { refresher, session } from "../core/session.js";
import { textsOf, toast } from "../core/toast.js";
import { tool } from "../editor/tool.js";

/** @import {Tile} from "../review/thumbnails.js" */

/**
 * @typedef {object} Proposal
 * @property {string} reason
 * @property {number | null} other the second box of a pair
 * @property {string} text
 * @property {string} fix what a yes does
 * @property {number} crops how many crops of the goal's dataset a yes puts right
 * @property {number} score
 *
 * @typedef {Tile & Proposal} Question
 *
 * @typedef {object} Page The rows of the list around the current question.
 * @property {Question[]} rows
 * @property {number} start the rank of the first row, from 0
 * @property {number} position the rank of the current question
 * @property {Tile[][]} sides the rows of crops by which to judge it
 * @property {Pick<Tile, "frame" | "xyxy">[]} proposed the boxes that a yes adds for a missed object
 * @property {Tile[]} upcoming the crops of the next question
 * @property {number} total how many questions the chosen reason has
 * @property {Record<string, number>} reasons how many each reason has
 * @property {string} outlook how much the next ten answers would put right, and whether to stop
 * @property {number} worthAnswering how many answers are worth giving, whatever their reason
 * @property {boolean} complete false if edits since the last search may have raised more questions
 * @property {number} searchSeconds how long that search took
 * @property {boolean} partial some crops are not analysed
 * @property {number} hidden how many boxes the filter hides
 * @property {number} revision
 */

/**
 * Each reason's name, its question, its two buttons, and what its rows of crops show where that is not plain.
 * @type {Record<string, {name: string, asks: string, yes: string, no: string, sides?: string[]}>}
 */
export const REASONS = {
  same_object: { name: "Same object", asks: "Are these the same object?", yes: "Same", no: "Different" },
  id_switch: {
    name: "Id switch",
    asks: "Does this track switch to another object?",
    yes: "Split",
    no: "Keep whole",
    sides: ["before", "after"],
  },
  doubled: { name: "Doubles", asks: "Are these two boxes on one object?", yes: "Reject the double", no: "Keep both" },
  class_flicker: { name: "Class flicker", asks: "Should the track have one class?", yes: "Relabel", no: "Keep" },
  jump: {
    name: "Off the path",
    asks: "Are these boxes off their track's path?",
    yes: "Reject",
    no: "Keep",
    sides: ["off the path", "the rest of the track"],
  },
  gap: { name: "Gaps", asks: "Should this gap be filled?", yes: "Fill", no: "Leave open", sides: ["before", "after"] },
  missed: {
    name: "Missed objects",
    asks: "Are these new boxes on the object?",
    yes: "Add boxes",
    no: "Add none",
    sides: ["new boxes", "the track so far"],
  },
  short_track: { name: "Strays", asks: "Is this brief track on nothing?", yes: "Reject", no: "Keep" },
  edge: { name: "At the edge", asks: "Is too much of this cut off?", yes: "Reject", no: "Keep" },
  rare_class: { name: "False objects", asks: "Is this track on nothing?", yes: "Reject", no: "Keep" },
  recurring: {
    name: "One spot",
    asks: "Is this box on nothing, each time?",
    yes: "Reject all",
    no: "Keep",
    sides: ["", "the passes least like the rest"],
  },
  odd_label: {
    name: "Odd labels",
    asks: "Is this label wrong?",
    yes: "Relabel",
    no: "Keep",
    sides: ["", "a look-alike"],
  },
};

// A slow search runs again only after a pause in the editing that is this many times as long as the search.
const PAUSE_PER_SEARCH = 3;
const BUSY_RETRY_MS = 1000;

/** The session emits "questions" when this changes. */
export const questions = {
  /** The reason to which the list is narrowed. @type {string | null} */
  reason: null,
  /** The question that the user last turned to. It keeps their place even when it is settled. @type {Question | null} */
  place: null,
  /** Whether others came before that question when the user turned to it. A later search may put more there. */
  hasSkipped: false,
  /** @type {Page | null} */
  page: null,
  /** Whether the user is going through the list on the picture. */
  onPicture: false,
  /** Each tells whether one view is showing the list. While none is, edits cost no search. @type {(() => boolean)[]} */
  watchers: [],

  /** The question at the user's place, or else the one that follows it. @returns {Question | null} */
  get current() {
    return this.page?.rows[this.page.position - this.page.start] ?? null;
  },
};

/** @type {(one: Question | null, other: Question | null) => boolean} */
export const isSame = (one, other) =>
  one?.id === other?.id && one?.reason === other?.reason && one?.other === other?.other;

/** Within the questions that are worth answering, it counts those, as the top bar does. @param {Page} page */
export function rankText({ position, total, worthAnswering }) {
  const isWorth = !questions.reason && position < worthAnswering;
  const [rank, count] = [position + 1, isWorth ? worthAnswering : total].map((one) => one.toLocaleString("en"));
  return `${rank} of ${count}${isWorth ? " worth answering" : ""}`;
}

/** @param {Page} page one without a question */
export function whyNone({ complete, hidden }) {
  if (!complete) return "Still looking…";
  if (questions.reason) return "None is left for this reason.";
  return `No questions are left.${hidden ? ` The filter hides ${counted(hidden, "box")}.` : ""}`;
}

/** Bring the server's ranking up to date, and count the questions that are worth answering. */
export const searchQuestions = async () =>
  /** @type {number} */ ((await session.ask("search_questions")).worthAnswering);

/** @type {Promise<unknown>} */
let requests = Promise.resolve();
let searchTimer = 0;

/**
 * Requests go one at a time, so that a refresh cannot take back the user's step.
 * @param {() => Promise<void>} request
 */
function inTurn(request) {
  const done = requests.then(request);
  requests = done.catch(() => {});
  return done;
}

/**
 * After an edit, the server does not repeat a slow search at once: it lists the questions that still stand.
 * @param {-1 | 0 | 1} step
 */
async function load(step) {
  const [{ revision }, { reason, place }] = [session.state, questions];
  let page = await session.ask("questions", { reason, place, step });
  // Answers raise new questions, so the user is told to stop only after a search for those.
  const wouldStop = !page.worthAnswering && questions.page?.worthAnswering;
  if ((!page.total || wouldStop) && !page.complete) {
    await searchQuestions();
    page = await session.ask("questions", { reason, place, step });
  }
  questions.page = { ...page, revision };
  clearTimeout(searchTimer);
  if (!page.complete) searchTimer = setTimeout(searchAgain, page.searchSeconds * 1000 * PAUSE_PER_SEARCH);
}

/**
 * Go to the question before, at or after another. The last is followed by the first.
 * @param {Question | null} place null is just before the first
 * @param {-1 | 0 | 1} step
 */
export const turnTo = (place, step) =>
  inTurn(async () => {
    questions.place = place;
    await load(step);
    // A question that Undo has brought back is in no search yet.
    if (!step && !questions.page?.complete && !isSame(questions.current, place)) {
      await searchQuestions();
      await load(0);
    }
    questions.place = questions.current ?? place;
    questions.hasSkipped = Boolean(questions.page?.position);
    session.emit("questions");
  });

export const refreshQuestions = refresher(() =>
  inTurn(async () => {
    if (questions.watchers.some((isWatching) => isWatching())) await load(0);
    else questions.page = null;
    session.emit("questions");
  }),
);

const searchAgain = refresher(async () => {
  if (!questions.page) return;
  if (session.playing || tool.abort) searchTimer = setTimeout(searchAgain, BUSY_RETRY_MS);
  else await searchQuestions().then(refreshQuestions);
});

/**
 * Answer the current question.
 * @param {boolean} yes
 * @param {boolean} asRegion for a false box that recurs, make an ignored region instead of rejecting it
 */
export async function answer(yes, asRegion = false) {
  const { current, page } = questions;
  if (!current || !page) return null;
  const values = {
    box: current.id,
    reason: current.reason,
    other_box: current.other,
    ...(asRegion && { as_region: true }),
  };
  const outcome = await command(yes ? "accept" : "dismiss", values, page.revision);
  if (outcome?.done && yes) {
    const effect = current.crops ? [`${counted(current.crops, "crop")} put right.`] : [];
    toast([`${outcome.done}.`, ...effect, ...textsOf(outcome.notices, "info")].join(" "));
  }
  return outcome;
}

session.on("state", () => clearTimeout(searchTimer));
session.on("settled analysis", refreshQuestions);
session.on("project", () => {
  Object.assign(questions, { reason: null, place: null, page: null, onPicture: false });
  session.emit("questions");
});
