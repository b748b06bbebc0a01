// Undo and redo.

import { perform } from "../../core/actions.js";
import { command, confirmationOf } from "../../core/commands.js";
import { askFirst } from "../../core/dom.js";
import { playhead } from "../../core/playhead.js";
import { session } from "../../core/session.js";
import { stopFollowing } from "../follow.js";

let isAsking = false;

/**
 * @param {"undo" | "redo"} name
 * @param {string} label
 * @param {string} [agreed] the server's name for someone else's step, which the user has agreed to take
 */
async function replayStep(name, label, agreed) {
  if (isAsking) return;
  // Following shares an undo step with the correction that started it, so it must end first.
  stopFollowing();
  const outcome = await command(name, { agreed });
  const [doubt, change] = [confirmationOf(outcome), outcome?.result];
  if (doubt) {
    isAsking = true;
    askFirst(`${label} an edit from elsewhere?`, doubt, `${label} it`).then((yes) => {
      isAsking = false;
      if (yes) perform({ label, edits: true, run: () => replayStep(name, label, change) });
    });
  } else if (change?.frames) {
    // Go to the change, so that the user sees it.
    const [first, last] = change.frames;
    if (change.video !== playhead.videoId || playhead.frame < first || playhead.frame > last)
      playhead.seek(first, change.video);
    if (first === last) playhead.select({ id: change.box });
  }
}

/**
 * @param {"undo" | "redo"} name
 * @param {string} label
 * @param {string[]} keys
 * @returns {import("../../core/actions.js").Action}
 */
const replay = (name, label, keys) => ({
  label,
  keys,
  icon: name,
  edits: true,
  hint: () => (session.state[name] ? `${label}: ${session.state[name]}` : label),
  enabled: () => session.state[name] !== null,
  run: () => replayStep(name, label),
});

export const undo = replay("undo", "Undo", ["Ctrl+Z"]);
export const redo = replay("redo", "Redo", ["Ctrl+Shift+Z", "Ctrl+Y"]);
