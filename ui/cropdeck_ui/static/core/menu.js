// Panels that drop from a button: menus of actions, and lists to choose from.

import { actionButton, keySign } from "./actions.js";
import { clamp, div, el } from "./dom.js";
import { focusView, onConfirm } from "./focus.js";

const MARGIN = 4;

/**
 * @param {string} label
 * @param {...(HTMLElement | import("./actions.js").Action)} items an action closes the menu when chosen
 */
export function menu(label, ...items) {
  const panel = el("div", { className: "cd-menu", popover: "auto" });
  const button = el(
    "button",
    { className: "cd-button cd-menu-button", ariaLabel: label, popoverTargetElement: panel },
    label,
  );
  button.onmousedown = (event) => event.preventDefault();
  for (const item of items) {
    if (item instanceof HTMLElement) {
      panel.append(item);
      continue;
    }
    const choice = actionButton(item);
    if (item.keys) choice.append(el("kbd", {}, keySign(item.keys[0])));
    // It closes first, so that the action finds the keys with the view.
    choice.addEventListener("click", () => panel.hidePopover(), true);
    panel.append(choice);
  }
  dropDown(button, panel);
  panel.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const target = /** @type {HTMLElement} */ (event.target);
    if (!step || event.defaultPrevented || target.matches("input[type=number]")) return;
    event.preventDefault();
    const controls = [...panel.querySelectorAll("button, input")].filter(
      (control) => control.matches(":enabled") && control.checkVisibility(),
    );
    const next = target === panel ? Math.min(step, 0) : (controls.indexOf(target) + step) % controls.length;
    /** @type {HTMLElement | undefined} */ (controls.at(next))?.focus();
  });
  return { element: div("cd-menu-holder", button, panel), button, panel };
}

/**
 * Make a popover open at its button, take the keys while it is open, and hand them back to the view.
 * @param {HTMLElement} button
 * @param {HTMLElement} panel
 */
function dropDown(button, panel) {
  Object.assign(panel, { tabIndex: -1, autofocus: true });
  // Measured in the next frame, when it has a size, which is still before it is painted.
  const place = () => {
    const { left, top, bottom } = button.getBoundingClientRect();
    const fitsBelow = bottom + MARGIN + panel.offsetHeight < innerHeight;
    panel.style.left = `${clamp(left, MARGIN, innerWidth - panel.offsetWidth - MARGIN)}px`;
    panel.style.top = `${fitsBelow ? bottom + MARGIN : Math.max(top - MARGIN - panel.offsetHeight, MARGIN)}px`;
  };
  panel.addEventListener("beforetoggle", () => requestAnimationFrame(place));
  panel.addEventListener("toggle", () => {
    const focused = document.activeElement;
    if (!panel.matches(":popover-open") && (focused === button || !focused?.matches("input, button"))) focusView();
  });
  panel.addEventListener("keydown", ({ key }) => {
    if (key === "Tab") setTimeout(() => panel.matches(":popover-open:not(:focus-within)") && panel.hidePopover());
  });
}

/**
 * A labelled number in a menu. An empty field gives null.
 * @param {string} label
 * @param {Partial<HTMLInputElement>} properties
 * @param {(value: number | null) => void} change
 */
export function numberField(label, properties, change) {
  const input = el("input", { type: "number", className: "cd-number", ...properties });
  onConfirm(input, () => change(input.value === "" ? null : input.valueAsNumber));
  return { row: el("label", { className: "cd-field" }, el("span", {}, label), input), input };
}

/**
 * @template T
 * @typedef {{value: T, text: string, key?: string, hint?: string}} Choice `key` is typed to find it
 */

const MAX_ROWS = 200;
const NEW = /** @type {any} */ (Symbol("a name to add"));

/**
 * A button that opens a list to search. Unlike a native select, it does not act on every arrow key and letter.
 * The arrows move in it, Enter or a click chooses, and Esc leaves.
 * @template T
 * @param {string} label
 * @param {() => Choice<T>[]} choices
 * @param {(value: T) => unknown} choose
 * @param {() => T | null} current where the list starts
 * @param {(text: string) => Promise<T | null>} [add] adds a name that the list lacks, and gives its value unless it is refused
 */
