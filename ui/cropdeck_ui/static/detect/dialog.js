// The Detect dialog: choose a model, try it on the frame on screen, and run it.

import { pickPath } from "../core/browse.js";
import { classColour } from "../core/colours.js";
import { askFirst, button, context2d, counted, div, el, errorNote, note, openDialog, setText } from "../core/dom.js";
import { jobStrip, runJob } from "../core/jobs.js";
import { playhead } from "../core/playhead.js";
import { session } from "../core/session.js";
import { textsOf, toast } from "../core/toast.js";

/** @import {Notice} from "../core/types.js" */

/** @typedef {{xyxy: import("../core/types.js").Corners, classId: number, name: string, confidence: number}} Found */

const [WIDTH, HEIGHT] = [560, 400];
const CAPTION_HEIGHT = 14;

const trialCanvas = el("canvas", { role: "img", ariaLabel: "The frame on screen" });

/**
 * @param {import("../core/types.js").View | null} view
 * @param {Found[]} boxes
 */
function paintTrial(view, boxes) {
  const stretch = view?.stretch ?? [1, 1];
  const scale = view?.picture ? Math.min(WIDTH / view.width / stretch[0], HEIGHT / view.height / stretch[1]) : 0;
  [trialCanvas.width, trialCanvas.height] = [WIDTH * devicePixelRatio, HEIGHT * devicePixelRatio];
  if (!view?.picture) return;
  const pen = context2d(trialCanvas);
  const [width, height] = [view.width * scale * stretch[0], view.height * scale * stretch[1]];
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.translate((WIDTH - width) / 2, (HEIGHT - height) / 2);
  pen.drawImage(view.picture, 0, 0, width, height);
  Object.assign(pen, { lineWidth: 2, font: "11px sans-serif", textBaseline: "top" });
  // The surest box is drawn last, so that its caption can be read.
  for (const { xyxy, classId, name, confidence } of [...boxes].sort((a, b) => a.confidence - b.confidence)) {
    const [x1, y1, x2, y2] = xyxy.map((value, at) => value * scale * stretch[at % 2]);
    const caption = `${name} ${confidence.toFixed(2)}`;
    const length = pen.measureText(caption).width + 4;
    const [left, top] = [Math.min(x1 - 1, width - length), Math.max(y1 - CAPTION_HEIGHT, 0)];
    pen.strokeStyle = pen.fillStyle = classColour(classId);
    pen.strokeRect(x1, y1, x2 - x1, y2 - y1);
    pen.fillRect(left, top, length, CAPTION_HEIGHT);
    pen.fillStyle = "#000";
    pen.fillText(caption, left + 2, top + 2);
  }
}

/**
 * Such as "person 4, car 1".
 * @param {Found[]} boxes
 */
function countByClass(boxes) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const { name } of boxes) counts.set(name, (counts.get(name) ?? 0) + 1);
  return [...counts]
    .sort((a, b) => b[1] - a[1])
    .map(([name, count]) => `${name} ${count}`)
    .join(", ");
}

const DETECTING = "Detecting";
// The browser remembers it, and never the project: that may come from anyone, and a .pt file can run code.
const LAST_MODEL = "cropdeck-detector";
const MAIN_FIELDS = { confidence: "auto", classes: "all", every_nth: "1", first_frame: "0", last_frame: "the end" };
const MORE_FIELDS = { image_size: "auto", batch_size: "auto" };
const HELP =
  "A YOLO model's .onnx or .pt file, or a transformers detector's folder or name on the Hugging Face Hub, " +
  "such as facebook/detr-resnet-50. A .pt file can run code, so choose only one that you trust.";

/** @type {HTMLDialogElement | null} */
let dialog = null;
let isWorking = false;
/** @type {number | undefined} */
let shownFrame;

const model = el("input", { className: "cd-text", placeholder: "best.pt", spellcheck: false });
model.value = localStorage.getItem(LAST_MODEL) ?? "";
const fields = Object.fromEntries(
  Object.entries({ ...MAIN_FIELDS, ...MORE_FIELDS }).map(([name, placeholder]) => [
    name,
    el("input", { className: "cd-text", placeholder }),
  ]),
);
const scope = el("select", { className: "cd-select" });
const slider = el("input", { type: "range", ariaLabel: "The frame to try on" });
slider.oninput = () => playhead.seek(slider.valueAsNumber);
const [found, notes, jobs] = [el("p", { role: "status" }), div(""), jobStrip()];
const buttons = {
  leave: button("Keep editing", () => dialog?.close(), { title: "This goes on meanwhile" }),
  trial: button("Try on this frame", () => attempt(tryOnFrame)),
  run: button("Detect", () => attempt(detect), { className: "cd-button cd-primary" }),
};

