// The Review tab: the grid with its controls.

import { actionButton, actionGroup, bindKeys, helpAction, perform } from "../core/actions.js";
import { classColour } from "../core/colours.js";
import { digits } from "../core/digits.js";
import { counted, div, el, setText, whenShown } from "../core/dom.js";
import { focusView } from "../core/focus.js";
import { chooser } from "../core/menu.js";
import { session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { redo, undo } from "../editor/actions/history.js";
import { digitChooser, digitLegend, labelPicker, nextDigitTarget, typedLabel } from "../header/label-picker.js";
import { stepActions } from "../header/steps.js";
import { questionActions } from "../questions/picture.js";
import { gridActions, orderPicker } from "./actions.js";
import { Grid } from "./grid.js";
import { disagreementBar } from "./opinions.js";
import { searchAction, searchControls } from "./search.js";
import { suggestionControls, whyNoSuggestions } from "./suggestions.js";
import { hasSeveralVideos } from "./thumbnails.js";

/** @import {Listing} from "./types.js" */

const VIEW_ONLY = "Choosing a video narrows this view only. The export still takes every video.";
const CHOOSE_SUBJECT = "Each subject is on the left. Click an object on the right to choose another.";
const NO_SUBJECT = "The export takes every track. To take only these subjects, set Subject under Export.";

/** @param {HTMLElement} root */
export function mount(root) {
  const grid = new Grid();
  const { views, moves, identities, subjects, selected } = gridActions(grid);
  const onNumber = typedLabel(
    (label) => perform({ label: "Relabel", run: () => grid.edit("relabel", { label }) }),
    (attribute, label) => perform({ label: "Label", run: () => grid.edit("set_attribute", { attribute, label }) }),
  );
  const picker = labelPicker("Relabel as…", onNumber, { text: () => (digits.attribute ? "Set to…" : "Relabel as…") });
  const { labelRest, confirm, decline, bar } = suggestionControls(grid);
  const search = searchControls(grid);
  const { next, previous } = questionActions;
  const help = helpAction({
    Selection: [searchAction, ...Object.values(selected), undo, redo],
    Labels: [
      { label: "Set the class or value by its number", keys: ["0–9"] },
      nextDigitTarget,
      labelRest,
      confirm,
      decline,
    ],
    Tracks: [views.boxes, views.tracks, ...Object.values(identities)],
    Subjects: [views.videos, ...Object.values(subjects)],
    Mouse: [
      { label: "Choose a video's subject", keys: ["Click it on the right"] },
      { label: "Split a track between two crops", keys: ["Click the gap"] },
      { label: "Select up to a tile", keys: ["Shift+click"] },
      { label: "Add or remove a tile", keys: ["Ctrl+click"] },
      { label: "Open in Edit", keys: ["Double click"] },
    ],
    "Moving (Shift selects on the way, Ctrl only moves)": moves.map(([plain]) => plain),
    Steps: [...Object.values(stepActions), next, previous],
  });

  const [reject, restore] = [selected.reject, selected.restore].map(actionButton);
  const [same, separate, merge, split, similar] = Object.values(identities).map(actionButton);
  const subjectButtons = Object.values(subjects).map(actionButton);
  const actions = el(
    "div",
    { className: "cd-bar cd-selection-bar", role: "toolbar", ariaLabel: "The selection" },
    picker,
    ...[reject, restore, same, separate, merge, split, similar, ...subjectButtons],
    ...[selected.open, selected.none].map(actionButton),
  );
  const [onlyNew, videos, order] = [actionButton(views.onlyNew), actionButton(views.videos), orderPicker(grid)];
  const narrowing = div(
    "cd-bar",
    classChooser(grid),
    videoPicker(grid),
    onlyNew,
    actionButton(views.rejected),
    digitChooser(),
    actionButton(labelRest),
  );
  const status = el("span", { className: "cd-grid-status", id: "cd-grid-status", role: "status" });
  const empty = el("p", { className: "cd-empty cd-hint" });
  root.className = "cd-review";
  root.replaceChildren(
    div(
      "cd-bar",
      div("cd-group", actionButton(views.boxes), actionButton(views.tracks), videos),
      order,
      search.field,
      actionButton(selected.all),
      status,
      sizeSlider(grid),
      actionGroup(undo, redo),
      actionButton(help),
    ),
    narrowing,
    digitLegend(onNumber),
    bar,
    search.bar,
    disagreementBar(grid),
    div("cd-pane", grid.scroller.element, empty, actions),
  );

  keepToastAbove(actions);

  const update = () => {
    const { listing, selection, query } = grid;
    onlyNew.hidden = !listing?.new && !query.only_new;
    actions.hidden = !selection.size;
    [reject.hidden, similar.hidden, restore.hidden] = [query.rejected, query.rejected, !query.rejected];
    for (const button of [same, separate, merge, split]) button.hidden = query.rejected || !grid.showsTracks;
    videos.hidden = !hasSeveralVideos() && !grid.showsVideos;
    for (const button of subjectButtons) button.hidden = !grid.showsVideos;
    for (const control of [order, search.field, narrowing, picker]) control.hidden = grid.showsVideos;
    similar.hidden ||= grid.showsVideos;
    // The bar has room for only one of the two.
    (selection.size === 2 ? split : merge).hidden = true;
    root.ariaBusy = String(listing?.query !== query);
    setText(status, summary(grid));
    status.title = status.textContent ?? "";
    setText(empty, !listing ? "Loading…" : listing.tiles ? "" : whyEmpty(listing));
  };
  update();
  session.on("grid", update);
  // The tab's own button would keep the arrow keys.
  whenShown(root, () => document.activeElement?.role === "tab" && focusView());
  const own = [views, identities, subjects, selected, stepActions].flatMap((group) => Object.values(group));
  bindKeys(
    root,
    [
      undo,
      redo,
      help,
      searchAction,
      nextDigitTarget,
      labelRest,
      confirm,
      decline,
      next,
      previous,
      ...own,
      ...moves.flat(),
    ],
    onNumber,
  );
}

/** @param {HTMLElement} bar */
function keepToastAbove(bar) {
  new ResizeObserver(() => {
    const { top, height } = bar.getBoundingClientRect();
    document.body.style.setProperty("--cd-toast-floor", `${height && innerHeight - top}px`);
  }).observe(bar);
}

/** @param {Listing} listing */
function whyEmpty({ hidden, query }) {
  if (query.sort === "suggestion") return whyNoSuggestions(query, hidden);
  if (hidden) return `The filter hides ${counted(hidden, "box")} here.`;
  const narrowed = (query.class_id === null ? "" : " of this class") + (query.video === null ? "" : " in this video");
  return `No ${query.rejected ? "rejected" : query.only_new ? "new" : "kept"} boxes${narrowed}.`;
}

/** @param {Grid} grid */
function summary({ listing, selection }) {
  if (!listing?.tiles) return "";
  const boxes = counted(listing.boxes, "box");
  const { by, sort } = listing.query;
  const areBoxes = by === "box" && sort !== "suggestion" && listing.tiles === listing.boxes;
  const tiles = areBoxes ? boxes : counted(listing.tiles, by === "video" ? "video" : "track");
  if (selection.size) return `${selection.size.toLocaleString("en")} of ${tiles} selected`;
  const hidden = listing.hidden ? `; the filter hides ${listing.hidden.toLocaleString("en")}` : "";
  if (by === "video") return `${tiles}${hidden}. ${session.state.settings.subject ? CHOOSE_SUBJECT : NO_SUBJECT}`;
  return (tiles === boxes ? boxes : `${tiles}, ${boxes}`) + hidden;
}

/** @param {Grid} grid */
function videoPicker(grid) {
  const ALL = { value: -1, text: "All videos" };
  const videos = () =>
    session.state.videos.flatMap(({ name, removed }, value) => (removed ? [] : { value, text: name }));
  /** @param {number} video */
  const choose = (video) => {
    grid.choose({ video: video === ALL.value ? null : video });
    if (video !== ALL.value) toast(VIEW_ONLY);
  };
  const button = chooser(
    "Show one video",
    () => [ALL, ...videos()],
    choose,
    () => grid.query.video ?? ALL.value,
  );
  button.title = VIEW_ONLY;
  const show = () => {
    const video = session.state.videos[grid.query.video ?? ALL.value];
    button.hidden = !hasSeveralVideos() && !video;
    setText(button.children[0], video?.name ?? ALL.text);
  };
  show();
  session.on("grid", show);
  return button;
}

/**
 * A button for each class that has boxes here, with its count and the number that sets it.
 * @param {Grid} grid
 */
function classChooser(grid) {
  const row = el("div", { className: "cd-classes", role: "group", ariaLabel: "Show one class" });
  /** @type {(id: number | null, boxes: number) => HTMLElement} */
  const chip = (id, boxes) => {
    const name = id === null ? "All" : session.className(id);
    const button = el("button", { className: "cd-button", ariaPressed: String(id === grid.query.class_id) });
    if (id !== null && !digits.attribute) {
      const key = el("kbd", {}, id < 0 ? "–" : String(id));
      key.style.background = classColour(id);
      button.append(key);
    }
    button.append(el("span", {}, name), el("small", {}, boxes.toLocaleString("en")));
    button.title = id === null ? "Show every class" : `Show only ${name}`;
    if (id !== null && id >= 0 && !digits.attribute) button.title += `. Typing ${id} gives the selection this class.`;
    button.onclick = () => grid.choose({ class_id: id });
    return button;
  };
  let shown = "";
  session.on("grid digits colours", () => {
    const classes = grid.listing?.classes ?? [];
    const chosen = grid.query.class_id;
    const colours = classes.map(({ id }) => classColour(id));
    const wanted = JSON.stringify([classes, colours, chosen, session.state.classNames, digits.attribute]);
    if (wanted === shown) return;
    shown = wanted;
    const emptied = chosen === null || classes.some(({ id }) => id === chosen) ? [] : [chip(chosen, 0)];
    const all = classes.reduce((sum, { boxes }) => sum + boxes, 0);
    // It does not shrink, so that the grid stays under the pointer when a class goes.
    row.style.minHeight = `${row.offsetHeight}px`;
    row.replaceChildren(chip(null, all), ...classes.map(({ id, boxes }) => chip(id, boxes)), ...emptied);
  });
  row.onmousedown = (event) => void (event.target === row || event.preventDefault());
  const release = () => row.style.removeProperty("min-height");
  addEventListener("resize", release);
  session.on("project", release);
  return row;
}

/** @param {Grid} grid */
function sizeSlider(grid) {
  const slider = el("input", { type: "range", min: "56", max: "280", step: "28", ariaLabel: "Tile size" });
  slider.valueAsNumber = grid.tileSize;
  slider.oninput = () => {
    grid.tileSize = slider.valueAsNumber;
    grid.scroller.layOut();
  };
  return Object.assign(slider, { className: "cd-tile-size", title: "Tile size" });
}
