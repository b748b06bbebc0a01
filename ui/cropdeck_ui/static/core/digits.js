// What the digit keys set, in every tab: the class, or one attribute. The session emits "digits" when that changes.

import { session } from "./session.js";

/** The attribute is remembered by its slot, which a rename does not change. @type {number | null} */
let slot = null;

export const digits = {
  /** Null while they set the class. */
  get attribute() {
    return session.state.attributes.find((one) => one.slot === slot) ?? null;
  },

  /** @param {string | null} name an attribute's, or null for the class */
  choose(name) {
    slot = session.state.attributes.find((one) => one.name === name)?.slot ?? null;
    session.emit("digits");
  },

  /** Whether a typed digit may be the start of a longer number. */
  get runOn() {
    return this.attribute ? this.attribute.values.length > 9 : session.classes.some(({ id }) => id > 9);
  },
};

/**
 * A box's values for a caption: of the attribute that the digits set, or else of all.
 * @param {{attributes?: Record<string, string>}} box
 */
export const valuesText = ({ attributes = {} }) =>
  Object.entries(attributes)
    .filter(([name]) => !digits.attribute || name === digits.attribute.name)
    .map(([, value]) => value)
    .join(", ");

let announced = "null";
session.on("digits", () => (announced = JSON.stringify(digits.attribute)));
session.on("project", () => digits.choose(null));
session.on("state", () => {
  if (JSON.stringify(digits.attribute) !== announced) digits.choose(digits.attribute?.name ?? null);
});
