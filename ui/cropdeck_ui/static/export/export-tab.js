// The Export tab: what will be trained and the settings, then the folder and what will be written.

import { bindKeys } from "../core/actions.js";
import { div } from "../core/dom.js";
import { redo, undo } from "../editor/actions/history.js";
import { stepActions } from "../header/steps.js";
import { formView } from "./form.js";
import { labelsOut } from "./labels-out.js";
import { planView } from "./plan.js";
import { runView } from "./run.js";
import { spotCheckBar } from "./spot-check.js";

/** @param {HTMLElement} root */
export function mount(root) {
  const form = formView();
  const run = runView(form.check);
  root.className = "cd-export";
  root.replaceChildren(
    form.goals,
    div("cd-export-column", form.settings, labelsOut(run.folder)),
    div("cd-export-column", run.element, spotCheckBar, planView(run.splitLike), run.sheet),
  );
  bindKeys(root, [undo, redo, ...Object.values(stepActions)], () => {});
}
