"""The public interface is what the manual names. These tests read the names from it, and look for each in the code."""

import inspect
import re
import typing
from pathlib import Path

import pandas as pd
import pytest

import cropdeck
import cropdeck_ui
from cropdeck.analysis.detect.settings import DetectSettings
from cropdeck.boxes.filter import BoxFilter
from cropdeck.plan.settings import ExportSettings
from cropdeck.project import OpenOptions
from cropdeck.training.settings import LoaderSettings
from cropdeck.training.triton import TritonSettings
from cropdeck_ui.cli.commands import load_command
from support.sources import small_video

DOCS = Path(__file__).parents[1] / "docs"


def table(heading, page="python.md"):
    """The rows of the first table under a heading. A cell is the list of its code spans."""
    section = (DOCS / page).read_text(encoding="utf-8").split(f"# {heading}\n")[1]
    rows = re.search(r"^\|---.*\n((?:\|.*\n)+)", section, re.MULTILINE)[1].splitlines()
    return [[re.findall(r"`([^`]+)`", cell) for cell in row.split("|")[1:-1]] for row in rows]


def column(number, *place):
    return [span for row in table(*place) for span in row[number]]


def assert_has(owner, written):
    """For `name` or `name(argument, keyword=...)`. The arguments must be the call's own, under those names."""
    name, is_call, arguments = written.partition("(")
    member = getattr(owner, name)
    if is_call:
        assert set(re.findall(r"(?<![=\w])\w+", arguments)) <= set(inspect.signature(member).parameters), written


def keywords_of(call):
    """The types of a call's `**keywords`, as an editor offers them."""
    (keywords,) = typing.get_args(call.__annotations__[inspect.getfullargspec(call).varkw])
    return typing.get_type_hints(keywords)


@pytest.fixture
def small(tmp_path):
    with cropdeck.open(small_video(tmp_path / "clip.avi"), whole_frames=True) as project:
        yield project


def test_the_packages_and_the_project_have_their_members(small):
    for written in column(0, "The packages"):
        package, _, member = written.partition(".")
        assert_has({"cropdeck": cropdeck, "cropdeck_ui": cropdeck_ui}[package], member)
    for written in column(0, "`Project`"):
        assert_has(small, written)
    assert issubclass(cropdeck.CancelledError, cropdeck.CropdeckError)


def test_each_edit_has_help_for_each_of_its_arguments(small):
    for name in column(1, "`project.edit`"):
        edit = getattr(small.edit, name)
        explained = re.findall(r"^    (\w+):", inspect.getdoc(edit).partition("Returns:")[0], re.MULTILINE)
        assert explained == list(inspect.signature(edit).parameters), name


def test_the_tables_have_their_columns_in_order(small):
    small.edit.add_attribute("NAME", ["value"])
    for (name,), columns in table("The tables"):
        assert list(getattr(small, name)) == columns


def test_the_results_have_their_members(small, tmp_path):
    reports, app = [], cropdeck_ui.launch(small)
    try:
        report, crops = small.export(tmp_path / "out", workers=1, progress=reports.append), small.crops(workers=1)
        results = [report, small.spot_check(), reports[0], crops, next(iter(crops)), small.notices[0], app]
        for ((name,), members), result in zip(table("The results"), results, strict=True):
            assert isinstance(result, getattr(cropdeck_ui if name == "App" else cropdeck, name))
            for written in members:
                assert_has(result, written)
    finally:
        app.close()


def test_the_manifest_has_its_columns(small, tmp_path):
    small.edit.add_attribute("NAME", ["value"])
    found = set()
    frames = [{"layout": layout, "split_seconds": 0.1} for layout in ("yolo", "coco")]
    for number, settings in enumerate([{"clip_length": 2}, {"layout": "webdataset"}, *frames]):
        out = small.export(tmp_path / str(number), workers=1, **settings).out
        found |= set(pd.read_csv(out / "manifest.csv"))
    # Only a video of a tar has metadata.
    assert set(column(0, "The manifest", "export.md")) - found == {"meta_KEY"}


@pytest.mark.parametrize(
    ("command", "calls", "own_flags"),
    [
        ("export", [cropdeck.open, cropdeck.Project.export], {"analyze"}),
        ("triton", [cropdeck.open, cropdeck.Project.export_triton], set()),
    ],
)
def test_each_flag_is_a_keyword(command, calls, own_flags):
    keywords = {name for call in calls for name in (*inspect.signature(call).parameters, *keywords_of(call))}
    assert {flag.name for flag in load_command(command).params} - keywords == own_flags


@pytest.mark.parametrize(
    ("call", "settings"),
    [
        (cropdeck.open, OpenOptions),
        (cropdeck.Project.add, OpenOptions),
        (cropdeck.Project.filter, BoxFilter),
        (cropdeck.Project.detect, DetectSettings),
        (cropdeck.Project.export, ExportSettings),
        (cropdeck.Project.crops, LoaderSettings),
        (cropdeck.Project.export_triton, TritonSettings),
    ],
)
def test_the_typed_keywords_match_the_settings(call, settings):
    hints = keywords_of(call)
    assert hints.keys() == settings.options().keys()
    for key, option in settings.options().items():
        if option.choices:
            literal = typing.get_args(hints[key])[0] if option.optional else hints[key]
            assert set(typing.get_args(literal)) == set(option.choices), key


def test_the_defaults_are_those_in_the_manual():
    text = "".join(page.read_text(encoding="utf-8") for page in DOCS.glob("*.md"))
    rows = re.findall(r"^\| `--([\w-]+)` \| `?([a-z\d.]+)`? \|", text, re.MULTILINE)
    stated = {flag.replace("-", "_"): value for flag, value in rows}
    assert "size" in stated
    assert ExportSettings().updated(stated) == ExportSettings()


def test_a_setting_without_effect_gets_a_warning(small, tmp_path):
    report = small.export(tmp_path / "out", workers=1, format="png", quality=50)
    assert any(line.startswith("quality has no effect") for line in report.warnings)
