// What follows the questions: labels or hard frames, a spot check and the export.

import { showTab } from "../core/focus.js";
import { session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { hasNoHardFrames, openHardFrames } from "../editor/checking.js";
import { goToSpotCheck } from "../export/spot-check.js";

/** How far the work has come. The top bar keeps this up to date. */
export const progress = { cleaned: false, toLabel: 0, toCheck: 0, checked: false };

export const LATER_STEPS = {
  labels: {
    label: "Label tracks",
    invitation: "Go on to labels",
    run: () => {
      showTab("Review");
      const first = session.state.attributes.length ? "Click" : "Add classes or an attribute under Classes. Then click";
      toast(`${first} Label the rest, select tracks and type a digit.`);
    },
  },
  hardFrames: {
    label: "Hard frames",
    invitation: "Go on to the hard frames",
    hint: () => "Check the frames on which the detector did worst",
    keys: ["Shift+A"],
    run: openHardFrames,
  },
  spotCheck: { label: "Spot check", invitation: "Go on to the spot check", run: goToSpotCheck },
  export: { label: "Export", invitation: "Go to Export", run: () => showTab("Export") },
};

/** The first of them that is still to do. Without a goal, there is no dataset to label or to check. */
export function laterStep() {
  if (progress.checked || !session.state.goal) return LATER_STEPS.export;
  if (progress.toCheck && !hasNoHardFrames) return LATER_STEPS.hardFrames;
  // A person has seen every frame of such a dataset already.
  if (session.state.goal === "detector" && session.state.settings.only_checked) return LATER_STEPS.export;
  return progress.toLabel ? LATER_STEPS.labels : LATER_STEPS.spotCheck;
}
