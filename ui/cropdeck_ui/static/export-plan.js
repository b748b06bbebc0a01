// What the Export button is about to write.

import { counted, div, el } from "./dom.js";
import { session } from "./session.js";

/** @param {HTMLElement} root */
export function mount(root) {
  const paint = () => {
    const classes = session.counts.classes.filter(({ visible }) => visible);
    const boxes = session.counts.visible;
    const { size, pad, fit } = session.state.settings;
    root.replaceChildren(
      el("h2", {}, `${counted(boxes, "box", "boxes")} in ${counted(classes.length, "class", "classes")}`),
      div("cd-hint", `Cut as in the Edit tab: size ${size}, padding ${pad}, fit ${fit}.`),
    );
  };
  paint();
  session.on("counts state", paint);
}
