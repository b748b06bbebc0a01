// Actions on the selected box, and on the one that is being drawn.

import { command } from "../../core/commands.js";
import { playhead } from "../../core/playhead.js";
import { session } from "../../core/session.js";
import { toast } from "../../core/toast.js";
import {
  activeBox,
  discardDraft,
  ghostBox,
  isPlacing,
  NEW_BOX,
  newBox,
  propose,
  saveDraft,
  saveDrawing,
  unlessPlacing,
} from "../draft.js";
import { isWatching, stopFollowing } from "../follow.js";
import { resized, shifted, startingCorners } from "../geometry.js";
import { isOnRegions, regionKeys } from "../regions.js";
import { pick, selectedClass, setMode, setRange, tool } from "../tool.js";
import { viewport } from "../viewport.js";

/** @import {Action} from "../../core/actions.js" */
/** @import {Box, Corners, Point, View} from "../../core/types.js" */

export const NEEDS_BOX = "Select a box first: click it, or press W.";
export const ARROWS = Object.entries({ Left: [-1, 0], Right: [1, 0], Up: [0, -1], Down: [0, 1] });

/**
 * An action that needs a selected box.
 * @param {Omit<Action, "run">} action
 * @param {(box: Box, view: View) => unknown} run
 * @returns {Action}
 */
export const onSelected = (action, run) => ({
  edits: true,
  enabled: () => playhead.selected !== null,
  needs: NEEDS_BOX,
  ...action,
  run: unlessPlacing(() => run(/** @type {Box} */ (playhead.selected), /** @type {View} */ (playhead.view))),
});

/**
 * Give the selected box a class. While drawing, or with nothing selected, it is the class of the next box instead.
 * @param {number} classId
 * @returns {Action}
 */
export const setClass = (classId) => ({
  label: "Set the class",
  edits: true,
  run() {
    // A different class means a different object, so the next box must not join the selected track.
    if (!playhead.selected && classId !== (selectedClass() ?? classId)) playhead.select(null);
    tool.classId = classId;
    session.emit("tool");
    const { selected, view } = playhead;
    if (selected && tool.mode !== "draw" && !isPlacing())
      return command("relabel", { boxes: selected.id, label: classId }, view?.revision);
    return toast(`The next box that you draw has the class ${session.className(classId)}.`);
  },
});

/** @param {number} direction */
function selectNext(direction) {
  if (isOnRegions()) return regionKeys.selectNext(direction);
  const boxes = playhead.view?.boxes ?? [];
  const place = boxes.findIndex((box) => box === playhead.selected);
  playhead.select(boxes.at(place < 0 ? Math.min(direction, 0) : (place + direction) % boxes.length) ?? null);
}

/** Drawing by keyboard begins with the selected track's last box, or one in the middle of what is in sight. */
function beginBox() {
  const box = ghostBox() ?? newBox(startingCorners());
  propose(box, box.xyxy);
  tool.abort = () => {
    tool.abort = null;
    discardDraft();
  };
}

const isDrawing = () => tool.mode === "draw" && playhead.view !== null;

/**
 * An arrow key's action for each direction, by 1 px and with Shift by 10.
 * @param {string} verb
 * @param {string} modifier
 * @param {(corners: Corners, by: Point) => Corners} change
 * @returns {Action[]}
 */
const arrowActions = (verb, modifier, change) =>
  [1, 10].flatMap((pixels) =>
    ARROWS.map(([way, [x, y]]) => ({
      label: `${verb} ${way.toLowerCase()}${pixels > 1 ? ` ${pixels} px` : ""}`,
      keys: [`${modifier}${pixels > 1 ? "Shift+" : ""}Arrow${way}`],
      edits: true,
      enabled: () => isDrawing() || isOnRegions() || playhead.selected !== null,
      needs: NEEDS_BOX,
      run() {
        const by = { x: x * pixels, y: y * pixels };
        if (isOnRegions()) return regionKeys.place((xyxy) => change(xyxy, by));
        if (isDrawing() && activeBox()?.id !== NEW_BOX) beginBox();
        const box = /** @type {Box} */ (activeBox());
        const corners = change(box.xyxy, by);
        propose(box, corners);
        viewport.reveal(corners);
        return box.id === NEW_BOX || saveDraft();
      },
    })),
  );

