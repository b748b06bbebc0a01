// The grid's cells under Tracks: a row of crops from along one track, with gaps to split it at.

import { clamp, counted, div, el, setText } from "../core/dom.js";
import { trackColour } from "../editor/colours.js";
import { colourOf, scoreOf, showLabel } from "./captions.js";
import { factsOf, trackOf, videoOf } from "./tiles.js";

/** @import {CellKind, GridTile, Query} from "./types.js" */

// As in review.css.
const [HEADING_WIDTH, GAP_WIDTH, ROW_PADDING] = [140, 10, 11];
const MAX_SLOTS = 64;

/** @type {CellKind} */
export const trackRows = {
  measure(width, size) {
    // Smaller than a box's tile, as rows are there to be compared. The heading's four lines set the least.
    const [least, room] = [44 + size / 4, width - HEADING_WIDTH - GAP_WIDTH];
    const slots = clamp(Math.floor(room / (least + GAP_WIDTH)), 2, MAX_SLOTS);
    const cropSize = Math.max(Math.floor(room / slots) - GAP_WIDTH, least);
    return { columns: 1, height: cropSize + ROW_PADDING, cropSize, slots };
  },
  create: () =>
    el(
      "div",
      { className: "cd-track-row", role: "option" },
      div("cd-row-heading", el("strong"), el("span"), el("span"), div("cd-caption-video", el("bdi"))),
      div("cd-row-crops"),
    ),
  fill(row, tile, { query, thumbnails, slot }) {
    const [heading, strip] = /** @type {NodeListOf<HTMLElement>} */ (row.childNodes);
    const label = showLabel(row, tile);
    const texts = tile ? headingOf(tile, label, query) : [];
    heading.querySelectorAll("strong, span, bdi").forEach((part, at) => setText(part, texts[at] ?? ""));
    heading.title = texts.filter(Boolean).join("\n");
    const { rows = 1, row: place = 0 } = tile?.identity ?? {};
    row.classList.toggle("cd-continues", place < rows - 1);
    const grouped = tile && tile.track !== null && rows > 1;
    row.style.setProperty("--identity-colour", grouped ? trackColour(Number(tile.track), tile.video) : "transparent");
    row.dataset.track = String(tile?.track ?? "");

    const crops = tile?.crops ?? [];
    while (strip.children.length > crops.length) strip.lastChild?.remove();
    while (strip.children.length < crops.length) strip.append(div("cd-row-crop", div("cd-row-gap"), el("canvas")));
    crops.forEach((crop, at) => {
      const holder = /** @type {HTMLElement} */ (strip.children[at]);
      const gap = /** @type {HTMLElement} */ (holder.firstChild);
      thumbnails.show(/** @type {HTMLCanvasElement} */ (holder.lastChild), crop);
      holder.title = factsOf(crop);
      holder.ariaCurrent = String(at === slot);
      holder.dataset.frame = String(crop.frame);
      holder.style.setProperty("--class-colour", colourOf({ ...crop, suggestion: tile?.suggestion }));
      gap.inert = at === 0 || query.rejected;
      if (at) gap.title = `Split the track between frames ${crops[at - 1].frame} and ${crop.frame}`;
    });
  },
};

/**
 * The track and its label, its length, its identity, likeness or score, and its video.
 * @param {GridTile} tile
 * @param {string} label
 * @param {Query} query
 */
function headingOf(tile, label, query) {
  const { identity, crops, value } = tile;
  const frames = [...new Set([crops[0].frame, crops[crops.length - 1].frame])].join("–");
  const notes = [
    query.sort === "likeness" && value !== null && `≈${value.toFixed(2)}`,
    scoreOf(tile),
    identity && identityNote(identity),
  ];
  return [
    `${trackOf(tile) || "No track:"} ${label}`,
    `${counted(tile.boxes, "box")} · f${frames}`,
    notes.filter(Boolean).join(" · "),
    videoOf(tile),
  ];
}

/** @param {NonNullable<GridTile["identity"]>} identity */
function identityNote({ rows, row, unconfirmed }) {
  if (rows === 1) return unconfirmed ? "unconfirmed" : "";
  return `${unconfirmed ? "unconfirmed" : "same object"}: ${row + 1} of ${rows}`;
}

/**
 * The crop of a row that an event happened on, or in the gap before.
 * @param {Event} event
 */
export function placeInRow(event) {
  const target = /** @type {Element} */ (event.target);
  const crop = target.closest(".cd-row-crop");
  return {
    slot: crop ? [...(crop.parentElement?.children ?? [])].indexOf(crop) : 0,
    isGap: target.matches(".cd-row-gap"),
  };
}
