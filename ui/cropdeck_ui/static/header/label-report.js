// How the shown video's labels were read, with the stride and offset, which move the boxes at once.

import { command } from "../core/commands.js";
import { button, div, el, note, setText } from "../core/dom.js";
import { menu, numberField } from "../core/menu.js";
import { playhead } from "../core/playhead.js";
import { refresher, session } from "../core/session.js";
import { notices } from "../open/notices.js";

const FIELDS = {
  vid_stride: { label: "Stride (the detector's vid_stride)", min: "1" },
  frame_offset: { label: "Offset, in frames" },
};

export function labelMenu() {
  const everyVideo = el("input", { type: "checkbox" });
  const everyVideoRow = div("cd-field", el("label", {}, everyVideo, "For every video"));
  const fields = Object.entries(FIELDS).map(([name, { label, ...properties }]) => ({
    name,
    ...numberField(label, { required: true, ...properties }, (value) =>
      command("renumber", { video: everyVideo.checked ? null : playhead.videoId, [name]: value }),
    ),
  }));
  // The tick also applies what was typed before it.
  everyVideo.onchange = () => {
    const shown = fields
      .filter(({ input }) => input.validity.valid)
      .map(({ name, input }) => [name, input.valueAsNumber]);
    if (everyVideo.checked) command("renumber", { video: null, ...Object.fromEntries(shown) });
  };
  let shown = { video: -1, text: "" };
  const [notes, answers] = [div("cd-label-notes"), div("cd-bar")];
  /** @param {number} stride */
  const giveStride = async (stride) => {
    if (await command("renumber", { video: playhead.videoId, vid_stride: stride })) panel.focus();
  };
  let possibleStride = 1;
  const useStride = button("", () => giveStride(possibleStride));
  answers.append(
    useStride,
    button("It saw every frame", () => giveStride(1)),
  );
  const {
    element,
    button: opener,
    panel,
  } = menu("Labels", ...fields.map(({ row }) => row), everyVideoRow, answers, notes);
  panel.classList.add("cd-label-menu");

  const refresh = refresher(async () => {
    if (playhead.video.removed) return;
    const { numbering, report, warnings } = await session.ask("labels", { video: playhead.videoId });
    for (const { name, input } of fields) {
      input.disabled = !numbering;
      if (document.activeElement !== input) input.value = numbering?.[name] ?? "";
    }
    possibleStride = numbering?.possible_stride ?? 1;
    answers.hidden = possibleStride < 2;
    setText(useStride, `The detector's stride was ${possibleStride}`);
    everyVideo.disabled = !numbering;
    everyVideoRow.hidden = session.state.videos.length < 2;
    notes.replaceChildren(...note(warnings, "cd-warning"), ...note(report));
    const now = { video: playhead.videoId, text: warnings.join() };
    if (now.video === shown.video && now.text !== shown.text) notices.refresh();
    shown = now;
    setText(opener, warnings.length ? `Labels (${warnings.length} ⚠)` : "Labels");
    opener.classList.toggle("cd-doubt", warnings.length > 0);
  });
  refresh();
  session.on("video settled", refresh);
  panel.addEventListener("toggle", () => {
    everyVideo.checked = false;
    refresh();
  });
  return element;
}
