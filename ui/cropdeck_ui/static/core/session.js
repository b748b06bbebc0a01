// The project as this page knows it, kept in step with the server. Every view on the page shares it.

import { ask, latestOnly, Outdated, Refusal, ServerGone } from "./api.js";
import { toast } from "./toast.js";

/** @import {Counts, ProjectState} from "./types.js" */

const POLL_MS = 1000;
// Counting goes over every box, so it waits for a pause in the editing.
const COUNT_DELAY_MS = 150;
export const NO_CLASS = -1;

/** Sent with each edit, so that Undo can tell this tab's edits from others. It stays the same after a reload. */
export const browserTab = (window.name ||= `cropdeck-${Math.random().toString(36).slice(2)}`);

/**
 * Wrap the work that brings a view up to date. Calls that overlap become one further run, and a failure is shown.
 * @param {() => Promise<unknown>} work
 * @returns {() => Promise<void>}
 */
export const refresher = (work) => latestOnly(() => work().catch((error) => session.report(error)));

/**
 * Events: "project" (one was opened, maybe the same again), "state" (its revision changed), "settled" (no edit for a
 * moment), "counts", "jobs" (on every poll), "connection".
 */
class Session extends EventTarget {
  /** @type {Counts} */
  counts = { classes: [], attributes: {}, boxes: 0, visible: 0, ignored: 0 };
  /** @type {import("./jobs.js").Job[]} */
  jobs = [];
  online = true;
  playing = false;
  /** Whether the last project to be opened has the path of the one before, as after a restart. */
  reopened = false;
  /** Resolves when every edit that was sent so far has its answer. @type {Promise<unknown>} */
  editsAnswered = Promise.resolve();
  #settleTimer = 0;

  /** @param {ProjectState & {jobs: import("./jobs.js").Job[]}} reply */
  constructor({ jobs, ...state }) {
    super();
    this.state = state;
    this.jobs = jobs;
    this.on("settled", this.#count);
    // What a dialog asks is about its own project, and must not be done to another. Open is about none.
    this.on("project", () => document.querySelectorAll("dialog").forEach((one) => one.id === "cd-open" || one.close()));
    this.#count();
    setInterval(() => document.hidden || this.poll(), POLL_MS);
    document.addEventListener("visibilitychange", () => this.poll());
  }

  /**
   * @param {string} events names, with spaces between
   * @param {() => void} listener
   */
  on(events, listener) {
    for (const event of events.split(" ")) this.addEventListener(event, listener);
  }

  /** @param {string} event */
  emit(event) {
    this.dispatchEvent(new Event(event));
  }

  /**
   * Call a route of the open project. The request waits for the edits that were sent before it, so it never overtakes one.
   * @param {string} route
   * @param {object} body
   */
  ask(route, body = {}) {
    const { project } = this.state;
    return this.unlessOutdated(this.editsAnswered.then(() => ask(route, { project, tab: browserTab, ...body })));
  }

  /**
   * A reply that comes once another project is open fails as a late request does, so that nothing acts on it.
   * @template T
   * @param {Promise<T>} awaited
   */
  async unlessOutdated(awaited) {
    const [{ project }, reply] = [this.state, await awaited];
    if (project !== this.state.project) throw new Outdated("A project was opened in the meantime.");
    return reply;
  }

  /** Fetch what other tabs, a notebook or the forms have changed. */
  poll = latestOnly(async () => {
    try {
      const state = await ask("state", { project: this.state.project, revision: this.state.revision });
      if (state.project) this.accept(state);
      this.jobs = state.jobs;
      this.emit("jobs");
      this.#setOnline(true);
    } catch (error) {
      this.report(error);
    }
  });

  /** @param {ProjectState} state */
  accept(state) {
    const other = state.project !== this.state.project;
    if (!other && state.revision <= this.state.revision) return;
    if (other) this.reopened = state.path === this.state.path;
    this.state = state;
    if (other) this.emit("project");
    this.emit("state");
    clearTimeout(this.#settleTimer);
    this.#settleTimer = setTimeout(() => this.emit("settled"), COUNT_DELAY_MS);
  }

  /** @param {unknown} error */
  report(error) {
    if (error instanceof ServerGone) this.#setOnline(false);
    else if (error instanceof Outdated) this.poll();
    else toast(/** @type {Error} */ (error).message, error instanceof Refusal ? "warning" : "error");
  }

  /** @param {number} classId */
  className(classId) {
    return this.state.classNames[classId] || (classId === NO_CLASS ? "unlabelled" : `class_${classId}`);
  }

  /** The classes as they are now, though their counts may be a moment behind. */
  get classes() {
    const counted = this.counts.classes.filter(({ id, name }) => name === this.className(id));
    const known = new Set(counted.map(({ id }) => id));
    const added = Object.keys(this.state.classNames)
      .map(Number)
      .filter((id) => !known.has(id));
    return [...counted, ...added.map((id) => ({ id, name: this.className(id), boxes: 0, visible: 0 }))];
  }

  /** @param {number} classId */
  hasClass(classId) {
    return classId in this.state.classNames || this.classes.some(({ id }) => id === classId);
  }

  /**
   * The filter lists the ids that it shows, or with "!" those that it hides.
   * @param {number} classId
   */
  hidesClass(classId) {
    const listed = this.state.settings.classes?.toString().replaceAll("#", "").split(",") ?? [];
    const shown = listed.filter((entry) => !entry.startsWith("!"));
    return listed.includes(`!${classId}`) || (shown.length > 0 && !shown.includes(`${classId}`));
  }

  #count = refresher(async () => {
    this.counts = await this.ask("counts");
    this.emit("counts");
  });

  /** @param {boolean} online */
  #setOnline(online) {
    if (online === this.online) return;
    this.online = online;
    this.emit("connection");
    if (online) this.emit("settled");
  }
}

export const session = new Session(await ask("state", {}));
