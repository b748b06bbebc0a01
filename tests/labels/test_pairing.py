"""Which labels go to which video or image, in folders and in zips."""

import json
import tempfile

import pytest

from cropdeck.errors import CropdeckError
from cropdeck.labels import limits, read_labels_for
from support.labels import CVAT, MOT, MOT_TRUTH, YOLO_ROW, images, label_studio_task, rows, video, zipped


def mot(frame):
    return f"{frame + 1},1,10,20,30,40,0.9,-1,-1,-1\n"


def table(*video_and_frame):
    return "video,frame,x1,y1,x2,y2\n" + "".join(f"{name},{frame},10,20,30,40\n" for name, frame in video_and_frame)


def last_frames(paired):
    return [labels and labels.boxes["frame"].max() for labels in paired.by_target]


@pytest.mark.parametrize(
    "files",
    [
        {"labels/cam_1_4.txt": YOLO_ROW, "labels/cam_2_6.txt": YOLO_ROW},
        {"cam_1.txt": mot(3), "CAM_2.txt": mot(5)},
        {"cam_1/gt/gt.txt": mot(3), "cam_1/det/det.txt": mot(9), "cam_2/det/det.txt": mot(5)},
        {"cam_1/labels/train/frame_000003.txt": YOLO_ROW, "cam_2.mp4.txt": mot(5)},
        {
            "cam_1.zip": zipped({"obj_train_data/frame_000003.txt": YOLO_ROW}),
            "cam_2.zip": zipped({"gt/gt.txt": mot(5)}),
        },
        {"cam_1.csv": table(("cam_1", 0), ("cam_1", 3)), "cam_2.txt": mot(5), "notes.txt": "hello"},
        {"all.csv": table(("cam_1", 0), ("cam_1", 3), ("cam_2", 0), ("cam_2", 5))},
        {"a.json": json.dumps([label_studio_task([(n * 2 + 2, 9, False)], video=f"/x/cam_{n}.mp4") for n in (1, 2)])},
    ],
)
@pytest.mark.parametrize("packed", [False, True])
def test_layouts(folder_of, files, packed):
    source = folder_of({"all.zip": zipped(files)}) / "all.zip" if packed else folder_of(files)
    paired = read_labels_for(source, [video("cam_2.mp4"), video("cam_3.mp4"), video("cam_1.mp4")])
    assert last_frames(paired) == [5, None, 3]


def test_folders_tell_equal_stems_apart(folder_of):
    files = {"cats/a.txt": mot(1), "dogs/labels/a_3.txt": YOLO_ROW, "a.txt": mot(3)}
    targets = [video("cats/a.mp4"), video("dogs/a.mp4"), video("a.mp4")]
    assert last_frames(read_labels_for(folder_of(files), targets)) == [1, 2, 3]


def test_folders_that_no_video_has_are_passed_over(folder_of):
    files = {"runs/cats/track/labels/a_2.txt": YOLO_ROW, "runs/dogs/track2/labels/a_3.txt": YOLO_ROW}
    assert last_frames(read_labels_for(folder_of(files), [video("x/cats/a.mp4"), video("x/dogs/a.mp4")])) == [1, 2]


@pytest.mark.parametrize(
    ("files", "names", "message"),
    [
        ({"a_1.txt": YOLO_ROW}, ["cats/a.mp4", "dogs/a.mp4"], "fit several videos: cats/a.mp4, dogs/a.mp4"),
        ({"a_1.txt": YOLO_ROW}, ["a.mp4", "dogs/a.mp4"], "fit several videos"),
        ({"a.txt": MOT}, ["a.mp4", "a.mkv"], "fit several videos"),
        ({"all.csv": table(("a.mp4", 0))}, ["a.mp4", "a.mp4"], "fit several videos"),
        ({"run1/a.txt": MOT, "run2/a.txt": MOT, "b.txt": MOT}, ["a.mp4", "b.mp4"], "several sets of labels"),
        ({"frame_000001.txt": YOLO_ROW}, ["a.mp4", "b.mp4"], "Name each file or folder after its video"),
        ({"a.txt": MOT, "b.txt": MOT}, ["c.mp4"], "several sets of labels"),
    ],
)
def test_ambiguous_pairing_is_refused(folder_of, files, names, message):
    with pytest.raises(CropdeckError, match=message):
        read_labels_for(folder_of(files), [video(name) for name in names])


