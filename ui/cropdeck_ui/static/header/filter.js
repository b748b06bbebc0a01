// The filter, for every tab: which boxes are shown and exported, and how many those are.

import { command } from "../core/commands.js";
import { counted, div, el } from "../core/dom.js";
import { menu, numberField } from "../core/menu.js";
import { classColour, session } from "../core/session.js";
import { attributeFilter } from "./attribute-filter.js";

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
