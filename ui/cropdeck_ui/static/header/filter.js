// The filter, for every tab: which boxes are shown and exported, and how many those are.

import { classColour } from "../core/colours.js";
import { command } from "../core/commands.js";
import { button, counted, div, el, setText } from "../core/dom.js";
import { menu, numberField } from "../core/menu.js";
import { session } from "../core/session.js";

const LIMITS = {
  min_confidence: { label: "Lowest confidence", min: "0", step: "any", placeholder: "0 to 1" },
  min_size: { label: "Longer side from, px", min: "0", step: "any", placeholder: "any" },
  max_size: { label: "Longer side up to, px", min: "0", step: "any", placeholder: "any" },
};
const CLEARED = Object.fromEntries(["classes", "attributes", ...Object.keys(LIMITS)].map((name) => [name, null]));

/** @typedef {{attribute: string | null, value: any, input: HTMLInputElement}} Tick of a class's id, or of a value */

export function filterMenu() {
  /** @type {Tick[]} */
  let ticks = [];
  let [unanswered, listed] = [0, ""];

  /** @param {object} limits */
  const send = async (limits) => {
    unanswered++;
    const saved = await command("filter", limits);
    unanswered--;
    update();
    return saved;
  };
  // Naming the hidden classes, not the shown ones, leaves a class in sight that gets its first box later.
  const sendClasses = () => {
    const hidden = ticks.filter(({ attribute, input }) => attribute === null && !input.checked);
    send({ classes: hidden.length ? hidden.map(({ value }) => `!#${value}`) : null });
  };
  const sendValues = () => {
    const limits = session.state.attributes.flatMap(({ name }) => {
      const own = ticks.filter(({ attribute }) => attribute === name);
      const ticked = own.filter(({ input }) => input.checked).map(({ value }) => value);
      // With no tick left nothing would pass, so that also lifts the limit.
      return ticked.length && ticked.length < own.length ? [[name, ticked]] : [];
    });
    send({ attributes: Object.fromEntries(limits) });
  };

  /** @type {(attribute: string | null, value: any, text: string, boxes: number) => HTMLElement} */
  const row = (attribute, value, text, boxes) => {
    const ariaLabel = attribute === null ? text : `${attribute} ${text}`;
    const input = el("input", { type: "checkbox", ariaLabel, onchange: attribute === null ? sendClasses : sendValues });
    if (attribute === null) input.style.accentColor = classColour(value);
    ticks.push({ attribute, value, input });
    const showOnly = () => {
      for (const tick of ticks) if (tick.attribute === attribute) tick.input.checked = tick.input === input;
      if (attribute === null) send({ classes: [value] });
      else sendValues();
    };
    const only = button("only", showOnly, { className: "cd-link", ariaLabel: `Only ${ariaLabel}` });
    return div("cd-field", el("label", {}, input, text), only, div("cd-hint", boxes.toLocaleString("en")));
  };

  const fields = Object.entries(LIMITS).map(([name, { label, ...properties }]) => {
    const field = numberField(label, properties, async (value) => {
      if (!(await send({ [name]: value }))) field.input.value = String(session.state.settings[name] ?? "");
    });
    return { name, ...field };
  });
  const [classList, valueList] = [div("cd-filter-ticks"), div("cd-filter-ticks")];
  const isSet = () => Object.keys(CLEARED).some((name) => session.state.settings[name] !== null);
  const clear = { label: "Clear the filter", enabled: isSet, run: () => send(CLEARED) };
  const hint = div("cd-hint");
  const { element, button: opener } = menu(
    "Filter",
    hint,
    classList,
    valueList,
    ...fields.map(({ row }) => row),
    clear,
  );
  opener.id = "cd-filter";

  const listTicks = () => {
    const classes = session.counts.classes.filter(({ boxes }) => boxes);
    const [{ attributes }, counts] = [session.state, new Map(Object.entries(session.counts.attributes))];
    const content = JSON.stringify([classes.map(({ id, name, boxes }) => [id, name, boxes]), attributes, [...counts]]);
    if (content === listed) return;
    [listed, ticks] = [content, []];
    classList.replaceChildren(...classes.map(({ id, name, boxes }) => row(null, id, name, boxes)));
    const groups = attributes.flatMap(({ name, values }) => [
      div("cd-field cd-heading", name),
      ...[...values, null].map((value, place) => row(name, value, value ?? "unset", counts.get(name)?.[place] ?? 0)),
    ]);
    valueList.replaceChildren(...groups);
  };
  const update = () => {
    const { counts, state } = session;
    const [all, noun] = counted(counts.boxes, "box").split(" ");
    const text = `Filter: ${isSet() || counts.ignored ? `${counts.visible.toLocaleString("en")} of` : "all"} ${all} `;
    if (opener.textContent !== text + noun) opener.replaceChildren(text, el("span", {}, noun));
    const ignored = counts.ignored ? ` Ignored regions leave out ${counted(counts.ignored, "box")}.` : "";
    setText(hint, `For the picture, the grid and the export.${ignored}`);
    opener.ariaPressed = String(isSet());
    // Until every change is answered, showing the saved filter would take back the user's ticks.
    if (unanswered) return;
    listTicks();
    const limits = new Map(Object.entries(state.attributeFilter));
    for (const { attribute, value, input } of ticks) {
      input.checked =
        attribute === null ? !session.hidesClass(value) : (limits.get(attribute)?.includes(value) ?? true);
    }
    for (const { name, input } of fields) {
      if (document.activeElement !== input) input.value = String(state.settings[name] ?? "");
    }
  };
  update();
  session.on("counts state", update);
  return element;
}
