// What is said about a label from outside: descriptions of its values, and a file of a model's predictions.

import { command } from "../core/commands.js";
import { digits } from "../core/digits.js";
import { button, div, el, errorNote, openDialog, setText } from "../core/dom.js";
import { jobStrip, runJob } from "../core/jobs.js";
import { NO_CLASS, session } from "../core/session.js";
import { announce, toast } from "../core/toast.js";
import { pathField } from "../open/fields.js";
import { embeddedAtLeast, embeddingJob, modelButton, readWords } from "./words.js";

/** @import {Grid} from "./grid.js" */

/** @typedef {{attribute: string | null, descriptions: [string | number, string][] | null, predicted: boolean}} Opinion */

// Suggestions never move while they are being checked. They start with a screenful, and each Confirm brings in more.
const FIRST_CROPS = 96;
const DESCRIBE_HELP =
  "Say what each looks like, such as “a player in a red shirt”. A model then suggests labels without any example, " +
  "and the labels that you confirm take over. One that is left empty is described by its name.";
const PREDICTIONS_HELP =
  "A CSV file with a row for each crop: the manifest's box or path, the predicted value, and a score from 0 to 1. " +
  "Its columns are called box or path, value, and score. Predictions never change a label.";

/** The label that the digits set: an attribute's name, or null for the class. */
export const target = () => digits.attribute?.name ?? null;

/** @returns {Promise<Opinion[]>} */
const opinions = async () => (await session.ask("opinions")).labels;
const opinionOfTarget = async () => (await opinions()).find(({ attribute }) => attribute === target());

/**
 * Run the model for the label's descriptions, if it has any.
 * @param {string} [model]
 * @returns {Promise<boolean>} whether they can be used now
 */
export async function readDescriptions(model) {
  const opinion = await opinionOfTarget();
  if (!opinion?.descriptions) return false;
  let why = "They need a model.";
  try {
    if (await readWords({ attribute: opinion.attribute }, model)) {
      if (embeddingJob()?.total) toast("Embedding some crops first. The suggestions follow.");
      await embeddedAtLeast(FIRST_CROPS);
      return true;
    }
  } catch (error) {
    why = /** @type {Error} */ (error).message;
  }
  toast(`The descriptions are not used. ${why}`, "warning");
  return false;
}

/** @param {(model?: string) => unknown} suggest called once they are saved */
export async function openDescriptions(suggest) {
  const saved = (await opinionOfTarget())?.descriptions ?? null;
  const [attribute, texts] = [target(), new Map(saved)];
  const classes = session.classes.filter(({ id }) => id !== NO_CLASS);
  const values = digits.attribute?.values.map((name) => ({ id: name, name })) ?? classes;
  const inputs = values.map(({ id, name }) =>
    el("input", { className: "cd-text", placeholder: name, value: texts.get(id) ?? "" }),
  );
  /** @type {(descriptions: unknown, model?: string) => Promise<void>} */
  const save = async (descriptions, model) => {
    if (!(await command("describe", { attribute, descriptions }))) return;
    dialog.close();
    suggest(model);
  };
  /** @param {string} [model] */
  const use = (model) =>
    save(
      values.map(({ id }, at) => [id, inputs[at].value]),
      model,
    );
  const stop = button("Stop using them", () => save(null), { hidden: !saved });
  const submit = el("button", { className: "cd-button cd-primary" }, "Suggest");
  const form = el(
    "form",
    { onsubmit: (event) => (event.preventDefault(), use()) },
    div("cd-descriptions", ...values.map(({ name }, at) => el("label", {}, el("span", {}, name), inputs[at]))),
    div("cd-bar cd-footer", modelButton(use), stop, div("cd-spacer"), submit),
  );
  const dialog = openDialog(`Describe each ${attribute ?? "class"}`, el("p", {}, DESCRIBE_HELP), form);
  inputs[0]?.focus();
}

/**
 * @param {Grid} grid
 * @param {boolean} toDisagree the user has asked for that order, so the suggestions give way to it
 */
async function openPredictions(grid, toDisagree = false) {
  const [labels, notes, closed] = [await opinions(), div(""), new AbortController()];
  const label = el("select", { className: "cd-select" });
  label.append(
    ...labels.map(({ attribute }) => el("option", { selected: attribute === target() }, attribute ?? "class")),
  );
  /** @type {import("../open/fields.js").WhileBusy} */
  const attempt = async (work) => {
    submit.disabled = true;
    notes.replaceChildren();
    await work((text) => setText(notes, text)).catch((error) => notes.replaceChildren(errorNote(error)));
    submit.disabled = false;
  };
  /** @param {string | null} path */
  const send = (path) =>
    attempt(async () => {
      const { attribute } = labels[label.selectedIndex];
      const outcome = await runJob("add_predictions", { path, attribute });
      if (!outcome) return;
      dialog.close();
      announce(outcome);
      digits.choose(attribute);
      if (!toDisagree && grid.suggests && grid.listing?.tiles) grid.choose({});
      else grid.choose(path === null ? grid.plainOrder : byDisagreement());
    });
  const { input, row } = pathField("File", "predictions", attempt, closed.signal);
  const remove = button("Remove the earlier ones", () => send(null));
  const submit = el("button", { className: "cd-button cd-primary" }, "Add");
  const showRemove = () => (remove.hidden = !labels[label.selectedIndex].predicted);
  label.onchange = showRemove;
  showRemove();
  const form = el(
    "form",
    { className: "cd-predictions", onsubmit: (event) => (event.preventDefault(), send(input.value)) },
    row,
    el("label", {}, "What was predicted", label),
    notes,
    div("cd-bar cd-footer", remove, jobStrip(), div("cd-spacer"), submit),
  );
  const dialog = openDialog("Add predictions", el("p", {}, PREDICTIONS_HELP), form);
  dialog.addEventListener("close", () => closed.abort());
  input.focus();
}

const byDisagreement = () => ({
  sort: "disagreement",
  descending: true,
  rejected: false,
  like: [],
  attribute: target(),
});

/**
 * By the predictions for the label that the digits set, or else for another. With none, it asks for a file.
 * @param {Grid} grid
 */
export async function sortByDisagreement(grid) {
  const isWanted = grid.askForOrder();
  const predicted = (await opinions()).filter((one) => one.predicted).map(({ attribute }) => attribute);
  if (!isWanted()) return;
  if (!predicted.length) return openPredictions(grid, true);
  if (!predicted.includes(target())) digits.choose(predicted[0]);
  await grid.choose(byDisagreement());
}

/** @param {Grid} grid */
export const predictionsButton = (grid) =>
  button("Predictions…", () => openPredictions(grid).catch((error) => session.report(error)), {
    title: "Bring in what your own model says of the crops",
  });

/** @param {Grid} grid */
export function disagreementBar(grid) {
  const isOn = () => grid.query.sort === "disagreement";
  const hint = div("cd-hint");
  const bar = Object.assign(div("cd-bar cd-order-bar", hint, predictionsButton(grid)), { hidden: true });
  session.on("grid", () => {
    bar.hidden = !isOn();
    const { tiles, undescribed } = grid.listing ?? {};
    const none = `No labelled box here has a prediction of its ${target() ?? "class"}.`;
    setText(
      hint,
      tiles === undescribed ? none : "Each has its label, and then the prediction. Relabel or reject the wrong ones.",
    );
  });
  session.on("digits", () => isOn() && grid.choose({ attribute: target() }));
  return bar;
}
