// The shapes that the grid and its kinds of cell share.

/** @import {Tile} from "./thumbnails.js" */

/**
 * @typedef {object} Query
 * @property {"box" | "track" | "video"} by
 * @property {string} sort
 * @property {boolean} descending
 * @property {boolean} rejected
 * @property {number | null} class_id
 * @property {number | null} video
 * @property {number[]} like the boxes that the orders "likeness" and "search" compare with
 * @property {string} text what "search" looks for, if not for those
 * @property {boolean} only_new
 * @property {string | null} attribute what the orders "suggestion" and "disagreement" are about; null for the class
 *
 * @typedef {object} Suggestion
 * @property {string | number | null} value a class's id or an attribute's value; null if there is only a group
 * @property {number} code the class's id or the value's position
 * @property {number} score
 * @property {boolean} unsure
 * @property {boolean} [declined] a person said that the suggested value is wrong, so there is none
 * @property {number} group of look-alikes, or -1 if the track was not analysed
 *
 * @typedef {object} Listing The grid at one revision. The server remembers its order under `token`.
 * @property {string} token
 * @property {number} revision
 * @property {Query} query
 * @property {number} tiles
 * @property {number} boxes
 * @property {number} hidden how many more boxes it would have without the filter
 * @property {number} new how many kept boxes the last merge of labels added
 * @property {number} undescribed how many tiles have no value, in an order that compares
 * @property {{id: number, boxes: number}[]} classes
 *
 * @typedef {object} TileFacts
 * @property {number} boxes how many the tile stands for
 * @property {boolean} mixed whether they have several classes
 * @property {number | null} value what it is sorted by
 * @property {RowCrop[]} crops in time order. A video's row has its subject's, and then one of each candidate.
 * @property {number} slots how many crops there was room for
 * @property {{rows: number, row: number, unconfirmed: boolean}} [identity] a row's place among those of its identity
 * @property {Suggestion} [suggestion] as it was when the grid was sorted
 * @property {{value: string, score: number} | null} [prediction]
 * @property {string | null} [videoLabel] A video's row has this and the next two, and of a Tile only `video`.
 * @property {number} [objects] how many could be the subject
 * @property {{boxes: number, why: string, slots: number}} [subject] `why` is the rule, or "chosen"
 *
 * @typedef {Tile & {candidate?: {boxes: number, isSubject: boolean}}} RowCrop
 * @typedef {Tile & TileFacts} GridTile
 *
 * @typedef {object} CellKind
 * @property {(width: number, size: number) => {columns: number, height: number, cropSize: number, slots: number}} measure
 * @property {() => HTMLElement} create
 * @property {(cell: HTMLElement, tile: GridTile | undefined, view: CellView) => void} fill
 *
 * @typedef {{query: Query, thumbnails: import("./thumbnails.js").Thumbnails, slot: number}} CellView `slot` is marked
 */

export {};
