// What a digit does in Edit: it sets the class or an attribute, of the box, its track or its identity.

import { perform } from "../../core/actions.js";
import { passesOf } from "../../core/colours.js";
import { command } from "../../core/commands.js";
import { digits } from "../../core/digits.js";
import { div } from "../../core/dom.js";
import { playhead } from "../../core/playhead.js";
import { session } from "../../core/session.js";
import { digitLegend, labelPicker, typedLabel } from "../../header/label-picker.js";
import { currentClass, tool } from "../tool.js";
import { onSelected, setClass } from "./box.js";
import { inRange, NEEDS_TRACK, onTrack } from "./track.js";

/** @import {Action} from "../../core/actions.js" */

export const labelBox = typedLabel(
  (classId) => perform(setClass(classId)),
  (name, value) =>
    perform(
      onSelected({ label: `Set ${name}` }, (box, view) =>
        command("set_attribute", { boxes: box.id, name, value }, view.revision),
      ),
    ),
);

/** @param {Parameters<typeof onTrack>[1]} run */
const withTrack = (run) => perform(onTrack({ label: "Label the track" }, run));

export const labelTrack = typedLabel(
  (label) => withTrack((track) => inRange("relabel_track", { ...track, label })),
  (name, value) => withTrack((track) => inRange("set_track_attribute", { ...track, name, value })),
);

const labelIdentity = typedLabel(
  () => {},
  (name, value) =>
    withTrack((track) => {
      const [pass] = passesOf(track.track, track.video);
      if (pass) return command("set_identity_attribute", { identity: pass.identity, name, value });
      return command("set_track_attribute", { ...track, name, value });
    }),
);

/** The number that the selected box has under the digits. */
function currentNumber() {
  const { attribute } = digits;
  if (!attribute) return currentClass();
  return playhead.selected && attribute.values.indexOf(playhead.selected.attributes?.[attribute.name] ?? "") + 1;
}

export const boxPicker = labelPicker("Class", labelBox, { current: currentNumber, text: () => "Value" });
boxPicker.title = "Of the selected box, or the class of the next one that you draw (L, or its number)";

export const trackPicker = labelPicker("Track class", labelTrack, {
  text: () => `${tool.range ? "Range" : "Track"} ${digits.attribute ? "value" : "class"}`,
});
trackPicker.title = "Of the whole track, or of its marked range (Shift+L, or Shift and its number)";

const identityPicker = labelPicker("Whole identity", labelIdentity);
identityPicker.title = "The value of every track of this object, in every video (Alt+L)";

export const createLegend = () =>
  digitLegend(labelBox, div("cd-spacer"), div("cd-hint", "Shift: the whole track"), identityPicker);

session.on("view", () => (trackPicker.disabled = identityPicker.disabled = playhead.track === null));

/** @type {Action} */
export const pickForBox = { label: "Choose the class or value from a list", keys: ["L"], run: () => boxPicker.click() };

/** @type {Action[]} */
export const picksForTrack = [
  {
    label: "Choose its class or value from a list",
    keys: ["Shift+L"],
    enabled: () => playhead.track !== null,
    needs: NEEDS_TRACK,
    run: () => trackPicker.click(),
  },
  {
    label: "Choose a value for its whole identity",
    keys: ["Alt+L"],
    enabled: () => playhead.track !== null && digits.attribute !== null,
    needs: "Select a track, and press P until the digits set an attribute.",
    run: () => identityPicker.click(),
  },
];
