// While frames are being checked, marks on the picture show what was mended there, and what is in doubt.

import { playhead } from "../core/playhead.js";
import { refresher, session } from "../core/session.js";
import { shownBoxes } from "./draft.js";
import { rectangle } from "./geometry.js";

/** @import {Corners, View} from "../core/types.js" */
/** @import {Rectangle} from "./geometry.js" */

/** @typedef {{id: number | null, kind: string, xyxy: Corners}} Mark */

const [MARGIN, LINE] = [4, 12];
/** @type {Record<string, string>} */
const COLOURS = { rejected: "#f87171", "in doubt": "#fff", "perhaps missed": "#fff" };
const MENDED = "#fde047";

let isWanted = false;
/** The session emits "marks" when they change. @type {{view: View, marks: Mark[], text: string} | null} */
let found = null;

/** After an edit, the frame's earlier marks stay until the new ones come. */
const current = () =>
  isWanted && found?.view.video === playhead.view?.video && found?.view.frame === playhead.view?.frame ? found : null;

const refresh = refresher(async () => {
  const { view } = playhead;
  if (!isWanted || !view || session.playing || found?.view === view) return;
  found = { view, ...(await session.ask("frame_marks", { video: view.video, frame: view.frame })) };
  session.emit("marks");
});
session.on("view playing", () => isWanted && refresh());

/** @param {boolean} wanted */
export function showMarks(wanted) {
  isWanted = wanted;
  refresh();
  session.emit("marks");
}

/** Such as "Marked: 2 filled, 1 rejected." */
export const marksText = () => (current()?.text ? `Marked: ${current()?.text}.` : "");

/**
 * @param {CanvasRenderingContext2D} pen
 * @returns {Rectangle[]} the places that the marks and their words take
 */
export function paintMarks(pen) {
  const boxes = shownBoxes();
  /** @type {{middle: number, under: number, half: number}[]} */
  const words = [];
  /** @type {Rectangle[]} */
  const taken = [];
  pen.save();
  [pen.font, pen.textAlign, pen.lineJoin] = ["600 11px system-ui, sans-serif", "center", "round"];
  for (const { id, kind, xyxy } of current()?.marks ?? []) {
    const box = boxes.find((one) => one.id === id);
    const [x, y, width, height] = rectangle(box?.xyxy ?? xyxy);
    // A mark lies around its box. Where there is no box, it is dashed, so that it is not taken for one.
    const margin = box ? MARGIN : 0;
    /** @type {Rectangle} */
    const around = [x - margin, y - margin, width + 2 * margin, height + 2 * margin];
    const outline = new Path2D();
    outline.rect(...around);
    const [middle, half] = [x + width / 2, pen.measureText(kind).width / 2];
    // A word moves down until it covers no other, since a double and its box end at the same place.
    let under = y + height + margin + LINE;
    const near = words.filter((word) => Math.abs(word.middle - middle) < word.half + half);
    while (near.some((word) => Math.abs(word.under - under) < LINE)) under++;
    words.push({ middle, under, half });
    taken.push(around, [middle - half, under - LINE, 2 * half, LINE + MARGIN]);
    pen.setLineDash([]);
    [pen.strokeStyle, pen.lineWidth] = ["#000b", 3.5];
    pen.stroke(outline);
    pen.strokeText(kind, middle, under);
    pen.setLineDash(box ? [] : [4, 4]);
    pen.strokeStyle = pen.fillStyle = COLOURS[kind] ?? MENDED;
    pen.lineWidth = 1.5;
    pen.stroke(outline);
    pen.fillText(kind, middle, under);
  }
  pen.restore();
  return taken;
}
