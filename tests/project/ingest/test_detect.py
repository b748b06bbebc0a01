"""`project.detect`, with callables."""

import shutil
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image

import cropdeck
from cropdeck._util.access import confined_to
from cropdeck._util.progress import watching
from cropdeck.errors import CancelledError
from cropdeck.project.storage.cache import cache_folder
from support.detectors import TagFinder, die_once, log_slowly
from support.footage import numbered
from support.numbered import FRAMES, PATCH_RGB, tag_box, write_labels

XYXY = ["x1", "y1", "x2", "y2"]


@pytest.fixture
def video(tmp_path):
    return Path(shutil.copy(numbered("h264.mp4"), tmp_path))


@pytest.fixture
def bare(video):
    with cropdeck.open(video) as project:
        yield project


def assert_tags(project, frames=range(FRAMES)):
    boxes = project.boxes
    assert boxes["frame"].tolist() == list(frames)
    assert boxes[XYXY].to_numpy().tolist() == [list(tag_box(frame)) for frame in frames]


def codes(notices):
    return [notice.code for notice in notices]


@pytest.mark.parametrize("name", ["rotated.mp4", "trimmed.mp4", "bframes_avi.avi"])
def test_each_box_lands_on_the_frame_that_it_was_found_on(tmp_path, name):
    with cropdeck.open(shutil.copy(numbered(name), tmp_path)) as project:
        project.detect(TagFinder(), every_nth=7)
        assert_tags(project, range(0, FRAMES, 7))


def test_a_model_trained_on_an_export_finds_the_classes_that_had_no_name(video, tmp_path):
    def trained(frames):
        return [np.array([[0, 0, 9, 9, 0.9, 3], [20, 0, 29, 9, 0.9, 5]])] * len(frames)

    labels = pd.DataFrame(
        [(n, 3 + n % 2 * 2, *tag_box(n)) for n in range(FRAMES)], columns=["frame", "class_id", *XYXY]
    )
    with cropdeck.open(video, labels) as project:
        project.export(tmp_path / "out", layout="yolo", every_nth=15)
        trained.names = yaml.safe_load((tmp_path / "out/data.yaml").read_text())["names"]
        project.edit.rename_class(5, "bus")
        project.detect(trained, last_frame=0)
        assert (project.new_boxes["class_id"].tolist(), project.class_names) == ([3, 5], {5: "bus"})


def test_a_video_that_is_removed_and_added_again_has_no_detector_on_its_card(bare, video, tmp_path):
    bare.detect(TagFinder(), last_frame=5)
    bare.remove(0)
    bare.add(video)
    bare.edit.draw(0, [10, 10, 40, 40])
    bare.export(tmp_path / "out", size=16)
    assert "TagFinder" not in (tmp_path / "out/dataset_card.md").read_text()


def test_a_run_is_one_undo_step_and_the_card_names_it(bare, tmp_path):
    assert bare.detect(TagFinder(), last_frame=5, confidence=0.4) == ["TagFinder found 6 boxes in 6 frames."]
    assert bare.boxes["class_name"].tolist() == ["even", "odd"] * 3
    assert bare.boxes["confidence"].tolist() == pytest.approx(np.arange(6) / 1000 + 0.5)
    bare.export(tmp_path / "out", size=16)
    assert "| TagFinder, confidence 0.4, last_frame 5 | h264.mp4 |" in (tmp_path / "out/dataset_card.md").read_text()
    assert bare.undo() == "Detect with TagFinder"
    assert (len(bare.boxes), bare.class_names, bare.undo()) == (0, {}, None)


def test_confidence_classes_and_range_choose_the_boxes(bare):
    bare.detect(finder := TagFinder(), classes="ODD", confidence=0.52, first_frame=11, last_frame=35, every_nth=3)
    assert finder.seen == list(range(11, 36, 3))
    assert_tags(bare, [23, 29, 35])
    assert bare.class_names == {1: "odd"}


def test_frames_are_rgb_and_short_rows_are_cut_to_the_frame(bare):
    def detector(frames):
        assert np.abs(frames[0][8, 8].astype(int) - PATCH_RGB).max() < 6
        return [[[-5, 10, 700, 20], [700, 10, 800, 20]], None, []]

    bare.detect(detector, last_frame=2)
    (box,) = bare.boxes.to_dict("records")
    assert [box[name] for name in XYXY] == [0, 10, 640, 20]
    assert pd.isna([box["confidence"], box["class_id"]]).all()


def test_images_of_different_sizes_are_never_in_one_batch(tmp_path):
    (tmp_path / "images").mkdir()
    for number, width in enumerate([40, 40, 60, 40]):
        Image.new("RGB", (width, 30)).save(tmp_path / f"images/{number}.png")
    with cropdeck.open(tmp_path / "images") as project:
        project.detect(lambda frames: [[[0, 0, np.stack(frames).shape[2], 9]]] * len(frames))
        assert project.boxes["x2"].tolist() == [40, 40, 60, 40]


