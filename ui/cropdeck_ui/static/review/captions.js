// What a tile or a row says of its label: the class, the value that the digits set, or what is suggested.

import { digits, valuesText } from "../core/digits.js";
import { classColour, NO_CLASS, nthColour, session } from "../core/session.js";

/** @import {GridTile, Suggestion, Tile} from "./types.js" */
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
export function colourOf(tile) {
  const suggestion = openSuggestion(tile);
  if (suggestion?.value === null) return NO_COLOUR;
  if (suggestion) return (digits.attribute ? nthColour : classColour)(suggestion.code);
  if (!digits.attribute) return classColour(tile.classId);
  const code = digits.attribute.values.indexOf(valuesText(tile));
  return code < 0 ? NO_COLOUR : nthColour(code);
}

/** @param {GridTile} tile */
export function scoreOf(tile) {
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
export function showLabel(cell, tile) {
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
