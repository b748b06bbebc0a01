// What has just happened, in a line or two over the page. It never takes a click.

import { el, overlayHost, setText } from "./dom.js";

/** @import {Notice} from "./types.js" */

const MIN_SHOWN_MS = { plain: 3000, warning: 5000, error: 10000 };
const MS_PER_LETTER = 50;

// A problem has a line of its own, so that the next edit's message does not replace it.
const [problem, news] = [0, 1].map(() => ({ line: el("p"), timer: 0 }));
const box = el("div", { className: "cd-toast", role: "status", hidden: true }, problem.line, news.line);

/**
 * @param {string} text
 * @param {keyof MIN_SHOWN_MS} kind a refusal is a warning; an error is a fault of the program or the machine
 */
export function toast(text, kind = "plain") {
  const slot = kind === "plain" ? news : problem;
  if (slot === problem) setText(news.line, "");
  // A modal dialog would dim whatever lies outside it.
  const host = [...document.querySelectorAll("dialog[open]")].at(-1) ?? overlayHost();
  if (box.parentNode !== host) host.append(box);
  if (host instanceof HTMLDialogElement)
    host.addEventListener("close", () => overlayHost().append(box), { once: true });
  slot.line.className = `cd-toast-${kind}`;
  setText(slot.line, text);
  box.hidden = false;
  clearTimeout(slot.timer);
  const hide = () => {
    setText(slot.line, "");
    box.hidden = !box.textContent;
  };
  slot.timer = setTimeout(hide, Math.max(MIN_SHOWN_MS[kind], text.length * MS_PER_LETTER));
}

/**
 * Show what an edit did, with its notices.
 * @param {{done?: string | null, notices?: Notice[]}} outcome
 */
export function announce({ done, notices = [] }) {
  const warnings = textsOf(notices, "warning");
  if (warnings.length) toast(warnings.join(" "), "warning");
  const headline = done ? [done + (notices.length ? "." : "")] : notices.length ? [] : ["Nothing needed changing."];
  toast([...headline, ...textsOf(notices, "info")].join(" "));
}

/** @type {(notices: Notice[], level: Notice["level"]) => string[]} */
export const textsOf = (notices, level) => notices.filter((one) => one.level === level).map(({ text }) => text);
