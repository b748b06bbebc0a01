// The timeline: a ruler, and a lane for each track around the playhead. Only the lanes in sight are painted.

import { afterKeys } from "../core/actions.js";
import { boxColour } from "../core/colours.js";
import { clamp, context2d, div, el, oncePerFrame } from "../core/dom.js";
import { focusView } from "../core/focus.js";
import { playhead } from "../core/playhead.js";
import { session } from "../core/session.js";
import { pick, setRange, tool } from "../editor/tool.js";
import { ticks } from "./clock.js";
import { lanes } from "./lanes.js";

/** @import {Lane} from "./lanes.js" */

const MIN_FRAMES = 10;
/** How much of a video the lanes show at first: half a minute of most. */
const FIRST_FRAMES = 900;
/** The share of the lanes that stays in sight on each side of the playhead. */
const MARGIN = 0.1;
const MIN_REACH = 30;
/** A track that the detector misses for fewer frames keeps its row. */
const BRIEF_GAP = 10;

/** The session emits "span" when it changes. */
class TimeSpan {
  start = 0;
  length = 0;

  /**
   * @param {number} start
   * @param {number} length
   */
  set(start, length = this.length) {
    const { frames } = playhead.video;
    this.length = Math.min(Math.max(length, MIN_FRAMES), frames);
    this.start = clamp(start, 0, frames - this.length);
    session.emit("span");
  }

  /**
   * @param {number} factor
   * @param {number} around the frame that stays put
   */
  zoom(factor, around = playhead.frame + 0.5) {
    const length = clamp(this.length / factor, MIN_FRAMES, playhead.video.frames);
    this.set(around - ((around - this.start) * length) / this.length, length);
  }
}

export const span = new TimeSpan();
const resetSpan = () => span.set(playhead.frame - FIRST_FRAMES / 2, FIRST_FRAMES);
resetSpan();
session.on("video", resetSpan);
/** Where the pointer is, while it moves the playhead. What lies under it must stay put. @type {"ruler" | "lane" | null} */
let seekingIn = null;
session.on("seek", () => {
  const { frame, video } = playhead;
  const margin = seekingIn ? 0 : span.length * MARGIN;
  const [from, to] = [Math.max(frame - margin, 0), Math.min(frame + 1 + margin, video.frames)];
  if (from < span.start || to > span.start + span.length) span.set(frame - span.length / 2);
});

/** @satisfies {Record<string, import("../core/actions.js").Action>} */
export const spanActions = {
  out: { label: "Zoom the timeline out", icon: "narrow", keys: [","], run: () => span.zoom(1 / 2) },
  in: { label: "Zoom the timeline in", icon: "widen", keys: ["."], run: () => span.zoom(2) },
};

const DRAG_SLACK = 4;

/** The lanes that reach into the span, top to bottom. Those nearest to `anchor` come first. @type {Lane[]} */
export let listedLanes = [];
/** It follows the playhead in jumps, so that the lanes stay in their rows while the user steps or clicks on them. */
let anchor = playhead.frame;

const reach = () => Math.max(span.length / 10, MIN_REACH);

/**
 * How many frames lie between `anchor` and the lane's nearest box.
 * @param {Lane} lane
 */
function distance({ runFirst, runLast }) {
  const next = runLast.findIndex((last) => last >= anchor);
  if (next < 0) return anchor - runLast[runLast.length - 1];
  return Math.min(Math.max(runFirst[next] - anchor, 0), next ? anchor - runLast[next - 1] : Infinity);
}

