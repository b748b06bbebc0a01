// Boxes take their class's colour, or their track's. The tracks of one identity share theirs.

import { latestOnly } from "../core/api.js";
import { classColour, GOLDEN_ANGLE, session } from "../core/session.js";

/** @typedef {{video: number, track: number, identity: number}} Pass */

/** The session emits "colours" when this or an identity changes. */
export const colouring = { byTrack: false };

/** By video and track, for the identities that have several tracks. @type {Map<string, Pass[]>} */
let shared = new Map();

/**
 * All the tracks of a track's identity, or none if it has one to itself.
 * @param {number | null} track
 * @param {number} video
 */
export const passesOf = (track, video) => shared.get(`${video}/${track}`) ?? [];

/**
 * Tracks with near numbers are often near in time, so their hues lie far apart.
 * @param {number} track
 * @param {number} video
 */
export function trackColour(track, video) {
  const first = passesOf(track, video)[0] ?? { track, video };
  return `hsl(${((first.track + first.video * 1000) * GOLDEN_ANGLE) % 360} 95% ${first.track % 2 ? 62 : 74}%)`;
}

/**
 * @param {{classId: number, track: number | null}} box
 * @param {number} video
 */
export function boxColour({ classId, track }, video) {
  if (!colouring.byTrack) return classColour(classId);
  return track === null ? "#fff" : trackColour(track, video);
}

/** @type {import("../core/actions.js").Action} */
export const colourByTrack = {
  label: "Colour by track",
  icon: "colours",
  keys: ["B"],
  pressed: () => colouring.byTrack,
  run() {
    colouring.byTrack = !colouring.byTrack;
    session.emit("colours");
  },
};

const refresh = latestOnly(async () => {
  try {
    /** @type {{passes: Pass[]}} */
    const { passes } = await session.ask("identities");
    /** @type {Record<number, Pass[]>} */
    const groups = {};
    for (const pass of passes) (groups[pass.identity] ??= []).push(pass);
    shared = new Map(passes.map(({ video, track, identity }) => [`${video}/${track}`, groups[identity]]));
    session.emit("colours");
  } catch (error) {
    session.report(error);
  }
});
session.on("project", () => shared.clear());
session.on("settled", refresh);
refresh();
