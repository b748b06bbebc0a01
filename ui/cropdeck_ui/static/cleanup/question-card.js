// One question as it is shown: its words, and each side as a row of crops.

import { trackColour } from "../core/colours.js";
import { div, el } from "../core/dom.js";
import { session } from "../core/session.js";
import { nameOf, videoOf } from "../review/thumbnails.js";
import { questionOf } from "./answers.js";

/** @import {Crops, Tile} from "../review/thumbnails.js" */

/** What each side shows, where that is not plain. @type {Record<string, [string, string]>} */
const ROLES = {
  id_switch: ["before", "after"],
  gap: ["before", "after"],
  jump: ["off the path", "the rest of the track"],
  odd_label: ["", "a look-alike"],
};

/** @param {Tile} tile */
function timeOf({ video, frame }) {
  const tenths = Math.round((10 * frame) / session.state.videos[video].fps);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

/**
 * A track as a row of crops.
 * @param {Tile[]} tiles
 * @param {string} role
 * @param {Crops} crops
 */
export function side(tiles, role, crops) {
  const [first] = tiles;
  const title = div("cd-side-title", el("b", {}, nameOf(first)), el("span", {}, role), el("span", {}, videoOf(first)));
  const figures = tiles.map((tile) =>
    el("figure", {}, crops.canvas(tile), el("figcaption", {}, `${timeOf(tile)} · frame ${tile.frame}`)),
  );
  const row = div("cd-side", title, ...figures);
  if (first.track !== null) row.style.setProperty("--track-colour", trackColour(first.track, first.video));
  return row;
}

/**
 * @param {import("../review/suspects.js").Suspect} question
 * @param {Crops} crops
 */
export function questionCard({ reason, text, sides = [] }, crops) {
  const roles = ROLES[reason] ?? ["", ""];
  const rows = sides.filter((tiles) => tiles.length).map((tiles, at) => side(tiles, roles[at], crops));
  return [el("h3", {}, questionOf(reason)), el("p", { className: "cd-question-text" }, text), div("cd-sides", ...rows)];
}
