// Actions that step through the frames, zoom and pan.

import { playhead } from "../../core/playhead.js";
import { session } from "../../core/session.js";
import { toast } from "../../core/toast.js";
import { lanes } from "../../timeline/lanes.js";
import { activeBox } from "../draft.js";
import { togglePlay } from "../player.js";
import { viewport } from "../viewport.js";
import { ARROWS } from "./box.js";

/** @import {Action} from "../../core/actions.js" */

/** @param {number} frames */
const step = (frames) => () => playhead.seek(playhead.frame + frames);

/** @satisfies {Record<string, Action>} */
export const frameActions = {
  first: { label: "First frame", icon: "first", keys: ["Home"], run: () => playhead.seek(0) },
  back10: { label: "Back ten frames", icon: "back10", keys: ["C"], run: step(-10) },
  back: { label: "Previous frame", icon: "back", keys: ["D"], run: step(-1) },
  play: { label: "Play or pause", icon: "play", keys: ["Space"], pressed: () => session.playing, run: togglePlay },
  forward: { label: "Next frame", icon: "forward", keys: ["F"], run: step(1) },
  forward10: { label: "Forward ten frames", icon: "forward10", keys: ["V"], run: step(10) },
  last: { label: "Last frame", icon: "last", keys: ["End"], run: () => playhead.seek(Infinity) },
};

/** @param {1 | -1} direction */
async function goToEdit(direction) {
  await lanes.refresh();
  const frame =
    lanes.editBeyond(playhead.frame, direction, playhead.track) ?? lanes.editBeyond(playhead.frame, direction, null);
  if (frame === null) toast(`No box was moved or drawn ${direction > 0 ? "after" : "before"} this frame.`);
  else playhead.seek(frame);
}

/** @satisfies {Record<string, Action>} */
export const editJumps = {
  previous: { label: "Previous edit", icon: "previousEdit", keys: ["E"], edits: true, run: () => goToEdit(-1) },
  next: { label: "Next edit", icon: "nextEdit", keys: ["R"], edits: true, run: () => goToEdit(1) },
};

/** @param {number} factor */
function zoom(factor) {
  const box = activeBox();
  if (!box) return viewport.zoom(factor);
  const [x1, y1, x2, y2] = box.xyxy;
  viewport.zoom(factor, viewport.toStage({ x: (x1 + x2) / 2, y: (y1 + y2) / 2 }));
  viewport.reveal(box.xyxy);
}

const PAN_STEP = 80;

/** @type {Action[]} */
export const pans = ARROWS.map(([way, [x, y]]) => ({
  label: `Pan ${way.toLowerCase()}`,
  keys: [`Alt+Arrow${way}`],
  run: () => viewport.pan(-x * PAN_STEP, -y * PAN_STEP),
}));

/** @satisfies {Record<string, Action>} */
export const zoomActions = {
  zoomOut: { label: "Zoom out", icon: "zoomOut", keys: ["-"], run: () => zoom(1 / 1.5) },
  zoomIn: { label: "Zoom in", icon: "zoomIn", keys: ["+", "="], run: () => zoom(1.5) },
  fit: { label: "Fit the picture", icon: "fit", keys: ["Z"], run: () => viewport.fit() },
};
