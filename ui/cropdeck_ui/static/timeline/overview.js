// The strip over the timeline: the whole video, how busy each part is, and which part the lanes show.

import { afterKeys } from "../core/actions.js";
import { context2d, div, el, oncePerFrame, whenShown } from "../core/dom.js";
import { playhead } from "../core/playhead.js";
import { session } from "../core/session.js";
import { ticks } from "./clock.js";
import { lanes } from "./lanes.js";
import { CHECKED_COLOUR, span } from "./timeline.js";

const HEIGHT = 22;

/**
 * For each column of pixels, how many lanes have a box there.
 * @param {number} width
 */
function countLanes(width) {
  const [counts, perFrame] = [new Uint32Array(width), width / playhead.video.frames];
  for (const { runFirst, runLast } of lanes.all) {
    let x = 0;
    runFirst.forEach((first, run) => {
      for (x = Math.max(x, Math.floor(first * perFrame)); x < (runLast[run] + 1) * perFrame; x++) counts[x]++;
    });
  }
  return counts;
}

export function createOverview() {
  const canvas = el("canvas");
  // The slider is invisible. It lies over the strip to take the pointer and the keys.
  const slider = el("input", { type: "range", ariaLabel: "Scrub", min: "0" });
  const [shownPart, now] = [div("cd-overview-span"), div("cd-overview-now")];
  const strip = div("cd-overview", canvas, shownPart, now, slider);
  slider.oninput = () => {
    const frame = slider.valueAsNumber;
    afterKeys(() => playhead.seek(frame));
  };

  const paint = () => {
    const [width, { frames }] = [strip.clientWidth, playhead.video];
    if (!width) return;
    [canvas.width, canvas.height] = [width * devicePixelRatio, HEIGHT * devicePixelRatio];
    const [pen, counts] = [context2d(canvas), countLanes(width)];
    const most = Math.max(...counts, 1);
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.fillStyle = "#52525b";
    counts.forEach((count, x) => count && pen.fillRect(x, HEIGHT, 1, -2 - ((HEIGHT - 6) * count) / most));
    pen.fillStyle = CHECKED_COLOUR;
    for (const frame of lanes.checked) pen.fillRect(((frame + 0.5) / frames) * width - 1, 0, 2, HEIGHT);
    [pen.fillStyle, pen.font] = ["#f4f4f5", "10px system-ui, sans-serif"];
    // While the lanes show the whole video, their ruler has the same marks.
    for (const { frame, label } of shownPart.hidden ? [] : ticks(0, frames, width)) {
      const x = ((frame + 0.5) / frames) * width;
      pen.fillRect(x, 0, 1, 5);
      if (x + 4 + pen.measureText(label).width < width) pen.fillText(label, x + 4, 11);
    }
  };
  const move = () => {
    const { frames } = playhead.video;
    if (slider.max !== String(frames - 1)) slider.max = String(frames - 1);
    slider.valueAsNumber = playhead.frame;
    now.style.left = `${(100 * (playhead.frame + 0.5)) / frames}%`;
    shownPart.style.left = `${(100 * (span.start + span.length / 2)) / frames}%`;
    shownPart.style.width = `${(100 * span.length) / frames}%`;
    const showsAll = span.length >= frames;
    if (shownPart.hidden === showsAll) return;
    shownPart.hidden = showsAll;
    paint();
  };
  move();
  whenShown(strip, paint);
  session.on("lanes clock", oncePerFrame(paint));
  session.on("seek span", oncePerFrame(move));
  return strip;
}