export async function openDetect() {
  const [options, bare] = await Promise.all([session.ask("detect_form"), session.ask("bare_videos")]);
  if (dialog?.open) return;
  /** @param {object} some */
  const rows = (some) =>
    Object.keys(some).map((name) => el("label", { title: options[name].help }, options[name].label, fields[name]));
  const choices = scopes(bare.videos);
  scope.replaceChildren(...choices.map(([label, ids]) => el("option", { value: JSON.stringify(ids) }, label)));
  const browse = button("Browse…", async () => {
    model.value = await pickPath(model.value);
    forgetTrial();
  });
  const more = el("details", { className: "cd-fold" }, el("summary", {}, "More"), ...rows(MORE_FIELDS));
  more.open = Object.keys(MORE_FIELDS).some((name) => fields[name].value);
  const body = div(
    "cd-detect-body",
    div("cd-detect-model", el("label", {}, "Model", model), browse, el("p", { className: "cd-hint" }, HELP)),
    div("cd-detect-fields", el("label", { hidden: choices.length < 2 }, "Videos", scope), ...rows(MAIN_FIELDS), more),
    div("", trialCanvas, slider, found),
  );
  const footer = div("cd-bar cd-footer cd-answers", jobs, div("cd-spacer"), ...Object.values(buttons));
  dialog = Object.assign(openDialog("Detect", body, notes, footer), { id: "cd-detect" });
  dialog.classList.add("cd-wide-dialog");
  body.oninput = ({ target }) => {
    if ([model, fields.confidence, fields.classes, fields.image_size].some((field) => field === target)) forgetTrial();
  };
  body.onkeydown = ({ key, target, repeat }) => {
    if (key === "Enter" && target instanceof HTMLInputElement && !repeat) buttons.trial.click();
  };
  Object.assign(slider, { max: playhead.video.frames - 1, value: playhead.frame });
  forgetTrial();
  paint();
  model.focus();
}

/**
 * The different sets of videos that there are to choose from.
 * @param {number[]} bare
 * @returns {[string, number[]][]}
 */
function scopes(bare) {
  const all = session.state.videos.flatMap(({ removed }, id) => (removed ? [] : [id]));
  /** @type {[string, number[]][]} */
  const choices = [["This video", [playhead.videoId]]];
  const isOwnChoice = bare.length < all.length && bare.some((id) => id !== playhead.videoId);
  if (isOwnChoice) choices.push([`${counted(bare.length, "video")} with no boxes`, bare]);
  if (all.length > 1) choices.push([`All ${counted(all.length, "video")}`, all]);
  return choices;
}

function forgetTrial() {
  shownFrame = playhead.view?.frame;
  paintTrial(playhead.view, []);
  setText(found, `Frame ${playhead.view?.frame ?? playhead.frame}. Trying changes nothing.`);
  notes.replaceChildren();
}

const chosen = () => ({
  model: model.value,
  settings: Object.fromEntries(Object.entries(fields).map(([name, { value }]) => [name, value])),
});

/** @param {() => Promise<void>} work */
async function attempt(work) {
  if (buttons.run.ariaDisabled === "true") return;
  isWorking = true;
  notes.replaceChildren();
  paint();
  try {
    const { download } = await session.ask("check_model", { model: model.value });
    const text = `${model.value.trim()} is not on this machine. It would be downloaded from the Hugging Face Hub.`;
    if (download && !(await askFirst("Download the model?", text, "Download"))) return;
    localStorage.setItem(LAST_MODEL, model.value);
    await work();
  } catch (error) {
    if (dialog?.open) notes.replaceChildren(errorNote(error));
    else session.report(error);
  } finally {
    isWorking = false;
    paint();
  }
}

async function tryOnFrame() {
  const [asked, { video, frame }] = [chosen(), playhead.view ?? { video: playhead.videoId, frame: playhead.frame }];
  const result = await runJob("try_detector", { ...asked, video, frame });
  const { view } = playhead;
  if (!result || view?.video !== video || view.frame !== frame) return;
  if (JSON.stringify(asked) !== JSON.stringify(chosen())) return;
  paintTrial(view, result.boxes);
  const count = counted(result.boxes.length, "box");
  setText(found, `Frame ${frame}: ${count}${result.boxes.length ? ` (${countByClass(result.boxes)})` : ""}.`);
  notes.replaceChildren(...note(result.warnings, "cd-warning"));
}

async function detect() {
  /** @type {{notices: Notice[]} | null} */
  const result = await runJob("detect", { ...chosen(), videos: JSON.parse(scope.value) });
  if (!result) return toast("Cancelled. Nothing was changed. The same run goes on from here.");
  const warnings = textsOf(result.notices, "warning");
  const isEmpty = result.notices.some(({ code }) => code === "nothing_detected");
  if (isEmpty && dialog?.open) return notes.replaceChildren(...note(warnings, "cd-warning"));
  dialog?.close();
  if (warnings.length) toast(warnings.join(" "), "warning");
  if (result.notices.some(({ code }) => code === "detected")) toast(textsOf(result.notices, "info").join(" "));
}

function paint() {
  if (!dialog?.open) return;
  const isRunning = session.jobs.some(({ kind, running }) => running && kind === DETECTING);
  buttons.leave.hidden = !isRunning;
  // A disabled button would drop the keyboard's focus.
  for (const element of [buttons.trial, buttons.run]) element.ariaDisabled = String(isWorking || isRunning);
}

session.on("jobs", paint);
session.on("view", () => dialog?.open && playhead.view?.frame !== shownFrame && forgetTrial());
session.on("project", () => (fields.first_frame.value = fields.last_frame.value = ""));
