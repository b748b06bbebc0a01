// Labelling the rest: the order by suggestion, and confirming a screenful.

import { analyzeFirst } from "../cleanup/analysis.js";
import { actionButton } from "../core/actions.js";
import { digits } from "../core/digits.js";
import { button as plainButton, counted, div, setText } from "../core/dom.js";
import { NO_CLASS, session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { MIN_LOOK_MS } from "../questions/card.js";
import { openSuggestion } from "./cells.js";
import { openDescriptions, predictionsButton, readDescriptions, target } from "./opinions.js";

/** @import {Action} from "../core/actions.js" */
/** @import {Grid} from "./grid.js" */
/** @import {Query} from "./types.js" */

const HINTS = {
  confirm: "Correct any by digit or decline it, then confirm. The least sure are shaded.",
  group: "These are groups of look-alikes. A digit labels those that are selected.",
};

/** @param {Grid} grid */
export async function sortBySuggestion(grid) {
  const [{ attributes }, isWanted] = [session.state, grid.askForOrder()];
  const lacksClasses = session.classes.some(({ id, boxes }) => id === NO_CLASS && boxes);
  if (!digits.attribute && !lacksClasses && attributes.length) digits.choose(attributes[0].name);
  try {
    if (!(await analyzeFirst("The suggestions follow when that ends.")) || !isWanted()) return;
    await readDescriptions();
    if (!isWanted()) return;
    await grid.choose({ sort: "suggestion", descending: false, rejected: false, like: [], attribute: target() });
  } catch (error) {
    session.report(error);
  }
}

/**
 * @param {Query} query
 * @param {number} hidden
 */
export function whyNoSuggestions({ attribute, class_id, video, only_new }, hidden) {
  const here = hidden || only_new || class_id !== null || video !== null ? " shown" : "";
  const next = attribute ? "" : " To label something else, press P for an attribute.";
  return `No track${here} lacks ${attribute ? `a value of ${attribute}` : "a class"}.${next} Boxes without a track are not listed: Clean up links them.`;
}

/**
 * Select the group of look-alikes at the top, as far as it is on screen, for one digit to label.
 * @param {Grid} grid
 */
function selectFirstGroup(grid) {
  const { start, tiles } = grid.screenful;
  const groups = tiles.map((tile) => (openSuggestion(tile)?.declined ? -1 : (openSuggestion(tile)?.group ?? -1)));
  if (grid.selection.size || (groups[0] ?? -1) < 0) return;
  grid.selection.cursor = start;
  grid.select([[start, start + [...groups, -1].findIndex((group) => group !== groups[0])]]);
}

/** @param {Grid} grid */
export function suggestionControls(grid) {
  const isOn = () => grid.query.sort === "suggestion";
  const isCurrent = () => grid.suggests && grid.listing?.query === grid.query && !grid.isBehind;
  /** Which tiles are on screen, if all their crops are. */
  const screen = () => (isCurrent() && grid.isLoaded ? `${grid.listing?.token} ${grid.scroller.wholeRange()}` : "");
  /** The screen that was last painted, and since when. */
  let seen = { screen: "", at: 0 };
  const isSeen = () => seen.screen !== "" && seen.screen === screen() && performance.now() >= seen.at + MIN_LOOK_MS;

  /** @type {Action} */
  const labelRest = {
    label: "Label the rest",
    hint: () => "Suggest a label for each track that has none, by how it looks",
    keys: ["U"],
    pressed: isOn,
    run: () => (isOn() ? grid.choose(grid.plainOrder) : sortBySuggestion(grid)),
  };
  /** @type {Action} */
  const confirm = {
    label: "Confirm the screen",
    keys: ["Y"],
    // Nothing is confirmed that nobody can have seen.
    ready: () => !isOn() || isSeen(),
    enabled: () => isOn() && grid.confirmable.length > 0,
    needs: "No suggestion is on screen. U lists the tracks without a label.",
    // The key may have waited behind another that changed the screen.
    run: () => (isSeen() ? grid.confirm() : toast("The screen has changed. Look at it, then confirm.", "warning")),
  };
  /** @type {Action} */
  const decline = {
    label: "Decline",
    hint: () => "The selected suggestions are wrong: leave these tracks without a label",
    keys: ["N"],
    enabled: () => isOn() && grid.selection.size > 0,
    needs: "Under Label the rest, select the wrong suggestions first.",
    run: () => grid.edit("decline"),
  };

  const [hint, no, button] = [div("cd-hint"), actionButton(decline), actionButton({ ...confirm, enabled: undefined })];
  button.classList.add("cd-primary");
  setText(no, "Decline (N)");
  /** @param {string} [model] */
  const suggestAnew = async (model) => {
    await readDescriptions(model);
    if (isOn()) await grid.choose({});
  };
  const describe = plainButton("Describe…", () =>
    openDescriptions(suggestAnew).catch((error) => session.report(error)),
  );
  describe.title = "Say in words what each value looks like, and start without any example";
  const bar = div("cd-bar cd-order-bar", hint, describe, predictionsButton(grid), no, button);
  bar.hidden = true;
  const update = () => {
    bar.hidden = !isOn();
    if (!isOn()) return;
    const count = grid.confirmable.length;
    setText(hint, !grid.scroller.count ? "" : count ? HINTS.confirm : HINTS.group);
    setText(button, count ? `Confirm ${counted(count, "track")} (Y)` : "Confirm (Y)");
    button.disabled = !(isSeen() && count);
  };
  let grouped = "";
  session.on("tiles", () => {
    const token = grid.listing?.token ?? "";
    if (isCurrent() && token !== grouped && !grid.screenful.tiles.includes(undefined)) {
      grouped = token;
      selectFirstGroup(grid);
    }
    if (screen() === seen.screen) return;
    seen = { screen: screen(), at: performance.now() };
    setTimeout(update, MIN_LOOK_MS + 1);
  });
  session.on("grid tiles saving", update);
  session.on("digits", async () => {
    if (!isOn()) return;
    grid.choose({ attribute: target() });
    if ((await readDescriptions().catch((error) => session.report(error))) && isOn()) grid.choose({});
  });
  return { labelRest, confirm, decline, bar };
}
