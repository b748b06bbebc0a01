// Building elements. Text always goes in as text, never as markup.

import { focusView } from "./focus.js";

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[K]}
 */
export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * @param {string} className
 * @param {...(Node | string)} children
 */
export const div = (className, ...children) => el("div", { className }, ...children);

/**
 * Setting the same text again would still cost a layout.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @param {HTMLCanvasElement} canvas */
export const context2d = (canvas) => /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));

/**
 * Show an image pixel for pixel, or nothing.
 * @param {HTMLCanvasElement} canvas
 * @param {ImageBitmap | null} image
 */
export function showImage(canvas, image) {
  if (image && (canvas.width !== image.width || canvas.height !== image.height)) {
    [canvas.width, canvas.height] = [image.width, image.height];
  }
  if (image) context2d(canvas).drawImage(image, 0, 0);
  else context2d(canvas).clearRect(0, 0, canvas.width, canvas.height);
}

/**
 * Wrap a painter so that many requests in one frame cost one paint.
 * @param {() => void} paint
 */
export function oncePerFrame(paint) {
  let requested = false;
  return () => {
    if (requested) return;
    requested = true;
    requestAnimationFrame(() => {
      requested = false;
      paint();
    });
  };
}

/**
 * Open a modal dialog, which removes itself when it closes.
 * @param {string} title
 * @param {...Node} content
 */
export function openDialog(title, ...content) {
  const close = button("Close", () => dialog.close(), { title: "Close (Esc)" });
  const dialog = el(
    "dialog",
    { className: "cd-dialog", ariaLabel: title },
    div("cd-dialog-title", el("h2", {}, title), close),
    ...content,
  );
  dialog.addEventListener("close", () => {
    dialog.remove();
    focusView();
  });
  overlayHost().append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Ask before doing something. Enter and Esc both decline, until the user goes to the other button.
 * @param {string} title
 * @param {string} text
 * @param {string} verb on the button that agrees
 * @param {string} otherwise on the one that declines
 * @returns {Promise<boolean>}
 */
export function askFirst(title, text, verb, otherwise = "Cancel") {
  const no = button(otherwise, () => dialog.close());
  const yes = button(verb, () => dialog.close("yes"), { className: "cd-button cd-primary" });
  const dialog = openDialog(title, el("p", {}, text), div("cd-bar", div("cd-spacer"), no, yes));
  no.focus();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")));
}

/** Gradio's colours and our styles apply only inside its container. */
export const overlayHost = () => document.querySelector(".gradio-container .contain") ?? document.body;

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/**
 * @param {number} count
 * @param {string} one
 * @param {string} many
 */
export const counted = (count, one, many = one && one + (/[sx]$/.test(one) ? "es" : "s")) =>
  `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

/**
 * Call `listener` when an element comes on screen or changes size. Returns a test that, unlike reading the
 * element's size, costs no layout.
 * @param {HTMLElement} element
 * @param {() => void} listener
 */
export function whenShown(element, listener) {
  let shown = false;
  new ResizeObserver(([{ contentRect }]) => {
    shown = contentRect.width > 0;
    if (shown) listener();
  }).observe(element);
  return () => shown;
}

/**
 * Lines of text in a box, or nothing if there are none.
 * @param {string[]} lines
 * @param {"" | "cd-warning" | "cd-error"} kind
 */
export const note = (lines, kind = "") =>
  lines.length ? [div(`cd-note ${kind}`, ...lines.map((line) => el("p", {}, line)))] : [];

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {Partial<HTMLButtonElement>} properties
 */
export const button = (label, onclick, properties = {}) =>
  el("button", { className: "cd-button", type: "button", onclick, ...properties }, label);

/**
 * @param {unknown} error
 */
export const errorNote = (error) =>
  el("div", { className: "cd-note cd-error", role: "alert" }, el("p", {}, /** @type {Error} */ (error).message));

/** @type {Record<string, string>} */
const PATHS = {
  first: "M4 3v10M12 3 7 8l5 5",
  back10: "M8 3 3 8l5 5M13 3 8 8l5 5",
  back: "M10.5 3l-5 5 5 5",
  forward: "M5.5 3l5 5-5 5",
  forward10: "M3 3l5 5-5 5M8 3l5 5-5 5",
  last: "M12 3v10M4 3l5 5-5 5",
  play: "M5 3v10l8-5z",
  pause: "M5.5 3v10M10.5 3v10",
  previousEdit: "M11.5 5l3 3-3 3-3-3zM5 4.5 1.5 8 5 11.5",
  nextEdit: "M4.5 5l3 3-3 3-3-3zM11 4.5 14.5 8 11 11.5",
  widen: "M1.5 8h5M9.5 8h5M4 5.5 1.5 8 4 10.5M12 5.5 14.5 8 12 10.5",
  narrow: "M1.5 8h5M9.5 8h5M4 5.5 6.5 8 4 10.5M12 5.5 9.5 8l2.5 2.5",
  undo: "M5.5 3 2.5 6l3 3M3 6h7a3.5 3.5 0 0 1 0 7H7",
  redo: "M10.5 3l3 3-3 3M13 6H6a3.5 3.5 0 0 0 0 7h3",
  zoomIn: "M7 2a5 5 0 1 0 0 10A5 5 0 0 0 7 2M11 11l3 3M5 7h4M7 5v4",
  zoomOut: "M7 2a5 5 0 1 0 0 10A5 5 0 0 0 7 2M11 11l3 3M5 7h4",
  colours: "M8 2.5a3 3 0 1 0 0 6 3 3 0 0 0 0-6M5 7.5a3 3 0 1 0 0 6 3 3 0 0 0 0-6M11 7.5a3 3 0 1 0 0 6 3 3 0 0 0 0-6",
  fit: "M2 6V2h4M10 2h4v4M14 10v4h-4M6 14H2v-4",
};

/** @param {string} name */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", PATHS[name]);
  return svg;
}
