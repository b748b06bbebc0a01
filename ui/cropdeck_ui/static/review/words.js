// The model that compares crops with words: choosing it, agreeing to its download, and the jobs that run it.

import { askFirst, button, div, el, openDialog } from "../core/dom.js";
import { cancelJob, followJob, runJob, waitForJobs } from "../core/jobs.js";
import { session } from "../core/session.js";
import { announce } from "../core/toast.js";

const [READING, EMBEDDING] = ["Reading the words", "Embedding"];
const HELP =
  "Any CLIP or SigLIP model of transformers serves. Give its folder, or its name on the Hugging Face Hub. " +
  "The project keeps to it.";

export const embeddingJob = () => session.jobs.find(({ kind, running }) => running && kind === EMBEDDING);

/**
 * Have the model read a phrase, or a label's descriptions, and start embedding the tracks. A failure is thrown.
 * @param {{text: string} | {attribute: string | null}} words
 * @param {string} [named] a model in place of the project's
 * @returns {Promise<boolean>} false if the user declined the download, or cancelled
 */
export async function readWords(words, named) {
  const { project } = session.state;
  await waitForJobs(READING);
  const { model, download, size } = await session.ask("words_model", { model: named });
  const text =
    `Words need a model. ${model} is not on this machine. It would be downloaded from the Hugging Face Hub` +
    `${size ? `, and takes ${size}` : ""}. Your footage stays here.`;
  if (download && !(await askFirst("Download the model?", text, "Download"))) return false;
  if (!(await runJob("read_words", { ...words, model: download ? model : named }))) return false;
  const earlier = embeddingJob();
  if (earlier && named) await cancelJob(earlier).then(() => followJob(earlier));
  if (project !== session.state.project) return false;
  if (!embeddingJob()) await startEmbedding();
  return true;
}

async function startEmbedding() {
  followJob(await session.ask("embed_tracks")).then(
    ({ failure, result }) =>
      failure ? session.report(new Error(failure)) : result?.notices.length && announce(result),
    (error) => session.report(error),
  );
  await session.poll();
}

/**
 * Resolves when the job has ended, or has embedded this many crops.
 * @param {number} crops
 */
export async function embeddedAtLeast(crops) {
  while ((embeddingJob()?.done ?? Infinity) < crops)
    await new Promise((polled) => session.addEventListener("jobs", polled, { once: true }));
}

/** @param {(model: string) => unknown} use */
export const modelButton = (use) =>
  button("Model…", () => chooseModel(use).catch((error) => session.report(error)), {
    title: "Choose the model that compares crops with words",
  });

/** @param {(model: string) => unknown} use */
async function chooseModel(use) {
  const input = el("input", { className: "cd-text", ariaLabel: "Model", spellcheck: false, required: true });
  // If the project's model cannot be used, another can still be named.
  input.value = (await session.unlessOutdated(session.ask("words_model").catch(() => null)))?.model ?? "";
  const submit = el("button", { className: "cd-button cd-primary" }, "Use");
  const form = el("form", { method: "dialog", onsubmit: () => use(input.value.trim()) }, div("cd-bar", input, submit));
  openDialog("The model for words", el("p", {}, HELP), form);
  input.select();
}
