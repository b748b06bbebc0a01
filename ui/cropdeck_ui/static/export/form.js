// "What will you train?", the few settings that matter for the answer, and the others in a fold.

import { command, meantFor, setWaiting } from "../core/commands.js";
import { button, div, el, note, setText, whenShown } from "../core/dom.js";
import { chooser } from "../core/menu.js";
import { refresher, session } from "../core/session.js";

/**
 * @typedef {{name: string, title: string, hint: string}} Goal
 * @typedef {{goals: Goal[], goal: string | null, unfolded: string[], fields: Field[], labels: string[]}} Form
 */

/** @type {(value: string, captions: Field["captions"]) => string} */
const caption = (value, captions) => (Object.hasOwn(captions, value) ? captions[value] : value);

/** @param {Field} field */
const named = ({ label, value, captions }) =>
  value === true ? label : `${label} ${value ? caption(value, captions) : "not set"}`;

export function formView() {
  const goals = el("div", { className: "cd-goals", role: "group", ariaLabel: "What will you train?" });
  const [main, folded, news] = [div(""), div(""), el("div", { role: "status" })];
  const inUse = el("span", { className: "cd-in-use" });
  const fold = el("details", {}, el("summary", {}, "More settings", inUse), folded);
  const settings = el("div", { id: "cd-export-settings" }, main, news, fold);

  /** @type {Form | undefined} */
  let form;
  /** @type {Record<string, ReturnType<typeof settingField>>} */
  let controls = {};
  /** What the last choice changed, until the settings change again. @type {{names: string[], at: string}} */
  let chosen = { names: [], at: "" };
  let [queue, unanswered] = [Promise.resolve(), 0];

  /**
   * Changes go one at a time, and count as unsaved until the form shows them.
   * @param {(project: string) => Promise<void>} change
   */
  const send = (change) => {
    const { project } = session.state;
    unanswered++;
    setWaiting(1);
    return (queue = queue.then(async () => {
      await change(project).catch((error) => session.report(error));
      unanswered--;
      await Promise.all([session.poll(), refresh()]);
      setWaiting(-1);
    }));
  };

  /** @param {Field} field */
  const control = (field) => {
    /** @param {string | boolean} value */
    const save = (value) =>
      send((project) =>
        session.ask("change_settings", { project, changes: { [field.name]: value } }).then(
          () => made.refuse(""),
          (error) => made.refuse(error.message),
        ),
      );
    const made = settingField(field, save, () => form?.labels ?? []);
    return made;
  };

  /** @param {Goal} goal */
  const goalButton = ({ name, title, hint }) => {
    const choose = () =>
      send(async (project) => {
        await session.poll();
        const before = session.state.settings;
        await meantFor(project, () => command("set_goal", { name }));
        const changed = Object.keys(before).filter((setting) => before[setting] !== session.state.settings[setting]);
        for (const setting of changed) controls[setting]?.refuse("");
        chosen = { names: changed, at: JSON.stringify(session.state.settings) };
      });
    const element = button("", choose, { value: name, ariaLabel: title });
    element.append(el("strong", {}, title), el("span", {}, hint));
    return element;
  };

  /** @type {(fields: Field[], unfolded: string[]) => void} */
  const arrange = (fields, unfolded) => {
    const focused = document.activeElement;
    const others = fields.filter(({ name }) => !unfolded.includes(name));
    /** @param {string} title */
    const section = (title) =>
      el(
        "section",
        {},
        el("h3", {}, title),
        ...others.filter(({ group }) => group === title).map(({ name }) => controls[name].row),
      );
    main.replaceChildren(...unfolded.map((name) => controls[name].row));
    folded.replaceChildren(...[...new Set(others.map(({ group }) => group))].map(section));
    if (focused instanceof HTMLElement) focused.focus();
  };

  /** @param {Form} next */
  const show = (next) => {
    const { fields, goal, unfolded } = next;
    if (!form) {
      goals.replaceChildren(el("h2", {}, "What will you train?"), ...next.goals.map(goalButton));
      controls = Object.fromEntries(fields.map((field) => [field.name, control(field)]));
    }
    if (String(unfolded) !== String(form?.unfolded)) arrange(fields, unfolded);
    form = next;
    for (const one of goals.querySelectorAll("button")) one.ariaPressed = String(one.value === goal);
    if (chosen.at !== JSON.stringify(session.state.settings)) chosen.names = [];
    for (const field of fields) {
      const { name, unused } = field;
      const { row, update, refuse } = controls[name];
      if (unused) refuse("");
      row.hidden = unused;
      row.classList.toggle("cd-changed", chosen.names.includes(name));
      update(field);
    }
    const changed = fields.filter(({ name, unused }) => !unused && chosen.names.includes(name)).map(named);
    news.replaceChildren(...note(changed.length ? [`This choice set: ${changed.join(", ")}.`] : []));
    // The fold's title names what is set in it, so that nothing acts unseen.
    const set = fields.filter(({ name, isDefault, unused }) => !isDefault && !unused && !unfolded.includes(name));
    setText(inUse, set.map(named).join(", "));
  };

  const refresh = refresher(async () => {
    if (form && !isShown()) return;
    const next = await session.ask("export_form");
    // While changes are pending, this reply is out of date and would overwrite them.
    if (!unanswered) show(next);
  });
  const isShown = whenShown(goals, refresh);
  session.on("project", () => (form = undefined));
  session.on("state", refresh);

  /** Refuse to export while a field shows a value that was not saved. */
  const check = () => {
    const refusal = settings.querySelector("[role=alert]:not(:empty)");
    if (refusal) throw new Error(`${refusal.textContent} Correct it, or press Esc in the field.`);
  };
  return { goals, settings, check };
}

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {string} label
 * @property {string} help
 * @property {string} group
 * @property {string} kind
 * @property {string[]} choices
 * @property {string[]} [offered] the choices that suit the goal, if not all do
 * @property {Record<string, string>} captions for choices whose value would mislead
 * @property {string | boolean} value
 * @property {boolean} isDefault
 * @property {boolean} unused the other settings leave it without effect
 *
 * @typedef {(value: string | boolean) => Promise<void>} Save
 * @typedef {{element: HTMLElement, show: (value: any, field: Field) => void}} Control
 */

