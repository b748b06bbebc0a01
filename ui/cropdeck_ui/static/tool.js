// What the next press on the picture will do.

import { session } from "./session.js";

export const tool = {
  /** @type {"select" | "draw"} */
  mode: "select",
  /** The class last chosen, for the next drawn box. @type {number | null} */
  classId: null,
  /** Where the pointer is on the stage. @type {import("./types.js").Point | null} */
  pointer: null,
  /** Ends the drag in progress without saving it. @type {(() => void) | null} */
  abort: null,
};

/** @param {"select" | "draw"} mode */
export function setMode(mode) {
  tool.mode = mode;
  session.emit("tool");
}

/** The class last chosen, or else the most common one. */
export function classToDraw() {
  const [commonest] = session.counts.classes.toSorted((one, other) => other.boxes - one.boxes);
  return tool.classId ?? commonest?.id ?? 0;
}

session.on("project", () => {
  tool.classId = null;
  setMode("select");
});
