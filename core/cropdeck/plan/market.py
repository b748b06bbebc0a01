"""A re-identification dataset in the form of Market-1501: who trains, who is looked for, and from which camera."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.wording import counted
from cropdeck.boxes.groups import group_numbers
from cropdeck.errors import CropdeckError
from cropdeck.plan.settings import ExportSettings
from cropdeck.plan.splits.assign import assign_splits
from cropdeck.plan.splits.earlier import EarlierSplit
from cropdeck.video import Video

TRAIN, QUERY, GALLERY = "bounding_box_train", "query", "bounding_box_test"
# torchreid asserts the first two, and ranks this many of the gallery for each query.
MAX_CAMERAS, MAX_PERSON_ID, _RANKS = 6, 1501, 50
_DISTRACTOR = 0
_KINDS = {0: "identity that is seen once", 1: "identity that is seen twice"}


class Market(NamedTuple):
    """`splits`, `paths` and `persons` have a value for each box. A file's name starts with its person."""

    splits: "pd.Series[str]"
    paths: list[str]
    persons: Ints
    notes: list[str]
    warnings: list[str]


def arrange_market(
    boxes: pd.DataFrame,
    videos: Mapping[int, Video],
    settings: ExportSettings,
    earlier: EarlierSplit | None,
    alike: Ints | None,
) -> Market:
    """Give each box its side, folder and name. `boxes` are tracked, and in order of video and frame."""
    table = boxes[["identity", "video", "track", "frame"]].reset_index(drop=True)
    table["sequence"] = group_numbers(table["video"].to_numpy()) + 1
    table["camera"] = _cameras(table)
    can_match = table.groupby("identity")["camera"].transform("nunique") > 1
    assert settings.split is not None
    shares = replace(settings, split=(settings.split[0], 0, sum(settings.split[1:])))
    # Splitting by kind gives the test side its share of the few identities that can be queries.
    sides, warnings = assign_splits(
        boxes.assign(class_id=can_match.to_numpy(np.int64)),
        videos,
        _KINDS,
        shares,
        earlier=earlier,
        alike=alike,
    )
    trains = (sides == "train").to_numpy(np.bool_)
    tests, distracts = ~trains & can_match, ~trains & ~can_match

    def identities(rows: "pd.Series[bool] | np.ndarray") -> int:
        return table["identity"][rows].nunique()

    if not (tests.any() and trains.any()):
        raise CropdeckError(
            f"This set cannot be evaluated: it has {identities(trains):,} identities to train on and "
            f"{identities(tests):,} to look for. A query needs a match from another video or pass, and "
            f"{identities(can_match):,} of its {table['identity'].nunique():,} identities have one. "
            "Join more tracks as the same object, and give both sides a share of the split. "
            "To train without evaluating, use the classes layout and label by identity."
        )
    table["person"] = _DISTRACTOR
    table.loc[~distracts, "person"] = group_numbers(table["identity"][~distracts].to_numpy()) + 1
    table["folder"] = np.where(trains, TRAIN, GALLERY)
    table.loc[queries := _queries(table[tests]), "folder"] = QUERY
    table["number"] = table.groupby(["person", "video", "frame"]).cumcount()
    parts = (table[name].tolist() for name in ("folder", "person", "camera", "sequence", "frame", "number"))
    notes = [
        f"Identities: {identities(trains):,} for training, {identities(tests):,} in the query and the gallery "
        f"({counted(len(queries), 'query crop')})"
        + (f", and {identities(distracts):,} as distractors." if distracts.any() else "."),
        "A camera is a video, or a pass for an identity that is in one video only.",
    ]
    if once := identities(~can_match):
        notes.append(
            f"Identities that are seen only once cannot be looked for. Of {once:,}, {once - identities(distracts):,} "
            "went to training, and the rest into the gallery as 0000."
        )
    return Market(
        splits=sides.where(trains, "test"),
        paths=list(map("{}/{:04}_c{}s{}_{:06}_{:02}.jpg".format, *parts)),
        persons=table["person"].to_numpy(),
        notes=notes,
        warnings=[*warnings, *_past_torchreids_limits(table)],
    )


def _cameras(table: pd.DataFrame) -> "pd.Series[int]":
    """Each row's camera, from 1. An identity's first six videos or passes all get different ones."""
    several = table.groupby("identity")["video"].transform("nunique") > 1
    view = table["video"].where(several, table["track"])
    place = view.groupby(table["identity"]).rank(method="dense").astype(np.int64) - 1
    first = table.groupby("identity")["sequence"].transform("min") - 1
    return table["sequence"].where(
        several & (table["sequence"].max() <= MAX_CAMERAS), (first + place) % MAX_CAMERAS + 1
    )


def _queries(tests: pd.DataFrame) -> "pd.Index[int]":
    """The middle crop of an identity from each camera. A camera's only crop stays in the gallery, as a match."""
    views = tests.groupby(["identity", "camera"])
    size = views["frame"].transform("size")
    # If every camera has only one crop of the identity, the first camera's is the query.
    must_give = (size.groupby(tests["identity"]).transform("max") == 1) & ~tests["identity"].duplicated()
    return tests.index[((size > 1) & (views.cumcount() == size // 2)) | must_give]


def _past_torchreids_limits(table: pd.DataFrame) -> list[str]:
    warnings, gallery = [], table[table["folder"] == GALLERY]
    if (people := table["person"].max()) > MAX_PERSON_ID:
        warnings.append(
            f"There are {people:,} identities, and torchreid's Market-1501 loader refuses more than {MAX_PERSON_ID:,}. "
            "Leave out short tracks, or export fewer videos."
        )
    ranked = len(gallery) - gallery[gallery["person"] != _DISTRACTOR].groupby(["person", "camera"]).size().max()
    if ranked < _RANKS:
        warnings.append(
            f"The gallery is small: a query is compared with as few as {counted(ranked, 'crop')}, and torchreid's "
            f"evaluation can fail with under {_RANKS}. Keep more crops, or give the test side a larger share."
        )
    return warnings
