// Who has the keyboard: a dialog, else a menu, else a field, else the view in the tab that is on screen.

const LAYERS = "dialog[open], :popover-open";
const FIELDS = "input:not([type=range], [type=checkbox], [type=radio]), textarea, select, [contenteditable]";

/** @type {HTMLElement[]} */
const views = [];

const isCovered = () => [...document.querySelectorAll(LAYERS)].some((layer) => layer.checkVisibility());

/**
 * Make an element a view. Its first descendant with `tabindex="0"` is where the keys rest.
 * @param {HTMLElement} view
 */
export const addView = (view) => views.push(view);

/** @param {HTMLElement} view */
export const hasKeys = (view) => !!view.offsetParent && !isCovered() && !document.activeElement?.matches(FIELDS);

/** Give the keys back to the view on screen, unless something lies over it. */
export function focusView() {
  if (isCovered()) return;
  const home = views.find((view) => view.offsetParent)?.querySelector("[tabindex='0']");
  if (home instanceof HTMLElement) home.focus({ preventScroll: true });
}

/**
 * Act on a field's value when it is confirmed, by Enter or by leaving the field. Esc puts the old value back.
 * @param {HTMLInputElement} input
 * @param {() => unknown} act
 */
export function onConfirm(input, act) {
  let [before, stepping] = [input.value, false];
  const confirm = () => {
    if (input.value === before || !input.reportValidity()) return;
    before = input.value;
    act();
  };
  input.addEventListener("focus", () => (before = input.value));
  input.addEventListener("keydown", ({ key }) => {
    stepping = key === "ArrowUp" || key === "ArrowDown";
    if (key === "Enter") confirm();
    if (key === "Escape") input.value = before;
  });
  input.addEventListener("pointerdown", () => (stepping = false));
  input.addEventListener("change", () => stepping || confirm());
  input.addEventListener("blur", confirm);
}

// After a click, the focus goes back to the view. Otherwise Space and the arrows would act on the control.
addEventListener("click", ({ detail }) => {
  if (detail) setTimeout(() => document.activeElement?.matches(FIELDS) || focusView());
});
addEventListener("keydown", ({ key, target, isComposing }) => {
  const field = /** @type {Element} */ (target).matches?.("input");
  if (!isComposing && (key === "Escape" || (key === "Enter" && field))) focusView();
});

/** @param {"Edit" | "Review" | "Export"} name */
export function showTab(name) {
  const tabs = /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("#cd-tabs [role=tab]"));
  [...tabs].find((tab) => tab.textContent?.trim() === name)?.click();
}

// Gradio builds a tab on its first visit. Keys that are typed before it is ready are kept for it, until a click
// elsewhere. These are the tabs, each with what shows that it is ready.
const READY = new Map([
  ["Review", ".cd-review[aria-busy=false]"],
  ["Export", ".cd-export"],
]);

/** @type {{ready: string, keys: KeyboardEvent[]} | null} */
let held = null;

function releaseWhenReady() {
  if (!held) return;
  const { ready, keys } = held;
  if (!document.querySelector(ready)?.checkVisibility()) return void requestAnimationFrame(releaseWhenReady);
  held = null;
  if (keys.length) focusView();
  for (const key of keys) document.activeElement?.dispatchEvent(new KeyboardEvent("keydown", key));
}

/** @param {MouseEvent} event */
function onClick({ target }) {
  const tab = /** @type {Element} */ (target).closest?.("#cd-tabs [role=tab]");
  const ready = READY.get(tab?.textContent?.trim() ?? "");
  if (ready === held?.ready) return;
  held = ready ? { ready, keys: [] } : null;
  releaseWhenReady();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (!held || isCovered() || document.activeElement?.matches(FIELDS)) return;
  held.keys.push(event);
  event.stopImmediatePropagation();
}

addEventListener("click", onClick, true);
addEventListener("keydown", onKey, true);
