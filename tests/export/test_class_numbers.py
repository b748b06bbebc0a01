"""Loaders that number a side's classes by its folders give each class one number on every side."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cropdeck.export.zip import zip_chunks
from support.datasets import read_with_dali, tracked_tags

NAMES = {0: "Zebra", 1: "ant", 2: "émeu"}
SIDES = ("train", "val", "test")


def with_dali(root):
    from nvidia.dali import fn

    def reader():
        files, labels = fn.readers.file(file_root=str(root), name="reader")
        return fn.get_property(files, key="source_info"), labels

    return {(Path(bytes(path).decode()).parent.name, label.item()) for path, label in read_with_dali(reader)}


def with_image_folder(root):
    from torchvision.datasets import ImageFolder

    return {(Path(path).parent.name, label) for path, label in ImageFolder(root, allow_empty=True).samples}


@pytest.fixture
def boxes():
    """The classes that sort first have one track and two, so val lacks one of them and test both."""
    boxes = tracked_tags(range(24), 2)
    boxes["class_id"] = np.select([boxes["track"] < 1, boxes["track"] < 3], [0, 1], 2)
    return boxes.assign(attr_kind=pd.Categorical(boxes["class_id"].map(NAMES)))


@pytest.mark.parametrize("label_by", [None, "kind"])
@pytest.mark.parametrize(
    "read", [pytest.param(with_dali, marks=pytest.mark.dali), pytest.param(with_image_folder, marks=pytest.mark.model)]
)
def test_a_class_has_one_number_on_every_side(export, boxes, out, tmp_path, read, label_by):
    def numbers(root):
        return sorted(set().union(*(read(root / side) for side in SIDES)))

    settings = {"names": NAMES, "split": "50/25/25", "label_by": label_by}
    report = export(boxes, **settings)
    assert sum("allow_empty=True" in warning for warning in report.warnings) == 1
    assert numbers(out) == [("Zebra", 0), ("ant", 1), ("émeu", 2)]
    zipfile.ZipFile(io.BytesIO(b"".join(zip_chunks(out)))).extractall(tmp_path / "unzipped")
    assert numbers(tmp_path / "unzipped") == numbers(out)

    export(boxes[boxes["class_id"] > 0], **settings)
    assert numbers(out) == [("ant", 0), ("émeu", 1)]
    (out / "val/.ipynb_checkpoints").mkdir()
    export(boxes, **settings)
    assert [name for name, _ in numbers(out)] == list(NAMES.values())


@pytest.mark.parametrize("form", [{}, {"clip_length": 2}, {"label_by": "identity"}], ids=str)
def test_empty_folders_go_with_their_export(export, boxes, out, form):
    export(boxes, names=NAMES, split="50/25/25", **form)
    assert len({frozenset(path.name for path in (out / side).iterdir()) for side in SIDES}) == 1
    assert export(boxes, names=NAMES).warnings == []
    assert {path.name for path in out.iterdir() if path.is_dir()} == set(NAMES.values())


def test_identities_as_labels_are_shared_out(export, boxes):
    assert export(boxes, label_by="identity", split="50/25/25").crops_by_split == {"train": 12, "val": 6, "test": 6}
