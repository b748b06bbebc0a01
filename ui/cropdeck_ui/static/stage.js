// Paints the picture, its boxes, and the selected box's window.

import { div, el, oncePerFrame, setText } from "./dom.js";
import { activeBox, shownBoxes } from "./draft.js";
import { handleOnStage, HANDLES } from "./handles.js";
import { playhead } from "./playhead.js";
import { bindPointer } from "./pointer.js";
import { classColour, session } from "./session.js";
import { tool } from "./tool.js";
import { viewport } from "./viewport.js";

/** @import {Box, Corners} from "./types.js" */

const BACKDROP = "#131316";
const CAPTION_HEIGHT = 15;
const MOST_CAPTIONS = 60;

export function createStage() {
  const canvas = el("canvas", { tabIndex: 0, id: "cd-picture", ariaLabel: "The frame and its boxes" });
  const problem = el("p", { className: "cd-stage-problem", role: "alert" });
  const prompt = el("p", { className: "cd-stage-prompt", role: "status" });
  const stage = div("cd-stage", canvas, problem, prompt);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { alpha: false }));

  const paint = () => {
    const { view } = playhead;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.fillStyle = BACKDROP;
    pen.fillRect(0, 0, viewport.width, viewport.height);
    setText(problem, view?.problem ?? "");
    setText(prompt, tool.pick?.prompt ?? "");
    if (!view) return;
    if (view.picture) paintPicture(pen, view.picture);
    const boxes = shownBoxes();
    const active = activeBox();
    for (const box of boxes) if (box !== active) paintBox(pen, box, false, boxes.length <= MOST_CAPTIONS);
    if (active) paintActive(pen, active);
    if (tool.mode === "draw" && tool.pointer) paintCrosshair(pen, tool.pointer);
    canvas.dataset.frame = String(view.frame);
  };

  new ResizeObserver(() => {
    const { clientWidth, clientHeight } = stage;
    if (!clientWidth || !clientHeight) return;
    canvas.width = Math.round(clientWidth * devicePixelRatio);
    canvas.height = Math.round(clientHeight * devicePixelRatio);
    viewport.resize(clientWidth, clientHeight);
    paint();
  }).observe(stage);
  session.on("view viewport tool state", oncePerFrame(paint));
  bindPointer(canvas);
  return stage;
}

/**
 * @param {Corners} corners
 * @returns {[number, number, number, number]} left, top, width and height on the stage
 */
function rectangle([x1, y1, x2, y2]) {
  const { x, y } = viewport.toStage({ x: x1, y: y1 });
  return [x, y, (x2 - x1) * viewport.scale, (y2 - y1) * viewport.scale];
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {ImageBitmap} picture
 */
function paintPicture(pen, picture) {
  const [x, y, width, height] = rectangle([0, 0, playhead.size.width, playhead.size.height]);
  // Up close, people want to see the pixels.
  pen.imageSmoothingEnabled = width / picture.width < 4;
  pen.drawImage(picture, x, y, width, height);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Box} box
 * @param {boolean} active
 * @param {boolean} captioned
 */
function paintBox(pen, box, active, captioned) {
  const [x, y, width, height] = rectangle(box.xyxy);
  pen.strokeStyle = pen.fillStyle = classColour(box.classId);
  pen.lineWidth = active ? 2.5 : 1.5;
  pen.strokeRect(x, y, width, height);
  if (!captioned) return;
  const caption = session.className(box.classId).slice(0, 24) + (box.track === null ? "" : ` #${box.track}`);
  pen.font = "11px system-ui, sans-serif";
  const top = Math.max(y - CAPTION_HEIGHT - (active ? 5 : 0), 0);
  pen.globalAlpha = active ? 1 : 0.8;
  pen.fillRect(x - 1, top, pen.measureText(caption).width + 8, CAPTION_HEIGHT);
  pen.globalAlpha = 1;
  pen.fillStyle = "#000";
  pen.fillText(caption, x + 3, top + CAPTION_HEIGHT - 4);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Box} box
 */
function paintActive(pen, box) {
  if (box.window) {
    const { x, y, w, h } = box.window;
    const outline = rectangle([x, y, x + w, y + h]);
    pen.lineWidth = 1.5;
    pen.strokeStyle = "#000";
    pen.strokeRect(...outline);
    pen.setLineDash([6, 4]);
    pen.strokeStyle = "#fff";
    pen.strokeRect(...outline);
    pen.setLineDash([]);
  }
  paintBox(pen, box, true, true);
  [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = ["#fff", "#000", 1];
  for (const handle of HANDLES) {
    const { x, y } = handleOnStage(box.xyxy, handle);
    pen.fillRect(x - 3.5, y - 3.5, 7, 7);
    pen.strokeRect(x - 3.5, y - 3.5, 7, 7);
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {import("./types.js").Point} point
 */
function paintCrosshair(pen, { x, y }) {
  pen.fillStyle = "#fffa";
  pen.fillRect(x, 0, 1, viewport.height);
  pen.fillRect(0, y, viewport.width, 1);
}
