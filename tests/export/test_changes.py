"""Exporting again never undoes, unasked, what people did to a dataset."""

import os
import shutil
import threading

import pytest

from cropdeck._util.paths import EXPORT_MARKER
from cropdeck.errors import CropdeckError
from support.datasets import contents, export_tags

YOLO = {"layout": "yolo", "split_seconds": 0.2, "every_nth": 4}
SPLIT = {"split": "60/40"}


def edit(path):
    """Its size and its time stay."""
    before, data = path.stat(), path.read_bytes()
    path.write_bytes(bytes([data[0] ^ 1]) + data[1:])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    return path


def move(path, folder, name=None):
    (folder := path.parent.parent / folder).mkdir(exist_ok=True)
    return path.rename(folder / (name or path.name))


def delete(path):
    path.unlink()
    return path


CORRECTIONS = {
    "moved": ({}, "other/*", lambda path: move(path, "tag one"), "moved"),
    "moved to a new class": (SPLIT, "train/other/*", lambda path: move(path, "third"), "moved"),
    "moved and renamed": (SPLIT, "train/other/*", lambda path: move(path, "tag one", "sure.jpg"), "moved"),
    "moved and edited": ({}, "other/*", lambda path: edit(move(path, "tag one")), "moved"),
    "copied": ({}, "other/*", lambda path: shutil.copy(path, path.parents[1] / "tag one"), "moved or copied"),
    "deleted": ({}, "other/*", delete, "deleted"),
    "crop": ({}, "other/*", edit, "edited"),
    "manifest": ({}, "manifest.csv", edit, "edited"),
    "label": (YOLO, "labels/train/*", edit, "edited"),
    "label moved": (YOLO, "labels/train/*", lambda path: move(path, "val"), "moved"),
    "shard": ({"layout": "webdataset"}, "*.tar", edit, "edited"),
    "list": ({"clip_length": 8}, "clips.txt", edit, "edited"),
}


@pytest.mark.parametrize("kind", CORRECTIONS)
def test_a_correction_is_refused_by_name_until_it_is_overwritten(out, kind):
    settings, pattern, correct, said = CORRECTIONS[kind]
    export_tags(out, settings)
    written = contents(out)
    name = os.path.relpath(correct(min(out.glob(pattern))), out).replace(os.sep, "/")
    corrected = contents(out)
    with pytest.raises(CropdeckError, match=rf"{out.name}: 1 file {said}.* \({name}\)\. .*--overwrite"):
        export_tags(out, settings)
    assert contents(out) == corrected
    export_tags(out, settings | {"overwrite": True})
    assert contents(out) == written


def test_a_copy_of_the_dataset_and_a_trainers_files_are_no_changes(out, tmp_path):
    export_tags(out, YOLO)
    copy = shutil.copytree(out, tmp_path / "copy", copy_function=shutil.copy)
    (copy / "labels/train.cache").write_text("Ultralytics'")
    predicted = shutil.copytree(copy / "images/val", copy / "runs/predict")
    before = contents(predicted)
    export_tags(copy, YOLO)
    for name in ("images", "labels"):
        shutil.rmtree(copy / name)
    assert export_tags(copy, YOLO).crops == 10
    assert contents(predicted) == before


def test_a_crop_that_was_moved_in_an_unfinished_export_stops_a_resume(out):
    cancel = threading.Event()
    export_tags(out, {}, cancel=cancel, progress=lambda progress: progress.done and cancel.set())
    (out / "manifest.csv").unlink(missing_ok=True)
    moved = move(min(out.glob("tag one/*")), "other")
    with pytest.raises(CropdeckError, match=f"other/{moved.name}"):
        export_tags(out, {"resume": True})
    export_tags(out, {"resume": True, "overwrite": True})
    assert [path.parent.name for path in out.glob(f"*/{moved.name}")] == ["tag one"]


def test_a_dataset_from_before_checksums_is_judged_by_its_times(out):
    for _ in range(2):
        export_tags(out, YOLO)
        (marker := out / EXPORT_MARKER).write_text(marker.read_text().partition("# As written")[0])
    label = min(out.glob("labels/val/*"))
    os.utime(label, (later := label.stat().st_mtime + 30, later))
    with pytest.raises(CropdeckError, match=rf"1 file edited \(labels/val/{label.name}\)"):
        export_tags(out, YOLO)
