// The way through, in the top bar: a button for the next step, and a menu of the goal and all the steps.

import { openCleanUp } from "../cleanup/dialog.js";
import { isStale, plan, plannedFixes } from "../cleanup/plan.js";
import { actionButton } from "../core/actions.js";
import { command } from "../core/commands.js";
import { div, el, setText } from "../core/dom.js";
import { menu } from "../core/menu.js";
import { playhead } from "../core/playhead.js";
import { refresher, session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { openDetect } from "../detect/dialog.js";
import { openQuestions } from "../questions/dialog.js";
import { questions, refreshQuestions } from "../questions/list.js";
import { LATER_STEPS, laterStep, progress } from "./later-steps.js";

/** @import {Action} from "../core/actions.js" */

const ASK_GOAL = "What will you train?";
const GOALS = {
  classifier: "A classifier, on crops",
  "re-identification": "Re-identification, on crops of each object",
  detector: "A detector, on whole frames",
  clips: "On clips, such as a model of actions",
};

/** The videos that have no boxes. @type {number[]} */
let bare = [];
const hasBoxes = () => session.state.videos.some(({ removed }, id) => !removed && !bare.includes(id));

/** The step to take now. @type {Action} */
let next = LATER_STEPS.export;

/** @satisfies {Record<string, Action>} */
export const stepActions = {
  next: { label: "Take the next step", keys: ["Shift+Enter"], run: () => next.run() },
  all: { label: "Show the goal and the steps", keys: ["Shift+G"], run: () => void steps.panel.showPopover() },
  detect: {
    label: "Detect…",
    hint: () => "Find boxes with a model",
    keys: ["Shift+D"],
    run: () => openDetect().catch((error) => session.report(error)),
  },
  cleanUp: {
    label: "Clean up",
    hint: () => "Clean up the tracks, after a preview",
    keys: ["K"],
    run: () => (hasBoxes() ? openCleanUp() : toast("There are no boxes yet. Detect, draw or open some.", "warning")),
  },
  questions: { label: "Questions", hint: () => "Answer the questions", keys: ["A"], run: openQuestions },
  hardFrames: LATER_STEPS.hardFrames,
};

const chooseGoal = { ...stepActions.all, label: ASK_GOAL };
const steps = menu(
  "Steps",
  div("cd-hint", ASK_GOAL),
  ...Object.entries(GOALS).map(([name, label]) => ({
    label,
    pressed: () => session.state.goal === name,
    run: () => command("set_goal", { name }),
  })),
  div("cd-hint", "Then, in this order"),
  stepActions.detect,
  stepActions.cleanUp,
  stepActions.questions,
  LATER_STEPS.labels,
  LATER_STEPS.hardFrames,
  LATER_STEPS.spotCheck,
  LATER_STEPS.export,
);

export function createSteps() {
  const [name, count] = [el("span"), el("span", { className: "cd-step-count" })];
  const take = actionButton(stepActions.next);
  take.replaceChildren(name, count);
  take.classList.add("cd-primary");
  take.hidden = true;
  const isClean = () => progress.cleaned || (plan.stage === "ready" && !isStale() && !plannedFixes().length);
  // Before Clean up, most questions are about what it would fix, so they are counted only after it.
  questions.watchers.push(isClean);
  let wasClean = false;
  const update = () => {
    const [cleaned, { page }] = [isClean(), questions];
    if (cleaned && !wasClean) refreshQuestions();
    wasClean = cleaned;
    if (bare.includes(playhead.videoId)) next = stepActions.detect;
    else if (!session.state.goal) next = chooseGoal;
    else if (!cleaned) next = stepActions.cleanUp;
    else next = !page || page.worthAnswering ? stepActions.questions : laterStep();
    // The export is a tab, which gets a dot.
    take.hidden = next === LATER_STEPS.export;
    document.body.classList.toggle("cd-export-next", take.hidden);
    take.ariaLabel = `Next step: ${next.label}`;
    setText(name, next.label);
    const left = new Map(
      /** @type {[Action, number | undefined][]} */ ([
        [stepActions.questions, page?.worthAnswering],
        [LATER_STEPS.labels, progress.toLabel],
        [LATER_STEPS.hardFrames, progress.toCheck],
      ]),
    ).get(next);
    setText(count, left ? left.toLocaleString("en") : "");
  };
  const refresh = refresher(async () => {
    const [taken, { videos }] = await Promise.all([session.ask("steps"), session.ask("bare_videos")]);
    Object.assign(progress, taken);
    bare = videos;
    session.emit("steps");
  });
  refresh();
  session.on("settled", refresh);
  session.on("cleanup questions steps video", update);
  return div("cd-steps", take, steps.element);
}
