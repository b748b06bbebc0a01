// Mouse bindings on the picture: select, move, resize, draw, pan and zoom.

import { afterKeys } from "../core/actions.js";
import { clamp } from "../core/dom.js";
import { playhead } from "../core/playhead.js";
import { session } from "../core/session.js";
import { toast } from "../core/toast.js";
import {
  activeBox,
  discardDraft,
  ghostBox,
  NEW_BOX,
  newBox,
  propose,
  saveDraft,
  saveDrawing,
  shownBoxes,
} from "./draft.js";
import { liveBox } from "./follow.js";
import { area, boxesAt, handleAt, ordered, pulled, shifted } from "./geometry.js";
import { isOnRegions, placeRegion, regionAt, regionKeys, selectRegion } from "./regions.js";
import { canPick, pick, setMode, tool } from "./tool.js";
import { viewport } from "./viewport.js";

/** @import {Box, Corners, Point} from "../core/types.js" */
/** @import {Handle} from "./geometry.js" */

/**
 * @typedef {object} Gesture
 * @property {(point: Point) => void} move
 * @property {(moved: boolean) => boolean | void} release true keeps the gesture going until the next click
 */

const CLICK_SLACK = 3;

/** @param {HTMLCanvasElement} canvas */
export function bindPointer(canvas) {
  /** @type {{gesture: Gesture, start: Point, frame: number, moved: boolean} | null} */
  let drag = null;
  /** @param {MouseEvent} event */
  const pointOf = (event) => {
    const { left, top } = canvas.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  };
  const end = () => {
    drag = tool.abort = null;
  };

  canvas.addEventListener("pointerdown", (event) => {
    canvas.focus({ preventScroll: true });
    if (event.button > 1 || !playhead.view) return;
    event.preventDefault();
    canvas.setPointerCapture(event.pointerId);
    if (drag) return;
    session.emit("grab");
    const start = pointOf(event);
    tool.abort?.();
    tool.abort = () => {
      end();
      discardDraft();
    };
    const gesture = event.button === 1 ? panning(start) : gestureAt(start, event.shiftKey);
    drag = { gesture, start, frame: playhead.view.frame, moved: false };
  });
  canvas.addEventListener("pointermove", (event) => {
    const point = (tool.pointer = pointOf(event));
    if (drag) {
      drag.moved ||= Math.hypot(point.x - drag.start.x, point.y - drag.start.y) > CLICK_SLACK;
      if (drag.moved) drag.gesture.move(point);
    } else canvas.style.cursor = cursorAt(point);
    if (tool.mode === "draw") session.emit("viewport");
  });
  canvas.addEventListener("pointerup", (event) => {
    if (!drag) return;
    // A nudge that was still waiting may have taken the draft since the last move.
    if (drag.moved) drag.gesture.move(pointOf(event));
    if (!drag.gesture.release(drag.moved)) end();
  });
  canvas.addEventListener("pointercancel", () => tool.abort?.());
  canvas.addEventListener("pointerleave", () => {
    tool.pointer = null;
    session.emit("viewport");
  });
  canvas.addEventListener("dblclick", (event) => boxesAt(shownBoxes(), pointOf(event)).length || viewport.fit());
  canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      viewport.zoom(Math.exp(-pixels / 500), pointOf(event));
    },
    { passive: false },
  );
  session.on("tool", () => (canvas.style.cursor = tool.pointer ? cursorAt(tool.pointer) : ""));
  session.on("seek", () => tool.abort?.());
  // A frame that was on its way when the drag began takes the grabbed box out of sight.
  session.on("view", () => drag && drag.frame !== playhead.view?.frame && tool.abort?.());
}

/** @param {Box | null} box */
const select = (box) => afterKeys(() => playhead.select(box));

/**
 * The dashed box, unless a saved box is under the pointer. A box that is being followed always wins.
 * @param {Point} point
 */
const ghostAt = (point) => (liveBox() || !boxesAt(shownBoxes(), point).length ? ghostBox() : null);

/** @param {Box[]} under smallest first. A much larger box is left out, as it can be clicked elsewhere. */
const doublesOf = (under) => under.filter((box) => area(box) <= 2 * area(under[0]));

/**
 * End Merge or Swap on the box here. Where several lie on each other, each click selects the next, for Enter to take.
 * @param {Point} point
 */
function pickAt(point) {
  const doubles = doublesOf(boxesAt(shownBoxes(), point).filter(canPick));
  if (doubles.length < 2) return pick(doubles[0]);
  const box = doubles[(doubles.findIndex(({ id }) => id === playhead.selected?.id) + 1) % doubles.length];
  select(box);
  const name = box.track === null ? "this one" : `#${box.track}`;
  toast(`${doubles.length} boxes lie here. Press Enter for ${name}, or click again for the next.`);
}

