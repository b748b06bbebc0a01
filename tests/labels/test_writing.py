"""Labels out: they read back, other readers agree, and nothing of the user's is overwritten."""

import dataclasses
import io
from xml.etree import ElementTree

import motmetrics
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO

from cropdeck.boxes.table import box_table, corners_of
from cropdeck.errors import CropdeckError
from cropdeck.labels import WRITTEN_FORMATS, read_labels_for, write_labels
from support.labels import MOT_TRUTH, images, video

NAMES = {0: "person", 1: 'café <"&">', 2: "no"}
CLIP = {0: video("clip.mp4", frame_count=10, fps=25)}
KEEPS = {"yolo": [], "mot": ["track"], **{to: ["track", "confidence"] for to in ("csv", "coco", "cvat")}}
BOXES = box_table(
    frame=[1, 2, 2, 3, 5, 5, 6],
    xyxy=[[10.25 + n, 20, 40.5 + n, 60] for n in range(6)] + [[0, 150, 30, 190]],
    track=[7, 7, -1, 7, 7, 9, 1],
    class_id=[0, 0, 2, 1, 0, 0, 1],
    confidence=[0.9, 0.8, np.nan, 0.5, 1, 0.25, 0.1],
    rejected=[False] * 5 + [True, False],
)
KEPT = BOXES[~BOXES["rejected"]]


def comparable(boxes, names, to):
    table = boxes[["frame", "x1", "y1", "x2", "y2", *KEEPS[to]]].round(3).assign(name=boxes["class_id"].map(names))
    return table.sort_values(list(table), ignore_index=True)


def assert_reads_back(boxes, out, to, targets):
    warnings = write_labels(boxes, NAMES, out, to=to, targets=targets)
    had = {"track": (boxes["track"] >= 0).any(), "confidence": boxes["confidence"].notna().any()}
    lost = " and ".join(f"{column}s" for column in had if had[column] and column not in KEEPS[to])
    assert [text.partition(":")[0] for text in warnings if "--to cvat" not in text] == [
        f"The {lost} were dropped"
    ] * bool(lost)
    paired = read_labels_for(out, list(targets.values()))
    for key, labels in zip(targets, paired.by_target, strict=True):
        written = boxes[(boxes["video"] == key) & ~boxes["rejected"]]
        if written.empty:
            assert labels is None
        else:
            found, wanted = comparable(labels.boxes, labels.class_names, to), comparable(written, NAMES, to)
            pd.testing.assert_frame_equal(found, wanted, atol=2e-3)
    return paired


@pytest.mark.parametrize("to", WRITTEN_FORMATS)
@pytest.mark.parametrize(
    "targets",
    [
        [CLIP[0]],
        [images(*(f"sub/{n}x.jpg" for n in range(7)))],
        [video(name) for name in ("a.mp4", "cats/a.mp4", "cats/a.mkv", "labels.mp4", "train.mp4", "test.mp4", "e.mp4")],
        [video("a.mp4"), images(*(f"{n:06}.jpg" for n in range(1, 8)), folder="SEQ/img1"), video("e.mp4")],
    ],
    ids=["video", "images", "many", "mixed"],
)
def test_reads_back(tmp_path, to, targets):
    labelled = range(max(len(targets) - 1, 1))
    boxes = pd.concat([BOXES.assign(video=key, y1=BOXES["y1"] + key) for key in labelled])
    paired = assert_reads_back(boxes, tmp_path / "out", to, dict(enumerate(targets)))
    assert [warning for labels in paired.by_target if labels for warning in labels.report.warnings] == []
    assert_reads_back(boxes, tmp_path / "out.zip", to, dict(enumerate(targets)))


@pytest.mark.parametrize("to", WRITTEN_FORMATS)
@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(st.integers(0, 9), st.integers(-1, 2), st.integers(0, 2), *[st.integers(8, 900)] * 4),
        min_size=1,
        max_size=8,
        unique_by=lambda row: row[3],
    )
)
def test_any_boxes_read_back(tmp_path, to, table):
    frame, track, class_id, left, top, width, height = np.array(table).T
    xyxy = np.column_stack([left - 50, top, left - 50 + width, top + height]) / 4
    if to == "yolo":
        xyxy += 20
    if to == "mot":
        track[track >= 0] += 1
    boxes = box_table(frame=frame, track=track, class_id=class_id, xyxy=xyxy).assign(video=0)
    assert_reads_back(boxes, tmp_path / "out", to, CLIP)


