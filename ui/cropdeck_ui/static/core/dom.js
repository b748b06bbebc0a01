// Building elements. Text always goes in as text, never as markup.

import { focusView } from "./scope.js";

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
  const close = el("button", { className: "cd-button", title: "Close (Esc)", onclick: () => dialog.close() }, "Close");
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
  const no = el("button", { className: "cd-button", onclick: () => dialog.close() }, otherwise);
  const yes = el("button", { className: "cd-button cd-primary", onclick: () => dialog.close("yes") }, verb);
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
