// Ignored regions on the picture: painting them, and the mode in which they are drawn, selected and removed.

import { actionButton } from "../core/actions.js";
import { command } from "../core/commands.js";
import { div, el, setText } from "../core/dom.js";
import { playhead } from "../core/playhead.js";
import { session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { boxesAt, rectangle, startingCorners } from "./geometry.js";
import { setMode, tool } from "./tool.js";
import { viewport } from "./viewport.js";

/** @import {Action} from "../core/actions.js" */
/** @import {Corners, Point, Region} from "../core/types.js" */

const DRAW_PROMPT = "Drag over what to ignore. Or: arrows place a region, Ctrl+arrows size it, Enter keeps it.";

/** @type {number | null} */
let selectedId = null;
/** The corners of the region that is being placed. They count until `tool.abort` is gone. @type {Corners | null} */
let corners = null;

export const isOnRegions = () => tool.mode === "region";

const ofVideo = () => session.state.regions.filter(({ videos }) => videos.includes(playhead.videoId));
const placed = () => (isOnRegions() && tool.abort ? corners : null);
const selected = () => (isOnRegions() && !placed() ? ofVideo().find(({ id }) => id === selectedId) : undefined);

/** @param {Point} point on the stage */
export const regionAt = (point) => boxesAt(ofVideo(), point).at(0);

/** @param {Region | undefined} region */
export function selectRegion(region) {
  [selectedId, corners] = [region?.id ?? null, null];
  playhead.select(null);
  setMode("region");
}

/** @param {Corners | null} xyxy */
export function placeRegion(xyxy) {
  corners = xyxy;
  session.emit("tool");
}

/** @type {(xyxy: Corners, wholeCamera: boolean) => Promise<void>} */
async function save(xyxy, wholeCamera) {
  const values = { corners: xyxy, video: playhead.videoId, whole_camera: wholeCamera };
  selectedId = (await command("add_ignored_region", values))?.result ?? selectedId;
  session.emit("tool");
}

/** What the keys for boxes do in this mode. */
export const regionKeys = {
  /** @param {number} direction */
  selectNext(direction) {
    const regions = ofVideo();
    const place = regions.findIndex((region) => region === selected());
    tool.abort?.();
    selectRegion(regions.at(place < 0 ? Math.min(direction, 0) : (place + direction) % regions.length));
  },
  /** @param {(corners: Corners) => Corners} change */
  place(change) {
    const xyxy = change(placed() ?? startingCorners());
    tool.abort ??= () => {
      tool.abort = null;
      placeRegion(null);
    };
    placeRegion(xyxy);
    viewport.reveal(xyxy);
  },
  confirm() {
    const xyxy = placed();
    if (!xyxy) return regionKeys.place((same) => same);
    tool.abort?.();
    return save(xyxy, false);
  },
  remove() {
    if (placed()) return tool.abort?.();
    const region = selected();
    if (!region) return toast("Select a region first: click it, or press W.", "warning");
    return command("remove_ignored_region", { region: region.id });
  },
};

/** @type {Action} */
export const regionsAction = {
  label: "Ignored regions",
  hint: () => "Draw or remove ignored regions",
  keys: ["Shift+R"],
  run() {
    tool.abort?.();
    if (isOnRegions()) setMode("select");
    else selectRegion(undefined);
  },
};

/** @type {Action} */
export const cameraAction = {
  label: "Whole camera",
  hint: () => "Ignore the region in all videos of this folder and size",
  keys: ["Alt+R"],
  edits: true,
  enabled: () => selected() !== undefined,
  needs: "Select an ignored region first.",
  pressed: () => selected()?.wholeCamera ?? false,
  run() {
    const { xyxy, wholeCamera } = /** @type {Region} */ (selected());
    return save(xyxy, !wholeCamera);
  },
};

/** @param {Region | undefined} region */
function stripText(region) {
  if (!region) return DRAW_PROMPT + (ofVideo().length ? " W selects one." : "");
  const { wholeCamera, cameraVideos } = region;
  if (wholeCamera && cameraVideos > 1) return `Ignored in all ${cameraVideos} videos of this folder and size.`;
  return "Ignored on every frame of this video.";
}

export function createRegionStrip() {
  const text = el("span", { role: "status" });
  const camera = actionButton(cameraAction);
  const remove = actionButton({ label: "Remove", keys: ["Delete"], edits: true, run: regionKeys.remove });
  const done = actionButton({ label: "Done", keys: ["Escape"], run: regionsAction.run });
  const strip = div("cd-stage-prompt cd-region-strip", text, camera, remove, done);
  const update = () => {
    const region = selected();
    strip.hidden = !isOnRegions();
    if (strip.hidden) return;
    remove.hidden = !region;
    camera.hidden = !region || (region.cameraVideos < 2 && !region.wholeCamera);
    setText(text, stripText(region));
  };
  update();
  session.on("tool state", update);
  return strip;
}

/**
 * An export paints them solid. Here the picture shows through, so that the user can tell what they cover.
 * @param {CanvasRenderingContext2D} pen
 */
export function paintRegions(pen) {
  const active = placed() ?? selected()?.xyxy;
  const others = ofVideo().flatMap(({ xyxy }) => (xyxy === active ? [] : [xyxy]));
  for (const xyxy of active ? [...others, active] : others) {
    const [x, y, width, height] = rectangle(xyxy);
    [pen.fillStyle, pen.strokeStyle] = [isOnRegions() ? "#72727299" : "#727272d9", "#fff"];
    pen.fillRect(x, y, width, height);
    pen.lineWidth = xyxy === active ? 2.5 : 1;
    pen.setLineDash(xyxy === active ? [] : [2, 4]);
    pen.strokeRect(x, y, width, height);
    pen.setLineDash([]);
    if (width < 52 || height < 20) continue;
    pen.save();
    Object.assign(pen, { fillStyle: "#fff", font: "11px system-ui", textBaseline: "top" });
    pen.fillText("Ignored", x + 5, y + 5);
    pen.restore();
  }
}

// With a box selected, Delete must mean that box.
session.on("view", () => {
  if (!isOnRegions() || !playhead.selected) return;
  setMode("select");
  tool.abort?.();
});
