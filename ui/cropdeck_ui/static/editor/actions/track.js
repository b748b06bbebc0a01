// Actions on the selected track, and on all tracks.

import { perform } from "../../core/actions.js";
import { command, previewCommand, startCommand } from "../../core/commands.js";
import { askFirst, clamp, counted } from "../../core/dom.js";
import { playhead } from "../../core/playhead.js";
import { toast } from "../../core/toast.js";
import { lanes } from "../../timeline/lanes.js";
import { unlessPlacing } from "../draft.js";
import { gap, setMode, setRange, tool } from "../tool.js";
import { NEEDS_BOX, onSelected } from "./box.js";

/** @import {Action} from "../../core/actions.js" */
/** @import {Picked} from "../tool.js" */

export const NEEDS_TRACK = "Select a box that has a track first. More > Start a track gives a lone box one.";

/**
 * @param {Omit<Action, "run">} action
 * @param {(track: {track: number, video: number}) => unknown} run
 * @returns {Action}
 */
export const onTrack = (action, run) => ({
  edits: true,
  enabled: () => playhead.track !== null,
  needs: NEEDS_TRACK,
  ...action,
  run: unlessPlacing(() => run({ track: /** @type {number} */ (playhead.track), video: playhead.videoId })),
});

/**
 * An edit of the marked range, or else of the whole track. The range is cleared afterwards.
 * @param {string} name
 * @param {object} values
 */
export async function inRange(name, values) {
  const saved = await command(name, { ...values, ...tool.range });
  if (saved) setRange(null);
  return saved;
}

/**
 * An action that needs a second track, which the user chooses next.
 * @param {Omit<Action, "run">} action
 * @param {(name: string) => string} prompt
 * @param {(from: Picked, other: Picked) => unknown} finish
 * @returns {Action}
 */
const withOther = (action, prompt, finish) => ({
  edits: true,
  pressed: () => tool.pick?.name === action.label,
  ...action,
  run: unlessPlacing(() => {
    if (tool.pick?.name === action.label) return setMode("select");
    const from = { id: playhead.selected?.id ?? null, track: playhead.track };
    const text = `${prompt(from.track === null ? "this box" : `#${from.track}`)} Or select it (W, Q) and press Enter. Esc cancels.`;
    setMode("pick", {
      name: action.label,
      prompt: text,
      from,
      finish: (other) => perform({ ...action, edits: true, enabled: undefined, run: () => finish(from, other) }),
    });
  }),
});

/**
 * @param {Picked} from
 * @param {Picked} other
 */
async function merge(from, other) {
  const [kept, joining] = from.track === null ? [other, from] : [from, other];
  if (kept.track === null) return toast("Neither box has a track. Use Start a track, or All tracks > Link.", "warning");
  playhead.select(kept);
  if (joining.track === null) return command("set_track", { box: joining.id, track: kept.track });
  const values = { track: joining.track, into: kept.track, video: playhead.videoId };
  const { result, notices } = await previewCommand("merge", values);
  const apart = notices.find(({ code }) => code === "tracks_apart");
  if (!apart) return command("merge", values);
  const verb = `Merge, and reject ${counted(result, "box")}`;
  askFirst(`Merge #${joining.track} into #${kept.track}?`, apart.text, verb).then((yes) =>
    yes ? command("merge", values) : null,
  );
}

/**
 * @param {Picked} from
 * @param {Picked} other
 */
function swap(from, other) {
  if (other.track === null) return toast("That box has no track to swap with.", "warning");
  playhead.select(from);
  return command("swap", { track: from.track, other: other.track, frame: playhead.frame, video: playhead.videoId });
}

/**
 * @param {string} label
 * @param {string} hint
 * @param {string} key
 */
const described = (label, hint, key) => ({ label, hint: () => hint, keys: [key] });

