// Checking whole frames: a bar under the picture that steps through the hard frames, or those that Export leaves out.

import { actionButton, actionGroup, isBehind } from "../core/actions.js";
import { command } from "../core/commands.js";
import { button, div, el, setText } from "../core/dom.js";
import { focusView, showTab } from "../core/focus.js";
import { loadView } from "../core/frames.js";
import { runJob } from "../core/jobs.js";
import { playhead } from "../core/playhead.js";
import { session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { MIN_LOOK_MS } from "../questions/card.js";
import { questions } from "../questions/list.js";
import { lanes } from "../timeline/lanes.js";
import { unlessPlacing } from "./draft.js";
import { marksText, showMarks } from "./marks.js";
import { viewport } from "./viewport.js";

/** @import {Action} from "../core/actions.js" */

/** @typedef {[video: number, frame: number]} Place */
/** @typedef {{title: string, frames: Place[], at: number}} List After the last frame, `at` is their number. */

/** The frames being gone through. @type {List | null} */
let list = null;
let shownAt = 0;
/** The undo step of each frame of the list that was said to be complete. @type {{label: string | null, at: number}[]} */
let completed = [];
/** Whether the last look for hard frames found none, so that this step need not be offered. */
export let hasNoHardFrames = false;

const isOpen = () => list !== null;
const isAtEnd = () => list !== null && list.at === list.frames.length;
const isChecked = () => playhead.view !== null && lanes.checked.has(playhead.view.frame);

/** Whether the list's current frame is on screen. */
function isThere() {
  const [place, { view }] = [list?.frames[list.at], playhead];
  return !!place && view?.video === place[0] && view.frame === place[1] && playhead.frame === place[1];
}

/** @param {List | null} value */
function setList(value) {
  list = value;
  showMarks(isOpen());
  session.emit("checking");
}

/** @param {number} at */
async function show(at) {
  if (!list) return;
  const { frames } = list;
  shownAt = Infinity;
  setList({ ...list, at });
  if (frames[at]) {
    // Otherwise a box that is drawn here would join the track that was selected on another frame.
    playhead.select(null);
    viewport.fit();
    await playhead.seek(frames[at][1], frames[at][0]);
    if (frames[at + 1]) loadView(...frames[at + 1], playhead.pictureWidth).catch(() => {});
  }
  shownAt = performance.now();
}

/**
 * Go through these frames in the Edit tab.
 * @param {string} title
 * @param {Place[]} frames
 */
export async function checkFrames(title, frames) {
  showTab("Edit");
  questions.onPicture = false;
  session.emit("questions");
  completed = [];
  setList({ title, frames, at: 0 });
  await show(0);
  focusView();
}

export async function openHardFrames() {
  try {
    const found = await runJob("hard_frames");
    if (!found) return;
    hasNoHardFrames = !found.frames.length;
    session.emit("steps");
    if (hasNoHardFrames)
      toast("No hard frame is left: nothing was mended or is in doubt, away from the checked frames.");
    else await checkFrames("Hard frames", found.frames);
  } catch (error) {
    session.report(error);
  }
}

/**
 * From a frame that is not in the list, either way leads back to the current one.
 * @param {-1 | 1} step
 */
const go = (step) =>
  list && show(Math.min(Math.max(list.at + (isThere() || isAtEnd() ? step : 0), 0), list.frames.length));

/** @param {boolean} checked */
function mark(checked) {
  const { view } = playhead;
  if (!view?.picture) return void toast("This frame cannot be shown, so it cannot be checked.", "warning");
  return command("mark_checked", { frames: view.frame, video: view.video, checked }, view.revision);
}

/** @satisfies {Record<string, Action>} */
export const checkActions = {
  previous: {
    label: "Previous frame to check",
    icon: "back",
    keys: ["Shift+J"],
    when: isOpen,
    edits: true,
    run: () => go(-1),
  },
  next: { label: "Next frame to check", icon: "forward", keys: ["J"], when: isOpen, edits: true, run: () => go(1) },
  complete: {
    label: "Complete",
    hint: () => "Say that the frame is complete, and go on",
    keys: ["Y"],
    when: isOpen,
    edits: true,
    ready: () => !isBehind() && performance.now() > shownAt + MIN_LOOK_MS,
    enabled: isThere,
    needs: "This frame is not the one to check. Shift+J goes back to the list.",
    run: unlessPlacing(async () => {
      const outcome = await mark(true);
      if (outcome?.done && list) completed.push({ label: session.state.undo, at: list.at });
      if (outcome) await go(1);
    }),
  },
  toggle: {
    label: "Check or uncheck the frame",
    keys: ["Shift+Y"],
    edits: true,
    run: unlessPlacing(() => lanes.refresh().then(() => mark(!isChecked()))),
  },
};

async function exportOnlyChecked() {
  await session.ask("change_settings", { changes: { only_checked: true } });
  await session.poll();
  setList(null);
  showTab("Export");
}

export function createCheckingBar() {
  const [title, text] = [el("b"), el("span")];
  const { previous, next, complete } = checkActions;
  const yes = actionButton(complete);
  yes.append(el("kbd", {}, "Y"));
  yes.classList.add("cd-primary");
  const more = button("More hard frames", openHardFrames);
  const only = button("Export only checked frames", () => exportOnlyChecked().catch((error) => session.report(error)));
  const close = button("×", () => setList(null), { ariaLabel: "Stop checking frames" });
  const status = el("p", { role: "status" }, title, text);
  const bar = div("cd-bar cd-checking", status, yes, more, only, actionGroup(previous, next), close);
  const update = () => {
    bar.hidden = !list;
    if (!list) return;
    const { at, frames } = list;
    [yes.hidden, yes.disabled, more.hidden] = [isAtEnd(), !isThere(), !isAtEnd()];
    only.hidden = !isAtEnd() || session.state.goal !== "detector";
    setText(title, `${list.title}: ${isAtEnd() ? "done" : `${at + 1} of ${frames.length}`}`);
    const ask = isChecked() ? "It is checked." : "Does every object have its box?";
    setText(text, isAtEnd() ? "" : isThere() ? `${ask} ${marksText()}` : `J goes back to frame ${frames[at][1]}.`);
  };
  update();
  session.on("checking view marks lanes state", update);
  return bar;
}

// Undo takes the list back to the frame that it has unchecked.
session.on("state", () => {
  const undone = completed.findLast(({ label }) => label === session.state.redo);
  if (!list || !undone) return;
  completed.splice(completed.indexOf(undone));
  show(undone.at);
});
session.on("questions", () => questions.onPicture && isOpen() && setList(null));
session.on("state", () => list?.frames.some(([video]) => session.state.videos[video]?.removed) && setList(null));
session.on("project", () => {
  hasNoHardFrames = false;
  setList(null);
});
