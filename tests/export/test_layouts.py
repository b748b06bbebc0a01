"""The programs that train on an export read it, and find the right pictures under the right labels."""

import dataclasses
import json
import tarfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

from cropdeck.errors import CropdeckError
from support import numbered
from support.datasets import NAMES, read_with_dali, tracked_tags

FOLDERS = sorted(NAMES.values())


def shown(data):
    return numbered.read_tag(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR))


def wanted(out, split):
    """Each frame of the split with its label, by the manifest."""
    rows = pd.read_csv(out / "manifest.csv").query("split == @split")
    assert len(rows)
    return sorted(zip(rows["frame"], rows["class_name"].map(FOLDERS.index), strict=True))


@pytest.mark.dali
def test_dalis_file_reader_reads_class_folders_under_splits(export, out):
    from nvidia.dali import fn

    report = export(tracked_tags(), names=NAMES, split="66/34")
    assert {path.name for path in out.iterdir() if path.is_dir()} == {"train", "val"}
    assert report.crops_by_split == {"train": 80, "val": 40}
    for split in ("train", "val"):
        read = read_with_dali(lambda split=split: fn.readers.file(file_root=str(out / split), name="reader"))
        assert sorted((shown(data), label.item()) for data, label in read) == wanted(out, split)


@pytest.mark.gpu
@pytest.mark.parametrize("split", [None, "66/34"])
def test_image_folder_reads_class_folders(export, out, split):
    datasets = pytest.importorskip("torchvision.datasets")
    export(tracked_tags(), names=NAMES, split=split, format="jpg")
    folder = datasets.ImageFolder(out / "val" if split else out)
    read = sorted((numbered.read_tag(np.asarray(image)), label) for image, label in folder)
    assert folder.classes == FOLDERS
    assert read == (wanted(out, "val") if split else [(frame, 1 - frame // 20 % 2) for frame in range(120)])


def test_each_track_of_each_video_has_a_folder(export, tags, video, out):
    boxes = tags([1, 2, 3, 4, 5], track=[7, 7, 7, 12345, -1]).assign(video=[0, 0, 1, 1, 1])
    report = export(boxes, videos={0: video, 1: video}, layout="tracks")
    found = {path.relative_to(out).as_posix(): shown(path.read_bytes()) for path in out.glob("*/*")}
    assert found == {
        "h264_track0007/h264_000001_0.png": 1,
        "h264_track0007/h264_000002_1.png": 2,
        "h264_1_track0007/h264_000003_2.png": 3,
        "h264_1_track12345/h264_000004_3.png": 4,
    }
    assert report.dropped == {"no track": 1}
    with pytest.raises(CropdeckError, match="need tracks"):
        export(tags([1]), layout="tracks")


@pytest.fixture
def shards(export, video, out):
    """The training shards, from a video whose name would break a key."""
    videos = {0: dataclasses.replace(video, stem="é my.clip " * 20)}
    export(tracked_tags(), videos=videos, names=NAMES, split="66/34", layout="webdataset", shard_size=30)
    return [str(path) for path in sorted(out.glob("train-*.tar"))]


def test_the_webdataset_package_reads_shuffled_shards(shards, out):
    webdataset = pytest.importorskip("webdataset")
    samples = list(webdataset.WebDataset(shards, shardshuffle=False).decode("rgb8"))
    frames = [numbered.read_tag(sample["png"]) for sample in samples]
    assert sorted(zip(frames, (sample["cls"] for sample in samples), strict=True)) == wanted(out, "train")
    assert (out / "labels.txt").read_text().splitlines() == FOLDERS
    assert len({frame // 20 for frame in frames[:20]}) == 4

    rows = pd.read_csv(out / "manifest.csv").set_index("key")
    assert rows.query("split == 'train'")["path"].value_counts().tolist() == [27, 27, 26]
    for frame, sample in zip(frames, samples, strict=True):
        row = rows.loc[sample["__key__"]]
        assert sample["json"]["frame"] == row["frame"] == frame
        assert sample["json"]["crop_pos_x"] == pytest.approx(row["crop_pos_x"], abs=1e-9)
        assert str(out / row["path"]) == sample["__url__"]


@pytest.mark.dali
def test_dalis_webdataset_reader_takes_the_indexes(shards, out):
    from nvidia.dali import fn

    indexes = [path.removesuffix("tar") + "idx" for path in shards]
    read = read_with_dali(
        lambda: fn.readers.webdataset(
            paths=shards,
            index_paths=indexes,
            ext=["png", "cls", "json"],
            missing_component_behavior="error",
            name="reader",
        )
    )
    assert sorted((shown(image), int(bytes(label))) for image, label, _ in read) == wanted(out, "train")
    assert all(json.loads(bytes(facts))["frame"] == shown(image) for image, _, facts in read)


def test_a_shards_headers_are_those_of_tarfile(shards):
    with Path(shards[0]).open("rb") as file, tarfile.open(shards[0]) as tar:
        for member in tar:
            own = tarfile.TarInfo(member.name)
            own.size = member.size
            file.seek(member.offset)
            assert file.read(512) == own.tobuf(tarfile.USTAR_FORMAT)
