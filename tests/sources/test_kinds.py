"""Each kind of source, from its files to the manifest."""

import json

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import cropdeck
from cropdeck import CropdeckError
from cropdeck.project import OpenOptions, open_for_reading
from cropdeck.project.ingest import videos as videos_module
from cropdeck.project.ingest.stride import renumber
from support.sources import said, small_video, write_tar, write_yolo


def exported(project, out):
    """The manifest, with each crop's mean level and size."""
    project.export(out, size="native", pad=0, format="png")
    manifest = pd.read_csv(out / "manifest.csv")
    crops = [cv2.imread(out / path) for path in manifest["path"]]
    return manifest.assign(level=[crop.mean() for crop in crops], shape=[crop.shape[1::-1] for crop in crops])


def test_subfolders_name_the_label_of_whole_frames(tmp_path):
    for name in [
        "train/dog/a.avi",
        "val/cat/a.AVI",
        "loose.avi",
        ".hidden/a.avi",
        "._a.avi",
        "runs/detect/predict/a.avi",
    ]:
        small_video(tmp_path / name, 2)
    with cropdeck.open(tmp_path, whole_frames=True) as project:
        assert project.class_names == {0: "cat", 1: "dog"}
        manifest = exported(project, tmp_path / "dataset")
    assert manifest["video"].unique().tolist() == ["loose.avi", "train/dog/a.avi", "val/cat/a.AVI"]
    assert manifest["video_label"].fillna("").tolist() == ["", "", "dog", "dog", "cat", "cat"]
    assert manifest["class_name"].equals(manifest["video_label"])
    assert set(manifest["shape"]) == {(64, 48)}


def test_photos_in_class_folders_are_split_and_a_videos_frames_are_a_track(sample, tmp_path):
    capture = cv2.VideoCapture(sample / "walkers.mp4")
    frames = [capture.read()[1] for _ in range(10)]
    places = [(y, x) for y in (0, 280) for x in range(0, 750, 150)]
    folders = {
        "walkers": [frame[::3, ::3] for frame in frames],
        "one_size": [frames[0][y : y + 128, x : x + 128] for y, x in places],
        "sizes": [frames[0][: 100 + n, :100] for n in range(10)],
    }
    for name, images in folders.items():
        (folder := tmp_path / "in" / name).mkdir(parents=True)
        for number, image in enumerate(images):
            cv2.imwrite(folder / f"{number}.jpg", image)
    with cropdeck.open(tmp_path / "in", whole_frames=True) as project:
        assert set(project.boxes.dropna(subset="track")["class_name"]) == {"walkers"}
        project.export(tmp_path / "out", split="50/50", classes="one_size,sizes", workers=1)
    sides = pd.read_csv(tmp_path / "out/manifest.csv").groupby("class_name")["split"].nunique()
    assert sides.to_dict() == {"one_size": 2, "sizes": 2}


def test_labels_take_the_place_of_whole_frames(tmp_path):
    small_video(tmp_path / "footage/cat/a.avi", 3)
    small_video(tmp_path / "footage/cat/b.avi", 4)
    cropdeck.open(tmp_path / "footage", whole_frames=True).close()
    with cropdeck.open(tmp_path / "footage", write_yolo(tmp_path / "labels", "a", [0], ["eye"])) as project:
        assert project.boxes["class_name"].tolist() == ["eye"] + ["cat"] * 4


@pytest.mark.parametrize(
    ("times", "units", "first", "last"),
    [
        ("0.5 1", None, 15, 29),
        ("0.51 0.99", None, 15, 29),
        ("1.5", None, 45, 59),
        ("-1 -0.5", None, 30, 44),
        ("1 99", None, 30, 59),
        ("5 10", "frames", 5, 9),
        ("5 -1", "frames", 5, 58),
        ("-10 -5", "frames", 50, 54),
    ],
)
def test_a_lists_start_and_end(tmp_path, times, units, first, last):
    small_video(tmp_path / "my clip.avi", 60)
    (tmp_path / "list.txt").write_text(f"my clip.avi 3 {times}\r\n")
    with open_for_reading(tmp_path / "list.txt", whole_frames=True, list_units=units) as project:
        assert project.boxes["frame"].tolist() == list(range(first, last + 1))
        assert set(project.boxes["class_id"]) == {3}
        assert said(project, "start and end were read as", "frame numbers from 0" if units else "as seconds")


