// The keys that follow the selected box, and the choice of a model for them.

import { perform } from "../../core/actions.js";
import { div, el, openDialog } from "../../core/dom.js";
import { playhead } from "../../core/playhead.js";
import { session } from "../../core/session.js";
import { toast } from "../../core/toast.js";
import { follow, isWatching, stopFollowing, tracker } from "../follow.js";
import { tool } from "../tool.js";
import { onSelected } from "./box.js";

/** @import {Action} from "../../core/actions.js" */

const SAM = "facebook/sam2.1-hiera-tiny";

/**
 * While the picture is following, it stops that instead.
 * @param {string} label
 * @param {string} key
 * @param {1 | -1} direction
 * @returns {Action}
 */
function followAction(label, key, direction) {
  const begin = onSelected({ label }, (box, view) => {
    playhead.select(box);
    follow(box, view.frame, direction);
  });
  return {
    label,
    hint: () =>
      `Follow the box ${direction > 0 ? "forward" : "back"}${tool.range ? " through the range" : ""}${tracker.model && ` with ${tracker.model}`}, or stop`,
    keys: [key],
    enabled: () => isWatching() || playhead.track !== null || playhead.selected !== null,
    needs: begin.needs,
    run: () => (isWatching() ? stopFollowing() : perform(begin)),
  };
}

function chooseModel() {
  const input = el("input", { className: "cd-text", ariaLabel: "Tracking model", value: tracker.model || SAM });
  /** @param {string} model */
  const use = (model) => {
    tracker.model = model;
    dialog.close();
    toast(`Boxes are now followed ${model ? `with ${model}, until the page is reloaded` : "without a model"}.`);
    session.emit("tool");
  };
  input.onkeydown = ({ key }) => void (key === "Enter" && use(input.value.trim()));
  const help =
    "Following needs no model. SAM 2.1 holds on better, and fits the box to the object's shape. It needs PyTorch and " +
    "transformers, and without a GPU takes seconds a frame. Give its folder, or its name on the Hugging Face Hub: " +
    `a named model is downloaded when you first follow (${SAM} is 156 MB).`;
  const none = el("button", { className: "cd-button", onclick: () => use("") }, "Use no model");
  const yes = el("button", { className: "cd-button cd-primary", onclick: () => use(input.value.trim()) }, "Use it");
  const dialog = openDialog("Follow with a model", el("p", {}, help), div("cd-bar", input, none, yes));
  input.focus();
}

/** @satisfies {Record<string, Action>} */
export const followActions = {
  follow: { ...followAction("Follow", "O", 1), pressed: isWatching },
  back: followAction("Follow back", "Shift+O", -1),
  model: { label: "Follow with a model…", run: chooseModel },
};