export function createTimeline() {
  const canvas = el("canvas", { id: "cd-timeline", ariaLabel: "Timeline" });
  const filler = div("");
  const scroller = div("cd-timeline", canvas, filler);
  scroller.tabIndex = -1;
  let [width, height] = [0, 0];

  const paint = () => {
    const pen = context2d(canvas);
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    if (width) paintTimeline(pen, { width, height, scroll: scroller.scrollTop, lanes: listedLanes });
  };
  const repaint = oncePerFrame(paint);

  /** @type {number | null} */
  let revealed = null;
  const room = () => height - RULER_HEIGHT - LANE_HEIGHT;
  const selectedTop = () => listedLanes.findIndex((lane) => lane.track === playhead.track) * LANE_HEIGHT;
  const selectedIsOutOfSight = () => {
    const top = selectedTop();
    return playhead.track !== null && top >= 0 && (top < scroller.scrollTop || top > scroller.scrollTop + room());
  };
  const revealSelected = () => {
    revealed = playhead.track;
    if (selectedIsOutOfSight()) scroller.scrollTop = selectedTop() - room() / 2;
  };
  const relist = () => {
    // New lanes come a moment after any edit, and must not undo the user's scrolling.
    const scrolledAway = selectedIsOutOfSight();
    listedLanes = lanes.all
      .filter((lane) => lane.last + 1 > span.start && lane.first < span.start + span.length)
      .map((lane) => ({ lane, rank: Math.floor(distance(lane) / BRIEF_GAP) }))
      .sort((one, other) => one.rank - other.rank)
      .map(({ lane }) => lane);
    filler.style.height = `${Math.max(RULER_HEIGHT + listedLanes.length * LANE_HEIGHT - height, 0)}px`;
    if (!scrolledAway) revealSelected();
    repaint();
  };
  const followPlayhead = () => {
    if (Math.abs(playhead.frame - anchor) <= reach()) return;
    anchor = playhead.frame;
    relist();
    scroller.scrollTop = 0;
    if (listedLanes.some((lane) => lane.track === playhead.track && distance(lane) <= reach())) revealSelected();
  };

  new ResizeObserver(() => {
    [width, height] = [scroller.clientWidth, scroller.clientHeight];
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    relist();
    revealSelected();
  }).observe(scroller);
  scroller.onscroll = repaint;
  session.on("lanes span", relist);
  session.on("seek", () => seekingIn === "lane" || followPlayhead());
  session.on("seek view tool colours clock", repaint);
  session.on("view", () => revealed === playhead.track || revealSelected());
  bindTimelinePointer(canvas, scroller);
  return scroller;
}

/**
 * @param {number} frame
 * @param {boolean} inLane
 */