/** @satisfies {Record<string, Action>} */
export const trackActions = {
  reject: onTrack(
    {
      label: "Reject track",
      hint: () =>
        tool.range
          ? `Reject frames ${tool.range.first} to ${tool.range.last} of the track`
          : "Reject the track, or its marked range",
      keys: ["Shift+Delete", "Shift+Backspace"],
    },
    (track) => playhead.letGoAfter(inRange("reject_track", track)),
  ),
  merge: withOther(
    {
      ...described("Merge", "Merge another track into this one", "M"),
      enabled: () => playhead.track !== null || !!playhead.selected,
      needs: NEEDS_BOX,
    },
    (name) => `Click the box or lane to merge with ${name}, on any frame.`,
    merge,
  ),
  split: onTrack(described("Split", "Start a new track from this frame", "Alt+M"), async (track) => {
    const select = playhead.selectLater();
    const saved = await command("split", { ...track, frame: playhead.frame });
    if (saved) select({ id: null, track: saved.result });
  }),
  swap: withOther(
    {
      ...described("Swap", "Swap with another track from this frame on", "S"),
      enabled: () => playhead.track !== null,
      needs: NEEDS_TRACK,
    },
    (name) => `Click the box or lane that swaps with ${name} from this frame on.`,
    swap,
  ),
  carry: onSelected(described("Carry to end", "Carry this correction to the track's end", "T"), (box) =>
    command("carry", { box: box.id, until: "end" }),
  ),
  carryToEdit: onSelected(described("Carry to next edit", "Carry this correction to the next edit", "Shift+T"), (box) =>
    command("carry", { box: box.id, until: "next_edit" }),
  ),
  interpolate: onTrack(described("Interpolate", "Interpolate between two edited frames", "I"), (track) =>
    command("interpolate", { ...track, frame: playhead.frame }),
  ),
  fill: onTrack(described("Fill gaps", "Fill the gaps of the track, or of its marked range", "G"), (track) =>
    inRange("fill_gaps", { ...track, max_gap: gap.longest }),
  ),
  smooth: onTrack(described("Smooth", "Smooth the track, or its marked range", "H"), (track) =>
    inRange("smooth", track),
  ),
};

/** @satisfies {Record<string, Action>} */
export const moreTrackActions = {
  next: { label: "Go to the next track", keys: ["Shift+W"], edits: true, run: () => goToTrack(1) },
  previous: { label: "Go to the previous track", keys: ["Shift+Q"], edits: true, run: () => goToTrack(-1) },
  rangeStart: { label: "Start a range here", keys: ["["], run: () => markRange(0) },
  rangeEnd: { label: "End a range here", keys: ["]"], run: () => markRange(1) },
  majority: onTrack({ label: "Use its majority class", keys: ["U"] }, (track) => inRange("use_majority_class", track)),
  restore: onTrack({ label: "Restore its rejected boxes" }, (track) => inRange("restore_track", track)),
  start: onSelected({ label: "Start a track with this box" }, async ({ id }) => {
    const select = playhead.selectLater();
    const saved = await command("set_track", { box: id });
    if (saved) select({ id, track: saved.result });
  }),
};

/** @param {1 | -1} direction */
async function goToTrack(direction) {
  await lanes.refresh();
  const tracks = lanes.all.filter(({ track }) => track !== null);
  const place = tracks.findIndex(({ track }) => track === playhead.track);
  const lane = tracks.at(place < 0 ? Math.min(direction, 0) : (place + direction) % tracks.length);
  if (!lane) return toast("This video has no tracks yet. All tracks > Link makes them.", "warning");
  playhead.select({ id: null, track: lane.track });
  playhead.seek(clamp(playhead.frame, lane.first, lane.last));
}

/** @param {0 | 1} end The other end stays if it is on its proper side, and else goes to that end of the video. */
function markRange(end) {
  const [{ frame }, final] = [playhead, playhead.video.frames - 1];
  const { first, last } = tool.range ?? { first: 0, last: final };
  setRange(end ? [first <= frame ? first : 0, frame] : [frame, last >= frame ? last : final]);
}

/** @type {Action[]} */
export const allTrackActions = [
  { label: "Link boxes into tracks", run: () => void startCommand("Linking", "link", { max_gap: gap.longest }) },
  { label: "Give each its majority class", run: () => command("use_majority_class", {}) },
  { label: "Fill all gaps", run: () => command("fill_gaps", { max_gap: gap.longest }) },
  { label: "Smooth all", run: () => command("smooth", {}) },
].map((action) => ({ ...action, edits: true }));
