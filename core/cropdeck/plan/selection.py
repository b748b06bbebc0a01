"""Choose the boxes that are worth a crop. Rules that read only the table go first, so that few boxes are measured."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.arrays import Ints, Mask
from cropdeck._util.options import Settings, setting
from cropdeck._util.wording import counted
from cropdeck.analysis.quality import BLANK_CONTRAST, THUMBNAIL_COLUMNS, differs_from_kept
from cropdeck.boxes.groups import frame_keys_of, group_numbers, places_in_runs, scrambled, track_keys_of
from cropdeck.boxes.table import COMPUTED, NO_TRACK, PLACED_BY_HAND, Origin, corners_of
from cropdeck.plan.subjects import SubjectRule
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.tracks.overlap import occlusion_of

Measure = Callable[[pd.DataFrame], pd.DataFrame]

_MAX_COUNT = 1_000_000_000
# Detectors differ in their scores, so a box is unsure if it is among this share of its class that scores lowest.
_UNSURE_SHARE = 0.1
# A track of fewer boxes than this, whose mean score is in this lowest share, mostly shows nothing.
_BRIEF_BOXES, _FLIMSY_SHARE = 20, 0.25
# An object is kept for its best boxes, unless a question makes it this likely that they are wrong.
_LIKELY = 0.5
_GOLDEN_RATIO = (1 + 5**0.5) / 2
_FRAMES_APART = 3
_ORIGINS = {origin.name.lower(): origin for origin in Origin}


def _parse_origins(value: object) -> tuple[str, ...]:
    given = value if isinstance(value, list | tuple | set) else str(value).split(",")
    names = {str(name).strip().lower() for name in given} - {""}
    if not names or names - _ORIGINS.keys():
        raise ValueError(f"one or more of {', '.join(_ORIGINS)}, with commas between them")
    return tuple(name for name in _ORIGINS if name in names)


@dataclass(frozen=True, kw_only=True)
class SelectionSettings(Settings, group="Selection"):
    """The rules that thin out boxes, in the order that they apply."""

    subject: SubjectRule | None = setting(
        None, "Subject", "Take one object from each video, and split by video. A subject chosen in Review wins."
    )
    min_track_length: int | None = setting(
        None, "Shortest track", "Leave out tracks of fewer than N boxes.", minimum=1, maximum=_MAX_COUNT
    )
    origins: tuple[str, ...] | None = setting(
        None,
        "Origins",
        "Only boxes of these origins: detected, edited, drawn, interpolated or followed.",
        parse=_parse_origins,
        show=lambda names: names and ",".join(names),
    )
    max_overlap: float | None = setting(
        None,
        "Most overlap",
        "Leave out boxes of which another covers more than this share, from 0 to 1.",
        minimum=0,
        maximum=1,
    )
    drop_doubtful: bool = setting(
        False, "Drop doubtful", "Drop boxes that an open question is about, and those that the detector was unsure of."
    )
    min_per_object: int | None = setting(
        None,
        "Least per object",
        "Keep an object's N clearest boxes even if covered or doubtful, and a class that lies under another.",
        minimum=1,
        maximum=_MAX_COUNT,
    )
    every_nth: int | None = setting(
        None, "Every Nth frame", "Keep one labelled frame in every N of the video.", minimum=1, maximum=_MAX_COUNT
    )
    max_per_track: int | None = setting(
        None,
        "Most per track",
        "Keep at most N boxes of each track, spread evenly along it.",
        minimum=1,
        maximum=_MAX_COUNT,
    )
    drop_blank: bool = setting(False, "Drop blank", "Drop boxes that are all but one flat shade.")
    drop_blurred: bool = setting(False, "Drop blurred", "Drop boxes that are out of focus or smeared by motion.")
    blur_threshold: float = setting(
        0.35,
        "Blur threshold",
        "When dropping blurred boxes, the lowest sharpness kept. Higher drops more.",
        minimum=0,
        maximum=1,
    )
    drop_duplicates: bool = setting(
        False, "Drop near-duplicates", "Drop boxes that look like one already kept from the same track."
    )
    duplicate_threshold: float = setting(
        0.15,
        "Duplicate threshold",
        "When dropping near-duplicates, the least difference kept. Higher drops more.",
        minimum=0,
        maximum=1,
    )
    best_per_track: int | None = setting(
        None,
        "Best per track",
        "Keep the N best boxes of each track, by sharpness, size and confidence.",
        minimum=1,
        maximum=_MAX_COUNT,
    )
    max_per_class: int | None = setting(
        None,
        "Most per class",
        "Keep at most N boxes of each class, spread evenly over its tracks and videos.",
        minimum=1,
        maximum=_MAX_COUNT,
    )

    @property
    def drops_imperfect(self) -> bool:
        return self.max_overlap is not None or self.drop_doubtful

    @property
    def needs_pixels(self) -> bool:
        return self.drop_blank or self.drop_blurred or self.drop_duplicates or self.best_per_track is not None


@dataclass(frozen=True, eq=False)
class Selection:
    """The kept rows, in the order given. `dropped` counts each box once, under the first rule that dropped it."""

    boxes: pd.DataFrame
    dropped: dict[str, int]
    warnings: list[str]


def surroundings(boxes: pd.DataFrame, settings: SelectionSettings) -> dict[str, npt.NDArray[Any]]:
    """The further columns that `select` needs. They come from every kept box, also those that the filter hides."""
    columns: dict[str, npt.NDArray[Any]] = {}
    kept = ~boxes["rejected"].to_numpy()
    if settings.min_track_length:
        tracks = track_keys_of(boxes)
        columns["track_length"] = np.bincount(tracks, kept)[tracks]
    if settings.max_overlap is not None:
        pictures = frame_keys_of(boxes)
        columns["covered"] = np.zeros(len(boxes))
        classes = boxes["class_id"].to_numpy()[kept] if settings.min_per_object else None
        columns["covered"][kept] = occlusion_of(pictures[kept], corners_of(boxes)[kept], classes, settings.max_overlap)
    if settings.drop_doubtful:
        columns["unsure"], columns["flimsy"] = _low_scores(boxes)
    return columns


def _low_scores(boxes: pd.DataFrame) -> tuple[Mask, Mask]:
    """Which boxes the detector was unsure of, and which are in a brief track that it was unsure of as a whole."""
    scores = boxes["confidence"].where(~boxes["rejected"] & (boxes["origin"] == Origin.DETECTED))
    of_box, of_track = (
        scores.groupby(boxes["class_id"]).transform("quantile", share).clip(upper=PARAMETERS.confident)
        for share in (_UNSURE_SHARE, _FLIMSY_SHARE)
    )
    tracks = track_keys_of(boxes)
    by_track = scores.groupby(tracks)
    is_flimsy = (by_track.transform("count") < _BRIEF_BOXES) & (by_track.transform("mean") < of_track)
    # Nobody places a box by hand in a track that shows nothing.
    is_flimsy &= (boxes["track"] != NO_TRACK) & ~np.isin(tracks, tracks[boxes["origin"].isin(PLACED_BY_HAND)])
    return (scores < of_box).to_numpy(), is_flimsy.to_numpy()


def select(boxes: pd.DataFrame, settings: SelectionSettings, measure: Measure | None = None) -> Selection:
    """Apply the rules to a box table with a `video` column, its `surroundings` and a unique index.

    `measure` is `measure_boxes` for some rows, and is called at most once. Without it no box counts as blank, blurred
    or a duplicate, and as many others stand in for a track's best, so the total is an upper bound.
    """
    counts = settings.min_track_length, settings.every_nth, settings.max_per_track, settings.max_per_class
    if not (any(counts) or settings.origins or settings.drops_imperfect or settings.needs_pixels):
        return Selection(boxes, {}, [])
    remaining = _Remaining(boxes)
    if limit := settings.min_track_length:
        is_long = remaining["track_length"] >= limit
        remaining.keep(is_long | remaining.untracked(), f"in a track of under {counted(limit, 'box')}")
    for name, origin in _ORIGINS.items():
        if settings.origins and name not in settings.origins:
            remaining.keep(remaining["origin"] != origin, name)
    if settings.drops_imperfect:
        _drop_imperfect(remaining, settings)
    if step := settings.every_nth:
        remaining.keep(_one_frame_in(remaining, step), f"skipped to keep 1 frame in {step:,}")
    warnings = _untracked_warnings(remaining, settings)
    if limit := settings.max_per_track:
        spread = _steadily(remaining, limit) if settings.drop_doubtful else _evenly(remaining.tracks(), limit)
        rule = f"{'near copies, or ' if settings.drop_doubtful else ''}over {limit:,} a track"
        remaining.keep(spread | remaining.untracked(), rule)

    measures = _measure_where_needed(remaining, settings, measure) if measure and settings.needs_pixels else None
    if measures is not None:
        # A box that could not be measured has NaN and passes, so that the export reports it as unreadable.
        if settings.drop_blank:
            remaining.keep(~(measures["contrast"].to_numpy()[remaining.rows] < BLANK_CONTRAST), "blank")
        if settings.drop_blurred:
            remaining.keep(~(measures["sharpness"].to_numpy()[remaining.rows] < settings.blur_threshold), "blurred")
        if settings.drop_duplicates:
            remaining.keep(_distinct(remaining, measures, settings.duplicate_threshold), "near-duplicates")
    if limit := settings.best_per_track:
        best = _evenly(remaining.tracks(), limit) if measures is None else _best(remaining, measures, limit)
        remaining.keep(best | remaining.untracked(), f"not the best {limit:,} of a track")
    if limit := settings.max_per_class:
        remaining.keep(_evenly_by_class(remaining, limit), f"over {limit:,} a class")
    return Selection(boxes.iloc[np.sort(remaining.rows)], remaining.dropped, warnings)


class _Remaining:
    """The rows that no rule has dropped yet, by video, track and frame."""

    def __init__(self, boxes: pd.DataFrame) -> None:
        self.boxes = boxes
        self.dropped: dict[str, int] = {}
        self._tracks = track_keys_of(boxes)
        frames = group_numbers(boxes["frame"].to_numpy())
        # In the order of their ids, an even step through untracked boxes could land on the same object every time.
        shuffled = np.argsort(scrambled(boxes.index.to_numpy()))
        self.rows = shuffled[np.argsort((self._tracks * len(boxes) + frames)[shuffled], kind="stable")]

    def __getitem__(self, column: str) -> npt.NDArray[Any]:
        return self.boxes[column].to_numpy()[self.rows]

    def tracks(self) -> Ints:
        return self._tracks[self.rows]

    def untracked(self) -> Mask:
        untracked: Mask = self["track"] == NO_TRACK
        return untracked

    def keep(self, kept: Mask, rule: str) -> None:
        self.dropped[rule] = len(kept) - int(kept.sum())
        self.rows = self.rows[kept]


def _drop_imperfect(remaining: _Remaining, settings: SelectionSettings) -> None:
    """Drop the covered and the doubtful boxes, but for those that an object needs to stay in the dataset."""
    faults: dict[str, Mask] = {}
    covered = doubt = np.zeros(len(remaining.rows))
    may_be_spared = ~remaining.untracked()
    if (share := settings.max_overlap) is not None:
        covered = remaining["covered"]
        faults[f"over {share * 100:g}% covered by another box"] = covered > share + 1e-9
    if settings.drop_doubtful:
        doubt = remaining["doubt"]
        faults |= {"in question": doubt > 0, "the detector was unsure": remaining["unsure"] | remaining["flimsy"]}
        may_be_spared &= (doubt < _LIKELY) & ~remaining["flimsy"]
    is_spared, is_left = np.zeros(len(doubt), np.bool_), np.ones(len(doubt), np.bool_)
    if settings.min_per_object:
        objects, fault_count = (
            group_numbers(remaining["identity"], remaining["class_id"]),
            np.sum([*faults.values()], axis=0),
        )
        order = np.lexsort((-remaining["confidence"], covered, fault_count, doubt, ~may_be_spared, objects))
        is_spared[order] = may_be_spared[order] & (places_in_runs(objects[order])[0] < settings.min_per_object)
    for rule, fails in faults.items():
        remaining.keep((is_spared | ~fails)[is_left], rule)
        is_left &= is_spared | ~fails


def _untracked_warnings(remaining: _Remaining, settings: SelectionSettings) -> list[str]:
    by_track = (
        settings.min_track_length or settings.max_per_track or settings.drop_duplicates or settings.best_per_track
    )
    if by_track and (untracked := int(remaining.untracked().sum())):
        return [
            f"The rules for tracks do not apply to {counted(untracked, 'untracked box')}. "
            "Link the boxes into tracks, or keep every Nth frame."
        ]
    return []


def _one_frame_in(remaining: _Remaining, step: int) -> Mask:
    """The first labelled frame of each `step`, since `frame % step == 0` may miss strided labels altogether.

    A frame that the detector saw goes before one with only drawn or interpolated boxes, which lacks the other objects.
    """
    stretch, place = np.divmod(remaining["frame"], step)
    stretches = group_numbers(remaining["video"], stretch)
    rank = place + step * np.isin(remaining["origin"], (Origin.DRAWN, *COMPUTED))
    first = np.full(len(rank), 2 * step)
    np.minimum.at(first, stretches, rank)
    kept: Mask = place == first[stretches] % step
    return kept


def _evenly(groups: Ints, limit: int) -> Mask:
    """The middle row of each of a group's `limit` equal parts. A track's ends are often cut off by the picture's."""
    place, size = places_in_runs(groups)
    middles_before, middles_after = ((2 * limit * edge + size - 1) // (2 * size) for edge in (place, place + 1))
    return np.greater(middles_after, middles_before)


def _steadily(remaining: _Remaining, limit: int) -> Mask:
    """Up to `limit` rows from all along each track, which mostly stay the same when other rows come and go.

    Any edit moves the line between sure and doubtful a little. Even steps would then land on other boxes in every
    track, and a spot check would go stale. Multiples of the golden ratio give each frame a fixed, well spread turn.
    """
    tracks, kept = remaining.tracks(), np.empty(len(remaining.rows), np.bool_)
    order = np.lexsort((remaining["frame"] * _GOLDEN_RATIO % 1, tracks))
    frames = pd.Series(remaining["frame"]).groupby(tracks)
    span = (frames.transform("max") - frames.transform("min") + 1).to_numpy()
    # Neighbouring frames are near copies, so a brief track that gave them all would count for too much.
    varied = np.maximum(span / _FRAMES_APART, _FRAMES_APART)
    kept[order] = places_in_runs(tracks[order])[0] < np.minimum(limit, varied[order])
    return kept


def _evenly_by_class(remaining: _Remaining, limit: int) -> Mask:
    classes = remaining["class_id"]
    order = np.argsort(classes, kind="stable")
    kept = np.empty(len(order), np.bool_)
    kept[order] = _evenly(classes[order], limit)
    return kept


def _measure_where_needed(remaining: _Remaining, settings: SelectionSettings, measure: Measure) -> pd.DataFrame | None:
    """Measures with a row for every box of the table, or None if no box's fate depends on its pixels."""
    rows = remaining.rows
    if not (settings.drop_blank or settings.drop_blurred):
        always_kept = 1 if settings.drop_duplicates else settings.best_per_track or 0
        rows = rows[(places_in_runs(remaining.tracks())[1] > always_kept) & ~remaining.untracked()]
    if not len(rows):
        return None
    measures = measure(remaining.boxes.iloc[np.sort(rows)])
    # Filling the thumbnails with NaN would turn them into floats, eight times the size.
    thumbnails = measures[THUMBNAIL_COLUMNS].reindex(remaining.boxes.index, fill_value=0)
    return thumbnails.join(measures.drop(columns=THUMBNAIL_COLUMNS))


def _distinct(remaining: _Remaining, measures: pd.DataFrame, threshold: float) -> Mask:
    compared = ~remaining.untracked() & measures["contrast"].notna().to_numpy()[remaining.rows]
    thumbnails = measures[THUMBNAIL_COLUMNS].to_numpy()[remaining.rows[compared]]
    kept = ~compared
    kept[compared] = differs_from_kept(thumbnails, remaining.tracks()[compared], threshold)
    return kept


def _best(remaining: _Remaining, measures: pd.DataFrame, limit: int) -> Mask:
    """Ranks within the track are multiplied, not values: else a box that swallows a neighbour would win by its size.

    An unknown confidence ranks in the middle, and a box that could not be measured last. Of equals, the earlier wins.
    """
    tracks = remaining.tracks()
    qualities = pd.DataFrame(
        {
            "sharpness": measures["sharpness"].to_numpy()[remaining.rows],
            # Rounded, so that a box which only moves does not change its rank by an error of arithmetic.
            "size": np.round((remaining["x2"] - remaining["x1"]) * (remaining["y2"] - remaining["y1"])),
            "confidence": remaining["confidence"],
        }
    )
    ranks = qualities.groupby(tracks).rank(pct=True).fillna({"sharpness": 0, "size": 0, "confidence": 0.5})
    kept = np.empty(len(tracks), np.bool_)
    kept[np.lexsort((-ranks.to_numpy().prod(axis=1), tracks))] = places_in_runs(tracks)[0] < limit
    return kept
