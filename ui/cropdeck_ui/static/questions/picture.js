// Going through the questions on the picture in the Edit tab, where a box can also be corrected by hand.

import { actionButton, isBehind } from "../core/actions.js";
import { button, div, el, setText } from "../core/dom.js";
import { playhead } from "../core/playhead.js";
import { session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { openInEdit } from "../review/thumbnails.js";
import { MIN_LOOK_MS } from "./card.js";
import { answer, isSame, questions, rankText, REASONS, searchQuestions, turnTo, whyNone } from "./list.js";

/** @import {Action} from "../core/actions.js" */

const SLOW_SEARCH_MS = 300;

let shownAt = 0;

/** The question that lies over the picture. It goes once an answer or an edit has settled it. */
const shown = () => (questions.onPicture && isSame(questions.current, questions.place) ? questions.current : null);

/** @param {boolean} onPicture */
function setOnPicture(onPicture) {
  questions.onPicture = onPicture;
  session.emit("questions");
}

/** The boxes that a yes would add to the frame on screen. */
export function proposedHere() {
  const { view } = playhead;
  if (!view || shown()?.video !== view.video) return [];
  return questions.page?.proposed.filter(({ frame }) => frame === view.frame) ?? [];
}

/** Go to the current question's frame, and select its box. A missed object is shown amid its new boxes. */
export async function showOnPicture() {
  const { current, page } = questions;
  setOnPicture(current !== null);
  questions.place = current ?? questions.place;
  const middle = page?.proposed[page.proposed.length >> 1];
  if (current && middle) await openInEdit({ ...current, frame: middle.frame }, false);
  else if (current) await openInEdit(current);
  else if (page) toast(whyNone(page));
  shownAt = performance.now();
  session.emit("questions");
}

/**
 * @param {-1 | 1} step
 * @param {boolean} isSettled whether the last question has been answered, or settled by an edit
 */
async function go(step, isSettled = !shown()) {
  // As in the dialog: unless some were skipped, a settled question is followed by the best of those that are left.
  const fromTop = !questions.onPicture || (isSettled && !questions.hasSkipped);
  const timer = setTimeout(() => toast("Looking for questions…"), SLOW_SEARCH_MS);
  try {
    if (!questions.onPicture) await searchQuestions();
    await turnTo(fromTop ? null : questions.place, step);
  } finally {
    clearTimeout(timer);
  }
  await showOnPicture();
}

/** @type {(yes: boolean, label: string, key: string, asRegion?: boolean) => Action} */
const answerAction = (yes, label, key, asRegion = false) => ({
  label,
  keys: [key],
  edits: true,
  ready: () => !isBehind() && performance.now() > shownAt + MIN_LOOK_MS,
  enabled: () => (asRegion ? shown()?.reason === "recurring" : shown() !== null),
  needs: `There is no ${asRegion ? "such " : ""}question to answer. J goes to the next one.`,
  run: async () => (await answer(yes, asRegion)) && go(1, true),
});

/** @satisfies {Record<string, Action>} */
export const questionActions = {
  previous: { label: "Previous question", icon: "back", keys: ["Shift+J"], edits: true, run: () => go(-1) },
  next: { label: "Next question", icon: "forward", keys: ["J"], edits: true, run: () => go(1) },
  no: answerAction(false, "Answer no", "X"),
  yes: answerAction(true, "Answer yes", "Y"),
  ignore: answerAction(true, "Ignore the spot", "Shift+I", true),
};

export function createQuestionStrip() {
  const [text, fix, rank] = [el("span", { role: "status" }), el("b"), div("cd-hint")];
  const [previous, next, no, yes, ignore] = Object.values(questionActions).map(actionButton);
  const close = button("×", () => setOnPicture(false), { ariaLabel: "Close the question" });
  const strip = div(
    "cd-question-strip",
    div("", text, fix),
    no,
    ignore,
    yes,
    rank,
    div("cd-group", previous, next),
    close,
  );
  yes.classList.add("cd-primary");
  const update = () => {
    const question = shown();
    strip.hidden = !question;
    if (!question || !questions.page) return;
    ignore.hidden = question.reason !== "recurring";
    setText(text, question.text);
    setText(fix, question.fix);
    setText(rank, rankText(questions.page));
    setText(yes, (yes.ariaLabel = REASONS[question.reason].yes));
    setText(no, (no.ariaLabel = REASONS[question.reason].no));
  };
  update();
  session.on("questions", update);
  questions.watchers.push(() => questions.onPicture);
  return strip;
}
