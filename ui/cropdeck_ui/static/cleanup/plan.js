// What Clean up would do, and doing it. The work goes on while its dialog is closed.

import { latestOnly } from "../core/api.js";
import { allSaved, startCommand } from "../core/commands.js";
import { runJob, waitForJobs } from "../core/jobs.js";
import { session } from "../core/session.js";
import { runAnalysis } from "./analysis.js";

/** @import {Notice} from "../core/types.js" */
/** @import {Tile} from "../review/thumbnails.js" */

/** @typedef {{name: string, label: string, count: number, text: string, examples: (Tile | null)[][]}} Fix */
/** @typedef {{fixes: Fix[], notices: Notice[], revision: number, model: string}} Preview */

const PREVIEWING = "Previewing Clean up";
const CLEANING = "Cleaning up";

const initial = () => ({
  stage: /** @type {"idle" | "looking" | "ready" | "cleaning" | "done"} */ ("idle"),
  /** The last one, which stays on screen while the next is made. */
  preview: /** @type {Preview | null} */ (null),
  /** The names of the fixes that are not ticked. */
  skip: /** @type {Set<string>} */ (new Set()),
  /** A model that was asked for for the next preview; "" for none. */
  model: /** @type {string | undefined} */ (undefined),
  problem: "",
});

/** The session emits "cleanup" when this changes. */
export const plan = initial();

/** @param {Partial<typeof plan>} changes */
function update(changes) {
  Object.assign(plan, changes);
  session.emit("cleanup");
}
session.on("project", () => update(initial()));

export const isStale = () => plan.preview?.revision !== session.state.revision;
export const isWorking = () => plan.stage === "looking" || plan.stage === "cleaning";
export const plannedFixes = () => plan.preview?.fixes.filter(({ count }) => count) ?? [];

let outdated = false;

const makePreview = latestOnly(async () => {
  const [{ project }, { model }] = [session.state, plan];
  plan.model = undefined;
  /** @param {Partial<typeof plan>} changes */
  const finish = (changes) => project === session.state.project && !outdated && update(changes);
  outdated = false;
  try {
    await allSaved();
    // After a reload, or from another tab, some of this may be under way already.
    const analysed = (await waitForJobs(CLEANING, PREVIEWING)) && (await runAnalysis({ model }));
    const found = analysed && (await runJob("clean_up_preview", { project, skip: [...plan.skip] }));
    if (!analysed || !found) return void finish({ stage: "idle", problem: "Cancelled. Nothing was changed." });
    const notices = [...analysed.notices, ...found.notices];
    finish({ stage: "ready", preview: { ...found, notices, model: analysed.model } });
  } catch (error) {
    finish({ stage: "idle", problem: /** @type {Error} */ (error).message });
  }
});

/** @param {Partial<typeof plan>} changes */
export function preview(changes = {}) {
  outdated = true;
  update({ stage: "looking", problem: "", ...changes });
  makePreview();
}

/** Do what the preview shows. If the project has changed since, there is a new preview instead. */
export async function cleanUp() {
  const { project } = session.state;
  update({ stage: "cleaning", problem: "" });
  await session.poll();
  if (project !== session.state.project) return;
  if (isStale()) return preview({ problem: "The project was edited meanwhile, so nothing was done. Check again." });
  const outcome = await startCommand(CLEANING, "clean_up", { skip: [...plan.skip] });
  if (project === session.state.project) update({ stage: outcome ? "done" : "ready" });
}
