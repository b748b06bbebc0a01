"""What a project writes as label files, a project reads back: the same boxes in the same videos."""

import itertools
import random

import pandas as pd
import pytest

import cropdeck
from cropdeck.labels import WRITTEN_FORMATS
from support.sources import small_video

PERSIAN, JAPANESE, EMOJI, DECOMPOSED = "پیک\u200cچی", "赤い\u3000車", "👩\u200d🚒", "ve\u0301lo"
WORDS = [PERSIAN, JAPANESE, EMOJI, DECOMPOSED, "no", "007", "=1+1", 'a,"b" <c>', "x: #y", "NA", "a\u00a0b"]
FOLDERS = ["", "a", "A", "b/a", "train", "labels", "crops", "x:y", "x?y", DECOMPOSED]
STEMS = ["cam", "CAM", "cam_2", "10:00", "10?00", "10|00", "10_00", "con", "a.", " a", "a\\b", "val", "gt", "frame"]
STEMS += ["labels", "crops", "7", "=x", 'q"&<', PERSIAN, EMOJI, DECOMPOSED]
KEEPS = {
    "yolo": [],
    "mot": ["track"],
    **{to: ["track", "confidence", f"attr_{PERSIAN}"] for to in ("csv", "coco", "cvat")},
}


def by_file(project, to):
    """Each box, with its video's length, which no two videos share."""
    boxes = project.boxes.assign(length=lambda boxes: boxes["video"].map(project.videos["frames"]))
    columns = ["length", "frame", "x1", "y1", "x2", "y2", "class_name", *KEEPS[to]]
    boxes = boxes.sort_values(["length", "frame", "x1"], ignore_index=True)
    table = boxes[columns].round(3).astype(object)
    return table.assign(identity=pd.factorize(boxes["identity"])[0]) if to == "csv" else table


def some_boxes(chance):
    rows = [
        {"frame": frame, "track": track, "x1": 10.25 * track, "y1": frame, "x2": 10.25 * track + 9, "y2": 30.5}
        for track in (1, 2)
        for frame in chance.sample(range(4), 2)
    ]
    words = {name: chance.choices(WORDS, k=len(rows)) for name in ("class_name", f"attr_{PERSIAN}")}
    return pd.DataFrame(rows).assign(confidence=0.625, **words)


@pytest.mark.parametrize("seed", range(6))
def test_awkward_projects(tmp_path, seed):
    chance = random.Random(seed)
    # Stems are drawn as neighbours, which differ in little.
    stems = STEMS[4 * seed :][:4]
    names = chance.sample(list(itertools.product(chance.sample(FOLDERS, 3), stems, (".avi", ".mkv"))), 7)
    files = []
    for count, (folder, stem, ending) in enumerate(names):
        (file := tmp_path / "footage" / folder / (stem + ending)).parent.mkdir(parents=True, exist_ok=True)
        files.append(small_video(tmp_path / f"plain{ending}", 4 + count).rename(file))
    # A video that is added by itself has no folders in its name, so equal names meet.
    with cropdeck.open(tmp_path / "footage" if seed % 2 else files[0], project=tmp_path / "a.cropdeck") as project:
        for file in files[:-1]:
            project.add(file, some_boxes(chance))
        project.add(files[-1])
        first, second = project.boxes["video"].unique()[:2].tolist()
        project.edit.same_object([(first, 1), (second, 2)])
        for to in WRITTEN_FORMATS:
            project.export_labels(out := tmp_path / (to + chance.choice(["", ".zip"])), to=to)
            with cropdeck.open(tmp_path / "footage", out, project=tmp_path / f"{to}.cropdeck") as again:
                pd.testing.assert_frame_equal(by_file(again, to), by_file(project, to), obj=to)
            before = by_file(project, to)
            cropdeck.open(project.path, out, merge_labels=True).close()
            pd.testing.assert_frame_equal(by_file(project, to), before, obj=f"merged {to}")


@pytest.mark.parametrize("to", WRITTEN_FORMATS)
def test_lines_of_a_file_list_that_share_a_video(tmp_path, to):
    small_video(tmp_path / "a.avi", 6)
    small_video(tmp_path / "b.avi", 7)
    (listed := tmp_path / "list.txt").write_text("a.avi 0 0 3\na.avi 1 2 6\nb.avi 0\n")
    boxes = pd.DataFrame(
        {"frame": [*range(6), 0], "video": [*["a.avi"] * 6, "b.avi"], "x1": 1, "y1": 2, "x2": 30, "y2": 40}
    )
    with cropdeck.open(listed, boxes, list_units="frames") as project:
        project.export_labels(tmp_path / "out", to=to)
    with cropdeck.open(listed, tmp_path / "out", list_units="frames", project=tmp_path / "again.cropdeck") as again:
        assert again.boxes.groupby("video")["frame"].agg(list).tolist() == [[0, 1, 2], [2, 3, 4, 5], [0]]


@pytest.mark.parametrize("name", [PERSIAN, JAPANESE, EMOJI, DECOMPOSED, "\U0001fae9"])
def test_a_name_is_found_by_the_text_that_made_it(tmp_path, name):
    boxes = pd.DataFrame({"frame": [0, 1], "track": 1, "x1": 1, "y1": 2, "x2": 30, "y2": 40})
    with cropdeck.open(small_video(tmp_path / "a.avi"), boxes) as project:
        edit = project.edit
        edit.add_class(name)
        with pytest.raises(cropdeck.CropdeckError, match="already a class"):
            edit.add_class(name)
        edit.relabel(0, name)
        edit.add_attribute(name, [name, "other"])
        edit.set_track_attribute(1, name, name)
        assert project.filter(classes=[name], attributes={name: name}) == 1
        edit.rename_value(name, "other", "rest")
        edit.remove_attribute(name, name)
        assert list(project.attributes.values()) == [["rest"]]


def test_what_is_no_name_is_refused(tmp_path):
    boxes = pd.DataFrame({"frame": [0], "x1": 1, "y1": 2, "x2": 30, "y2": 40, "attr_hat": "unset"})
    with cropdeck.open(small_video(tmp_path / "a.avi"), boxes) as project:
        assert project.attributes == {"hat": ["Unset"]}
        for value in ("unset", "\u200d", "a\nb", "a\u202eb", "\ud800"):
            with pytest.raises(cropdeck.CropdeckError):
                project.edit.add_attribute("hat", [value])
            with pytest.raises(cropdeck.CropdeckError):
                project.edit.rename_value("hat", "Unset", value)
