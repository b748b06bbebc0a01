// Playback. Each frame comes from the server with its own boxes and crops, so they cannot drift apart.

import { loadView } from "../core/frames.js";
import { playhead } from "../core/playhead.js";
import { session } from "../core/session.js";

/** @import {View} from "../core/types.js" */

export const SPEEDS = [0.25, 0.5, 1, 2, 4, 8];
export const player = { speed: 1 };

const FRAMES_AHEAD = 3;
const MAX_RATE = 31;
// When frames come later than this, playback slows down instead of catching up in a burst.
const MAX_LATE_MS = 150;
const MAX_LATE_FRAMES = 3;
const MAX_WAIT_S = 1;

/** The frame that playback put on screen. Any other seek is the user's, and pauses. */
let playedFrame = -1;
let run = 0;

export function togglePlay() {
  if (session.playing) pause();
  else play().catch((error) => (pause(), session.report(error)));
}

/** @param {boolean} playing */
function setPlaying(playing) {
  run++;
  session.playing = playing;
  session.emit("playing");
  session.emit("tool");
}

function pause() {
  if (session.playing) setPlaying(false);
}

async function play() {
  const last = playhead.video.frames - 1;
  if (playhead.frame === last) await playhead.seek(0);
  playedFrame = playhead.frame;
  setPlaying(true);
  const thisRun = run;
  /** @type {Promise<View>[]} */
  const ahead = [];
  let [asked, due, seconds] = [playedFrame, performance.now(), playhead.view?.seconds ?? 0];
  // Cutting every crop costs more than the picture. If frames come late, only the selected track's is cut.
  let lateFrames = 0;
  while (asked < last || ahead.length) {
    const onlyTracks = lateFrames < MAX_LATE_FRAMES ? null : playhead.track === null ? [] : [playhead.track];
    while (asked < last && ahead.length < FRAMES_AHEAD) {
      asked = Math.min(asked + Math.ceil((playhead.video.fps * player.speed) / MAX_RATE), last);
      ahead.push(loadView(playhead.videoId, asked, playhead.pictureWidth, onlyTracks));
      ahead.at(-1)?.catch(() => {}); // Reported when its turn comes.
    }
    const view = /** @type {View} */ (await ahead.shift());
    const interval = Math.min(Math.max(view.seconds - seconds, 0) / player.speed || 0, MAX_WAIT_S);
    due = Math.max(due + interval * 1000, performance.now() - MAX_LATE_MS);
    seconds = view.seconds;
    if (performance.now() > due + MAX_LATE_MS / 2) lateFrames++;
    // One frame a paint at most, so that none is skipped unseen.
    do await new Promise(requestAnimationFrame);
    while (performance.now() < due - 8 && run === thisRun);
    if (run !== thisRun) return;
    playhead.seek((playedFrame = view.frame));
    if (view.problem || !document.getElementById("cd-picture")?.offsetParent) break;
  }
  pause();
}

session.on("grab video", pause);
session.on("seek", () => playhead.frame === playedFrame || pause());
