// The bar under the picture: step, scrub, and go to a frame.

import { actionButton } from "./actions.js";
import { div, el, oncePerFrame, setText } from "./dom.js";
import { frameActions } from "./frame-actions.js";
import { playhead } from "./playhead.js";
import { session } from "./session.js";

/** @param {number} seconds */
export function clockTime(seconds) {
  const time = new Date(Math.round(seconds * 1000)).toISOString().slice(11, 22);
  return time.replace(/^00:/, "");
}

export function createTransport() {
  const slider = el("input", { type: "range", className: "cd-scrubber", ariaLabel: "Scrub", min: "0", value: "0" });
  const number = el("input", { type: "number", className: "cd-number", ariaLabel: "Frame", min: "0", value: "0" });
  const position = el("span", { className: "cd-position" });
  slider.oninput = () => playhead.seek(slider.valueAsNumber);
  slider.onpointerup = () => slider.blur();
  number.onchange = () => playhead.seek(Number.isFinite(number.valueAsNumber) ? number.valueAsNumber : playhead.frame);
  number.onkeydown = (event) => void (event.key === "Enter" && number.blur());

  const update = () => {
    const last = String(playhead.video.frames - 1);
    if (slider.max !== last) slider.max = number.max = last;
    slider.valueAsNumber = playhead.frame;
    // The number names the picture on screen, never one that is still on its way.
    if (document.activeElement !== number) number.valueAsNumber = playhead.view?.frame ?? playhead.frame;
    setText(position, `/ ${last} · ${clockTime(playhead.view?.seconds ?? 0)}`);
  };
  update();
  session.on("seek view", oncePerFrame(update));
  return div("cd-bar", div("cd-group", ...Object.values(frameActions).map(actionButton)), slider, number, position);
}
