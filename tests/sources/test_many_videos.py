"""Many videos in one project: adding, resuming, classes, and videos that go missing or change."""

import shutil
import threading
from pathlib import Path

import cv2
import pandas as pd
import pytest

import cropdeck
from cropdeck import CropdeckError
from cropdeck._util.access import confined_to
from cropdeck.project import open_for_reading
from cropdeck.project.catalog import Catalog
from cropdeck.project.ingest import find_labels as label_sources
from cropdeck.project.ingest.labels import DifferentLabelsError
from cropdeck.project.ingest.stride import renumber
from support import numbered
from support.footage import encode
from support.sources import said, small_video, write_yolo

SAME_CODEC = {"bt709", "fragmented", "full_range", "one_keyframe", "variable_rate_mkv"}


@pytest.fixture
def footage(tmp_path):
    small_video(tmp_path / "footage/a.avi", 4)
    small_video(tmp_path / "footage/b.avi", 9, (96, 64))
    write_yolo(tmp_path / "labels", "a", [0, 0], ["cat", "dog"])
    write_yolo(tmp_path / "labels", "b", [1, 1, 1])
    return tmp_path / "footage"


@pytest.fixture
def both(footage):
    with cropdeck.open(footage, footage.parent / "labels") as project:
        yield project


def test_twenty_videos_of_mixed_codecs_and_sizes_export_every_crop_right(tmp_path):
    folder, labels, frames = tmp_path / "footage", tmp_path / "labels", [0, 7, 31, 64, 119]
    folder.mkdir()
    labels.mkdir()
    sizes = {
        Path(shutil.copy(video, folder)): numbered.frame_size(video)
        for video in numbered.VIDEOS
        if video.stem not in SAME_CODEC
    }
    for name, codec, size in [
        ("wide.avi", "mpeg4", (960, 360)),
        ("tall.mkv", "mpeg4", (640, 720)),
        ("mid.ts", "mpeg2video", (704, 400)),
    ]:
        picture = lambda n, size=size: numbered.draw(n, *size)  # noqa: E731
        options = {"qmax": "3"}
        sizes[encode(folder / name, codec, "yuv420p", frames=32, size=size, options=options, picture=picture)] = size
    expected = set()
    for video, (width, height) in sizes.items():
        for frame in frames if height * width <= 640 * 360 else frames[:3]:
            x1, y1, x2, y2 = numbered.tag_box(frame)
            box = (x1 + x2) / 2 / width, (y1 + y2) / 2 / height, (x2 - x1) / width, (y2 - y1) / height
            (labels / f"{video.stem}_{frame + 1}.txt").write_text("0 {:g} {:g} {:g} {:g}".format(*box))
            expected.add((video.name, frame))

    with cropdeck.open(folder, labels) as project:
        assert len(project.videos) == 20
        assert len(project.videos.groupby(["width", "height"])) == 5
        report = project.export(tmp_path / "out", size="native", pad=0, format="png")
    manifest = pd.read_csv(report.out / "manifest.csv")
    shown = [numbered.read_tag(cv2.imread(report.out / path)) for path in manifest["path"]]
    assert shown == manifest["frame"].tolist()
    assert sorted(zip(manifest["video"], shown, strict=True)) == sorted(expected)


def test_the_list_shows_size_length_boxes_and_edits(both, footage):
    both.edit.reject(both.boxes.index[-1])
    columns = ["name", "width", "height", "frames", "fps", "boxes", "edits"]
    assert both.videos[columns].to_numpy().tolist() == [["a.avi", 64, 48, 4, 30, 2, 0], ["b.avi", 96, 64, 9, 30, 2, 1]]
    assert both.videos["duration_s"].tolist() == pytest.approx([4 / 30, 9 / 30])
    assert both.boxes.groupby("video")["x2"].first().tolist() == [48, 72]
    assert both.path == footage / "project.cropdeck"


def test_a_bad_video_is_reported_and_the_rest_go_on(footage):
    (footage / "aa.mp4").write_bytes(b"not a video" * 99)
    with cropdeck.open(footage, whole_frames=True) as project:
        assert project.videos["name"].tolist() == ["a.avi", "b.avi"]
        assert said(project, "Warning: Skipped", "aa.mp4", "not a video")


def test_reopening_takes_new_videos_and_keeps_edits_and_the_stride(footage):
    labels = footage.parent / "labels"
    with cropdeck.open(footage, labels, vid_stride=2) as project:
        project.edit.relabel(0, "dog")
        before = project.boxes
    small_video(footage / "0_new.avi", 5)
    write_yolo(labels, "0_new", [0, 1])
    with cropdeck.open(footage, labels) as project:
        assert project.videos["name"].tolist() == ["a.avi", "b.avi", "0_new.avi"]
        assert project.boxes.loc[before.index].equals(before)
        assert project.boxes.query("video == 2")["frame"].tolist() == [1, 3]


