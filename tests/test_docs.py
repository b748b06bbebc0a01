"""The manual is true: its commands and snippets run, its links lead somewhere, and it names the real flags and API."""

import ast
import contextlib
import glob
import io
import re
import shlex
import shutil
import signal
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt
from PIL import Image

import cropdeck
import cropdeck_ui
from cropdeck.project.saved.settings import save_settings
from cropdeck_ui.cli import main
from cropdeck_ui.cli.commands import load_command
from cropdeck_ui.cli.shared import COMMANDS
from support.sources import class_folders, small_video, write_tar

REPOSITORY = Path(__file__).parent.parent
README = REPOSITORY / "README.md"
PAGES = [README, *sorted((REPOSITORY / "docs").rglob("*.md"))]

# Blocks that cannot run in a test, by page and by words that only that block has.
NOT_RUN = {
    ("README.md", "pip install -r"): "needs a package index; test_install.py installs Cropdeck and opens the sample",
    ("README.md", "pytest -n 2"): "is this suite; .ci/run runs it",
    ("README.md", "yolo track"): "is another program, and downloads its weights",
    ("detect.md", "--model facebook"): "takes minutes on a CPU; cli/test_detect.py runs it on a few frames",
    ("words.md", "project.search"): "embeds for minutes on a CPU; page/test_words.py runs the model on a few crops",
    ("classifier.md", "descriptions ="): "embeds for minutes on a CPU too",
    ("classifier.md", "import YOLO"): "downloads its weights, and trains",
}
# Blocks that run only under the marker `model`, named in the same way.
NEEDS_MODELS = {("training-loop.md", "import torch")}
NEEDS_DALI = {"training.md"}  # writes a Triton model
# Files that a page's text promises, where its example could also run without writing them.
PROMISED_FILES = {
    "classifier.md": "jackets/val/dark/*.jpg",
    "clips.md": "dataset/val/wave/*.mp4",
    "photos.md": "pets/val/dog/*.jpg",
    "re-identification.md": "people/*/clip_*.jpg",
    "walkthrough.md": "dataset/val/person/*.jpg",
}
# What a guide's steps in the page leave in the project, and its commands must work with.
CHOSEN_IN_THE_PAGE = {
    "re-identification.md": ("re-identification", {}),
    "detector.md": ("detector", {"only_checked": True}),
}
OTHER_PROGRAMS_FLAGS = {"--save-format", "--shm-size"}
# Members of Project that only Cropdeck's own page and commands use.
INTERNAL_MEMBERS = {"store", "catalog", "kept_boxes", "opened_with"}


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    """Every block but those marked `text`. One that is not marked `python` is for the shell."""
    return [token for token in tokens(page) if token.type in ("fence", "code_block") and token.info != "text"]


def runnable_blocks(page, not_run=(*NOT_RUN, *NEEDS_MODELS)):
    """Benchmarks take minutes, so only their names and flags are checked."""
    excused = ["python benchmarks/", *(words for name, words in not_run if name == page.name)]
    return [block for block in blocks(page) if not any(words in block.content for words in excused)]


