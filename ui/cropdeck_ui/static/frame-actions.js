// Getting about: in time and in the picture.

import { playhead } from "./playhead.js";
import { viewport } from "./viewport.js";

/** @import {Action} from "./actions.js" */

/** @param {number} frames */
const step = (frames) => () => playhead.seek(playhead.frame + frames);

/** @satisfies {Record<string, Action>} */
export const frameActions = {
  first: { label: "First frame", icon: "first", keys: ["Home"], run: () => playhead.seek(0) },
  back10: { label: "Back ten frames", icon: "back10", keys: ["C"], run: step(-10) },
  back: { label: "Previous frame", icon: "back", keys: ["D"], run: step(-1) },
  forward: { label: "Next frame", icon: "forward", keys: ["F"], run: step(1) },
  forward10: { label: "Forward ten frames", icon: "forward10", keys: ["V"], run: step(10) },
  last: { label: "Last frame", icon: "last", keys: ["End"], run: () => playhead.seek(Infinity) },
};

/** @satisfies {Record<string, Action>} */
export const zoomActions = {
  zoomOut: { label: "Zoom out", icon: "zoomOut", keys: ["-"], run: () => viewport.zoom(1 / 1.5) },
  zoomIn: { label: "Zoom in", icon: "zoomIn", keys: ["+", "="], run: () => viewport.zoom(1.5) },
  fit: { label: "Fit the picture", icon: "fit", keys: ["Z"], run: () => viewport.fit() },
};
