// What the Export button is about to write: some crops, counts by class and split, the size, and look-alikes.

import { analyze } from "../cleanup/analysis.js";
import { command } from "../core/commands.js";
import { button, counted, div, el, note, whenShown } from "../core/dom.js";
import { refresher, session } from "../core/session.js";
import { checkFrames } from "../editor/checking.js";
import { Crops, nameOf, openInEdit, placeOf, videoOf } from "../review/thumbnails.js";
import { confirmIdentities } from "./confirm.js";
import { showSpotCheck } from "./spot-check.js";

/**
 * @typedef {{class_id: number, class_name: string, split: string, samples: number, objects: number}} Count
 * @typedef {import("../review/thumbnails.js").Tile & {label: string}} Example
 * @typedef {{counts: Count[], examples: Example[], samples: number, unit: "crop" | "clip" | "frame", notes: string[], dropped: Record<string, number>, leftOut: Record<string, import("../editor/checking.js").Place[]>, size: string, upperBound: boolean, warnings: string[]}} Plan
 */

const SPLITS = ["", "train", "val", "test"];
const MAX_CLASSES = 200;
const CROP_SIDE = 80;

/** @param {Count[]} counts */
const total = (counts) => counts.reduce((sum, count) => sum + count.samples, 0);

/**
 * @param {Count[]} counts
 * @param {boolean} byIdentity an identity belongs in one split, so its zeros are not marked
 */
function chart(counts, byIdentity) {
  const splits = SPLITS.filter((split) => counts.some((count) => count.split === split));
  /** @type {Map<number, Count[]>} */
  const byClass = new Map();
  for (const count of counts) byClass.set(count.class_id, [...(byClass.get(count.class_id) ?? []), count]);
  const classes = [...byClass.values()].sort((one, other) => total(other) - total(one));
  /** @type {(some: Count[], split: string) => number} */
  const inSplit = (some, split) => total(some.filter((count) => count.split === split));

  /** @type {(name: string, some: Count[], bars: HTMLElement[]) => HTMLElement} */
  const row = (name, some, bars) => {
    const cells = splits.map((split) => {
      const number = inSplit(some, split);
      const objects = some.reduce((sum, count) => sum + (count.split === split ? count.objects : 0), 0);
      const ofObjects = objects && !byIdentity ? [el("small", {}, ` of ${counted(objects, "object")}`)] : [];
      return el(
        "td",
        { className: number || byIdentity ? "" : "cd-problem" },
        number.toLocaleString("en"),
        ...ofObjects,
      );
    });
    return el("tr", {}, el("th", { title: name }, name), el("td", {}, div("cd-chart-bar", ...bars)), ...cells);
  };
  /** @param {Count[]} some */
  const bars = (some) =>
    splits.map((split) => {
      const bar = div(`cd-split-${split}`);
      bar.style.width = `${(100 * inSplit(some, split)) / total(classes[0])}%`;
      bar.hidden = !inSplit(some, split);
      return bar;
    });
  const legend = splits.map((split) =>
    el("td", {}, el("span", { className: `cd-swatch cd-split-${split}` }), split || "all"),
  );
  const rest = classes.slice(MAX_CLASSES);
  const rows = [
    el("tr", {}, el("th"), el("td"), ...legend),
    ...classes.slice(0, MAX_CLASSES).map((some) => row(some[0].class_name, some, bars(some))),
    ...(rest.length ? [row(`${rest.length} more`, rest.flat(), [])] : []),
  ];
  return {
    classes: classes.length,
    element: div("cd-chart", el("table", { ariaLabel: "Counts by class and split" }, ...rows)),
  };
}

/**
 * @param {Example} example
 * @param {Crops} crops
 */
function exampleButton(example, crops) {
  const title = `${example.label}: open ${nameOf(example)}, ${placeOf(example)}`;
  const properties = { title, ariaLabel: title, onclick: () => openInEdit(example) };
  return el("button", properties, crops.canvas(example), el("span", {}, example.label));
}

/**
 * The counts of what each rule left out. Those of frames that may lack a label lead to the frames.
 * @param {Plan} plan
 */
function dropped({ dropped, leftOut }) {
  const parts = Object.entries(dropped).flatMap(([rule, count], row) => {
    const [text, frames] = [`${rule}: ${count.toLocaleString("en")}`, leftOut[rule]];
    const title = frames?.length < count ? `Some ${rule}` : rule.replace("f", "F");
    const properties = { className: "cd-link", title: "Go through them in Edit" };
    return [row ? "; " : " Dropped: ", frames ? button(text, () => checkFrames(title, frames), properties) : text];
  });
  return parts.length ? [...parts, "."] : [];
}

/**
 * @param {Plan} plan
 * @param {Crops} crops
 */
