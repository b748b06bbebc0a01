// The shapes of the server's replies.

/**
 * @typedef {[number, number, number, number]} Corners x1, y1, x2, y2 in the video's pixels
 * @typedef {{x: number, y: number}} Point
 * @typedef {{x: number, y: number, w: number, h: number, pos_x: number, pos_y: number, out_w: number, out_h: number}} CropWindow
 *
 * @typedef {object} Box
 * @property {number} id
 * @property {Corners} xyxy
 * @property {number} classId
 * @property {Record<string, string>} [attributes] the values that it has, by name
 * @property {number | null} track
 * @property {number | null} confidence
 * @property {"detected" | "edited" | "drawn" | "interpolated" | "followed"} origin
 * @property {CropWindow | null} window
 * @property {ImageBitmap | null} crop
 * @property {boolean} [clip] when clips are exported, whether one has this box; `window` is then that clip's
 *
 * @typedef {object} View One frame. Its picture, boxes and crops only ever reach the screen together.
 * @property {number} video
 * @property {number} frame
 * @property {number} seconds
 * @property {number} width
 * @property {number} height
 * @property {number[]} [stretch] how much the picture must grow, across and down, to have its true shape
 * @property {string | null} image its file's name, in a folder of images
 * @property {number} revision
 * @property {ImageBitmap | null} picture
 * @property {number} pictureWidth the width that was asked for
 * @property {Box[]} boxes
 * @property {number} hidden how many more boxes the filter hides
 * @property {number} ignored how many more lie in an ignored region
 * @property {boolean} partial it lacks crops, to keep playback up to speed
 * @property {string | null} problem
 *
 * @typedef {{name: string, width: number, height: number, frames: number, fps: number, isImages: boolean, removed?: boolean}} Video
 *
 * @typedef {{id: number, xyxy: Corners, videos: number[], wholeCamera: boolean, cameraVideos: number}} Region An ignored one.
 *
 * @typedef {object} ProjectState
 * @property {string} project
 * @property {string} path
 * @property {number} revision
 * @property {string | null} undo
 * @property {string | null} redo
 * @property {"classifier" | "re-identification" | "detector" | "clips" | null} goal
 * @property {Record<string, string | number | boolean | null>} settings
 * @property {Record<number, string>} classNames
 * @property {Attribute[]} attributes
 * @property {Record<string, (string | null)[]>} attributeFilter the values that pass, for those that are limited
 * @property {Video[]} videos
 * @property {Region[]} regions
 * @property {{description: string, reason: string, works: boolean}} cropper
 *
 * @typedef {{level: "info" | "warning", code: string, text: string}} Notice
 * @typedef {{id: number, name: string, boxes: number, visible: number}} ClassCount
 * @typedef {{name: string, values: string[], slot: number}} Attribute
 * @typedef {{classes: ClassCount[], attributes: Record<string, number[]>, boxes: number, visible: number, ignored: number}} Counts
 *   An attribute has a count for each value, and last one of the boxes without.
 */

export {};
