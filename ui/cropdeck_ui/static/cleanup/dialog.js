// The Clean up dialog: progress, what it would do, and what it did.

import { command } from "../core/commands.js";
import { button, counted, div, el, note, openDialog, setText } from "../core/dom.js";
import { jobStrip } from "../core/jobs.js";
import { refresher, session } from "../core/session.js";
import { textsOf, toast } from "../core/toast.js";
import { laterStep } from "../header/later-steps.js";
import { openQuestions } from "../questions/dialog.js";
import { searchQuestions } from "../questions/list.js";
import { Crops, IN_CONTEXT, nameOf, placeOf } from "../review/thumbnails.js";
import { cleanUp, isStale, isWorking, plan, plannedFixes, preview } from "./plan.js";

/** @import {Fix} from "./plan.js" */

const CROP_SIZE = 60;

/** @type {HTMLDialogElement | null} */
let dialog = null;
/** How many questions are worth answering after Clean up, or null while they are counted. @type {number | null} */
let questions = null;
let [shownStage, shownPreview] = [plan.stage, plan.preview];

const crops = new Crops(CROP_SIZE, () => Boolean(dialog?.open));
crops.thumbnails.crop = IN_CONTEXT;
const lead = el("p", { className: "cd-lead", role: "status" });
const [fixes, notes, jobs] = [div("cd-fixes"), div(""), jobStrip()];
const modelFold = createModelFold();
const buttons = {
  leave: button("Keep editing", () => dialog?.close(), { title: "This goes on meanwhile" }),
  retry: button("Try again", () => preview()),
  undo: button("Undo", async () => isStaleResult() || ((await command("undo")) && preview())),
  run: button("Clean up", cleanUp, { id: "cd-run-cleanup" }),
  next: button("", () => {
    dialog?.close();
    if (questions) openQuestions();
    else laterStep().run();
  }),
};
/** The main buttons. One shows at a time, and Enter presses it. */
const forward = [buttons.retry, buttons.run, buttons.next];
for (const element of forward) element.classList.add("cd-primary");

let doneAt = -1;
const isStaleResult = () => doneAt !== session.state.revision;

export function openCleanUp() {
  if (dialog?.open) return;
  const footer = div("cd-bar cd-footer cd-answers", jobs, div("cd-spacer"), ...Object.values(buttons));
  dialog = openDialog("Clean up", lead, div("cd-cleanup-body", notes, fixes, modelFold), footer);
  dialog.classList.add("cd-wide-dialog");
  Object.assign(dialog, { id: "cd-cleanup", tabIndex: -1 }).focus();
  dialog.onkeydown = ({ key, target, repeat }) => {
    if (key === "Enter" && target === dialog && !repeat) forward.find(({ hidden }) => !hidden)?.click();
  };
  if (plan.stage === "done") preview({ preview: null });
  else if (plan.stage === "idle") preview();
  else paint();
  if (isFinished()) countQuestions();
}

function createModelFold() {
  const input = el("input", { className: "cd-text", ariaLabel: "Image model", placeholder: "facebook/dinov2-small" });
  const use = () => plan.stage === "cleaning" || preview({ model: input.value.trim() });
  input.onkeydown = ({ key }) => void (key === "Enter" && use());
  const help =
    "Crops are compared by colour and texture, which needs no model. An image model may tell more things apart. " +
    "Give its folder, or its name on the Hugging Face Hub: a named model is downloaded first. Leave it empty for none.";
  session.on("cleanup", () => {
    if (plan.stage === "ready" && document.activeElement !== input) input.value = plan.preview?.model ?? "";
  });
  const row = div("cd-bar", input, button("Use it", use));
  const summary = el("summary", {}, "Compare with an image model");
  return el("details", { className: "cd-fold" }, summary, el("p", { className: "cd-hint" }, help), row);
}

