// Frames from the server, with a small cache around the one on screen.

import { askWithImages } from "./api.js";
import { session } from "./session.js";

/** @import {Box, View} from "./types.js" */

const MAX_VIEWS = 24;
const MAX_PIXELS = 40e6;

/** The least recently used comes first. @type {Map<string, View>} */
const views = new Map();
/** @type {Map<string, Promise<View>>} */
const loading = new Map();

/**
 * @param {number} video
 * @param {number} frame
 */
const keyOf = (video, frame) => `${session.state.project}/${session.state.settings.as_stored}/${video}/${frame}`;

/**
 * The frame, if it is here, sharp enough, and shows the latest edits.
 * @param {number} video
 * @param {number} frame
 * @param {number} width
 */
export function cachedView(video, frame, width) {
  const key = keyOf(video, frame);
  const view = views.get(key);
  if (!view || view.problem || view.revision < session.state.revision || view.pictureWidth < width) return null;
  if (view.partial && !session.playing) return null;
  views.delete(key);
  views.set(key, view);
  return view;
}

/**
 * @param {number} video
 * @param {number} frame
 * @param {number} width of the picture, at least
 * @param {number[] | null} onlyTracks cut only the crops of these
 * @returns {Promise<View>}
 */
export function loadView(video, frame, width, onlyTracks = null) {
  const cached = cachedView(video, frame, width);
  if (cached) return Promise.resolve(cached);
  const request = `${keyOf(video, frame)}/${width}/${session.state.revision}/${onlyTracks}`;
  const pending =
    loading.get(request) ?? fetchView(video, frame, width, onlyTracks).finally(() => loading.delete(request));
  loading.set(request, pending);
  return pending;
}

/**
 * The crop and the window of a box that came with no frame.
 * @param {number} video
 * @param {number} frame
 * @param {Box["xyxy"]} xyxy
 * @returns {Promise<Pick<Box, "crop" | "window">>}
 */
export async function loadCrop(video, frame, xyxy) {
  const { content, image } = await askWithImages("crop", { project: session.state.project, video, frame, xyxy });
  return { crop: await image(content.crop), window: content.window };
}

/**
 * @param {number} video
 * @param {number} frame
 * @param {number} width
 * @param {number[] | null} onlyTracks
 */
async function fetchView(video, frame, width, onlyTracks) {
  const key = keyOf(video, frame);
  const earlier = views.get(key);
  // An edit changes the boxes, never the picture.
  const reused = earlier?.picture && earlier.pictureWidth >= width ? earlier : null;
  const request = { project: session.state.project, video, frame, picture_width: reused ? 0 : width };
  const { content, image } = await askWithImages("frame", { ...request, only_tracks: onlyTracks });
  const [picture, ...crops] = await Promise.all([
    reused?.picture ?? image(content.picture),
    ...content.boxes.map((/** @type {any} */ box) => image(box.crop)),
  ]);
  /** @type {View} */
  const view = {
    ...content,
    picture,
    partial: onlyTracks !== null,
    pictureWidth: reused?.pictureWidth ?? width,
    boxes: content.boxes.map((/** @type {any} */ box, /** @type {number} */ row) => ({
      window: null,
      ...box,
      crop: crops[row],
    })),
  };
  views.delete(key);
  views.set(key, view);
  const room = Math.max(4, Math.min(MAX_VIEWS, MAX_PIXELS / (picture ? picture.width * picture.height : 1)));
  for (const old of views.keys()) if (views.size > room) views.delete(old);
  return view;
}
