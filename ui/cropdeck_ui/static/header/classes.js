// The dialog that adds, renames and merges classes and attributes.

import { classColour } from "../core/colours.js";
import { command } from "../core/commands.js";
import { digits } from "../core/digits.js";
import { button, counted, div, el, openDialog } from "../core/dom.js";
import { onConfirm } from "../core/focus.js";
import { chooser } from "../core/menu.js";
import { NO_CLASS, session } from "../core/session.js";

export const classesButton = () => button("Classes…", () => editClasses("class"), { title: "Classes and attributes" });

/** @param {"class" | "attribute"} adding the field that gets the keyboard */
export function editClasses(adding) {
  /** @type {Set<number>} */
  const added = new Set();
  const newName = el("input", {
    className: "cd-text",
    placeholder: "A new class",
    ariaLabel: "New class",
    required: true,
  });
  const adder = el(
    "form",
    { className: "cd-bar" },
    newName,
    el("button", { className: "cd-button cd-primary" }, "Add"),
  );
  adder.onsubmit = async (event) => {
    event.preventDefault();
    const saved = await command("add_class", { name: newName.value });
    if (!saved) return;
    added.add(saved.result);
    newName.value = "";
  };

  /** @param {import("../core/types.js").ClassCount} entry */
  const row = ({ id, name, boxes }) => {
    const number = el("span", { className: "cd-class-id" }, id === NO_CLASS ? "–" : String(id));
    number.style.background = classColour(id);
    const field = el("input", {
      className: "cd-text",
      value: id === NO_CLASS ? "" : name,
      placeholder: id === NO_CLASS ? "Unlabelled: type their class" : "",
      ariaLabel: `Name of class ${id}`,
    });
    onConfirm(field, async () => {
      const saved = await command("rename_class", { label: id, name: field.value });
      if (!saved) field.value = id === NO_CLASS ? "" : session.className(id);
      else if (id === NO_CLASS) refill();
    });
    const others = () => classChoices().filter(({ value }) => value !== id && value !== NO_CLASS);
    const into = chooser("Merge into…", others, async (other) => {
      if (await command("merge_classes", { label: id, into: other })) refill();
    });
    into.ariaLabel = `Merge ${name} into`;
    return div("cd-class-row", number, field, el("span", { className: "cd-hint" }, counted(boxes, "box")), into);
  };

  const inOrder = () =>
    session.classes.toSorted(
      (one, other) => Number(added.has(other.id)) - Number(added.has(one.id)) || other.boxes - one.boxes,
    );
  const rows = div("cd-listing");
  // New rows would drop a half-typed name, or shut an open menu.
  const fill = () => {
    if (!rows.contains(document.activeElement)) rows.replaceChildren(...inOrder().map(row));
  };
  const refill = () => {
    newName.focus();
    fill();
  };
  fill();
  const attributes = attributeEditor();
  attributes.fill();
  const dialog = openDialog("Classes", adder, rows, attributes.element);
  const open = new AbortController();
  session.addEventListener("counts", fill, { signal: open.signal });
  session.addEventListener("state", attributes.fill, { signal: open.signal });
  dialog.addEventListener("close", () => open.abort());
  (adding === "class" ? newName : attributes.newName).focus();
}

/**
 * The classes for a `chooser`, those in use first.
 * @returns {import("../core/menu.js").Choice<number>[]}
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

/** @param {string} text */
const listed = (text) => text.split(/[,，]/).filter((value) => value.trim());

/** @type {(label: string, properties: Partial<HTMLInputElement>) => HTMLInputElement} */
const textField = (label, properties) => el("input", { className: "cd-text", ariaLabel: label, ...properties });

/** `fill` lists the attributes again, if they have changed. */
function attributeEditor() {
  const newName = textField("New attribute", { placeholder: "A new attribute, such as jacket", required: true });
  const newValues = textField("Its values", { placeholder: "Its values, such as dark, light", required: true });
  const add = el("button", { className: "cd-button cd-primary", ariaLabel: "Add the attribute" }, "Add");
  const adder = el("form", { className: "cd-bar" }, newName, newValues, add);
  adder.onsubmit = async (event) => {
    event.preventDefault();
    const name = newName.value.trim();
    if (!(await command("add_attribute", { name, values: listed(newValues.value) }))) return;
    digits.choose(name);
    adder.reset();
    newName.focus();
  };

  /**
   * A name that can be changed, with a button that removes what it names.
   * @param {string} text
   * @param {string} what
   * @param {(text: string) => Promise<unknown>} rename
   * @param {() => unknown} remove
   */
  const named = (text, what, rename, remove) => {
    const field = textField(`Name of ${what}`, { value: text, size: Math.min(text.length + 1, 24) });
    onConfirm(field, async () => (await rename(field.value)) || (field.value = text));
    const label = `Remove ${what}`;
    return [field, button("×", remove, { ariaLabel: label, title: label })];
  };

  /** @param {import("../core/types.js").Attribute} attribute */
  const row = ({ name, values }) => {
    const more = textField(`New value of ${name}`, { placeholder: "Add a value", size: 11 });
    onConfirm(more, () => command("add_attribute", { name, values: listed(more.value) }));
    const title = named(
      name,
      name,
      (new_name) => command("rename_attribute", { name, new_name }),
      () => command("remove_attribute", { name }),
    );
    const chips = values.map((value, place) => {
      const controls = named(
        value,
        `${name} ${value}`,
        (new_value) => command("rename_value", { name, value, new_value }),
        () => command("remove_attribute", { name, value }),
      );
      return div("cd-named", el("kbd", {}, String(place + 1)), ...controls);
    });
    return div("cd-attribute-row", div("cd-named", ...title), div("cd-bar", ...chips, more));
  };

  const rows = div("cd-attribute-rows");
  const controls = () => [...rows.querySelectorAll("input, button")].map((one) => /** @type {HTMLElement} */ (one));
  let shown = "";
  const fill = () => {
    const content = JSON.stringify(session.state.attributes);
    if (content === shown) return;
    shown = content;
    const focused = controls().find((control) => control === document.activeElement);
    const place = controls().indexOf(/** @type {HTMLElement} */ (focused));
    rows.replaceChildren(...session.state.attributes.map(row));
    if (!focused) return;
    // The keyboard stays where it was, but never lands on the button that removes something else.
    const same = controls().find((control) => control.ariaLabel === focused.ariaLabel);
    (same ?? controls().findLast((control, at) => at <= place && control.matches("input")) ?? newName).focus();
  };
  const hint = el("p", { className: "cd-hint" }, "An attribute is a choice beside the class. The digits set it.");
  return { element: div("cd-attributes", el("h2", {}, "Attributes"), hint, adder, rows), fill, newName };
}
