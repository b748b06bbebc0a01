// A dialog that picks a file or folder on the server, in place: nothing is copied.

import { ask } from "./api.js";
import { button, div, el, openDialog } from "./dom.js";
import { playhead } from "./playhead.js";

const OTHER_FOLDERS =
  "This page may use only the folder that Cropdeck was started in, and those of the videos that it was started with. " +
  "To reach another, start it again with --folder PATH.";

/**
 * @param {string} start where to begin; if empty, beside the video on screen
 * @returns {Promise<string>} the chosen path, or `start` if none was chosen
 */
export function pickPath(start) {
  const [here, list] = [div("cd-path"), div("cd-listing")];
  const find = el("input", { className: "cd-text", placeholder: "Find by name", ariaLabel: "Find by name" });
  let [folder, requests] = ["", 0];
  const useFolder = button("Choose this folder", () => dialog.close(folder), { className: "cd-button cd-primary" });
  const top = button("All folders", () => enter(""));
  const foot = div("cd-bar", top, div("cd-spacer"), useFolder);
  const hint = div("cd-hint", OTHER_FOLDERS);
  const dialog = openDialog("Choose a file or folder", here, div("cd-bar", find), list, hint, foot);

  /** @param {{name: string, path: string, folder: boolean}} entry */
  const row = ({ name, path, folder }) =>
    button(name, () => (folder ? enter(path) : dialog.close(path)), { className: folder ? "cd-folder" : "" });

  /**
   * @param {string | null} path
   * @param {number} from the first entry to fetch; the ones before it stay
   */
  const show = async (path, from = 0) => {
    const request = ++requests;
    try {
      const listing = await ask("browse", { path, video: playhead.videoId, start: from, find: find.value });
      if (request !== requests) return;
      folder = listing.path;
      here.textContent = folder || "Folders that this page may use";
      useFolder.disabled = find.disabled = !folder;
      const rows = listing.entries.map(row);
      if (from) list.lastChild?.remove();
      else if (listing.parent === null) list.replaceChildren();
      else list.replaceChildren(row({ name: "..", path: listing.parent, folder: true }));
      list.append(...rows);
      const label = `Show more (${listing.more.toLocaleString("en")} left)`;
      if (listing.more) list.append(button(label, () => show(folder, from + rows.length), { className: "cd-link" }));
      if (document.activeElement !== find) (rows[0] ?? top).focus();
    } catch (error) {
      if (path !== "" && !list.children.length) await show("");
      here.textContent = /** @type {Error} */ (error).message;
    }
  };
  /** @param {string} path */
  const enter = (path) => {
    find.value = "";
    show(path);
  };
  find.oninput = () => show(folder);
  show(start.trim() || null);
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue || start)));
}
