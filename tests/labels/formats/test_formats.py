"""MOT, CVAT XML, COCO, Darknet and Label Studio: the right boxes on the right frames, or the cause."""

import json

import numpy as np
import pytest

from cropdeck.boxes.table import Origin
from cropdeck.errors import CropdeckError
from cropdeck.labels import read_labels_for
from support.labels import CVAT, MOT, MOT_TRUTH, coco, darknet, images, label_studio_task, rows, video

MOT_ROWS = [[0, 7, 0.9, 10, 20, 40, 60], [1, 7, 0.8, 12.5, 20, 42.5, 60], [1, 8, 0.7, 500, 300, 530, 360]]


def frames(labels):
    return labels.boxes["frame"].tolist()


def warned(labels, words):
    return any(words in warning for warning in labels.report.warnings)


@pytest.mark.parametrize(
    "content",
    [
        MOT,
        MOT.replace(",", " "),
        MOT.replace(",", "\t").replace("\n", "\r\n\r\n").encode("utf-16"),
        MOT.replace(",", ";").replace(".", ",").encode("utf-8-sig"),
        "Tracker run of 3 May,,,\n\n" + MOT,
        "Frame,ID,BB_Left,BB_Top,BB_Width,BB_Height,Conf,X,Y,Z\n" + MOT,
    ],
)
@pytest.mark.parametrize("name", ["anything.dat", "clip.txt"])
def test_mot_however_it_was_saved(read, content, name):
    labels = read({name: content}, at=name)
    assert rows(labels, "track", "confidence") == MOT_ROWS
    assert labels.report.warnings == []


@pytest.mark.parametrize("mark", [".", "\u00a0"])
def test_mot_with_decimal_commas_and_grouped_thousands(read, mark):
    labels = read({"gt.txt": f"1;7;1{mark}010;20;30;40;1;1;0,5\n2;7;1{mark}012,5;20;30;40;1;1;1\n"})
    assert labels.boxes["x1"].tolist() == [1010, 1012.5]


def test_mot_with_an_index_column(read):
    indexed = ",0,1,2,3,4,5,6,7,8,9\n" + "".join(f"{n},{row}\n" for n, row in enumerate(MOT.split()))
    assert rows(read({"clip.csv": indexed}), "track", "confidence") == MOT_ROWS


def test_mot_truth_outranks_detections_and_ignored_rows_come_in_rejected(read):
    labels = read({"gt/gt.txt": MOT_TRUTH, "gt/labels.txt": "walker\ncar\n", "det/det.txt": MOT})
    assert [row[:4] for row in rows(labels, "track", "class_id", "rejected")] == [
        [0, 7, 2, 0],
        [0, 8, 1, 1],
        [1, 7, 2, 0],
    ]
    assert labels.class_names == {1: "walker", 2: "car"}
    assert labels.boxes["confidence"].isna().all()
    assert any("det.txt" in fact for fact in labels.report.facts)


@pytest.mark.parametrize(
    ("content", "expected", "warning"),
    [
        ("0,1,10,20,30,40,0.9,-1,-1,-1\n1,1,10,20,30,40,0.9,-1,-1,-1", [0, 1], "has a frame 0"),
        (MOT + "3,7,10,20,0,40,1,-1,-1,-1", [0, 1, 1], "clip.txt:4: skipped"),
        (MOT + "3,7,10,20,30,4", [0, 1, 1], "the other rows have 10 columns"),
        ("1,0,10,20,30,40\n1,0,90,20,30,40", [0, 0], "may be a class"),
        ("1,5,10,20,30,40\n2,5,90,20,30,40", [0, 1], "not quite MOT"),
        ("1,-1,10,20,30,40,67.5,-1,-1,-1", [0], "kept as they are"),
    ],
)
def test_doubtful_mot_is_read_with_a_warning(read, content, expected, warning):
    labels = read({"clip.txt": content})
    assert frames(labels) == expected
    assert warned(labels, warning)


def test_mot_frame_is_the_image_with_that_number(read):
    labels = read({"gt/gt.txt": MOT_TRUTH}, target=images("000002.jpg", "000003.jpg", folder="SEQ/img1"))
    assert rows(labels) == [[0, 12, 20, 42, 60]]


def test_cvat_tracks(read):
    labels = read({"export.bin": CVAT.encode("utf-16")}, at="export.bin")
    assert rows(labels, "track", "class_id", "origin") == [
        [5, 4, 1, Origin.DETECTED, 10, 20, 50, 40],
        [6, 4, 1, Origin.INTERPOLATED, 20, 10, 40, 50],
        [8, 5, 0, Origin.DETECTED, 1, 2, 9, 8],
    ]
    assert (labels.class_names, labels.report.warnings) == ({0: "car", 1: "café"}, [])


def test_labels_made_on_a_smaller_copy_are_scaled(read):
    labels = read({"a.xml": CVAT.replace(">1000<", ">500<").replace("<height>500", "<height>250")})
    assert rows(labels)[0] == [5, 20, 40, 100, 80]
    assert warned(labels, "500x250, not 1000x500")


