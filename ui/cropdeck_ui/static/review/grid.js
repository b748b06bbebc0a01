// The grid of crops: what it lists, what is selected, and the edits of the selection.

import { command, confirmationOf, saving } from "../core/commands.js";
import { askFirst, clamp, whenShown } from "../core/dom.js";
import { refresher, session } from "../core/session.js";
import { toast } from "../core/toast.js";
import { boxCells, openSuggestion, placeInRow, rowCells } from "./cells.js";
import { Scroller } from "./scroller.js";
import { TileSelection } from "./selection.js";
import { openInEdit, Thumbnails } from "./thumbnails.js";

/** @import {Tile} from "./thumbnails.js" */
/** @import {GridTile, Listing, Query} from "./types.js" */

const ACTION_BAR_HEIGHT = 52;

/** The session emits "grid" when the query, the listing or the selection changes, and "tiles" after each paint. */
export class Grid {
  /** What the user asked for. `listing` follows. @type {Query} */
  query = {
    by: "box",
    sort: "confidence",
    descending: false,
    rejected: false,
    class_id: null,
    video: null,
    like: [],
    text: "",
    attribute: null,
    only_new: false,
  };
  /** @type {Listing | null} */
  listing = null;
  selection = new TileSelection();
  tileSize = 112;
  /** Which crop of the cursor's row the keys act on. A shorter row takes its last. */
  slot = 0;
  /** The tiles around the screen, by position. @type {Map<number, GridTile>} */
  #tiles = new Map();
  #slots = 1;
  #forgotten = false;
  /** The page's own edits leave the tiles in their order. Anything else, such as linking, sorts them anew. */
  #keepsOrder = true;
  #ordersAsked = 0;

  scroller = new Scroller({
    footer: ACTION_BAR_HEIGHT,
    measure: (width) => {
      const { cropSize, slots, ...layout } = this.#cells.measure(width, this.tileSize);
      this.#thumbnails.setSize(cropSize);
      this.#slots = slots;
      return layout;
    },
    create: () => this.#cells.create(),
    fill: (cell, index) => {
      const isCursor = index === this.selection.cursor;
      const tile = this.#tiles.get(index);
      cell.ariaSelected = String(this.selection.has(index));
      cell.classList.toggle("cd-cursor", isCursor);
      const [start, stop] = this.scroller.wholeRange();
      cell.classList.toggle("cd-beyond", this.suggests && (index < start || index >= stop));
      cell.dataset.box = String(tile?.id ?? "");
      const { query } = this.listing ?? this;
      this.#cells.fill(cell, tile, { query, thumbnails: this.#thumbnails, slot: isCursor ? this.#slotIn(tile) : -1 });
    },
    painted: () => this.#fetchWhatShows(),
  });
  /** @type {Thumbnails} */
  #thumbnails = new Thumbnails(this.scroller.repaint, this.scroller.isShown);

