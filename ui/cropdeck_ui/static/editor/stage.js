// Paints the picture, its boxes, and the selected box's window.

import { boxColour } from "../core/colours.js";
import { counted, div, el, oncePerFrame, setText } from "../core/dom.js";
import { playhead } from "../core/playhead.js";
import { session } from "../core/session.js";
import { lanes } from "../timeline/lanes.js";
import { proposedHere } from "../questions/picture.js";
import { paintCaptions } from "./captions.js";
import { activeBox, ghostBox, shownBoxes, trackToContinue } from "./draft.js";
import { isWatching, liveBox } from "./follow.js";
import { boxesAt, handleOnStage, HANDLES, rectangle } from "./geometry.js";
import { paintMarks } from "./marks.js";
import { bindPointer } from "./pointer.js";
import { createRegionStrip, paintRegions } from "./regions.js";
import { tool } from "./tool.js";
import { viewport } from "./viewport.js";

/** @import {Box} from "../core/types.js" */

const BACKDROP = "#131316";
const SLOW_FRAME_MS = 300;
const DRAW_PROMPT = "Drag, or click two corners. Or: arrows place a box, Ctrl+arrows size it, Enter keeps it.";

const FOLLOW_NOTE = "Following. Esc stops, and keeps the boxes so far. Drag the box to correct it.";

function promptText() {
  if (tool.pick) return tool.pick.prompt;
  if (tool.mode !== "draw") return "";
  const track = trackToContinue();
  return track === null ? DRAW_PROMPT : `This adds a keyframe to #${track}. Shift+N starts a new track instead.`;
}

/** @param {import("../core/types.js").View | null} view */
function absentNote(view) {
  const hidden = view?.hidden && `The filter hides ${counted(view.hidden, "box")} on this frame`;
  return [hidden, view?.ignored && `${counted(view.ignored, "box")} in an ignored region`].filter(Boolean).join(" · ");
}

/** @param {Box | null} ghost */
function keyframeNote(ghost) {
  const track = tool.mode === "select" && !session.playing ? trackToContinue() : null;
  if (track === null) return "";
  return `#${track} has no box here. ${ghost ? "Drag or draw" : "Draw"} one to add a keyframe, and fill the frames between.`;
}

const boxUnderPointer = () => (tool.pointer && !tool.abort ? boxesAt(shownBoxes(), tool.pointer)[0] : undefined);

export function createStage() {
  const canvas = el("canvas", { tabIndex: 0, id: "cd-picture", ariaLabel: "The frame and its boxes" });
  const problem = el("p", { className: "cd-stage-problem", role: "alert" });
  const prompt = el("p", { className: "cd-stage-prompt", role: "status" });
  const [loading, checked, hidden, keyframe] = [0, 1, 2, 3].map(() => el("p", { role: "status" }));
  const stage = div(
    "cd-stage",
    canvas,
    problem,
    prompt,
    createRegionStrip(),
    div("cd-stage-notes", loading, checked, hidden, keyframe),
  );
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { alpha: false }));

  /** @type {Box | undefined} */
  let hovered;

  const paint = () => {
    const { view } = playhead;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.fillStyle = BACKDROP;
    pen.fillRect(0, 0, viewport.width, viewport.height);
    setText(problem, view?.problem ?? "");
    setText(prompt, promptText());
    setText(checked, view && lanes.checked.has(view.frame) ? "✓ Checked" : "");
    setText(hidden, absentNote(view));
    const [ghost, live] = [ghostBox(), liveBox()];
    setText(keyframe, isWatching() ? FOLLOW_NOTE : live ? "" : keyframeNote(ghost));
    if (!view) return;
    if (view.picture) paintPicture(pen, view.picture);
    paintRegions(pen);
    const active = live && ghost ? ghost : activeBox();
    // The box that is being followed stands in for the one that it will replace.
    const others = shownBoxes().filter((box) => box !== active && !(live && box === playhead.selected));
    hovered = boxUnderPointer();
    for (const box of others) paintOutline(pen, box, box === hovered ? 3 : 1.5);
    if (active) paintActive(pen, active);
    paintCaptions(pen, active ? [...others, active] : others, active, hovered, paintMarks(pen));
    for (const { xyxy } of proposedHere()) paintProposed(pen, xyxy);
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
  const repaint = oncePerFrame(paint);
  session.on("view viewport tool state colours digits marks lanes questions", repaint);
  bindPointer(canvas);
  canvas.addEventListener("pointermove", () => boxUnderPointer() === hovered || repaint());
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
 * In the colour of the question's strip.
 * @param {CanvasRenderingContext2D} pen
 * @param {Box["xyxy"]} xyxy
 */
function paintProposed(pen, xyxy) {
  [pen.strokeStyle, pen.lineWidth] = ["#000", 3];
  pen.strokeRect(...rectangle(xyxy));
  pen.setLineDash([8, 4]);
  pen.strokeStyle = "#f59e0b";
  pen.strokeRect(...rectangle(xyxy));
  pen.setLineDash([]);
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
