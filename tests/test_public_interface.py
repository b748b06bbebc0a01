"""What users' scripts rely on, against public_interface.txt: one promise a line."""

import dataclasses
import importlib
import inspect
import re
from pathlib import Path

import pandas as pd
import pytest

import cropdeck
import cropdeck_ui
from cropdeck._util.progress import Progress
from cropdeck.export.report import ExportReport
from cropdeck.labels import WRITTEN_FORMATS
from cropdeck.plan.settings import ExportSettings
from cropdeck.project.ingest.options import OpenOptions
from cropdeck.training.loader import Batch
from cropdeck.training.settings import LoaderSettings
from cropdeck.training.triton import TritonSettings
from cropdeck_ui.cli import main
from cropdeck_ui.cli.commands import load_command
from cropdeck_ui.cli.shared import COMMANDS
from support.sources import small_video

PROMISES = Path(__file__).with_name("public_interface.txt")
INTERNAL = {"store", "catalog", "kept_boxes", "opened_with"}
REPORT = ("out", "crops", "crops_by_class", "crops_by_split", "cancelled", "warnings", "lines")
RELEASED_EXPORTS = {
    "cropdeck": "CropdeckError Project open triton_inputs",
    "cropdeck.crop": "CropSettings Cropper Device Image ImageFormat Windows encode_image make_cropper plan_windows",
    "cropdeck.labels": "WRITTEN_FORMATS ImportReport LabelImage LabelTarget Labels Numbering PairedLabels read_labels "
    "read_labels_for write_labels",
    "cropdeck.project": "OpenOptions Project is_project_file open_for_reading open_project",
    "cropdeck.project.locations": "sample_folder",
}


def described(name, member):
    """A call takes a line for its positional parameters, and one for each keyword, so that a new one adds a line."""
    if not inspect.isroutine(member):
        yield name
        return
    parameters = [one.replace(annotation=one.empty) for one in inspect.signature(member).parameters.values()]
    parameters = [one for one in parameters if one.name != "self"]
    yield f"{name}({', '.join(str(one) for one in parameters if one.kind != one.KEYWORD_ONLY)})"
    yield from (f"{name}(..., {one})" for one in parameters if one.kind == one.KEYWORD_ONLY)


def members(name, value, names=None):
    for member in names or sorted(set(dir(value)) - INTERNAL):
        if not member.startswith("_"):
            yield from described(f"{name}.{member}", getattr(value, member))


def python_api(project):
    for package in (cropdeck, cropdeck_ui):
        yield from members(package.__name__, package, package.__all__)
    yield from members("project", project)
    yield from members("project.edit", project.edit)
    yield from members("app", cropdeck_ui.App)
    yield from members("crops", project.crops(), ["epoch", "label_names"])
    yield from members("report", ExportReport(out=Path(), seconds=0, cancelled=False, warnings=[]), REPORT)
    for name, kind in [("progress", Progress), ("batch", Batch)]:
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(kind) if field.repr)


def settings():
    """Flags take their defaults and choices from these."""
    groups = {"open": OpenOptions, "export": ExportSettings, "crops": LoaderSettings, "triton": TritonSettings}
    for use, group in groups.items():
        for name, default in group().plain().items():
            if use != "crops" or name not in ExportSettings.options():
                yield f"{use} setting {name} = {default!r}"
                yield from (f"{use} setting {name} may be {choice}" for choice in group.options()[name].choices)
    yield from (f"labels may be written as {name}" for name in WRITTEN_FORMATS)


def flags():
    for command in map(load_command, (None, *COMMANDS)):
        values = command.make_context(command.name, [], resilient_parsing=True).params
        for one in command.params:
            value = values.get(one.name, one.to_info_dict()["default"])
            default = " (required)" if one.required else "" if value in (None, ()) else f" = {value!r}"
            for spelling in (*one.opts, *one.secondary_opts):
                yield f"{command.name} {spelling if spelling.startswith('-') else spelling.upper()}{default}"


def columns(project, out, capsys):
    project.export(out / "crops", workers=1)
    project.export(out / "clips", workers=1, clip_length=2)
    try:
        main(["convert", str(project.path), "--to", "csv"])
    except SystemExit:
        printed = capsys.readouterr().out
    tables = {
        "project.boxes": project.boxes,
        "project.videos": project.videos,
        "manifest.csv": pd.read_csv(out / "crops/manifest.csv"),
        "manifest.csv of clips": pd.read_csv(out / "clips/manifest.csv"),
        "clip_frames.csv": pd.read_csv(out / "clips/clip_frames.csv"),
        "convert --to csv": printed.splitlines()[0].split(","),
    }
    for name, table in tables.items():
        yield from (f"{name} column {number}: {column}" for number, column in enumerate(table, 1))


def test_every_promise_is_kept_and_every_addition_is_listed(tmp_path, capsys):
    with cropdeck.open(small_video(tmp_path / "clip.avi"), whole_frames=True) as project:
        present = [*python_api(project), *settings(), *flags(), *columns(project, tmp_path, capsys)]
    (tmp_path / PROMISES.name).write_text("\n".join(present) + "\n")
    promised = [line for line in PROMISES.read_text().splitlines() if not line.startswith("#")]
    # A call that has gained a last parameter with a default still takes what it took.
    kept = {*present, *(re.sub(r", \w+=[^,]+\)$", ")", line) for line in present if "..." not in line)}
    changes = [f"- {line}" for line in promised if line not in kept]
    changes += [f"+ {line}" for line in present if line not in promised]
    assert not changes, "\n".join(
        [
            "The public interface has changed.",
            f"Additions (+) are fine: document them, and add their lines to {PROMISES.name}.",
            "Removals (-) break the promise that users' scripts keep working: put them back.",
            *changes,
            f"Today's whole list is {tmp_path / PROMISES.name}.",
        ]
    )


@pytest.mark.parametrize("module", RELEASED_EXPORTS)
def test_released_names_still_import_from_where_they_were(module):
    loaded = importlib.import_module(module)
    assert [name for name in RELEASED_EXPORTS[module].split() if not hasattr(loaded, name)] == []
