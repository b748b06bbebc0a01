// What the next press on the picture will do.

import { focusView } from "../core/focus.js";
import { playhead } from "../core/playhead.js";
import { NO_CLASS, session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { lanes } from "../timeline/lanes.js";

/**
 * @typedef {"select" | "draw" | "pick" | "region"} Mode
 * @typedef {{id: number | null, track: number | null}} Picked a box, or a lane's track
 * @typedef {{name: string, prompt: string, from: Picked, finish: (other: Picked) => unknown}} Pick
 */

export const tool = {
  /** @type {Mode} */
  mode: "select",
  /** The class last chosen, for the next drawn box. @type {number | null} */
  classId: null,
  /** Where the pointer is on the stage. @type {import("../core/types.js").Point | null} */
  pointer: null,
  /** The action that waits for the user to click a second track. @type {Pick | null} */
  pick: null,
  /** The frames to which the track actions and Paste are limited. @type {{first: number, last: number} | null} */
  range: null,
  /** Ends the drag in progress without saving it. @type {(() => void) | null} */
  abort: null,
};

/** The longest gap, in frames, that Link bridges, Fill gaps fills, and a drawn box fills without asking. */
export const gap = { longest: 10 };

export const selectedLane = () => lanes.all.find(({ track }) => track !== null && track === playhead.track);

/** The class of the selected box, or of the selected track where that has none. */
export const selectedClass = () =>
  (playhead.selected ?? playhead.lastSeen?.box)?.classId ??
  (playhead.isChosen ? selectedLane()?.runClass[0] : undefined);

/**
 * @param {Mode} mode
 * @param {Pick | null} pick
 */
export function setMode(mode, pick = null) {
  if (mode === "draw" && selectedClass() !== undefined) tool.classId = currentClass();
  if (mode !== "select") focusView();
  Object.assign(tool, { mode, pick });
  session.emit("tool");
}

/** @param {[number, number] | null} ends in either order */
export function setRange(ends) {
  tool.range = ends && { first: Math.min(...ends), last: Math.max(...ends) };
  session.emit("tool");
}

/**
 * Whether the waiting action can end on this, which is not what it started from.
 * @param {Picked} other
 */
export function canPick({ id, track }) {
  const { from } = /** @type {Pick} */ (tool.pick);
  return track === null ? id !== null && id !== from.id : track !== from.track;
}

/** @param {Picked | undefined} other what the waiting action is to end on */
export function pick(other) {
  const { finish } = /** @type {Pick} */ (tool.pick);
  if (!other || !canPick(other)) return toast("Choose a box of another track, or press Esc.", "warning");
  setMode("select");
  return finish(other);
}

/** The class that the list shows and a new box gets: the selected box's, else the last chosen, else the most common. */
export function currentClass() {
  const selected = selectedClass();
  if (tool.mode !== "draw" && selected !== undefined) return selected;
  if (tool.classId !== null && session.hasClass(tool.classId)) return tool.classId;
  const [commonest] = session.classes.toSorted((one, other) => other.boxes - one.boxes);
  return commonest?.id ?? NO_CLASS;
}

session.on("project", () => (tool.classId = null));
session.on("video", () => {
  setRange(null);
  setMode("select");
});
