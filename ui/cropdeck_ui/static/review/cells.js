// The grid's cells: a crop for each box, or a row of crops for each track or video, with its label or suggestion.

import { classColour, nthColour, trackColour } from "../core/colours.js";
import { digits, valuesText } from "../core/digits.js";
import { clamp, counted, div, el, setText } from "../core/dom.js";
import { NO_CLASS, session } from "../core/session.js";
import { factsOf, nameOf, sizeOf, trackOf, videoOf } from "./thumbnails.js";

/** @import {Tile} from "./thumbnails.js" */
/** @import {CellKind, GridTile, Query, RowCrop, Suggestion} from "./types.js" */

/** @typedef {Tile & {suggestion?: Suggestion}} Labelled */

const NO_COLOUR = "#8888";

/**
 * The tile's suggestion or group, until it has a label.
 * @param {Labelled | undefined} tile
 */
export function openSuggestion(tile) {
  const hasLabel = tile && (digits.attribute ? valuesText(tile) : tile.classId !== NO_CLASS);
  return hasLabel ? undefined : tile?.suggestion;
}

/** @param {Labelled} tile */
function colourOf(tile) {
  const suggestion = openSuggestion(tile);
  if (suggestion?.value === null) return NO_COLOUR;
  if (suggestion) return (digits.attribute ? nthColour : classColour)(suggestion.code);
  if (!digits.attribute) return classColour(tile.classId);
  const code = digits.attribute.values.indexOf(valuesText(tile));
  return code < 0 ? NO_COLOUR : nthColour(code);
}

/** @param {GridTile} tile */
function scoreOf(tile) {
  const score = openSuggestion(tile)?.score;
  return score === undefined ? "" : `${Math.floor(100 * score)}%`;
}

/** @param {GridTile} tile */
function labelOf(tile) {
  const suggestion = openSuggestion(tile);
  if (suggestion) {
    const { value, group, declined } = suggestion;
    if (declined) return "declined";
    if (value === null) return group < 0 ? "not analysed" : `group ${group + 1}`;
    return `${typeof value === "number" ? session.className(value) : value}?`;
  }
  const values = [...new Set(tile.crops.map(valuesText))];
  if (digits.attribute) return values.map((value) => value || "unset").join(" / ") + (tile.suggestion ? " ✓" : "");
  return [session.className(tile.classId), tile.mixed && "mixed", values.filter(Boolean).join(" / ")]
    .filter(Boolean)
    .join(", ");
}

/**
 * Colour and mark a cell by its label, and return that in words.
 * @param {HTMLElement} cell
 * @param {GridTile | undefined} tile
 */
function showLabel(cell, tile) {
  const suggestion = openSuggestion(tile);
  cell.style.setProperty("--class-colour", tile ? colourOf(tile) : "transparent");
  cell.dataset.label = !suggestion
    ? ""
    : suggestion.value === null
      ? "group"
      : suggestion.unsure
        ? "unsure"
        : "suggested";
  return tile ? labelOf(tile) : "";
}

/** @param {GridTile} tile */
const likenessOf = ({ value }) => (value === null ? "" : `≈${value.toFixed(2)}`);

/** @param {GridTile} tile */
const predictionOf = ({ prediction }) =>
  prediction ? `→ ${prediction.value} ${Math.round(100 * prediction.score)}%` : "";

const LINE_HEIGHT = 18;

/** What a caption says of the order, if not the confidence. @type {Record<string, (tile: GridTile) => string>} */
const DETAILS = {
  size: sizeOf,
  time: ({ frame }) => `f${frame}`,
  length: ({ value }) => `×${value?.toLocaleString("en")}`,
  likeness: likenessOf,
  search: likenessOf,
  odd: ({ value }) => (value === null ? "" : `${Math.round(100 * value)}%`),
  disagreement: predictionOf,
  suggestion: scoreOf,
};

/** @type {CellKind} */
export const boxCells = {
  measure(width, size) {
    const columns = Math.max(Math.round(width / size), 1);
    const height = Math.round(width / columns) + LINE_HEIGHT;
    return { columns, height, cropSize: size, slots: 1 };
  },
  create: () =>
    el(
      "div",
      { className: "cd-cell", role: "option" },
      el("canvas"),
      div("cd-caption", el("span"), el("span"), div("cd-caption-more", el("span"), div("cd-caption-video", el("bdi")))),
    ),
  fill(cell, tile, { query, thumbnails }) {
    thumbnails.show(/** @type {HTMLCanvasElement} */ (cell.firstChild), tile);
    const label = showLabel(cell, tile);
    const detail = tile && (DETAILS[query.sort]?.(tile) ?? tile.confidence?.toFixed(2));
    const texts = tile ? [label, detail, trackOf(tile), videoOf(tile)] : [];
    cell.querySelectorAll("span, bdi").forEach((part, at) => setText(part, texts[at] ?? ""));
    cell.title = tile ? factsOf(tile) : "";
  },
};

