// The orders of the grid, and the list that chooses one.

import { analyzeFirst } from "../cleanup/analysis.js";
import { perform } from "../core/actions.js";
import { chooser } from "../core/chooser.js";
import { counted, setText } from "../core/dom.js";
import { session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { sortBySuggestion } from "./suggestions.js";

/** @import {Grid} from "./grid.js" */

/** Each order's words for ascending and descending. */
const WORDS = {
  confidence: ["Least confident first", "Most confident first"],
  size: ["Smallest first", "Largest first"],
  time: ["Earliest first", "Latest first"],
  length: ["Shortest tracks first", "Longest tracks first"],
  class: ["By class, ascending", "By class, descending"],
  likeness: ["", "Most like the selection"],
  suggestion: ["By suggestion", ""],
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
    else if (sort === "suggestion") sortBySuggestion(grid);
    else grid.choose({ sort, descending, like: [], attribute: null });
  };
  const button = chooser("Order", () => ORDERS.map(({ text }, value) => ({ value, text })), choose, current);
  const show = () => setText(button.children[0], ORDERS[current()].text);
  show();
  session.on("grid", show);
  return button;
}

/**
 * @param {Grid} grid
 * @returns {import("../core/actions.js").Action}
 */
export const likenessAction = (grid) => ({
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
  const [{ project }, { query, listing, selection }] = [session.state, grid];
  const request = { project, selection: { listing: listing?.token, ranges: selection.ranges } };
  const { boxes } = await session.ask("likeness_examples", request);
  if (!(await analyzeFirst("They are sorted by likeness when that ends."))) return;
  // The user may have chosen another view meanwhile.
  if (query !== grid.query) return;
  await grid.choose({ sort: "likeness", descending: true, like: boxes, attribute: null }, true);
  const { undescribed = 0, tiles } = grid.listing ?? {};
  if (!undescribed) return toast("Sorted by likeness to the selection.");
  if (undescribed === tiles) return toast("The selection could not be analysed, so the order is by time.", "warning");
  toast(`Sorted by likeness to the selection. ${counted(undescribed, "tile")} could not be compared, and went last.`);
}
