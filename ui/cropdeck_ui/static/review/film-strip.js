// The selected track's crops, in a row under the timeline.

import { div } from "../dom.js";

export const createFilmStrip = () => div("cd-film");
