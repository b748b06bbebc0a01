"""Under default settings, labels land on the right pixels of the right frames, or nothing is exported."""

import json
import shutil
import subprocess

import cv2
import numpy as np
import pandas as pd
import pytest

import cropdeck
from cropdeck import CropdeckError
from support.footage import encode, remux
from support.sources import small_video, write_yolo


@pytest.fixture
def clip(tmp_path):
    return small_video(tmp_path / "clip.avi", 60)


def run(folder, count, stem="clip"):
    return write_yolo(folder, stem, [0] * count)


def frames(project):
    return project.boxes["frame"].tolist()


@pytest.mark.parametrize("count", [30, 21, 6])
def test_no_export_until_the_stride_is_given(clip, tmp_path, count):
    with cropdeck.open(clip, run(tmp_path / "run", count)) as project:
        for export in (
            lambda: project.export(tmp_path / "out"),
            lambda: project.export_labels(tmp_path / "out", to="csv"),
            project.crops,
        ):
            with pytest.raises(CropdeckError, match=rf"--vid-stride {60 // count}\).*--vid-stride 1\)"):
                export()
        assert not (tmp_path / "out").exists()
    cropdeck.open(clip, vid_stride=1).close()
    with cropdeck.open(clip, tmp_path / "run") as project:
        project.export_labels(tmp_path / "out", to="csv")
        assert (frames(project), [one for one in project.notices if one.code == "stride"]) == ([*range(count)], [])
        assert project.undo() == "Confirm the stride"
        with pytest.raises(CropdeckError, match="--vid-stride"):
            project.crops()


@pytest.mark.parametrize(("count", "is_refused"), [(20, True), (27, False)])
def test_a_trackers_rows_are_held_back_if_they_end_where_a_strided_run_would(clip, tmp_path, count, is_refused):
    (tmp_path / "clip.txt").write_text("".join(f"{n + 1},1,5,5,20,20,0.9,-1,-1,-1\n" for n in range(count)))
    with cropdeck.open(clip, tmp_path / "clip.txt") as project:
        assert any("Nothing is exported" in notice for notice in project.notices) == is_refused
        project.add(clip, vid_stride=1)
        project.export_labels(tmp_path / "own.txt", to="mot")
    with cropdeck.open(clip, tmp_path / "own.txt", project=tmp_path / "again.cropdeck") as again:
        assert [notice for notice in again.notices if notice.code == "stride"] == []


def test_one_video_that_is_labelled_to_its_end_shows_the_runs_stride(clip, tmp_path):
    other = small_video(tmp_path / "other.avi", 12)
    with cropdeck.open([clip, other], run(run(tmp_path / "run", 20), 11, "other")) as project:
        assert project.export_labels(tmp_path / "out.csv", to="csv") == []


def test_a_merged_run_has_the_projects_stride_if_that_fits(clip, tmp_path):
    with cropdeck.open(clip, run(tmp_path / "first", 15), vid_stride=3) as project:
        project.add(clip, run(tmp_path / "second", 20), merge_labels=True)
        assert frames(project) == [*range(2, 60, 3)]
        project.export_labels(tmp_path / "own.csv", to="csv")
        project.add(clip, tmp_path / "own.csv", merge_labels=True)
        assert frames(project) == [*range(2, 60, 3)]
        project.undo()
        project.add(clip, run(tmp_path / "every", 60), merge_labels=True)
        assert frames(project) == [*range(60)]


def test_runs_are_not_merged_while_the_stride_of_one_is_in_doubt(clip, tmp_path):
    full, strided = run(tmp_path / "full", 60), run(tmp_path / "strided", 20)
    for name, first, second, options in [("a", full, strided, {"vid_stride": 1}), ("b", strided, full, {})]:
        with cropdeck.open(clip, first, project=tmp_path / f"{name}.cropdeck", **options) as project:
            before = project.boxes
            with pytest.raises(CropdeckError, match=r"Nothing was merged.*--vid-stride 3"):
                project.add(clip, second, merge_labels=True)
            assert project.boxes.equals(before)


@pytest.mark.parametrize(("dropped", "shift"), [([], 0), (["confidence"], 0), (["confidence"], 1)])
def test_a_merge_keeps_what_the_new_labels_lack(clip, tmp_path, dropped, shift):
    boxes = pd.DataFrame({"frame": [0, 1, 2, 5], "track": 1, "x1": 1, "y1": 2, "x2": 30, "y2": 40, "confidence": 0.7})
    with cropdeck.open(clip, boxes.assign(class_name="ant", attr_size="big")) as project:
        project.edit.fill_gaps(5)
        before = project.boxes
        table = before[["frame", "x1", "y1", "x2", "y2", "confidence"]].drop(columns=dropped)
        project.add(clip, table.assign(x1=table["x1"] + shift), merge_labels=True)
        assert set(before["origin"]) == {"detected", "interpolated"}
        pd.testing.assert_frame_equal(project.boxes, before.assign(x1=before["x1"] + shift))


