// The spot check: its standing in the Export tab, and the dialog in which the wrong samples are marked.

import { keyName } from "../core/actions.js";
import { allSaved } from "../core/commands.js";
import { button, counted, div, el, setText } from "../core/dom.js";
import { hasKeys, showTab } from "../core/focus.js";
import { runJob } from "../core/jobs.js";
import { playhead } from "../core/playhead.js";
import { refresher, session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { Card } from "../questions/card.js";
import { openInEdit } from "../review/thumbnails.js";
import { sampleCell } from "./spot-check-cell.js";

/** @import {Sample} from "./spot-check-cell.js" */

/**
 * @typedef {object} Screen
 * @property {string} key
 * @property {"crop" | "clip" | "frame"} unit
 * @property {number} at
 * @property {number} screens
 * @property {[number, number]} grid its columns and rows
 * @property {object | null} crop the crop settings that its tiles need
 * @property {string[]} labels of the whole sample, the commonest first
 * @property {Sample[][]} rows
 * @property {Sample[][]} upcoming
 * @property {number[]} wrong the marked samples of all screens
 * @property {string | null} result after the last screen, when `rows` has the marked samples
 */

/** @typedef {{code: string, text: string}} Notice */

const [TILE_SIZE, FRAME_SIDE] = [140, 1024];
const QUESTIONS = {
  crop: "Mark each crop that has the wrong label, or does not show one object well",
  clip: "Mark each clip that has the wrong label, or loses its object",
  frame: "Mark each frame on which a box is missing, misplaced or wrongly labelled",
};
const RETURN_KEY = "Shift+K";

/** @type {Screen | null} */
let screen = null;
/** The samples on screen, with their elements. @type {{sample: Sample, element: HTMLElement}[][]} */
let cells = [];
/** The number of the sample that the keys act on. */
let cursor = -1;
/** Marks are sent one after another, so that the last one wins. @type {Promise<unknown>} */
let sent = Promise.resolve();

/** @type {Card<never>} */
const card = new Card({ isPainted: (grid) => !grid.querySelector("canvas[data-state=loading]"), afterAction() {} });

const tally = div("cd-hint");
const mend = card.control("Open in Edit", ["E"], () => openSample(cursor));
const back = card.control("Back", ["Backspace", "PageUp"], () => turn(-1));
const next = card.answerControl("Next", ["Enter", "PageDown"], () => turn(1));
const done = card.control("Done", ["Enter"], () => card.dialog?.close());
for (const element of [next, done]) element.classList.add("cd-primary");
const footer = div("cd-bar cd-footer cd-answers", mend, tally, div("cd-spacer"), back, next, done);

async function start() {
  await allSaved();
  if (await runJob("start_spot_check")) await open();
}

async function open() {
  await sent;
  await refresh();
  if (card.isOpen) return;
  if (!screen)
    return toast("The spot check was begun with other settings. Put them back, or start a new one.", "warning");
  wayBack.remove();
  // The focus comes back here. On the button, one Enter too many would start again and drop the marks.
  standing.focus();
  const dialog = card.open("Spot check", "cd-spot-check", card.element, footer);
  dialog.addEventListener("keydown", onKey);
  dialog.addEventListener("close", refresh);
  paint(screen);
}

/** @param {Screen} shown */
function paint(shown) {
  const { unit, at, screens, grid, rows, result, labels, wrong } = shown;
  Object.assign(card.crops.thumbnails, { crop: shown.crop, outlined: !shown.crop });
  card.crops.thumbnails.setSize(TILE_SIZE);
  if (unit === "frame") card.crops.thumbnails.side = FRAME_SIDE;
  cells = rows.map((row) =>
    row.map((sample) => {
      const element = sampleCell(sample, labels, card.crops);
      element.onclick = () => press(sample.number);
      return { sample, element };
    }),
  );
  const sheet = div("cd-side", ...cells.map((row) => div("", ...row.map(({ element }) => element))));
  Object.assign(sheet, { role: "listbox", ariaLabel: "The sample", ariaMultiSelectable: "true" });
  sheet.style.cssText = `--columns: ${grid[0]}; --rows: ${grid[1]}`;

  const keys = unit === "frame" ? "Click it, or press Space." : `Click a ${unit}, or use the arrows and Space.`;
  const plainBoxes = unit === "frame" ? ` A box without a caption is “${labels[0]}”.` : "";
  const advice = wrong.length
    ? `Open a marked ${unit} to mend its cause. The figure stays as it is until you check again.`
    : "";
  const text = result ? `The next export puts this in the dataset's card. ${advice}` : keys + plainBoxes;
  card.show(
    [el("h3", {}, result ?? QUESTIONS[unit]), el("p", { className: "cd-question-text" }, text), sheet],
    shown.upcoming.flat().flatMap((sample) => sample.tiles),
  );
  setText(next.children[0], at === screens - 1 ? "Finish" : "Next");
  [next.hidden, done.hidden, back.disabled, mend.disabled] = [Boolean(result), !result, at === 0, !rows.length];
  if (!cellOf(cursor)) cursor = rows[0]?.[0].number ?? -1;
  paintMarks(shown);
}

/** @param {Screen} shown */
function paintMarks({ at, screens, wrong, result }) {
  for (const { sample, element } of cells.flat()) {
    element.ariaSelected = String(wrong.includes(sample.number));
    element.classList.toggle("cd-cursor", sample.number === cursor);
  }
  setText(tally, result ? "" : `Screen ${at + 1} of ${screens} · ${wrong.length} marked`);
}

/** @param {number} number */
const cellOf = (number) => cells.flat().find(({ sample }) => sample.number === number);

/** @param {HTMLElement} element */
const isSeen = (element) => !element.querySelector("canvas:not([data-state=ready])");

/**
 * Mark a sample or take its mark off. Beside the result, open it.
 * @param {number} number
 */
function press(number) {
  const cell = cellOf(number);
  if (!screen || !cell) return;
  cursor = number;
  if (screen.result) return void card.act(() => openSample(number));
  if (isSeen(cell.element)) {
    const { wrong } = screen;
    screen.wrong = wrong.includes(number) ? wrong.filter((other) => other !== number) : [...wrong, number];
    send(screen, 0);
  }
  paintMarks(screen);
}

/**
 * @param {Screen} shown
 * @param {-1 | 0 | 1} step
 */
function send({ key, at, wrong }, step) {
  const unreadable = cells.flat().flatMap(({ sample, element }) => (isSeen(element) ? [] : [sample.number]));
  sent = sent.then(async () => {
    try {
      const reply = await session.ask("mark_spot_check", { key, at, wrong, unreadable, step });
      if (step) paint((screen = reply.screen));
    } catch (error) {
      session.report(error);
      // What is on screen must be what the server has noted.
      ({ screen } = await session.ask("spot_check_screen").catch(() => ({ screen: null })));
      if (screen) paint(screen);
      else card.dialog?.close();
    }
  });
  return sent;
}

/** @param {-1 | 1} step */
async function turn(step) {
  if (!screen) return;
  const turned = send(screen, step);
  cells = []; // A mark that came now would be for the screen that is going.
  await turned;
  await session.poll();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const key = keyName(event);
  const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -1, ArrowDown: 1 }[key];
  if (!screen || !cellOf(cursor) || !(move || (key === "Space" && event.target === card.dialog))) return;
  event.preventDefault();
  if (!move) return void (event.repeat || press(cursor));
  const rows = screen.rows.map((row) => row.map((sample) => sample.number));
  const [all, row] = [rows.flat(), rows.findIndex((numbers) => numbers.includes(cursor))];
  const [column, beyond] = [rows[row].indexOf(cursor), rows[row + move]];
  const isSideways = key === "ArrowLeft" || key === "ArrowRight";
  cursor = (isSideways ? all[all.indexOf(cursor) + move] : (beyond?.[column] ?? beyond?.at(-1))) ?? cursor;
  card.dialog?.focus();
  cellOf(cursor)?.element.scrollIntoView({ block: "nearest" });
  paintMarks(screen);
}