export const nudges = arrowActions("Nudge", "", shifted);
export const resizes = arrowActions("Pull the corner", "Ctrl+", resized);

/** The box as it was when it was copied. @type {Box | null} */
let copied = null;
session.on("video", () => (copied = null));

/** @satisfies {Record<string, Action>} */
export const boxActions = {
  next: { label: "Select the next box", keys: ["W"], edits: true, run: () => selectNext(1) },
  previous: { label: "Select the previous box", keys: ["Q"], edits: true, run: () => selectNext(-1) },
  copy: onSelected({ label: "Copy", hint: () => "Copy the box", keys: ["Ctrl+C"] }, (box) => {
    copied = box;
    session.emit("tool");
    toast("Copied. Paste it on another frame, or across a marked range.");
  }),
  paste: {
    label: "Paste",
    hint: () => (tool.range ? `Paste on frames ${tool.range.first} to ${tool.range.last}` : "Paste on this frame"),
    keys: ["Ctrl+V"],
    edits: true,
    enabled: () => copied !== null,
    needs: "Copy a box of this video first.",
    async run() {
      const { first, last } = tool.range ?? { first: playhead.frame, last: playhead.frame };
      const select = playhead.selectLater();
      const saved = await command("paste", {
        box: copied?.id,
        xyxy: copied?.xyxy,
        label: copied?.classId,
        frame: first,
        last,
      });
      if (!saved) return;
      setRange(null);
      if (first === playhead.frame) select({ id: saved.result, track: copied?.track });
    },
  },
  draw: {
    label: "Draw",
    hint: () => "Draw a box",
    keys: ["N"],
    pressed: () => tool.mode === "draw",
    run() {
      tool.abort?.();
      setMode(tool.mode === "draw" ? "select" : "draw");
    },
  },
  drawNew: {
    label: "Draw a new track",
    keys: ["Shift+N"],
    run() {
      tool.abort?.();
      setMode("draw");
      playhead.select(null);
    },
  },
  confirm: {
    label: "Finish drawing, merging or swapping",
    keys: ["Enter"],
    edits: true,
    run() {
      if (tool.pick) return pick({ id: playhead.selected?.id ?? null, track: playhead.track });
      if (isOnRegions()) return regionKeys.confirm();
      if (!isDrawing()) return;
      if (activeBox()?.id !== NEW_BOX) return beginBox();
      tool.abort = null;
      setMode("select");
      return saveDrawing();
    },
  },
  reject: {
    label: "Reject",
    hint: () =>
      isOnRegions() ? "Remove the region" : isPlacing() ? "Drop the new box" : "Reject the box; Review can restore it",
    keys: ["Delete", "Backspace"],
    edits: true,
    enabled: () => isPlacing() || isOnRegions() || playhead.selected !== null,
    needs: NEEDS_BOX,
    run() {
      if (isOnRegions()) return regionKeys.remove();
      if (!isPlacing())
        return playhead.letGoAfter(command("reject", { boxes: playhead.selected?.id }, playhead.view?.revision));
      tool.abort?.();
      setMode("select");
    },
  },
  cancel: {
    label: "Cancel, or select nothing",
    keys: ["Escape"],
    run() {
      if (isWatching()) return stopFollowing();
      if (tool.pick) playhead.select(tool.pick.from);
      else if (!tool.abort && tool.mode === "select") {
        if (tool.range) return setRange(null);
        playhead.select(null);
      }
      tool.abort?.();
      setMode("select");
    },
  },
};
