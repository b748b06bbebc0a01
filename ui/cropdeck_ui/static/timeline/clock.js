// Clock time in the shown video, by its frames' own timestamps. A folder of images has none.

import { askWithImages, Refusal } from "../core/api.js";
import { playhead } from "../core/playhead.js";
import { refresher, session } from "../core/session.js";

// Times are shown to a hundredth of a second, and one that is typed back must lead to the same frame.
const ROUNDING_S = 0.005;
const TICK_SPACING = 70;
const TICK_SECONDS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];
const TIME = /^(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:[.,]\d+)?)$/;

/**
 * Such as "45:00" or "1:02:03.5".
 * @param {number} seconds
 * @param {number} decimals
 */
export function clockTime(seconds, decimals = 0) {
  const [whole, fraction] = seconds.toFixed(decimals).split(".");
  const [hours, minutes] = [Math.floor(+whole / 3600), Math.floor(+whole / 60) % 60];
  const parts = [...(hours ? [hours] : []), minutes, +whole % 60];
  const text = parts.map((part, place) => String(part).padStart(place ? 2 : 1, "0")).join(":");
  return fraction ? `${text}.${fraction}` : text;
}

/** Each frame's time in seconds. It is empty for images, and for a video that cannot be read. @type {Float64Array} */
let times = new Float64Array();
let loaded = "";

/** The session emits "clock" when the times have come. */
const loadTimes = refresher(async () => {
  const [{ project }, video] = [session.state, playhead.videoId];
  const wanted = `${project}/${video}/${playhead.video.frames}`;
  if (playhead.video.isImages || playhead.video.removed || (wanted === loaded && times.length)) return;
  const { content, numbers } = await askWithImages("frame_times", { project, video });
  if (project !== session.state.project || video !== playhead.videoId) return;
  [times, loaded] = [numbers(content.times), wanted];
  session.emit("clock");
});
session.on("settled", loadTimes);
session.on("video", () => {
  times = new Float64Array();
  loadTimes();
});
loadTimes();

/**
 * The frame that is on screen at a time.
 * @param {number} seconds
 */
function frameAt(seconds) {
  let [low, high] = [0, times.length - 1];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (times[middle] <= seconds + ROUNDING_S) low = middle;
    else high = middle - 1;
  }
  return low;
}

/**
 * The frame that a typed frame number or time means. Anything else is refused.
 * @param {string} typed
 */
export async function typedFrame(typed) {
  const text = typed.normalize("NFKC").trim();
  const { frames, fps, isImages } = playhead.video;
  if (/^(\d+|\d{1,3}(,\d{3})+)$/.test(text)) {
    const frame = Number(text.replaceAll(",", ""));
    if (frame >= frames) throw new Refusal(`There is no frame ${text}. The last is ${frames - 1}.`);
    return frame;
  }
  const numbers = `a frame number from 0 to ${frames - 1}`;
  if (isImages) throw new Refusal(`A folder of images has no clock. Type ${numbers}.`);
  const parts = TIME.exec(text);
  if (!parts) throw new Refusal(`Cannot go to “${text}”. Type a time such as 45:00 or 1:02:03.5, or ${numbers}.`);
  await loadTimes();
  if (!times.length) throw new Refusal(`The video cannot be read, so its times are unknown. Type ${numbers}.`);
  const seconds = 3600 * Number(parts[1] ?? 0) + 60 * Number(parts[2]) + Number(parts[3].replace(",", "."));
  const end = times[times.length - 1] + 1 / fps;
  if (seconds > end + ROUNDING_S)
    throw new Refusal(`${text} is past the video's end, which is at ${clockTime(end, 2)}.`);
  return frameAt(seconds);
}

/**
 * The marks of a ruler: at round times, or without a clock at round frame numbers.
 * @param {number} start the ruler's first frame
 * @param {number} length in frames
 * @param {number} width in pixels
 * @returns {{frame: number, label: string}[]}
 */
export function ticks(start, length, width) {
  const ends = [Math.ceil(start), Math.min(Math.ceil(start + length), playhead.video.frames) - 1];
  const hasClock = ends[1] < times.length;
  const [from, to] = hasClock ? ends.map((frame) => times[frame]) : ends;
  const least = ((to - from) * TICK_SPACING) / width;
  const step = hasClock
    ? (TICK_SECONDS.find((seconds) => seconds >= least) ?? 3600 * roundNumberFrom(least / 3600))
    : roundNumberFrom(Math.max(least, 1));
  const marks = [];
  let free = -Infinity;
  for (let count = Math.ceil(from / step); count * step <= to; count++) {
    const frame = hasClock ? frameAt(count * step) : count * step;
    // Where a recording pauses, several round times fall on nearly the same frame.
    if (frame < free) continue;
    free = frame + (0.7 * TICK_SPACING * length) / width;
    marks.push({ frame, label: hasClock ? clockTime(count * step, step < 1 ? 1 : 0) : String(frame) });
  }
  return marks;
}

/** @param {number} least */
function roundNumberFrom(least) {
  const decade = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5].map((factor) => factor * decade).find((number) => number >= least) ?? 10 * decade;
}