export function chooser(label, choices, choose, current = () => null, add) {
  const button = el(
    "button",
    { className: "cd-button cd-menu-button cd-chooser", ariaLabel: label },
    el("span", {}, label),
  );
  button.ariaHasPopup = "listbox";
  button.onmousedown = (event) => event.preventDefault();
  button.onkeydown = (event) => {
    if (event.key !== "ArrowDown") return;
    event.preventDefault();
    button.click();
  };
  button.onclick = () => openList(button, choices(), choose, current(), add);
  return button;
}

/**
 * @template T
 * @param {HTMLButtonElement} button
 * @param {Choice<T>[]} choices
 * @param {(value: T) => unknown} choose
 * @param {T | null} current
 * @param {(text: string) => Promise<T | null>} [add]
 */
function openList(button, choices, choose, current, add) {
  const search = el("input", {
    className: "cd-text",
    placeholder: add ? "Type to find or add" : "Type to find",
    ariaLabel: "Find",
    role: "combobox",
  });
  const list = el("div", { className: "cd-choices", role: "listbox", tabIndex: -1 });
  const panel = el("div", { className: "cd-menu", popover: "auto" }, div("cd-bar", search), list);
  let [found, place] = [choices, -1];

  /** @param {Choice<T> | undefined} choice */
  const confirm = async (choice) => {
    if (!choice || search.readOnly) return;
    // The list keeps the keys until the new choice exists, so that none of them overtakes it.
    search.readOnly = true;
    const isNew = add && choice.value === NEW;
    const value = isNew ? await add(search.value.trim()) : choice.value;
    search.readOnly = false;
    if ((isNew && value === null) || !panel.matches(":popover-open")) return;
    panel.hidePopover();
    choose(/** @type {T} */ (value));
  };
  /** @param {number} row */
  const highlight = (row) => {
    list.children[place]?.setAttribute("aria-selected", "false");
    place = row;
    list.children[place]?.setAttribute("aria-selected", "true");
    list.children[place]?.scrollIntoView({ block: "nearest" });
    Reflect.set(search, "ariaActiveDescendantElement", list.children[place] ?? null);
  };
  /** @param {Choice<T>} choice */
  const option = (choice) =>
    el(
      "div",
      { role: "option", ariaLabel: choice.text, onclick: () => confirm(choice) },
      ...(choice.key ? [el("kbd", {}, choice.key)] : []),
      el("span", {}, choice.text),
      el("small", { className: "cd-hint" }, choice.hint ?? ""),
    );
  const fill = () => {
    const wanted = search.value.trim().toLowerCase();
    /** @param {Choice<T>} choice */
    const rank = ({ text, key }) =>
      [text.toLowerCase() === wanted, key === wanted, text.toLowerCase().includes(wanted)].indexOf(true);
    const matches = choices.filter((choice) => rank(choice) >= 0).sort((one, other) => rank(one) - rank(other));
    found = matches.slice(0, MAX_ROWS);
    // Digits alone are a key that was mistyped.
    if (add && /\D/.test(wanted) && !choices.some((choice) => rank(choice) === 0))
      found.push({ value: NEW, text: `Add “${search.value.trim()}”` });
    const rest = !found.length ? "Nothing matches." : matches.length > MAX_ROWS ? "Type to find the others." : "";
    list.replaceChildren(...found.map(option), el("p", { className: "cd-hint" }, rest));
    highlight(wanted && found.length ? 0 : found.findIndex(({ value }) => value === current));
  };
  search.oninput = fill;
  list.onmousedown = (event) => event.preventDefault();
  search.onkeydown = (event) => {
    if (event.key === "Enter" && !event.isComposing) confirm(found[place]);
    else if (event.key === "ArrowDown") highlight(Math.min(place + 1, found.length - 1));
    else if (event.key === "ArrowUp") highlight(Math.max(place - 1, 0));
    else return;
    event.preventDefault();
  };

  button.after(panel);
  dropDown(button, panel);
  panel.addEventListener("toggle", () => panel.matches(":popover-open") || panel.remove());
  panel.showPopover();
  search.focus({ preventScroll: true });
  fill();
}
