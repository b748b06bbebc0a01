// Edits on their way to the project file: sent one at a time, in order, and called saved only on the server's word.

import { ask, ServerGone } from "./api.js";
import { session } from "./session.js";

/** The session emits "saving" when this changes. */
export const saving = { pending: 0, failure: /** @type {string | null} */ (null) };

/** @type {Promise<unknown>} */
let queue = Promise.resolve();
/** From a revision to the one that this page's own edit made of it. @type {Map<number, number>} */
const ownSuccessors = new Map();
session.on("project", () => ownSuccessors.clear());

/**
 * Send an edit.
 * @param {string} name a method of `project.edit`, or "undo" or "redo"
 * @param {object} values its arguments
 * @param {number} seen the revision that the user was looking at; the server refuses to replace later changes
 * @param {string} route one that works out some of the arguments on the server
 * @returns {Promise<{result: any} | null>} null if it was not saved
 */
export function command(name, values = {}, seen = session.state.revision, route = "command") {
  const { project } = session.state;
  saving.pending++;
  session.emit("saving");
  const sent = queue.then(async () => {
    // This page's own edits since then are no surprise to its user.
    while (ownSuccessors.has(seen)) seen = /** @type {number} */ (ownSuccessors.get(seen));
    try {
      const reply = await ask(route, { project, name, arguments: values, seen });
      if (reply.state.revision === reply.before + 1) ownSuccessors.set(reply.before, reply.state.revision);
      saving.failure = null;
      session.accept(reply.state);
      return { result: reply.result };
    } catch (error) {
      const gone = error instanceof ServerGone;
      saving.failure = gone
        ? "The server did not confirm the last edit. Check it when the server is back."
        : /** @type {Error} */ (error).message;
      if (gone) session.report(error);
      session.poll();
      return null;
    } finally {
      saving.pending--;
      session.emit("saving");
    }
  });
  queue = sent;
  return sent;
}

/** Resolves when every edit so far has its answer. */
export const allSaved = () => queue;

addEventListener("beforeunload", (event) => {
  if (saving.pending) event.preventDefault();
});