def links(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    found = [child.attrs.get("href") or child.attrs["src"] for child in inline if child.type in ("link_open", "image")]
    return found + re.findall(r'<img src="([^"]+)"', page.read_text(encoding="utf-8"))


def anchors(page):
    found = tokens(page)
    headings = [found[at + 1].content for at, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def flags_in(paths):
    return {flag for path in paths for flag in re.findall(r"(?<![\w-])--[a-z][a-z-]*", path.read_text("utf-8"))}


def command_options():
    for word in (None, *COMMANDS):
        yield from load_command(word).params


def each(pages):
    return pytest.mark.parametrize(
        "page",
        [pytest.param(page, id=page.name, marks=[pytest.mark.dali] * (page.name in NEEDS_DALI)) for page in pages],
    )


@pytest.fixture(scope="module")
def example_files(tmp_path_factory):
    with contextlib.chdir(folder := tmp_path_factory.mktemp("examples")):
        write_example_files()
    return folder


@pytest.fixture
def stand_ins(example_files, tmp_path, monkeypatch):
    """A working folder with every file that the manual's examples name."""
    monkeypatch.chdir(shutil.copytree(example_files, tmp_path / "work"))
    cropdeck.open("clip.mp4", "runs/detect/track").close()


def write_example_files():
    sample = Path(shutil.copytree(REPOSITORY / "sample_data", "sample_data"))
    for folder in ("runs/detect/track/labels", "footage", "shards"):
        Path(folder).mkdir(parents=True)
    for copy in ("clip.mp4", "footage/clip.mp4"):
        shutil.copy(sample / "walkers.mp4", copy)
    for number in (*range(1, 16), 100):  # Without the last frame, the run would look strided.
        shutil.copy(sample / f"labels/walkers_{number}.txt", f"runs/detect/track/labels/clip_{number}.txt")
    shutil.copy(sample / "classes.txt", "runs/detect/track")
    shutil.copytree("runs/detect/track", "runs/detect/track2")
    shutil.copy(sample / "labels/walkers_16.txt", "runs/detect/track2/labels/clip_16.txt")

    small_video(Path("short.mp4"), frames=75)
    members = {"a.mp4": Path("short.mp4").read_bytes(), "a.json": b'{"score": 0.9}'}
    write_tar(Path("shards/0.tar"), members | {"a.csv": b"frame,x1,y1,x2,y2\n0,5,5,30,30\n"})
    shutil.copy("short.mp4", "street.mp4")
    Path("train.txt").write_text("short.mp4 0\n")
    Path("gt.txt").write_text("1,1,100,200,50,120,1,1,1\n2,1,104,200,50,120,1,1,1\n")
    Path("log.txt").write_text("0 7 10 20 50 120\n1 7 12 20 50 120\n")
    class_folders(Path("actions"))
    for folder in ("photos/images", "photos/labels"):
        Path(folder).mkdir(parents=True)
    for number in range(10):
        Image.new("RGB", (200 + number, 150), (25 * number, 90, 0)).save(f"photos/images/{number}.jpg")
        Path(f"photos/labels/{number}.txt").write_text(f"{number % 2} 0.5 0.5 0.5 0.5\n")
    Path("photos/classes.txt").write_text("cat\ndog\n")
    Image.new("RGB", (1920, 1080)).save("frame.jpg")


def assert_serves_the_page(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as reply:
        assert b"Cropdeck" in reply.read()


def run_command(line, monkeypatch):
    """Run a `cropdeck` line as a shell would. The app is visited where it would wait, and then gets Ctrl+C."""
    line, _, redirect = line.partition(" > ")
    program, *words = shlex.split(line, comments=True)
    assert program == "cropdeck", f"Cannot run {line!r}: list its block in NOT_RUN, with the reason"
    arguments = [found for word in words for found in (sorted(glob.glob(word)) if "*" in word else [word])]  # noqa: PTH207
    output, visited = io.StringIO(), []

    def visit_and_stop(_seconds):
        visited.append(re.search(r"http://\S+", output.getvalue())[0])
        assert_serves_the_page(visited[0])
        raise KeyboardInterrupt

    monkeypatch.setattr("cropdeck_ui.cli.serve.time", SimpleNamespace(sleep=visit_and_stop))
    monkeypatch.setattr("webbrowser.open", lambda url: True)
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        with contextlib.redirect_stdout(output), pytest.raises(SystemExit) as stopped:
            main(arguments)
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
    assert stopped.value.code == 0, line
    if "--out" in arguments:
        assert Path(arguments[arguments.index("--out") + 1]).exists(), line
    else:
        assert output.getvalue(), line
    assert bool(visited) == (not set(arguments[:1]) & {*COMMANDS, "--version"}), line
    if redirect:
        Path(redirect).write_text(output.getvalue(), encoding="utf-8")


def follow(page, chosen, monkeypatch):
    """A page's blocks run in order and share their names, as for a reader who follows it."""
    names = {}
    try:
        for block in chosen:
            if block.info == "python":
                exec(compile("\n" * (block.map[0] + 1) + block.content, page, "exec"), names)
            else:
                for line in filter(None, block.content.replace("\\\n", " ").splitlines()):
                    run_command(line, monkeypatch)
        if "app" in names:
            assert_serves_the_page(names["app"].url)
    finally:
        for value in reversed(names.values()):
            if isinstance(value, cropdeck.Project | cropdeck_ui.App):
                value.close()


@pytest.mark.filterwarnings("ignore:The val split has no")
@each(page for page in PAGES if runnable_blocks(page))
def test_commands_and_snippets_run(page, stand_ins, monkeypatch):
    if page.name in CHOSEN_IN_THE_PAGE:
        goal, settings = CHOSEN_IN_THE_PAGE[page.name]
        with cropdeck.open("clip.mp4") as project:
            project.set_goal(goal)
            save_settings(project.store, settings)
    follow(page, runnable_blocks(page), monkeypatch)
    if page.name in PROMISED_FILES:
        assert any(Path().glob(PROMISED_FILES[page.name]))
    if page.name == "detector.md":  # Its last command is for more than the checked frames.
        assert len([*Path().glob("frames/images/*/*")]) > len([*Path().glob("hard/images/*/*")])


@pytest.mark.model
@pytest.mark.filterwarnings("ignore:The val split has no")
@each(page for page in PAGES if page.name in dict(NEEDS_MODELS))
def test_snippets_that_need_models_run(page, stand_ins, monkeypatch):
    follow(page, runnable_blocks(page, NOT_RUN), monkeypatch)


def test_each_excuse_fits_one_block():
    pages = {page.name: page for page in PAGES}
    excuses = [*NOT_RUN, *NEEDS_MODELS]
    matches = {(name, words): sum(words in block.content for block in blocks(pages[name])) for name, words in excuses}
    assert matches == dict.fromkeys(excuses, 1)


def test_the_manual_names_real_benchmarks_and_tests():
    named = {name for page in PAGES for name in re.findall(r"(?:benchmarks|tests)/[\w/]+\.py", page.read_text("utf-8"))}
    assert named
    assert [name for name in named if not (REPOSITORY / name).exists()] == []


def test_links_and_images_lead_somewhere():
    broken = []
    for page in [*PAGES, REPOSITORY / "CHANGELOG.md", REPOSITORY / "CONTRIBUTING.md"]:
        for link in links(page):
            if not link.startswith("https://"):
                path, _, anchor = link.partition("#")
                target = page.parent / path if path else page
                if not target.exists() or (anchor and anchor not in anchors(target)):
                    broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_lists_every_page():
    assert {page.relative_to(REPOSITORY).as_posix() for page in PAGES[1:]} - set(links(README)) == set()


def test_every_image_is_shown_and_small():
    shown = {(page.parent / link).resolve() for page in PAGES for link in links(page)}
    for image in (REPOSITORY / "docs/images").iterdir():
        assert image.resolve() in shown
        assert image.stat().st_size < 150_000, image.name


def test_the_manual_has_every_flag_and_no_other():
    options = list(command_options())
    real = {flag for option in options for flag in option.opts if flag.startswith("--")} | {"--help"}
    negated = {flag for option in options for flag in option.secondary_opts}
    written = flags_in(PAGES)
    assert real - written == set()
    assert written - real - negated - OTHER_PROGRAMS_FLAGS - flags_in(REPOSITORY.glob("benchmarks/**/*.py")) == set()


def test_the_python_page_names_the_whole_interface(project):
    page = (REPOSITORY / "docs/python.md").read_text(encoding="utf-8")
    named = set(re.findall(r"`(?:cropdeck(?:_ui)?\.)?(\w+)[`(]", page))
    members = {name for name in [*dir(project), *dir(project.edit)] if not name.startswith("_")}
    assert {*cropdeck.__all__, *cropdeck_ui.__all__, *members} - named == INTERNAL_MEMBERS


def test_snippets_import_no_internals():
    snippets = [block.content for page in PAGES for block in blocks(page) if block.info == "python"]
    nodes = [node for snippet in snippets for node in ast.walk(ast.parse(snippet))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    assert {module for module in modules if module.startswith("cropdeck")} == {"cropdeck", "cropdeck_ui"}
