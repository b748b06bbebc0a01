// Boxes that are shown away from their frame: their names, and their small crops.
// Only the crops on screen are fetched, and the view that asked last is served first.

import { askWithImages } from "../core/api.js";
import { valuesText } from "../core/digits.js";
import { context2d, el, showImage } from "../core/dom.js";
import { showTab } from "../core/focus.js";
import { playhead } from "../core/playhead.js";
import { refresher, session } from "../core/session.js";

/** @import {Corners} from "../core/types.js" */

/** @typedef {Omit<import("../core/types.js").Box, "window" | "crop"> & {video: number, frame: number}} Tile */

/** @param {Tile} tile */
export const trackOf = (tile) => (tile.track === null ? "" : `#${tile.track}`);

/** @param {Tile} tile */
export const nameOf = (tile) => `${session.className(tile.classId)} ${trackOf(tile)}`.trim();

export const hasSeveralVideos = () => {
  let count = 0;
  return session.state.videos.some((video) => !video.removed && ++count > 1);
};

/** @param {Tile} tile */
export const videoOf = (tile) => (hasSeveralVideos() ? session.state.videos[tile.video].name : "");

/** @param {Tile} tile */
export const placeOf = (tile) => `frame ${tile.frame}` + (hasSeveralVideos() ? ` of ${videoOf(tile)}` : "");

/**
 * Show a box's frame in the Edit tab, with the box selected.
 * @param {Tile} tile
 * @param {boolean} exists false for a box that is only proposed, which cannot be selected
 */
export async function openInEdit(tile, exists = true) {
  showTab("Edit");
  const shown = playhead.seek(tile.frame, tile.video);
  playhead.select(exists ? tile : null);
  await shown;
  // On the way, the selection may have followed the track to its box on another frame.
  if (exists && playhead.frame === tile.frame && playhead.videoId === tile.video) playhead.select(tile);
  document.getElementById("cd-picture")?.focus({ preventScroll: true });
}

/** @param {Tile} tile */
export const sizeOf = ({ xyxy: [x1, y1, x2, y2] }) => `${Math.round(x2 - x1)}×${Math.round(y2 - y1)}`;

/**
 * All about a box, for a tooltip.
 * @param {Tile} tile
 */
export const factsOf = (tile) =>
  [nameOf(tile), valuesText(tile), tile.confidence?.toFixed(2), sizeOf(tile), placeOf(tile), tile.origin]
    .filter(Boolean)
    .join(" · ");

/** @typedef {{image: ImageBitmap | null, problem: string, subject?: Corners}} Thumbnail `subject` is in shares of the image */

const MAX_PIXELS = 24e6;
/** A fix is judged on objects in their true shape and their surroundings, however tightly the export cuts them. */
export const IN_CONTEXT = { size: "224x224", pad: 0.1, fit: "expand" };

/** The least recently used comes first. @type {Map<string, Thumbnail>} */
const cache = new Map();
let cachedPixels = 0;
/** The newest wish comes first. @type {Thumbnails[]} */
let clients = [];
/** @type {WeakMap<Element, Thumbnail | undefined>} */
const painted = new WeakMap();

const currentLook = () => JSON.stringify([session.state.project, session.state.settings]);
let look = currentLook();
session.on("state", () => {
  // A missing video may have been relinked.
  for (const [key, { problem }] of cache) if (problem) cache.delete(key);
  if (look === currentLook()) return;
  look = currentLook();
  cache.clear();
  cachedPixels = 0;
});

/** One view's thumbnails. */
export class Thumbnails {
  /** @type {Map<string, Tile>} */
  wanted = new Map();
  side = 64;
  /** Crop settings in place of the saved ones. @type {object | null} */
  crop = null;
  /** False for tiles whose corners are not a box's. */
  outlined = true;
  #cssPixels = 64;

  /**
   * @param {() => void} onArrival
   * @param {() => boolean} mayLoad
   */
  constructor(onArrival, mayLoad) {
    this.onArrival = onArrival;
    this.mayLoad = mayLoad;
  }

  /** @param {number} cssPixels Sizes go in steps, so that a small change fetches nothing. */
  setSize(cssPixels) {
    this.#cssPixels = cssPixels;
    this.side = Math.min(2 ** Math.ceil(Math.log2(cssPixels * devicePixelRatio * 0.85)), 512);
  }

