"""What an export says while it runs, when it is cancelled, and about its settings and names."""

import os
import shutil
import sys
import threading

import pandas as pd
import pytest

from cropdeck._util.flags import as_flags, command_line
from cropdeck._util.progress import watching
from cropdeck.plan.settings import ExportSettings
from cropdeck.training.settings import LoaderSettings
from cropdeck.video import open_video


def test_each_stage_counts_in_its_own_unit(export, tags):
    steps = []
    with watching(steps.append):
        export(tags(range(40), track=1), clip_length=8, drop_blank=True, layout="webdataset", shard_size=3)
    ends = {step.stage: (step.done, step.total, step.unit) for step in steps}
    assert ends == {"Measuring": (5, 5, "box"), "Cutting": (5, 5, "clip"), "Packing": (2, 2, "shard")}


@pytest.mark.parametrize("changes", [{"drop_blank": True}, {}])
def test_a_cancel_before_the_first_crop_leaves_the_earlier_dataset_and_says_so(export, tags, out, changes):
    export(tags([3]))
    before, cancel = {path: path.read_bytes() for path in out.rglob("[!.]*.*")}, threading.Event()
    with watching(lambda _: cancel.set(), cancel):
        report = export(tags(), **changes)
    assert (report.cancelled, report.untouched) == (True, True)
    assert report.lines() == [f"Cancelled before any crop was written. The earlier dataset in {out} is untouched."]
    assert {path: path.read_bytes() for path in out.rglob("[!.]*.*")} == before


def test_a_cancel_while_packing_still_gives_a_report(export, tags):
    cancel = threading.Event()
    settings = {"layout": "webdataset", "shard_size": 2}
    report = export(
        tags(range(6)), progress=lambda step: step.unit == "shard" and cancel.set(), cancel=cancel, **settings
    )
    assert (report.cancelled, report.untouched, report.crops) == (True, False, 6)
    assert export(tags(range(6)), resume=True, **settings).reused == 6


@pytest.mark.parametrize(
    ("kind", "given", "ignored"),
    [
        (ExportSettings, {"quality": 95, "format": "png"}, ["quality has no effect on png, which is lossless."]),
        (ExportSettings, {"clip_stride": 2}, ["clip_stride has no effect without a clip length."]),
        (ExportSettings, {"clip_stride": 2, "clip_length": 4, "quality": 50, "seed": 1, "split": "80/20"}, []),
        (LoaderSettings, {"format": "png", "size": 64}, ["format has no effect on batches, which are not files."]),
    ],
)
def test_a_given_setting_with_no_effect_gets_a_warning(kind, given, ignored):
    assert [notice.text for notice in kind(**given).ignored(given)] == ignored


def test_switches_are_flags_with_no_value():
    settings = {"drop_blank": True, "drop_blurred": False, "seed": 2**32 - 1, "split": None}
    assert as_flags(settings) == ["--drop-blank", "--no-drop-blurred", "--seed=4294967295", "--split="]


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse names that are not Unicode.")
@pytest.mark.parametrize("layout", ["classes", "tracks", "webdataset"])
def test_names_that_are_not_utf8_or_are_very_long_export(export, tags, video, out, tmp_path, layout):
    names = [os.fsdecode(b"caf\xe9"), "é" * 123]
    videos = {key: open_video(shutil.copy(video.path, tmp_path / f"{name}.mp4")) for key, name in enumerate(names)}
    boxes = tags([1, 500, 2], track=1, class_id=[0, 0, 1]).assign(video=[0, 0, 1])
    report = export(boxes, videos=videos, names=dict(enumerate(names)), layout=layout)
    rows = pd.read_csv(out / "manifest.csv")
    assert rows["video"].tolist() == ["caf\\xe9.mp4", f"{names[1]}.mp4"]
    assert rows["class_name"].tolist() == ["caf\\xe9", names[1]]
    assert all((out / path).is_file() for path in rows["path"])
    assert b"caf\\xe9.mp4: left out 1 box" in "\n".join(report.lines()).encode()


@pytest.mark.parametrize(("settings", "is_said"), [({}, True), ({"split": "80/20"}, False)])
def test_class_folders_without_a_split_are_said_to_leak(export, tags, settings, is_said):
    report = export(tags(range(4), track=1), **settings)
    assert any("Ultralytics would split these folders at random" in one.text for one in report.notices) == is_said


@pytest.mark.parametrize(("platform", "special"), [("linux", "'$5 off.mp4'"), ("win32", '"$5 off.mp4"')])
def test_a_command_is_quoted_for_every_shell(monkeypatch, platform, special):
    words = ["--split=80/20", "it's here.mp4", "--classes=a,#2", "a&b", "$5 off.mp4"]
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", platform)
        line = command_line(words)
    assert line == f"""--split=80/20 "it's here.mp4" "--classes=a,#2" "a&b" {special}"""
