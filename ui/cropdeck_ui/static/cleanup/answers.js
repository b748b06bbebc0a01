// Answering a question: the same words and keys wherever it is shown.

import { command, startCommand } from "../core/commands.js";
import { counted } from "../core/dom.js";
import { toast } from "../core/toast.js";

/** @import {Suspect} from "../review/suspects.js" */

/** A key that comes sooner than this after a question appears was pressed before anyone saw it. */
export const MIN_LOOK_MS = 200;

export const ANSWERS = { accept: { label: "Accept", keys: ["Y"] }, dismiss: { label: "Dismiss", keys: ["X"] } };

/** Each reason's name in a list, and its question. @type {Record<string, [string, string]>} */
const REASONS = {
  same_object: ["Same object", "Are these the same object?"],
  id_switch: ["Id switch", "Does this track switch to another object?"],
  doubled: ["Doubles", "Are these two boxes on one object?"],
  class_flicker: ["Class flicker", "Should the track have one class?"],
  jump: ["Off the path", "Are these boxes off their track's path?"],
  gap: ["Gaps", "Should this gap be filled?"],
  short_track: ["Strays", "Is this brief track on nothing?"],
  edge: ["At the edge", "Is too much of this cut off?"],
  rare_class: ["False objects", "Is this track on nothing?"],
  odd_label: ["Odd labels", "Should this have the label of its look-alikes?"],
};

/** @param {string} reason */
export const reasonName = (reason) => REASONS[reason][0];

/** @param {string} reason */
export const questionOf = (reason) => REASONS[reason][1];

/**
 * Who is who, and what a person labelled, have to be looked at one by one.
 * @param {string} reason
 */
export const canFixAll = (reason) => !["", "same_object", "id_switch", "odd_label"].includes(reason);

/**
 * @param {string} reason
 * @param {number} count
 */
export const fixAllLabel = (reason, count) =>
  `Fix all: ${reasonName(reason).toLowerCase()} (${count.toLocaleString("en")})`;

/** @param {string} reason */
export const fixAll = (reason) => startCommand("Fixing all", "accept_all", { reason });

/**
 * @param {keyof ANSWERS} name
 * @param {Suspect} suspect
 * @param {number} [seen] the revision at which it was shown
 */
export async function answer(name, { id, reason, other, crops }, seen) {
  const outcome = await command(name, { box: id, reason, other_box: other }, seen);
  if (outcome?.done && name === "accept") {
    const details = outcome.notices.filter(({ level }) => level === "info").map(({ text }) => text);
    toast([`${outcome.done}.`, `${counted(crops, "crop")} put right.`, ...details].join(" "));
  }
  return outcome;
}
