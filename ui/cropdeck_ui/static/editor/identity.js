// The selected track's identity, when the object has other passes.

import { command } from "../core/commands.js";
import { button } from "../core/controls.js";
import { el, setText } from "../core/dom.js";
import { menu } from "../core/menu.js";
import { session } from "../core/session.js";
import { hasSeveralVideos, openInEdit } from "../review/tiles.js";
import { passesOf, trackColour } from "./colours.js";
import { unlessPlacing } from "./draft.js";
import { playhead } from "./playhead.js";

const passes = () => passesOf(playhead.track, playhead.videoId);

/** @type {import("../core/actions.js").Action} */
export const separate = {
  label: "Separate",
  hint: () => "Separate it from its identity's other tracks",
  keys: ["Shift+M"],
  edits: true,
  enabled: () => passes().length > 0,
  needs: "Select a track that shares its identity with another first.",
  run: unlessPlacing(() => command("separate", { track: playhead.track, video: playhead.videoId })),
};

/** @param {import("./colours.js").Pass} pass */
async function goTo({ video, track }) {
  const { boxes } = await session.ask("film_strip", { video, track, slots: 1 });
  if (!boxes.length) throw new Error(`The filter hides #${track}.`);
  await openInEdit(boxes[0]);
}

export function createIdentity() {
  const list = menu("Passes of this identity", separate);
  const [{ element }, separateButton] = [list, list.panel.children[0]];
  element.classList.add("cd-identity");
  list.panel.addEventListener("beforetoggle", () => {
    const rows = passes().map((pass) => {
      const video = hasSeveralVideos() ? ` in ${session.state.videos[pass.video].name}` : "";
      return button(`#${pass.track}${video}`, () => {
        list.panel.hidePopover();
        goTo(pass).catch((error) => session.report(error));
      });
    });
    list.panel.replaceChildren(
      el("p", { className: "cd-hint" }, `Identity ${passes()[0]?.identity}`),
      ...rows,
      separateButton,
    );
  });
  const update = () => {
    const [first] = passes();
    element.hidden = !first;
    if (!first) return;
    setText(list.button, `${passes().length} passes`);
    list.button.style.borderLeftColor = trackColour(first.track, first.video);
  };
  update();
  session.on("view colours", update);
  return element;
}
