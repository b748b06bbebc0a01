// The Questions dialog: the list on the left, and the current question's crops on the right.

import { analyze } from "../cleanup/analysis.js";
import { startCommand } from "../core/commands.js";
import { button, counted, div, el, setText } from "../core/dom.js";
import { jobStrip } from "../core/jobs.js";
import { chooser } from "../core/menu.js";
import { session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { laterStep } from "../header/later-steps.js";
import { IN_CONTEXT } from "../review/thumbnails.js";
import { Card } from "./card.js";
import { answer, questions, rankText, REASONS, refreshQuestions, searchQuestions, turnTo, whyNone } from "./list.js";
import { showOnPicture } from "./picture.js";

/** @import {Outcome} from "../core/commands.js" */
/** @import {Page, Question} from "./list.js" */

/** Who is who, what a thing is and what may be a parked car must be looked at one by one, so these have no Fix all. */
const ONE_BY_ONE = ["same_object", "id_switch", "odd_label", "recurring"];

/**
 * The analysis and search that the dialog is waiting for. It shows no ranking until they end.
 * @type {{searched: boolean} | null}
 */
let preparing = null;
/** What the card and the list were last built from. */
const painted = { card: "", list: "" };

/** @type {Card<{question: Question, crops: number, done: string}>} */
const card = new Card({
  isPainted: (row) => row.querySelector("canvas:not([data-state=loading])") !== null,
  afterAction: paint,
});
card.crops.thumbnails.crop = IN_CONTEXT;

const reasonChoices = () =>
  [null, ...Object.keys(questions.page?.reasons ?? {})].map((value) => ({ value, text: reasonText(value) }));
const chooseReason = (/** @type {string | null} */ reason) =>
  card.act(() => {
    questions.reason = reason;
    return turnTo(null, 1);
  });
const reasons = chooser("Reason", reasonChoices, chooseReason, () => questions.reason);
const rows = div("cd-question-rows");
const earlier = card.control("Earlier", ["PageUp"], () => turnTo(questions.page?.rows[0] ?? null, -1));
const later = card.control("Later", ["PageDown"], () => turnTo(questions.page?.rows.at(-1) ?? null, 1));
const list = div("cd-question-list", reasons, rows, div("cd-group", earlier, later));

const [progress, caveat] = [
  el("span", { id: "cd-question-count" }),
  el("span", { className: "cd-hint", role: "status" }),
];
const analyse = button("Analyse", prepare);
const top = div("cd-bar cd-question-top", progress, div("cd-spacer"), caveat, analyse, jobStrip());

const [fix, effect] = [el("b"), div("cd-hint")];
const no = card.answerControl("", ["X"], () => reply(() => answer(false)));
const yes = card.answerControl("", ["Y"], () => reply(() => answer(true), questions.current?.crops));
const ignore = card.answerControl("Ignore the spot", ["Shift+I"], () =>
  reply(() => answer(true, true), questions.current?.crops),
);
const answers = div("cd-bar cd-answers", div("cd-proposal", fix, effect), no, ignore, yes);

const outlookText = el("span", { role: "status" });
const goOn = card.control("", ["Shift+Enter"], () => leave(laterStep().run));
goOn.classList.add("cd-primary");
const outlook = div("cd-bar cd-outlook", outlookText, goOn);

const undo = card.control("Undo", ["Ctrl+Z"], async () => {
  const last = await card.takeBack();
  if (last) await turnTo(last.question, 0);
});
const lastAnswer = div("cd-spacer cd-hint cd-last-answer");
const fixAll = card.answerControl("", [], () =>
  reply(() => startCommand("Fixing all", "accept_all", { reason: questions.current?.reason })),
);
const back = card.control("Back", ["ArrowLeft", "ArrowUp", "Shift+J"], () => pass(-1));
const skip = card.control("Skip", ["ArrowRight", "ArrowDown", "J"], () => pass(1));
const edit = card.control("Open in Edit", ["Enter"], () => leave(showOnPicture));
const footer = div("cd-bar cd-footer", undo, lastAnswer, fixAll, div("cd-group", back, skip), edit);

export function openQuestions() {
  if (card.isOpen) return;
  const body = div("cd-questions-body", list, div("cd-questions-main", card.element, answers));
  // The picture and the top bar have no choice of reason, so they get the whole list back.
  card.open("Questions", "cd-questions", top, outlook, body, footer).addEventListener("close", () => {
    if (!questions.reason || card.isOpen) return;
    questions.reason = null;
    refreshQuestions();
  });
  Object.assign(questions, { reason: null, onPicture: false });
  prepare();
}

/** An analysis changes the ranking, so the list is shown only after it. If it is cancelled, the list says so. */
async function prepare() {
  const own = { searched: false };
  preparing = own;
  painted.card = "";
  card.show(null);
  card.dialog?.focus();
  paint();
  try {
    await analyze();
    await searchQuestions();
    own.searched = true;
    if (preparing === own && card.isOpen) await turnTo(null, 1);
  } catch (error) {
    card.dialog?.close();
    session.report(error);
  }
  if (preparing === own) preparing = null;
  paint();
}

/** @param {() => unknown} next */
function leave(next) {
  card.dialog?.close();
  next();
}

/**
 * @param {() => Promise<Outcome | null>} send
 * @param {number} crops how many the answer puts right
 */
async function reply(send, crops = 0) {
  const { current: question, hasSkipped } = questions;
  if (!question) return;
  if (!(await card.record(send, (done) => ({ question, crops, done })))) return turnTo(question, 0);
  // Whoever has skipped some goes on from there. At the top, the next is the best of those that are left.
  await turnTo(hasSkipped ? question : null, 1);
}

/** @param {-1 | 1} step */
async function pass(step) {
  await turnTo(questions.current, step);
  if (questions.page?.total === 1) toast("This is the only question left.");
}

/** @param {string | null} reason */
function reasonText(reason) {
  const counts = questions.page?.reasons ?? {};
  const count = reason ? (counts[reason] ?? 0) : Object.values(counts).reduce((sum, one) => sum + one, 0);
  return `${reason ? REASONS[reason].name : "All reasons"} (${count.toLocaleString("en")})`;
}

/** @param {Question} question */
const effectText = ({ crops }) =>
  crops ? `Puts ${counted(crops, "crop")} right` : "Changes little or nothing in the dataset that you will train on";

/** @param {Question} question */
function listRow(question) {
  const row = card.control(question.text, [], () => turnTo(question, 0));
  const ariaCurrent = String(question === questions.current);
  return Object.assign(row, { className: "", title: question.text, ariaCurrent, tabIndex: -1 });
}

/** @param {Page} page */
function cardContent(page) {
  const question = questions.current;
  if (!question) return [el("h3", { className: "cd-no-question" }, whyNone(page))];
  const { asks, sides = [] } = REASONS[question.reason];
  const crops = page.sides.flatMap((tiles, at) => (tiles.length ? card.row(tiles, sides[at] ?? "") : []));
  return [el("h3", {}, asks), el("p", { className: "cd-question-text" }, question.text), div("cd-sides", ...crops)];
}

/** @param {Page} page */
function paintPage(page) {
  const question = questions.current;
  const wanted = {
    card: JSON.stringify(question ? [question.id, question.reason, question.other, question.fix] : whyNone(page)),
    list: JSON.stringify([page.rows, page.position]),
  };
  if (wanted.card !== painted.card) card.show(cardContent(page), page.upcoming);
  if (wanted.list !== painted.list) {
    rows.replaceChildren(...page.rows.map(listRow));
    rows.children[page.position - page.start]?.scrollIntoView({ block: "nearest" });
  }
  Object.assign(painted, wanted);
  setText(reasons.children[0], reasonText(questions.reason));
  earlier.disabled = page.start === 0;
  later.disabled = page.start + page.rows.length >= page.total;
  if (!question) return;
  const [words, alike] = [REASONS[question.reason], page.reasons[question.reason]];
  setText(yes.children[0], words.yes);
  setText(no.children[0], words.no);
  setText(fixAll.children[0], `Fix all: ${words.name.toLowerCase()} (${alike.toLocaleString("en")})`);
  fixAll.hidden = alike < 2 || ONE_BY_ONE.includes(question.reason);
}

/** Say what the next answers are worth, and lead on once that is too little. @param {Page | null} page */
function paintOutlook(page) {
  const isEnough = Boolean(page && !page.worthAnswering && (page.total || page.complete));
  outlook.classList.toggle("cd-enough", isEnough);
  yes.classList.toggle("cd-primary", !isEnough);
  goOn.hidden = !isEnough;
  // Enter is free when there is no question to open in Edit.
  goOn.dataset.keys = questions.current ? "Shift+Enter" : "Shift+Enter Enter";
  setText(goOn.children[0], laterStep().invitation);
  setText(outlookText, page?.outlook ?? "");
}

function paint() {
  if (!card.isOpen) return;
  const [page, question] = preparing ? [null, null] : [questions.page, questions.current];
  for (const element of [yes, no, fixAll, skip, back, edit]) element.hidden = !question;
  ignore.hidden = question?.reason !== "recurring";
  list.hidden = !page || !(question || questions.reason);
  paintOutlook(page);
  analyse.hidden = !page?.partial;
  if (page) paintPage(page);

  const given = card.answers;
  const putRight = given.reduce((sum, one) => sum + one.crops, 0);
  const tally = given.length && `${counted(given.length, "answer")}, ${counted(putRight, "crop")} put right`;
  setText(progress, [question && page && rankText(page), tally].filter(Boolean).join(" · "));
  const unfinished = page && !page.complete ? "Still looking: more may come." : "";
  setText(caveat, page?.partial ? "Some crops are not analysed, so questions may be missing." : unfinished);
  setText(fix, question?.fix ?? "");
  setText(effect, question ? effectText(question) : "");
  undo.disabled = !given.length;
  setText(lastAnswer, given.at(-1)?.done ?? "");
}

questions.watchers.push(() => card.isOpen && (preparing?.searched ?? true));
session.on("questions steps", paint);