def test_pycocotools_agrees(tmp_path):
    write_labels(BOXES, NAMES, tmp_path / "a.json", to="coco", targets=CLIP)
    dataset = COCO(tmp_path / "a.json")
    found = dataset.loadAnns(dataset.getAnnIds())
    assert [dataset.imgs[one["image_id"]]["file_name"] for one in found] == [f"frame_{n:06}.jpg" for n in KEPT["frame"]]
    assert [dataset.cats[one["category_id"]]["name"] for one in found] == KEPT["class_id"].map(NAMES).tolist()
    boxes = np.array([one["bbox"] for one in found])
    np.testing.assert_allclose(np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]), corners_of(KEPT))


def test_motmetrics_agrees(tmp_path):
    write_labels(BOXES, NAMES, tmp_path / "gt.txt", to="mot", targets=CLIP)
    found = motmetrics.io.loadtxt(tmp_path / "gt.txt", fmt="mot16", min_confidence=1)
    assert found.index.tolist() == list(zip(KEPT["frame"] + 1, KEPT["track"], strict=True))
    corner = found[["X", "Y"]].to_numpy() + 1  # it takes pixels to count from 1; CVAT does not
    np.testing.assert_allclose(np.hstack([corner, corner + found[["Width", "Height"]]]), corners_of(KEPT))


def test_cvat_tracks_end_where_their_boxes_do():
    write_labels(BOXES, NAMES, text := io.StringIO(), to="cvat", targets=CLIP)
    track = ElementTree.fromstring(text.getvalue()).find("track[@id='7']")
    assert [box.get("frame") + "x" * int(box.get("outside")) for box in track] == ["1", "2", "3x", "5", "6x"]


def test_yolo_boxes_are_clipped(tmp_path):
    boxes = box_table(frame=[0, 0, 0], xyxy=[[-50, 400, 100, 600], [900, -1, 1200, 50], [1000, 10, 1100, 20]])
    (warning,) = write_labels(boxes, {}, tmp_path / "out", to="yolo", targets=CLIP)
    assert "1 box wholly outside" in warning
    written = np.loadtxt(tmp_path / "out/labels/frame_000000.txt")
    np.testing.assert_allclose(written, [[0, 0.05, 0.9, 0.1, 0.2], [0, 0.95, 0.05, 0.1, 0.1]])


def test_mot_ids_and_classes_are_positive(tmp_path):
    boxes = box_table(frame=[0, 0, 1], xyxy=[[1, 2, 30, 40]] * 3, track=[0, 4, 0], class_id=[-1, 0, -1])
    assert write_labels(boxes, {0: "car"}, tmp_path / "out", to="mot", targets=CLIP) == [
        "Track 0 was written as 5: MOT's ids start at 1."
    ]
    assert np.loadtxt(tmp_path / "out/gt/gt.txt", delimiter=",")[:, [1, 7]].tolist() == [[5, 2], [4, 1], [5, 2]]
    assert (tmp_path / "out/gt/labels.txt").read_text() == "car\nunlabelled\n"


@pytest.mark.parametrize(
    ("class_id", "out", "fault"),
    [(0, "a.json", "drops category 0 (person)"), (1, "a.zip", "instances_*.json"), (1, "a.json", None)],
)
def test_coco_keeps_its_ids_and_says_what_cvat_would_lose(tmp_path, class_id, out, fault):
    warnings = write_labels(BOXES.assign(class_id=class_id), NAMES, tmp_path / out, to="coco", targets=CLIP)
    assert [fault in text and "--to cvat" in text for text in warnings] == [True] * bool(fault)
    assert set(read_labels_for(tmp_path / out, [CLIP[0]]).by_target[0].boxes["class_id"]) == {class_id}


@pytest.mark.parametrize("to", ["yolo", "coco", "cvat", "mot"])
def test_boxes_without_a_class_or_off_the_video(tmp_path, to):
    boxes = box_table(frame=[-1, 4, 10], xyxy=[[1, 2, 30, 40]] * 3)
    warning, *_ = write_labels(boxes, {}, tmp_path / "out", to=to, targets=CLIP)
    assert "Left out 2 boxes" in warning
    (labels,) = read_labels_for(tmp_path / "out", [CLIP[0]]).by_target
    assert [
        (frame, labels.class_names.get(class_id)) for frame, class_id in labels.boxes[["frame", "class_id"]].to_numpy()
    ] == [(4, "unlabelled")]


