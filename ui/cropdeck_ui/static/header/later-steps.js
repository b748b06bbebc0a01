// What follows the questions: labels, a spot check and the export.

import { showTab } from "../core/focus.js";
import { session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { goToSpotCheck } from "../export/spot-check.js";

/** The labels count as given once no more than this share of the boxes lacks one. */
const UNLABELLED_SHARE = 0.2;

/** Whether the dataset has a spot check. The top bar keeps this up to date. */
export const progress = { checked: false };

export const LATER_STEPS = {
  labels: {
    label: "Label tracks",
    invitation: "Go on to labels",
    run: () => {
      showTab("Review");
      toast("To label tracks, add classes or an attribute under Classes. Then select tracks and press a number.");
    },
  },
  spotCheck: { label: "Spot check", invitation: "Go on to the spot check", run: goToSpotCheck },
  export: { label: "Export", invitation: "Go to Export", run: () => showTab("Export") },
};

/** A classifier, of crops or of clips, can learn nothing from fewer than two labels. */
function needsLabels() {
  const { goal, settings } = session.state;
  const { classes, attributes } = session.counts;
  if (goal !== "classifier" && goal !== "clips") return false;
  /** @param {number[]} counts one for each label, and last that of the boxes without */
  const isLabelled = (counts) =>
    counts.slice(0, -1).filter(Boolean).length > 1 &&
    counts[counts.length - 1] <= UNLABELLED_SHARE * counts.reduce((sum, one) => sum + one);
  if (settings.label_by) return `${settings.label_by}` in attributes && !isLabelled(attributes[`${settings.label_by}`]);
  return ![[...classes.map(({ visible }) => visible), 0], ...Object.values(attributes)].some(isLabelled);
}

/** The first of them that is still to do. Without a goal, there is no dataset to label or to check. */
export function laterStep() {
  if (progress.checked || !session.state.goal) return LATER_STEPS.export;
  return needsLabels() ? LATER_STEPS.labels : LATER_STEPS.spotCheck;
}
