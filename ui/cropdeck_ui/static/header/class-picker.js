// Choosing a class or an attribute's value: from a list, or by typing its number.

import { chooser } from "../core/chooser.js";
import { command } from "../core/commands.js";
import { digits } from "../core/digits.js";
import { setText } from "../core/dom.js";
import { session } from "../core/session.js";
import { toast } from "../core/toast.js";

/**
 * The classes for a `chooser`, those in use first.
 * @returns {import("../core/chooser.js").Choice[]}
 */
export const classChoices = () =>
  session.classes
    .toSorted((one, other) => Number(!one.boxes) - Number(!other.boxes))
    .map(({ id, name, boxes }) => ({
      value: id,
      text: name,
      key: id < 0 ? "–" : String(id),
      hint: boxes ? boxes.toLocaleString("en") : "",
    }));

/**
 * What the digits set, each under its number.
 * @returns {import("../core/chooser.js").Choice[]}
 */
function labelChoices() {
  if (!digits.attribute) return classChoices();
  const values = digits.attribute.values.map((text, row) => ({ value: row + 1, text, key: String(row + 1) }));
  return [...values, { value: 0, text: "unset", key: "0" }];
}

/** @type {import("../core/chooser.js").Add} */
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
