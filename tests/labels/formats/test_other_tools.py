"""What the rest of the field writes: the same boxes on the same frames, or a message that leads to them."""

import json
import re

import pytest

from cropdeck.errors import CropdeckError
from cropdeck.labels import LabelImage, LabelTarget, read_labels_for
from support import label_kinds as kinds
from support.label_kinds import BOXES, FRAMES, KINDS
from support.labels import YOLO_ROW, coco, images, rows, video, zipped

CLIP = video("clip.mp4", frame_count=3, fps=10)
ROBOFLOW = "clip_mp4-{:04}_jpg.rf." + "0a" * 16


def photos(*names):
    return LabelTarget(1000, 500, "images", len(names), images=tuple(LabelImage(name, 1000, 500) for name in names))


def assert_scene(labels, has, boxes=BOXES, warning=None):
    table = labels.boxes
    assert rows(labels) == [[box.frame, *box[5:]] for box in boxes]
    found = {
        "track": table["track"].tolist(),
        "score": table["confidence"].fillna(-1).astype(float).round(5).tolist(),
        "class_id" if "class_id" in has else "name": [labels.class_names.get(one, one) for one in table["class_id"]],
    }
    assert found == {key: [getattr(box, key) if key in has else -1 for box in boxes] for key in found}
    assert [warning in text for text in labels.report.warnings] == [True] * bool(warning), labels.report.warnings


def how_to_read(kind):
    is_deepstream = next(iter(kind.files)).startswith("00_00")
    return {"target": CLIP, "columns": kind.columns, "label_size": (1000, 500) if is_deepstream else None}


def resaved(text):
    return ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le") if isinstance(text, str) else text


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_kind(read, kind):
    assert_scene(read(kind.files, **how_to_read(kind)), kind.has, kind.boxes, kind.warning)
    packed = {"b/all.zip": zipped({name: resaved(text) for name, text in kind.files.items()})}
    assert_scene(read(packed, at="b/all.zip", **how_to_read(kind)), kind.has, kind.boxes, kind.warning)


@pytest.mark.parametrize("name", ["DarkLabel", "confidence second", "id second"])
def test_an_unknown_layout_shows_its_first_row_and_the_columns_that_read_it(read, name):
    kind = KINDS[name]
    with pytest.raises(CropdeckError, match=r"Its first row is: .*(400|0\.475)") as refusal:
        read(kind.files, target=CLIP)
    assert not re.search("remove|delete", str(refusal.value), re.IGNORECASE)
    guess = str(refusal.value).rpartition("--columns ")[2]
    assert_scene(read({}, target=CLIP, columns=guess), kind.has, warning=kind.warning)


def test_frames_after_the_box_are_not_guessed_to_be_part_of_it(read):
    text = "".join(f"0.9;{300 + frame % 7};20;400;200;{frame};walker\n" for frame in range(400))
    with pytest.raises(CropdeckError, match=r"--columns confidence,x1,y1,x2,y2,frame,class_name$"):
        read({"boxes.csv": text}, target=video("clip.mp4", frame_count=400))


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
def test_kitti_from_a_spreadsheet(read, separator):
    text = kinds.lines(lambda b: [b.frame, b.track, *kinds.kitti(b), b.score, ""], separator=separator)
    text = "Run of 3 May\n\n" + (text.replace(".", ",") if separator == ";" else text)
    assert_scene(read({"clip.csv": text}, target=CLIP), kinds.ALL)


@pytest.mark.parametrize(
    ("suffix", "content", "has"),
    [
        ("xml", kinds.voc, "track name"),
        ("json", kinds.labelme, kinds.ALL),
        ("jpg.json", kinds.roboflow, "name score"),
        ("txt", lambda boxes: kinds.lines(kinds.kitti, boxes), "name"),
        ("txt", lambda boxes: kinds.lines(lambda b: [*b.ltwh, 1, b.class_id, 0, 1], boxes, ","), "class_id"),
    ],
)
def test_a_file_an_image(read, suffix, content, has):
    files = kinds.each_frame("labels/{}x." + suffix, content)
    files[f"labels/lost.{suffix}"] = files[f"labels/0x.{suffix}"]
    assert_scene(read(files, target=photos("0x.jpg", "1x.jpg", "2x.jpg")), has, warning=f"lost.{suffix}")


def on_images(entry):
    return [entry(f"{boxes[0].frame}x.jpg", boxes) for boxes in FRAMES]


def create_ml(box):
    return {"label": box.name, "coordinates": dict(zip(("x", "y", "width", "height"), box.centred, strict=True))}


