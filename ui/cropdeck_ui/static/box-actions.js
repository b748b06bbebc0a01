// Actions on the selected box.

import { command } from "./commands.js";
import { playhead } from "./playhead.js";
import { setMode, tool } from "./tool.js";

/** @import {Action} from "./actions.js" */
/** @import {Box, View} from "./types.js" */

/**
 * An action that needs a selected box.
 * @param {Omit<Action, "run">} action
 * @param {(box: Box, view: View) => unknown} run
 * @returns {Action}
 */
export const onSelected = (action, run) => ({
  edits: true,
  enabled: () => playhead.selected !== null,
  ...action,
  run: () => run(/** @type {Box} */ (playhead.selected), /** @type {View} */ (playhead.view)),
});

/**
 * Give the selected box a class, which the next drawn box gets too.
 * @param {number} classId
 * @returns {Action}
 */
export const setClass = (classId) => ({
  label: "Set the class",
  edits: true,
  run() {
    tool.classId = classId;
    setMode(tool.mode);
    const { selected, view } = playhead;
    return selected && command("relabel", { boxes: selected.id, label: classId }, view?.revision);
  },
});

/** @satisfies {Record<string, Action>} */
export const boxActions = {
  draw: {
    label: "Draw",
    hint: () => "Draw a box: drag, or click two corners",
    keys: ["N"],
    pressed: () => tool.mode === "draw",
    run() {
      tool.abort?.();
      setMode(tool.mode === "draw" ? "select" : "draw");
    },
  },
  reject: onSelected({ label: "Delete", hint: () => "Delete the box", keys: ["Delete", "Backspace"] }, (box, view) =>
    command("reject", { boxes: box.id }, view.revision),
  ),
  cancel: {
    label: "Cancel, or select nothing",
    keys: ["Escape"],
    run() {
      if (!tool.abort && tool.mode === "select") {
        // With nothing left to cancel, Tab may leave the picture again.
        if (!playhead.selected) /** @type {HTMLElement} */ (document.activeElement).blur();
        playhead.select(null);
      }
      tool.abort?.();
      setMode("select");
    },
  },
};
