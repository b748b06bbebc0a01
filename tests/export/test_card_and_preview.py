"""What is said before an export, and what describes it afterwards."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from cropdeck.crop import encode_image
from cropdeck.errors import CropdeckError
from cropdeck.export import estimate
from cropdeck.export.estimate import count_samples, preview_export
from cropdeck.plan.inputs import ExportInput
from cropdeck.plan.settings import ExportSettings
from cropdeck.plan.splits.record import SPLIT_RECORD
from cropdeck.project import open_for_reading
from cropdeck.project.saved.settings import save_settings
from support import numbered
from support.datasets import NAMES, contents, tracked_tags


def repeat(card, folder):
    """Run the card's command in `folder`, which has the files that it names."""
    command = re.search(r"```sh\n(.*)\n```", card.read_text(), re.DOTALL)[1]
    program, *arguments = shlex.split(command)
    assert program == "cropdeck"
    subprocess.run([sys.executable, "-m", "cropdeck_ui", *arguments], cwd=folder, check=True)
    return folder / arguments[-1]


def test_the_cards_command_repeats_an_export_whatever_the_project_saves_later(project, out):
    project.edit.reject(project.boxes.index[:50].tolist())
    project.edit.rename_class("truck", "2")  # The id of "car".
    project.filter(max_size=80)
    settings = {"classes": ["person", 2], "size": 32, "split": "80/20", "layout": "webdataset", "max_per_track": 3}
    report = project.export(out, workers=1, **settings)
    save_settings(project.store, {"pad": 1, "clip_length": 4, "drop_blank": True})
    project.filter(min_size=90)
    assert contents(repeat(report.card, project.path.parent)) == contents(out)


def test_the_cards_command_repeats_an_export_that_had_no_project(sample, out, monkeypatch):
    monkeypatch.chdir(sample.rename(sample.with_name("it's here")))
    with open_for_reading("walkers.mp4", "labels", frame_offset=-3) as opened:
        report = opened.export(out, size=32, clip_length=8, max_per_class=2)
    assert contents(repeat(report.card, Path.cwd())) == contents(out)


def test_a_dataset_names_no_folder_of_this_machine(project, sample, video, tmp_path):
    few = {"size": 16, "max_per_track": 1, "split": "80/20"}
    project.export(first := tmp_path / "first", **few)
    with open_for_reading(sample / "walkers.mp4", sample / "labels", project=project.path) as opened:
        card = opened.export(tmp_path / "second", split_like=first, **few).card.read_text()
    assert f"export walkers.mp4 --labels=labels --project={project.path.name} " in card
    (listing := tmp_path / "list.txt").write_text(f"{sample / 'walkers.mp4'} 0\n{video.path} 1\n")
    with open_for_reading(listing, whole_frames=True) as opened:
        opened.export(tmp_path / "third", size=16, every_nth=50, layout="webdataset", split="50/50")
    private = [str(path).lstrip("/").encode() for path in (tmp_path, video.path.parent)]
    for name in ("first", "second", "third"):
        for path, data in contents(tmp_path / name).items():
            assert not any(folder in (data or b"") for folder in private), path
    assert set(pd.read_parquet(tmp_path / "third" / SPLIT_RECORD)["video"]) == set(
        pd.read_csv(tmp_path / "third/manifest.csv")["video"]
    )


def test_the_card_and_the_report_count_what_each_rule_dropped(export, out):
    boxes = tracked_tags().assign(confidence=np.arange(120) / 120)
    report = export(boxes, names={0: "a|<b>", 1: "c_d"}, min_confidence=0.25, every_nth=2, max_per_track=4)
    assert report.dropped == {"filter: min_confidence": 30, "skipped to keep 1 frame in 2": 45, "over 4 a track": 25}
    assert (report.crops, list(report.decoders)) == (20, ["h264.mp4"])
    assert {"  over 4 a track: 25", f"Decoded by {report.decoders['h264.mp4']}: h264.mp4."} <= set(report.lines())
    lines = set(report.card.read_text().splitlines())
    assert {
        r"| 0 | a\|\<b\> | 8 |",
        "| 1 | c_d | 12 |",
        "| filter: min_confidence | 30 |",
        "| every_nth | 2 |",
    } <= lines


