// Zoom and pan: between the video's stored pixels, which need not be square, and the stage's CSS pixels.

import { clamp } from "../core/dom.js";
import { playhead } from "../core/playhead.js";
import { session } from "../core/session.js";
import { tool } from "./tool.js";

/** @import {Corners, Point} from "../core/types.js" */

const MAX_SCALE = 40;
const MARGIN = 24;

/** The session emits "viewport" when it changes. */
class Viewport {
  width = 0;
  height = 0;
  /** CSS pixels for the shorter side of one of the video's. */
  scale = 1;
  /** How many times longer than that side a pixel is, across and down. */
  stretch = [1, 1];
  left = 0;
  top = 0;
  #fitted = true;

  get #fitScale() {
    const { width, height } = this.#trueSize;
    return Math.min(this.width / width, this.height / height);
  }

  get #trueSize() {
    return { width: playhead.size.width * this.stretch[0], height: playhead.size.height * this.stretch[1] };
  }

  /**
   * @param {number} width
   * @param {number} height
   */
  resize(width, height) {
    Object.assign(this, { width, height });
    if (this.#fitted) this.fit();
    else this.#changed();
  }

  fit() {
    this.#fitted = true;
    this.scale = this.#fitScale;
    this.left = (this.width - this.#trueSize.width * this.scale) / 2;
    this.top = (this.height - this.#trueSize.height * this.scale) / 2;
    this.#changed();
  }

  /**
   * @param {number} factor
   * @param {Point} around the point on the stage that stays put
   */
  zoom(factor, around = { x: this.width / 2, y: this.height / 2 }) {
    const anchor = this.toVideo(around);
    this.#fitted = false;
    this.scale = clamp(this.scale * factor, this.#fitScale / 2, Math.max(MAX_SCALE, this.#fitScale));
    this.left = around.x - anchor.x * this.scale * this.stretch[0];
    this.top = around.y - anchor.y * this.scale * this.stretch[1];
    this.#changed();
  }

  /**
   * @param {number} dx
   * @param {number} dy
   */
  pan(dx, dy) {
    this.#fitted = false;
    this.left += dx;
    this.top += dy;
    this.#changed();
  }

  /**
   * Pan as little as brings a box into sight with a margin. One that is too large for that is centred.
   * @param {Corners} corners
   */
  reveal([x1, y1, x2, y2]) {
    if (this.#fitted) return;
    const [from, to] = [this.toStage({ x: x1, y: y1 }), this.toStage({ x: x2, y: y2 })];
    /** @type {(low: number, high: number, room: number) => number} */
    const shift = (low, high, room) =>
      high - low > room - 2 * MARGIN ? (room - low - high) / 2 : clamp(0, MARGIN - low, room - MARGIN - high);
    const [dx, dy] = [shift(from.x, to.x, this.width), shift(from.y, to.y, this.height)];
    if (dx || dy) this.pan(dx, dy);
  }

  /**
   * The part of the picture that is on the stage.
   * @returns {Corners}
   */
  get inSight() {
    const [from, to] = [this.toVideo({ x: 0, y: 0 }), this.toVideo({ x: this.width, y: this.height })];
    return [
      Math.max(from.x, 0),
      Math.max(from.y, 0),
      Math.min(to.x, playhead.size.width),
      Math.min(to.y, playhead.size.height),
    ];
  }

  /** @param {Point} point */
  toVideo({ x, y }) {
    return { x: (x - this.left) / this.scale / this.stretch[0], y: (y - this.top) / this.scale / this.stretch[1] };
  }

  /** @param {Point} point */
  toStage({ x, y }) {
    return { x: x * this.scale * this.stretch[0] + this.left, y: y * this.scale * this.stretch[1] + this.top };
  }

  #changed() {
    if (!this.width) return;
    const { width, height } = this.#trueSize;
    // Some of the picture always stays in sight.
    this.left = clamp(this.left, 40 - width * this.scale, this.width - 40);
    this.top = clamp(this.top, 40 - height * this.scale, this.height - 40);
    playhead.needPictureWidth(
      playhead.size.width *
        (this.scale > this.#fitScale ? 1 : this.#fitScale * Math.max(...this.stretch) * devicePixelRatio),
    );
    session.emit("viewport");
  }
}

export const viewport = new Viewport();
session.on("video size", () => viewport.fit());
session.on("view", () => {
  const stretch = playhead.view?.stretch;
  if (!stretch || String(stretch) === String(viewport.stretch)) return;
  viewport.stretch = stretch;
  viewport.fit();
});

// The selected box stays in sight when it or the frame changes, but the picture never moves under a drag.
let followed = "";
session.on("view", () => {
  const { selected, view, choices } = playhead;
  const now = `${view?.frame}/${selected?.id}/${choices}`;
  if (now !== followed && selected && !tool.abort) viewport.reveal(selected.xyxy);
  followed = now;
});
