// The frame on screen, with the boxes that a detector would find on it.

import { context2d, el } from "../core/dom.js";
import { classColour } from "../core/session.js";

/** @typedef {{xyxy: import("../core/types.js").Corners, classId: number, name: string, confidence: number}} Found */

const [WIDTH, HEIGHT] = [560, 400];
const CAPTION_HEIGHT = 14;

export const trialCanvas = el("canvas", { role: "img", ariaLabel: "The frame on screen" });

/**
 * @param {import("../core/types.js").View | null} view
 * @param {Found[]} boxes
 */
export function paintTrial(view, boxes) {
  const stretch = view?.stretch ?? [1, 1];
  const scale = view?.picture ? Math.min(WIDTH / view.width / stretch[0], HEIGHT / view.height / stretch[1]) : 0;
  [trialCanvas.width, trialCanvas.height] = [WIDTH * devicePixelRatio, HEIGHT * devicePixelRatio];
  if (!view?.picture) return;
  const pen = context2d(trialCanvas);
  const [width, height] = [view.width * scale * stretch[0], view.height * scale * stretch[1]];
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.translate((WIDTH - width) / 2, (HEIGHT - height) / 2);
  pen.drawImage(view.picture, 0, 0, width, height);
  Object.assign(pen, { lineWidth: 2, font: "11px sans-serif", textBaseline: "top" });
  // The surest box is drawn last, so that its caption can be read.
  for (const { xyxy, classId, name, confidence } of [...boxes].sort((a, b) => a.confidence - b.confidence)) {
    const [x1, y1, x2, y2] = xyxy.map((value, at) => value * scale * stretch[at % 2]);
    const caption = `${name} ${confidence.toFixed(2)}`;
    const length = pen.measureText(caption).width + 4;
    const [left, top] = [Math.min(x1 - 1, width - length), Math.max(y1 - CAPTION_HEIGHT, 0)];
    pen.strokeStyle = pen.fillStyle = classColour(classId);
    pen.strokeRect(x1, y1, x2 - x1, y2 - y1);
    pen.fillRect(left, top, length, CAPTION_HEIGHT);
    pen.fillStyle = "#000";
    pen.fillText(caption, left + 2, top + 2);
  }
}

/**
 * Such as "person 4, car 1".
 * @param {Found[]} boxes
 */
export function countByClass(boxes) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const { name } of boxes) counts.set(name, (counts.get(name) ?? 0) + 1);
  return [...counts]
    .sort((a, b) => b[1] - a[1])
    .map(([name, count]) => `${name} ${count}`)
    .join(", ");
}