def test_a_second_run_keeps_what_the_user_decided(bare):
    bare.detect(TagFinder(), last_frame=3)
    moved, rejected, *_ = bare.boxes.index
    bare.edit.move(moved, np.add(tag_box(0), 3))
    bare.edit.reject([rejected])
    before = bare.boxes
    assert codes(bare.detect(TagFinder(), last_frame=40, every_nth=1)) == ["detected", "labels_merged"]
    assert bare.boxes.loc[moved, "x1"] == tag_box(0)[0] + 3
    assert bare.boxes["frame"].tolist() == [0, *range(2, 41)]
    assert len(bare.new_boxes) == 37
    bare.undo()
    pd.testing.assert_frame_equal(bare.boxes, before)


def test_labels_given_later_are_merged_or_replace_the_run(bare, video, tmp_path):
    bare.detect(TagFinder(), last_frame=9)
    labels = write_labels(video, tmp_path / "given")
    assert "labels_merged" in codes(bare.add(video, labels))
    assert len(bare.boxes) == FRAMES
    bare.undo()
    bare.add(video, labels, replace_labels=True)
    assert (len(bare.boxes), bare.boxes["confidence"].notna().sum()) == (FRAMES, 0)
    bare.export(tmp_path / "out", size=16, max_per_class=1)
    assert "TagFinder" not in (tmp_path / "out/dataset_card.md").read_text()


def test_whole_frames_give_way_for_good(video):
    with cropdeck.open(video, whole_frames=True) as project:
        project.detect(TagFinder(), last_frame=3)
    with cropdeck.open(video) as project:
        assert_tags(project, range(4))


def test_only_the_chosen_videos_are_done_and_a_missing_one_is_skipped(video, tmp_path):
    other = Path(shutil.copy(numbered("hevc.mp4"), tmp_path))
    with cropdeck.open([video, other], project=tmp_path / "two.cropdeck") as project:
        project.detect(TagFinder(), "hevc.mp4", last_frame=1)
        assert project.boxes["video"].tolist() == [1, 1]
        other.unlink()
        assert codes(project.detect(TagFinder(), last_frame=0)) == ["detected", "video_failed"]
        assert project.boxes["video"].tolist() == [0, 1, 1]


@pytest.mark.parametrize("batch_size", [1, 4])
def test_a_cancelled_run_changes_nothing_and_does_no_frame_again(bare, batch_size):
    cancel = threading.Event()
    first = TagFinder("v1", lambda index: index == 20 and cancel.set())
    with watching(cancel=cancel), pytest.raises(CancelledError, match="goes on from here"):
        bare.detect(first, batch_size=batch_size, last_frame=59)
    assert (len(bare.boxes), bare.undo()) == (0, None)
    assert "resumed" in codes(bare.detect(second := TagFinder("v1"), last_frame=59))
    assert second.seen
    assert first.seen + second.seen == list(range(60))
    assert_tags(bare, range(60))


def test_workers_keep_the_terminal_apart_from_their_tasks_and_lose_nothing_to_a_cancel(bare, tmp_path):
    cancel, log = threading.Event(), tmp_path / "seen"
    with watching(lambda _: log.exists() and cancel.set(), cancel), pytest.raises(CancelledError):
        bare.detect(TagFinder("v1", partial(log_slowly, log)), workers=2, batch_size=1)
    bare.detect(second := TagFinder("v1"))
    assert sorted([*map(int, log.read_text().split()), *second.seen]) == list(range(FRAMES))
    assert_tags(bare)


def test_a_video_that_is_removed_meanwhile_is_not_counted(video, tmp_path):
    other = Path(shutil.copy(numbered("hevc.mp4"), tmp_path))
    with cropdeck.open([video, other], project=tmp_path / "two.cropdeck") as project:

        def run(**settings):
            finder = TagFinder(None, lambda _: len(finder.seen) == 1 and project.remove("hevc.mp4"))
            return project.detect(finder, last_frame=2, batch_size=1, **settings)

        assert codes(run(video="hevc.mp4")) == ["video_removed"]
        assert "Detect" not in project.undo()
        summary, removed = run()
        assert (summary, len(project.boxes)) == ("TagFinder found 3 boxes in 3 frames.", 3)
        assert "nothing was saved for: hevc.mp4" in removed.text


def test_names_may_be_absent_or_any_list_or_dict_by_id(bare):
    def names_after(names):
        (finder := TagFinder()).names = names
        bare.detect(finder, last_frame=1)
        found = bare.class_names
        bare.undo()
        return found

    assert names_after(None) == {}
    assert names_after(np.array(["a", "b"])) == names_after({"1": "b", 0: "a"}) == {0: "a", 1: "b"}
    assert names_after([None, "b"]) == {1: "b"}
    for wrong in ("car", 2, {"car": 0}, {"car", "bus"}):
        with pytest.raises(cropdeck.CropdeckError, match="Give a list of names, or a dict by class id"):
            names_after(wrong)


