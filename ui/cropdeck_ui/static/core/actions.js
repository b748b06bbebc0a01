// An action, and the ways to reach it: its button, its key and the list of keys.

import { meantFor, saving, setWaiting } from "./commands.js";
import { digits } from "./digits.js";
import { div, el, icon, openDialog } from "./dom.js";
import { addView, hasKeys } from "./focus.js";
import { playhead } from "./playhead.js";
import { session } from "./session.js";
import { toast } from "./toast.js";

/**
 * @typedef {object} Action
 * @property {string} label
 * @property {() => string} [hint] more than the label says
 * @property {string} [icon] shown in place of the label
 * @property {string[]} [keys] such as "Ctrl+Shift+Z"
 * @property {() => boolean} [when] its keys are its own only then, and otherwise those of an earlier action
 * @property {boolean} [edits] it waits until earlier actions are saved and their frame is on screen
 * @property {boolean} [atOnce] it never waits, as it changes what the next keys mean
 * @property {() => boolean} [ready] if it is false when the key is pressed, the key is dropped and does not wait
 * @property {() => boolean} [enabled]
 * @property {string} [needs] what its key says while it is not enabled
 * @property {() => boolean} [pressed]
 * @property {() => unknown} run
 */

/** @type {Promise<unknown>} */
let sequence = Promise.resolve();
let unfinished = 0;

/**
 * Keys typed faster than frames load still act in order, each on the frame that the user meant.
 * @param {Action} action
 */
export function perform(action) {
  if (action.ready?.() === false) return void toast(`${action.label} came too soon, and was left out.`, "warning");
  const run = () => ((action.enabled?.() ?? true) ? action.run() : action.needs && toast(action.needs, "warning"));
  if (action.atOnce || (!action.edits && !unfinished)) return void run();
  if (action.edits) session.emit("grab");
  const { project } = session.state;
  unfinished++;
  setWaiting(1);
  sequence = sequence
    .then(async () => {
      const { edits } = action;
      let outcome;
      try {
        // One edit's reply may send another, as when a box was drawn before the last one had its track.
        if (edits)
          do await session.editsAnswered.then(() => playhead.refresh());
          while (saving.pending);
        outcome = meantFor(project, run);
      } finally {
        setWaiting(-1);
      }
      if (edits) await outcome;
    })
    .catch((error) => session.report(error))
    .finally(() => unfinished--);
}

/**
 * Change the frame or the selection by mouse. Keys that are still waiting run first, on the old frame and selection.
 * @param {() => unknown} run
 */
export const afterKeys = (run) => void (saving.waiting ? perform({ label: "", run }) : run());

export const isBehind = () => unfinished > 0;

/** @param {...Action} actions */
export const actionGroup = (...actions) => div("cd-group", ...actions.map(actionButton));

/** @param {Action} action */
export function actionButton(action) {
  const button = el(
    "button",
    { className: "cd-button", ariaLabel: action.label },
    action.icon ? icon(action.icon) : action.label,
  );
  button.onclick = () => perform(action);
  // The keys belong to the picture or the grid, so a click leaves the focus there.
  button.onmousedown = (event) => event.preventDefault();
  const update = () => {
    const title =
      (action.hint?.() ?? action.label) + (action.keys ? ` (${action.keys.map(keySign).join(" or ")})` : "");
    const disabled = !(action.enabled?.() ?? true);
    if (button.title !== title) button.title = title;
    if (button.disabled !== disabled) button.disabled = disabled;
    if (action.pressed) button.ariaPressed = String(action.pressed());
  };
  update();
  if (action.enabled || action.pressed || action.hint)
    session.on("view state tool counts lanes questions colours grid", update);
  return button;
}

/** @typedef {(number: number) => void} NumberHandler */

// These keys already mean something on a control.
const CONTROL_KEYS = /^(Shift\+)?(Space|Enter|Arrow\w+|Home|End)$/;
const NEXT_DIGIT_MS = 450;

/**
 * The name of a key press, such as "Ctrl+Shift+Z". Cmd counts as Ctrl.
 * @param {KeyboardEvent} event
 */
