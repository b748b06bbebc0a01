// The bar of track actions, over the timeline.

import { actionButton } from "../core/actions.js";
import { div, el, setText } from "../core/dom.js";
import { menu, numberField } from "../core/menu.js";
import { followActions } from "./actions/follow.js";
import { createIdentity } from "./identity.js";
import { trackPicker } from "./actions/label.js";
import { playhead } from "./playhead.js";
import { session } from "../core/session.js";
import { gap, tool } from "./tool.js";
import { allTrackActions, moreTrackActions, trackActions } from "./actions/track.js";

export function createTrackBar() {
  const { reject, merge, split, swap, carry, carryToEdit, interpolate, fill, smooth } = trackActions;
  const { follow, back, model } = followActions;
  const name = el("span", { className: "cd-track-name" });
  trackPicker.classList.add("cd-narrow");
  const rejectButton = actionButton(reject);
  const longest = numberField(
    "Longest gap, in frames",
    { min: "1", required: true, value: String(gap.longest) },
    (frames) => {
      gap.longest = frames ?? gap.longest;
    },
  );

  const update = () => {
    setText(name, playhead.track === null ? "No track" : `#${playhead.track}`);
    setText(rejectButton, (rejectButton.ariaLabel = tool.range ? "Reject range" : "Reject track"));
  };
  update();
  session.on("view tool state counts", update);
  /** @param {...import("../core/actions.js").Action} actions */
  const group = (...actions) => div("cd-group", ...actions.map(actionButton));
  return div(
    "cd-bar cd-track-bar",
    name,
    createIdentity(),
    trackPicker,
    rejectButton,
    group(merge, split, swap),
    group(follow, carry, fill, smooth),
    menu("More", back, model, interpolate, carryToEdit, ...Object.values(moreTrackActions)).element,
    div("cd-spacer"),
    menu("All tracks", ...allTrackActions, longest.row).element,
  );
}