def test_the_cache_serves_only_the_same_model_and_survives_damage(bare):
    def seen(key, **settings):
        bare.detect(finder := TagFinder(key), last_frame=3, **settings)
        return len(finder.seen)

    assert [seen("a"), seen("a"), seen("a", classes="odd"), seen("b"), seen("a", confidence=0.1)] == [4, 0, 0, 4, 4]
    assert [seen(None), seen(None)] == [4, 4]
    bare.detect(other := type("Other", (TagFinder,), {})("a"), last_frame=3)
    assert len(other.seen) == 4
    for file in cache_folder("detections").iterdir():
        shutil.copy(file, file.with_stem(file.stem + "0"))  # As two runs at once leave it.
    assert seen("a") == 0
    assert_tags(bare, range(4))
    for file in cache_folder("detections").iterdir():
        file.write_bytes(file.read_bytes()[:100])
    assert seen("a") == 4


def test_a_killed_run_goes_on(video, tmp_path):
    program = (
        "import sys, functools, cropdeck; from support.detectors import *;"
        "cropdeck.open(sys.argv[1]).detect(TagFinder('v1', functools.partial(die_once, 'died')), batch_size=2)"
    )
    program = f"import sys; sys.path[:] = {sys.path!r}; {program}"
    assert subprocess.run([sys.executable, "-c", program, video], cwd=tmp_path).returncode == -9
    with cropdeck.open(video) as project:
        project.detect(finder := TagFinder("v1"))
        assert finder.seen == list(range(64, FRAMES))
        assert_tags(project)


def test_workers_share_the_run_though_one_dies(bare, tmp_path):
    notices = bare.detect(TagFinder(None, partial(die_once, tmp_path / "died")), workers=2, batch_size=1, every_nth=2)
    assert codes(notices) == ["detected", "retried"]
    assert_tags(bare, range(0, FRAMES, 2))


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (None, "gave NoneType for 1 frame"),
        ([[], []], "gave 2 results for 1 frame"),
        ([{"boxes": []}], "a dict that is no array"),
        ([[1, 2, 3, 4]], r"shape \[4\]"),
        ([[[1, 2, np.nan, 4]]], "not a number"),
        ([[[50, 50, 10, 10]]], "ends before it starts"),
        ([[[1, 2, 3, 4, 90]]], "confidence that is not from 0 to 1"),
        ([[[1, 2, 3, 4, 1, 0.9]]], "class that is no id"),
    ],
)
def test_a_wrong_result_is_explained(bare, result, message):
    with pytest.raises(cropdeck.CropdeckError, match=message):
        bare.detect(lambda _: result, last_frame=0)
    assert bare.undo() is None


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("runs/best.pt", {}, "There is no model .*runs/best.pt"),
        ("yolo11n", {}, "There is no model .*such as facebook/detr-resnet-50"),
        ("h264.mp4", {}, "is no detector that Cropdeck can run"),
        (None, {}, "The model cannot be None"),
        ("a.onnx", {}, "`pip install onnxruntime`"),
        ("a.pt", {}, "`pip install ultralytics`"),
        ("facebook/detr-resnet-50", {}, "`pip install torch torchvision transformers"),
        (TagFinder(), {"classes": "person"}, "no class 'person'. It has even, odd, unseen"),
        (TagFinder(), {"classes": "odds"}, "Did you mean odd"),
        (TagFinder(), {"classes": [7]}, "no class '7'"),
        (TagFinder(), {"first_frame": 120}, "h264.mp4 ends at frame 119"),
        (TagFinder(), {"first_frame": 5, "last_frame": 4}, "before the first"),
        (TagFinder(), {"conf": 0.5}, "no setting called conf"),
        (TagFinder(), {"image_size": 64}, "chooses its own size"),
        (lambda frames: [], {"workers": 2}, "cannot be sent to workers"),
    ],
)
def test_a_refusal_has_its_cure_and_changes_nothing(bare, tmp_path, monkeypatch, model, settings, message):
    monkeypatch.chdir(tmp_path)
    for package, file in {"onnxruntime": "a.onnx", "ultralytics": "a.pt", "transformers": "a"}.items():
        monkeypatch.setitem(sys.modules, package, None)
        Path(file).touch()
    with pytest.raises(cropdeck.CropdeckError, match=message):
        bare.detect(model, **settings)
    assert bare.undo() is None


def test_finding_nothing_is_said(bare):
    assert codes(bare.detect(TagFinder(), last_frame=1, classes="unseen")) == ["nothing_detected"]
    assert bare.undo() is None


def test_a_model_outside_the_allowed_folders_is_not_read(bare, tmp_path):
    with confined_to(lambda path: path.suffix != ".pt"), pytest.raises(cropdeck.CropdeckError, match="is outside"):
        bare.detect(tmp_path / "best.pt")
