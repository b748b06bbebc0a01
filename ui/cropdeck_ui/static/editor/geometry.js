// Where a box may be dragged, its eight handles, and what lies under the pointer.

import { clamp } from "../core/dom.js";
import { playhead } from "../core/playhead.js";
import { viewport } from "./viewport.js";

/** @import {Box, Corners, Point} from "../core/types.js" */

const MIN_SIDE = 1;
const MIN_IN_FRAME = 4;

/**
 * @param {Corners} corners
 * @returns {Corners}
 */
export function ordered([xa, ya, xb, yb]) {
  const [x, y] = [Math.min(xa, xb), Math.min(ya, yb)];
  return [x, y, Math.max(xa, xb, x + MIN_SIDE), Math.max(ya, yb, y + MIN_SIDE)];
}

/**
 * The box moved, but never wholly out of the frame, where it could not be picked up again.
 * @param {Corners} corners
 * @param {Point} by
 * @returns {Corners}
 */
export function shifted([x1, y1, x2, y2], by) {
  const dx = clamp(by.x, Math.min(MIN_IN_FRAME - x2, 0), Math.max(playhead.size.width - MIN_IN_FRAME - x1, 0));
  const dy = clamp(by.y, Math.min(MIN_IN_FRAME - y2, 0), Math.max(playhead.size.height - MIN_IN_FRAME - y1, 0));
  return [x1 + dx, y1 + dy, x2 + dx, y2 + dy];
}

/**
 * An edge moved, but no further out of the frame than it is.
 * @param {number} edge
 * @param {number} by
 * @param {number} limit the frame's width or height
 */
export const pulled = (edge, by, limit) => clamp(edge + by, Math.min(edge, 0), Math.max(edge, limit));

/**
 * The box with its lower right corner moved.
 * @param {Corners} corners
 * @param {Point} by
 * @returns {Corners}
 */
export function resized([x1, y1, x2, y2], by) {
  const { width, height } = playhead.size;
  return [x1, y1, Math.max(pulled(x2, by.x, width), x1 + MIN_SIDE), Math.max(pulled(y2, by.y, height), y1 + MIN_SIDE)];
}

/** @typedef {{x: number, y: number, cursor: string}} Handle 0 is the left or top edge, 1 the other, 0.5 neither */

const REACH = 7;

/** Corners first: on a small box they win. @type {Handle[]} */
export const HANDLES = [
  { x: 0, y: 0, cursor: "nwse-resize" },
  { x: 1, y: 1, cursor: "nwse-resize" },
  { x: 1, y: 0, cursor: "nesw-resize" },
  { x: 0, y: 1, cursor: "nesw-resize" },
  { x: 0.5, y: 0, cursor: "ns-resize" },
  { x: 0.5, y: 1, cursor: "ns-resize" },
  { x: 0, y: 0.5, cursor: "ew-resize" },
  { x: 1, y: 0.5, cursor: "ew-resize" },
];

/**
 * @param {Corners} xyxy
 * @param {Point} handle
 */
export const handleOnStage = ([x1, y1, x2, y2], { x, y }) =>
  viewport.toStage({ x: x1 + (x2 - x1) * x, y: y1 + (y2 - y1) * y });

/**
 * The nearest handle in reach. The middle of even a tiny box moves it.
 * @param {Box} box
 * @param {Point} point on the stage
 */
export function handleAt(box, point) {
  /** @param {Point} handle */
  const distance = (handle) => {
    const { x, y } = handleOnStage(box.xyxy, handle);
    return Math.max(Math.abs(x - point.x), Math.abs(y - point.y));
  };
  const nearest = HANDLES.reduce((best, handle) => (distance(handle) < distance(best) ? handle : best));
  return distance(nearest) <= Math.min(REACH, distance({ x: 0.5, y: 0.5 })) ? nearest : null;
}

/** @typedef {[number, number, number, number]} Rectangle left, top, width and height on the stage */

/**
 * @param {Corners} corners
 * @returns {Rectangle}
 */
export function rectangle([x1, y1, x2, y2]) {
  const { x, y } = viewport.toStage({ x: x1, y: y1 });
  const end = viewport.toStage({ x: x2, y: y2 });
  return [x, y, end.x - x, end.y - y];
}

/** Drawing by keyboard begins with a square in the middle of what is in sight. */
export function startingCorners() {
  const [x1, y1, x2, y2] = viewport.inSight;
  const [x, y, half] = [(x1 + x2) / 2, (y1 + y2) / 2, Math.max(Math.min(x2 - x1, y2 - y1) / 12, 1)];
  return /** @type {Corners} */ ([x - half, y - half, x + half, y + half].map(Math.round));
}

/** @param {{xyxy: Corners}} box */
export const area = ({ xyxy: [x1, y1, x2, y2] }) => (x2 - x1) * (y2 - y1);

/**
 * The boxes or regions under a point on the stage, smallest first.
 * @template {{xyxy: Corners}} T
 * @param {T[]} boxes
 * @param {Point} point
 */
export function boxesAt(boxes, point) {
  const { x, y } = viewport.toVideo(point);
  const slack = 3 / viewport.scale;
  return boxes
    .filter(({ xyxy: [x1, y1, x2, y2] }) => x >= x1 - slack && x <= x2 + slack && y >= y1 - slack && y <= y2 + slack)
    .sort((one, other) => area(one) - area(other));
}
