"""Random keys and clicks change the project only by an action that the page names, and "Saved" is true.

CROPDECK_RANDOM_SEEDS=1,2,3 and CROPDECK_RANDOM_STEPS=1000 make a longer run.
"""

import os
import random

import pytest

from cropdeck.project import queries

pytestmark = pytest.mark.browser

SEEDS = [int(seed) for seed in os.environ.get("CROPDECK_RANDOM_SEEDS", "0").split(",")]
STEPS = int(os.environ.get("CROPDECK_RANDOM_STEPS", "150"))

ARROWS = ["ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight"]
EDIT_KEYS = [
    *"tighux0257",
    *ARROWS,
    *["Control+ArrowRight", "Delete", "Backspace", "Shift+Delete", "Shift+Digit2", "Alt+m", "Shift+t"],
    *["Control+v", "Control+z", "Control+Shift+z"],
]
OTHER_KEYS = [*"dfcvwwwqnmsljz+[]?", "Shift+w", "Shift+l", "Control+c", "Alt+ArrowUp", "Home", *["Escape"] * 3]
# On a control, these confirm a choice. Tab does so by leaving a field.
CONFIRMING_KEYS = ["Enter", "Enter", "Space", "Tab"]

WATCH = """async () => {
  const load = (name) => import(new URL(`cropdeck/static/${name}.js`, document.baseURI));
  const modules = ["core/actions", "core/session", "core/playhead"];
  const [{ perform }, { session }, { playhead }] = await Promise.all(modules.map(load));
  const said = [];
  new MutationObserver((changes) => {
    for (const { target, addedNodes } of changes) {
      if (target.closest?.(".cd-toast")) said.push(...[...addedNodes].map((node) => node.textContent));
    }
  }).observe(document.body, { childList: true, subtree: true });
  const layer = () => [...document.querySelectorAll("dialog[open], :popover-open")].at(-1);
  const paint = () => new Promise(requestAnimationFrame);

  window.controls = () =>
    [...(layer() ?? document).querySelectorAll(
      layer() ? "button, input, [role=option]" : ".cd-editor .cd-bar button, .cd-tile")]
      .concat([...document.querySelectorAll("#cd-filter, .cd-header > button")]
        .filter((one) => /^(Filter|Classes)/.test(one.textContent)))
      .filter((control) => control.checkVisibility())
      .map((control) => control.getBoundingClientRect())
      .map(({ x, y, width, height }) => [x + width / 2, y + height / 2])
      .filter(([, y]) => y < innerHeight - 200 || !layer());

  window.look = async () => {
    await paint();
    const untilSaved = { label: "", edits: true };
    for (const _ of [0, 1]) await new Promise((run) => perform({ ...untilSaved, run }));
    await paint();
    const seen = {
      said: said.splice(0),
      saved: document.getElementById("cd-saved").textContent,
      revision: session.state.revision,
      covered: Boolean(layer()),
      boxes: Object.fromEntries((await load("editor/draft")).shownBoxes().filter(({ id }) => id >= 0)
      .map(({ id, xyxy, classId }) => [id, [...xyxy, classId]])),
    };
    // The same words twice would not be written again.
    for (const line of document.querySelectorAll(".cd-toast > p")) line.textContent = "";
    return seen;
  };
}"""


def act(page, chance, picture):
    """Do one thing. Returns it in words, and whether it may be an edit with and without a menu or dialog open."""
    kind = chance.choices(["edit", "other", "confirm", "control", "click", "drag"], [7, 6, 2, 5, 1, 1])[0]
    if kind in ("edit", "other", "confirm"):
        key = chance.choice({"edit": EDIT_KEYS, "other": OTHER_KEYS, "confirm": CONFIRMING_KEYS}[kind])
        page.keyboard.press(key)
        page.keyboard.press("Control")  # Ends a class's number.
        return key, kind == "confirm", kind != "other"
    x, y = (picture[start] + chance.random() * picture[size] for start, size in [("x", "width"), ("y", "height")])
    if kind == "control":
        x, y = chance.choice(page.evaluate("controls()"))
    page.mouse.move(x, y)
    page.mouse.down()
    if kind == "drag":
        page.mouse.move(x + chance.uniform(-60, 60), y + chance.uniform(-60, 60), steps=2)
    page.mouse.up()
    return f"{kind} at {x:.0f}, {y:.0f}", True, True


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_random_keys_and_clicks(editor, project, seed):
    page, chance, done = editor.page, random.Random(seed), []
    page.evaluate(WATCH)
    picture, before = editor.picture.bounding_box(), page.evaluate("look()")
    edits = covered = 0
    for _ in range(STEPS):
        what, may_edit_covered, may_edit = act(page, chance, picture)
        page.wait_for_function("!document.querySelector('.cd-job')")
        now = page.evaluate("look()")
        done.append(what)
        story = f"after {done[-12:]}, the page said {now['said']}"

        named = any(text.startswith(("Done: ", "Undone: ", "Redone: ")) for text in now["said"])
        assert named == (now["revision"] != before["revision"]), story
        assert not named or (may_edit_covered if before["covered"] else may_edit), story
        assert (now["saved"], now["revision"]) == ("Saved", queries.revision(project)), story
        boxes = project.boxes
        saved = boxes.loc[list(map(int, now["boxes"])), ["x1", "y1", "x2", "y2", "class_id"]]
        assert saved.fillna(-1).to_numpy(float).tolist() == list(now["boxes"].values()), story
        assert set(boxes.class_id.dropna()) <= {-1, *project.class_names}, story
        edits, covered, before = edits + named, covered + now["covered"], now
    assert min(edits, covered) > STEPS / 20
