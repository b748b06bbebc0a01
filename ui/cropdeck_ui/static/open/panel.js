// The Open panel. It is made anew each time, so nothing of the last source is left in it.

import { ask } from "../core/api.js";
import { allSaved } from "../core/commands.js";
import { button, counted, div, el, errorNote, note, openDialog } from "../core/dom.js";
import { jobStrip, runJob } from "../core/jobs.js";
import { session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { assignColumns } from "./columns.js";
import { optionGroup, pathField } from "./fields.js";
import { notices } from "./notices.js";

/** @typedef {{path: string, name: string, detail: string, isWarning?: boolean}} OtherProject */

const strip = jobStrip();

/** @param {{source?: string, project?: string}} preset */
export async function showOpenPanel(preset = {}) {
  /** @type {{groups: Record<string, import("./fields.js").Option[]>, recent: OtherProject[], outside: number}} */
  const form = await ask("open_form", {});
  await notices.refresh();
  if (document.getElementById("cd-open")) return;
  const closed = new AbortController();
  const message = el("div", { id: "cd-report" });

  /** @type {import("./fields.js").WhileBusy} */
  const whileBusy = async (work) => {
    const focused = /** @type {HTMLElement} */ (document.activeElement);
    controls.disabled = true;
    try {
      await work((text) => message.replaceChildren(...note(text ? [text] : [])));
    } catch (error) {
      if (!dialog.open) session.report(error);
      message.replaceChildren(errorNote(error));
    }
    controls.disabled = false;
    focused.focus();
    message.scrollIntoView({ block: "nearest" });
  };

  /**
   * @param {"open" | "add"} route the button that was pressed
   * @param {object} request
   * @param {"open" | "add"} call
   */
  const take = (route, request, call = route) =>
    whileBusy(async (say) => {
      say("Opening…");
      await allSaved();
      const before = session.state.path;
      const result = await runJob(call, request);
      offerChoice(result?.refusal ? route : null);
      if (!result) return say("Cancelled. Nothing was changed.");
      if (result.unknown_columns) {
        setTimeout(() => showColumns(route)); // once the panel has its focus back
        throw new Error(result.unknown_columns);
      }
      if (result.refusal) throw new Error(result.refusal);
      await notices.refresh();
      dialog.close();
      const done = [route === "open" ? "Opened." : "Added.", ...result.merged].join(" ");
      // Other projects with edits of this footage are offered only when a different project was opened.
      const isOffered = session.state.path !== before && notices.elsewhere.some(({ isWarning }) => isWarning);
      const [first, ...others] = isOffered ? [] : result.warnings; // The panel comes back with them.
      toast(
        first ? `${done} ${first}${others.length ? ` (${counted(others.length, "more warning")})` : ""}` : done,
        first ? "warning" : "plain",
      );
      if (isOffered) whenClosed.then(() => showOpenPanel());
    });

  const merge = el("input", { type: "radio", name: "cd-other-labels" });
  const replace = el("input", { type: "radio", name: "cd-other-labels" });
  const choiceRow = el(
    "div",
    { hidden: true },
    el("div", {}, el("label", {}, merge, "Merge these labels with the edited boxes (your edits stay)")),
    el("div", {}, el("label", {}, replace, "Replace the edited boxes with these labels (can be undone)")),
  );
  /** The button whose request was refused. The choice to merge or replace holds only for that button. @type {string | null} */
  let refused = null;
  /** @param {string | null} route */
  const offerChoice = (route) => ([refused, choiceRow.hidden, merge.checked] = [route, !route, true]);

  const source = pathField("Video, folder, file list, tar or project", "source", whileBusy, closed.signal);
  const labels = pathField("Labels (optional)", "labels", whileBusy, closed.signal);
  const groups = Object.entries(form.groups).map(([title, options]) => optionGroup(title, options));
  const choices = el("form", { onsubmit: () => false }, labels.row, ...groups.map(({ element }) => element));

  labels.input.placeholder = "For the source above, or to add to this project";
  labels.row.append(button("Columns…", () => showColumns(null), { id: "cd-show-columns" }));
  const givenOptions = () => Object.fromEntries(groups.flatMap((group) => group.values()));

  /** @param {"open" | "add" | null} route what to do next, where that asked for the columns */
  const showColumns = async (route) => {
    const footage = source.input.value || session.state.path;
    const request = { source: footage, labels: labels.input.value, options: givenOptions() };
    const assigned = await assignColumns(request, { open: "Open", add: "Add", use: "Use these" }[route ?? "use"]);
    if (!assigned) return;
    for (const group of groups) for (const [name, value] of Object.entries(assigned)) group.set(name, value);
    message.replaceChildren();
    if (route) submit(route);
  };

  /** @param {"open" | "add"} route */
  const submit = (route) => {
    noteSource();
    const chosen = source.input.value;
    const options = givenOptions();
    const replacing = replace.checked && refused === route;
    if (merge.checked && refused === route) options.merge_labels = true;
    // Labels without a source are for the project's own videos.
    if (route === "add" && !chosen && labels.input.value) {
      const merging = { ...options, merge_labels: true };
      return take(route, { source: session.state.path, labels: labels.input.value, options: merging }, "open");
    }
    take(route, { source: chosen, labels: labels.input.value, options, replace: replacing });
  };
  /** Whether the source exists. Changing it then clears the labels and options, but correcting a typo does not. */
  let isForSource = Boolean((source.input.value = preset.source ?? ""));
  const noteSource = async () => {
    const typed = source.input.value;
    try {
      const { source_exists } = await ask("open_form", { source: typed });
      if (typed === source.input.value) isForSource = source_exists;
    } catch (error) {
      session.report(error);
    }
  };
  source.input.onchange = noteSource;
  source.input.oninput = () => {
    if (isForSource) choices.reset();
    for (const group of groups) group.update();
    isForSource = false;
    offerChoice(null);
  };
  choices.oninput = () => offerChoice(null);
  for (const { input } of [source, labels]) input.onkeydown = ({ key }) => void (key === "Enter" && submit("open"));

  /** @param {OtherProject} other */
  const projectRow = ({ path, name, detail }) => {
    const row = button(name, () => take("open", { source: path }), { className: "cd-project", title: path });
    row.append(el("span", { className: "cd-hint" }, detail));
    return row;
  };
  /** @type {(title: string, content: HTMLElement[]) => HTMLElement[]} */
  const section = (title, content) => (content.length ? [el("h3", {}, title), ...content] : []);
  const outside = `${counted(form.outside, "more lies", "more lie")} outside the folders that this page may use.`;

  const controls = el(
    "fieldset",
    {},
    ...section("This footage has edits in another project. Open that one?", notices.elsewhere.map(projectRow)),
    source.row,
    choices,
    choiceRow,
    div(
      "cd-bar",
      button("Open", () => submit("open"), { id: "cd-open-button", className: "cd-button cd-primary" }),
      button("Add to this project", () => submit("add"), { id: "cd-add-button" }),
    ),
    message,
    ...section("Recent projects", [...form.recent.map(projectRow), ...(form.outside ? [div("cd-hint", outside)] : [])]),
  );
  /** @param {string[]} lines */
  const notOffered = (lines) => lines.filter((line) => !notices.elsewhere.some(({ detail }) => detail === line));
  message.append(...note(notOffered(notices.warnings), "cd-warning"), ...note(notOffered(notices.report)));
  notices.markRead();
  const dialog = openDialog("Open", strip, controls);
  dialog.id = "cd-open";
  const whenClosed = new Promise((resolve) => dialog.addEventListener("close", resolve)).then(() => closed.abort());
  // An open dialog takes the keys, so it must be gone by the time that the new project shows.
  session.addEventListener("project", () => controls.disabled && dialog.close(), { signal: closed.signal });
  if (preset.project) {
    /** @type {HTMLInputElement} */ (choices.querySelector("#cd-open-project input")).value = preset.project;
    for (const group of groups) group.update();
  }
  source.input.focus();
}
