// The filter, for every tab: which boxes are shown and exported, and how many those are.

import { classColour } from "../core/colours.js";
import { command } from "../core/commands.js";
import { button, counted, div, el } from "../core/dom.js";
import { menu, numberField } from "../core/menu.js";
import { session } from "../core/session.js";

const LIMITS = {
  min_confidence: { label: "Lowest confidence", min: "0", step: "any", placeholder: "0 to 1" },
  min_size: { label: "Longer side from, px", min: "0", step: "any", placeholder: "any" },
  max_size: { label: "Longer side up to, px", min: "0", step: "any", placeholder: "any" },
};
const CLEARED = Object.fromEntries(["classes", "attributes", ...Object.keys(LIMITS)].map((name) => [name, null]));

export function filterMenu() {
  const fields = Object.entries(LIMITS).map(([name, { label, ...properties }]) => ({
    name,
    ...numberField(label, properties, (value) => setLimit(name, value)),
  }));
  /** @type {(name: string, value: number | null) => Promise<void>} */
  const setLimit = async (name, value) => {
    const field = fields.find((one) => one.name === name)?.input;
    if (!(await command("filter", { [name]: value })) && field)
      field.value = String(session.state.settings[name] ?? "");
  };
  const classList = div("cd-filter-classes");
  const isSet = () => Object.keys(CLEARED).some((name) => session.state.settings[name] !== null);
  const clear = { label: "Clear the filter", enabled: isSet, run: () => command("filter", CLEARED) };
  const note = div("cd-hint", "For the picture, the grid and the export.");
  const { element, button, panel } = menu("Filter", note, classList, ...fields.map(({ row }) => row), clear);
  classList.after(attributeFilter(panel));
  button.id = "cd-filter";

  let unanswered = 0;
  const sendClasses = async () => {
    const hidden = [...classList.querySelectorAll("input")].filter((tick) => !tick.checked);
    unanswered++;
    // Naming what is hidden leaves a class in sight that gets its first box later.
    await command("filter", { classes: hidden.length ? hidden.map((tick) => `!#${tick.value}`) : null });
    unanswered--;
    update();
  };
  /** @param {import("../core/types.js").ClassCount} entry */
  const classRow = ({ id, name, boxes }) => {
    const tick = el("input", { type: "checkbox", value: String(id), onchange: sendClasses });
    tick.style.accentColor = classColour(id);
    const only = el("button", { className: "cd-link", ariaLabel: `Only ${name}` }, "only");
    only.onclick = () => command("filter", { classes: [id] });
    return div(
      "cd-field",
      el("label", {}, tick, name),
      only,
      el("span", { className: "cd-hint" }, boxes.toLocaleString("en")),
    );
  };
  let listed = "";
  const update = () => {
    const { counts, state } = session;
    const [all, noun] = counted(counts.boxes, "box").split(" ");
    const text = `Filter: ${isSet() ? `${counts.visible.toLocaleString("en")} of` : "all"} ${all} `;
    if (button.textContent !== text + noun) button.replaceChildren(text, el("span", {}, noun));
    button.ariaPressed = String(isSet());
    // The saved filter is behind the user's ticks, and would take them back.
    if (unanswered) return;
    const inUse = counts.classes.filter(({ boxes }) => boxes);
    const content = JSON.stringify(inUse.map(({ id, name, boxes }) => [id, name, boxes]));
    if (content !== listed) classList.replaceChildren(...inUse.map(classRow));
    listed = content;
    for (const tick of classList.querySelectorAll("input")) tick.checked = !session.hidesClass(Number(tick.value));
    for (const { name, input } of fields) {
      if (document.activeElement !== input) input.value = String(state.settings[name] ?? "");
    }
  };
  update();
  session.on("counts state", update);
  return element;
}

/** @typedef {string | null} Value null stands for no value */

/** @param {HTMLElement} panel the menu, which is filled only while it is open */
export function attributeFilter(panel) {
  const element = div("cd-filter-attributes");
  /** The limits as the user has ticked them, which the saved filter may lag behind. @type {Map<string, Value[]>} */
  let limits = new Map();
  /** @type {{name: string, value: Value, tick: HTMLInputElement}[]} */
  let ticks = [];
  let [unanswered, listed] = [0, ""];

  /** @type {(name: string, values: Value[]) => Promise<void>} */
  const send = async (name, values) => {
    // With no tick left nothing would pass, so that too lifts the limit.
    if (values.length && values.length < ticks.filter((one) => one.name === name).length) limits.set(name, values);
    else limits.delete(name);
    unanswered++;
    await command("filter", { attributes: Object.fromEntries(limits) });
    unanswered--;
    update();
  };
  /** @type {(name: string, value: Value, boxes: number) => HTMLElement} */
  const row = (name, value, boxes) => {
    const text = value ?? "unset";
    const ticked = () => ticks.filter((one) => one.name === name && one.tick.checked).map((one) => one.value);
    const tick = el("input", { type: "checkbox", ariaLabel: `${name} ${text}`, onchange: () => send(name, ticked()) });
    ticks.push({ name, value, tick });
    const only = button("only", () => send(name, [value]), { className: "cd-link", ariaLabel: `Only ${name} ${text}` });
    const count = el("span", { className: "cd-hint" }, boxes.toLocaleString("en"));
    return div("cd-field", el("label", {}, tick, text), only, count);
  };
  const update = () => {
    if (unanswered || !panel.matches(":popover-open")) return;
    const { attributes, attributeFilter } = session.state;
    const counts = new Map(Object.entries(session.counts.attributes));
    const content = JSON.stringify([attributes, [...counts]]);
    if (content !== listed) {
      ticks = [];
      const groups = attributes.flatMap(({ name, values }) => [
        div("cd-field cd-heading", name),
        ...[...values, null].map((value, place) => row(name, value, counts.get(name)?.[place] ?? 0)),
      ]);
      element.replaceChildren(...groups);
    }
    [listed, limits] = [content, new Map(Object.entries(attributeFilter))];
    for (const { name, value, tick } of ticks) tick.checked = limits.get(name)?.includes(value) ?? true;
  };
  panel.addEventListener("beforetoggle", () => requestAnimationFrame(update), true);
  session.on("counts state", update);
  return element;
}
