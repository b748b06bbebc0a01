// What there is to say about the open project: what opening and adding did, and what is wrong with it now.

import { refresher, session } from "../core/session.js";

/** The warnings that the Open panel has shown. */
const read = new Set();

/** The session emits "report" when this changes. */
export const notices = {
  report: /** @type {string[]} */ ([]),
  warnings: /** @type {string[]} */ ([]),
  elsewhere: /** @type {import("./panel.js").OtherProject[]} */ ([]),

  refresh: refresher(async () => {
    Object.assign(notices, await session.ask("open_report"));
    session.emit("report");
  }),

  /** @returns {string[]} */
  unread: () => notices.warnings.filter((warning) => !read.has(warning)),

  markRead() {
    for (const warning of notices.warnings) read.add(warning);
    session.emit("report");
  },
};

session.on("project", () => {
  // Merging labels opens the same project again.
  if (!session.reopened) read.clear();
  notices.refresh();
});
notices.refresh();
