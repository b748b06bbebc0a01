// The bar over the timeline: the selected track's actions, and the other tracks of its identity.

import { actionButton, actionGroup } from "../core/actions.js";
import { passesOf, trackColour } from "../core/colours.js";
import { command } from "../core/commands.js";
import { button, div, el, setText } from "../core/dom.js";
import { menu, numberField } from "../core/menu.js";
import { playhead } from "../core/playhead.js";
import { session } from "../core/session.js";
import { hasSeveralVideos, openInEdit } from "../review/thumbnails.js";
import { followActions } from "./actions/follow.js";
import { trackPicker } from "./actions/label.js";
import { allTrackActions, moreTrackActions, trackActions } from "./actions/track.js";
import { unlessPlacing } from "./draft.js";
import { gap, tool } from "./tool.js";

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
  return div(
    "cd-bar cd-track-bar",
    name,
    createIdentity(),
    trackPicker,
    rejectButton,
    actionGroup(merge, split),
    actionGroup(follow, carry),
    menu("More", swap, fill, smooth, interpolate, carryToEdit, back, model, ...Object.values(moreTrackActions)).element,
    div("cd-spacer"),
    menu("All tracks", ...allTrackActions, longest.row).element,
  );
}

const passes = () => passesOf(playhead.track, playhead.videoId);

/** @type {import("../core/actions.js").Action} */
export const separate = {
  label: "Separate",
  hint: () => "Separate it from its identity's other tracks",
  keys: ["Shift+M"],
  edits: true,
  enabled: () => passes().length > 0,
  needs: "Select a track that shares its identity with another first.",
  run: unlessPlacing(() => command("separate", { track: playhead.track, video: playhead.videoId })),
};

/** @param {import("../core/colours.js").Pass} pass */
async function goTo({ video, track }) {
  const { boxes } = await session.ask("film_strip", { video, track, slots: 1 });
  if (!boxes.length) throw new Error(`The filter hides #${track}.`);
  await openInEdit(boxes[0]);
}

function createIdentity() {
  const list = menu("Passes of this identity", separate);
  const [{ element }, separateButton] = [list, list.panel.children[0]];
  element.classList.add("cd-identity");
  list.panel.addEventListener("beforetoggle", () => {
    const rows = passes().map((pass) => {
      const video = hasSeveralVideos() ? ` in ${session.state.videos[pass.video].name}` : "";
      return button(`#${pass.track}${video}`, () => {
        list.panel.hidePopover();
        goTo(pass).catch((error) => session.report(error));
      });
    });
    list.panel.replaceChildren(
      el("p", { className: "cd-hint" }, `Identity ${passes()[0]?.identity}`),
      ...rows,
      separateButton,
    );
  });
  const update = () => {
    const [first] = passes();
    element.hidden = !first;
    if (!first) return;
    setText(list.button, `${passes().length} passes`);
    list.button.style.borderLeftColor = trackColour(first.track, first.video);
  };
  update();
  session.on("view colours", update);
  return element;
}