@pytest.mark.parametrize(
    "files",
    [
        kinds.one(on_images(lambda name, boxes: {"image": name, "annotations": [*map(create_ml, boxes)]})),
        kinds.one(
            on_images(
                lambda name, b: {"name": name, "labels": [{"category": one.name, "box2d": one.corners} for one in b]}
            )
        ),
        kinds.one(
            {
                "classes": ["bus", "tram", "guide dog"],
                "labels": {
                    f"{b[0].frame}x": [{"label": one.class_id, "bounding_box": kinds.fractions(one.ltwh)} for one in b]
                    for b in FRAMES
                },
            }
        ),
        {"_annotations.csv": kinds.lines(lambda b: [f"{b.frame}x.jpg", *b[5:], b.name], separator=",")},
    ],
    ids=["Create ML", "BDD100K", "FiftyOne", "RetinaNet"],
)
def test_one_file_for_many_images(read, files):
    assert_scene(read(files, target=photos("0x.jpg", "1x.jpg", "2x.jpg")), "name")


def test_megadetector_lists_videos_and_images_together(folder_of):
    seen = kinds.sighting(BOXES[0])
    content = kinds.megadetector(
        {"file": "photos/b.jpg", "detections": [seen]}, {"file": "clip.mp4", "detections": [seen | {"frame_number": 2}]}
    )
    paired = read_labels_for(folder_of(kinds.one(content)), [CLIP, images("a.jpg", "b.jpg")])
    assert [rows(labels) for labels in paired.by_target] == [[[2, 400, 220, 550, 300]], [[1, 80, 88, 110, 120]]]
    assert paired.report.warnings == []


def test_a_roboflow_export_has_its_class_names_two_folders_up(read):
    files = {f"train/labels/{ROBOFLOW.format(4)}.txt": YOLO_ROW, "data.yaml": "names: ['tram']"}
    assert read(files, at="train/labels", target=photos(f"{ROBOFLOW.format(4)}.jpg")).class_names == {0: "tram"}


@pytest.mark.parametrize(
    "files",
    [
        {f"train/labels/{ROBOFLOW.format(4)}.txt": YOLO_ROW, "README.roboflow.txt": "Exported at 3 4 5 6"},
        {f"train/{ROBOFLOW.format(4)}.xml": kinds.voc(BOXES)},
        {"train/_annotations.coco.json": coco(f"{ROBOFLOW.format(4)}.jpg")},
        {"train/_annotations.csv": f"filename,class,xmin,ymin,xmax,ymax\n{ROBOFLOW.format(4)}.jpg,a,1,2,30,40"},
    ],
)
def test_a_roboflow_export_is_not_put_on_a_video(read, files):
    with pytest.raises(CropdeckError, match=r"Roboflow export.*no frame numbers.*folder of images"):
        read(files, target=CLIP)


def test_labelme_shapes(read):
    shapes = [
        {"label": "a", "shape_type": "circle", "points": [[50, 50], [53, 54]]},
        {"label": "b", "group_id": 4, "points": [[10, 10], [20, 10], [20, 20]]},
        {"label": "b", "group_id": 4, "shape_type": "polygon", "points": [[30, 30], [40, 30], [40, 45]]},
        {"label": "nose", "shape_type": "point", "points": [[5, 5]]},
        {"label": "c", "shape_type": "rectangle", "points": [[5, "?"], [9, 9]]},
    ]
    labels = read(kinds.one({"shapes": shapes}, "frame_000002.json"), target=CLIP)
    assert rows(labels, "track") == [[2, -1, 45, 45, 55, 55], [2, 4, 10, 10, 40, 45]]
    point, bad = labels.report.warnings
    assert ("1 point" in point, "frame_000002.json, record 3: skipped" in bad) == (True, True)


def test_voc_without_a_bndbox(read):
    turned = "<robndbox><cx>50</cx><cy>50</cy><w>40</w><h>20</h><angle>1.5707963</angle></robndbox>"
    polygon = "<polygon><pt><x>1</x><y>2</y></pt><pt><x>9</x><y>30</y></pt></polygon>"
    objects = "".join(f"<object>{shape}</object>" for shape in (turned, polygon, f"<deleted>1</deleted>{polygon}"))
    assert rows(read({"0.xml": f"<annotation>{objects}</annotation>"})) == [[0, 40, 30, 60, 70], [0, 1, 2, 9, 30]]


