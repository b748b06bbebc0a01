// The frame's crops, beside the picture. The selected one is large, with the numbers that DALI was given.

import { afterKeys } from "../core/actions.js";
import { boxColour } from "../core/colours.js";
import { valuesText } from "../core/digits.js";
import { counted, div, el, oncePerFrame, setText, showImage } from "../core/dom.js";
import { playhead } from "../core/playhead.js";
import { session } from "../core/session.js";
import { activeBox, shownBoxes } from "./draft.js";
import { liveBox } from "./follow.js";

/** @import {Box} from "../core/types.js" */

const FACTS = ["crop_pos_x", "crop_pos_y", "window", "output"];

/**
 * A box's name, its values, and the rest. Where the title lacks room, the values are the last to give way.
 * @param {Box} box
 */
function describe(box) {
  const name = session.className(box.classId) + (box.track === null ? "" : ` #${box.track}`);
  const clip = box.clip === undefined ? null : box.clip ? "clip's window" : "in no clip";
  const rest = [clip, box.confidence?.toFixed(2), box.origin === "detected" ? null : box.origin];
  return [name, ...[valuesText(box), rest.filter(Boolean).join(" · ")].map((text) => text && ` · ${text}`)];
}

/** @param {HTMLElement} root */
export function mount(root) {
  const large = el("canvas", { id: "cd-large-crop", ariaLabel: "The selected box's crop" });
  const hint = el("p", { className: "cd-hint" });
  const title = div("cd-crop-title", el("span"), el("span"), el("span"));
  const values = FACTS.map((name) => el("dd", { id: `cd-fact-${name}` }));
  const facts = el(
    "dl",
    { className: "cd-facts" },
    ...FACTS.map((name, row) => div("", el("dt", {}, name), values[row])),
  );
  const heading = div("cd-heading");
  const tiles = div("cd-tiles");
  root.className = "cd-crops";
  root.replaceChildren(title, div("cd-large", large, hint), facts, heading, tiles);

  /** What each canvas shows, so that a drag repaints one crop only. @type {WeakMap<Element, ImageBitmap | null>} */
  const painted = new WeakMap();
  /** @type {(canvas: HTMLCanvasElement, crop: ImageBitmap | null) => void} */
  const show = (canvas, crop) => {
    if (painted.get(canvas) !== crop) showImage(canvas, crop);
    painted.set(canvas, crop);
  };

  /** @param {Box | null} box */
  const paintLarge = (box) => {
    show(large, box?.crop ?? null);
    const parts = box ? describe(box) : ["No box selected", "", ""];
    parts.forEach((text, place) => setText(title.children[place], text));
    title.title = parts.join("");
    const invitation = shownBoxes().length
      ? "Click a box to see its crop here, then drag it or its handles."
      : !playhead.view
        ? "Loading…"
        : playhead.view.hidden
          ? "The filter hides every box on this frame."
          : playhead.view.ignored
            ? "Every box on this frame is in an ignored region."
            : "No boxes on this frame. Press N to draw one.";
    setText(
      hint,
      !box
        ? invitation
        : box.window || box.id < 0 || playhead.view?.problem
          ? ""
          : "This box lies outside the picture, so it has no crop.",
    );
    const w = box?.window;
    const texts = w
      ? [w.pos_x.toFixed(6), w.pos_y.toFixed(6), `${w.w}×${w.h} at ${w.x}, ${w.y}`, `${w.out_w}×${w.out_h}`]
      : [];
    values.forEach((value, row) => setText(value, texts[row] ?? "–"));
  };

  /**
   * @param {Box[]} boxes
   * @param {Box | null} active
   */
  const paintTiles = (boxes, active) => {
    const cropped = boxes.filter((box) => box.crop);
    const left = boxes.length - cropped.length;
    const count = `${counted(cropped.length, "crop")} on this frame${left ? `, ${left} not shown` : ""}`;
    setText(heading, playhead.view?.partial ? "Pause to see every crop" : count);
    while (tiles.children.length < cropped.length) tiles.append(el("canvas", { className: "cd-tile", role: "button" }));
    [...tiles.querySelectorAll("canvas")].forEach((tile, row) => {
      const box = cropped[row];
      tile.hidden = !box;
      if (!box) return;
      show(tile, box.crop);
      tile.title = describe(box).join("");
      tile.ariaPressed = String(box === active);
      tile.style.borderBottomColor = boxColour(box, playhead.videoId);
      tile.onclick = () => afterKeys(() => playhead.select(box));
    });
  };

  const paint = () => {
    const active = activeBox();
    paintLarge(active ?? liveBox());
    paintTiles(shownBoxes(), active);
  };
  paint();
  session.on("view state colours digits", oncePerFrame(paint));
}
