"""What a table leaves open is settled by evidence and reported, or refused with the cure."""

import numpy as np
import pytest

from cropdeck.boxes.table import XYXY
from cropdeck.errors import CropdeckError
from cropdeck.labels import LabelImage, LabelTarget

HEAD = "frame,x1,y1,x2,y2\n"
BOX = "10,20,50,60"
TEN_FRAMES = LabelTarget(1000, 500, "clip", frame_count=10, fps=10)


def table(column, *values):
    return f"{column},x1,y1,x2,y2\n" + "".join(f"{value},{BOX}\n" for value in values)


def said(labels):
    return " ".join(labels.report.warnings)


def frames_by_target(paired):
    return [labels and labels.boxes["frame"].tolist() for labels in paired.by_target]


@pytest.mark.parametrize(
    ("rows", "first_box", "warning"),
    [
        ("0,0,9,40,20\n1,0,9,40,20\n2,0,9,40,20", [0, 9, 40, 29], None),
        ("0,980,99,40,20\n1,980,99,40,20\n2,980,99,40,20", [960, 89, 1000, 109], None),
        ("0,200,100,40,20", [200, 100, 240, 120], "--box-form cxcywh"),
        ("0,.5,.5,.1,.2", [450, 200, 550, 300], "--box-form ltwh"),
        ("0,970,100,40,20", [970, 100, 1010, 120], "--box-form cxcywh"),
    ],
)
def test_top_left_or_centre(read, rows, first_box, warning):
    labels = read("frame,x,y,w,h\n" + rows)
    assert labels.boxes.loc[0, XYXY].tolist() == pytest.approx(first_box)
    assert warning in said(labels) if warning else not said(labels)


def test_box_form_settles_it(read):
    labels = read("frame,x,y,w,h\n0,200,100,40,20", box_form="cxcywh")
    assert (labels.boxes.loc[0, XYXY].tolist(), said(labels)) == ([180, 90, 220, 110], "")


@pytest.mark.parametrize(("cell", "x2"), [("[100 50 300 150]", 300), ("[100 50 30 15]", 130)])
def test_unnamed_list_is_read_with_a_warning(read, cell, x2):
    labels = read(f"frame,bbox\n0,{cell}")
    assert labels.boxes.loc[0, "x2"] == x2
    assert "--box-form" in said(labels)


@pytest.mark.parametrize(
    ("content", "frames", "warning"),
    [
        (table("frame", 0, 9), [0, 9], None),
        (table("frame", 1, 10), [0, 9], "--frame-offset 1"),
        (table("frame", 1, 9), [1, 9], "--frame-offset -1"),
        (table("frame_index", 1, 9), [1, 9], None),
        (f"frame,bb_left,bb_top,bb_width,bb_height\n1,{BOX}", [0], None),
        (table("frame,track,class_id,class_name,confidence", "1,,,,"), [1], None),
        (table("time_s", 0.1, 0.899), [1, 9], None),
        (table("Time (ms)", 100, 340), [1, 3], "between two frames"),
        (table("image", "clip_1.jpg", "clip_7.jpg"), [0, 6], "counted from 1"),
        (table("image", "clip_0.jpg", "clip_7.jpg", "other_3.jpg"), [0, 7], "other_3.jpg"),
        (table("filename", "a/frame_000003.png"), [3], None),
    ],
)
def test_frames(read, content, frames, warning):
    labels = read(content, TEN_FRAMES)
    assert labels.boxes["frame"].tolist() == frames
    assert warning in said(labels) if warning else not said(labels)


def test_times_follow_a_variable_rate(read):
    target = LabelTarget(100, 100, frame_count=4, fps=2, times_s=np.array([0, 0.1, 0.2, 1.5]))
    assert read(table("time", 0.2, 1.5), target).boxes["frame"].tolist() == [2, 3]


