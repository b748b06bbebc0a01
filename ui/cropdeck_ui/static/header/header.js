// The top bar: what is open, what is cropping, and whether every edit is saved.

import { isSaving, saving } from "../core/commands.js";
import { button, div, el, setText } from "../core/dom.js";
import { jobStrip } from "../core/jobs.js";
import { session } from "../core/session.js";
import { notices } from "../open/notices.js";
import { showOpenPanel } from "../open/panel.js";
import { classesButton } from "./classes.js";
import { filterMenu } from "./filter.js";
import { labelMenu } from "./label-report.js";
import { createSteps } from "./steps.js";
import { videoMenu } from "./videos.js";

/**
 * The project's warnings, until they have been read.
 * @param {() => void} showAll
 */
function warningsButton(showAll) {
  const element = button("", showAll, { id: "cd-warnings", className: "cd-button cd-doubt" });
  const update = () => {
    const unread = notices.unread();
    element.hidden = !unread.length;
    element.title = unread.join("\n");
    setText(element, `${unread.length} ⚠ ${unread[0] ?? ""}`);
  };
  update();
  session.on("report", update);
  return element;
}

/**
 * @param {HTMLElement} root
 * @param {{settings_changed: () => void}} gradio
 */
export function mount(root, gradio) {
  const badge = el("span", { className: "cd-badge", id: "cd-badge" });
  const saved = el("span", { className: "cd-saved", id: "cd-saved", role: "status" });
  const bannerText = el("span");
  const dismiss = el("button", { className: "cd-button" }, "Dismiss");
  const banner = el("div", { className: "cd-banner", role: "alert", hidden: true }, bannerText, dismiss);
  const showOpen = () => showOpenPanel().catch((error) => session.report(error));
  root.className = "cd-header";
  root.replaceChildren(
    div("cd-brand", "Cropdeck"),
    div("cd-tab-room"),
    createSteps(),
    div("cd-spacer"),
    jobStrip(),
    warningsButton(showOpen),
    videoMenu(),
    button("Open…", showOpen, { id: "cd-show-open" }),
    labelMenu(),
    classesButton(),
    filterMenu(),
    badge,
    saved,
    banner,
  );

  const update = () => {
    const { cropper, path } = session.state;
    setText(badge, cropper.description);
    badge.title = cropper.reason;
    badge.classList.toggle("cd-error", !cropper.works);
    const status = saving.failure ? "Not saved" : !session.online ? "Offline" : isSaving() ? "Saving…" : "Saved";
    setText(saved, status);
    saved.title = `Every edit goes straight to ${path}`;
    saved.classList.toggle("cd-error", Boolean(saving.failure) || !session.online);
    const offline = session.online
      ? ""
      : "The server is gone, so no edit can be saved. Start it again, and use the address that it prints.";
    setText(bannerText, [offline, saving.failure].filter(Boolean).join(" "));
    banner.hidden = !bannerText.textContent;
    dismiss.hidden = !session.online;
  };
  dismiss.onclick = () => {
    saving.failure = null;
    update();
  };
  update();
  session.on("state saving connection", update);

  // The crop settings follow changes that are made elsewhere. They are not reloaded while the user is in them, or
  // for their own changes, as that would overwrite what is being typed.
  const fieldOf = (/** @type {unknown} */ target) => target instanceof Element && target.closest("[id^=cd-setting-]");
  const typedHere = new Set();
  document.addEventListener("input", ({ target }) => {
    const field = fieldOf(target);
    if (field) typedHere.add(field.id.replace("cd-setting-", ""));
  });
  session.on("project", () => typedHere.clear());
  let { settings } = session.state;
  session.on("state", () => {
    const before = settings;
    settings = session.state.settings;
    const news = Object.keys(settings).filter((name) => settings[name] !== before[name] && !typedHere.delete(name));
    if (news.length && !(document.hasFocus() && fieldOf(document.activeElement))) gradio.settings_changed();
  });
}
