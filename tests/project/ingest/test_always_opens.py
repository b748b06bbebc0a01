"""A project opens whatever has happened to its videos, and says what is true now."""

import json
import os
import shutil
import sys

import pandas as pd
import pytest

import cropdeck
from cropdeck import CropdeckError
from cropdeck._util.access import confined_to
from cropdeck.project import open_for_reading, open_sample, open_without_project, recent_projects
from cropdeck.project.ingest.notices import video_notices
from cropdeck.project.locations import sample_folder
from cropdeck.project.storage.database import ProjectFile
from support.footage import encode
from support.sources import said, small_video, write_yolo


def test_a_recording_that_grew_keeps_its_boxes(tmp_path):
    whole = encode(tmp_path / "whole.ts", "mpeg2video", "yuv420p", frames=60, size=(64, 48)).read_bytes()
    (video := tmp_path / "live.ts").write_bytes(whole[: len(whole) // 376 * 188])
    with cropdeck.open(video, write_yolo(tmp_path / "labels", "live", [0, 0])) as project:
        project.edit.move(0, (1, 2, 30, 40))
        boxes, frames = project.boxes, project.videos["frames"][0]
        video.write_bytes(whole)
        assert project.export(tmp_path / "out", size=16).crops == 2
    with cropdeck.open(project.path) as again:
        assert frames < again.videos["frames"][0] == 60
        assert again.boxes.equals(boxes)
        assert said(again, "has grown")


@pytest.mark.parametrize("kind", ["video", "folder", "images"])
def test_boxes_come_back_when_the_source_has_gone(tmp_path, kind):
    video = small_video(tmp_path / "in/a.avi")
    source = video if kind == "video" else video.parent
    if kind == "images":
        video.unlink()
        with cropdeck.open(small_video(tmp_path / "a.avi"), whole_frames=True) as cut:
            cut.export(tmp_path / "out", size=16)
        for crop in (tmp_path / "out").glob("*/*.jpg"):
            shutil.copy(crop, source)
    cropdeck.open(source, whole_frames=True).close()
    for file in [*video.parent.glob("*.avi"), *video.parent.glob("*.jpg")]:
        file.unlink()
    with cropdeck.open(source) as project:
        assert project.videos["problem"].notna().all()
        project.export_labels(tmp_path / "boxes.csv", to="csv")
    assert len(pd.read_csv(tmp_path / "boxes.csv")) == 6
    with pytest.raises(CropdeckError, match="does not exist"):
        cropdeck.open(tmp_path / "typo.avi", project=project.path)


def test_the_sample_opens_after_it_was_edited_with_other_labels(tmp_path):
    with cropdeck.open(sample_folder() / "walkers.mp4", write_yolo(tmp_path / "x", "walkers", [0, 0])) as project:
        project.edit.reject(0)
    with open_sample() as again:
        assert len(again.boxes) == 1


def test_unknown_fields_are_kept_and_ignored(project, sample):
    with project.store.step("A later version", undoable=False) as step:
        step.documents["videos"] = [project.store.document("videos")[0] | {"camera": 3}]
        step.documents["labels/0"] = project.store.document("labels/0") | {"run": 4}
        step.documents["open_options"] = {"min_depth": 5}
    with cropdeck.open(sample / "walkers.mp4", sample / "labels", frame_offset=1, min_width=9) as again:
        document = again.store.document
        kept = document("videos")[0]["camera"], document("labels/0")["run"], document("open_options")["min_depth"]
    assert kept == (3, 4, 5)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf8_or_very_long_work(tmp_path):
    folder, stem = tmp_path / os.fsdecode(b"d\xe9j\xe0"), os.fsdecode(b"caf\xe9")
    (folder / stem).mkdir(parents=True)
    odd = small_video(tmp_path / "a.avi", 2).rename(folder / stem / f"{stem}.avi")
    long = small_video(tmp_path / "b.avi", 3).rename(folder / ("é" * 123 + ".avi"))
    labels = write_yolo(tmp_path / f"{stem}-labels", stem, [0])
    for number, (source, given, crops) in enumerate([(folder, None, 5), (odd, labels, 1), (long, None, 3)]):
        cropdeck.open(source, given, whole_frames=True).close()
        with cropdeck.open(source, whole_frames=True) as project:
            shown = [project.videos["name"].tolist(), project.class_names, project.notices]
            shown.append(video_notices(project.store, project.catalog, 0))
            json.dumps(shown, ensure_ascii=False).encode()
            assert project.export(tmp_path / f"out{number}", size=16).crops == crops
            for to in ("csv", "yolo", "coco", "mot"):
                project.export_labels(tmp_path / f"{to}{number}", to=to)
            with open_without_project(source, tmp_path / f"csv{number}") as back:
                assert len(back.boxes) == crops
            project.remove(project.videos["name"][0])
    json.dumps([recent.name for recent in recent_projects()], ensure_ascii=False).encode()


def test_a_video_outside_the_allowed_folders_is_only_itself_out_of_reach(tmp_path):
    small_video(tmp_path / "in/b.avi", 3)
    with cropdeck.open(small_video(tmp_path / "in/a.avi").parent, whole_frames=True) as project:
        moved = (tmp_path / "in/a.avi").rename(tmp_path / "a.avi")
        assert said(project, "Warning", "is missing")
        project.relink(0, moved)
        assert not said(project, "is missing")
        project.catalog.video(0)
        with confined_to(lambda path: path.is_relative_to(tmp_path / "in")), cropdeck.open(moved.parent / "in") as page:
            assert page.videos["problem"].notna().tolist() == [True, False]
            for catalog in (page.catalog, project.catalog):
                with pytest.raises(CropdeckError, match="outside the folders"):
                    catalog.video(0)


def test_edits_in_another_project_are_pointed_out(tmp_path, monkeypatch):
    video = small_video(tmp_path / "in/sub/a.avi")

    def others(source):
        monkeypatch.setenv("CROPDECK_DATA_DIR", str(tmp_path / "no recent projects" / source.name))
        with open_for_reading(source) as opened:
            return [notice.project for notice in opened.notices if notice.code == "edits_elsewhere"]

    with cropdeck.open(tmp_path / "in", whole_frames=True) as folders, cropdeck.open(video, whole_frames=True) as own:
        (video.parent / "damaged.cropdeck").write_text("nothing")
        assert others(video) == others(tmp_path / "in") == []
        folders.edit.reject(0)
        assert (others(video), others(tmp_path / "in")) == ([folders.path], [])
        own.edit.reject(0)
        assert others(tmp_path / "in") == [own.path]
        assert others(video.rename(video.with_stem("renamed"))) == [own.path, folders.path]


def test_of_two_that_create_a_project_at_once_both_work_in_the_first(tmp_path, monkeypatch):
    video, save = small_video(tmp_path / "a.avi"), ProjectFile.save_as_new

    def save_second(file, path):
        monkeypatch.setattr(ProjectFile, "save_as_new", save)
        cropdeck.open(video, write_yolo(tmp_path / "first", "a", [0, 0])).close()
        save(file, path)

    monkeypatch.setattr(ProjectFile, "save_as_new", save_second)
    with cropdeck.open(video, write_yolo(tmp_path / "second", "a", [1, 1, 1])) as second:
        assert second.boxes["class_id"].tolist() == [0, 0]
        second.edit.reject(0)
    with cropdeck.open(video) as first:
        assert first.boxes.index.tolist() == [1]


def test_recent_projects_are_those_opened_for_editing(tmp_path):
    first, second, third = (small_video(tmp_path / f"{name}.avi") for name in "abc")
    for video in (first, second, first):
        cropdeck.open(video).close()
    open_for_reading(third).close()
    assert [recent.name for recent in recent_projects()] == ["a.avi", "b.avi"]
    recent_projects()[0].path.unlink()
    assert [recent.path for recent in recent_projects()] == [tmp_path / "b.avi.cropdeck"]
