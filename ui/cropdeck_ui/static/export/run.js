// The export's folder and buttons, and the report on this project's latest export, whichever tab started it.

import { latestOnly } from "../core/api.js";
import { pickPath } from "../core/browse.js";
import { allSaved } from "../core/commands.js";
import { button, div, el, errorNote, note, whenShown } from "../core/dom.js";
import { cancelJob, describeJob, followJob } from "../core/jobs.js";
import { session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { confirmIdentities } from "./confirm.js";

/**
 * @typedef {object} Status
 * @property {string} folder the one that the project remembers for its goal
 * @property {boolean} canResume
 * @property {{folder: string, keep: boolean} | null} [earlier] a dataset whose split can be kept, and whether to at first
 * @property {import("../core/jobs.js").Job} [job]
 * @property {{lines: string[], warnings: string[]} | null} [report]
 * @property {string} [card] only while the dataset is as the job left it
 * @property {string} [gone] why it is not
 */

/** @param {Status} status */
function describe({ job, report, card, gone }) {
  if (!job) return [];
  if (job.running) return note([describeJob(job).join("")]);
  if (!report) return job.failure ? [errorNote(new Error(job.failure))] : note(["Cancelled."]);
  if (gone) return note([gone], "cd-warning");
  const summary = [...note(report.lines), ...note(report.warnings, "cd-warning")];
  if (card === undefined) return summary;
  const href = `cropdeck/dataset.zip?job=${job.id}`;
  return [
    ...summary,
    el("a", { className: "cd-button cd-download", href, download: "" }, "Download as a zip"),
    el("details", { className: "cd-card" }, el("summary", {}, "Dataset card"), el("pre", {}, card)),
  ];
}

/** @param {Status} status */
function contactSheet({ job, card }) {
  if (!job || card === undefined) return [];
  return [
    el("img", { className: "cd-contact-sheet", alt: "Contact sheet", src: `cropdeck/contact-sheet?job=${job.id}` }),
  ];
}

/** The offer to keep an earlier dataset's split. The user's tick holds for as long as the offer is the same. */
function splitOffer() {
  const tick = el("input", { type: "checkbox", onchange: () => session.emit("split-like") });
  const text = el("span");
  const element = el("label", { id: "cd-keep-split", hidden: true }, tick, text);
  /** @type {Status["earlier"]} */
  let offered;
  /** @param {Status["earlier"]} earlier */
  const show = (earlier) => {
    if (earlier?.folder === offered?.folder && earlier?.keep === offered?.keep) return;
    offered = earlier;
    [element.hidden, tick.checked] = [!earlier, Boolean(earlier?.keep)];
    text.textContent = `Keep the split of ${earlier?.folder}`;
    session.emit("split-like");
  };
  const splitLike = () => (tick.checked && offered?.folder) || "";
  return { element, show, splitLike, isDeclined: () => Boolean(offered) && !tick.checked };
}

/** @param {() => void} checkForm throws if a field shows a value that was refused */
export function runView(checkForm) {
  const folder = el("input", { className: "cd-text" });
  const browse = button("Browse…", async () => {
    folder.value = await pickPath(folder.value);
    folderChanged();
  });
  const start = button("Export dataset", () => run({}), { id: "cd-export-button", className: "cd-button cd-primary" });
  const resume = button("Resume", () => run({ resume: true }), { id: "cd-resume-button", hidden: true });
  const cancel = button("Cancel", () => status?.job && cancelJob(status.job), {
    id: "cd-cancel-button",
    hidden: true,
  });
  const [refusal, outcome, sheet, offer] = [div(""), div(""), div(""), splitOffer()];
  const root = div(
    "cd-export-run",
    div("cd-path-field", el("label", { id: "cd-out" }, "Folder", folder), browse, resume, cancel, start),
    offer.element,
    el("div", { id: "cd-export-status" }, refusal, outcome),
  );

  /** @type {Status | undefined} */
  let status;
  let [shown, typed, busy] = ["", false, false];

  const refresh = latestOnly(async () => {
    if ((status && !isShown()) || !session.online) return;
    try {
      status = /** @type {Status} */ (await session.ask("export_status", { folder: folder.value }));
    } catch {
      return; // The session's poll reports a lost server, and brings another project.
    }
    if (!typed && document.activeElement !== folder && folder.value !== status.folder) {
      folder.value = status.folder;
      refusal.replaceChildren();
      refresh();
      return; // The rest of this answer is about the folder before.
    }
    const running = Boolean(status.job?.running);
    // A disabled button would lose the keyboard's place.
    [start.ariaDisabled, resume.hidden, cancel.hidden] = [String(running), running || !status.canResume, !running];
    if (!running) offer.show(status.earlier);
    const news = JSON.stringify([status.job, status.gone]);
    if (news === shown) return;
    outcome.replaceChildren(...describe(status));
    sheet.replaceChildren(...contactSheet(status));
    shown = news;
  });

  /** @typedef {{resume?: boolean, replace?: boolean, overwrite?: boolean}} How */

  /** @type {(question: string, answer: string, how: How) => void} */
  const offerRetry = (question, answer, how) =>
    refusal.replaceChildren(
      ...note([question], "cd-warning"),
      button(answer, () => run(how)),
    );

  /** @param {How} how */
  const run = async (how) => {
    if (busy || status?.job?.running) return;
    busy = true;
    if (refusal.contains(document.activeElement)) start.focus();
    refusal.replaceChildren();
    const { project } = session.state;
    try {
      await allSaved();
      checkForm();
      await refresh();
      const where = { folder: folder.value, split_like: offer.splitLike(), new_split: offer.isDeclined() };
      const reply = await session.ask("export", { project, ...where, ...how });
      if (reply.question) return offerRetry(reply.question, "Replace it", { replace: true });
      clearOutcome();
      const { result, failure } = await session.unlessOutdated(followJob(reply));
      if (folder.value !== where.folder) return;
      if (failure) toast("The export failed.", "warning");
      else if (result?.unconfirmed) confirmIdentities(result.unconfirmed, () => run(how));
      else if (result?.question) offerRetry(result.question, "Overwrite them", { ...how, overwrite: true });
      else typed = false; // The project now remembers this folder for the goal.
    } catch (error) {
      if (project === session.state.project) refusal.replaceChildren(errorNote(error));
    } finally {
      busy = false;
      refresh();
    }
  };

  const clearOutcome = () => {
    shown = "";
    outcome.replaceChildren();
    sheet.replaceChildren();
  };
  const folderChanged = () => {
    typed = true;
    refusal.replaceChildren();
    refresh();
  };
  folder.oninput = folderChanged;
  const isShown = whenShown(root, refresh);
  session.on("jobs state", refresh);
  session.on("project", () => {
    status = undefined;
    if (!session.reopened) [typed, folder.value] = [false, ""];
    refusal.replaceChildren();
    offer.show(null);
    clearOutcome();
  });
  return { element: root, sheet, folder, splitLike: offer.splitLike };
}
