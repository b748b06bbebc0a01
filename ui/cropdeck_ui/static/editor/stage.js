// Paints the picture, its boxes, and the selected box's window.

import { boxColour } from "../core/colours.js";
import { valuesText } from "../core/digits.js";
import { counted, div, el, oncePerFrame, setText } from "../core/dom.js";
import { playhead } from "../core/playhead.js";
import { session } from "../core/session.js";
import { activeBox, ghostBox, shownBoxes, trackToContinue } from "./draft.js";
import { isWatching, liveBox } from "./follow.js";
import { handleOnStage, HANDLES } from "./geometry.js";
import { bindPointer } from "./pointer.js";
import { tool } from "./tool.js";
import { viewport } from "./viewport.js";

/** @import {Box, Corners} from "../core/types.js" */

/** @typedef {[number, number, number, number]} Rectangle left, top, width and height on the stage */

const BACKDROP = "#131316";
const CAPTION_HEIGHT = 15;
const ACTIVE_LIFT = 5; // Clear of the handles.
const MAX_CAPTIONS = 60;
const SLOW_FRAME_MS = 300;
const DRAW_PROMPT = "Drag, or click two corners. Or: arrows place a box, Ctrl+arrows size it, Enter keeps it.";

const FOLLOW_NOTE = "Following. Esc stops, and keeps the boxes so far. Drag the box to correct it.";

function promptText() {
  if (tool.pick) return tool.pick.prompt;
  if (tool.mode !== "draw") return "";
  const track = trackToContinue();
  return track === null ? DRAW_PROMPT : `This adds a keyframe to #${track}. Shift+N starts a new track instead.`;
}

/** @param {Box | null} ghost */
function keyframeNote(ghost) {
  const track = tool.mode === "select" && !session.playing ? trackToContinue() : null;
  if (track === null) return "";
  return `#${track} has no box here. ${ghost ? "Drag or draw" : "Draw"} one to add a keyframe, and fill the frames between.`;
}

export function createStage() {
  const canvas = el("canvas", { tabIndex: 0, id: "cd-picture", ariaLabel: "The frame and its boxes" });
  const problem = el("p", { className: "cd-stage-problem", role: "alert" });
  const prompt = el("p", { className: "cd-stage-prompt", role: "status" });
  const [loading, hidden, keyframe] = [0, 1, 2].map(() => el("p", { role: "status" }));
  const stage = div("cd-stage", canvas, problem, prompt, div("cd-stage-notes", loading, hidden, keyframe));
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { alpha: false }));

  const paint = () => {
    const { view } = playhead;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.fillStyle = BACKDROP;
    pen.fillRect(0, 0, viewport.width, viewport.height);
    setText(problem, view?.problem ?? "");
    setText(prompt, promptText());
    setText(hidden, view?.hidden ? `The filter hides ${counted(view.hidden, "box")} on this frame` : "");
    const [ghost, live] = [ghostBox(), liveBox()];
    setText(keyframe, isWatching() ? FOLLOW_NOTE : live ? "" : keyframeNote(ghost));
    if (!view) return;
    if (view.picture) paintPicture(pen, view.picture);
    const active = live && ghost ? ghost : activeBox();
    // The box that is being followed stands in for the one that it will replace.
    const others = shownBoxes().filter((box) => box !== active && !(live && box === playhead.selected));
    for (const box of others) paintOutline(pen, box, 1.5);
    /** @type {Rectangle[]} */
    const captions = [];
    // The selected box claims its place first, and is painted again on top.
    if (active) paintCaption(pen, active, ACTIVE_LIFT, captions);
    if (others.length <= MAX_CAPTIONS) for (const box of others) paintCaption(pen, box, 0, captions);
    if (active) paintActive(pen, active);
    if (ghost && !live) paintGhost(pen, ghost);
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
  session.on("view viewport tool state colours digits", oncePerFrame(paint));
  bindPointer(canvas);
  showSlowFrames(loading);
  return stage;
}

/**
 * Say that a frame is on its way, once the wait is long enough to notice.
 * @param {HTMLElement} note
 */
function showSlowFrames(note) {
  let timer = 0;
  const update = () => {
    if (playhead.view?.frame === playhead.frame || !session.online) {
      clearTimeout(timer);
      timer = 0;
      setText(note, "");
    } else timer ||= setTimeout(() => setText(note, "Loading the frame…"), SLOW_FRAME_MS);
  };
  update();
  session.on("seek view connection", update);
}

/**
 * @param {Corners} corners
 * @returns {Rectangle}
 */
function rectangle([x1, y1, x2, y2]) {
  const { x, y } = viewport.toStage({ x: x1, y: y1 });
  const end = viewport.toStage({ x: x2, y: y2 });
  return [x, y, end.x - x, end.y - y];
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
 * @param {number} thickness
 */
function paintOutline(pen, box, thickness) {
  [pen.strokeStyle, pen.lineWidth] = [boxColour(box, playhead.videoId), thickness];
  pen.strokeRect(...rectangle(box.xyxy));
}

/**
 * Put the caption over the box, or else under it. If neither place is free, try its values or its track alone.
 * @param {CanvasRenderingContext2D} pen
 * @param {Box} box
 * @param {number} lift
 * @param {Rectangle[]} taken this one is added
 */
function paintCaption(pen, box, lift, taken) {
  const [left, y, boxWidth, height] = rectangle(box.xyxy);
  if (left > viewport.width || y > viewport.height || left + boxWidth < 0 || y + height < 0) return;
  const x = Math.max(left, 0);
  const number = box.track === null ? "" : ` #${box.track}`;
  pen.font = "11px system-ui, sans-serif";
  const values = valuesText(box).slice(0, 32);
  const full = session.className(box.classId).slice(0, 24) + number + (values && ` · ${values}`);
  for (const text of [full, values, number.trim()].filter(Boolean)) {
    const width = pen.measureText(text).width + 8;
    for (const top of [Math.max(y - CAPTION_HEIGHT - lift, 0), y + height]) {
      if (taken.some(([x2, y2, w2]) => x < x2 + w2 && x2 < x + width && Math.abs(top - y2) < CAPTION_HEIGHT)) continue;
      taken.push([x, top, width, CAPTION_HEIGHT]);
      pen.fillStyle = boxColour(box, playhead.videoId);
      pen.fillRect(x - 1, top, width, CAPTION_HEIGHT);
      pen.fillStyle = "#000";
      return pen.fillText(text, x + 3, top + CAPTION_HEIGHT - 4);
    }
  }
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
  paintOutline(pen, box, 2.5);
  paintCaption(pen, box, ACTIVE_LIFT, []);
  paintHandles(pen, box);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Box} box
 */
function paintGhost(pen, box) {
  pen.setLineDash([4, 4]);
  paintOutline(pen, box, 1.5);
  pen.setLineDash([]);
  pen.globalAlpha = 0.5;
  paintHandles(pen, box);
  pen.globalAlpha = 1;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Box} box
 */
function paintHandles(pen, box) {
  [pen.fillStyle, pen.strokeStyle, pen.lineWidth] = ["#fff", "#000", 1];
  for (const handle of HANDLES) {
    const { x, y } = handleOnStage(box.xyxy, handle);
    pen.fillRect(x - 3.5, y - 3.5, 7, 7);
    pen.strokeRect(x - 3.5, y - 3.5, 7, 7);
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {import("../core/types.js").Point} point
 */
function paintCrosshair(pen, { x, y }) {
  pen.fillStyle = "#fffa";
  pen.fillRect(x, 0, 1, viewport.height);
  pen.fillRect(0, y, viewport.width, 1);
}
