// Edits on their way to the project file. They are sent one at a time, and count as saved once the server says so.

import { ask, Refusal, ServerGone } from "./api.js";
import { runJob } from "./jobs.js";
import { browserTab, session } from "./session.js";
import { announce, toast } from "./toast.js";

/**
 * @typedef {object} Outcome
 * @property {any} result what the Python call returned
 * @property {string | null} done such as "Done: Reject a box"; null if nothing changed
 * @property {import("./types.js").Notice[]} notices
 * @property {{revision: number}} state
 * @property {import("./types.js").Box} [box] the one that was drawn
 */

// A failure stays on screen this long, even if the next edit succeeds.
const FAILURE_SHOWN_MS = 5000;

/**
 * The session emits "saving" when this changes. `waiting` counts the actions that have not had their turn. `failure`
 * is set only when an edit could not be written or may be lost. A refusal changes nothing, so all is still saved.
 */
export const saving = { waiting: 0, pending: 0, failure: /** @type {string | null} */ (null) };

/** @param {1 | -1} change */
export function setWaiting(change) {
  saving.waiting += change;
  session.emit("saving");
}

/** For each edit of this page, the revision before it and the one after it. @type {Map<number, number>} */
const ownSuccessors = new Map();
session.on("project", () => ownSuccessors.clear());
let [failedAt, clearTimer] = [0, 0];
/** @type {string | null} */
let intendedProject = null;

/**
 * Run an action that had to wait. If another project was opened meanwhile, the server refuses its edits.
 * @param {string} project
 * @param {() => unknown} run
 */
export function meantFor(project, run) {
  intendedProject = project;
  try {
    return run();
  } finally {
    intendedProject = null;
  }
}

function clearFailureOnceRead() {
  const left = failedAt + FAILURE_SHOWN_MS - performance.now();
  clearTimeout(clearTimer);
  if (!saving.failure) return;
  if (left > 0) clearTimer = setTimeout(clearFailureOnceRead, left);
  else saving.failure = null;
  session.emit("saving");
}

/**
 * The text to confirm, if the edit changed nothing because it needs the user's agreement first.
 * @param {Outcome | null} outcome
 */
export const confirmationOf = (outcome) => outcome?.notices.find(({ code }) => code === "question")?.text;

/**
 * Send an edit, and say in the page what it did, or why it was refused.
 * @param {string} name a method of `project.edit`, or "undo", "redo", "filter" or "renumber"
 * @param {object} values its arguments
 * @param {number} seen the revision that the user was looking at; the server refuses to replace later changes
 * @param {string} route one that works out some of the arguments on the server
 * @returns {Promise<Outcome | null>} null if it was refused or not saved, or if another project is open by now
 */
export function command(name, values = {}, seen = session.state.revision, route = "command") {
  const project = intendedProject ?? session.state.project;
  saving.pending++;
  session.emit("saving");
  const sent = session.editsAnswered.then(async () => {
    // The user has seen their own edits, so only other people's count as conflicts.
    while (ownSuccessors.has(seen)) seen = /** @type {number} */ (ownSuccessors.get(seen));
    try {
      const reply = await ask(route, { project, tab: browserTab, name, arguments: values, seen });
      if (project !== session.state.project) return null;
      if (reply.state.revision === reply.before + 1) ownSuccessors.set(reply.before, reply.state.revision);
      clearFailureOnceRead();
      session.accept(reply.state);
      if (!confirmationOf(reply)) announce(reply);
      return reply;
    } catch (error) {
      const gone = error instanceof ServerGone;
      if (!(error instanceof Refusal)) {
        saving.failure = gone
          ? "The server did not confirm the last edit. Check it when the server is back."
          : /** @type {Error} */ (error).message;
        failedAt = performance.now();
        clearTimeout(clearTimer);
      }
      if (gone || error instanceof Refusal) session.report(error);
      session.poll();
      return null;
    } finally {
      saving.pending--;
      session.emit("saving");
    }
  });
  session.editsAnswered = sent;
  return sent;
}

/**
 * Run a long edit as a job. Other edits go on meanwhile.
 * @param {string} kind what the job is called, such as "Linking"
 * @param {string} name a method of `project.edit`
 * @param {object} values its arguments
 * @returns {Promise<Outcome | null>} null if it was refused or cancelled
 */
export async function startCommand(kind, name, values) {
  const project = intendedProject ?? session.state.project;
  try {
    await session.editsAnswered;
    const outcome = await runJob("start_command", {
      project,
      kind,
      name,
      arguments: values,
      seen: session.state.revision,
    });
    if (outcome) announce(outcome);
    else toast(`${kind} was cancelled. Nothing was changed.`);
    return outcome;
  } catch (error) {
    session.report(error);
    return null;
  }
}

/**
 * Ask an edit that takes `preview` what it would do. It changes nothing, and says nothing in the page.
 * @param {string} name
 * @param {object} values
 * @returns {Promise<Outcome>}
 */
export function previewCommand(name, values) {
  return session.ask("command", { name, arguments: { ...values, preview: true }, seen: session.state.revision });
}

/**
 * Make later edits wait for a job of this page that is about to save.
 * @param {Promise<{before: number, state: {revision: number}} | null>} outcome
 */
export function waitInTurn(outcome) {
  session.editsAnswered = session.editsAnswered.then(async () => {
    const reply = await outcome;
    if (reply && reply.state.revision === reply.before + 1) ownSuccessors.set(reply.before, reply.state.revision);
  });
}

export const isSaving = () => saving.waiting + saving.pending > 0;

/** Resolves when no edit is left, sent or still waiting. */
export async function allSaved() {
  while (isSaving()) await new Promise((changed) => session.addEventListener("saving", changed, { once: true }));
}

addEventListener("beforeunload", (event) => {
  if (isSaving()) event.preventDefault();
});