/** @type {(save: Save) => Control} */
function tick(save) {
  const element = el("input", { type: "checkbox", onchange: () => save(element.checked) });
  return { element, show: (value) => (element.checked = value) };
}

/** Buttons, as radio buttons would act on every arrow key. @type {(save: Save, choices: string[]) => Control} */
function choiceButtons(save, choices) {
  const buttons = choices.map((choice) => button(choice, () => save(choice)));
  const element = el("div", { className: "cd-group", role: "group" });
  return {
    element,
    show: (value, { captions, offered = choices }) => {
      const shown = buttons.filter((_, at) => offered.includes(choices[at]));
      if (shown.length !== element.childElementCount) element.replaceChildren(...shown);
      choices.forEach((choice, at) => {
        buttons[at].ariaPressed = String(choice === value);
        setText(buttons[at], caption(choice, captions));
      });
    },
  };
}

/** @type {(save: Save, labels: () => string[]) => Control} */
function labelList(save, labels) {
  let [current, captions] = ["", /** @type {Field["captions"]} */ ({})];
  const choices = () => ["", ...labels()].map((value) => ({ value, text: caption(value, captions) }));
  const element = chooser("", choices, save, () => current);
  return {
    element,
    show(value, field) {
      [current, captions] = [value, field.captions];
      setText(element.children[0], caption(value, captions));
    },
  };
}

/**
 * What is being typed, or was refused, stays until it is put right or Esc brings the saved value back.
 * @type {(save: Save, forgetRefusal: () => void) => Control}
 */
function textBox(save, forgetRefusal) {
  const element = el("input", { className: "cd-text", placeholder: "not set" });
  let [saved, sent] = ["", ""];
  element.onchange = () => save((sent = element.value));
  element.onkeydown = ({ key }) => {
    if (key !== "Escape") return;
    element.value = sent = saved;
    forgetRefusal();
  };
  /** @param {string} value */
  const show = (value) => {
    saved = value;
    if (element.value === sent && !element.ariaInvalid) element.value = sent = value;
  };
  return { element, show };
}

/**
 * @param {Field} field
 * @param {Save} save
 * @param {() => string[]} labels what a dataset can be labelled by, besides the class
 */
function settingField({ name, label, kind, choices }, save, labels) {
  const refusal = el("p", { className: "cd-problem", role: "alert" });
  /** @param {string} text */
  const refuse = (text) => {
    setText(refusal, text);
    element.ariaInvalid = text ? "true" : null;
  };
  const { element, show } =
    name === "label_by"
      ? labelList(save, labels)
      : kind === "flag"
        ? tick(save)
        : kind === "choice"
          ? choiceButtons(save, choices)
          : textBox(save, () => refuse(""));
  Object.assign(element, { id: `cd-export-${name}`, ariaLabel: label });
  const title = el("label", { htmlFor: element.id }, label);
  const hint = el("small", { className: "cd-hint" });
  /** @param {Field} field */
  const update = (field) => {
    setText(hint, field.help);
    show(field.value, field);
  };
  return { row: el("div", { className: "cd-setting" }, title, element, hint, refusal), update, refuse };
}