def test_unchanged_videos_and_labels_are_not_read_again(footage, monkeypatch):
    labels = footage.parent / "labels"
    small_video(footage / "without_labels.avi", 2)
    cropdeck.open(footage, labels).close()
    (labels / "a_1.txt").write_text((labels / "a_1.txt").read_text() + "\n")
    cropdeck.open(footage, labels).close()
    monkeypatch.delattr(label_sources, "read_labels_for")
    monkeypatch.delattr("cropdeck.project.catalog.fingerprint")
    before = (footage / "project.cropdeck").read_bytes()
    with cropdeck.open(footage, labels) as project:
        assert len(project.boxes) == 5
    assert project.path.read_bytes() == before


def test_other_labels_for_an_edited_video_are_refused(both, footage):
    both.edit.relabel(0, "dog")
    write_yolo(footage.parent / "labels", "a", [1, 1, 1])
    with pytest.raises(DifferentLabelsError, match=r"for a\.avi"):
        cropdeck.open(footage, footage.parent / "labels")
    assert both.videos["boxes"].tolist() == [2, 3]


def test_the_number_of_transactions_does_not_grow_with_the_videos(tmp_path):
    revisions = []
    for count in (3, 30):
        video = small_video(tmp_path / f"{count}/0.avi", 2)
        for number in range(1, count):
            shutil.copy(video, video.with_stem(str(number)))
        with cropdeck.open(video.parent, whole_frames=True) as project:
            assert project.videos["name"].tolist() == [f"{number}.avi" for number in range(count)]
            assert project.catalog.entries() is project.catalog.entries()
            revisions.append(project.store.revision)
    assert revisions[0] == revisions[1]


def test_equal_names_stay_apart(tmp_path):
    first, second, third = (small_video(tmp_path / f"cam{n}/clip.avi", n) for n in (2, 3, 4))
    with cropdeck.open([first, second]) as project:
        project.add([third, first])
        assert project.videos["name"].tolist() == ["cam2/clip.avi", "cam3/clip.avi", "cam4/clip.avi"]
    with cropdeck.open([second, first]) as again:
        assert again.path == project.path


def test_class_ids_are_reconciled_by_name(footage, tmp_path):
    with cropdeck.open(footage / "a.avi", write_yolo(tmp_path / "x/one", "a", [0, 1], ["cat", "dog"])) as project:
        project.edit.rename_class("dog", "hound")
        project.add(footage / "b.avi", write_yolo(tmp_path / "x/two", "b", [0, 1, 2], ["bird", "cat", "dog"]))
        assert project.boxes["class_name"].tolist() == ["cat", "hound", "bird", "cat", "hound"]
        assert said(project, "Class 1 (cat)", "class 0 (cat)")
        project.undo()
        assert project.class_names == {0: "cat", 1: "hound"}


@pytest.mark.parametrize("names", [(["cat"], None), (None, ["cat"])])
def test_a_class_without_a_name_is_not_mixed_with_a_named_one(footage, tmp_path, names):
    with cropdeck.open(footage / "a.avi", write_yolo(tmp_path / "x/one", "a", [0], names[0])) as project:
        project.add(footage / "b.avi", write_yolo(tmp_path / "x/two", "b", [0], names[1]))
        assert project.boxes["class_id"].tolist() == [0, 1]
        assert project.boxes["class_name"].notna().tolist() == [bool(one) for one in names]
        assert said(project, "Class 0", "class 1")


def test_a_new_videos_classes_leave_the_edited_videos_alone(footage, tmp_path):
    write_yolo(tmp_path / "runs/a", "a", [0], ["cat"])
    write_yolo(tmp_path / "runs/b", "b", [0], ["dog"])
    with cropdeck.open(footage, tmp_path / "runs") as project:
        project.edit.move(1, (1, 2, 30, 40))
    small_video(footage / "c.avi", 2)
    write_yolo(tmp_path / "runs/c", "c", [0, 2], ["dog", "fox", "owl"])
    with cropdeck.open(footage, tmp_path / "runs") as project:
        assert project.boxes["class_name"].tolist() == ["cat", "dog", "dog", "owl"]
        assert project.boxes.loc[1, "x2"] == 30