function describe(plan, crops) {
  const { size, pad, fit, clip_length, label_by, layout } = session.state.settings;
  const byIdentity = label_by === "identity" || layout === "market1501";
  const { classes, element } = chart(plan.counts, byIdentity);
  const samples = `${plan.upperBound ? "At most " : ""}${counted(plan.samples, plan.unit)}`;
  const shape = `size ${size}, padding ${pad}, fit ${fit}`;
  // Market-1501 gathers the distractors under the number 0.
  const people = classes - Number(layout === "market1501" && plan.counts.some((count) => count.class_id === 0));
  const labels = byIdentity ? `of ${counted(people, "identity", "identities")}` : `in ${counted(classes, "class")}`;
  const facts = [
    {
      crop: `Cut as in the Edit tab: ${shape}.`,
      clip: `Clips of ${clip_length} frames: ${shape}. A clip's window follows its track, at one size for the whole clip.`,
      frame: `Whole frames, with ${String(layout).toUpperCase()} labels.`,
    }[plan.unit],
    ...plan.notes,
    plan.upperBound ? "Rules that look at the pixels run during the export." : "",
  ];
  return [
    el("h2", {}, `${samples} ${labels}, about ${plan.size}`),
    div("cd-plan-crops", ...plan.examples.map((example) => exampleButton(example, crops))),
    div("cd-hint", facts.filter(Boolean).join(" "), ...dropped(plan)),
    element,
  ];
}

/** @param {number[]} identities */
const askToConfirm = (identities) => [
  el("h2", {}, `${counted(identities.length, "identity", "identities")} to confirm first`),
  div("cd-hint", "Clean up joined tracks by their looks. Twins, or cars of one make, would get one label."),
  div(
    "cd-bar",
    button("Confirm identities", () => confirmIdentities(identities)),
  ),
];

/** @param {() => string} splitLike the dataset whose split is kept. The session emits "split-like" when it changes. */
export function planView(splitLike) {
  const root = div("cd-plan", el("h2", {}, "Counting…"));
  const refresh = refresher(async () => {
    if (!isShown()) return;
    const { revision } = session.state;
    const plan = await session.ask("export_plan", { split_like: splitLike() });
    await showSpotCheck(plan);
    root.replaceChildren(
      ...(plan.unconfirmed
        ? askToConfirm(plan.unconfirmed)
        : plan.problem
          ? note([plan.problem], "cd-error")
          : describe(plan, crops)),
      ...lookAlikes(plan.lookAlikes),
      ...note(plan.warnings ?? [], "cd-warning"),
    );
    crops.paint();
    root.ariaBusy = String(revision !== session.state.revision);
  });
  const isShown = whenShown(root, refresh);
  const crops = new Crops(CROP_SIDE, isShown);
  const lookAlikes = createLookAlikes(crops);
  session.on("state split-like", () => (root.ariaBusy = "true"));
  session.on("settled analysis split-like", refresh);
  return root;
}

/**
 * @typedef {import("../review/thumbnails.js").Tile & {split: string}} Side
 * @typedef {{text: string, checked: boolean, canCheck: boolean, total: number, pairs: [Side, Side][], revision: number}} LookAlikes
 */

/** @param {Crops} crops */
function createLookAlikes(crops) {
  /** @param {Side} side */
  const crop = (side) => {
    const title = `Open ${nameOf(side)}, ${placeOf(side)}`;
    const caption = [el("span", { className: `cd-swatch cd-split-${side.split}` }), `${side.split} #${side.track}`];
    const properties = { className: "cd-look-alike", title, onclick: () => openInEdit(side) };
    return el("button", properties, crops.canvas(side), el("span", {}, ...caption), el("span", {}, videoOf(side)));
  };

  /** @type {(sides: Side[], revision: number) => HTMLElement} */
  const pair = (sides, revision) => {
    const tracks = sides.map(({ video, track }) => [video, track]);
    const join = button("Same", () => command("same_object", { tracks }, revision));
    const question = { box: sides[0].id, reason: "same_object", other_box: sides[1].id };
    const part = button("Different", () => command("dismiss", question, revision));
    return div("cd-look-alike-pair", ...sides.map(crop), join, part);
  };

  /** @param {LookAlikes} found */
  const describe = ({ text, checked, canCheck, total, pairs, revision }) => {
    if (canCheck) {
      const check = button("Check now", () => analyze(), { disabled: !session.online });
      return [div("cd-bar", div("cd-hint", "The split has not been checked for look-alikes."), check)];
    }
    if (!checked) return note([text], "cd-warning");
    if (!total) return [div("cd-hint", text)];
    const shown = total > pairs.length ? ` These are the closest ${pairs.length}.` : "";
    const headline = `${counted(total, "pair")} of look-alikes ${total === 1 ? "lies" : "lie"} across the split.`;
    return [
      ...note([`${headline}${shown} Tracks that you mark as the same object stay on one side.`], "cd-warning"),
      div("cd-look-alike-pairs", ...pairs.map((sides) => pair(sides, revision))),
    ];
  };

  /** @param {LookAlikes | null | undefined} found */
  return (found) => (found ? [div("cd-look-alikes", ...describe(found))] : []);
}
