// The Edit tab's main view: tools, the picture, and the timeline under it.

import { actionButton, actionGroup, bindKeys, helpAction } from "../core/actions.js";
import { colourByTrack } from "../core/colours.js";
import { div } from "../core/dom.js";
import { menu } from "../core/menu.js";
import { returnToLastTab } from "../core/place.js";
import { digitChooser, nextDigitTarget } from "../header/label-picker.js";
import { stepActions } from "../header/steps.js";
import { videoActions } from "../header/videos.js";
import { createQuestionStrip, questionActions } from "../questions/picture.js";
import { createFilmStrip } from "../timeline/film-strip.js";
import { createOverview } from "../timeline/overview.js";
import { createTimeline, spanActions } from "../timeline/timeline.js";
import { createTransport, goTo } from "../timeline/transport.js";
import { boxActions, nudges, resizes } from "./actions/box.js";
import { followActions } from "./actions/follow.js";
import { editJumps, frameActions, pans, zoomActions } from "./actions/frame.js";
import { redo, undo } from "./actions/history.js";
import { boxPicker, createLegend, labelBox, labelTrack, pickForBox, picksForTrack } from "./actions/label.js";
import { moreTrackActions, trackActions } from "./actions/track.js";
import { checkActions, createCheckingBar } from "./checking.js";
import { cameraAction, regionsAction } from "./regions.js";
import { createStage } from "./stage.js";
import { createTrackBar, separate } from "./track-bar.js";

/** @type {(...groups: Record<string, import("../core/actions.js").Action>[]) => import("../core/actions.js").Action[]} */
const listed = (...groups) => groups.flatMap(Object.values);

const frames = listed(frameActions, { goTo }, editJumps, videoActions, zoomActions, spanActions);
const boxes = [undo, redo, ...listed(boxActions), pickForBox, nextDigitTarget, regionsAction, cameraAction];
const tracks = [...picksForTrack, ...listed(followActions, trackActions, moreTrackActions), separate, colourByTrack];
const help = helpAction({
  Frames: [...frames, { label: "Pan", keys: ["Alt+arrows"] }],
  Boxes: [
    ...boxes,
    { label: "Set the class or value by its number", keys: ["0–9"] },
    { label: "Nudge by 1 px, or with Shift by 10", keys: ["← ↑ → ↓"] },
    { label: "Resize by 1 px, or with Shift by 10", keys: ["Ctrl+arrows"] },
  ],
  Tracks: [{ label: "Set the class or value of the track or range", keys: ["Shift+0–9"] }, ...tracks],
  Steps: listed(stepActions, questionActions),
  "Checking frames": listed(checkActions),
  Mouse: [
    { label: "Zoom the picture", keys: ["Wheel"] },
    { label: "Pan", keys: ["Drag beside the boxes"] },
    { label: "Draw a box", keys: ["Shift+drag"] },
    { label: "Add a keyframe to the selected track", keys: ["Drag its dashed box"] },
    { label: "Reach a doubled box", keys: ["Click again"] },
    { label: "Mark a range", keys: ["Drag along a lane"] },
    { label: "Zoom the timeline", keys: ["Ctrl+wheel"] },
  ],
});

/** @param {HTMLElement} root */
export function mount(root) {
  const { draw, reject, copy, paste, next, previous, cancel } = boxActions;
  const stage = createStage();
  stage.append(createQuestionStrip());
  const tools = div(
    "cd-bar cd-tools",
    actionGroup(undo, redo),
    actionButton(draw),
    digitChooser(),
    boxPicker,
    actionButton(reject),
    menu(
      "Box",
      copy,
      paste,
      next,
      previous,
      cancel,
      ...nudges.slice(0, 4),
      ...resizes.slice(0, 4),
      checkActions.toggle,
      regionsAction,
    ).element,
    div("cd-spacer"),
    actionButton(colourByTrack),
    actionGroup(...listed(zoomActions)),
    actionButton(help),
  );
  root.className = "cd-editor";
  // The picture comes first for Tab, and the style sheet puts the tools above it.
  root.replaceChildren(
    stage,
    createCheckingBar(),
    tools,
    createLegend(),
    createTransport(),
    createTrackBar(),
    createOverview(),
    createTimeline(),
    createFilmStrip(),
  );
  bindKeys(
    root,
    [
      ...frames,
      ...pans,
      ...boxes,
      ...nudges,
      ...resizes,
      ...tracks,
      ...listed(stepActions, questionActions, checkActions),
      help,
    ],
    labelBox,
    labelTrack,
  );
  returnToLastTab();
}
