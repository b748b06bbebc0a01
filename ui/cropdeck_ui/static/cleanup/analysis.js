// Describing the crops' appearance on the server: when something needs it, and from then on after every edit.

import { runJob, waitForJobs } from "../core/jobs.js";
import { session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { tool } from "../editor/tool.js";

const ANALYSING = "Analysing";
const PAUSE_MS = 2000;

/** The session emits "analysis" when a job of this kind has ended, whoever started it. */
let lastEnded = "";
/** The revision that was last analysed, or null while nothing has needed it. @type {number | null} */
let analysed = null;
/** @type {Promise<boolean> | null} */
let running = null;
let timer = 0;

/**
 * @param {{model?: string, quiet?: boolean}} options `model` is as the user typed it; without it, it stays as it is
 * @returns {Promise<{notices: import("../core/types.js").Notice[], model: string} | null>} null if it was cancelled
 */
export async function runAnalysis(options = {}) {
  const { project } = session.state;
  analysed = null;
  if (!(await waitForJobs(ANALYSING)) || project !== session.state.project) return null;
  const { revision } = session.state;
  const result = await runJob("analyze", options);
  if (result) analysed = revision;
  updateAfterPause();
  return result;
}

/**
 * As `runAnalysis`, but callers that overlap share one job, and a failure is shown in the page.
 * @param {{quiet?: boolean}} options
 * @returns {Promise<boolean>} whether it ran to its end
 */
export const analyze = (options = {}) =>
  (running ??= runAnalysis(options)
    .catch((error) => session.report(error))
    .then(Boolean)
    .finally(() => (running = null)));

/**
 * Analyse the crops if that is still to do, and say so.
 * @param {string} next what happens afterwards
 * @returns {Promise<boolean>} whether they are analysed
 */
export async function analyzeFirst(next) {
  if ((await session.ask("is_analyzed")).analyzed) return true;
  toast(`Analysing the crops first. ${next}`);
  const ended = await analyze();
  if (!ended) toast("The analysis did not finish, so the order stays.", "warning");
  return ended;
}

function updateAfterPause() {
  clearTimeout(timer);
  timer = setTimeout(() => {
    if (analysed === null || analysed === session.state.revision) return;
    const busy = session.playing || tool.abort || !session.online || session.jobs.some((job) => job.running);
    if (busy) updateAfterPause();
    else analyze({ quiet: true });
  }, PAUSE_MS);
}

session.on("state seek", updateAfterPause);
session.on("project", () => (analysed = null));
session.on("jobs", () => {
  const ended = session.jobs.filter((job) => job.kind === ANALYSING && !job.running).at(-1)?.id ?? lastEnded;
  if (ended === lastEnded) return;
  lastEnded = ended;
  session.emit("analysis");
});