const wayBack = button("Back to the spot check", comeBack, { id: "cd-spot-check-return" });
wayBack.classList.add("cd-primary");
wayBack.append(el("kbd", { ariaHidden: "true" }, RETURN_KEY));
addEventListener("keydown", (event) => keyName(event) === RETURN_KEY && hasKeys(wayBack) && comeBack());
session.on("project", () => wayBack.remove());

/** @param {number} number */
async function openSample(number) {
  const tile = cellOf(number)?.sample.tiles[0];
  if (!tile) return;
  cursor = number;
  card.dialog?.close();
  document.querySelector(".cd-editor > .cd-tools > .cd-spacer")?.after(wayBack);
  if (screen?.unit !== "frame") return openInEdit(tile);
  showTab("Edit");
  await playhead.seek(tile.frame, tile.video);
}

function comeBack() {
  wayBack.remove();
  showTab("Export");
  return open();
}

/** Go on with the spot check that is under way, or start one. */
export function goToSpotCheck() {
  showTab("Export");
  refresh()
    .then(() => (screen && !screen.result ? open() : start()))
    .catch((error) => session.report(error));
}

const standing = el("p", { role: "status", tabIndex: -1 });
const resume = button("", open);
const begin = button("", () => start().catch((error) => session.report(error)));

/** The spot check's place in the Export tab. */
export const spotCheckBar = el("div", { id: "cd-spot-check-bar", hidden: true }, standing, resume, begin);

/** What the saved result says of the dataset as it is now. @type {Notice | null} */
let notice = null;

const refresh = refresher(async () => {
  const reply = await session.ask("spot_check_screen");
  if (!card.isOpen) screen = reply.screen;
  const isUnderWay = Boolean(screen && !screen.result);
  const isChecked = notice?.code === "spot_check";
  setText(standing, notice?.text ?? "Look at a random sample, to learn how much of this dataset is wrong.");
  spotCheckBar.className = `cd-note ${notice?.code === "spot_check_stale" ? "cd-warning" : ""}`;
  setText(begin, isUnderWay ? "Start again" : isChecked ? "Check again" : "Spot check");
  resume.hidden = !screen || !(isUnderWay || screen.wrong.length);
  if (!screen) return;
  const marked = counted(screen.wrong.length, `marked ${screen.unit}`);
  setText(resume, isUnderWay ? `Continue at screen ${screen.at + 1} of ${screen.screens}` : `Show ${marked}`);
});

/** @param {{samples?: number, spotCheck?: Notice | null}} plan a plan with no samples has nothing to check */
export async function showSpotCheck(plan) {
  notice = plan.spotCheck ?? null;
  await refresh();
  spotCheckBar.hidden = !plan.samples;
}
