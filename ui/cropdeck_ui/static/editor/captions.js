// The boxes' captions. One that would hide another box or a mark is left out, unless its box is selected or hovered.

import { boxColour } from "../core/colours.js";
import { valuesText } from "../core/digits.js";
import { clamp } from "../core/dom.js";
import { playhead } from "../core/playhead.js";
import { session } from "../core/session.js";
import { rectangle } from "./geometry.js";
import { viewport } from "./viewport.js";

/** @import {Box} from "../core/types.js" */
/** @import {Rectangle} from "./geometry.js" */

/** @typedef {{box: Box, text: string, place: Rectangle}} Caption */

const HEIGHT = 15;
const PADDING = 4;
const ACTIVE_LIFT = 5; // Clear of the handles.
const MAX_CAPTIONS = 60;

/** Those on screen, from the bottom one to the top one. @type {Caption[]} */
export let captions = [];

/** @type {(one: Rectangle, other: Rectangle) => boolean} */
const overlap = ([x, y, w, h], [x2, y2, w2, h2]) => x < x2 + w2 && x2 < x + w && y < y2 + h2 && y2 < y + h;

/**
 * The ways to caption a box, best first: in full or by its values alone, over it or under it, always whole on the stage.
 * @param {CanvasRenderingContext2D} pen
 * @param {Box} box
 * @param {number} lift
 * @returns {Caption[]}
 */
function choicesFor(pen, box, lift = 0) {
  const [x, y, , height] = rectangle(box.xyxy);
  const values = valuesText(box);
  const full =
    session.className(box.classId) + (box.track === null ? "" : ` #${box.track}`) + (values && ` · ${values}`);
  return [full, values].filter(Boolean).flatMap((text) => {
    const width = Math.min(pen.measureText(text).width + 2 * PADDING, viewport.width);
    const left = clamp(x - 1, 0, viewport.width - width);
    return [y - HEIGHT - lift, y + height + lift].map((top) => {
      /** @type {Rectangle} */
      const place = [left, clamp(top, 0, viewport.height - HEIGHT), width, HEIGHT];
      return { box, text, place };
    });
  });
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Box[]} boxes
 * @param {Box | null} active
 * @param {Box | undefined} hovered
 * @param {Rectangle[]} marks
 */
export function paintCaptions(pen, boxes, active, hovered, marks) {
  pen.font = "11px system-ui, sans-serif";
  /** @param {Box} box */
  const isInSight = (box) => overlap(rectangle(box.xyxy), [0, 0, viewport.width, viewport.height]);
  const inSight = boxes.filter(isInSight).map((box) => ({ box, place: rectangle(box.xyxy) }));
  /** @param {Caption} caption */
  const isFree = (caption) =>
    !marks.some((mark) => overlap(mark, caption.place)) &&
    [inSight, captions].every(
      (taken) => !taken.some(({ box, place }) => box !== caption.box && overlap(place, caption.place)),
    );
  /** @param {Caption[]} choices */
  const inFull = ([over, under]) => [over, under].find(isFree) ?? over;

  captions = [];
  if (active && isInSight(active)) captions.push(inFull(choicesFor(pen, active, ACTIVE_LIFT)));
  for (const { box } of inSight.length <= MAX_CAPTIONS ? inSight : []) {
    const free = box !== active && choicesFor(pen, box).find(isFree);
    if (free) captions.unshift(free);
  }
  // It is placed last, so that pointing at a box moves no other caption.
  if (hovered && hovered !== active) {
    captions = captions.filter(({ box }) => box !== hovered);
    captions.push(inFull(choicesFor(pen, hovered)));
  }
  for (const { box, text, place } of captions) {
    pen.fillStyle = boxColour(box, playhead.videoId);
    pen.fillRect(...place);
    pen.fillStyle = "#000";
    pen.fillText(text, place[0] + PADDING, place[1] + HEIGHT - 4, place[2] - 2 * PADDING);
  }
}
