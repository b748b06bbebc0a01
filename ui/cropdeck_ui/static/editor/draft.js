// The box that is being dragged or drawn, with its live crop, until it is saved.

import { command, confirmationOf, meantFor } from "../core/commands.js";
import { askFirst } from "../core/dom.js";
import { loadCrop } from "../core/frames.js";
import { playhead } from "../core/playhead.js";
import { refresher, session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { followAgain, liveBox, stopForCorrection } from "./follow.js";
import { currentClass, gap, selectedLane, tool } from "./tool.js";

/** @import {Box, Corners, View} from "../core/types.js" */

export const NEW_BOX = -1;

/** The selected track, if it has no box on this frame, so that a box drawn here becomes its keyframe. */
export function trackToContinue() {
  const { track, selected, isChosen, lastSeen, view } = playhead;
  if (selected || !isChosen || !view) return null;
  const lane = selectedLane();
  // A folder's pictures may have nothing to do with each other, unless the track shows that they do.
  if (view.image !== null && (!lane || lane.first === lane.last)) return null;
  return lane || lastSeen ? track : null;
}

/**
 * A box that is in no file yet, and becomes a keyframe if it is dragged: the one that is being followed, or else the
 * selected track's as it was last seen.
 * @returns {Box | null}
 */
export function ghostBox() {
  if (draftIn(playhead.view)?.id === NEW_BOX) return null;
  const last = !session.playing && trackToContinue() !== null ? playhead.lastSeen?.box : null;
  const box = liveBox() ?? last;
  return box ? { ...newBox(box.xyxy), classId: box.classId, track: box.track } : null;
}

/**
 * @param {Corners} xyxy
 * @returns {Box}
 */
export const newBox = (xyxy) => ({
  id: NEW_BOX,
  xyxy,
  classId: currentClass(),
  track: trackToContinue(),
  confidence: null,
  origin: "drawn",
  window: null,
  crop: null,
});

/** @typedef {{box: Box, video: number, frame: number, revision: number}} Draft */

/** @type {Draft | null} */
let draft = null;

/** @param {View | null} view */
const draftIn = (view) => (draft && draft.frame === view?.frame && draft.video === view.video ? draft.box : null);

/** The shown frame's boxes as the user has them, saved or not. */
export function shownBoxes() {
  const boxes = playhead.view?.boxes ?? [];
  const drafted = draftIn(playhead.view);
  if (!drafted) return boxes;
  if (drafted.id !== NEW_BOX) return boxes.map((box) => (box.id === drafted.id ? drafted : box));
  return [...boxes.filter(({ track }) => track === null || track !== drafted.track), drafted];
}

/** The box being drawn, or else the selected one. */
export function activeBox() {
  const drafted = draftIn(playhead.view);
  return drafted && [NEW_BOX, playhead.selected?.id].includes(drafted.id) ? drafted : playhead.selected;
}

/** Whether a new box is being placed, and has not been sent yet. */
export const isPlacing = () => tool.abort !== null && draftIn(playhead.view)?.id === NEW_BOX;

/**
 * While a new box is being placed, the selection is not what the user is looking at, so nothing may act on it.
 * @param {() => unknown} run
 */
export const unlessPlacing = (run) => () =>
  isPlacing() ? toast("Finish the new box first, or press Esc to drop it.", "warning") : run();

/**
 * Show a box of the shown frame at other corners.
 * @param {Box} box
 * @param {Corners} xyxy
 */
export function propose(box, xyxy) {
  const view = /** @type {View} */ (playhead.view);
  const earlier = draft && draftIn(view)?.id === box.id ? draft : null;
  if (`${earlier?.box.xyxy}` === `${xyxy}`) return;
  const revision = earlier?.revision ?? view.revision;
  draft = { box: { ...(earlier?.box ?? box), xyxy }, video: view.video, frame: view.frame, revision };
  session.emit("view");
  fetchCrop();
}

export function discardDraft() {
  draft = null;
  session.emit("view");
}

/** The last drawn box, until it has its track. @type {{frame: number, choices: number, box: Promise<Box | undefined>} | null} */
let unanswered = null;

/** Save the draft: a box that was moved, or a dashed one that was dragged into place. */
export async function saveDraft() {
  if (draft) await save(draft, draft.box.track, null);
}

/** Save a box that was drawn. It may be another object than the selected track's, so a long fill is asked about. */
export async function saveDrawing() {
  if (!draft) return;
  const [drawn, { choices, view }] = [draft, playhead];
  const earlier = unanswered?.choices === choices ? unanswered : null;
  const mayContinue = view?.image === null && earlier?.frame !== drawn.frame;
  /** @param {Box | undefined} last */
  const trackOf = (last) =>
    last && mayContinue && !view.boxes.some((box) => box.track === last.track) ? last.track : null;
  const track = earlier ? earlier.box.then(trackOf) : trackToContinue();
  const own = (unanswered = { frame: drawn.frame, choices, box: save(drawn, track, gap.longest) });
  await own.box;
  if (unanswered === own) unanswered = null;
}

/**
 * The draft stays on screen until the saved box can take its place.
 * @param {Draft} saving
 * @param {number | null | Promise<number | null>} toTrack
 * @param {number | null} maxFill
 * @returns {Promise<Box | undefined>} the box, if it is new and was saved
 */
async function save(saving, toTrack, maxFill) {
  const [{ box, video, frame, revision }, { project }] = [saving, session.state];
  const run = stopForCorrection(box, box.id === NEW_BOX);
  // A box that is followed for the first time gets its track when that is saved.
  if (run?.box.track === null) await run.ended;
  const track = run?.box.track ?? (toTrack instanceof Promise ? await toTrack : toTrack);
  const [select, values] = [playhead.selectLater(), { video, frame, xyxy: box.xyxy, label: box.classId, track }];
  const saved =
    box.id === NEW_BOX
      ? await command("draw_keyframe", { ...values, max_fill: maxFill })
      : await command("move_keyframe", { box: box.id, xyxy: box.xyxy }, revision);
  const doubt = confirmationOf(saved);
  if (doubt) {
    const answer = askFirst(`Is this the object of #${track}?`, doubt, `Add it to #${track}`, "Start a new track");
    answer.then((yes) => meantFor(project, () => save(saving, yes ? track : null, null)));
    return;
  }
  if (saved?.box) select(saved.box, { box: { ...box, ...saved.box }, frame, revision: saved.state.revision });
  const shown = showSaved(saving, saved, run, track);
  if (box.id !== NEW_BOX) await shown;
  return saved?.box;
}

/**
 * @param {Draft} saving
 * @param {import("../core/commands.js").Outcome | null} saved
 * @param {ReturnType<typeof stopForCorrection>} run
 * @param {number | null} track
 */
async function showSaved({ box, frame }, saved, run, track) {
  await playhead.refresh();
  const [{ view }, id] = [playhead, saved?.box?.id ?? box.id];
  if (saved && view?.frame === frame && (view.hidden || view.ignored) && !view.boxes.some((one) => one.id === id)) {
    const causes = [view.hidden && "the filter", view.ignored && "an ignored region"].filter(Boolean);
    toast(`The box is saved, but ${causes.join(" or ")} hides it.`, "warning");
  }
  if (draft?.box.xyxy === box.xyxy) discardDraft();
  if (!saved) return;
  const corrected = saved.done ? saved.state.revision : undefined;
  followAgain({ ...box, id, track }, frame, run, box.id === NEW_BOX ? [] : saved.result, corrected);
}

const fetchCrop = refresher(async () => {
  const asked = draft;
  if (!asked) return;
  const { video, frame, box } = asked;
  const cut = await loadCrop(video, frame, box.xyxy);
  if (draft?.box.id !== box.id || draft.frame !== frame) return;
  draft.box = { ...draft.box, ...cut, clip: undefined };
  session.emit("view");
});

// A crowded frame comes without some of its crops. Fetch the one that is wanted large.
session.on("view", async () => {
  const { view, selected } = playhead;
  if (!view || !selected?.window || selected.crop || lateCrops.has(selected)) return;
  lateCrops.add(selected);
  try {
    const cut = await loadCrop(view.video, view.frame, selected.xyxy);
    // This is the box's own window, also where the frame came with a clip's.
    Object.assign(selected, cut, { clip: selected.clip && undefined });
    session.emit("view");
  } catch (error) {
    session.report(error);
  }
});
/** @type {WeakSet<Box>} */
const lateCrops = new WeakSet();

session.on("project", discardDraft);
session.on("tool", () => {
  if (tool.mode !== "draw" || draft?.box.id !== NEW_BOX || draft.box.classId === currentClass()) return;
  draft.box = { ...draft.box, classId: currentClass(), track: trackToContinue() };
  session.emit("view");
});
