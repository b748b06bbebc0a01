"""Divide boxes between train, val and test in whole groups, so that near copies never land on two sides."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.wording import counted, some_of
from cropdeck.boxes.groups import components, group_numbers, identities_of, scrambled
from cropdeck.boxes.table import NO_IDENTITY, NO_TRACK, ClassNames, class_label
from cropdeck.plan.splits.balance import UNASSIGNED, assign_groups
from cropdeck.plan.splits.earlier import CONFLICT, EarlierSplit, conflicts, kept_sides
from cropdeck.plan.splits.own import MIX_HINT, TRAIN, VAL, OwnSides
from cropdeck.plan.splits.settings import SPLITS, SplitSettings, show_split
from cropdeck.video import Video

# The class of a row that stands for an empty frame. Those are shared out like a class, but a side may go without.
BACKGROUND = -2

_BLOCK_SECONDS = (10.0, 5.0, 2.0, 1.0)
_ENOUGH_GROUPS = 10
_SHARE_TOLERANCE = 0.05
_MAX_NAMED = 8
# Look-alikes form chains, which would leave nothing to split. A chain stops at this share of a class.
_MAX_CHAINED = 1 / 3


def assign_splits(
    boxes: pd.DataFrame,
    videos: Mapping[int, Video],
    class_names: ClassNames,
    settings: SplitSettings,
    *,
    by_frame: bool = False,
    own: OwnSides | None = None,
    earlier: EarlierSplit | None = None,
    alike: Ints | None = None,
) -> tuple["pd.Series[str]", list[str]]:
    """Each row's split, or "" if there is none, and warnings. `boxes` is a box table with `video`.

    With `by_frame` the samples are whole frames: give the boxes without their tracks. Rows that have an `own` side keep
    it, and the rest are split by themselves. `alike` has pairs of identities that may be one object, likeliest first.
    """
    if settings.split is None or boxes.empty:
        return pd.Series("", boxes.index, "string", name="split"), []
    own = own or OwnSides()
    sides, warnings = own.of(boxes), list(own.warnings)
    if own.lacks_val(settings.split):
        sides[sides == TRAIN] = UNASSIGNED
        train, val = np.array(settings.split[:2]) * 100 / (settings.split[TRAIN] + settings.split[VAL])
        settings = replace(settings, split=(float(train), float(val), 0.0))
    if has_own := bool((sides != UNASSIGNED).any()):
        warnings += _against_own(boxes, sides, earlier)
        sides = _with_same_objects(sides, identities_of(boxes))
    if (free := sides == UNASSIGNED).any():
        rest = boxes[free] if has_own else boxes
        sides[free], problems, shortfalls = _shared_out(rest, videos, class_names, settings, by_frame, earlier, alike)
        # What the rest lacks on a side says nothing of the whole, which also has the dataset's own.
        warnings += problems if has_own else [*problems, *shortfalls]
    return pd.Series(pd.array(SPLITS, "string").take(sides), boxes.index, name="split"), warnings


def _with_same_objects(sides: Ints, identities: Ints) -> Ints:
    """`sides`, where a row without one takes the side that its object has in the dataset."""
    known = pd.Series(sides).where((sides != UNASSIGNED) & (identities != NO_IDENTITY))
    firsts = known.groupby(identities).transform("min").fillna(UNASSIGNED).to_numpy(np.int64)
    return np.where(sides == UNASSIGNED, firsts, sides)


def _against_own(boxes: pd.DataFrame, sides: Ints, earlier: EarlierSplit | None) -> list[str]:
    """Warnings where a dataset's own sides divide an object, or undo an earlier export's split."""
    rows = boxes[["video", "frame"]].assign(identity=identities_of(boxes), own=sides)[sides != UNASSIGNED]
    found, counts = [], rows[rows["identity"] != NO_IDENTITY].groupby("identity")["own"].nunique()
    if divided := counts.index[counts > 1].tolist():
        found.append(f"have {counted(len(divided), 'object')} on more than one side (identity {some_of(divided)})")
    if earlier:
        both = rows.drop_duplicates(["video", "frame"]).merge(earlier.places, on=["video", "frame"])
        if len(moved := both[both["own"] != both["side"]].drop_duplicates(["video", "frame"])):
            found.append(f"move {counted(len(moved), 'frame')} that the earlier export had on another side")
    return [f"{CONFLICT}The sides that the dataset came with {text}. {MIX_HINT}" for text in found]


def _shared_out(
    boxes: pd.DataFrame,
    videos: Mapping[int, Video],
    class_names: ClassNames,
    settings: SplitSettings,
    by_frame: bool,
    earlier: EarlierSplit | None,
    alike: Ints | None,
) -> tuple[Ints, list[str], list[str]]:
    """Each row's side, warnings about the groups, and warnings about the classes and shares that the sides got."""
    assert settings.split is not None
    video, by_video = boxes["video"].to_numpy(), settings.split_by == "video"
    member, warnings = (np.zeros_like(video), []) if by_video else _members(boxes, videos, settings, by_frame=by_frame)
    shares = np.array(settings.split) / sum(settings.split)
    parts, identities = group_numbers(video, member), identities_of(boxes)
    row_of_part = np.empty(parts.max() + 1, np.int64)
    row_of_part[parts] = np.arange(len(parts))
    groups = _joined(parts, identities, row_of_part)
    if by_video and groups.max() + 1 < min(np.count_nonzero(shares), parts.max() + 1):
        groups = parts  # Joining videos that share an object would leave a side empty, so each stays a group.
    kept = np.full(len(boxes), UNASSIGNED)
    if earlier:
        kept = kept_sides(boxes, groups, earlier, by_video=by_video, by_frame=by_frame)
        groups = group_numbers(groups, kept)
    classes, class_ids = pd.factorize(boxes["class_id"].to_numpy(), sort=True)
    if alike is not None:
        groups = _with_look_alikes(groups, identities, classes, kept, alike)
    fixed = np.full(groups.max() + 1, UNASSIGNED)
    np.maximum.at(fixed, groups, kept)
    priority = np.full(groups.max() + 1, np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(priority, groups, scrambled(video[row_of_part], member[row_of_part], seed=settings.seed)[parts])
    sides = assign_groups(groups, classes, priority, shares, fixed)[groups]
    if earlier:
        warnings += conflicts(boxes, sides, earlier, by_video=by_video, by_frame=by_frame)
    if by_video:
        warnings += _divided(identities, sides)

    shortfalls = []
    counts = np.bincount(classes * len(SPLITS) + sides, minlength=len(class_ids) * len(SPLITS)).reshape(-1, len(SPLITS))
    class_ids, is_absent = class_ids[class_ids != BACKGROUND], counts[class_ids != BACKGROUND] == 0
    if lacking := {SPLITS[side]: ids for side in np.flatnonzero(shares) if len(ids := class_ids[is_absent[:, side]])}:
        # Where each video gives one object, as with subjects, a split by track would make the same groups.
        is_finest = (identities != NO_IDENTITY).all() and (identities == identities[row_of_part][parts]).all()
        finer = None if is_finest else "blocks of time" if by_frame else "track"
        shortfalls.append(_missing(lacking, len(class_ids), class_names, settings, finer))
    if abs((got := counts.sum(axis=0) / len(boxes)) - shares).max() > _SHARE_TOLERANCE:
        unit = "video" if by_video and groups.max() == parts.max() else "group"
        aim = "the earlier samples on their sides" if earlier else "give each side as many classes as it can"
        shortfalls.append(
            f"The split is {show_split(tuple(np.round(got * 100)))}, not {show_split(settings.split)}, "
            f"so as to keep {counted(len(priority), unit)} whole and {aim}."
            + " A new split may come nearer."
            * bool(earlier)
        )
    return sides, warnings, shortfalls


def _joined(parts: Ints, identities: Ints, row_of_part: Ints) -> Ints:
    """Each row's group, where parts that share an identity are one. If none do, the groups are the parts."""
    # One row gives a part's identity. A whole video has several identities, so its other rows are added.
    rows = np.append(row_of_part, np.flatnonzero(identities != identities[row_of_part][parts]))
    rows = rows[identities[rows] != NO_IDENTITY]
    links = pd.DataFrame({"part": parts[rows], "identity": identities[rows]}).drop_duplicates()
    if links["identity"].is_unique:
        return parts
    firsts = links.groupby("identity")["part"].transform("min")
    return components(len(row_of_part), links["part"].to_numpy(), firsts.to_numpy())[parts]


def _with_look_alikes(groups: Ints, identities: Ints, classes: Ints, kept: Ints, alike: Ints) -> Ints:
    """Each row's group, once those of look-alikes are joined. No guess moves a row that has `kept` an earlier side."""
    from scipy.cluster.hierarchy import DisjointSet

    group_of = dict(zip(identities.tolist(), groups.tolist(), strict=True))
    side_of = dict(zip(groups.tolist(), kept.tolist(), strict=True))
    holdings = [Counter[int]() for _ in side_of]
    for (group, label), count in Counter(zip(groups.tolist(), classes.tolist(), strict=True)).items():
        holdings[group][label] = count
    limits, joined = _MAX_CHAINED * np.bincount(classes), DisjointSet(side_of)
    for pair in alike.tolist():
        if not all(identity in group_of for identity in pair):
            continue
        one, other = (joined[group_of[identity]] for identity in pair)
        together, sides = holdings[one] + holdings[other], {side_of[one], side_of[other]} - {UNASSIGNED}
        shared = holdings[one].keys() & holdings[other].keys()
        if len(sides) < 2 and all(together[label] <= limits[label] for label in shared) and joined.merge(one, other):
            holdings[joined[one]], side_of[joined[one]] = together, max(sides, default=UNASSIGNED)
    return group_numbers(np.array([joined[group] for group in range(len(holdings))])[groups])


def _divided(identities: Ints, sides: Ints) -> list[str]:
    tracked = identities != NO_IDENTITY
    side_counts = pd.Series(sides[tracked]).groupby(identities[tracked]).nunique()
    if not (divided := side_counts.index[side_counts > 1].tolist()):
        return []
    return [
        f"The split by video has {counted(len(divided), 'object')} on more than one side "
        f"(identity {some_of(divided)}), as too many videos share objects. Split by track to keep each on one side."
    ]


def _members(
    boxes: pd.DataFrame, videos: Mapping[int, Video], settings: SplitSettings, *, by_frame: bool
) -> tuple[Ints, list[str]]:
    """Each box's group within its video: even numbers for tracks, odd ones for blocks of time."""
    members = boxes["track"].to_numpy() * 2
    untracked = boxes["track"].to_numpy() == NO_TRACK
    if not untracked.any():
        return members, []
    frames = boxes["frame"].to_numpy()[untracked]
    video, keys = pd.factorize(boxes["video"].to_numpy()[untracked])
    sources = [videos[key] for key in keys.tolist()]
    tracks = len(pd.unique(identities_of(boxes)[~untracked]))

    def blocks_of(lengths: list[float]) -> Ints:
        blocks: Ints = frames // np.clip(np.round(lengths), 1, 2**62).astype(np.int64)[video]
        return blocks

    if settings.split_seconds is not None:
        blocks, warnings = blocks_of([settings.split_seconds * source.fps for source in sources]), []
    else:
        for seconds in _BLOCK_SECONDS:
            blocks = blocks_of([_block_frames(source, seconds) for source in sources])
            if tracks + group_numbers(video, blocks).max() + 1 >= _ENOUGH_GROUPS:
                break
        what, remedy = ("frames", "add footage") if by_frame else ("untracked boxes", "link the boxes into tracks")
        short = f"There is little footage, so {what} were split in blocks of {seconds:g} s. "
        hint = f"One object may be on both sides: {remedy} to prevent that."
        shortened = seconds < _BLOCK_SECONDS[0] and not all(source.image_names for source in sources)
        warnings = [short + hint] if shortened else []
    members[untracked] = blocks * 2 + 1
    return members, warnings


def _block_frames(video: Video, seconds: float) -> float:
    """A block's length in frames. Images of several sizes are photos, each its own block. Others may be a video's."""
    if not video.image_names:
        return seconds * video.fps
    if np.ptp(video.frame_sizes(np.arange(video.frame_count)), axis=0).any():
        return 1
    return min(seconds * video.fps, math.ceil(video.frame_count / (2 * _ENOUGH_GROUPS)))


def _missing(
    lacking: Mapping[str, Ints], classes: int, class_names: ClassNames, settings: SplitSettings, finer: str | None
) -> str:
    """One warning for all the sides that lack classes. `finer` is what could be split by in place of videos."""
    sides = []
    for side, class_ids in lacking.items():
        names = ", ".join(class_label(class_id, class_names) for class_id in class_ids[:_MAX_NAMED].tolist())
        if len(class_ids) > _MAX_NAMED:
            names += f" and {len(class_ids) - _MAX_NAMED:,} more classes"
        sides.append(f"{side} split " + ("is empty" if len(class_ids) == classes else f"has no {names}"))
    problem = f"The {', and the '.join(sides)}"
    if settings.split_by == "video":
        problem += f": there are too few videos to go round. Add videos{f', or split by {finer}' if finer else ''}."
    else:
        problem += ": there are too few tracks or blocks of time to go round. Add footage, or filter out rare classes."
    return problem
