// The top bar's Detect, Clean up and Questions buttons. The one to use next is highlighted.

import { openCleanUp } from "../cleanup/dialog.js";
import { isStale, plan, plannedFixes } from "../cleanup/plan.js";
import { actionButton } from "../core/actions.js";
import { div, el, setText } from "../core/dom.js";
import { playhead } from "../core/playhead.js";
import { refresher, session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { openDetect } from "../detect/dialog.js";
import { openQuestions } from "../questions/dialog.js";
import { questions, refreshQuestions } from "../questions/list.js";

/** The videos that have no boxes. @type {number[]} */
let bare = [];
const hasBoxes = () => session.state.videos.some(({ removed }, id) => !removed && !bare.includes(id));

/** @satisfies {Record<string, import("../core/actions.js").Action>} */
export const stepActions = {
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
};

export function createSteps() {
  const [detect, cleanUp, ask] = Object.values(stepActions).map(actionButton);
  const count = el("span", { className: "cd-step-count" });
  ask.append(count);
  let wasRun = false;
  const isClean = () => wasRun || (plan.stage === "ready" && !isStale() && !plannedFixes().length);
  // Before Clean up, most questions are about what it would fix, so they are counted only after it.
  questions.watchers.push(isClean);
  let wasClean = false;
  const update = () => {
    const [cleaned, { page }] = [isClean(), questions];
    if (cleaned && !wasClean) refreshQuestions();
    wasClean = cleaned;
    const left = Object.values(page?.reasons ?? {}).reduce((sum, one) => sum + one, 0);
    const isBare = bare.includes(playhead.videoId);
    detect.classList.toggle("cd-primary", isBare);
    ask.hidden = !hasBoxes();
    cleanUp.classList.toggle("cd-primary", !cleaned && !isBare);
    ask.classList.toggle("cd-primary", cleaned && left > 0);
    setText(count, cleaned && left ? left.toLocaleString("en") : "");
    document.body.classList.toggle("cd-export-next", cleaned && Boolean(page?.complete) && !left);
  };
  const refresh = refresher(async () => {
    [{ cleaned: wasRun }, { videos: bare }] = await Promise.all([session.ask("cleaned"), session.ask("bare_videos")]);
    update();
  });
  refresh();
  session.on("settled", refresh);
  session.on("cleanup questions video", update);
  return div("cd-steps", detect, cleanUp, ask);
}