def test_lines_of_one_video_share_its_labels_and_keep_their_own(tmp_path):
    small_video(tmp_path / "a.avi", 12)
    labels, listing = write_yolo(tmp_path / "labels", "a", [0] * 12), tmp_path / "list.txt"
    listing.write_text("a.avi 0 0 2\na.avi 1 8 11\na.avi 2 x\ngone.avi 0\na.avi 0 50 60\n")
    with cropdeck.open(listing, labels, list_units="frames") as project:
        assert said(project, "list.txt:3")
        assert said(project, "gone.avi does not exist")
        assert said(project, "no frame in 50-60")
        manifest = exported(project, tmp_path / "out")
        with pytest.raises(CropdeckError, match="Open the list again"):
            renumber(project.store, None, {"frame_offset": 1})
    assert manifest[["frame", "video_label"]].to_numpy().tolist() == [[0, 0], [1, 0], [8, 1], [9, 1], [10, 1]]
    assert manifest["level"].tolist() == pytest.approx(8 * manifest["frame"], abs=2)
    listing.write_text("a.avi 0 0 2\n")
    with cropdeck.open(listing, labels, frame_offset=1) as project:
        assert exported(project, tmp_path / "out")["frame"].tolist() == [1]
        assert said(project, "a.avi#8-11", "no longer in the file list")


@pytest.fixture
def shard(tmp_path):
    short, long = (small_video(tmp_path / f"{frames}.avi", frames).read_bytes() for frames in (2, 5))
    box = {"frame": 0, "x1": 4, "y1": 4, "x2": 24, "y2": 14}
    members = {
        "./0.avi": short,
        "./0.cls": "7\n",
        "./0.json": json.dumps({"score": 0.9, "place": {"city": "Oslo"}, "tags": ["a"]}),
        "./0.txt": "a caption",
        "1.avi": long,
        "1.json": json.dumps({"score": 0.2, "label": "walk"}),
        "1.boxes.json": json.dumps([box, box | {"frame": 3}]),
        "2.avi": long,
        "2.txt": "2,1,10,10,8,6,1,-1,-1,-1\n",
        "2.json": "{oops",
        "3.avi": b"broken",
    }
    return write_tar(tmp_path / "shard.tar", members)


def test_a_shards_members_give_label_metadata_and_boxes(shard, tmp_path):
    with cropdeck.open(shard, whole_frames=True) as project:
        assert said(project, "Warning", "3.avi")
        assert said(project, "2.json", "not valid JSON")
        assert said(project, "shard.tar", "1.boxes.json")
        manifest = exported(project, tmp_path / "out")
    assert manifest[["video", "frame", "shape"]].to_numpy().tolist() == [
        ["0.avi", 0, (64, 48)],
        ["0.avi", 1, (64, 48)],
        ["1.avi", 0, (20, 10)],
        ["1.avi", 3, (20, 10)],
        ["2.avi", 1, (8, 6)],
    ]
    assert manifest["level"].tolist() == pytest.approx(8 * manifest["frame"], abs=2)
    assert manifest.loc[0, ["video_label", "meta_place.city", "meta_caption"]].tolist() == ["7", "Oslo", "a caption"]
    assert manifest.loc[2, ["video_label", "meta_score"]].tolist() == ["walk", 0.2]


def test_a_repacked_shard_resumes_and_a_cut_or_compressed_one_is_named(tmp_path):
    first, second = (small_video(tmp_path / f"{frames}.avi", frames).read_bytes() for frames in (2, 5))
    cropdeck.open(write_tar(tmp_path / "s.tar", {"a.avi": first}), whole_frames=True).close()
    shard = write_tar(tmp_path / "s.tar", {"b.avi": second, "a.avi": first})
    with cropdeck.open(shard) as project:
        assert exported(project, tmp_path / "out")["video"].tolist() == ["a.avi"] * 2 + ["b.avi"] * 5
    (tmp_path / "cut.tar").write_bytes(shard.read_bytes()[: len(second) + 3000])
    with cropdeck.open(tmp_path / "cut.tar") as project:
        assert project.videos["name"].tolist() == ["b.avi"]
        assert said(project, "cut short")
    with pytest.raises(CropdeckError, match="compressed"):
        cropdeck.open(write_tar(tmp_path / "s.tar.gz", {"a.avi": first}, "w:gz"))


VOC = (
    "<annotation><filename>a.png</filename><object><name>cat</name>"
    "<bndbox><xmin>10</xmin><ymin>10</ymin><xmax>30</xmax><ymax>20</ymax></bndbox></object></annotation>"
)
LABELME = (
    '{"imagePath": "a.png", "shapes": [{"label": "cat", "shape_type": "rectangle", "points": [[10, 10], [30, 20]]}]}'
)


@pytest.mark.parametrize(
    ("name", "text", "classes"),
    [
        ("set/a.xml", VOC, ["cat"]),
        ("Annotations/a.xml", VOC, ["cat"]),
        ("set/a.json", LABELME, ["cat"]),
        ("set/a.json", '{"caption": "A cat", "width": 80, "height": 40}', []),
    ],
)
def test_images_find_their_voc_and_labelme_files(tmp_path, name, text, classes):
    for folder in ("set", "Annotations"):
        (tmp_path / folder).mkdir()
    Image.new("RGB", (80, 40)).save(tmp_path / "set/a.png")
    (tmp_path / name).write_text(text)
    with cropdeck.open(tmp_path / "set") as project:
        assert project.boxes["class_name"].tolist() == classes


