// Boxes take their class's colour, or their track's. The tracks of one identity share a colour.

import { NO_CLASS, refresher, session } from "./session.js";

/** @typedef {{video: number, track: number, identity: number}} Pass */

// Bright enough for black captions, and unlike grass, road and sky.
const PALETTE = "#34d399 #f472b6 #60a5fa #fde047 #c084fc #f87171 #22d3ee #fb923c #a3e635 #fda4af #a5b4fc".split(" ");

const GOLDEN_ANGLE = 137.508;

/** @param {number} place no two have one colour, and the first few are the easiest to tell apart */
export const nthColour = (place) =>
  PALETTE[place] ?? `hsl(${(place * GOLDEN_ANGLE) % 360} 85% ${[60, 72, 84][place % 3]}%)`;

/** The classes that have boxes share out the palette, and keep their colours. @type {Map<number, string>} */
const classColours = new Map();
const isFree = (/** @type {string} */ colour) => ![...classColours.values()].includes(colour);
const ownColour = (/** @type {number} */ classId) => [PALETTE[classId]].find((one) => one && isFree(one));

/** @param {number} classId */
export const classColour = (classId) =>
  classId === NO_CLASS
    ? "#ff4dff"
    : (classColours.get(classId) ?? ownColour(classId) ?? nthColour(PALETTE.length + classId));

session.on("project", () => classColours.clear());
session.on("counts", () => {
  const known = classColours.size;
  for (const { id, boxes } of session.counts.classes) {
    if (!boxes || id === NO_CLASS || classColours.has(id)) continue;
    classColours.set(id, ownColour(id) ?? PALETTE.find(isFree) ?? classColour(id));
  }
  if (classColours.size > known) session.emit("colours");
});

/** The session emits "colours" when this or an identity changes. */
const colouring = { byTrack: false };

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

/** @type {import("./actions.js").Action} */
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

const refresh = refresher(async () => {
  /** @type {{passes: Pass[]}} */
  const { passes } = await session.ask("identities");
  /** @type {Record<number, Pass[]>} */
  const groups = {};
  for (const pass of passes) (groups[pass.identity] ??= []).push(pass);
  shared = new Map(passes.map(({ video, track, identity }) => [`${video}/${track}`, groups[identity]]));
  session.emit("colours");
});
session.on("project", () => shared.clear());
session.on("settled", refresh);
refresh();
