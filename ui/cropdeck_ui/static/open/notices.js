// What there is to say about the open project: what opening and adding did, and what is wrong with it now.

import { latestOnly } from "../core/api.js";
import { session } from "../core/session.js";

/** The warnings that the user has had before their eyes. */
const read = new Set();

/** The session emits "report" when this changes. */
export const notices = {
  report: /** @type {string[]} */ ([]),
  warnings: /** @type {string[]} */ ([]),
  elsewhere: /** @type {import("./panel.js").OtherProject[]} */ ([]),

  refresh: latestOnly(async () => {
    try {
      Object.assign(notices, await session.ask("open_report"));
      session.emit("report");
    } catch (error) {
      session.report(error);
    }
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
