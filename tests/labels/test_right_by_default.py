"""Labels whose files leave something unsaid are read rightly, or refused with the cure."""

import bz2
import gzip
import lzma

import pytest

from cropdeck.errors import CropdeckError
from support.labels import CVAT, MOT, YOLO_ROW, coco, images, rows, video

CLIP = video("clip.mp4", frame_count=30, fps=10)
VIAME_HEADER = "# 1: Detection or Track-id,2: Video or Image Identifier,3: Unique Frame Identifier,4-7: Img-bbox\n"


def test_deepstream_needs_the_size_of_its_muxer(read):
    files = {"00_000_000002.txt": "car 0.0 0 0.0 100 30 200 60 0 0 0 0 0 0 0 0.9\n"}
    with pytest.raises(CropdeckError, match=r"muxer.*--label-size 1000x500"):
        read(files, target=CLIP)
    assert rows(read(files, target=CLIP, label_size=(400, 300))) == [[2, 250, 50, 500, 100]]


def test_label_size_scales_pixels_only(read):
    assert rows(read({"a/clip.txt": MOT}, at="a", label_size=(500, 125)))[0] == [0, 20, 80, 80, 240]
    assert rows(read({"b/clip_1.txt": YOLO_ROW}, at="b", label_size=(500, 125))) == [[0, 450, 150, 550, 250]]
    photos = read(
        {"c.json": coco("a.jpg", "b.jpg")}, at="c.json", target=images("a.jpg", "b.jpg"), label_size=(100, 100)
    )
    assert rows(photos) == [[0, 10, 40, 40, 120], [1, 20, 40, 80, 120]]


def test_labels_for_another_shape_are_not_used_as_they_are(read):
    files = {"a.xml": CVAT.replace("<width>1000", "<width>500")}
    with pytest.raises(CropdeckError, match=r"a\.xml.*--label-size 500x500.*--label-size 1000x500"):
        read(files, at="a.xml")
    assert rows(read(files, at="a.xml", label_size=(500, 500)))[0] == [5, 20, 20, 100, 40]
    assert rows(read(files, at="a.xml", label_size=(1000, 500)))[0] == [5, 10, 20, 50, 40]
    sized = [{"file_name": name, "width": 200, "height": 200} for name in ("a.jpg", "b.jpg")]
    photos = read({"c.json": coco(*sized)}, at="c.json", target=images("a.jpg", "b.jpg"))
    assert photos.boxes["rejected"].tolist() == [True, False]


def test_visdrone_detection_rows_with_score_0_are_rejected(read):
    files = {"a.txt": "10,20,30,40,1,4,0,0\n50,20,30,40,0,11,0,0\n5,5,9,9,0,0,0,0\n", "b.txt": "10,20,30,40,0,4,0,1\n"}
    labels = read(files, target=images("a.jpg", "b.jpg"))
    assert [row[:3] for row in rows(labels, "class_id", "rejected")] == [[0, 4, 0], [0, 11, 1], [1, 4, 1]]


def test_a_table_that_was_written_twice_is_read_once(read):
    body = "0,1,2,30,40\n1,1,2,30,40\n"
    assert [row[0] for row in rows(read({"a.csv": "frame,x1,y1,x2,y2\n" + body * 2}))] == [0, 1]


def test_an_angle_is_not_ignored_unasked(read):
    files = {"a.csv": "frame,cx,cy,w,h,angle\n0,50,50,20,10,1.2\n"}
    with pytest.raises(CropdeckError, match="--columns angle=-"):
        read(files)
    assert rows(read(files, columns="angle=-")) == [[0, 40, 45, 60, 55]]


def test_a_webcam_counts_from_0_even_if_its_first_frame_was_empty(read):
    assert rows(read({"0_2.txt": YOLO_ROW}))[0][0] == 2


@pytest.mark.parametrize("header", [VIAME_HEADER, ""])
@pytest.mark.parametrize("second", ["", "clip.mp4", "00:00:00.{}00000"])
def test_viame(read, header, second):
    lines = [
        f"7,{second.format(2)},2,10,20,50,60,0.5,-1,goby,0.3,wrasse,0.6,(kp) head 1 2,(trk-atr) stage young adult",
        f"7,{second.format(3)},3,11,20,51,60,0.5,-1,wrasse,0.9",
        f"9,{second.format(3)},3,100,20,150,60,0.4,0",
    ]
    labels = read({"reef_1.csv": header + "\n".join(lines)}, at="reef_1.csv", target=CLIP)
    assert rows(labels, "track", "confidence") == [
        [2, 7, 0.6, 10, 20, 50, 60],
        [3, 7, 0.9, 11, 20, 51, 60],
        [3, 9, 0.4, 100, 20, 150, 60],
    ]
    assert [labels.class_names.get(one) for one in labels.boxes["class_id"]] == ["wrasse", "wrasse", None]
    assert (labels.boxes["attr_stage"].iloc[0], labels.report.warnings) == ("young adult", [])


def test_viame_at_its_own_rate_and_on_images(read):
    body = "".join(f"1,{{}},{frame},10,20,50,60,1,-1,goby,1\n" for frame in (1, 2))
    slower = read(
        {"a.csv": VIAME_HEADER + '# metadata,fps: 2,"exported_by: x"\n' + body.format("", "")}, at="a.csv", target=CLIP
    )
    assert slower.boxes["frame"].tolist() == [5, 10]
    photos = read(
        {"b.csv": body.format("c.png", "a.png") + "Total,,3,20,40,100,120,2,-2\n"},
        at="b.csv",
        target=images("a.png", "b.png", "c.png"),
    )
    assert photos.boxes["frame"].tolist() == [0, 2]
    assert "b.csv:3: skipped" in photos.report.warnings[0]


def test_named_columns_get_no_roles_from_their_values(read):
    text = "camera,kind,a,b,c,d\n" + "".join(f"1,2,{100 + n},200,300,400\n" for n in range(9))
    with pytest.raises(CropdeckError, match=r"camera=1 \| kind=2.*The form is: --columns"):
        read({"b.csv": text}, at="b.csv", target=CLIP)


@pytest.mark.parametrize(
    ("packer", "name", "ending"), [(bz2, "bzip2", "bz2"), (gzip, "gzip", "gz"), (lzma, "xz", "xz")]
)
def test_a_compressed_file_is_called_that(read, packer, name, ending):
    for at in (f"in/gt.txt.{ending}", "in", "renamed.csv"):
        with pytest.raises(CropdeckError, match=f"packed with {name}. Unpack it"):
            read(dict.fromkeys([f"in/gt.txt.{ending}", "renamed.csv"], packer.compress(MOT.encode())), at=at)


@pytest.mark.parametrize(
    ("labels", "beside", "is_found"),
    [
        ("runs/detect/track/labels", {"data.yaml": "names: [ant]"}, True),
        ("out/monday/first/labels", {"data.yaml": "names: [ant]", ".git/HEAD": ""}, True),
        ("datasets/ants/labels/train", {"data.yaml": "path: ./datasets/ants\nnames: [ant]"}, True),
        ("out/monday/first/labels", {"data.yaml": "names: [ant]"}, False),
        ("runs/detect/track/labels", {"data.yaml": "names: {1: bee}"}, False),
        ("runs/detect/track/labels", {"data.yaml": "names: [ant]", "runs/.git": ""}, False),
    ],
)
def test_class_names_at_the_root(read, labels, beside, is_found):
    assert read({f"{labels}/clip_1.txt": YOLO_ROW, **beside}, at=labels).class_names == ({0: "ant"} if is_found else {})
