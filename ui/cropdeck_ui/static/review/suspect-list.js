// "Needs a look": the likely mistakes, the likeliest first.

import { answer, canFixAll, fixAll, fixAllLabel, reasonName } from "../cleanup/answers.js";
import { openQuestions } from "../cleanup/questions.js";
import { actionButton } from "../core/actions.js";
import { classColour } from "../core/colours.js";
import { button, div, el, setText } from "../core/dom.js";
import { chooser } from "../core/menu.js";
import { session } from "../core/session.js";
import { stepActions } from "../header/steps.js";
import { Scroller } from "./scroller.js";
import { followSuspects, isSame, noteTotal, tour, whyNone } from "./suspects.js";
import { placeOf, Thumbnails } from "./thumbnails.js";

/** @import {Suspect} from "./suspects.js" */

const ROW_HEIGHT = 68;
const ROWS_AROUND = 40;

export function createSuspectList() {
  /** @type {Map<number, Suspect>} */
  let rows = new Map();
  /** The chosen reason, or "" for all. */
  let reason = "";
  /** @type {Record<string, number>} */
  let counts = {};
  const empty = el("p", { className: "cd-empty cd-hint" }, "Looking…");

  const scroller = new Scroller({
    measure: () => ({ columns: 1, height: ROW_HEIGHT }),
    create: () =>
      el(
        "div",
        { className: "cd-suspect", role: "listitem" },
        el(
          "button",
          { className: "cd-suspect-open" },
          el("canvas"),
          div("", el("span", { className: "cd-suspect-text" }), el("span", { className: "cd-hint" })),
        ),
        el("button", { className: "cd-button", ariaLabel: "Dismiss", title: "This one is fine: dismiss it" }, "✕"),
      ),
    fill(cell, index) {
      const suspect = rows.get(index);
      const [text, where] = cell.querySelectorAll("span");
      thumbnails.show(/** @type {HTMLCanvasElement} */ (cell.querySelector("canvas")), suspect);
      setText(text, suspect?.text ?? "");
      setText(where, suspect ? placeOf(suspect) : "");
      cell.title = suspect ? `${suspect.text}\n${placeOf(suspect)}\nClick to answer it.` : "";
      cell.ariaCurrent = String(isSame(suspect, tour.place));
      cell.style.setProperty("--class-colour", suspect ? classColour(suspect.classId) : "transparent");
    },
    painted() {
      const [start, stop] = scroller.range();
      const shown = [...rows].filter(([index]) => start <= index && index < stop);
      thumbnails.want(shown.map(([, suspect]) => suspect));
      if (shown.length < stop - start) refresh();
    },
  });
  /** @type {Thumbnails} */
  const thumbnails = new Thumbnails(scroller.repaint, scroller.isShown);
  thumbnails.setSize(ROW_HEIGHT);

  Object.assign(scroller.element, { id: "cd-suspects", role: "list", ariaLabel: "Needs a look" });
  scroller.element.onclick = async (event) => {
    const suspect = rows.get(scroller.indexAt(event) ?? -1);
    const pressed = /** @type {Element} */ (event.target).closest("button");
    if (!suspect || !pressed) return;
    if (pressed.matches(".cd-suspect-open")) openQuestions(suspect);
    else if (await answer("dismiss", suspect)) refresh();
  };

  /** @param {string} name */
  const describe = (name) => {
    const count = name ? (counts[name] ?? 0) : Object.values(counts).reduce((sum, one) => sum + one, 0);
    return `${name ? reasonName(name) : "All reasons"} (${count.toLocaleString("en")})`;
  };
  /** The reasons as the open list shows them. @type {string[]} */
  let offered = [];
  const reasons = chooser(
    "Reason",
    () => (offered = ["", ...Object.keys(counts)]).map((name, value) => ({ value, text: describe(name) })),
    (row) => {
      reason = offered[row];
      scroller.scrollTo(0);
      refresh();
    },
    () => offered.indexOf(reason),
  );

  const all = button("", () => fixAll(reason), { hidden: true });
  const unanalysed = el("p", { className: "cd-hint", hidden: true }, "Not analysed yet: Answer looks for more.");

  const refresh = followSuspects(scroller.element, async () => {
    const [first, last] = scroller.range();
    const start = Math.max(first - ROWS_AROUND, 0);
    const request = { project: session.state.project, reason: reason || null, start, stop: last + ROWS_AROUND };
    const page = await session.ask("suspects_page", request);
    rows = new Map(page.rows.map((/** @type {Suspect} */ row, /** @type {number} */ at) => [start + at, row]));
    counts = page.reasons;
    if (!reason) noteTotal(page);
    all.hidden = !(canFixAll(reason) && page.total);
    if (!all.hidden) setText(all, fixAllLabel(reason, page.total));
    unanalysed.hidden = !page.partial;
    setText(reasons.children[0], describe(reason));
    setText(empty, page.total ? "" : reason && page.complete ? "None is left for this reason." : whyNone(page));
    scroller.layOut(page.total);
    return page;
  });
  session.on("project", () => {
    reason = "";
    rows.clear();
    scroller.layOut(0);
    setText(empty, "Looking…");
  });

  const open = actionButton({ ...stepActions.questions, label: "Answer" });
  const heading = div("cd-bar", el("h2", {}, "Needs a look"), div("cd-spacer"), open);
  return div("cd-suspect-list", heading, reasons, all, unanalysed, div("cd-pane", scroller.element, empty));
}
