// The selected track's crops, in a row under the timeline.

import { afterKeys } from "../core/actions.js";
import { classColour } from "../core/colours.js";
import { div, el, oncePerFrame, setText, whenShown } from "../core/dom.js";
import { playhead } from "../core/playhead.js";
import { refresher, session } from "../core/session.js";
import { tool } from "../editor/tool.js";
import { nameOf, openInEdit, placeOf, Thumbnails } from "../review/thumbnails.js";

/** @import {Tile} from "../review/thumbnails.js" */

const SLOT_WIDTH = 48;
// Stepping, dragging and playing come first: nothing loads until they have stopped for this long.
const PAUSE_MS = 300;

export function createFilmStrip() {
  const hint = el("span", { className: "cd-hint" });
  const row = div("cd-film-row");
  const strip = el("div", { className: "cd-film", role: "group", ariaLabel: "The selected track's crops" }, hint, row);
  /** @type {Tile[]} */
  let boxes = [];
  let [slots, timer, paused] = [1, 0, false];
  /** Whose crops `boxes` are, and what they were fetched for. */
  let [owner, fetched] = ["", ""];
  /** @type {Element | undefined} */
  let marked;

  const selectedTrack = () => `${session.state.project}/${playhead.videoId}/${playhead.track}`;
  const mayLoad = () => paused && isShown() && !session.playing && !tool.abort;

  const mark = () => {
    const distances = boxes.map((box) => Math.abs(box.frame - playhead.frame));
    const nearest = row.children[distances.indexOf(Math.min(...distances))];
    if (nearest === marked) return;
    marked?.removeAttribute("aria-current");
    nearest?.setAttribute("aria-current", "true");
    marked = nearest;
  };

  const paint = () => {
    setText(hint, playhead.track === null ? "Select a box that has a track to see the track's crops here." : "");
    while (row.children.length > boxes.length) row.lastChild?.remove();
    while (row.children.length < boxes.length) row.append(el("button", { tabIndex: -1 }, el("canvas")));
    row.querySelectorAll("button").forEach((button, slot) => {
      const box = boxes[slot];
      thumbnails.show(/** @type {HTMLCanvasElement} */ (button.firstChild), box);
      button.title = `${nameOf(box)} · ${placeOf(box)} · ${box.origin}`;
      Object.assign(button.dataset, { frame: box.frame, origin: box.origin });
      button.style.setProperty("--class-colour", classColour(box.classId));
      button.onclick = () => afterKeys(() => openInEdit(box));
    });
    mark();
  };
  const thumbnails = new Thumbnails(oncePerFrame(paint), mayLoad);
  thumbnails.setSize(SLOT_WIDTH);

  const load = refresher(async () => {
    const { videoId: video, track } = playhead;
    const asked = selectedTrack();
    const wanted = `${asked}/${session.state.revision}/${slots}`;
    if (track === null || !mayLoad()) return;
    if (wanted !== fetched) {
      const reply = await session.ask("film_strip", { video, track, slots });
      if (asked !== owner) return;
      [boxes, fetched] = [reply.boxes, wanted];
      paint();
    }
    thumbnails.want(boxes);
  });

  const afterPause = () => {
    paused = true;
    if (session.playing || tool.abort) timer = setTimeout(afterPause, PAUSE_MS);
    else load();
  };
  const markSoon = oncePerFrame(mark);
  const follow = () => {
    paused = false;
    clearTimeout(timer);
    timer = setTimeout(afterPause, PAUSE_MS);
    if (owner === selectedTrack()) return markSoon();
    [owner, fetched, boxes] = [selectedTrack(), "", []];
    thumbnails.want([]);
    paint();
  };
  const isShown = whenShown(strip, () => {
    slots = Math.min(Math.max(Math.floor(strip.clientWidth / SLOT_WIDTH), 1), 200);
    follow();
  });
  strip.onmousedown = (event) => event.preventDefault();
  session.on("view seek state connection", follow);
  session.on("colours", paint);
  return strip;
}
