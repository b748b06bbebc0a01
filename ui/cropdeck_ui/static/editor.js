// The Edit tab's main view: tools, the picture, and the bar under it.

import { actionButton, perform } from "./actions.js";
import { boxActions, setClass } from "./box-actions.js";
import { classPicker, typedClass } from "./class-picker.js";
import { div } from "./dom.js";
import { frameActions, zoomActions } from "./frame-actions.js";
import { redo, undo } from "./history-actions.js";
import { bindKeys } from "./keys.js";
import { playhead } from "./playhead.js";
import { createStage } from "./stage.js";
import { classToDraw } from "./tool.js";
import { createTransport } from "./transport.js";

/** @param {HTMLElement} root */
export function mount(root) {
  /** @param {number} classId */
  const choose = (classId) => perform(setClass(classId));
  const tools = div(
    "cd-bar",
    div("cd-group", actionButton(undo), actionButton(redo)),
    actionButton(boxActions.draw),
    classPicker("Class", () => playhead.selected?.classId ?? classToDraw(), choose),
    actionButton(boxActions.reject),
    div("cd-spacer"),
    div("cd-group", ...Object.values(zoomActions).map(actionButton)),
  );
  root.className = "cd-editor";
  root.replaceChildren(tools, createStage(), createTransport());
  bindKeys(root, [undo, redo, ...[frameActions, zoomActions, boxActions].flatMap(Object.values)], typedClass(choose));
}
