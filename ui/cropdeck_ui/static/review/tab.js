// The Review tab.

/** @param {HTMLElement} root */
export function mount(root) {
  root.className = "cd-review";
}
