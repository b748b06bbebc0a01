// The grid's buttons and keys, and its orders.

import { analyzeFirst } from "../cleanup/analysis.js";
import { perform } from "../core/actions.js";
import { counted, setText } from "../core/dom.js";
import { chooser } from "../core/menu.js";
import { session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { sortByDisagreement } from "./opinions.js";
import { searchAction } from "./search.js";
import { sortBySuggestion } from "./suggestions.js";

/** @import {Action} from "../core/actions.js" */
/** @import {Grid} from "./grid.js" */
/** @import {Query} from "./types.js" */

const SELECT_FIRST = "Select some crops first.";

/** @param {Grid} grid */
export function gridActions(grid) {
  const { selection, scroller } = grid;
  const showsRejected = () => Boolean(grid.listing?.query.rejected);

  /** @type {(label: string, hint: string, key: string, by: Query["by"]) => Action} */
  const unit = (label, hint, key, by) => ({
    label,
    hint: () => hint,
    keys: [key],
    pressed: () => grid.query.by === by,
    run: () => grid.choose({ by, ...(by === "video" && { ...grid.everything, video: null }) }),
  });

  /** @type {(label: string, key: string, run: () => unknown) => Action} */
  const step = (label, key, run) => ({
    label,
    keys: [key],
    get edits() {
      return grid.isBehind;
    },
    run,
  });

  /** @type {(label: string, key: string, distance: () => number) => Action[]} */
  const move = (label, key, distance) =>
    /** @type {const} */ ([
      ["", "only"],
      ["Shift+", "extendTo"],
      ["Ctrl+", null],
    ]).map(([modifier, selecting]) =>
      step(label, modifier + key, () =>
        grid.showsRows && /Left|Right/.test(key) ? grid.moveSlot(distance()) : grid.moveCursor(distance(), selecting),
      ),
    );

  /** @type {(label: string, hint: string, key: string, name: "same_object" | "separate") => Action} */
  const identityEdit = (label, hint, key, name) => ({
    label,
    hint: () => hint,
    keys: [key],
    enabled: () => selection.size > 0 && !showsRejected(),
    get needs() {
      return showsRejected() ? "Restore these first." : SELECT_FIRST;
    },
    run: () => grid.edit(name),
  });

  /** @type {(label: string, hint: string, key: string, byRule: boolean) => Action} */
  const subjectEdit = (label, hint, key, byRule) => ({
    label,
    hint: () => hint,
    keys: [key],
    enabled: () => selection.size === 1 && !showsRejected(),
    needs: "Select one kept row or crop first.",
    run: () => grid.chooseSubject(byRule),
  });

  return {
    /** @satisfies {Record<string, Action>} */
    views: {
      boxes: unit("Boxes", "One tile for each box", "B", "box"),
      tracks: unit("Tracks", "One row of crops for each track", "T", "track"),
      videos: unit("Subjects", "One row for each video, with its label and its subject", "V", "video"),
      rejected: {
        label: "Rejected",
        hint: () => "Show the rejected boxes instead, to restore them",
        pressed: () => grid.query.rejected,
        run: () => grid.choose({ rejected: !grid.query.rejected, only_new: false, ...grid.plainOrder }),
      },
      onlyNew: {
        label: "Only new",
        hint: () => "Show the boxes that the last merge of labels added, or their tracks",
        pressed: () => grid.query.only_new,
        run: () => grid.choose({ only_new: !grid.query.only_new, rejected: false }),
      },
    },
    moves: [
      move("Left", "ArrowLeft", () => -1),
      move("Right", "ArrowRight", () => 1),
      move("Up", "ArrowUp", () => -scroller.columns),
      move("Down", "ArrowDown", () => scroller.columns),
      move("A screen up", "PageUp", () => -scroller.columns * scroller.rowsPerScreen),
      move("A screen down", "PageDown", () => scroller.columns * scroller.rowsPerScreen),
      move("To the first", "Home", () => -Infinity),
      move("To the last", "End", () => Infinity),
    ],
    /** @satisfies {Record<string, Action>} */
    identities: {
      same: identityEdit("Same object", "Give the selected tracks one identity", "M", "same_object"),
      separate: identityEdit("Separate", "Give each selected track an identity of its own", "Shift+M", "separate"),
      merge: {
        label: "Merge",
        hint: () => "Make two tracks one, such as a track and its double",
        keys: ["G"],
        enabled: () => grid.showsTracks && selection.size === 2 && !showsRejected(),
        needs: "Under Tracks, select the two tracks to merge.",
        run: () => grid.merge(),
      },
      split: {
        label: "Split",
        hint: () => "Split the track before the marked crop",
        keys: ["S", "Alt+M"],
        enabled: () => grid.showsTracks && selection.size > 0 && !showsRejected(),
        needs: "Under Tracks, mark the first crop of the other object, then split.",
        run: () => grid.split(selection.cursor),
      },
      similar: likenessAction(grid),
    },
    /** @satisfies {Record<string, Action>} */
    subjects: {
      choose: subjectEdit("Make subject", "Make the marked crop's object the subject of its video", "C", false),
      byRule: subjectEdit("Use the rule", "Leave this video's subject to the rule again", "Shift+C", true),
    },
    /** @satisfies {Record<string, Action>} */
    selected: {
      all: {
        label: "Select all",
        keys: ["Ctrl+A"],
        enabled: () => scroller.count > 0,
        run: () => grid.select([[0, scroller.count]]),
      },
      none: { label: "Select none", keys: ["Escape"], enabled: () => selection.size > 0, run: () => grid.select([]) },
      toggle: step("Add or remove the one at the cursor", "Space", async () => {
        await grid.moveCursor(0, null);
        if (scroller.count && selection.cursor !== null) selection.toggle(selection.cursor);
        session.emit("grid");
      }),
      reject: {
        label: "Reject",
        hint: () => "Leave the selected boxes out of the export",
        keys: ["Delete", "Backspace"],
        enabled: () => selection.size > 0 && !showsRejected(),
        get needs() {
          return showsRejected() ? "These are rejected already. R restores them." : SELECT_FIRST;
        },
        run: () => grid.edit("reject"),
      },
      restore: {
        label: "Restore",
        hint: () => "Bring the selected rejected boxes back",
        keys: ["R"],
        enabled: () => selection.size > 0 && showsRejected(),
        get needs() {
          return showsRejected() ? SELECT_FIRST : "These are kept. Rejected shows those that can be restored.";
        },
        run: () => grid.edit("restore"),
      },
      open: {
        label: "Open in Edit",
        keys: ["Enter"],
        enabled: () => selection.size > 0,
        needs: SELECT_FIRST,
        run: () => grid.open(selection.current),
      },
    },
  };
}

/** Each order's words for ascending and descending. */
const WORDS = {
  confidence: ["Least confident first", "Most confident first"],
  size: ["Smallest first", "Largest first"],
  time: ["Earliest first", "Latest first"],
  length: ["Shortest tracks first", "Longest tracks first"],
  class: ["By class, ascending", "By class, descending"],
  likeness: ["", "Most like the selection"],
  odd: ["Least like its class", ""],
  search: ["", "Best match first"],
  suggestion: ["By suggestion", ""],
  disagreement: ["", "Disagrees most"],
};
const ORDERS = Object.entries(WORDS)
  .flatMap(([sort, texts]) => texts.map((text, way) => ({ text, sort, descending: way === 1 })))
  .filter(({ text }) => text);

/** @param {Grid} grid */
export function orderPicker(grid) {
  const current = () =>
    ORDERS.findIndex(({ sort, descending }) => sort === grid.query.sort && descending === grid.query.descending);
  /** @param {number} row */
  const choose = (row) => {
    const { sort, descending } = ORDERS[row];
    if (sort === "likeness") perform(likenessAction(grid));
    else if (sort === "odd") sortByOddness(grid).catch((error) => session.report(error));
    else if (sort === "search") setTimeout(searchAction.run);
    else if (sort === "disagreement") sortByDisagreement(grid).catch((error) => session.report(error));
    else if (sort === "suggestion") sortBySuggestion(grid);
    else grid.choose({ sort, descending, like: [], attribute: null });
  };
  const button = chooser("Order", () => ORDERS.map(({ text }, value) => ({ value, text })), choose, current);
  const show = () => setText(button.children[0], ORDERS[current()].text);
  show();
  session.on("grid", show);
  return button;
}

/** @param {Grid} grid */
async function sortByOddness(grid) {
  const isWanted = grid.askForOrder();
  if (!(await analyzeFirst("They are sorted when that ends.")) || !isWanted()) return;
  await grid.choose({ sort: "odd", descending: false, rejected: false, like: [], attribute: null });
  const { undescribed } = grid.listing ?? {};
  const rest = undescribed ? ` ${counted(undescribed, "tile")} could not be compared, and went last.` : "";
  toast(`Sorted by the probability that the class is right.${rest}`);
}

/**
 * @param {Grid} grid
 * @returns {import("../core/actions.js").Action}
 */
const likenessAction = (grid) => ({
  label: "Find similar",
  hint: () => "Sort by likeness to the selection",
  keys: ["F"],
  enabled: () => grid.selection.size > 0 && !grid.query.rejected,
  get needs() {
    return grid.query.rejected ? "Only kept boxes can be compared." : "Select the crops to compare with first.";
  },
  run: () => sortByLikeness(grid).catch((error) => session.report(error)),
});

/** @param {Grid} grid */
async function sortByLikeness(grid) {
  const [{ query, listing, selection }, isWanted] = [grid, grid.askForOrder()];
  const request = { selection: { listing: listing?.token, ranges: selection.ranges } };
  const { boxes } = await session.ask("likeness_examples", request);
  if (!isWanted()) return;
  if (query.sort === "search") return grid.choose({ text: "", like: boxes }, true);
  if (!(await analyzeFirst("They are sorted by likeness when that ends.")) || !isWanted()) return;
  await grid.choose({ sort: "likeness", descending: true, like: boxes, attribute: null }, true);
  const { undescribed = 0, tiles } = grid.listing ?? {};
  if (!undescribed) return toast("Sorted by likeness to the selection.");
  if (undescribed === tiles) return toast("The selection could not be analysed, so the order is by time.", "warning");
  toast(`Sorted by likeness to the selection. ${counted(undescribed, "tile")} could not be compared, and went last.`);
}
