// The part of the Export tab that gives the corrected boxes back.

import { allSaved } from "../core/commands.js";
import { askFirst, button, div, el, errorNote, note } from "../core/dom.js";
import { runJob } from "../core/jobs.js";
import { session } from "../core/session.js";

/** @param {HTMLInputElement} folder the dataset's */
export function labelsOut(folder) {
  const formats = el("div", { className: "cd-bar", role: "radiogroup", ariaLabel: "Label format" });
  const place = el("input", { className: "cd-text", placeholder: "Beside the dataset's folder" });
  const outcome = el("div", { role: "status" });
  const write = button("Write the labels", async () => {
    const { project } = session.state;
    outcome.replaceChildren();
    try {
      await allSaved();
      const to = formats.querySelector(":checked")?.parentElement?.textContent;
      const request = { project, to, place: place.value, folder: folder.value };
      let report = await runJob("write_labels", request);
      if (report?.question) {
        const agreed = await askFirst("Overwrite?", `${report.question} That cannot be undone.`, "Overwrite");
        write.focus();
        report = agreed
          ? await runJob("write_labels", { ...request, overwrite: true })
          : { lines: ["Nothing was written."] };
      }
      outcome.replaceChildren(...note(report?.lines ?? ["Cancelled."]), ...note(report?.warnings ?? [], "cd-warning"));
    } catch (error) {
      outcome.replaceChildren(errorNote(error));
    }
  });
  /** @param {string} format */
  const radio = (format) =>
    el("label", {}, el("input", { type: "radio", name: "cd-label-format", checked: format === "yolo" }), format);
  session.ask("label_formats").then(
    (reply) => formats.append(...reply.formats.map(radio)),
    (error) => session.report(error),
  );
  session.on("project", () => session.reopened || outcome.replaceChildren());
  return el(
    "details",
    { id: "cd-labels-out" },
    el("summary", {}, "Corrected boxes, as label files"),
    div("cd-hint", "Every kept box, whatever the filter."),
    formats,
    div("cd-path-field", el("label", {}, "Write to", place), write),
    outcome,
  );
}