// As in review.css.
const [HEADING_WIDTH, GAP_WIDTH, ROW_PADDING] = [140, 10, 11];
const MAX_SLOTS = 64;

/** @type {CellKind} */
export const rowCells = {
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
    const ofVideo = query.by === "video";
    const label = showLabel(row, ofVideo ? undefined : tile);
    const texts = !tile ? [] : ofVideo ? videoHeading(tile) : trackHeading(tile, label, query);
    heading.querySelectorAll("strong, span, bdi").forEach((part, at) => setText(part, texts[at] ?? ""));
    heading.title = texts.filter(Boolean).join("\n");
    const { rows = 1, row: place = 0 } = tile?.identity ?? {};
    row.classList.toggle("cd-continues", place < rows - 1);
    const grouped = tile && tile.track !== null && rows > 1;
    row.style.setProperty("--identity-colour", grouped ? trackColour(Number(tile.track), tile.video) : "transparent");
    const crops = tile?.crops ?? [];
    row.dataset.track = String((tile?.subject?.boxes ? crops[0] : tile)?.track ?? "");

    const firstCandidate = crops.findIndex((crop) => crop.candidate);
    while (strip.children.length > crops.length) strip.lastChild?.remove();
    while (strip.children.length < crops.length) strip.append(div("cd-row-crop", div("cd-row-gap"), el("canvas")));
    crops.forEach((crop, at) => {
      const holder = /** @type {HTMLElement} */ (strip.children[at]);
      const gap = /** @type {HTMLElement} */ (holder.firstChild);
      thumbnails.show(/** @type {HTMLCanvasElement} */ (holder.lastChild), crop);
      holder.title = cropTitle(crop);
      holder.dataset.candidate = !crop.candidate ? "" : crop.candidate.isSubject ? "subject" : "other";
      holder.dataset.track = String(crop.track ?? "");
      // The candidates of all rows start in one column.
      holder.style.setProperty("--skipped", String(at === firstCandidate ? (tile?.subject?.slots ?? 0) - at : 0));
      holder.ariaCurrent = String(at === slot);
      holder.dataset.frame = String(crop.frame);
      holder.style.setProperty("--class-colour", colourOf({ ...crop, suggestion: tile?.suggestion }));
      gap.inert = at === 0 || query.rejected || ofVideo;
      if (at) gap.title = `Split the track between frames ${crops[at - 1].frame} and ${crop.frame}`;
    });
  },
};

/** @param {RowCrop} crop */
function cropTitle(crop) {
  if (!crop.candidate) return factsOf(crop);
  const { boxes, isSubject } = crop.candidate;
  return `${nameOf(crop)} · ${counted(boxes, "box")} · ${isSubject ? "the subject" : "click to make it the subject"}`;
}

/**
 * The video's label, its subject or why it has none, how many objects have no room, and its name.
 * @param {GridTile} tile
 */
function videoHeading(tile) {
  const { videoLabel, subject, objects = 0, boxes, crops } = tile;
  const lacking =
    subject?.why === "chosen" ? "The subject is filtered out" : boxes ? "No track: run Clean up" : "No boxes";
  const unlisted = objects - crops.filter((crop) => crop.candidate).length;
  return [
    videoLabel || "No label",
    subject?.boxes ? `${subject.why}: ${nameOf(crops[0])}` : lacking,
    unlisted ? `${objects - unlisted} of ${objects} objects shown` : "",
    videoOf(tile),
  ];
}

/**
 * The track and its label, its length, its identity, likeness or score, and its video.
 * @param {GridTile} tile
 * @param {string} label
 * @param {Query} query
 */
function trackHeading(tile, label, query) {
  const { identity, crops } = tile;
  const frames = [...new Set([crops[0].frame, crops[crops.length - 1].frame])].join("–");
  const notes = [
    ["likeness", "search", "odd", "disagreement"].includes(query.sort) && DETAILS[query.sort](tile),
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
    isCandidate: target.matches("[data-candidate=other] > canvas"),
    isGap: target.matches(".cd-row-gap"),
  };
}