export function keyName(event) {
  const { code, altKey, shiftKey } = event;
  const ctrl = event.ctrlKey || event.metaKey;
  // Shift, AltGr (Ctrl+Alt on Windows) and Option only serve to type a digit or a sign.
  if (/^[!-@[-`{-~]$/.test(event.key)) return (ctrl && !altKey ? "Ctrl+" : "") + event.key;
  // Option+M is "µ" on a Mac, and other alphabets have no M at all: go by the key's place then.
  const option = altKey && !ctrl && /^[^ -~]$|^Dead$/.test(event.key);
  const otherAlphabet = /^(?!\p{sc=Latin}|µ)[\p{L}\p{M}]$/u.test(event.key);
  const key = /^Key[A-Z]$/.test(code) && (option || otherAlphabet) ? code.slice(3) : event.key;
  const modifiers = (ctrl ? "Ctrl+" : "") + (altKey ? "Alt+" : "") + (shiftKey ? "Shift+" : "");
  return modifiers + (key === " " ? "Space" : key.length === 1 ? key.toUpperCase() : key);
}

/** The number that is being typed. @type {{text: string, handler: NumberHandler, timer: number} | null} */
let typing = null;

function endNumber(cancelled = false) {
  if (!typing) return;
  const { text, handler, timer } = typing;
  typing = null;
  clearTimeout(timer);
  if (!cancelled) handler(Number(text));
  setWaiting(-1);
}

/**
 * If any class or value has a two-digit number, wait for a pause or another input before applying the number.
 * @param {string} digit
 * @param {NumberHandler} handler
 */
function typeDigit(digit, handler) {
  if (typing?.handler !== handler) endNumber();
  if (typing) clearTimeout(typing.timer);
  else setWaiting(1);
  typing = { text: (typing?.text ?? "") + digit, handler, timer: setTimeout(endNumber, NEXT_DIGIT_MS) };
  if (!digits.runOn) endNumber();
}

// A click may select another box, so the number typed so far is applied first.
addEventListener("pointerdown", () => endNumber(), true);

/**
 * @param {HTMLElement} view
 * @param {Action[]} actions
 * @param {NumberHandler} onNumber
 * @param {NumberHandler} [onShiftNumber] for digit keys whose shifted character is no action's key
 */
export function bindKeys(view, actions, onNumber, onShiftNumber) {
  addView(view);
  document.addEventListener("keydown", (event) => {
    // A key that has just closed a dialog or a menu must not also act on the view.
    const target = /** @type {HTMLElement} */ (event.target);
    if (!hasKeys(view) || event.key === "Shift" || event.defaultPrevented || target.closest("dialog, [popover]"))
      return;
    const name = keyName(event);
    const action = actions.findLast(({ keys, when }) => keys?.includes(name) && (when?.() ?? true));
    const onlyShift = event.shiftKey && !(event.ctrlKey || event.metaKey || event.altKey);
    const shiftDigit = onlyShift && /^Digit\d$/.test(event.code) && (!action || typing?.handler === onShiftNumber);
    if (/^\d$/.test(name)) event.repeat || typeDigit(name, onNumber);
    else if (onShiftNumber && shiftDigit) event.repeat || typeDigit(event.code.slice(-1), onShiftNumber);
    else if (typing && ["Escape", "Enter", "Backspace"].includes(name)) endNumber(name !== "Enter");
    else {
      endNumber();
      if (!action || (CONTROL_KEYS.test(name) && target.closest("button, input, a, summary"))) return;
      if (name === "Ctrl+C" && !getSelection()?.isCollapsed) return;
      // A held key must not run on after it is let go.
      if (!(event.repeat && (isBehind() || action.ready))) perform(action);
    }
    event.preventDefault();
  });
}

/** @type {Record<string, string>} */
const KEY_SIGNS = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc", Delete: "Del" };

/** @param {string} key */
export const keySign = (key) => key.replace(/\w+$/, (name) => KEY_SIGNS[name] ?? name);

/**
 * @param {Record<string, Pick<Action, "label" | "keys" | "hint">[]>} sections
 * @returns {Action}
 */
export function helpAction(sections) {
  /** @param {Pick<Action, "label" | "keys" | "hint">} action */
  const row = ({ label, keys = [], hint }) =>
    div(
      "cd-help-row",
      el("span", {}, hint?.() ?? label),
      ...keys.slice(0, 2).map((key) => el("kbd", {}, keySign(key))),
    );
  const run = () => {
    const lists = Object.entries(sections).map(([title, actions]) =>
      el("section", {}, el("h3", {}, title), ...actions.filter((action) => action.keys).map(row)),
    );
    openDialog("Keys and mouse", div("cd-help", ...lists));
  };
  return { label: "?", hint: () => "Show the keys", keys: ["?"], run };
}