/** @param {Fix} fix */
function fixRow({ name, label, text, examples }) {
  const skipped = plan.skip.has(name);
  const tick = el("input", { type: "checkbox", name, checked: !skipped, hidden: plan.stage === "done" });
  tick.onchange = () => {
    plan.skip[tick.checked ? "delete" : "add"](name);
    preview();
  };
  const amount = el("span", { className: "cd-hint" }, skipped ? "Left as it is" : text);
  const pictures = examples.map((pair) => {
    const tiles = pair.filter((tile) => tile !== null);
    const title = tiles.map((tile) => `${nameOf(tile)}, ${placeOf(tile)}`).join("\n");
    return el("div", { className: "cd-example", title }, ...tiles.map((tile) => crops.canvas(tile)));
  });
  const words = el("label", {}, tick, div("", el("b", {}, label), amount));
  return div(skipped ? "cd-fix cd-none" : "cd-fix", words, div("cd-examples", ...pictures));
}

function paintFixes() {
  const focused = fixes.querySelector(":focus")?.getAttribute("name");
  // A skipped fix has no count, but stays listed so that it can be ticked again.
  const listed = (plan.preview?.fixes ?? []).filter(
    ({ name, count }) => count || (plan.stage !== "done" && plan.skip.has(name)),
  );
  fixes.replaceChildren(...listed.map(fixRow));
  [...fixes.querySelectorAll("input")].find(({ name }) => name === focused)?.focus();
}

const isFinished = () => plan.stage === "done" || (plan.stage === "ready" && !plannedFixes().length && !plan.skip.size);

function leadText() {
  if (isFinished()) {
    const left = questions ? `${counted(questions, "question")} left for you.` : "No question worth answering is left.";
    const did = plan.stage === "done" ? "Done, as one undo step." : "There is nothing that Clean up is sure to fix.";
    return `${did} ${questions === null ? "Looking for questions…" : left}`;
  }
  if (plan.stage === "cleaning") return "Cleaning up…";
  if (plan.preview) return "This is what it would do. It leaves your own edits alone, and is one undo step.";
  return "Cropdeck looks at the crops, then shows what it would fix. Nothing changes until you agree.";
}

const countQuestions = refresher(async () => {
  questions = await searchQuestions();
  paint();
});

function paint() {
  const { stage, problem } = plan;
  if (stage !== shownStage) {
    if (stage === "done") doneAt = session.state.revision;
    if (stage === "ready" && !dialog?.open) toast("Clean up has looked. Open it to see what it would do.");
    if (stage === "idle" && problem && !dialog?.open) toast(`Clean up: ${problem}`, "warning");
    questions = null;
    if (isFinished()) countQuestions();
  }
  if (plan.preview !== shownPreview || (stage === "done") !== (shownStage === "done")) paintFixes();
  [shownStage, shownPreview] = [stage, plan.preview];
  if (!dialog?.open) return;
  if (stage === "ready" && isStale()) return preview();

  dialog.dataset.stage = stage;
  fixes.ariaBusy = String(stage !== "ready" && stage !== "done");
  fixes.inert = stage === "cleaning";
  setText(lead, leadText());
  const notices = textsOf(plan.preview?.notices ?? [], "warning");
  notes.replaceChildren(...note([...new Set([problem, ...notices])].filter(Boolean), "cd-warning"));
  modelFold.hidden = stage === "done";
  const { leave, retry, undo, run, next } = buttons;
  leave.hidden = !isWorking();
  retry.hidden = stage !== "idle";
  undo.hidden = stage !== "done" || isStaleResult();
  run.hidden = stage === "idle" || isFinished();
  run.disabled = stage !== "ready" || !plannedFixes().length;
  next.hidden = !isFinished() || questions === null;
  setText(next, questions ? `Answer ${counted(questions, "question")}` : laterStep().invitation);
  // If the focused button was just hidden, focus the dialog so that Enter still works.
  if (!dialog.querySelector(":focus:not([hidden], :disabled)")) dialog.focus();
  crops.paint();
}

session.on("cleanup settled", paint);