def test_a_cvat_project_numbers_its_tasks_on_from_one_another(folder_of):
    tasks = "".join(
        f"<task><id>{task}</id><size>10</size><start_frame>0</start_frame><stop_frame>9</stop_frame>"
        f"<source>{name}</source></task>"
        for task, name in ((5, "a.mp4"), (6, "b.mp4"))
    )
    tracks = "".join(
        f'<track label="car" task_id="{task}"><box frame="{frame}" xtl="1" ytl="2" xbr="3" ybr="4"/></track>'
        for task, frame in ((5, 2), (6, 13))
    )
    xml = f"<annotations><meta><project><tasks>{tasks}</tasks></project></meta>{tracks}</annotations>"
    paired = read_labels_for(folder_of({"annotations.xml": xml}), [video("b.mp4"), video("a.mp4")])
    assert [frames(labels) for labels in paired.by_target] == [[3], [2]]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (coco("frame_000009.PNG", "frame_000004.PNG"), [4, 9]),
        (coco({"id": 5.0, "file_name": "clip_2.jpg"}), [1]),
        (coco("clip_9.jpg", "other_4.jpg"), [8]),
        (coco("clip/img1/000000.jpg", "clip/img1/000003.jpg", "other/img1/000005.jpg"), [0, 3]),
        (
            coco({"frame_id": 0, "video_id": 1}, {"frame_id": 7, "video_id": 1}, videos=[{"id": 1, "name": "clip"}]),
            [0, 7],
        ),
        (coco({"frame_index": 3, "file_name": "x_9.jpg"}), [3]),
        ('[{"image_id": "clip_3", "category_id": 3, "bbox": [10, 20, 30, 40], "score": 0.5}]', [2]),
    ],
)
def test_coco_images_name_frames(read, content, expected):
    labels = read({"a.json": content})
    assert rows(labels, "class_id") == [[frame, 3, 10, 20, 40, 60] for frame in expected]
    assert labels.report.warnings == []


def test_coco_splits_of_a_folder_of_images_are_merged(read):
    files = {"train/_annotations.coco.json": coco("a.jpg", "lost.jpg"), "valid/_annotations.coco.json": coco("b.jpg")}
    labels = read(files, target=images("train/a.jpg", "train/b.jpg", "valid/a.jpg", "valid/b.jpg"))
    assert frames(labels) == [0, 3]
    assert warned(labels, "lost.jpg")


@pytest.mark.parametrize(
    ("content", "expected", "warning"),
    [
        (darknet("a.jpg", "b.jpg"), [0, 1], None),
        (darknet(r"C:\new\users\a.jpg", r"data\b.jpg"), [0, 1], None),
        (darknet("clip_1.jpg", "clip_10.jpg", "clip_2.jpg"), [0, 1, 9], None),
        (darknet("", ""), [1, 2], "--frame-offset -1"),
        (darknet("a.jpg", "b.jpg")[:-2], [0, 1], "ends early"),
        (darknet("a.jpg", "b.jpg")[:-30], [0], "ends early"),
    ],
)
def test_darknet(read, content, expected, warning):
    labels = read({"result.json": content})
    assert rows(labels, "class_id", "confidence") == [[frame, 2, 0.87, 450, 150, 550, 250] for frame in expected]
    assert labels.class_names == {2: "car"}
    assert warned(labels, warning) if warning else labels.report.warnings == []


def read_task(read, task, **facts):
    return read(
        {"tasks.json": json.dumps([task])}, target=video("clip.mp4", **{"fps": 25, "frame_count": 100, **facts})
    )


def test_label_studio_fills_in_from_an_enabled_keyframe(read):
    labels = read_task(read, label_studio_task([(1, 10, True), (3, 20, False), (99, 30, True)]))
    assert [row[:2] for row in rows(labels)] == [[0, 100], [1, 150], [2, 200], [98, 300], [99, 300]]
    assert rows(labels)[0] == [0, 100, 100, 150, 140]
    assert (labels.class_names, labels.report.warnings) == ({0: "car"}, [])


def test_label_studio_goes_by_time_where_the_rates_differ(read):
    task = label_studio_task([(25, 10, False), (73, 20, False)], rate=24)
    labels = read_task(read, task, fps=30, frame_count=120)
    assert frames(labels) == [30, 90]
    assert warned(labels, "24 frames a second")
    slow_then_fast = np.concatenate([np.arange(24) / 12, 2 + np.arange(72) / 36])
    assert frames(read_task(read, task, fps=24, frame_count=96, times_s=slow_then_fast)) == [12, 60]


def test_label_studio_turns_a_box_about_its_top_left_corner(read):
    assert rows(read_task(read, label_studio_task([(1, 10, False)], rotation=90))) == [[0, 60, 100, 100, 150]]


def test_label_studio_json_min(read):
    region = label_studio_task([(2, 10, False)])["annotations"][0]["result"][0]["value"]
    assert frames(read_task(read, {"video": "/data/local-files/?d=in%20town/clip.mp4", "box": [region]})) == [1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"image_id": 7, "category_id": 3, "bbox": [1, 2, 3, 4]}]', "no frame numbers"),
        (coco("dog.jpg"), "no frame numbers.*folder of images"),
        (coco(*({"file_name": f"IMG_{n}.jpg", "width": n, "height": 9} for n in (1, 2))), "several sizes"),
        (coco("clip_1.jpg")[:-9], "not valid JSON"),
        (CVAT[:-30], "not valid XML"),
        ('<!DOCTYPE annotations [<!ENTITY a "b">]><annotations>&a;</annotations>', "entities"),
        ("Objects:\n\ncar: 87%\t(left_x:  -4   top_y:   20   width:   40   height:   40)", "console output"),
        ("".join(f"{n},1,{700 + n},300,{760 + n},400,0.9\n" for n in range(1, 9)), "second corner"),
        (json.dumps(label_studio_task([(1, 10, True), (10**9, 10, False)])), "more than 20,000,000 boxes"),
    ],
)
def test_refusals(read, content, message):
    with pytest.raises(CropdeckError, match=message):
        read({"labels.dat": content}, at="labels.dat")
