// Where the user was before a reload. Each browser tab keeps its own place.

import { showTab } from "./focus.js";
import { session } from "./session.js";

/**
 * @typedef {object} Place
 * @property {number} video
 * @property {number} frame
 * @property {{id: number | null, track: number | null} | null} chosen the selection, if the user chose it
 * @property {"Edit" | "Review" | "Export"} tab
 */

const key = () => `cropdeck place ${session.state.path}`;

/** @returns {Place | null} */
function readPlace() {
  try {
    const place = JSON.parse(sessionStorage.getItem(key()) ?? "null");
    const video = session.state.videos[place?.video];
    return video && !video.removed && place.frame < video.frames ? place : null;
  } catch {
    return null; // A browser may deny storage to a notebook's frame.
  }
}

export const lastPlace = readPlace();

const shownTab = () => document.querySelector("#cd-tabs [role=tab][aria-selected=true]")?.textContent?.trim();

/** The page starts on Edit. A user who has already gone to another tab stays there. */
export function returnToLastTab() {
  if (lastPlace && lastPlace.tab !== "Edit" && shownTab() === "Edit") showTab(lastPlace.tab);
}

/** @param {() => Omit<Place, "tab">} current */
export function keepPlace(current) {
  addEventListener("pagehide", () => {
    sessionStorage.setItem(key(), JSON.stringify({ ...current(), tab: shownTab() }));
  });
}