@pytest.mark.parametrize(
    ("name", "file", "place"),
    [
        ("VOC", "Annotations/000001.xml", "000001.xml is not valid XML"),
        ("LabelMe", "clip/00001.json", "00001.json:"),
        ("DeepStream", "00_000_000001.txt", "00_000_000001.txt:1: skipped"),
        ("id second", "000001.txt", "000001.txt:1: skipped"),
    ],
)
def test_a_file_that_is_cut_short_costs_only_its_frame(read, name, file, place):
    kind = KINDS[name]
    files = kind.files | {file: kind.files[file][: len(kind.files[file]) // 2]}
    assert_scene(read(files, **how_to_read(kind)), kind.has, FRAMES[0] + FRAMES[2], place)


def test_a_line_without_the_object_still_counts_as_a_frame(read):
    labels = read(
        {"groundtruth.txt": "NaN,NaN,NaN,NaN\n1,2,30,40\n0,0,0,0\noops\n1,2,30,40\n5,6,30,40\n"}, frame_count=9
    )
    assert labels.boxes["frame"].tolist() == [1, 4, 5]
    assert "lists 6 frames. The video has 9" in labels.report.warnings[0]


@pytest.mark.parametrize(
    ("start", "first"), [("Run of 2026-05-03,,,\n", 0), ("n/a,2,30,40\n", 1), ("1\n", 1), ("#N/A,2,30,40\n", 1)]
)
def test_a_title_is_no_frame_but_a_damaged_first_row_is(read, start, first):
    labels = read({"groundtruth.txt": start + "1,2,30,40\n" * 2})
    assert (labels.boxes["frame"].tolist(), len(labels.report.warnings)) == ([first, first + 1], first)


def test_numbered_tables_of_whole_videos_are_no_frames(folder_of):
    files = {f"{n:04}.txt": kinds.lines(lambda b: [b.frame, b.track, *kinds.kitti(b)], BOXES[:n]) for n in (2, 5)}
    paired = read_labels_for(folder_of(files), [video("0005.mp4"), video("0002.mp4")])
    assert [len(labels.boxes) for labels in paired.by_target] == [5, 2]
    with pytest.raises(CropdeckError, match="several sets"):
        read_labels_for(folder_of(files), [CLIP])


def test_deepstreams_streams_are_not_mixed(read):
    with pytest.raises(CropdeckError, match="'00_000', '00_001', and nothing says which"):
        read(KINDS["DeepStream"].files | KINDS["DeepStream tracks"].files)


def test_files_that_state_their_frames_are_not_placed_by_name(read):
    files = kinds.each_frame("clip_{}.json", lambda b: {"frame_index": 30 * b[0].frame, "objects": [b[0].corners]})
    assert read(files).boxes["frame"].tolist() == [0, 30, 60]


def test_one_odd_value_deep_in_a_record_costs_only_its_box(read):
    ((name, text),) = KINDS["FiftyOne video labels"].files.items()
    labels = read({name: text.replace('"x": 0.4,', '"x": "n/a",')}, target=CLIP)
    assert_scene(labels, "track name", BOXES[1:], "record 1: skipped")


def test_two_models_in_one_file_are_noticed(read):
    results = [*map(kinds.roboflow, FRAMES)]
    labels = read(kinds.one({"frame_offset": [0, 1, 2], "old": results, "new": results}), target=CLIP)
    assert "Several fields hold boxes: old.predictions, new.predictions" in labels.report.warnings[0]


@pytest.mark.parametrize(
    ("times", "frames"),
    [([0, 0.2, 0.5, 0.9], [0, 2, 5, 9]), ([0.5, 0, 0.9, 0.2], [0, 2, 5, 9]), ([0.08, 0.04, 0.07, 0.05], None)],
)
def test_a_time_must_behave_like_one(read, times, frames):
    target, records = video("clip.mp4", frame_count=10, fps=10), [{"time": time, **BOXES[0].corners} for time in times]
    if frames:
        assert read(kinds.one(records), target=target).boxes["frame"].tolist() == frames
        return
    with pytest.raises(CropdeckError, match=r"time does not advance.*--columns time=time"):
        read(kinds.one(records), target=target)
    assert read({}, target=target, columns="time=time").boxes["frame"].tolist() == [0, 1]  # One box, twice on each.
    listed = [{"time": record.pop("time"), "objects": [record]} for record in records]
    assert read({"out.json": json.dumps(listed)}, target=target).boxes["frame"].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("folders", "names"), [(["cats", "dogs"], "cats/001.jpg, dogs/001.jpg"), (["dogs"], "a second image called 001")]
)
def test_ultralytics_numbers_images_of_one_name_and_nothing_tells_them_apart(folder_of, folders, names):
    labels = folder_of({"labels/001.txt": YOLO_ROW, "labels/001-2.txt": YOLO_ROW})
    with pytest.raises(CropdeckError, match=names):
        read_labels_for(labels, [images("001.jpg", folder=folder) for folder in folders])