@pytest.mark.parametrize(
    ("about", "lowest"),
    [
        ({"detector_metadata": {"typical_detection_threshold": 0.35}}, 0.35),
        ({}, 0.2),
        ({"detector": "md_v4.1.0.pb"}, 0.8),
    ],
)
def test_megadetectors_noise_is_filtered(clip, tmp_path, about, lowest):
    found = [
        {"category": "1", "conf": c, "bbox": [c / 2, 0.2, 0.2, 0.2], "frame_number": 0} for c in (lowest, lowest - 0.01)
    ]
    content = {
        "info": about,
        "detection_categories": {"1": "animal"},
        "images": [{"file": "clip.avi", "detections": found}],
    }
    (tmp_path / "md.json").write_text(json.dumps(content))
    with cropdeck.open(clip, tmp_path / "md.json") as project:
        assert (len(project.boxes), project.filter()) == (2, 1)
        for count in (1, 2):
            project.export_labels(tmp_path / "yolo", to="yolo")
            assert (tmp_path / "yolo/labels/frame_000000.txt").read_text().count("\n") == count
            project.filter(min_confidence=None)
    with cropdeck.open(clip, tmp_path / "md.json") as project:
        assert project.filter() == 2


def test_a_project_remembers_its_label_size(clip, tmp_path):
    (table := tmp_path / "clip.csv").write_text("frame,x1,y1,x2,y2\n0,10,10,20,20\n")
    cropdeck.open(clip, table, label_size="32x96").close()
    table.write_text("frame,x1,y1,x2,y2\n0,10,10,30,20\n")
    with cropdeck.open(clip, table) as project:
        assert project.boxes[["x1", "y1", "x2", "y2"]].to_numpy().tolist() == [[20, 5, 60, 10]]


def extent(picture):
    """The corners of the bright patch."""
    ys, xs = np.nonzero(picture[..., 1] > 128)
    return np.array([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1])


@pytest.mark.parametrize("turn", [0, 90, 180, 270, "rotate=90", "rotate=180", "flip=horizontal"])
def test_boxes_found_with_opencv_land_on_their_objects_in_a_mirrored_video(tmp_path, turn):
    picture = np.zeros((48, 64, 3), np.uint8)
    picture[4:12, 8:24] = 255
    plain = encode(tmp_path / "plain.mp4", "h264", "yuv420p", frames=2, size=(64, 48), picture=lambda _: picture)
    clip = tmp_path / "clip.mp4"
    if isinstance(turn, int):
        remux(plain, clip, prepare=lambda stream: stream.set_display_rotation(turn, hflip=True))
    elif shutil.which("ffmpeg"):
        insert = f"h264_metadata=display_orientation=insert:{turn}"
        subprocess.run(["ffmpeg", "-v", "error", "-i", plain, "-c", "copy", "-bsf:v", insert, clip], check=True)
    else:
        pytest.skip("ffmpeg writes the stream's own matrix")
    seen = cv2.VideoCapture(str(clip)).read()[1]
    x1, y1, x2, y2 = extent(seen) / np.tile(seen.shape[1::-1], 2)
    (tmp_path / "clip_1.txt").write_text(f"0 {(x1 + x2) / 2} {(y1 + y2) / 2} {x2 - x1} {y2 - y1}\n")
    (table := tmp_path / "clip.csv").write_text("frame,x1,y1,x2,y2\n0,{},{},{},{}\n".format(*extent(seen)))
    with pytest.raises(CropdeckError, match="--label-view opencv"):
        cropdeck.open(clip, table)
    steps = [(tmp_path / "clip_1.txt", None), (table, "opencv"), (tmp_path / "mot0", None)]
    for count, (labels, view) in enumerate(steps):
        with cropdeck.open(clip, labels, label_view=view, project=tmp_path / f"{count}.cropdeck") as project:
            with project.catalog.video(0).reader() as reader:
                shown = extent(reader.read(0).rgb())
            np.testing.assert_allclose(project.boxes[["x1", "y1", "x2", "y2"]].iloc[0], shown, atol=1e-3)
            project.export_labels(tmp_path / f"mot{count}", to="mot")
