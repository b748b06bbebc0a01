// What an action is, and the two ways to it: its button and its key.

import { meantFor, saving, setWaiting } from "./commands.js";
import { el } from "./dom.js";
import { keySign } from "./help.js";
import { icon } from "./icons.js";
import { playhead } from "../editor/playhead.js";
import { session } from "./session.js";
import { toast } from "./toast.js";

/**
 * @typedef {object} Action
 * @property {string} label
 * @property {() => string} [hint] more than the label says
 * @property {string} [icon] shown in place of the label
 * @property {string[]} [keys] such as "Ctrl+Shift+Z"
 * @property {boolean} [edits] it waits until earlier keys have had their effect on screen
 * @property {boolean} [atOnce] it never waits, as it changes what the next keys mean
 * @property {() => boolean} [ready] if it is false when the key is pressed, the key is dropped and does not wait
 * @property {() => boolean} [enabled]
 * @property {string} [needs] what its key says while it is not enabled
 * @property {() => boolean} [pressed]
 * @property {() => unknown} run
 */

/** @type {Promise<unknown>} */
let sequence = Promise.resolve();
let unfinished = 0;

/**
 * Keys typed faster than frames load still act in order, each on the frame that the user meant.
 * @param {Action} action
 */
export function perform(action) {
  if (action.ready?.() === false) return void toast(`${action.label} came too soon, and was left out.`, "warning");
  const run = () => ((action.enabled?.() ?? true) ? action.run() : action.needs && toast(action.needs, "warning"));
  if (action.atOnce || (!action.edits && !unfinished)) return void run();
  if (action.edits) session.emit("grab");
  const { project } = session.state;
  unfinished++;
  setWaiting(1);
  sequence = sequence
    .then(async () => {
      const { edits } = action;
      let outcome;
      try {
        // One edit's reply may send another, as when a box was drawn before the last one had its track.
        if (edits)
          do await session.editsAnswered.then(() => playhead.refresh());
          while (saving.pending);
        outcome = meantFor(project, run);
      } finally {
        setWaiting(-1);
      }
      if (edits) await outcome;
    })
    .catch((error) => session.report(error))
    .finally(() => unfinished--);
}

/**
 * For the mouse's changes of frame or selection. Keys that still wait were meant for the present ones, so they go first.
 * @param {() => unknown} run
 */
export const afterKeys = (run) => void (saving.waiting ? perform({ label: "", run }) : run());

export const isBehind = () => unfinished > 0;

/** @param {Action} action */
export function actionButton(action) {
  const button = el(
    "button",
    { className: "cd-button", ariaLabel: action.label },
    action.icon ? icon(action.icon) : action.label,
  );
  button.onclick = () => perform(action);
  // The keys belong to the picture or the grid, so a click leaves the focus there.
  button.onmousedown = (event) => event.preventDefault();
  const update = () => {
    const title =
      (action.hint?.() ?? action.label) + (action.keys ? ` (${action.keys.map(keySign).join(" or ")})` : "");
    const disabled = !(action.enabled?.() ?? true);
    if (button.title !== title) button.title = title;
    if (button.disabled !== disabled) button.disabled = disabled;
    if (action.pressed) button.ariaPressed = String(action.pressed());
  };
  update();
  if (action.enabled || action.pressed || action.hint)
    session.on("view state tool counts lanes suspects colours", update);
  return button;
}
