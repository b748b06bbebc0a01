// The list of the project's videos.

import { perform } from "../core/actions.js";
import { pickPath } from "../core/browse.js";
import { allSaved } from "../core/commands.js";
import { button, counted, div, el, setText } from "../core/dom.js";
import { showTab } from "../core/focus.js";
import { menu } from "../core/menu.js";
import { playhead } from "../core/playhead.js";
import { refresher, session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { showOpenPanel } from "../open/panel.js";
import { clockTime } from "../timeline/clock.js";

/**
 * @typedef {object} VideoRow
 * @property {number} id
 * @property {string} name
 * @property {string} path
 * @property {number} width
 * @property {number} height
 * @property {number} frames
 * @property {number} duration_s
 * @property {number} boxes
 * @property {number} edits
 * @property {number} automatic_edits
 * @property {string | null} label
 * @property {string | null} problem
 */

const MAX_ROWS = 300;
const HEADINGS = ["Video", "Label", "Size", "Length", "Frames", "Boxes", "Your edits", "Automatic edits", ""];

/** The frame at which each video was left. @type {Map<number, number>} */
const leftAt = new Map();
session.on("project", () => leftAt.clear());

/** @param {number} video */
function goToVideo(video) {
  leftAt.set(playhead.videoId, playhead.frame);
  playhead.seek(leftAt.get(video) ?? 0, video);
}

/** The ids of the videos. A removed one keeps its place in the state, since Undo can bring it back. */
const presentIds = () => session.state.videos.flatMap((video, id) => (video.removed ? [] : [id]));

/** @param {number} step */
const neighbourId = (step) => presentIds()[presentIds().indexOf(playhead.videoId) + step];

session.on("state", () => {
  const ids = presentIds();
  if (ids.length && !ids.includes(playhead.videoId)) goToVideo(ids.find((id) => id > playhead.videoId) ?? ids[0]);
});

/**
 * @param {string} label
 * @param {string} key
 * @param {number} step
 * @returns {import("../core/actions.js").Action}
 */
const neighbour = (label, key, step) => ({
  label,
  keys: [key],
  enabled: () => neighbourId(step) !== undefined,
  run: () => goToVideo(neighbourId(step)),
});

export const videoActions = {
  previous: neighbour("Previous video", "PageUp", -1),
  next: neighbour("Next video", "PageDown", 1),
};

export function videoMenu() {
  const search = el("input", { className: "cd-text", placeholder: "Find a video", ariaLabel: "Find a video" });
  const total = div("cd-hint");
  const body = el("tbody");
  const head = el("thead", {}, el("tr", {}, ...HEADINGS.map((heading) => el("th", {}, heading))));
  const list = div("cd-videos", el("table", {}, head, body));
  const {
    element,
    button: opener,
    panel,
  } = menu("Videos", div("cd-bar", search, total), list, ...Object.values(videoActions));
  const name = el("span", { className: "cd-source" });
  opener.replaceChildren(name);
  element.classList.add("cd-video-menu");

  /** @param {VideoRow} row */
  const relink = async ({ id }) => {
    const path = await pickPath("");
    if (path) await session.ask("relink", { video: id, path });
  };
  /** @param {VideoRow} row */
  const remove = async ({ id, name }) => {
    const { project } = session.state;
    await allSaved();
    await session.ask("remove_video", { project, video: id });
    toast(`Removed ${name} from the project. Its file is untouched, and Undo brings it back.`);
  };
  /** @param {VideoRow} row */
  const startAfresh = ({ path }) => showOpenPanel({ source: path, project: `${path}.new.cropdeck` });
  /**
   * @param {string} label
   * @param {VideoRow} row
   * @param {(row: VideoRow) => Promise<void>} act
   */
  const link = (label, row, act) => {
    const run = () => act(row).then(session.poll, (error) => session.report(error));
    const element = button(label, run, { className: "cd-link" });
    element.addEventListener("click", (event) => {
      event.stopPropagation();
      panel.hidePopover();
    });
    return element;
  };
  /** @param {VideoRow} row */
  const tableRow = (row) => {
    const video = row.id;
    const numbers = [row.frames, row.boxes, row.edits, row.automatic_edits].map((number) =>
      number.toLocaleString("en"),
    );
    const title = el("td", {}, el("button", {}, row.name));
    if (row.problem) {
      const ways = [link("Relink…", row, relink), link("Start a new project…", row, startAfresh)];
      title.append(div("cd-problem", row.problem), div("cd-bar", ...ways));
    }
    const length = session.state.videos[video]?.isImages ? "" : clockTime(row.duration_s);
    const facts = [row.label ?? "", `${row.width}×${row.height}`, length, ...numbers];
    const line = el(
      "tr",
      { ariaCurrent: String(video === playhead.videoId) },
      title,
      ...facts.map((fact) => el("td", {}, fact)),
      el("td", {}, rows.length > 1 ? link("Remove", row, remove) : ""),
    );
    line.onclick = () => {
      panel.hidePopover();
      showTab("Edit");
      perform({ label: row.name, run: () => goToVideo(video) });
    };
    return line;
  };

  /** @type {VideoRow[]} */
  let rows = [];
  const fill = () => {
    const wanted = search.value.toLowerCase();
    const found = rows.filter((row) => `${row.name} ${row.label ?? ""}`.toLowerCase().includes(wanted));
    body.replaceChildren(...found.slice(0, MAX_ROWS).map(tableRow));
    setText(total, (found.length > MAX_ROWS ? `The first ${MAX_ROWS} of ` : "") + counted(found.length, "video"));
  };
  search.oninput = fill;
  const refresh = refresher(async () => {
    if (!panel.matches(":popover-open")) return;
    rows = (await session.ask("videos")).videos;
    fill();
  });
  panel.addEventListener("toggle", refresh);
  session.on("settled", refresh);

  const update = () => {
    const ids = presentIds();
    const place = ids.length > 1 ? `${ids.indexOf(playhead.videoId) + 1}/${ids.length} ` : "";
    setText(name, place + [playhead.video.name, playhead.view?.image].filter(Boolean).join(" · "));
    opener.title = `${playhead.size.width}×${playhead.size.height}, ${Number(playhead.video.fps.toFixed(2))} frames/s`;
  };
  update();
  session.on("state video view", update);
  return element;
}
