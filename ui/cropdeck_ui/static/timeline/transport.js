// The bar under the picture: step, play, and go to a frame or a time.

import { actionGroup, perform } from "../core/actions.js";
import { div, el, icon, oncePerFrame, setText } from "../core/dom.js";
import { onConfirm } from "../core/focus.js";
import { chooser } from "../core/menu.js";
import { playhead } from "../core/playhead.js";
import { session } from "../core/session.js";
import { editJumps, frameActions } from "../editor/actions/frame.js";
import { player, SPEEDS } from "../editor/player.js";
import { clockTime, typedFrame } from "./clock.js";
import { spanActions } from "./timeline.js";

const field = el("input", { className: "cd-text cd-go-to", ariaLabel: "Frame", autocomplete: "off" });

/** @type {import("../core/actions.js").Action} */
export const goTo = { label: "Go to a time or a frame", keys: ["/"], atOnce: true, run: () => field.focus() };

export function createTransport() {
  const position = el("span", { className: "cd-position" });
  onConfirm(field, () => {
    const typed = field.value;
    // Keys that are typed next wait for it, as they do for an edit.
    if (typed.trim())
      perform({ ...goTo, atOnce: false, edits: true, run: async () => playhead.seek(await typedFrame(typed)) });
  });
  field.onfocus = () => field.select();
  field.onblur = () => update();

  const update = () => {
    const { view, video } = playhead;
    // The number names the picture on screen, never one that is still on its way.
    if (document.activeElement !== field) field.value = String(view?.frame ?? playhead.frame);
    field.title = `Type a frame number${video.isImages ? "" : ", or a time such as 45:00"} (/)`;
    const time = video.isImages || view?.seconds === undefined ? "" : ` · ${clockTime(view.seconds, 2)}`;
    setText(position, `/ ${video.frames - 1}${time}`);
  };
  update();
  session.on("seek view", oncePerFrame(update));

  /** @type {(value: number) => void} */
  const setSpeed = (value) => setText(speed.children[0], `${(player.speed = value)}×`);
  const speeds = SPEEDS.map((value) => ({ value, text: `${value}×` }));
  const speed = chooser(
    "Speed",
    () => speeds,
    setSpeed,
    () => player.speed,
  );
  speed.title = "Playback speed";
  setSpeed(player.speed);
  const steps = actionGroup(...Object.values(frameActions));
  const play = steps.children[Object.keys(frameActions).indexOf("play")];
  session.on("playing", () => play.replaceChildren(icon(session.playing ? "pause" : "play")));
  return div(
    "cd-bar",
    steps,
    speed,
    actionGroup(...Object.values(editJumps)),
    field,
    position,
    div("cd-spacer"),
    actionGroup(...Object.values(spanActions)),
  );
}
