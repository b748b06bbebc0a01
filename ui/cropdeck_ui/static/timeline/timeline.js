// The timeline: a lane a track. Only the lanes in sight are painted, so their number does not matter.

import { afterKeys } from "../core/actions.js";
import { clamp, context2d, div, el, oncePerFrame } from "../core/dom.js";
import { lanes } from "./lanes.js";
import { playhead } from "../editor/playhead.js";
import { focusView } from "../core/scope.js";
import { session } from "../core/session.js";
import { span } from "./time-span.js";
import { GUTTER, LANE_HEIGHT, paintTimeline, RULER_HEIGHT } from "./timeline-paint.js";
import { pick, setRange, tool } from "../editor/tool.js";

/** @import {Lane} from "./lanes.js" */

const DRAG_SLACK = 4;

/** The lanes that reach into the span, top to bottom. @type {Lane[]} */
export let listedLanes = [];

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
    listedLanes = lanes.all.filter((lane) => lane.last + 1 > span.start && lane.first < span.start + span.length);
    filler.style.height = `${Math.max(RULER_HEIGHT + listedLanes.length * LANE_HEIGHT - height, 0)}px`;
    if (!scrolledAway) revealSelected();
    repaint();
  };

  new ResizeObserver(() => {
    [width, height] = [scroller.clientWidth, scroller.clientHeight];
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    relist();
    revealSelected();
  }).observe(scroller);
  scroller.onscroll = repaint;
  session.on("lanes span", relist);
  session.on("seek view tool colours", repaint);
  session.on("view", () => revealed === playhead.track || revealSelected());
  bindTimelinePointer(canvas, scroller);
  return scroller;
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
      playhead.seek(start);
    });
    canvas.setPointerCapture(down.pointerId);
    let dragging = false;
    canvas.onpointermove = (move) => {
      dragging ||= Math.abs(move.offsetX - down.offsetX) > DRAG_SLACK;
      if (!dragging) return;
      const frame = frameAt(move);
      afterKeys(() => {
        if (lane) setRange([start, frame]);
        playhead.seek(frame);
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
