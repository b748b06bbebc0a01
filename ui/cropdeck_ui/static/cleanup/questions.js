// The Questions dialog: one at a time, a key for each answer, and the next is already there.

import { keyName, keySign } from "../core/actions.js";
import { command } from "../core/commands.js";
import { button, counted, div, el, openDialog, setText } from "../core/dom.js";
import { showTab } from "../core/focus.js";
import { jobStrip } from "../core/jobs.js";
import { session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { findSuspect, followSuspects, isSame, noteTotal, openSuspect, whyNone } from "../review/suspects.js";
import { Crops } from "../review/thumbnails.js";
import { ANALYSING, analyze } from "./analysis.js";
import { answer, ANSWERS, canFixAll, fixAll, fixAllLabel, MIN_LOOK_MS } from "./answers.js";
import { questionCard } from "./question-card.js";

/** @import {Found, Suspect} from "../review/suspects.js" */

const CROP_SIZE = 200;

/** @type {HTMLDialogElement | null} */
let dialog = null;
/** @type {Found | null} */
let found = null;
/** The revision at which the question on screen was asked, and when its crops had been there long enough to be seen. */
let [seen, readyAt, readyTimer] = [0, Infinity, 0];
/** Once the user has passed over some, the next question is the one after this, and no longer the best. */
let inOrder = false;
/** The user's action that is under way. @type {Promise<void> | null} */
let busy = null;
/** Only the latest request for a question is shown. */
let requests = 0;
/** What Ctrl+Z can take back, for as long as the project stays at `revision`. */
const history = { revision: -1, answers: /** @type {{question: Suspect, crops: number, done: string}[]} */ ([]) };

const crops = new Crops(CROP_SIZE, () => Boolean(dialog?.open), noteWhenSeen);
const card = div("cd-question");
const [progress, proposal] = [el("span", { id: "cd-question-count" }), el("p", { className: "cd-proposal" })];
const looking = el("span", { className: "cd-hint", role: "status" });
const analyse = button("Analyse", () => analyze());
const top = div("cd-bar cd-question-top", progress, div("cd-spacer"), looking, analyse, jobStrip());

/** @type {Map<string, HTMLButtonElement>} */
const byKey = new Map();

/**
 * A button, and keys that press it. Nothing waits its turn: what comes while the page is busy is dropped.
 * @param {{label: string, keys: string[]}} names
 * @param {(question: Suspect) => unknown} run
 */
function control({ label, keys }, run) {
  const element = button(label, () => alone(() => run(/** @type {Suspect} */ (found?.suspect))), { ariaLabel: label });
  element.onmousedown = (event) => event.preventDefault();
  if (keys.length) element.append(el("kbd", {}, keySign(keys[0])));
  for (const key of keys) byKey.set(key, element);
  return element;
}

const accept = control(ANSWERS.accept, (q) => reply(q, q.crops, () => answer("accept", q, seen)));
const dismiss = control(ANSWERS.dismiss, (q) => reply(q, 0, () => answer("dismiss", q, seen)));
const all = control({ label: "Fix all", keys: [] }, (q) => reply(q, 0, () => fixAll(q.reason)));
const skip = control({ label: "Skip", keys: ["ArrowRight", "J"] }, (q) => pass(q, 1));
const back = control({ label: "Back", keys: ["ArrowLeft", "Shift+J"] }, (q) => pass(q, -1));
const undo = control({ label: "Undo", keys: ["Ctrl+Z"] }, takeBack);
const edit = control({ label: "Open in Edit", keys: ["Enter"] }, (q) => leave(() => openSuspect(q)));
const toExport = button("Go to Export", () => leave(() => showTab("Export")));
for (const element of [accept, toExport]) element.classList.add("cd-primary");
const answers = div("cd-bar cd-answers", proposal, dismiss, accept, toExport);
const lastAnswer = el("span", { className: "cd-spacer cd-hint cd-last-answer" });
const footer = div("cd-bar cd-footer", undo, lastAnswer, all, div("cd-group", back, skip), edit);

/** @param {Suspect | null} first the best if it is null */
export function openQuestions(first = null) {
  if (dialog?.open) return;
  dialog = openDialog("Questions", top, card, answers, footer);
  Object.assign(dialog, { id: "cd-questions", tabIndex: -1, onkeydown: onKey }).focus();
  [found, inOrder, readyAt] = [null, Boolean(first), Infinity];
  card.replaceChildren(el("p", { className: "cd-no-question" }, "Looking…"));
  paint();
  analyze();
  alone(() => show(first, first ? 0 : 1));
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const element = byKey.get(keyName(event));
  if (!element || (event.key === "Enter" && event.target !== dialog)) return;
  event.preventDefault();
  const early = [accept, dismiss, edit].includes(element) && event.timeStamp < readyAt;
  if (!found?.suspect && element === edit && !toExport.hidden && !event.repeat) toExport.click();
  else if (!event.repeat && !early && !element.hidden) element.click();
}

/** @param {() => unknown} next */
function leave(next) {
  dialog?.close();
  return next();
}

/** @param {() => unknown} work */
function alone(work) {
  if (busy) return;
  requests++;
  card.ariaBusy = "true";
  busy = (async () => void (await work()))()
    .catch((error) => session.report(error))
    .finally(() => {
      busy = null;
      noteWhenSeen();
      paint();
    });
}

/**
 * @param {Suspect} question
 * @param {number} putRight
 * @param {() => Promise<import("../core/commands.js").Outcome | null>} send
 */
async function reply(question, putRight, send) {
  if (performance.now() < readyAt) return;
  if (history.revision !== session.state.revision) history.answers = [];
  const outcome = await send();
  if (!outcome?.done) return show(question, 0);
  history.answers.push({ question, crops: putRight, done: outcome.done });
  history.revision = session.state.revision;
  await show(inOrder ? question : null, 1);
}

/**
 * @param {Suspect} question
 * @param {-1 | 1} step
 */
async function pass(question, step) {
  inOrder = true;
  await show(question, step);
  if (found?.total === 1) toast("This is the only question left.");
}

async function takeBack() {
  await session.poll();
  const last = history.revision === session.state.revision && history.answers.at(-1);
  if (!last) return toast("The project has been edited since. Undo in Edit takes back the last change.", "warning");
  if (!(await command("undo"))) return;
  history.answers.pop();
  history.revision = session.state.revision;
  await show(last.question, 0);
}

/**
 * Show the question at or beside a place; if that one is gone, the next.
 * @param {Suspect | null} place
 * @param {-1 | 0 | 1} step
 * @returns {Promise<void>}
 */
async function show(place, step) {
  const [{ revision }, request] = [session.state, ++requests];
  let near = await findSuspect(place, step, { sides: true });
  if (!near.suspect && near.total) near = await findSuspect(place, 1, { sides: true });
  if (request !== requests) return;
  const [{ suspect }, before] = [near, found?.suspect];
  [found, seen] = [near, revision];
  if (!suspect || !isSame(suspect, before) || suspect.fix !== before?.fix) {
    clearTimeout(readyTimer);
    [readyAt, readyTimer] = [Infinity, 0];
    card.replaceChildren(...(suspect ? questionCard(suspect, crops) : [el("p", { className: "cd-no-question" })]));
  }
  noteTotal(near);
  crops.paint(near.upcoming ?? []);
  paint();
}

function noteWhenSeen() {
  const painted = [...card.querySelectorAll(".cd-side")].every((row) =>
    row.querySelector("canvas:not([data-state=loading])"),
  );
  if (found && painted && !readyTimer) {
    readyTimer = setTimeout(() => {
      readyAt = performance.now();
      noteWhenSeen();
    }, MIN_LOOK_MS);
  }
  card.ariaBusy = String(Boolean(busy) || readyAt === Infinity);
}

function paint() {
  if (!dialog?.open) return;
  const question = found?.suspect;
  const analysing = session.jobs.some((job) => job.running && job.kind === ANALYSING);
  const given = history.revision === session.state.revision ? history.answers : [];
  const putRight = given.reduce((sum, one) => sum + one.crops, 0);
  const tally = given.length ? `${counted(given.length, "answer")}, ${counted(putRight, "crop")} put right` : "";
  const rank =
    question && `${((found?.position ?? 0) + 1).toLocaleString("en")} of ${found?.total.toLocaleString("en")}`;
  setText(progress, [rank, tally].filter(Boolean).join(" · "));

  const unfinished = found && (!found.complete || (found.partial && analysing));
  analyse.hidden = !found?.partial || analysing;
  const unanalysed = analyse.hidden ? "" : "Some crops are not analysed, so questions may be missing.";
  setText(looking, unfinished ? "Still looking: more may come." : unanalysed);
  if (found && !question) setText(card.children[0], whyNone({ ...found, complete: !unfinished }));

  const effect = el("span", { className: "cd-hint" }, question ? `Puts ${counted(question.crops, "crop")} right` : "");
  proposal.replaceChildren(el("b", {}, question?.fix ?? ""), effect);
  for (const element of [accept, dismiss, skip, back, edit]) element.hidden = !question;
  const reason = question?.reason ?? "";
  const alike = found?.reasons[reason] ?? 0;
  all.hidden = alike < 2 || !canFixAll(reason);
  if (!all.hidden) setText(all, (all.ariaLabel = fixAllLabel(reason, alike)));
  toExport.hidden = !found || Boolean(question || unfinished);
  undo.disabled = !given.length;
  setText(lastAnswer, given.at(-1)?.done ?? "");
}

session.on("project", () => {
  dialog?.close();
  history.revision = -1;
});
session.on("jobs", paint);
// Edits from elsewhere and a finished search change the ranking. The question on screen stays while it stands.
followSuspects(card, async () => {
  while (busy) await busy;
  await show(found?.suspect ?? null, found?.suspect ? 0 : 1);
  return found ?? { complete: false, searchSeconds: 0, total: 0 };
});
