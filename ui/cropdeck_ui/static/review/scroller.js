// A scrolling grid of any length, with elements only for the cells on screen.

import { clamp, div, oncePerFrame, whenShown } from "../core/dom.js";

// Browsers cut taller elements short. Past this, the scroll bar is a scaled view of the real offset.
const TALLEST = 4e6;

/**
 * @typedef {object} Cells
 * @property {(width: number) => {columns: number, height: number}} measure
 * @property {() => HTMLElement} create
 * @property {(cell: HTMLElement, index: number) => void} fill
 * @property {() => void} painted
 * @property {number} footer the height of what may float over the bottom edge, which cells can be scrolled clear of
 */

export class Scroller {
  count = 0;
  columns = 1;
  #rowHeight = 1;
  #offset = 0;
  #width = 0;
  #height = 0;
  /** The scroll bar's last known place. A scroll event at any other place came from the user. */
  #barTop = 0;
  /** @type {Map<number, HTMLElement>} */
  #onScreen = new Map();
  #layer = div("cd-scroller-layer");
  #extent = div("", this.#layer);
  element = div("cd-scroller", this.#extent);
  #cells;

  /** @param {Cells} cells */
  constructor(cells) {
    this.#cells = cells;
    this.isShown = whenShown(this.element, () => {
      [this.#width, this.#height] = [this.element.clientWidth, this.element.clientHeight];
      this.layOut();
    });
    this.element.onscroll = () => {
      if (!this.isShown() || this.element.scrollTop === this.#barTop) return;
      this.#barTop = this.element.scrollTop;
      this.#offset = clamp(this.#barTop * this.#scale, 0, this.#room);
      this.repaint();
    };
    // On a scaled bar, one notch of the wheel would skip whole screens.
    const onWheel = (/** @type {WheelEvent} */ event) => {
      if (this.#scale === 1 || event.ctrlKey) return;
      event.preventDefault();
      this.scrollTo(this.#offset + event.deltaY * [1, 32, this.#height][event.deltaMode]);
    };
    this.element.addEventListener("wheel", onWheel, { passive: false });
  }

  get #room() {
    return this.#roomFor(this.count);
  }

  get #clearHeight() {
    return this.#height - this.#cells.footer;
  }

  /** @param {number} count */
  #roomFor(count) {
    return Math.max(Math.ceil(count / this.columns) * this.#rowHeight - this.#clearHeight, 0);
  }

  get #scale() {
    return Math.max(this.#room / TALLEST, 1);
  }

  get rowsPerScreen() {
    return Math.max(Math.floor(this.#height / this.#rowHeight), 1);
  }

  /**
   * The half-open range of cells on screen.
   * @param {number} count how many cells there are, or are about to be
   */
  range(count = this.count) {
    const offset = Math.min(this.#roomFor(count), this.#offset);
    const rows = [Math.floor(offset / this.#rowHeight), Math.ceil((offset + this.#height) / this.#rowHeight)];
    return rows.map((row) => Math.min(row * this.columns, count));
  }

  /** The half-open range of cells that show whole, clear of the footer. It has a row even if none fits. */
  wholeRange() {
    const first = Math.ceil((this.#offset - 1) / this.#rowHeight);
    const end = Math.max(Math.floor((this.#offset + this.#clearHeight + 1) / this.#rowHeight), first + 1);
    return [first, end].map((row) => clamp(row * this.columns, 0, this.count));
  }

  /** Take in a new count or cell size. The first row on screen stays. */
  layOut(count = this.count) {
    this.count = count;
    if (!this.isShown()) return;
    const row = this.#offset / this.#rowHeight;
    const { columns, height } = this.#cells.measure(this.#width);
    const newRow = columns === this.columns ? row : Math.floor((Math.round(row) * this.columns) / columns);
    [this.columns, this.#rowHeight] = [columns, height];
    this.#extent.style.height = `${this.#room / this.#scale + this.#height}px`;
    this.#layer.style.cssText = `height: ${this.#height}px; --width: ${this.#width / columns}px; --height: ${height}px`;
    this.scrollTo(newRow * height);
    this.#paint();
  }

  /** Drop the elements, for `create` to make another kind. */
  clear() {
    this.#onScreen.clear();
    this.#layer.replaceChildren();
  }

  /** @param {number} offset */
  scrollTo(offset) {
    this.#offset = clamp(offset, 0, this.#room);
    this.element.scrollTop = this.#offset / this.#scale;
    this.#barTop = this.element.scrollTop;
    this.repaint();
  }

  /** @param {number} index */
  reveal(index) {
    const top = Math.floor(index / this.columns) * this.#rowHeight;
    this.scrollTo(clamp(this.#offset, top + this.#rowHeight - this.#clearHeight, top));
  }

  /**
   * The cell that an event happened in.
   * @param {Event} event
   */
  indexAt({ target }) {
    return [...this.#onScreen].find(([, cell]) => cell.contains(/** @type {Node} */ (target)))?.[0] ?? null;
  }

  repaint = oncePerFrame(() => this.#paint());

  #paint() {
    if (!this.isShown()) return;
    const [start, stop] = this.range();
    const spare = [];
    for (const [index, cell] of this.#onScreen) {
      if ((index < start || index >= stop) && this.#onScreen.delete(index)) spare.push(cell);
    }
    for (let index = start; index < stop; index++) {
      const cell = this.#onScreen.get(index) ?? spare.pop() ?? this.#layer.appendChild(this.#cells.create());
      this.#onScreen.set(index, cell);
      const left = Math.round(((index % this.columns) * this.#width) / this.columns);
      const top = Math.round(Math.floor(index / this.columns) * this.#rowHeight - this.#offset);
      cell.style.translate = `${left}px ${top}px`;
      cell.dataset.index = String(index);
      this.#cells.fill(cell, index);
    }
    for (const cell of spare) cell.remove();
    this.#cells.painted();
  }
}
