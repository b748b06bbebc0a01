// The Open panel's fields: paths that can be typed, browsed to or uploaded, and the options.

import { ask } from "../core/api.js";
import { pickPath } from "../core/browse.js";
import { button, div, el } from "../core/dom.js";

/**
 * @typedef {{name: string, label: string, help: string, kind: string, choices: string[]}} Option
 * @typedef {(work: (say: (text: string) => void) => Promise<void>) => Promise<void>} WhileBusy
 */

/**
 * Send files to the server. Only XMLHttpRequest reports an upload's progress.
 * @param {File[]} files
 * @param {(text: string) => void} say
 * @param {AbortSignal} signal
 * @returns {Promise<string>} the path of the file, or of the folder of several
 */
async function upload(files, say, signal) {
  const [body, request] = [new FormData(), new XMLHttpRequest()];
  for (const file of files) body.append("files", file);
  say("Uploading…");
  request.upload.onprogress = ({ loaded, total }) => say(`Uploading: ${Math.floor((100 * loaded) / total)}%`);
  request.responseType = "json";
  request.open("POST", new URL("gradio_api/upload", document.baseURI));
  signal.onabort = () => request.abort();
  request.send(body);
  await new Promise((ended) => (request.onloadend = ended));
  if (request.status !== 200) throw new Error(request.response?.detail ?? "The upload did not finish. Try it again.");
  const { path } = await ask("uploaded", { files: request.response });
  say("");
  return path;
}

/**
 * @param {string} label
 * @param {"source" | "labels" | "predictions"} name
 * @param {WhileBusy} whileBusy
 * @param {AbortSignal} closed stops an upload
 */
export function pathField(label, name, whileBusy, closed) {
  const input = el("input", { className: "cd-text", placeholder: "A path on this machine" });
  /** @param {string} path */
  const choose = (path) => {
    if (path === input.value) return;
    input.value = path;
    for (const type of ["input", "change"]) input.dispatchEvent(new Event(type, { bubbles: true }));
  };
  const chooseFiles = () => {
    const chooser = el("input", { type: "file", multiple: name === "labels" });
    chooser.onchange = () => whileBusy(async (say) => choose(await upload([...(chooser.files ?? [])], say, closed)));
    chooser.click();
  };
  const browse = button("Browse…", async () => choose(await pickPath(input.value)), { id: `cd-browse-${name}` });
  const send = button("Upload…", chooseFiles, { id: `cd-upload-${name}` });
  return { input, row: div("cd-path-field", el("label", { id: `cd-${name}` }, label, input), browse, send) };
}

/** @param {Option} option */
function optionField({ name, label, help, kind, choices }) {
  const input =
    kind === "choice"
      ? el("select", { className: "cd-select" }, ...["", ...choices].map((choice) => el("option", {}, choice)))
      : el("input", kind === "flag" ? { type: "checkbox" } : { className: "cd-text" });
  const value = () => (kind === "flag" ? /** @type {HTMLInputElement} */ (input).checked : input.value.trim());
  const row = el("label", { id: `cd-open-${name}` }, el("span", {}, label), input, div("cd-hint", help));
  return { name, label, value, row, input };
}

/**
 * Options that fold away. The title names those that are set, so none acts unseen.
 * @param {string} title
 * @param {Option[]} options
 */
export function optionGroup(title, options) {
  const fields = options.map(optionField);
  const inUse = el("span", { className: "cd-in-use" });
  const element = el("details", {}, el("summary", {}, title, inUse), ...fields.map(({ row }) => row));
  const given = () => fields.filter(({ value }) => value());
  const update = () => {
    const named = given().map(({ label, value }) => (value() === true ? label : `${label} ${value()}`));
    inUse.textContent = named.join(", ");
  };
  element.oninput = update;
  /** @type {(name: string, value: string) => void} */
  const set = (name, value) => {
    for (const field of fields) if (field.name === name) field.input.value = value;
    update();
  };
  return { element, update, set, values: () => given().map(({ name, value }) => [name, value()]) };
}