/** @param {Point} point */
function cursorAt(point) {
  if (tool.mode === "draw" || isOnRegions()) return "crosshair";
  if (tool.mode === "pick") return boxesAt(shownBoxes(), point).length ? "pointer" : "grab";
  const active = ghostAt(point) ?? activeBox();
  const boxes = active ? [...shownBoxes(), active] : shownBoxes();
  return (active && handleAt(active, point)?.cursor) || (boxesAt(boxes, point).length ? "move" : "grab");
}

/**
 * @param {Point} start
 * @param {boolean} shift
 * @returns {Gesture}
 */
function gestureAt(start, shift) {
  if (tool.mode === "pick") {
    return { ...panning(start), release: (moved) => void (moved || pickAt(start)) };
  }
  if (isOnRegions()) return drawingRegion(start);
  if (tool.mode === "draw" || shift) return drawing(start);
  const ghost = ghostAt(start);
  const active = ghost ?? activeBox();
  const handle = active && handleAt(active, start);
  if (active && handle && (ghost || active.id !== NEW_BOX)) return resizing(active, handle, start);
  const under = boxesAt(shownBoxes(), start).filter((box) => box.id !== NEW_BOX);
  if (ghost && boxesAt([ghost], start).length) {
    return {
      move: (point) => propose(ghost, shifted(ghost.xyxy, travel(start, point))),
      release: (moved) => void (moved && saveDraft()),
    };
  }
  if (!under.length) {
    const region = regionAt(start);
    const click = () => (region ? afterKeys(() => selectRegion(region)) : select(null));
    return { ...panning(start), release: (moved) => void (moved || click()) };
  }
  // Of doubled boxes the selected one is dragged, and a further click goes to the next.
  const doubles = doublesOf(under);
  const place = doubles.findIndex((box) => box.id === active?.id);
  const box = doubles[Math.max(place, 0)];
  select(box);
  return {
    move: (point) => propose(box, shifted(box.xyxy, travel(start, point))),
    release: (moved) => void (moved ? saveDraft() : select(doubles[(place + 1) % doubles.length])),
  };
}

/**
 * @param {Point} start
 * @returns {Gesture}
 */
function panning(start) {
  let last = start;
  return {
    move(point) {
      viewport.pan(point.x - last.x, point.y - last.y);
      last = point;
    },
    release() {},
  };
}

/**
 * @param {Box} box
 * @param {Handle} handle
 * @param {Point} start
 * @returns {Gesture}
 */
function resizing(box, handle, start) {
  return {
    move(point) {
      const { x: dx, y: dy } = travel(start, point);
      const { width, height } = playhead.size;
      const corners = /** @type {Corners} */ ([...box.xyxy]);
      if (handle.x !== 0.5) corners[2 * handle.x] = pulled(corners[2 * handle.x], dx, width);
      if (handle.y !== 0.5) corners[2 * handle.y + 1] = pulled(corners[2 * handle.y + 1], dy, height);
      propose(box, ordered(corners));
    },
    release: (moved) => void (moved && saveDraft()),
  };
}

/**
 * A box is dragged out, or made with two clicks as in CVAT.
 * @param {Point} start
 * @returns {Gesture}
 */
function drawing(start) {
  const from = insideFrame(start);
  const box = newBox([0, 0, 0, 0]);
  let to = from;
  return {
    move(point) {
      to = insideFrame(point);
      propose(box, ordered([from.x, from.y, to.x, to.y]));
    },
    release(moved) {
      if (!moved) return tool.mode === "draw";
      // In the margin, both corners are held to the same edge of the picture.
      if (to.x === from.x || to.y === from.y) {
        discardDraft();
        return toast("Nothing was drawn: a box must cover some of the picture.", "warning");
      }
      saveDrawing();
      setMode("select");
    },
  };
}

/**
 * A drag makes an ignored region, and a click selects one.
 * @param {Point} start
 * @returns {Gesture}
 */
function drawingRegion(start) {
  const from = insideFrame(start);
  let to = from;
  placeRegion(null);
  return {
    move(point) {
      to = insideFrame(point);
      placeRegion(ordered([from.x, from.y, to.x, to.y]));
    },
    release(moved) {
      if (!moved) return selectRegion(regionAt(start));
      if (to.x !== from.x && to.y !== from.y) return void regionKeys.confirm();
      placeRegion(null);
      toast("Nothing was drawn: a region must cover some of the picture.", "warning");
    },
  };
}

/**
 * How far the pointer went, in the video's pixels.
 * @param {Point} start
 * @param {Point} point
 */
function travel(start, point) {
  const [across, down] = viewport.stretch;
  return { x: (point.x - start.x) / viewport.scale / across, y: (point.y - start.y) / viewport.scale / down };
}

/** @param {Point} point on the stage */
function insideFrame(point) {
  const { x, y } = viewport.toVideo(point);
  return { x: clamp(x, 0, playhead.size.width), y: clamp(y, 0, playhead.size.height) };
}