function seek(frame, inLane) {
  seekingIn = inLane ? "lane" : "ruler";
  playhead.seek(frame);
  seekingIn = null;
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {HTMLElement} scroller
 */
function bindTimelinePointer(canvas, scroller) {
  /** @param {MouseEvent} event */
  const timeAt = (event) =>
    span.start + clamp((event.offsetX - GUTTER) / (canvas.clientWidth - GUTTER), 0, 1) * span.length;
  /** @param {MouseEvent} event */
  const frameAt = (event) => Math.min(Math.floor(timeAt(event)), Math.ceil(span.start + span.length) - 1);

  canvas.onpointerdown = (down) => {
    if (down.button) return;
    down.preventDefault();
    focusView();
    const onRuler = down.offsetY < RULER_HEIGHT;
    const lane = onRuler
      ? null
      : listedLanes[Math.floor((down.offsetY - RULER_HEIGHT + scroller.scrollTop) / LANE_HEIGHT)];
    if (lane && tool.pick) return afterKeys(() => tool.pick && pick({ id: null, track: lane.track }));
    const start = lane && down.offsetX < GUTTER ? lane.first : frameAt(down);
    afterKeys(() => {
      if (lane) playhead.select({ id: null, track: lane.track });
      if (lane) setRange(null);
      seek(start, !!lane);
    });
    canvas.setPointerCapture(down.pointerId);
    let dragging = false;
    canvas.onpointermove = (move) => {
      dragging ||= Math.abs(move.offsetX - down.offsetX) > DRAG_SLACK;
      if (!dragging) return;
      const frame = frameAt(move);
      afterKeys(() => {
        if (lane) setRange([start, frame]);
        seek(frame, !!lane);
      });
    };
  };
  canvas.onlostpointercapture = () => (canvas.onpointermove = null);
  canvas.addEventListener(
    "wheel",
    (event) => {
      const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
      if (sideways) span.set(span.start + ((event.deltaX || event.deltaY) / canvas.clientWidth) * span.length);
      else if (event.ctrlKey || event.offsetY < RULER_HEIGHT) span.zoom(Math.exp(-event.deltaY / 300), timeAt(event));
      else return;
      event.preventDefault();
    },
    { passive: false },
  );
}

export const RULER_HEIGHT = 16;
export const LANE_HEIGHT = 12;
export const GUTTER = 52;
export const CHECKED_COLOUR = "#059669";

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {{width: number, height: number, scroll: number, lanes: Lane[]}} sight
 */
function paintTimeline(pen, { width, height, scroll, lanes }) {
  const perFrame = (width - GUTTER) / span.length;
  /** @param {number} frame */
  const xOf = (frame) => Math.min(Math.max(GUTTER + (frame - span.start) * perFrame, GUTTER), width);
  pen.font = "10px system-ui, sans-serif";
  pen.fillStyle = "#1c1c20";
  pen.fillRect(0, 0, width, height);
  const top = Math.floor(scroll / LANE_HEIGHT);
  lanes.slice(top, top + Math.ceil(height / LANE_HEIGHT)).forEach((lane, row) => {
    paintLane(pen, lane, RULER_HEIGHT + (top + row) * LANE_HEIGHT - scroll, width, xOf);
  });
  if (!lanes.length) {
    pen.fillStyle = "#a1a1aa";
    pen.fillText("No boxes in this part of the video", GUTTER + 8, RULER_HEIGHT + 20);
  }
  paintRuler(pen, width, xOf);
  if (tool.range) {
    pen.fillStyle = "#60a5fa50";
    pen.fillRect(xOf(tool.range.first), 0, Math.max(xOf(tool.range.last + 1) - xOf(tool.range.first), 1), height);
  }
  const now = xOf(playhead.frame + 0.5);
  pen.fillStyle = "#fff";
  if (now > GUTTER) pen.fillRect(now - 1, 0, 2, height);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Lane} lane
 * @param {number} y
 * @param {number} width
 * @param {(frame: number) => number} xOf
 */
function paintLane(pen, lane, y, width, xOf) {
  const selected = lane.track !== null && lane.track === playhead.track;
  if (selected) {
    pen.fillStyle = "#ffffff38";
    pen.fillRect(0, y, width, LANE_HEIGHT);
  }
  pen.fillStyle = selected ? "#fff" : "#a1a1aa";
  pen.fillText(lane.track === null ? "no track" : `#${lane.track}`, 4, y + LANE_HEIGHT - 2.5, GUTTER - 8);
  // A gap is where this thin line shows.
  pen.fillRect(xOf(lane.first), y + LANE_HEIGHT / 2 - 0.5, xOf(lane.last + 1) - xOf(lane.first), 1);
  let paintedTo = 0;
  for (let run = 0; run < lane.runFirst.length; run++) {
    const [left, right] = [xOf(lane.runFirst[run]), xOf(lane.runLast[run] + 1)];
    if (left >= width) break;
    if (right <= Math.max(paintedTo, GUTTER)) continue;
    paintedTo = Math.max(right, left + 1);
    pen.fillStyle = boxColour({ classId: lane.runClass[run], track: lane.track }, playhead.videoId);
    pen.fillRect(left, y + 2, paintedTo - left, LANE_HEIGHT - 4);
  }
  [pen.fillStyle, pen.strokeStyle] = ["#fff", "#000"];
  paintedTo = GUTTER;
  for (const frame of lane.edits) {
    const [x, middle] = [xOf(frame + 0.5), y + LANE_HEIGHT / 2];
    if (x <= paintedTo || x >= width) continue;
    paintedTo = x + 2;
    const diamond = new Path2D(`M${x} ${middle - 5}l5 5-5 5-5-5z`);
    pen.fill(diamond);
    pen.stroke(diamond);
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {number} width
 * @param {(frame: number) => number} xOf
 */
function paintRuler(pen, width, xOf) {
  pen.fillStyle = "#303036";
  pen.fillRect(0, 0, width, RULER_HEIGHT);
  pen.fillStyle = CHECKED_COLOUR;
  for (const frame of lanes.checked) {
    const [left, right] = [xOf(frame), xOf(frame + 1)];
    if (right > left) pen.fillRect(left, 0, Math.max(right - left, 3), RULER_HEIGHT);
  }
  pen.fillStyle = "#d4d4d8";
  for (const { frame, label } of ticks(span.start, span.length, width - GUTTER)) {
    const x = xOf(frame + 0.5);
    pen.fillRect(x, RULER_HEIGHT - 5, 1, 5);
    if (x + 4 + pen.measureText(label).width < width) pen.fillText(label, x + 4, RULER_HEIGHT - 4);
  }
}
