// Choosing a class or an attribute's value, from a list or by its number, and choosing which of them the digits set.

import { command } from "../core/commands.js";
import { digits } from "../core/digits.js";
import { button, div, el, setText } from "../core/dom.js";
import { chooser } from "../core/menu.js";
import { session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { classChoices, editClasses } from "./classes.js";

/**
 * What the digits set, each under its number.
 * @returns {import("../core/menu.js").Choice<number>[]}
 */
function labelChoices() {
  if (!digits.attribute) return classChoices();
  const values = digits.attribute.values.map((text, row) => ({ value: row + 1, text, key: String(row + 1) }));
  return [...values, { value: 0, text: "unset", key: "0" }];
}

/** @type {(text: string) => Promise<number | null>} */
async function addLabel(text) {
  const { attribute } = digits;
  if (!attribute) return (await command("add_class", { name: text }))?.result ?? null;
  if (!(await command("add_attribute", { name: attribute.name, values: [text] }))) return null;
  return (digits.attribute?.values.indexOf(text.normalize()) ?? -1) + 1 || null;
}

/**
 * A button that lists the classes, or the values of the attribute that the digits set.
 * @param {string} label
 * @param {(number: number) => void} onNumber as from `typedLabel`
 * @param {{current?: () => number | null, text?: () => string}} shown the button has the current choice, or else the text
 */
export function labelPicker(label, onNumber, { current = () => null, text = () => label } = {}) {
  const button = chooser(label, labelChoices, onNumber, current, addLabel);
  const show = () => {
    const [number, { attribute }] = [current(), digits];
    const name = number === null ? text() : attribute ? attribute.values[number - 1] : session.className(number);
    setText(button.children[0], name ?? "unset");
    button.ariaLabel = attribute ? text() : label;
  };
  show();
  session.on("view tool state counts digits", show);
  return button;
}

/**
 * A handler for a number: a class's id, or the place from 1 of a value of the attribute that the digits set.
 * @param {(classId: number) => void} onClass
 * @param {(name: string, value: string | null) => void} onValue 0 gives null, for no value
 * @returns {(number: number) => void}
 */
export const typedLabel = (onClass, onValue) => (number) => {
  if (!digits.attribute) return typedClass(onClass)(number);
  const { name, values } = digits.attribute;
  if (number > values.length) return toast(`${name} has no value ${number}. Classes… adds one.`, "warning");
  onValue(name, values[number - 1] ?? null);
};

/**
 * A handler for a class's number. One that is no class changes nothing.
 * @param {(classId: number) => void} choose
 * @returns {(number: number) => void}
 */
const typedClass = (choose) => (number) => {
  if (!session.hasClass(number)) return toast(`There is no class ${number}. Classes… adds one.`, "warning");
  if (session.hidesClass(number)) {
    toast(
      `The filter hides the class ${session.className(number)}, so its boxes are not shown or exported.`,
      "warning",
    );
  }
  choose(number);
};

const [CLASS, NEW] = [-1, -2];
const MAX_VALUES_SHOWN = 9;

const position = () => session.state.attributes.findIndex((one) => one === digits.attribute);

/** @param {number} row of the attributes */
const choose = (row) =>
  row === NEW ? editClasses("attribute") : digits.choose(session.state.attributes[row]?.name ?? null);

/** @type {import("../core/actions.js").Action} */
export const nextDigitTarget = {
  label: "Let the digits set the next attribute, or the class",
  keys: ["P"],
  atOnce: true,
  run() {
    if (!session.state.attributes.length) return choose(NEW);
    choose(position() + 1);
    toast(`The digits now set ${digits.attribute?.name ?? "the class"}.`);
  },
};

export function digitChooser() {
  const choices = () => [
    { value: CLASS, text: "The class" },
    ...session.state.attributes.map(({ name }, value) => ({ value, text: name })),
    { value: NEW, text: "A new attribute…" },
  ];
  const element = chooser("What the digits set", choices, choose, position);
  element.classList.add("cd-digit-target");
  element.title = "What the digits set: the class, or an attribute (P)";
  const update = () => setText(element.children[0], `0–9: ${digits.attribute?.name ?? "class"}`);
  update();
  session.on("digits", update);
  return element;
}

/**
 * A button for each of the attribute's first values. It is hidden while the digits set the class.
 * @param {(number: number) => void} onNumber
 * @param {...HTMLElement} after
 */
export function digitLegend(onNumber, ...after) {
  const values = el("div", { className: "cd-values", role: "group" });
  const element = div("cd-bar cd-digit-legend", values, ...after);
  /** @type {(value: string, number: number) => HTMLElement} */
  const chip = (value, number) => {
    const choice = button("", () => onNumber(number), { ariaLabel: value, title: `${value} (${number})` });
    choice.append(el("kbd", {}, String(number)), el("span", {}, value));
    choice.onmousedown = (event) => event.preventDefault();
    return choice;
  };
  const update = () => {
    const { attribute } = digits;
    element.hidden = !attribute;
    if (!attribute) return;
    values.ariaLabel = attribute.name;
    const shown = attribute.values.slice(0, MAX_VALUES_SHOWN).map((value, row) => chip(value, row + 1));
    const more = attribute.values.length - shown.length;
    values.replaceChildren(...shown, chip("unset", 0), more ? div("cd-hint", `and ${more} more`) : "");
  };
  update();
  session.on("digits", update);
  return element;
}