@pytest.mark.parametrize(
    ("to", "out"),
    [("yolo", "."), ("mot", "gt"), ("mot", "gt/gt.txt"), ("csv", "gt"), ("yolo", "a.zip"), ("coco", "a.zip")],
)
def test_other_peoples_files_are_never_replaced(folder_of, to, out):
    folder = folder_of({"gt/gt.txt": MOT_TRUTH, "a.zip": MOT_TRUTH})
    with pytest.raises(CropdeckError, match=r"did not write|is a folder"):
        write_labels(BOXES, NAMES, folder / out, to=to, targets=CLIP)
    assert [file.read_text() for file in folder.rglob("*") if file.is_file()] == [MOT_TRUTH] * 2


def test_a_second_write_replaces_only_the_first(tmp_path):
    out = tmp_path / "out"
    write_labels(BOXES, NAMES, out, to="yolo", targets=CLIP)
    (out / "labels/notes.md").write_text("mine")
    write_labels(BOXES[:1], NAMES, out, to="yolo", targets=CLIP)
    assert sorted(file.name for file in (out / "labels").iterdir()) == ["frame_000001.txt", "notes.md"]
    with pytest.raises(CropdeckError, match="holds the input"):
        write_labels(BOXES, NAMES, out, to="yolo", targets=CLIP, inputs=[out / "labels"])


def test_a_video_name_cannot_lead_out_of_the_folder(tmp_path):
    targets = {0: dataclasses.replace(CLIP[0], name="../../clip.mp4"), 1: video("/elsewhere/b.mp4")}
    write_labels(BOXES.assign(video=0), NAMES, tmp_path / "a/out", to="mot", targets=targets)
    assert sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("gt.txt")) == [
        "a/out/clip/gt/gt.txt",
        "a/out/elsewhere/b/gt/gt.txt",
    ]


@pytest.mark.parametrize(("to", "name"), [("csv", "a.csv"), ("yolo", "a.zip"), ("yolo", "a"), ("mot", "gt.txt")])
def test_a_new_subfolder_is_made(tmp_path, to, name):
    warnings = write_labels(BOXES, NAMES, out := tmp_path / "new/deeper" / name, to=to, targets=CLIP)
    assert out.exists()
    assert any("class names were dropped" in warning for warning in warnings) == (name == "gt.txt")


@pytest.mark.parametrize(
    ("to", "name", "inner"),
    [("csv", "a.csv", ""), ("coco", "a.json", ""), ("cvat", "a.xml", ""), ("mot", "gt.txt", ""), ("yolo", "a.zip", ""),
     ("mot", "a", "gt/gt.txt"), ("yolo", "a", "labels/frame_000002.txt")],
)  # fmt: skip
def test_a_corrected_file_is_replaced_only_when_asked(tmp_path, to, name, inner):
    out, file = tmp_path / name, tmp_path / name / inner
    write_labels(BOXES[:2], NAMES, out, to=to, targets=CLIP)
    write_labels(BOXES, NAMES, out, to=to, targets=CLIP)
    file.write_bytes(corrected := file.read_bytes() + b"\n")
    with pytest.raises(CropdeckError, match=rf"(?s){file.name}.*--overwrite"):
        write_labels(BOXES[:1], NAMES, out, to=to, targets=CLIP)
    assert file.read_bytes() == corrected
    write_labels(BOXES[:1], NAMES, out, to=to, targets=CLIP, overwrite=True)
    assert len(read_labels_for(out, [CLIP[0]]).by_target[0].boxes) == 1
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_file_that_only_looks_like_ours_stays(tmp_path):
    write_labels(BOXES, NAMES, tmp_path / "ours.txt", to="mot", targets=CLIP)
    (theirs := tmp_path / "gt.txt").write_bytes(content := (tmp_path / "ours.txt").read_bytes())
    with pytest.raises(CropdeckError, match="did not write"):
        write_labels(BOXES[:1], NAMES, theirs, to="mot", targets=CLIP)
    with pytest.raises(CropdeckError, match="holds the input"):
        write_labels(BOXES[:1], NAMES, theirs, to="mot", targets=CLIP, inputs=[theirs], overwrite=True)
    assert theirs.read_bytes() == content
