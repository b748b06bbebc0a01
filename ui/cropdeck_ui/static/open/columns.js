// The Columns dialog: say which column of the labels is which, and see the boxes land on a frame.

import { ask, askWithImages, latestOnly } from "../core/api.js";
import { button, context2d, div, el, errorNote, note, openDialog, showImage } from "../core/dom.js";

/**
 * @typedef {{name: string, cells: string[], role: string, hidden: boolean}} Column
 * @typedef {{columns: Column[], roles: Record<string, string>, forms: Record<string, string>, is_guess: boolean}} Table
 * @typedef {{source: string, labels: string, options: Record<string, string | boolean>}} Request
 */

const MAX_WARNINGS = 3;
const BOX_COLOUR = "#22d3ee";

/**
 * @param {[string, string][]} choices values and their labels
 * @param {string} value
 * @param {string} ariaLabel
 */
function select(choices, value, ariaLabel) {
  const options = choices.map(([value, label]) => el("option", { value }, label));
  return Object.assign(el("select", { className: "cd-select", ariaLabel }, ...options), { value });
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {{xyxy: number[], caption: string}[]} boxes in shares of the picture
 */
function drawBoxes(canvas, boxes) {
  const context = context2d(canvas);
  const pixel = Math.max(canvas.width / canvas.clientWidth, canvas.height / canvas.clientHeight) || 1;
  context.font = `600 ${12 * pixel}px sans-serif`;
  for (const { xyxy, caption } of boxes) {
    const [x1, y1, x2, y2] = xyxy.map((share, at) => share * (at % 2 ? canvas.height : canvas.width));
    const baseline = Math.max(y1 - 4 * pixel, 12 * pixel);
    Object.assign(context, { strokeStyle: "#000", lineWidth: 3 * pixel, lineJoin: "round" });
    context.strokeText(caption, x1, baseline);
    Object.assign(context, { strokeStyle: BOX_COLOUR, fillStyle: BOX_COLOUR, lineWidth: 2 * pixel });
    context.fillText(caption, x1, baseline);
    context.strokeRect(x1, y1, x2 - x1, y2 - y1);
  }
}

/**
 * @param {Request} given
 * @param {string} verb on the button that accepts
 * @returns {Promise<{columns: string, box_form: string} | null>} the options to open with, or null if declined
 */
export async function assignColumns(given, verb) {
  const request = { ...given, key: String(Math.random()) };
  const body = div("cd-columns", ...note(["Reading the labels…"]));
  const dialog = openDialog("Which column is which?", body);
  dialog.id = "cd-columns";
  /** @type {{columns: string, box_form: string} | null} */
  let accepted = null;
  const closed = new Promise((resolve) => dialog.addEventListener("close", resolve));
  try {
    const table = await ask("label_columns", request);
    fill(body, table, request, verb, (options) => ((accepted = options), dialog.close()));
  } catch (error) {
    body.replaceChildren(errorNote(error));
  }
  await closed;
  return accepted;
}

/**
 * @param {HTMLElement} body
 * @param {Table} table
 * @param {Request} request
 * @param {string} verb
 * @param {(options: {columns: string, box_form: string}) => void} accept
 */
function fill(body, table, request, verb, accept) {
  const roles = table.columns.map(({ name, role }) =>
    select([["", "Not used"], ...Object.entries(table.roles)], role, name),
  );
  const givenForm = String(request.options.box_form ?? "");
  const forms = { "": "as the columns say", ...(givenForm && { [givenForm]: givenForm }), ...table.forms };
  const form = select(Object.entries(forms), givenForm, "Box form");
  const canvas = el("canvas", { role: "img", ariaLabel: "The boxes on a frame" });
  const slider = el("input", { type: "range", min: "0", max: "0", value: "0", ariaLabel: "Labelled frame" });
  const [frameLabel, said] = [el("span"), el("div", { role: "status" }, ...note(["Reading the labels…"]))];
  let columns = "";
  const use = button(verb, () => accept({ columns, box_form: form.value }), { className: "cd-button cd-primary" });

  /** The last picture stays under a refusal, without its boxes. @type {ImageBitmap | null} */
  let picture = null;
  const choices = () => ({ roles: roles.map(({ value }) => value), box_form: form.value });
  const refresh = latestOnly(async () => {
    const names = table.columns.map(({ name }) => name);
    const asked = choices();
    try {
      const { content, image } = await askWithImages("label_preview", {
        ...request,
        ...asked,
        names,
        position: Number(slider.value),
      });
      showImage(canvas, (picture = await image(content.picture)));
      drawBoxes(canvas, content.boxes);
      [columns, slider.max] = [content.columns, String(content.positions - 1)];
      frameLabel.textContent = `Frame ${content.frame}`;
      said.replaceChildren(...note([content.summary]), ...note(content.warnings.slice(0, MAX_WARNINGS), "cd-warning"));
      use.disabled = JSON.stringify(asked) !== JSON.stringify(choices());
    } catch (error) {
      showImage(canvas, picture);
      said.replaceChildren(errorNote(error));
    }
  });
  const reread = () => {
    use.disabled = true;
    refresh();
  };
  form.onchange = reread;
  slider.oninput = refresh;
  for (const role of roles) {
    role.onchange = () => {
      // A role has one column, so the one that had it gives it up.
      for (const other of roles) if (other !== role && role.value && other.value === role.value) other.value = "";
      reread();
    };
  }

  const shown = table.columns.map((column, at) => ({ ...column, at })).filter(({ hidden }) => !hidden);
  const rows = shown.map(({ name, cells, at }) =>
    el(
      "tr",
      {},
      el("th", { title: name }, name),
      el("td", {}, roles[at]),
      el("td", { title: cells.join("\n") }, cells.join(" · ")),
    ),
  );
  const hint = table.is_guess
    ? "These roles are a guess. Change them until the boxes sit on their objects."
    : "Change a role if the boxes do not sit on their objects.";
  body.replaceChildren(
    div("cd-hint", hint),
    div("cd-column-list", el("table", {}, ...rows)),
    div("cd-column-preview", canvas, div("cd-bar", frameLabel, slider), said),
    div("cd-bar", el("label", {}, "The four numbers are ", form), div("cd-spacer"), use),
  );
  roles[shown[0]?.at]?.focus();
  reread();
}
