import io
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from cropdeck._util.paths import EXPORT_MARKER
from cropdeck.errors import CropdeckError
from cropdeck.export.folder import claimed
from cropdeck.export.zip import zip_chunks
from cropdeck.plan.sample_names import CARD, CONTACT_SHEET

posix = pytest.mark.skipif(os.name != "posix", reason="needs links or resource limits")


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and not path.name.startswith(EXPORT_MARKER))
    return {path.relative_to(folder).as_posix() for path in found}


@pytest.mark.parametrize("name", ["notes.txt", "manifest.csv", EXPORT_MARKER])
def test_a_foreign_folder_is_refused_untouched(export, tags, out, name):
    out.mkdir()
    (out / name).write_text("mine")
    with pytest.raises(CropdeckError, match="did not write"):
        export(tags([1]))
    assert [(path.name, path.read_text()) for path in out.iterdir()] == [(name, "mine")]


def test_a_file_is_refused(export, tags, out):
    out.write_text("mine")
    with pytest.raises(CropdeckError, match="is a file"):
        export(tags([1]))


def test_a_new_export_removes_stale_crops_and_keeps_what_people_added(export, tags, video, out):
    out.mkdir()
    (out / ".DS_Store").touch()
    export(tags([1, 2, 3], class_id=[0, 1, 2]))
    (out / "class_1/mine.png").touch()
    (out / "notes.txt").touch()
    report = export(tags([9]), format="jpg")
    crop = f"tag/{video.path.stem}_000009_0.jpg"
    assert files(out) == {".DS_Store", "class_1/mine.png", "notes.txt", "manifest.csv", CARD, CONTACT_SHEET, crop}
    assert not (out / "class_2").exists()
    assert report.warnings == ["Kept 2 files that Cropdeck did not make, such as class_1/mine.png."]


def test_an_added_file_in_the_way_stops_the_export_before_anything_is_deleted(export, tags, video, out):
    export(tags([1]))
    (out / f"tag/{video.path.stem}_000002_0.png").write_text("mine")
    before = files(out)
    with pytest.raises(CropdeckError, match=r"000002_0\.png is in the way"):
        export(tags([2]))
    assert files(out) == before


@posix
def test_nothing_outside_the_folder_is_deleted_or_written(export, tags, out, tmp_path):
    export(tags([1]))
    moved = (out / "tag").rename(tmp_path / "moved")
    (out / "tag").symlink_to(moved)
    (moved / "mine.png").touch()
    with (out / EXPORT_MARKER).open("a") as marker:
        marker.write(f"../moved/mine.png\n{moved}/mine.png\n")
    before = files(moved)
    with pytest.raises(CropdeckError, match="tag is in the way"):
        export(tags([1]))
    export(tags([1]), names={0: "other"})
    assert files(moved) == before


def test_a_second_export_into_a_busy_folder_is_refused(export, tags):
    def export_again(_):
        with pytest.raises(CropdeckError, match="Another export"):
            export(tags([2]))

    assert export(tags([1]), progress=export_again).crops == 1


def test_a_killed_export_leaves_the_folder_free(export, tags, out):
    hold = (
        "import sys, pathlib\nfrom cropdeck.export.folder import claimed\n"
        "with claimed(pathlib.Path(sys.argv[1])): input('held\\n')"
    )
    with subprocess.Popen([sys.executable, "-c", hold, out], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with pytest.raises(CropdeckError, match="Another export"), claimed(out):
            pass
        other.kill()
    assert export(tags([1])).crops == 1


@posix
def test_a_failed_write_is_one_clear_message_and_leaves_no_manifest(export, tags, out):
    import resource

    export(tags([1]))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def stop_files_growing(progress):
        resource.setrlimit(resource.RLIMIT_FSIZE, (16, limits[1]))

    try:
        with pytest.raises(CropdeckError, match=r"Cannot write to .*: File too large. Choose another folder"):
            export(tags(), progress=stop_files_growing)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not (out / "manifest.csv").exists()
    assert export(tags([1])).warnings == []


@pytest.mark.parametrize(("number", "said"), [(28, "the disk is full"), (13, "permission is denied")])
def test_a_full_disk_and_a_locked_folder_are_named(export, tags, out, monkeypatch, number, said):
    def fail(_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(CropdeckError, match=said):
        export(tags([1]))
    assert files(out) == set()


@pytest.mark.parametrize(("call", "code"), [("unlink", 32), ("replace", 5)])
def test_a_file_that_is_open_on_windows_is_named(export, tags, out, monkeypatch, call, code):
    real = getattr(Path, call)

    def held(path, *arguments, **keywords):
        if (paths := [path, *arguments])[-1].name != "manifest.csv":
            return real(path, *arguments, **keywords)
        error = PermissionError(13, "Permission denied", str(path), None, *map(str, paths[1:] or [""]))
        error.winerror = code
        raise error

    export(tags([1]))
    before = files(out)
    monkeypatch.setattr(Path, call, held)
    with pytest.raises(CropdeckError, match=r"manifest\.csv is open in another program"):
        export(tags([2]))
    assert call == "replace" or files(out) == before


def test_an_added_card_or_shard_is_never_replaced(export, tags, out):
    export(tags([1]))
    for name in ("labels.txt", "shard-000000.tar"):
        (out / name).write_text("mine")
        with pytest.raises(CropdeckError, match=f"{name} is in the way"):
            export(tags([1]), layout="webdataset")
        export(tags([2]))
        assert (out / name).read_text() == "mine"
        (out / name).unlink()


def test_each_layout_clears_away_the_last(export, tags, out):
    boxes = tags(range(8), track=[1] * 4 + [2] * 4)
    for changes in ({"layout": "webdataset"}, {"clip_length": 2, "split": "50/50"}, {"layout": "tracks"}, {}):
        export(boxes, **changes)
    assert {path.name for path in out.iterdir() if path.name[0] != "."} == {"tag", "manifest.csv", CARD, CONTACT_SHEET}


@pytest.mark.parametrize("layout", ["classes", "webdataset"])
def test_the_zip_holds_the_dataset_and_nothing_else(export, tags, out, layout):
    export(tags([1, 2]), layout=layout)
    dataset = {name: (out / name).read_bytes() for name in files(out)}
    (out / "private.txt").touch()
    with zipfile.ZipFile(io.BytesIO(b"".join(zip_chunks(out)))) as zipped:
        assert {name: zipped.read(name) for name in zipped.namelist()} == dataset


def test_the_zip_needs_one_whole_export_from_start_to_end(export, tags, out):
    export(tags([1]))
    chunks = zip_chunks(out)
    export(tags([2]))
    with pytest.raises(CropdeckError, match="was replaced"):
        list(chunks)
    (out / "manifest.csv").unlink()
    with pytest.raises(CropdeckError, match="no finished export"):
        zip_chunks(out)