@pytest.mark.parametrize(
    ("images", "labels", "source"),
    [("set", "set", "set"), ("images", "labels", "images"), ("set/images/val", "set/labels/val", "set")],
)
def test_images_find_their_yolo_labels(tmp_path, images, labels, source):
    for folder in (images, labels):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    for name, (width, height), orientation in [("b_10", (80, 40), 1), ("b_2", (40, 120), 6)]:
        upright = np.zeros((height, width, 3), np.uint8)
        upright[: height // 2, : width // 2] = 255
        exif = Image.Exif()
        exif[0x0112] = orientation
        Image.fromarray(np.rot90(upright, orientation == 6)).save(tmp_path / images / f"{name}.png", exif=exif)
        (tmp_path / labels / f"{name}.txt").write_text("0 0.25 0.25 0.5 0.5\n")
    for _ in range(2):  # The second time, the export lies in the source.
        with cropdeck.open(tmp_path / source) as project:
            assert len(project.videos) == 1
            manifest = exported(project, tmp_path / source / "dataset")
    assert manifest[["image", "shape", "level"]].to_numpy().tolist() == [
        ["b_2.png", (20, 60), 255],
        ["b_10.png", (40, 20), 255],
    ]


@pytest.mark.parametrize("source", ["", "SEQ-01", "SEQ-01/img1", "SEQ-01/seqinfo.ini"])
def test_a_mot_sequence(tmp_path, source):
    sequence = tmp_path / "MOT/SEQ-01"
    for folder in ("img1", "gt"):
        (sequence / folder).mkdir(parents=True)
    for frame in range(3):
        cv2.imwrite(sequence / f"img1/{frame + 1:06}.png", np.full((48, 64, 3), 50 * frame, np.uint8))
    (sequence / "seqinfo.ini").write_text("[Sequence]\nname=SEQ-01\nimDir=img1\nframeRate=10\nseqLength=3\n")
    (sequence / "gt/gt.txt").write_text("2,1,4,4,10,20,1,1,1\n3,1,4,4,10,20,1,1,1\n")
    with cropdeck.open(tmp_path / "MOT" / source) as project:
        manifest = exported(project, tmp_path / "out")
    assert manifest[["video", "time_s", "level"]].to_numpy().tolist() == [["SEQ-01", 0.1, 50], ["SEQ-01", 0.2, 100]]


@pytest.mark.parametrize(
    ("limits", "kept"),
    [
        ({"min_duration": 0.2}, "dog/long.avi"),
        ({"max_duration": 0.1, "min_fps": 30}, "cat/short.avi"),
        ({"min_width": 96}, "dog/long.avi"),
        ({"max_height": 48}, "cat/short.avi"),
        ({"where": "label=cat|bird"}, "cat/short.avi"),
        ({"where": {"label": "dog"}}, "dog/long.avi"),
    ],
)
def test_a_filtered_video_is_not_even_indexed(tmp_path, monkeypatch, limits, kept):
    small_video(tmp_path / "cat/short.avi", 3)
    small_video(tmp_path / "dog/long.avi", 9, (96, 64))
    opened, open_video = [], videos_module.open_video
    monkeypatch.setattr(videos_module, "open_video", lambda path, **how: opened.append(path) or open_video(path, **how))
    for options in (limits, {}):
        with cropdeck.open(tmp_path, **options) as project:
            assert project.videos["name"].tolist() == [kept]
            assert said(project, "left out 1 video")
    assert opened == [tmp_path / kept]
    with cropdeck.open(tmp_path, min_duration=0) as project:
        assert len(project.videos) == 2


def test_a_filter_on_a_project_leaves_videos_out_of_the_export_but_keeps_them(shard, tmp_path):
    cropdeck.open(shard, whole_frames=True).close()
    with open_for_reading(shard, where="score>=0.5, place.city=Oslo") as project:
        assert set(exported(project, tmp_path / "out")["video"]) == {"0.avi"}
        assert project.videos["boxes"].tolist() == [2, 2, 1]


def test_a_source_with_nothing_to_open_says_why_and_leaves_no_file(tmp_path):
    with pytest.raises(CropdeckError, match="no videos or images"):
        cropdeck.open(tmp_path)
    small_video(tmp_path / "a.avi")
    with pytest.raises(CropdeckError, match="max_fps=25 left out 1 video"):
        cropdeck.open(tmp_path, max_fps=25)
    with pytest.raises(CropdeckError, match="where cannot be"):
        OpenOptions(where="score>high")
    assert [path.name for path in tmp_path.iterdir()] == ["a.avi"]


def test_a_file_list_is_read_in_the_encoding_that_is_named(tmp_path):
    small_video(tmp_path / "猫.avi")
    (tmp_path / "list.txt").write_text("猫.avi 猫\n", encoding="gbk")
    with cropdeck.open(tmp_path / "list.txt", encoding="gbk") as project:
        assert project.videos[["name", "label"]].to_numpy().tolist() == [["猫.avi", "猫"]]
    with pytest.raises(CropdeckError, match="name of an encoding"):
        cropdeck.open(tmp_path / "list.txt", encoding="klingon")
