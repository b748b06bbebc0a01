"""What an answer would change in the goal's dataset, and whether the next answers are worth a person's time."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck.boxes.groups import track_keys_of
from cropdeck.boxes.regions import Regions
from cropdeck.plan.goals import Goal
from cropdeck.plan.selection import select, surroundings
from cropdeck.plan.settings import ExportSettings
from cropdeck.plan.subjects import PASSED_OVER, in_subject
from cropdeck.project.catalog import Catalog
from cropdeck.project.review.pairs import goes_on, pairs_of
from cropdeck.project.saved.attributes import attributes_of
from cropdeck.project.saved.classes import class_names_of
from cropdeck.project.saved.filtering import visible_ids
from cropdeck.project.saved.regions import regions_of
from cropdeck.project.saved.settings import saved_goal, saved_settings
from cropdeck.project.saved.subjects import passed_over
from cropdeck.project.storage.records import BoxColumns
from cropdeck.project.storage.store import Store
from cropdeck.project.tables import copy_kept
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.repair.proposals.table import ADDING, ID_SWITCH, ODD_LABEL, SAME_OBJECT

# Questions are worth answering while the next ten put this share of the dataset right. A spot check of 200 samples can
# hardly see less. As a share, the rule asks for no more answers on long footage than on short.
NEXT_ANSWERS, WORTH_ANSWERING = 10, 0.01
# With fewer boxes, everything is searched and measured again after every edit.
LARGE_PROJECT = 40_000
# In a larger project, that waits until this share of the boxes has changed.
MAX_DRIFT = 0.05

# The share of a fix's crops that it puts right for each goal, where that is not all of them. A switch is taken to pass
# to an object with another label half of the time.
_ADDED = dict.fromkeys(ADDING, PARAMETERS.added_crop_worth)
_SHARES: dict[Goal, dict[str, float]] = {
    "classifier": {ID_SWITCH: 0.5, **_ADDED},
    "re-identification": {"class_flicker": 0, ODD_LABEL: 0, **_ADDED},
    "detector": {SAME_OBJECT: 0, ID_SWITCH: 0},
    "clips": _ADDED,
}


@dataclass(frozen=True, eq=False)
class Dataset:
    """What an export with the saved settings takes, as far as that can be told without pixels.

    The arrays go by box id. Their last item stands for the boxes that were made since.

    Attributes:
        size: How many boxes it takes.
        chance: How likely a box is to be taken.
        density: The share of a box's track that is taken.
    """

    revision: int
    goal: Goal | None
    settings: ExportSettings
    size: int
    chance: Floats
    density: Floats
    regions: Regions = field(default_factory=Regions)


class Outlook(NamedTuple):
    """The shares of the dataset that the next ten answers and all should put right, and how many are worth giving."""

    next_ten: float
    all_left: float
    worth_answering: int


def is_large_and_little_changed(columns: BoxColumns, changed: int) -> bool:
    """Whether a slow result may still stand, although this many boxes have changed since."""
    return len(columns) > LARGE_PROJECT and changed <= MAX_DRIFT * len(columns)


def dataset_of(store: Store, catalog: Catalog) -> Dataset:
    """What the goal's export would take now. Without a goal, that is every box that the filter shows."""
    with store.reading() as columns:
        revision, goal, settings = store.revision, saved_goal(store), saved_settings(store).resolved()
        last: Dataset | None = store.memo.get("dataset")
        regions = regions_of(store)
        is_same = last and (last.goal, last.settings, last.regions.by_video) == (goal, settings, regions.by_video)
        changed = len(columns.changed_since(last.revision)) if last else 0
        if last and is_same and (last.revision == revision or is_large_and_little_changed(columns, changed)):
            return last
        size, boxes = len(visible_ids(store)), None
        if goal and size:
            boxes = copy_kept(store)
            boxes[PASSED_OVER] = passed_over(store, boxes)
        chance, density = np.zeros((2, len(columns) + 1))
    if boxes is not None:
        tracks = track_keys_of(boxes)
        boxes = boxes.assign(track_number=tracks, doubt=0.0, **surroundings(boxes, settings))
        eligible = _eligible(store, catalog, boxes[~regions.hold(boxes)] if regions else boxes, settings)
        taken = select(eligible, settings).boxes
        of_all, of_eligible, of_taken = (
            np.bincount(some["track_number"], minlength=tracks.max() + 1) for some in (boxes, eligible, taken)
        )
        chance[eligible.index] = (of_taken / np.maximum(of_eligible, 1))[eligible["track_number"]]
        density[boxes.index], density[-1], size = (of_taken / of_all)[tracks], len(taken) / len(boxes), len(taken)
    store.memo["dataset"] = dataset = Dataset(revision, goal, settings, size, chance, density, regions)
    return dataset