  /**
   * Paint a tile's crop if it is here, and otherwise nothing.
   * @param {HTMLCanvasElement} canvas
   * @param {Tile | undefined} tile
   */
  show(canvas, tile) {
    const thumbnail = tile && cache.get(this.#key(tile));
    if (painted.has(canvas) && painted.get(canvas) === thumbnail) return;
    painted.set(canvas, thumbnail);
    showImage(canvas, thumbnail?.image ?? null);
    if (thumbnail?.subject && this.outlined) outline(canvas, thumbnail.subject, this.#cssPixels);
    canvas.dataset.state = !thumbnail ? "loading" : thumbnail.image ? "ready" : "failed";
    if (thumbnail?.problem) canvas.title = thumbnail.problem;
    else canvas.removeAttribute("title");
  }

  /**
   * Whether a tile's crop has come as a picture. It is undefined while that is not known.
   * @param {Tile} tile
   */
  hasPicture(tile) {
    const thumbnail = cache.get(this.#key(tile));
    return thumbnail && thumbnail.image !== null;
  }

  /** @param {Tile[]} tiles all that are on screen */
  want(tiles) {
    const wanted = new Map(tiles.map((tile) => [this.#key(tile), tile]));
    if ([...wanted.keys()].some((key) => !this.wanted.has(key))) {
      clients = [this, ...clients.filter((other) => other !== this)];
    }
    this.wanted = wanted;
    for (const key of wanted.keys()) {
      const thumbnail = cache.get(key);
      if (thumbnail && cache.delete(key)) cache.set(key, thumbnail);
    }
    load();
  }

  /** @param {Tile} tile */
  #key = ({ video, frame, xyxy }) => `${this.side}/${JSON.stringify(this.crop)}/${video}/${frame}/${xyxy}`;
}

/**
 * Show which of the things in a crop is its box. Where the box fills the crop, there is no doubt.
 * @param {HTMLCanvasElement} canvas
 * @param {Corners} subject
 * @param {number} cssPixels
 */
function outline(canvas, [left, top, right, bottom], cssPixels) {
  if (Math.min(right - left, bottom - top) > 0.95) return;
  const [pen, { width, height }] = [context2d(canvas), canvas];
  for (const [colour, thickness] of Object.entries({ "#0006": 2.5, "#fff": 1 })) {
    [pen.strokeStyle, pen.lineWidth] = [colour, (thickness * Math.max(width, height)) / cssPixels];
    pen.strokeRect(left * width, top * height, (right - left) * width, (bottom - top) * height);
  }
}

/** @param {Thumbnails} client */
const missingOf = (client) => (client.mayLoad() ? [...client.wanted].filter(([key]) => !cache.has(key)) : []);

const load = refresher(async () => {
  const client = clients.find((candidate) => missingOf(candidate).length);
  if (!client) return;
  const [missing, asked] = [missingOf(client), look];
  const spots = missing.map(([, { video, frame, xyxy }]) => ({ video, frame, xyxy }));
  const request = { project: session.state.project, spots, side: client.side, crop: client.crop };
  const { content, image } = await askWithImages("tiles", request);
  /** @type {{row: number, image?: [number, number], problem?: string, subject?: Corners}[]} */
  const tiles = content.tiles;
  const images = await Promise.all(tiles.map((tile) => image(tile.image)));
  if (asked === look) {
    tiles.forEach(({ row, problem = "", subject }, at) =>
      remember(missing[row][0], { image: images[at], problem, subject }),
    );
  }
  client.onArrival();
  load();
});

/** @param {Thumbnail} thumbnail */
const pixelsOf = ({ image }) => (image ? image.width * image.height : 0);

/**
 * @param {string} key
 * @param {Thumbnail} thumbnail
 */
function remember(key, thumbnail) {
  cache.set(key, thumbnail);
  cachedPixels += pixelsOf(thumbnail);
  for (const [oldKey, old] of cache) {
    if (cachedPixels <= MAX_PIXELS) return;
    if (clients.some((client) => client.wanted.has(oldKey))) continue;
    cache.delete(oldKey);
    cachedPixels -= pixelsOf(old);
    old.image?.close();
  }
}

/** Thumbnails on canvases of their own, which are painted as they arrive. */
export class Crops {
  /** @type {Map<HTMLCanvasElement, Tile>} */
  #canvases = new Map();
  /** @type {Tile[]} */
  #upcoming = [];

  /**
   * @param {number} size in CSS pixels
   * @param {() => boolean} isShown
   * @param {() => void} onPaint
   */
  constructor(size, isShown, onPaint = () => {}) {
    this.onPaint = onPaint;
    this.thumbnails = new Thumbnails(() => this.paint(), isShown);
    this.thumbnails.setSize(size);
  }

  /** @param {Tile} tile */
  canvas(tile) {
    const canvas = el("canvas", { role: "img", ariaLabel: `${nameOf(tile)}, ${placeOf(tile)}` });
    canvas.dataset.state = "loading";
    this.#canvases.set(canvas, tile);
    return canvas;
  }

  /** @param {Tile[]} upcoming fetched once those on screen are here */
  paint(upcoming = this.#upcoming) {
    this.#upcoming = upcoming;
    for (const [canvas, tile] of this.#canvases) {
      if (canvas.isConnected) this.thumbnails.show(canvas, tile);
      else this.#canvases.delete(canvas);
    }
    const loading = [...this.#canvases.keys()].some((canvas) => canvas.dataset.state === "loading");
    this.thumbnails.want([...this.#canvases.values(), ...(loading ? [] : upcoming)]);
    this.onPaint();
  }
}
