// The top bar's way through the work: Detect, Clean up, then the questions. The next step is the one that stands out.

import { openCleanUp } from "../cleanup/dialog.js";
import { isStale, plan, plannedFixes } from "../cleanup/plan.js";
import { openQuestions } from "../cleanup/questions.js";
import { actionButton } from "../core/actions.js";
import { latestOnly } from "../core/api.js";
import { div, el, setText } from "../core/dom.js";
import { playhead } from "../core/playhead.js";
import { session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { openDetect } from "../detect/dialog.js";
import { tour } from "../review/suspects.js";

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
  questions: { label: "Questions", hint: () => "Answer the questions", keys: ["A"], run: () => openQuestions() },
};

export function createSteps() {
  const [detect, cleanUp, questions] = Object.values(stepActions).map(actionButton);
  const count = el("span", { className: "cd-step-count" });
  questions.append(count);
  let wasRun = false;
  const update = () => {
    const nothingToDo = plan.stage === "ready" && !isStale() && !plannedFixes().length;
    const cleaned = wasRun || nothingToDo;
    const isBare = bare.includes(playhead.videoId);
    detect.classList.toggle("cd-primary", isBare);
    questions.hidden = isBare && !tour.total;
    cleanUp.classList.toggle("cd-primary", !cleaned && !isBare);
    questions.classList.toggle("cd-primary", cleaned && Boolean(tour.total));
    setText(count, cleaned && tour.total ? tour.total.toLocaleString("en") : "");
    document.body.classList.toggle("cd-export-next", cleaned && tour.total === 0);
  };
  const refresh = latestOnly(async () => {
    try {
      [{ cleaned: wasRun }, { videos: bare }] = await Promise.all([session.ask("cleaned"), session.ask("bare_videos")]);
      update();
    } catch (error) {
      session.report(error);
    }
  });
  refresh();
  session.on("settled", refresh);
  session.on("cleanup suspects video", update);
  return div("cd-steps", detect, cleanUp, questions);
}