def stakes_of(store: Store, catalog: Catalog, dataset: Dataset, table: pd.DataFrame) -> Floats:
    """How many of the dataset's crops a yes to each proposal would put right."""
    crops, settings, pairs = table["crops"].to_numpy(np.float64), dataset.settings, pairs_of(table)
    at, reasons = pd.factorize(table["reason"])
    is_join, is_switch, is_gap = (reasons.isin(some)[at] for some in ([SAME_OBJECT], [ID_SWITCH], ADDING))
    if dataset.goal is None:
        return np.asarray(crops * np.where(is_gap, PARAMETERS.added_crop_worth, 1))

    stakes = crops * dataset.density.take(np.where(is_join, table["smaller"], table["box"]), mode="clip")
    if len(rows := np.flatnonzero(~(is_join | is_switch | is_gap))):
        chances = dataset.chance.take(np.concatenate(table["boxes"].to_numpy()[rows]), mode="clip")
        stakes[rows] = np.bincount(np.arange(len(rows)).repeat(table["crops"].to_numpy()[rows]), chances)
    shares = _SHARES[dataset.goal] | ({"class_flicker": 0} if settings.label_by else {})
    stakes *= np.array([shares.get(reason, 1) for reason in reasons], np.float64)[at]
    if dataset.goal in ("classifier", "clips"):
        stakes[is_join] *= np.where(_labels_differ(store, settings, pairs[is_join]), 1, _leak_chance(settings))
    if settings.clip_length:  # Each break in a track costs about one clip.
        is_break = (reasons == "gap")[at] & (crops > settings.clip_gap)
        with store.reading() as columns:
            is_break[is_join] = goes_on(columns, catalog, pairs[is_join])
        stakes[is_break] += settings.clip_length * dataset.density.take(pairs[is_break], mode="clip").max(axis=1)
    return np.asarray(stakes)


def outlook_of(dataset: Dataset, scores: Floats) -> Outlook:
    """What further answers are worth. `scores` has the crops that each ranked question is expected to put right."""
    so_far = np.cumsum(np.concatenate([[0], scores, np.zeros(NEXT_ANSWERS)])) / max(dataset.size, 1)
    next_ten = so_far[NEXT_ANSWERS:] - so_far[:-NEXT_ANSWERS]
    worth_answering = int(np.count_nonzero(next_ten >= WORTH_ANSWERING))
    return Outlook(min(float(next_ten[0]), 1.0), min(float(so_far[-1]), 1.0), worth_answering)


def _eligible(store: Store, catalog: Catalog, boxes: pd.DataFrame, settings: ExportSettings) -> pd.DataFrame:
    """The boxes that an export may take, before it thins them out. Those that still lack a label are among them."""
    failures = settings.failures(boxes.__getitem__, class_names_of(store))
    boxes = boxes[~np.logical_or.reduce(list(failures.values()))] if failures else boxes
    if settings.subject:
        sizes = {video: (entry.width, entry.height) for video, entry in enumerate(catalog.entries())}
        boxes = boxes[in_subject(boxes, sizes, settings.subject)]
    # These rules keep a few boxes of many, and which they keep changes with every edit.
    unthinned = replace(settings, every_nth=None, max_per_track=None, best_per_track=None, max_per_class=None)
    return select(boxes, unthinned).boxes


def _labels_differ(store: Store, settings: ExportSettings, pairs: Ints) -> Mask:
    with store.reading() as columns:
        attribute = attributes_of(store).get(settings.label_by or "")
        labels = attribute.codes(columns, pairs) if attribute else columns["class_id"][pairs]
    return np.asarray((labels[:, 0] != labels[:, 1]) & (labels >= 0).all(axis=1))


def _leak_chance(settings: ExportSettings) -> float:
    """How likely two tracks of one object are to land on two sides of the split."""
    shares = np.array(settings.split or [1], np.float64)
    return 0.0 if settings.split_by == "video" else float(1 - np.square(shares / shares.sum()).sum())
