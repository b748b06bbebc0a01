// Following a box through the video. The server does it as a job, and the picture keeps up with it.

import { ask, Refusal } from "../core/api.js";
import { saving, waitInTurn } from "../core/commands.js";
import { loadCrop, loadView } from "../core/frames.js";
import { cancelJob, followJob } from "../core/jobs.js";
import { playhead } from "../core/playhead.js";
import { browserTab, session } from "../core/session.js";
import { announce, toast } from "../core/toast.js";
import { player } from "./player.js";
import { setRange, tool } from "./tool.js";

/** @import {Box} from "../core/types.js" */

/**
 * @typedef {object} Run
 * @property {Box} box what it started from
 * @property {number} direction 1 or -1 if the picture goes along; 0 if it runs unwatched, after a correction
 * @property {Promise<import("../core/jobs.js").Job>} job
 * @property {Promise<any>} ended
 * @property {boolean} stopping
 * @property {boolean} [grabbed] a press on the picture or an edit stopped it
 * @property {number} choices `playhead.choices` when it began
 * @property {number} frame the one that it has put on screen
 * @property {number} seen the server's count for that frame
 * @property {typeof tool.range} range the range that was marked when it began, and is cleared at its end
 * @property {Box | null} live its box there
 */

const MIN_FRAMES_PER_SECOND = 20;

/** A folder or a hub name; "" for none. */
export const tracker = { model: "" };

/** @type {Run | null} */
let current = null;
/** The run that the user's last press stopped. If that press corrects its box, it goes on. @type {Run | null} */
let interrupted = null;

export const isWatching = () => !!current?.direction && !current.stopping;

/** The followed box on the shown frame, until the project has it. */
export const liveBox = () => (current && current.frame === playhead.view?.frame ? current.live : null);

/**
 * @param {Box} box
 * @param {number[]} lasts the frame to follow to, or one on either side
 * @param {number} direction
 * @param {number} [corrected] the revision of the correction that it goes on from, with which it is one undo step
 */
function start(box, lasts, direction, corrected) {
  const [{ project }, { choices, frame }] = [session.state, playhead];
  const rate = direction ? Math.max(playhead.video.fps, MIN_FRAMES_PER_SECOND) * player.speed : null;
  const request = { project, tab: browserTab, box: box.id, lasts, model: tracker.model, per_second: rate, corrected };
  stopFollowing();
  const job = Promise.resolve(current?.ended).then(() => ask("follow", request));
  const ended = job
    .then(followJob)
    .then(({ failure, result }) => {
      if (failure) throw new Refusal(failure);
      if (project !== session.state.project) return null;
      if (result) announce(result);
      else toast("Following was cancelled. Nothing was changed.");
      return result;
    })
    .catch((error) => (session.report(error), null))
    .then((outcome) => finish(run, outcome));
  /** @type {Run} */
  const run = { box, direction, job, ended, stopping: false, choices, frame, seen: 0, range: tool.range, live: null };
  current = run;
  interrupted = null;
  session.emit("tool");
  if (direction) watch(run).catch((error) => session.report(error));
}

/** @param {Run} run */
async function watch(run) {
  const [{ project }, { videoId }] = [session.state, playhead];
  const goesOn = () => current === run && !run.stopping;
  const job = await run.job.catch(() => null);
  while (job && goesOn()) {
    const { count, frame, xyxy } = await ask("followed", { project, job: job.id, seen: run.seen });
    if (!count) continue;
    const [, cut] = await Promise.all([
      loadView(videoId, frame, playhead.pictureWidth),
      xyxy && loadCrop(videoId, frame, xyxy),
    ]);
    if (!goesOn()) return;
    const live = xyxy && { ...run.box, ...cut, xyxy, origin: "followed", confidence: null, clip: undefined };
    Object.assign(run, { frame, live, seen: count });
    await playhead.seek(frame);
  }
}

/**
 * @param {Run} run
 * @param {any} outcome
 */
async function finish(run, outcome) {
  // Go to the frame where it ended, unless the user stopped it by grabbing the box.
  const showsEnd = run.direction && !run.grabbed && playhead.frame === run.frame && outcome?.result;
  if (outcome?.result && run.box.track === null) {
    run.box = { ...run.box, track: outcome.result.track };
    if (playhead.choices === run.choices) playhead.select(run.box);
  }
  run.stopping = true;
  if (run.direction && !run.grabbed && outcome?.result && tool.range === run.range) setRange(null);
  await (showsEnd ? playhead.seek(outcome.result.frame) : playhead.refresh());
  if (current === run) current = null;
  waitInTurn(Promise.resolve(outcome));
  session.emit("tool");
  return outcome;
}

/** What has been followed is kept, and is saved before any later edit. */
export function stopFollowing() {
  const run = current;
  if (!run || run.stopping) return;
  run.stopping = true;
  const { project } = session.state;
  run.job
    .then(async (job) => {
      // It saves up to the last frame that it knows was on screen.
      if (run.direction) await ask("followed", { project, job: job.id, seen: run.seen, wait: false }).catch(() => {});
      cancelJob(job);
    })
    .catch(() => {});
  waitInTurn(run.ended);
  session.emit("tool");
}

/**
 * Follow a box to the end or start of the marked range, or else of the video.
 * @param {Box} box
 * @param {number} frame its own
 * @param {number} direction
 * @param {number} [corrected]
 */
export function follow(box, frame, direction, corrected) {
  const { first, last } = tool.range ?? { first: 0, last: playhead.video.frames - 1 };
  const [end, side] = direction > 0 ? [last, "last"] : [first, "first"];
  if (frame < first || frame > last)
    toast(`This frame is outside the marked range, ${first} to ${last}. Go into it, or press Esc.`, "warning");
  else if (frame === end)
    toast(`This is the ${tool.range ? "range's " : ""}${side} frame: there is nowhere to follow to.`, "warning");
  else start(box, [end], direction, corrected);
}

/**
 * Call it before a box is saved.
 * @param {Box} box
 * @param {boolean} isNew it is in no file yet
 * @returns {Run | null} the run that was being watched until this correction of its box
 */
export function stopForCorrection(box, isNew) {
  if (box.track !== null && box.track === current?.box.track) stopFollowing();
  const run = interrupted;
  interrupted = null;
  const isItsBox = box.track === null ? isNew && playhead.isChosen : box.track === run?.box.track;
  return isItsBox ? run : null;
}

/**
 * After a correction: go on with the `run` that it stopped, or else redo the followed boxes up to `lasts`, unwatched.
 * @param {Box} box
 * @param {number} frame
 * @param {Run | null} run
 * @param {number[]} lasts
 * @param {number} [corrected] the revision that the correction made
 */
export function followAgain(box, frame, run, lasts, corrected) {
  if (!run || playhead.frame !== frame) return void (lasts.length && start(box, lasts, 0, corrected));
  // Keys that still wait, such as more nudges, were meant for this frame.
  if (saving.waiting) interrupted = run;
  else follow(box, frame, run.direction, corrected);
}

session.on("grab", () => {
  if (!current || !isWatching()) return;
  interrupted = Object.assign(current, { grabbed: true });
  stopFollowing();
});
session.on("seek", () => {
  if (interrupted?.frame !== playhead.frame) interrupted = null;
  if (isWatching() && current?.frame !== playhead.frame) stopFollowing();
});
session.on("video playing", () => isWatching() && stopFollowing());