def test_the_contact_sheet_shows_the_files_and_is_no_sample(export, tags, out):
    report = export(tags([5, 77]), size="192x64")
    sheet = np.asarray(Image.open(report.contact_sheet))
    assert [numbered.read_tag(sheet[58:94, left : left + 112]) for left in (4, 120)] == [5, 77]
    assert len([*out.rglob("*.png"), *out.rglob("*.jpg")]) == 2


@pytest.mark.parametrize(
    "changes",
    [{}, {"layout": "webdataset", "format": "png"}, {"clip_length": 8}, {"clip_length": 8, "clip_format": "npy"}],
)
def test_the_preview_counts_exactly_and_estimates_the_size(project, out, changes):
    changes = {"size": 96, "split": "80/20", "max_per_class": 60 if "clip_length" not in changes else 8, **changes}
    videos, settings = {0: project.catalog.video(0)}, ExportSettings(**changes)
    preview = preview_export(ExportInput(project.kept_boxes(), videos, project.class_names), settings)
    report = project.export(out, **changes)
    assert preview.counts.groupby("class_name")["samples"].sum().to_dict() == report.crops_by_class
    assert preview.counts.groupby("split")["samples"].sum().to_dict() == report.crops_by_split
    assert (preview.dropped, preview.warnings, preview.unit) == (report.dropped, report.warnings, report.unit)
    size = sum(path.stat().st_size for path in out.rglob("*") if path.is_file() and path != report.contact_sheet)
    assert preview.estimated_bytes == pytest.approx(size, rel=0.35)


@pytest.mark.parametrize(("identities", "objects"), [([4, 4, 0, 0], 3), ([0] * 4, 0)])
def test_a_box_without_a_track_counts_as_an_object_only_beside_tracks(identities, objects):
    boxes = pd.DataFrame({"label": 0, "split": "", "identity": identities})
    assert count_samples(boxes, NAMES)[["samples", "objects"]].to_numpy().tolist() == [[4, objects]]


def test_the_preview_says_when_pixel_rules_are_still_to_come(video):
    preview = preview_export(
        ExportInput(tracked_tags(), {0: video}, NAMES), ExportSettings(drop_blurred=True, max_gb=0)
    )
    assert (preview.upper_bound, preview.counts["samples"].tolist()) == (True, [60, 60])
    assert "the limit is 0 GB" in preview.warnings[0]


def test_noise_stays_within_the_bound_that_spares_an_estimate():
    noise = np.random.default_rng(0).integers(0, 2, (448, 448, 3), np.uint8) * 255
    for picture in (noise, noise[:224, :224].repeat(2, 0).repeat(2, 1)):
        assert len(encode_image(picture, "jpg", estimate._USUAL_QUALITY)) < estimate._WORST_JPEG_BYTES * 448**2
        assert len(encode_image(picture, "jpg", 100)) < estimate._WORST_BYTES * 448**2


def test_too_large_an_export_is_refused_and_keeps_the_last(export, tags, out, monkeypatch):
    export(tags())
    before, usage = contents(out), shutil.disk_usage(out)
    with pytest.raises(CropdeckError, match=r"would take about [\d.]+ MB, and the limit is 0.001 GB"):
        export(tags(), size=1024, max_gb=0.001)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1000))
    with pytest.raises(CropdeckError, match=r"needs about [\d.]+ MB, and .* has room for [\d.]+ kB"):
        export(tags(), size=1024)
    assert contents(out) == before
    assert export(tags(range(50))).crops == 50  # It fits in the room of the one that it replaces.