def test_a_moved_video_is_found_again_in_its_folder(both, footage):
    (footage / "sub").mkdir()
    (footage / "a.avi").rename(footage / "sub/renamed.avi")
    (footage / "b.avi").rename(footage / "a.avi")
    with cropdeck.open(footage) as project:
        assert project.videos["problem"].isna().tolist() == [True, True]
        assert project.videos["name"].tolist() == ["sub/renamed.avi", "a.avi"]
        assert [project.catalog.video(n).frame_count for n in (0, 1)] == [4, 9]
        assert project.boxes.equals(both.boxes)


def test_relink_takes_only_the_same_content(both, footage, tmp_path):
    small_video(tmp_path / "disk/other.avi", 5)
    (footage / "a.avi").rename(tmp_path / "disk/z.avi")
    assert "is missing" in both.videos["problem"][0]
    with pytest.raises(CropdeckError, match="does not have the content"):
        both.relink("a.avi", tmp_path / "disk/other.avi")
    both.relink("a.avi", tmp_path / "disk")
    assert both.catalog.problem(0) is None
    assert both.catalog.video(0).path == tmp_path / "disk/z.avi"


def test_a_changed_video_does_not_block_the_others(both, footage, tmp_path):
    small_video(footage / "a.avi", 7)
    for source in (footage, both.path):
        with cropdeck.open(source, tmp_path / "labels") as project:
            assert said(project, "Warning", "a.avi is not the video")
            assert project.videos["boxes"].tolist() == [2, 3]
            report = project.export(tmp_path / "out", size=16)
        assert report.crops == 3
        assert "Skipped a.avi" in report.warnings[0]


def test_all_videos_are_renumbered_in_one_step(both):
    assert renumber(both.store, None, {"frame_offset": 1})
    assert both.boxes["frame"].tolist() == [1, 2, 1, 2, 3]
    both.undo()
    assert both.boxes["frame"].tolist() == [0, 1, 0, 1, 2]


def test_edits_go_on_while_an_export_opens_its_videos(both, tmp_path, monkeypatch):
    open_video = Catalog.video

    def edit_then_open(catalog, video_id):
        editor = threading.Thread(target=both.edit.reject, args=[video_id])
        editor.start()
        editor.join(10)
        assert not editor.is_alive()
        return open_video(catalog, video_id)

    monkeypatch.setattr(Catalog, "video", edit_then_open)
    assert both.export(tmp_path / "out", size=16).crops == 5
    assert len(both.boxes) == 3


def test_written_labels_come_back_on_the_same_videos(both, footage, tmp_path):
    both.edit.move(0, (1, 2, 30, 40))
    out = tmp_path / "corrected.csv"
    assert both.export_labels(out, to="csv") == []
    with open_for_reading(footage, out, project=tmp_path / "none.cropdeck") as again:
        columns = ["video", "frame", "class_name", "x1", "y2"]
        assert again.boxes[columns].to_numpy().tolist() == both.boxes[columns].to_numpy().tolist()
    with pytest.raises(CropdeckError, match="overwritten"):
        both.export_labels(footage / "a.avi", to="csv")


def test_labels_may_be_a_table_in_memory(footage):
    table = pd.DataFrame({"video": ["b.avi"], "frame": [0], "x1": [2], "y1": [3], "x2": [20], "y2": [30]})
    with cropdeck.open(footage, table) as project:
        assert project.boxes[["video", "frame", "x2"]].to_numpy().tolist() == [[1, 0, 20]]


def test_nothing_is_read_outside_the_allowed_folders(footage, tmp_path):
    outside = small_video(tmp_path / "private/secret.avi", 3)
    (footage / "link.avi").symlink_to(outside)
    (footage / "list.txt").write_text(f"a.avi 0\n{outside} 0\n")
    (write_yolo(footage / "labels", "a", [0]) / "b_1.txt").symlink_to(tmp_path / "labels/b_1.txt")

    def allows(path):
        return path.resolve().is_relative_to(footage)

    for source, names in [(footage, ["a.avi", "b.avi"]), (footage / "list.txt", ["a.avi"])]:
        with confined_to(allows), cropdeck.open(source) as project:
            assert [Path(name).name for name in project.videos["name"]] == names
            assert said(project, "outside the folders")
    cropdeck.open(outside, project=footage / "far.cropdeck").close()
    with confined_to(allows), cropdeck.open(footage / "far.cropdeck") as project:
        assert "outside the folders" in project.videos["problem"][0]
    for arguments in [
        (outside,),
        (footage, footage / "labels"),
        (footage, tmp_path / "labels"),
    ]:
        with pytest.raises(CropdeckError, match="outside the folders"), confined_to(allows):
            cropdeck.open(*arguments)