def test_stray_and_damaged_labels_are_warnings_and_the_rest_go_on(folder_of):
    files = {"a.txt": mot(2), "b.xml": CVAT[:-30], "gone_1.txt": YOLO_ROW}
    paired = read_labels_for(folder_of(files), [video("a.mp4"), video("b.mp4")])
    assert last_frames(paired) == [2, None]
    damaged, stray = paired.report.warnings
    assert "b.xml is not valid XML" in damaged
    assert "'gone'" in stray


def test_a_class_has_one_id_in_all_videos(folder_of):
    files = {
        "a/a_1.txt": YOLO_ROW,
        "a/classes.txt": "car",
        "b/b_1.txt": YOLO_ROW + "1 .2 .2 .1 .1",
        "b/obj.names": "dog\ncar",
    }
    a, b = read_labels_for(folder_of(files), [video("a.mp4"), video("b.mp4")]).by_target
    names = a.class_names | b.class_names
    assert [[names[class_id] for class_id in one.boxes["class_id"]] for one in (a, b)] == [["car"], ["dog", "car"]]


def test_each_image_has_its_own_size_and_file(read):
    files = {f"labels/{name}.txt": YOLO_ROW for name in ("val/a", "train/cat_7", "train/lost", "val/b")}
    labels = read(
        files, target=images("images/train/a.jpg", "images/train/b.png", "images/train/Cat_7.JPG", "images/val/a.jpg")
    )
    assert rows(labels) == [[2, 135, 60, 165, 100], [3, 180, 60, 220, 100]]
    assert ["b.txt, lost.txt" in warning for warning in labels.report.warnings] == [True]


def test_sequences_with_the_same_image_names(folder_of):
    files = {"one/labels/000001.txt": YOLO_ROW, "two/labels/000002.txt": YOLO_ROW}
    targets = [images("000001.jpg", "000002.jpg", folder=f"{name}/img1") for name in ("one", "two")]
    assert last_frames(read_labels_for(folder_of(files), targets)) == [0, 1]


@pytest.mark.parametrize(
    ("names", "target", "message"),
    [
        (["a.txt"], images("a.jpg", "sub/a.png", "a.png"), "fit several images"),
        (["run1/a.txt", "run2/a.txt"], images("a.jpg"), "both label photos/a.jpg"),
        (["img_1.txt"], images("a.jpg"), "not named like the images"),
    ],
)
def test_images_that_cannot_be_told_apart_are_refused(read, names, target, message):
    with pytest.raises(CropdeckError, match=message):
        read(dict.fromkeys(names, YOLO_ROW), target=target)


def test_a_zip_is_named_in_messages_and_leaves_nothing_behind(read, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    files = {"gt/gt.txt": MOT_TRUTH + "oops", "gt/labels.txt": "a\nb", "__MACOSX/gt/gt.txt": MOT, "img1/1.jpg": "x"}
    labels = read({"export.bin": zipped(files)}, at="export.bin")
    assert labels.class_names == {1: "a", 2: "b"}
    assert labels.report.warnings[0].startswith(f"{tmp_path / 'export.bin/gt/gt.txt'}:4: skipped")
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"../clip_1.txt": YOLO_ROW}), "outside the archive"),
        (zipped({"clip_1.txt": YOLO_ROW})[:-30], "Cannot unpack"),
        (zipped({"clip_1.txt": " " * 2**21}), "would unpack to 2,097,152 bytes"),
        (zipped({"b.zip": zipped({"clip.zip": zipped({"clip_1.txt": YOLO_ROW})})}), "a zip in a zip in a zip"),
    ],
    ids=["outside", "cut", "swollen", "nested"],
)
def test_bad_zips(read, monkeypatch, content, message):
    monkeypatch.setattr(limits, "SMALL_UNPACKED_BYTES", 2**20)
    with pytest.raises(CropdeckError, match=message):
        read({"a.zip": content}, at="a.zip")


@pytest.mark.parametrize(("limit", "message"), [("MAX_FILE_BYTES", "at once"), ("MAX_BOXES", "more than 500 boxes")])
def test_limits(read, monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 500)
    with pytest.raises(CropdeckError, match=message):
        read({"clip.txt": MOT * 400})
