// Tracks that look alike and lie on different sides of the split, as pairs of crops; or the offer to look for them.

import { analyze } from "../cleanup/analysis.js";
import { command } from "../core/commands.js";
import { button } from "../core/controls.js";
import { counted, div, el, note, oncePerFrame } from "../core/dom.js";
import { session } from "../core/session.js";
import { Thumbnails } from "../review/thumbnails.js";
import { nameOf, openInEdit, placeOf, videoOf } from "../review/tiles.js";

/**
 * @typedef {import("../review/tiles.js").Tile & {split: string}} Side
 * @typedef {{text: string, checked: boolean, canCheck: boolean, total: number, pairs: [Side, Side][], revision: number}} LookAlikes
 */

const CROP_SIDE = 80;

/** @param {() => boolean} isShown */
export function createLookAlikes(isShown) {
  /** @type {Map<HTMLCanvasElement, Side>} */
  const canvases = new Map();
  const paint = () => canvases.forEach((side, canvas) => thumbnails.show(canvas, side));
  const thumbnails = new Thumbnails(oncePerFrame(paint), isShown);
  thumbnails.setSize(CROP_SIDE);

  /** @param {Side} side */
  const crop = (side) => {
    const canvas = el("canvas");
    canvases.set(canvas, side);
    const title = `Open ${nameOf(side)}, ${placeOf(side)}`;
    const caption = [el("span", { className: `cd-swatch cd-split-${side.split}` }), `${side.split} #${side.track}`];
    const properties = { className: "cd-look-alike", title, onclick: () => openInEdit(side) };
    return el("button", properties, canvas, el("span", {}, ...caption), el("span", {}, videoOf(side)));
  };

  /** @type {(sides: Side[], revision: number) => HTMLElement} */
  const pair = (sides, revision) => {
    const tracks = sides.map(({ video, track }) => [video, track]);
    const join = button("Same object", () => command("same_object", { tracks }, revision));
    return div("cd-look-alike-pair", ...sides.map(crop), join);
  };

  /** @param {LookAlikes} found */
  const describe = ({ text, checked, canCheck, total, pairs, revision }) => {
    if (canCheck) {
      const check = button("Check now", () => analyze(), { disabled: !session.online });
      return [div("cd-bar", div("cd-hint", "The split has not been checked for look-alikes."), check)];
    }
    if (!checked) return note([text], "cd-warning");
    if (!total) return [div("cd-hint", text)];
    const shown = total > pairs.length ? ` These are the closest ${pairs.length}.` : "";
    const headline = `${counted(total, "pair")} of look-alikes ${total === 1 ? "lies" : "lie"} across the split.`;
    return [
      ...note([`${headline}${shown} Tracks that you mark as the same object stay on one side.`], "cd-warning"),
      div("cd-look-alike-pairs", ...pairs.map((sides) => pair(sides, revision))),
    ];
  };

  /** @param {LookAlikes | null | undefined} found */
  return (found) => {
    canvases.clear();
    const parts = found ? [div("cd-look-alikes", ...describe(found))] : [];
    thumbnails.want([...canvases.values()]);
    paint();
    return parts;
  };
}
