// Which frame is on screen and which box is selected.

import { latestOnly } from "./api.js";
import { clamp } from "./dom.js";
import { cachedView, loadView } from "./frames.js";
import { keepPlace, lastPlace } from "./place.js";
import { refresher, session } from "./session.js";

/** @import {Box, View} from "./types.js" */

/** @typedef {{box: Box, frame: number, revision: number}} Sighting */

const firstVideo = () =>
  Math.max(
    session.state.videos.findIndex(({ removed }) => !removed),
    0,
  );

/** The session emits "seek" when the wanted frame changes, and "view" when the shown frame or the selection does. */
class Playhead {
  videoId = lastPlace?.video ?? firstVideo();
  /** The frame that the user asked for. `view` follows as fast as the server allows. */
  frame = lastPlace?.frame ?? 0;
  /** @type {View | null} */
  view = null;
  pictureWidth = 0;
  /** Frames to fetch ahead are this far apart. */
  stride = 1;
  /** The selection follows its track from frame to frame. @type {number | null} */
  track = null;
  /** @type {number | null} */
  #boxId = null;
  /** The selected track's box as it was last on screen, if the user chose the track. @type {Sighting | null} */
  lastSeen = null;
  /** Whether the user chose the selection. It is false for the box selected at the start, and after rejecting. */
  isChosen = false;
  /** Counts selections, so that a late reply can tell whether the user has selected something else. */
  choices = 0;

  constructor() {
    if (lastPlace?.chosen) this.select(lastPlace.chosen);
    keepPlace(() => {
      const chosen = this.isChosen ? { id: this.#boxId, track: this.track } : null;
      return { video: this.videoId, frame: this.frame, chosen };
    });
    session.on("project", () => {
      const keepsPlace = session.reopened && this.frame < this.video?.frames;
      Object.assign(this, keepsPlace ? { view: null } : { videoId: firstVideo(), frame: 0, view: null });
      this.select(null);
      session.emit("video");
      session.emit("seek");
    });
    session.on("state", () => {
      if (this.video && !this.video.removed) return;
      const first = firstVideo();
      if (first !== this.videoId) this.seek(0, first);
    });
    session.on("state connection playing", () => this.refresh());
  }

  get video() {
    return session.state.videos[this.videoId];
  }

  /** The shown frame's size. In a folder of images, each has its own. */
  get size() {
    const { width, height } = this.view?.width ? this.view : this.video;
    return { width, height };
  }

  /** @returns {Box | null} */
  get selected() {
    return this.view?.boxes.find((box) => box.id === this.#boxId) ?? null;
  }

  /**
   * @param {{id: number | null, track?: number | null} | null} box one that is on screen, or about to be
   * @param {Sighting | null} lastSeen where the box was, in case the page has left its frame
   */
  select(box, lastSeen = this.lastSeen) {
    this.lastSeen = lastSeen;
    this.choices++;
    this.isChosen = box !== null;
    this.#boxId = box?.id ?? null;
    this.track = box?.track ?? null;
    this.#followSelection();
    session.emit("view");
  }

  /** A `select` for when a reply has come. It does nothing if the user has selected something else by then. */
  selectLater() {
    const choices = this.choices;
    /**
     * @param {{id: number | null, track?: number | null}} box
     * @param {Sighting} [lastSeen]
     */
    return (box, lastSeen) => void (choices === this.choices && this.select(box, lastSeen));
  }

  /**
   * Once the selection is rejected, stepping still follows its track, but a box that is drawn does not join that.
   * @param {Promise<unknown>} rejection
   */
  async letGoAfter(rejection) {
    const choices = this.choices;
    if (!(await rejection) || choices !== this.choices) return;
    Object.assign(this, { isChosen: false, lastSeen: null });
    session.emit("view");
  }

  /**
   * @param {number} frame
   * @param {number} videoId
   */
  seek(frame, videoId = this.videoId) {
    if (videoId !== this.videoId) {
      Object.assign(this, { videoId, view: null });
      this.select(null);
      session.emit("video");
    }
    const wanted = clamp(Math.round(frame), 0, this.video.frames - 1);
    const distance = wanted - this.frame;
    if (distance) this.stride = Math.abs(distance) === 10 ? distance : Math.sign(distance);
    this.frame = wanted;
    session.emit("seek");
    return this.refresh();
  }

  /** @param {number} width the picture's width on screen, in device pixels */
  needPictureWidth(width) {
    const wanted = Math.min(Math.ceil(width), this.size.width);
    if (wanted === this.pictureWidth) return;
    this.pictureWidth = wanted;
    this.refresh();
  }

  /** Resolves when the wanted frame is on screen with the latest edits, or cannot be had. */
  async refresh() {
    if (!this.pictureWidth) return;
    const cached = cachedView(this.videoId, this.frame, this.pictureWidth);
    if (cached) this.#show(cached);
    else await this.#load();
  }

  #load = refresher(async () => {
    const { project } = session.state;
    const shownBefore = this.view;
    const view = await loadView(this.videoId, this.frame, this.pictureWidth);
    // While scrubbing, a frame on the way is better than none, unless the wanted one is on screen by now.
    const overtaken = this.view?.frame === this.frame && (view.frame !== this.frame || this.view !== shownBefore);
    if (project === session.state.project && view.video === this.videoId && !overtaken) this.#show(view);
  });

  /** @param {View} view */
  #show(view) {
    if (view === this.view) return;
    const moved = view.frame !== this.view?.frame;
    // Select the first box, so that a crop is shown from the start.
    if (!this.view && this.#boxId === null && this.track === null) this.#boxId = view.boxes[0]?.id ?? null;
    const sizeBefore = this.size;
    this.view = view;
    if (sizeBefore.width !== this.size.width || sizeBefore.height !== this.size.height) session.emit("size");
    this.#followSelection();
    session.emit("view");
    if (view.frame === this.frame && !session.playing) this.#prefetchSoon(moved);
  }

  #followSelection() {
    if (this.selected) this.track = this.selected.track;
    else if (this.track !== null) {
      this.#boxId = this.view?.boxes.find((box) => box.track === this.track)?.id ?? this.#boxId;
    }
    const { selected: box, view, lastSeen } = this;
    if (box && view)
      this.lastSeen = this.isChosen && box.track !== null ? { box, frame: view.frame, revision: view.revision } : null;
    else if (lastSeen?.box.track !== this.track) this.lastSeen = null;
    else if (lastSeen.frame === view?.frame && lastSeen.revision <= view.revision) this.lastSeen = null;
  }

  #prefetchTimer = 0;

  /** @param {boolean} moved if not, this follows an edit, and prefetching waits in case another comes */
  #prefetchSoon(moved) {
    clearTimeout(this.#prefetchTimer);
    this.#prefetchTimer = setTimeout(this.#prefetch, moved ? 0 : 250);
  }

  #prefetch = latestOnly(async () => {
    const { videoId, frame, stride } = this;
    for (const near of [frame + stride, frame + 2 * stride, frame - Math.sign(stride)]) {
      if (this.frame !== frame || this.videoId !== videoId) return;
      // A failure is reported if the user goes there.
      if (near >= 0 && near < this.video.frames) await loadView(videoId, near, this.pictureWidth).catch(() => {});
    }
  });
}

export const playhead = new Playhead();
