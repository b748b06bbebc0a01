// The bar under the picture: step, scrub, and go to a frame.

import { actionGroup, afterKeys } from "../core/actions.js";
import { div, el, icon, oncePerFrame, setText } from "../core/dom.js";
import { onConfirm } from "../core/focus.js";
import { chooser } from "../core/menu.js";
import { playhead } from "../core/playhead.js";
import { session } from "../core/session.js";
import { editJumps, frameActions } from "../editor/actions/frame.js";
import { player, SPEEDS } from "../editor/player.js";
import { spanActions } from "./timeline.js";

/** @param {number} seconds */
export function clockTime(seconds) {
  const time = new Date(Math.round(seconds * 1000)).toISOString().slice(11, 22);
  return time.replace(/^00:/, "");
}

export function createTransport() {
  const slider = el("input", { type: "range", className: "cd-scrubber", ariaLabel: "Scrub", min: "0", value: "0" });
  const number = el("input", { type: "number", className: "cd-number", ariaLabel: "Frame", value: "0" });
  const position = el("span", { className: "cd-position" });
  /** @param {number} frame */
  const seek = (frame) => afterKeys(() => playhead.seek(Number.isFinite(frame) ? frame : playhead.frame));
  slider.oninput = () => seek(slider.valueAsNumber);
  onConfirm(number, () => seek(number.valueAsNumber));
  number.onblur = () => update();

  const update = () => {
    const last = String(playhead.video.frames - 1);
    if (slider.max !== last) slider.max = last;
    slider.valueAsNumber = playhead.frame;
    // The number names the picture on screen, never one that is still on its way.
    if (document.activeElement !== number) number.valueAsNumber = playhead.view?.frame ?? playhead.frame;
    setText(position, `/ ${last} · ${clockTime(playhead.view?.seconds ?? 0)}`);
  };
  update();
  session.on("seek view", oncePerFrame(update));

  /** @type {(value: number) => void} */
  const setSpeed = (value) => setText(speed.children[0], `${(player.speed = value)}×`);
  const speeds = SPEEDS.map((value) => ({ value, text: `${value}×` }));
  const speed = chooser(
    "Speed",
    () => speeds,
    setSpeed,
    () => player.speed,
  );
  speed.title = "Playback speed";
  setSpeed(player.speed);
  const steps = actionGroup(...Object.values(frameActions));
  const play = steps.children[Object.keys(frameActions).indexOf("play")];
  session.on("playing", () => play.replaceChildren(icon(session.playing ? "pause" : "play")));
  return div(
    "cd-bar",
    steps,
    speed,
    actionGroup(...Object.values(editJumps)),
    slider,
    number,
    position,
    actionGroup(...Object.values(spanActions)),
  );
}
