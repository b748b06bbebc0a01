// Long work on the server: starting a job, awaiting its result, and the strip that shows what is running.

import { ask, Refusal } from "./api.js";
import { counted, div, el, setText } from "./dom.js";
import { session } from "./session.js";
import { announce } from "./toast.js";

/**
 * @typedef {object} Job
 * @property {string} id
 * @property {string} kind
 * @property {boolean} running
 * @property {boolean} quiet a background job that is not shown yet
 * @property {string} stage
 * @property {number} done
 * @property {number} total 0 if it is not known
 * @property {string} unit
 * @property {number | null} secondsLeft
 * @property {boolean} stopping
 * @property {boolean} cancelled
 * @property {string | null} failure
 * @property {any} [result]
 */

/** The jobs that some code in this page is waiting for, and will report itself. @type {Set<string>} */
const awaited = new Set();

/**
 * Resolves with the job once it has ended and the session has caught up with it. The caller reports a failure.
 * @param {Job} job
 */
export async function followJob(job) {
  awaited.add(job.id);
  do {
    await session.poll();
    job = await ask("wait_for_job", { job: job.id });
  } while (job.running);
  await session.poll();
  return job;
}

/**
 * Call a route that starts a job, and follow it.
 * @param {string} route
 * @param {object} body
 * @returns {Promise<any>} the job's result, or null if it was cancelled. A failure is thrown.
 */
export async function runJob(route, body = {}) {
  // Only Open is meant to end in another project.
  const job = await (route === "open"
    ? ask(route, body).then(followJob)
    : session.unlessOutdated(session.ask(route, body).then(followJob)));
  if (job.failure) throw new Refusal(job.failure);
  return job.cancelled ? null : job.result;
}

/**
 * Wait for the jobs of some kinds, whoever started them.
 * @param {...string} kinds
 * @returns {Promise<boolean>} false if one was cancelled
 */
export async function waitForJobs(...kinds) {
  await session.poll();
  const running = session.jobs.filter((job) => job.running && kinds.includes(job.kind));
  return (await Promise.all(running.map(followJob))).every((job) => !job.cancelled);
}

/** @param {Job} job */
export const cancelJob = (job) =>
  ask("cancel_job", { job: job.id }).then(session.poll, (error) => session.report(error));

/** @param {number} seconds */
const duration = (seconds) => (seconds < 90 ? `${Math.ceil(seconds)} s` : `${Math.round(seconds / 60)} min`);

/**
 * Such as "Cutting: 10 of 907 crops" and ", 5 s left".
 * @param {Job} job
 */
export function describeJob({ kind, stage, done, total, unit, secondsLeft, stopping }) {
  const count = total ? `: ${done.toLocaleString("en")} of ${counted(total, unit)}` : "…";
  const left = stopping ? ", stopping…" : secondsLeft === null ? "" : `, ${duration(secondsLeft)} left`;
  return [(stage || kind) + count.trimEnd(), left];
}

/** @param {Job} first */
function jobRow(first) {
  const [text, time, bar] = [el("span"), el("span"), el("progress", { ariaLabel: first.kind })];
  const cancel = el("button", { className: "cd-button", onclick: () => cancelJob(first) }, "Cancel");
  /** @param {Job} job */
  const update = (job) => {
    const [doing, left] = describeJob(job);
    setText(text, (text.title = doing));
    setText(time, left);
    if (job.total) bar.value = job.done / job.total;
    else bar.removeAttribute("value");
    cancel.disabled = job.stopping;
  };
  return { element: div("cd-job", div("", text, time, bar), cancel), update };
}

/** Every running job, with its progress and Cancel. It is empty while none runs. */
export function jobStrip() {
  const strip = div("cd-jobs");
  /** @type {Map<string, ReturnType<typeof jobRow>>} */
  const rows = new Map();
  const update = () => {
    const running = session.jobs.filter((job) => job.running && !job.quiet && session.online);
    for (const [id, { element }] of rows) {
      if (!running.some((job) => job.id === id) && rows.delete(id)) element.remove();
    }
    for (const job of running) {
      const row = rows.get(job.id) ?? jobRow(job);
      if (!rows.has(job.id)) strip.append(row.element);
      rows.set(job.id, row);
      row.update(job);
    }
  };
  update();
  session.on("jobs connection", update);
  return strip;
}

/** @param {string} job one that has ended */
async function tellNotices(job) {
  const { result } = await ask("wait_for_job", { job });
  if (result?.done || result?.notices?.length) announce(result);
}

const runningIds = () => new Set(session.jobs.filter((job) => job.running && !job.failure).map((job) => job.id));

// After a reload, or in another tab, nobody awaits the job, and its outcome must still be seen.
let watched = runningIds();
session.on("jobs", () => {
  for (const { id, failure, running, quiet } of session.jobs) {
    if (!watched.has(id) || awaited.has(id)) continue;
    if (failure) session.report(new Error(failure));
    else if (!running && !quiet) tellNotices(id).catch((error) => session.report(error));
  }
  watched = runningIds();
});
