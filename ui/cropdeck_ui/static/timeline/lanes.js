// The tracks of the shown video, as the timeline needs them.

import { askWithImages } from "../core/api.js";
import { playhead } from "../core/playhead.js";
import { refresher, session } from "../core/session.js";

/**
 * @typedef {object} Lane
 * @property {number | null} track null for the boxes that have none
 * @property {number} first
 * @property {number} last
 * @property {Float64Array} runFirst a run is a stretch of frames with no gap and one class
 * @property {Float64Array} runLast
 * @property {Float64Array} runClass
 * @property {Float64Array} edits the frames on which the user placed the box
 */

/** The session emits "lanes" when they change. */
class Lanes {
  /** In order of appearance. @type {Lane[]} */
  all = [];
  /** The frames that are checked. @type {Set<number>} */
  checked = new Set();
  #loaded = "";

  refresh = refresher(async () => {
    const [{ project, revision }, video] = [session.state, playhead.videoId];
    const wanted = `${project}/${video}/${revision}`;
    if (wanted === this.#loaded) return;
    const { content, numbers } = await askWithImages("lanes", { project, video });
    if (video !== playhead.videoId) return;
    this.all = lanesOf(Object.fromEntries(Object.keys(content).map((name) => [name, numbers(content[name])])));
    this.checked = new Set(numbers(content.checked));
    this.#loaded = wanted;
    session.emit("lanes");
  });

  clear() {
    [this.all, this.checked, this.#loaded] = [[], new Set(), ""];
    session.emit("lanes");
  }

  /**
   * The nearest edited frame before or after this one.
   * @param {number} frame
   * @param {1 | -1} direction
   * @param {number | null} track null for any
   */
  editBeyond(frame, direction, track) {
    let nearest = Infinity;
    for (const lane of this.all) {
      if (track !== null && lane.track !== track) continue;
      for (const edit of lane.edits) {
        const distance = (edit - frame) * direction;
        if (distance > 0) nearest = Math.min(nearest, distance);
      }
    }
    return nearest === Infinity ? null : frame + nearest * direction;
  }
}

/**
 * @param {Record<string, Float64Array>} arrays
 * @returns {Lane[]}
 */
function lanesOf({ tracks, runStarts, runFirst, runLast, runClass, editStarts, editFrames }) {
  return Array.from(tracks, (track, lane) => {
    const [from, to] = [runStarts[lane], runStarts[lane + 1]];
    return {
      track: track < 0 ? null : track,
      first: runFirst[from],
      last: runLast[to - 1],
      runFirst: runFirst.subarray(from, to),
      runLast: runLast.subarray(from, to),
      runClass: runClass.subarray(from, to),
      edits: editFrames.subarray(editStarts[lane], editStarts[lane + 1]),
    };
  }).sort((one, other) => Number(other.track === null) - Number(one.track === null) || one.first - other.first);
}

export const lanes = new Lanes();
session.on("settled", lanes.refresh);
session.on("video", () => {
  lanes.clear();
  lanes.refresh();
});
lanes.refresh();
