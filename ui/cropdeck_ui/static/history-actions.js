// Undo and redo.

import { command } from "./commands.js";
import { playhead } from "./playhead.js";
import { session } from "./session.js";
import { toast } from "./toast.js";

/**
 * @param {"undo" | "redo"} name
 * @param {string} label
 * @param {string} done
 * @param {string[]} keys
 * @returns {import("./actions.js").Action}
 */
const replay = (name, label, done, keys) => ({
  label,
  keys,
  icon: name,
  edits: true,
  hint: () => (session.state[name] ? `${label}: ${session.state[name]}` : label),
  enabled: () => session.state[name] !== null,
  async run() {
    const change = (await command(name))?.result;
    if (!change) return;
    toast(`${done}: ${change.label}`);
    if (!change.frames) return;
    // A change out of sight would be a change unnoticed.
    const [first, last] = change.frames;
    if (change.video !== playhead.videoId || playhead.frame < first || playhead.frame > last)
      playhead.seek(first, change.video);
    if (first === last) playhead.select({ id: change.box });
  },
});

export const undo = replay("undo", "Undo", "Undone", ["Ctrl+Z"]);
export const redo = replay("redo", "Redo", "Redone", ["Ctrl+Shift+Z", "Ctrl+Y"]);
