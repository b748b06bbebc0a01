// Going through the likely mistakes, from the Edit tab.

import { div } from "../dom.js";

/** @type {Record<string, import("../actions.js").Action>} */
export const suspectActions = {};

export const createSuspectBar = () => div("cd-suspect-bar");
