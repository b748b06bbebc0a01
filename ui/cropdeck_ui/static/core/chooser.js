// A list that acts only on a confirmed choice. A native select acts on every arrow key and every letter.

import { div, el } from "./dom.js";
import { dropDown } from "./menu.js";

/** @typedef {{value: number, text: string, key?: string, hint?: string}} Choice `key` is typed to find it */
/** @typedef {(text: string) => Promise<number | null>} Add makes a choice, and gives its value unless it is refused */

const MAX_ROWS = 200;
const NEW = Infinity;

/**
 * A button that opens a list to search. The arrows move in it, Enter or a click chooses, and Esc leaves.
 * @param {string} label
 * @param {() => Choice[]} choices
 * @param {(value: number) => unknown} choose
 * @param {() => number | null} current where the list starts
 * @param {Add} [add] with it, the list offers to add a name that it lacks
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
 * @param {HTMLButtonElement} button
 * @param {Choice[]} choices
 * @param {(value: number) => unknown} choose
 * @param {number | null} current
 * @param {Add} [add]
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

  /** @param {Choice | undefined} choice */
  const confirm = async (choice) => {
    if (!choice || search.readOnly) return;
    // The list keeps the keys until the new choice exists, so that none of them overtakes it.
    search.readOnly = true;
    const value = add && choice.value === NEW ? await add(search.value.trim()) : choice.value;
    search.readOnly = false;
    if (value === null || !panel.matches(":popover-open")) return;
    panel.hidePopover();
    choose(value);
  };
  /** @param {number} row */
  const highlight = (row) => {
    list.children[place]?.setAttribute("aria-selected", "false");
    place = row;
    list.children[place]?.setAttribute("aria-selected", "true");
    list.children[place]?.scrollIntoView({ block: "nearest" });
    Reflect.set(search, "ariaActiveDescendantElement", list.children[place] ?? null);
  };
  /** @param {Choice} choice */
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
    /** @param {Choice} choice */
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
