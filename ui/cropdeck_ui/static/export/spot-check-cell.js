// One sample of a spot check: a crop, some pictures of a clip, or a frame with its boxes.

import { classColour, nthColour } from "../core/colours.js";
import { div, el } from "../core/dom.js";
import { session } from "../core/session.js";
import { placeOf, trackOf } from "../review/thumbnails.js";

/** @import {Corners} from "../core/types.js" */
/** @import {Crops, Tile} from "../review/thumbnails.js" */

/** @typedef {{label: string, xyxy: Corners}} Outline in the pixels of the picture that would be exported */
/** @typedef {{number: number, label: string, tiles: (Tile & {size?: number[], outlines?: Outline[], grey?: Corners[]})[]}} Sample */

/**
 * A class or a value has the colour that it has in Edit and Review.
 * @param {string} label
 * @param {string[]} labels
 */
function colourOf(label, labels) {
  const { attributes, settings } = session.state;
  const ofClass = !settings.label_by && session.classes.find(({ name }) => name === label);
  const values = attributes.find(({ name }) => name === settings.label_by)?.values;
  return ofClass ? classColour(ofClass.id) : nthColour((values?.includes(label) ? values : labels).indexOf(label));
}

/**
 * @param {Sample} sample
 * @param {string[]} labels the commonest first
 * @param {Crops} crops
 */
export function sampleCell({ label, tiles }, labels, crops) {
  const pictures = tiles.map((tile) => {
    const canvas = Object.assign(crops.canvas(tile), { ariaHidden: "true" });
    return div(
      "",
      canvas,
      ...(tile.size ? [overlay(tile.size, tile.grey ?? [], tile.outlines ?? [], labels, !label)] : []),
    );
  });
  const [first] = tiles;
  const title = [label, trackOf(first), placeOf(first)].filter(Boolean).join(" · ");
  const caption = el("span", {}, label || placeOf(first));
  const cell = el("div", { className: "cd-sample", role: "option", title }, div("", ...pictures), caption);
  cell.onmousedown = (event) => event.preventDefault(); // The keys stay with the dialog.
  if (label) cell.style.setProperty("--label-colour", colourOf(label, labels));
  return cell;
}

/**
 * The boxes over a picture. It is fitted into its cell just as the canvas is.
 * @param {number[]} size
 * @param {Corners[]} grey the ignored regions
 * @param {Outline[]} outlines
 * @param {string[]} labels
 * @param {boolean} withCaptions for all but the commonest label, so that they hide little
 */
function overlay([width, height], grey, outlines, labels, withCaptions) {
  const svg = shape("svg", { viewBox: `0 0 ${width} ${height}`, "font-size": height / 40 });
  for (const [x, y, right, bottom] of grey)
    svg.append(shape("rect", { x, y, width: right - x, height: bottom - y, style: "fill: #727272" }));
  for (const { label, xyxy } of outlines) {
    const [[x, y, right, bottom], colour] = [xyxy, colourOf(label, labels)];
    svg.append(shape("rect", { x, y, width: right - x, height: bottom - y, stroke: colour }));
    if (!withCaptions || label === labels[0]) continue;
    const caption = shape("text", { x, y: Math.max(y - height / 100, height / 40), style: `fill: ${colour}` });
    caption.textContent = label;
    svg.append(caption);
  }
  return svg;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function shape(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}