@pytest.mark.parametrize(
    ("rows", "x1"),
    [
        ('0,"1,010",2.5,"1,200.5",9', 1010),
        ('0,"1,010","2,5","1,200",9', 1.01),
        ('0,1.010,"2,5","1.200,5",9', 1010),
        ('0,"1\u00a0010","2,5",1200,9', 1010),
        ('0,"100,125",2,"300,500",9', 100.125),
        ("0,\u221210,2,\uff15\uff10,9 px", -10),
    ],
)
def test_number_spellings(read, rows, x1):
    assert read(HEAD + rows).boxes.loc[0, "x1"] == x1


def test_each_skipped_row_has_its_line(read):
    rows = [
        f"0,{BOX}",
        "",
        f"1,{BOX},9",
        "2,1,2",
        "3,abc,2,3,4",
        f"4.5,{BOX}",
        "5,9,9,9,20",
        "6,.1,.1,.2,.2",
        f"7,{BOX}",
    ]
    labels = read("A title\n" + HEAD + "\n".join([*rows, f"8,{BOX}"]))
    assert labels.boxes["frame"].tolist() == [0, 7, 8]
    reasons = ["6 cells", "3 cells", "x1 is 'abc'", "frame is '4.5'", "not above 0", "in fractions"]
    for line, (warning, reason) in enumerate(zip(labels.report.warnings, reasons, strict=True), start=5):
        assert f"boxes.csv:{line}: skipped" in warning
        assert reason in warning


def test_skipped_json_records_are_named(read):
    good = '{"frame": 0, "x1": 1, "y1": 2, "x2": 30, "y2": 40}'
    bad = good.replace("30", '"?"')
    assert "boxes.csv, record 2: skipped, because x2 is '?'" in said(read(f"[\n{good},\n{bad}\n]"))
    assert "boxes.csv:3: skipped, because x2 is '?'" in said(read(f"{good}\n\n{bad}"))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (f"x1,y1,x2,y2\n{BOX}", {}, "no frame numbers"),
        ("Image Name,Prediction,Confidence\na.jpg,car,0.9", {}, "no full set of box columns"),
        (f"0,{BOX}", {}, "positions from 1"),
        (HEAD, {}, "has no boxes"),
        ("", {}, "is empty"),
        (HEAD + '0,"1,010",2,"1,200",9', {}, r"csv:2: x1 is '1,010'.*thousands or decimals"),
        (HEAD + "0,90,90,9,9\n" * 3 + f"0,{BOX}", {}, "negative size.*--box-form"),
        (HEAD + f"0,{BOX}\nframe,y1,x1,y2,x2\n1,{BOX}", {}, "csv:3 starts a second table"),
        (f"x1,{HEAD}1,0,{BOX}", {}, "two columns called x1"),
        (table("image_id", 139), {}, "--columns frame=image_id"),
        (table("video,frame", "other.mp4,0"), {}, "other.mp4, not clip.mp4.*video=-"),
        (table("video,frame", "a/clip.mp4,0", "b/clip.mp4,0"), {}, "both label clip.mp4"),
        (table("time", 1), {}, "--video"),
        ('[{"frame": 0},\n{"frame" 1}]', {}, "csv:2 is not valid JSON"),
        ('[{"frame": 0}', {}, "csv:1 is not valid JSON, or is cut short"),
        ('{"frame": 0}\n{"frame": 1,}', {}, "csv:2 is not valid JSON"),
        (HEAD + f'0,{BOX}\n1,"{BOX}\n2,{BOX}\n3,{BOX}\n', {}, "csv:3 opens a quote"),
        (table("frame", 0), {"box_form": "xywh"}, "ltwh .* cxcywh"),
        (table("frame", 0), {"box_form": "xyxyn"}, "not in fractions"),
        (table("frame", 0), {"columns": "frame=f"}, "no column 'f'"),
        (table("frame", 0), {"columns": "colour=x1"}, "role 'colour'"),
        (np.ones((3, 4)), {}, "--box-form"),
        (np.ones((3, 5)), {"box_form": "xyxy"}, r"shape \[3, 5\]"),
    ],
)
def test_refusals(read, content, options, message):
    with pytest.raises(CropdeckError, match=message):
        read(content, **options)