  constructor() {
    const { element } = this.scroller;
    Object.assign(element, { id: "cd-grid", role: "listbox", ariaLabel: "Crops", tabIndex: 0 });
    element.ariaMultiSelectable = "true";
    element.onclick = (event) => this.#click(event);
    whenShown(element, this.#refresh);
    session.on("grid colours digits", this.scroller.repaint);
    session.on("state", () => {
      this.#keepsOrder &&= saving.pending > 0;
      if (session.state.videos[this.query.video ?? -1]?.removed) this.choose({ video: null });
      this.#refresh();
    });
    session.on("connection", () => this.#relist());
    session.on("project", () => {
      this.listing = null;
      this.scroller.layOut(0);
      this.choose({ ...this.everything, video: null });
    });
  }

  get showsRows() {
    return this.showsTracks || this.showsVideos;
  }

  get showsTracks() {
    return this.listing?.query.by === "track";
  }

  get showsVideos() {
    return this.listing?.query.by === "video";
  }

  get suggests() {
    return this.listing?.query.sort === "suggestion";
  }

  /** The change of query that leaves an order by appearance, which holds only for this project's kept boxes. */
  get plainOrder() {
    const byAppearance = ["likeness", "odd", "search", "suggestion", "disagreement"].includes(this.query.sort);
    return byAppearance ? { sort: "time", descending: false, like: [], attribute: null } : {};
  }

  /** The change of query that shows all kept boxes. */
  get everything() {
    return { class_id: null, rejected: false, only_new: false, ...this.plainOrder };
  }

  /** The tiles that show whole, and the position of the first. Those that have yet to arrive are undefined. */
  get screenful() {
    const [start, stop] = this.scroller.wholeRange();
    return { start, tiles: Array.from({ length: stop - start }, (_, row) => this.#tiles.get(start + row)) };
  }

  /** Whether every crop of the screenful has come, or is known to have failed. */
  get isLoaded() {
    const hasCome = (/** @type {Tile} */ crop) => this.#thumbnails.hasPicture(crop) !== undefined;
    return this.screenful.tiles.every((tile) => tile?.crops.every(hasCome));
  }

  /** The positions of the screenful's open suggestions, except those with no picture to judge them by. */
  get confirmable() {
    const { start, tiles } = this.screenful;
    const isBlank = (/** @type {Tile} */ crop) => this.#thumbnails.hasPicture(crop) === false;
    return tiles.flatMap((tile, row) =>
      (openSuggestion(tile)?.value ?? null) === null || tile?.crops.every(isBlank) ? [] : start + row,
    );
  }

  get #cells() {
    return this.showsRows ? rowCells : boxCells;
  }

  /** @param {GridTile | undefined} tile */
  #slotIn = (tile) => Math.min(this.slot, (tile?.crops.length ?? 1) - 1);

  /** @param {MouseEvent} event */
  #click(event) {
    const [index, { slot, isGap, isCandidate }] = [this.scroller.indexAt(event), placeInRow(event)];
    const toggles = event.ctrlKey || event.metaKey;
    // The second click of a pair would land on the row that the first has just changed.
    if (isGap && (event.detail > 1 || this.isBehind)) return;
    this.slot = slot;
    if (index === null) this.selection.replace([]);
    else if (event.shiftKey) this.selection.extendTo(index);
    else if (toggles) this.selection.toggle(index);
    else if (isGap) this.split(index);
    else if (event.detail === 2 && this.selection.has(index)) this.open(index);
    else this.selection.only(index);
    if (isCandidate && !event.shiftKey && !toggles && event.detail === 1) this.chooseSubject();
    session.emit("grid");
  }

  /**
   * @param {Partial<Query>} changes
   * @param {boolean} keepSelection
   */
  choose(changes, keepSelection = false) {
    const reorders = "sort" in changes || "rejected" in changes;
    if (reorders) this.#ordersAsked++;
    // Videos have one order, and all their kept boxes, so any other choice goes to the rows of tracks.
    const leavesVideos = this.query.by === "video" && reorders;
    this.query = { ...this.query, ...(leavesVideos && { by: "track" }), ...changes };
    this.select(keepSelection ? this.selection.ranges : []);
    return this.#refresh();
  }

  /**
   * For an order that has to wait, as for the analysis. It must not replace one that the user asks for meanwhile.
   * @returns {() => boolean} whether it is still the last that was asked for, in this project
   */
  askForOrder() {
    const own = ++this.#ordersAsked;
    return () => own === this.#ordersAsked;
  }

  /** @param {[number, number][]} ranges */
  select(ranges) {
    this.selection.replace(ranges);
    session.emit("grid");
  }

  /** Whether an edit has yet to reach the listing, so that positions are about to name other tiles. */
  get isBehind() {
    return saving.pending > 0 || (this.listing?.revision ?? Infinity) < session.state.revision;
  }

  /**
   * @param {number} distance in tiles
   * @param {"only" | "extendTo" | null} selecting null leaves the selection alone
   */
  async moveCursor(distance, selecting) {
    if (this.isBehind) await this.#refresh();
    const { selection, scroller } = this;
    if (!scroller.count) return;
    // After an edit, another tile has slid under the cursor, and it is the next one to look at.
    const stays = !selection.size && distance === 1;
    const from = selection.cursor ?? scroller.range()[0];
    const still = stays || (selection.cursor === null && Number.isFinite(distance));
    const index = clamp(from + (still ? 0 : distance), 0, scroller.count - 1);
    if (selecting) selection[selecting](index);
    else selection.cursor = index;
    scroller.reveal(index);
    session.emit("grid");
  }

  /** @param {number} distance in crops, along the cursor's row */
  async moveSlot(distance) {
    await this.moveCursor(0, this.selection.size ? null : "only");
    const tile = await this.#tile(this.selection.cursor);
    this.slot = clamp(this.#slotIn(tile) + distance, 0, (tile?.crops.length || 1) - 1);
    session.emit("grid");
  }

  /** @param {number | null} index */
  async open(index) {
    const tile = await this.#tile(index);
    if (tile) await openInEdit(tile.crops[this.#slotIn(tile)] ?? { ...tile, frame: 0, track: null });
  }

  /**
   * Make the marked crop's object the subject of its video.
   * @param {boolean} byRule leave the choice to the rule instead
   */
  async chooseSubject(byRule = false) {
    const [{ listing }, tile] = [this, await this.#tile(this.selection.current)];
    if (!listing || !tile) return;
    const track = byRule ? null : (tile.crops[this.#slotIn(tile)]?.track ?? null);
    if (!byRule && track === null) return toast("A subject is a track, and there is none here.", "warning");
    await command("choose_subject", { track, video: tile.video }, listing.revision);
  }

  /**
   * Split a row's track between the current crop and the one before it.
   * @param {number | null} index
   */
  async split(index) {
    const [{ listing }, tile] = [this, await this.#tile(index)];
    if (!listing || !tile) return;
    const [before, after] = [-1, 0].map((step) => tile.crops[this.#slotIn(tile) + step]?.id);
    if (before === undefined) return toast("A split goes before the marked crop. Mark a later one with →.", "warning");
    [this.selection.cursor, this.slot] = [index, 0];
    this.select([]);
    await command("split", { before, after }, listing.revision, "split_between");
  }

  /**
   * Change the selected boxes, or the identities of their tracks, in one undo step.
   * @param {"relabel" | "set_attribute" | "decline" | "reject" | "restore" | "same_object" | "separate"} name
   * @param {{label?: number | string | null, attribute?: string}} label
   */
  async edit(name, label = {}) {
    const { listing, selection } = this;
    if (!listing || !selection.size) return toast("Select some crops first.", "warning");
    // A video's row does not show all its boxes, so they get no label from here.
    if (this.showsVideos && name !== "reject") return toast("Choose Boxes or Tracks for that.", "warning");
    const values = { listing: listing.token, ranges: selection.ranges, ...label };
    // Labelling a group gives new suggestions, so the grid is sorted again. Correcting one leaves it as it is.
    const suggestion = openSuggestion(this.#tiles.get(selection.ranges[0][0]));
    const teaches = "label" in label && suggestion?.value === null && !suggestion.declined;
    // A suggested value is not yet set, so to unset it is to decline it.
    if (label.label === null && (suggestion?.value ?? null) !== null) name = "decline";
    // Rows that change identity move, and the selection shows where to.
    if (name !== "same_object" && name !== "separate") {
      selection.cursor = selection.ranges[0][0];
      this.select([]);
    }
    if (!(await command(name, values, listing.revision, "grid_edit"))) this.#relist();
    else if (teaches) this.#sortAnew();
  }

  /** Make the two selected tracks one. If they lie apart, it asks first. */
  async merge() {
    const { listing, selection } = this;
    if (!listing) return;
    const values = { listing: listing.token, ranges: selection.ranges };
    const send = (agreed = false) => command("merge", { ...values, agreed }, listing.revision, "grid_edit");
    const doubt = confirmationOf(await send());
    if (doubt) askFirst("Merge these tracks?", doubt, "Merge").then((yes) => (yes ? send(true) : null));
  }

  /** Give the tracks on screen their suggested values, in one undo step. */
  async confirm() {
    const { listing } = this;
    if (!listing) return;
    const values = { listing: listing.token, ranges: this.confirmable.map((index) => [index, index + 1]) };
    this.select([]);
    await command("confirm", values, listing.revision, "grid_edit");
    this.#sortAnew();
  }

  /** As for a new query, from the top. */
  #sortAnew = () => this.choose({});

  /** @param {number | null} index */
  async #tile(index) {
    if (index === null || !this.listing) return undefined;
    return this.#tiles.get(index) ?? (await this.#page(this.listing, index, index + 1)).get(index);
  }

  /** The server may no longer know the listing. */
  #relist() {
    this.#forgotten = true;
    this.#refresh();
  }

  #refresh = refresher(async () => {
    // A pending edit refers to the listing on screen, and a new listing could evict that from the server's cache.
    await session.editsAnswered;
    const { query, listing: shown, selection, scroller } = this;
    const { revision } = session.state;
    const sameQuery = shown?.query === query;
    if (!scroller.isShown() || (sameQuery && shown.revision >= revision && !this.#forgotten)) return;
    const { ranges } = selection;
    const carried = shown && { listing: shown.token, ranges };
    const request = { query, selection: carried, keep_order: sameQuery && this.#keepsOrder };
    const { selected, ...facts } = await session.ask("grid_listing", request);
    const listing = { ...facts, query };
    const [start, stop] = sameQuery ? scroller.range(listing.tiles) : [0, 0];
    const tiles = await this.#page(listing, start, stop);
    if (query !== this.query || ranges !== selection.ranges) return void this.#refresh();
    [this.listing, this.#tiles, this.#forgotten, this.#keepsOrder] = [listing, tiles, false, true];
    if (`${selected}` !== `${ranges}`) {
      selection.replace(selected);
      selection.cursor = selected[0]?.[0] ?? null;
    }
    if (!sameQuery) {
      selection.cursor = selected[0]?.[0] ?? null;
      scroller.clear();
      scroller.scrollTo(0);
    }
    scroller.layOut(listing.tiles);
    session.emit("grid");
  });

  /**
   * @param {Listing} listing
   * @param {number} start
   * @param {number} stop
   * @returns {Promise<Map<number, GridTile>>}
   */
  async #page(listing, start, stop) {
    if (start === stop) return new Map();
    const slots = this.#slots;
    /** @type {{tiles: GridTile[] | null}} */
    const { tiles } = await session.ask("grid_page", { listing: listing.token, start, stop, slots });
    if (!tiles) this.#relist();
    return new Map(tiles?.map((tile, row) => [start + row, { ...tile, crops: tile.crops ?? [tile], slots }]));
  }

  /** A row that was fetched for another width counts as missing. */
  #tilesOnScreen() {
    const [start, stop] = this.scroller.range();
    const tiles = Array.from({ length: stop - start }, (_, row) => this.#tiles.get(start + row));
    return tiles.map((tile) => (tile?.slots === this.#slots ? tile : undefined));
  }

  #fetchWhatShows() {
    const tiles = this.#tilesOnScreen();
    this.#thumbnails.want(tiles.flatMap((tile) => tile?.crops ?? []));
    if (tiles.includes(undefined)) this.#fetchPage();
    session.emit("tiles");
  }

  #fetchPage = refresher(async () => {
    const { listing } = this;
    if (!listing || this.#forgotten || !this.#tilesOnScreen().includes(undefined)) return;
    const [start, stop] = this.scroller.range();
    const margin = Math.min(stop - start, Math.floor(200 / this.#slots));
    const tiles = await this.#page(listing, Math.max(start - margin, 0), stop + margin);
    if (listing !== this.listing || !tiles.size) return;
    this.#tiles = tiles;
    this.scroller.repaint();
  });
}
