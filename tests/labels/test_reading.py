"""What holds for every format: encodings, notices, progress, and what is given by mistake."""

import threading

import pytest

from cropdeck._util.access import confined_to
from cropdeck._util.progress import watching
from cropdeck.errors import CancelledError, CropdeckError
from cropdeck.labels import read_labels_for
from support.labels import MOT, YOLO_ROW, coco, video, zipped

HEAD = "frame,x1,y1,x2,y2,class\n"


def said(labels, code):
    return [notice.text for notice in labels.report.notices if notice.code == code]


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("行人 汽车 自行车", "gbk"),
        ("人 車 自転車", "shift_jis"),
        ("человек машина", "cp1251"),
        ("niño señal", "cp1252"),
        ("BMW Citroën", "cp1252"),
        ("vélo 人", "utf-16"),
    ],
)
def test_an_unusual_encoding_is_read_and_named(read, names, encoding):
    labels = read({"clip_1.txt": YOLO_ROW, "classes.txt": names.replace(" ", "\n").encode(encoding)})
    assert list(labels.class_names.values()) == names.split()
    assert ["classes.txt" in text for text in said(labels, "encoding")] == [True]


def test_a_letter_across_the_end_of_the_head(read):
    start = ("\ufeff" + HEAD + "0,1,2,30,40,").encode()
    name = "a" * (16_383 - len(start)) + "é"
    labels = read({"clip.csv": start + name.encode()})
    assert (labels.class_names, said(labels, "encoding")) == ({0: name}, [])


def test_the_files_of_a_set_may_be_saved_differently(read):
    saved = [YOLO_ROW.encode("utf-16"), YOLO_ROW, YOLO_ROW.encode("utf-8-sig"), YOLO_ROW + "\x1a"]
    labels = read({f"clip_{n}.txt": content for n, content in enumerate(saved, 1)})
    assert (labels.boxes["frame"].tolist(), labels.report.warnings) == ([0, 1, 2, 3], [])


def test_a_named_encoding(read):
    files = {"clip.csv": (HEAD + "0,1,2,30,40,łódź").encode("cp1250")}
    assert read(files, encoding="cp1250").class_names == {0: "łódź"}
    with pytest.raises(CropdeckError, match=r"clip\.csv:2 is not utf-8 text"):
        read(files, encoding="utf-8")
    for name in ("klingon", "base64"):
        with pytest.raises(CropdeckError, match="--encoding cannot be"):
            read(files, encoding=name)


def test_a_model_is_not_labels(read):
    with pytest.raises(CropdeckError, match=r"is a model.*yolo track model=best\.pt"):
        read({"best.pt": zipped({"best/data.pkl": "x"})}, at="best.pt")


def test_side_files_obey_the_rule_for_paths(read, tmp_path):
    files = {"labels/clip_1.txt": YOLO_ROW, "classes.txt": "car"}
    with confined_to(lambda path: path.is_relative_to(tmp_path / "labels")):
        assert read(files, at="labels").class_names == {}
        assert read({"labels/a.zip": zipped(files)}, at="labels/a.zip").class_names == {0: "car"}


@pytest.mark.parametrize(
    ("files", "unit"),
    [
        ({f"clip_{n}.txt": YOLO_ROW for n in range(1, 502)}, "file"),
        ({"clip.json": coco(*(f"clip_{n}.jpg" for n in range(10_000)))}, "box"),
        ({"clip.txt": MOT}, "video"),
    ],
)
def test_reading_reports_progress_and_can_be_cancelled(folder_of, files, unit):
    cancel = threading.Event()
    with watching(lambda progress: progress.unit == unit and cancel.set(), cancel), pytest.raises(CancelledError):
        read_labels_for(folder_of(files), [video("clip.mp4"), video("other.mp4")])


def test_many_videos_of_one_name_pair_by_their_folders(folder_of):
    names = [f"data/seq{n:04}/video.mp4" for n in range(200)]
    table = "video,frame,x1,y1,x2,y2\n" + "".join(f"/old/{name},{n},1,2,30,40\n" for n, name in enumerate(names))
    paired = read_labels_for(folder_of({"all.csv": table}), [video(name) for name in names])
    assert [labels.boxes["frame"].item() for labels in paired.by_target] == list(range(200))
