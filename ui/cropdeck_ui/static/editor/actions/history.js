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
async function take(name, label, agreed) {
  if (isAsking) return;
  // A correction that is still being followed from is one step with what that saves.
  stopFollowing();
  const outcome = await command(name, { agreed });
  const [doubt, change] = [confirmationOf(outcome), outcome?.result];
  if (doubt) {
    isAsking = true;
    askFirst(`${label} an edit from elsewhere?`, doubt, `${label} it`).then((yes) => {
      isAsking = false;
      if (yes) perform({ label, edits: true, run: () => take(name, label, change) });
    });
  } else if (change?.frames) {
    // A change out of sight would be a change unnoticed.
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
  run: () => take(name, label),
});

export const undo = replay("undo", "Undo", ["Ctrl+Z"]);
export const redo = replay("redo", "Redo", ["Ctrl+Shift+Z", "Ctrl+Y"]);