def test_classes_by_name_and_number(read):
    labels = read(table("frame,class_id,label", "0,3,car", "1,,car", "2,,'=bus", "3,,", "4,3,CAR", "5,3,car"))
    assert labels.boxes["class_id"].tolist() == [3, 3, 4, -1, 3, 3]
    assert labels.class_names == {3: "car", 4: "=bus"}
    assert "3 is 'car' and also 'CAR'" in said(labels)


@pytest.mark.parametrize(
    ("content", "tracks"),
    [
        (table("frame,id", "0,7", "1,7"), [7, 7]),
        (table("frame,id", "0,1", "1,2"), [-1, -1]),
        (table("frame,track", "0,b", "0,a", "1,b"), [0, 1, 0]),
        (table("frame,track", "0,7.0", "1,?", "2,-1"), [7, -1, -1]),
    ],
)
def test_tracks(read, content, tracks):
    assert read(content).boxes["track"].tolist() == tracks


def test_ignored_rows_come_in_rejected(read):
    assert read(table("frame,ignore", "0,True", "1,0")).boxes["rejected"].tolist() == [True, False]


@pytest.mark.parametrize("names", ["width,height", "image_width,image_height"])
def test_boxes_from_a_resized_copy_are_scaled(read, names):
    resized, plain = read(table(f"frame,{names}", "0,500,250")), read(table("frame", 0))
    assert "500x250, not 1000x500" in said(resized)
    assert resized.boxes["x2"].tolist() == (2 * plain.boxes["x2"]).tolist()


def test_videos_pair_by_path(read_for):
    targets = [
        LabelTarget(99, 99, name[-8:-4], name=name) for name in ("a/clip.mp4", "b/clip.mp4", "solo.mp4", "none.mp4")
    ]
    paired = read_for(table("video,frame", r"D:\b\clip.mp4,0", "a/clip.mp4,1", "SOLO,2", "c/clip.mp4,3"), targets)
    assert frames_by_target(paired) == [[1], [0], [2], None]
    assert "c/clip.mp4" in paired.report.warnings[0]
    assert frames_by_target(read_for(table("video,frame", "solo,0", "SOLO,1"), targets))[2] == [0, 1]
    with pytest.raises(CropdeckError, match=r"fit several videos: a/clip\.mp4, b/clip\.mp4"):
        read_for(table("video,frame", "clip.mp4,0"), targets)
    with pytest.raises(CropdeckError, match="which of the 4 videos"):
        read_for(table("frame", 0), targets)


def test_images_have_their_own_sizes(read):
    folder = LabelTarget(
        100, 50, "photos", 2, name="photos", images=(LabelImage("a.jpg", 100, 50), LabelImage("b.png", 20, 40))
    )
    labels = read("filename,x1,y1,x2,y2\nold/b.png,0,0,.5,.5\na.jpg,0,0,.5,.5\nc.jpg,0,0,.5,.5", folder)
    assert labels.boxes[["frame", "x2", "y2"]].to_numpy().tolist() == [[1, 10, 20], [0, 50, 25]]
    assert "c.jpg" in said(labels)


def test_manifest_of_a_video_and_a_folder(read_for):
    folder = LabelTarget(
        99, 99, "photos", 2, name="photos", images=(LabelImage("a.jpg", 99, 99), LabelImage("b.jpg", 99, 99))
    )
    columns = "frame,track,class_id,class_name,confidence,path,video,time_s,image,crop_x"
    rows = "4,,,,,car/clip_9.jpg,'-clip.mp4,0.4,,3", "0,,,,,car/a.jpg,photos,0,b.jpg,3"
    paired = read_for(table(columns, *rows), [LabelTarget(99, 99, "-clip", name="-clip.mp4"), folder])
    assert (frames_by_target(paired), paired.report.warnings) == ([[4], [1]], [])
