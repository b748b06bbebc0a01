"""Find and report tracks that may show one object on two sides of a split, where they would inflate a score."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints, Mask
from cropdeck._util.notices import Notice, info, warning
from cropdeck._util.vectors import similarity, sum_by, unit
from cropdeck._util.wording import counted
from cropdeck.boxes.groups import group_numbers, pair_keys
from cropdeck.plan.plan import Plan
from cropdeck.repair.decisions import Decisions
from cropdeck.repair.gallery import Gallery
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.repair.proposals.returns import propose_returns
from cropdeck.repair.scorer import Scorer

_SIDE = ["video", "track", "split", "box"]
PAIR_COLUMNS = [*_SIDE, *(f"other_{name}" for name in _SIDE), "similarity"]

MAX_LISTED = 10


@dataclass(frozen=True, eq=False)
class LookAlikes:
    """`pairs` has PAIR_COLUMNS, the most alike first, with a box of each track. `why_not` says why none were sought."""

    pairs: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=PAIR_COLUMNS))
    why_not: str | None = None

    @property
    def checked(self) -> bool:
        return self.why_not is None

    @property
    def notice(self) -> Notice:
        if not self.checked:
            return info("look_alikes_unchecked", f"Look-alikes across the split were not checked: {self.why_not}")
        if self.pairs.empty:
            return info("no_look_alikes", "No look-alikes were found across the split.")
        return warning(
            "look_alikes",
            f"Found {counted(len(self.pairs), 'pair')} of look-alikes across the split. "
            "If two tracks are the same object, mark them so, and they will stay on one side.",
        )


FindLookAlikes = Callable[[pd.DataFrame], LookAlikes]
"""`find_look_alikes` with all but the plan's samples filled in."""


def find_look_alikes(
    gallery: Gallery, identities: Ints, decisions: Decisions, scorer: Scorer, samples: pd.DataFrame
) -> LookAlikes:
    """Find pairs of tracks that are proposed as one object and lie on two sides of the split.

    `samples` has `video`, `track` and `split`, and `identities` has the identity of each of the gallery's tracks.
    """
    counts = samples.groupby(["video", "track", "split"], observed=True).size().sort_values(kind="stable")
    # A split by time can divide a track, which then counts for the side that has most of it.
    sides = counts.reset_index().drop_duplicates(["video", "track"], keep="last").astype({"split": str})
    identity = group_numbers(identities)
    sides = gallery.tracks.assign(identity=identity)[gallery.weights >= 1].merge(sides).sort_values("boxes")
    if sides["split"].nunique() < 2:
        return LookAlikes(why_not="too few tracks are long enough to compare. In footage, Clean up makes tracks.")
    sides = sides.drop_duplicates("identity", keep="last").set_index("identity")
    (_, _, first, second), chance = propose_returns(gallery, identity, gallery.rules(decisions), scorer)
    split = pd.factorize(sides["split"].reindex(range(identity.max() + 1)))[0]
    crosses = _crosses(split, first, second)
    first, second, chance = first[crosses], second[crosses], chance[crosses]
    alike = similarity(unit(sum_by(identity, gallery.sums)), first, second)
    if not (likely := chance >= PARAMETERS.worth_asking).any() and _cannot_tell(gallery, split[identity], decisions):
        sides_of_videos = sides.groupby("video")["split"].nunique()
        could_help = len(sides_of_videos) > 1 and max(sides_of_videos) > 1
        by_video = ", or split by video if no object is in two" if could_help else ""
        return LookAlikes(
            why_not="Cropdeck cannot tell some of these objects apart, so one may be on two sides. "
            f"Analyse with a model{by_video}."
        )
    one, other = (sides.loc[rows[likely], _SIDE].reset_index(drop=True) for rows in (first, second))
    table = one.join(other.add_prefix("other_")).assign(similarity=alike[likely])
    return LookAlikes(table.sort_values("similarity", ascending=False, kind="stable", ignore_index=True))


def _cannot_tell(gallery: Gallery, split: Ints, decisions: Decisions) -> bool:
    """Whether tracks on two sides look as alike as one track's halves do, so that a return could go unnoticed."""
    units, told_apart = unit(gallery.sums), pair_keys(*gallery.rows_of(decisions.different).T)
    for kind in gallery.kinds.values():
        first, second = kind.neighbours.T
        is_open = _crosses(split, first, second) & ~np.isin(pair_keys(first, second), told_apart)
        least = kind.contrast.same - kind.contrast.same_spread if kind.can_be_told_apart else -1
        if (similarity(units, first[is_open], second[is_open]) >= least).any():
            return True
    return False


def _crosses(split: Ints, first: Ints, second: Ints) -> Mask:
    """Whether each pair is on two sides. A side of -1 means that the track is not exported."""
    return np.asarray((split[first] != split[second]) & (np.minimum(split[first], split[second]) >= 0))


def check_split(plan: Plan, find: FindLookAlikes | None) -> LookAlikes | None:
    """None if the samples are all on one side, or are frames, which are split by time."""
    if plan.settings.unit == "frame" or plan.samples["split"].nunique() < 2:
        return None
    return find(plan.samples) if find else LookAlikes(why_not="these boxes are in no project.")


def pair_lines(plan: Plan, found: LookAlikes) -> list[str]:
    """The pairs that are most alike, in words."""

    def side(video: int, track: int, split: str) -> str:
        return f"track {track}{f' of {plan.details[video].name}' if len(plan.videos) > 1 else ''} in {split}"

    columns = [f"{prefix}{name}" for prefix in ("", "other_") for name in ("video", "track", "split")]
    rows = found.pairs[columns].head(MAX_LISTED).itertuples(index=False)
    lines = [f"{side(*row[:3])} and {side(*row[3:])}" for row in rows]
    return [*lines, f"and {counted(more, 'more pair')}"] if (more := len(found.pairs) - len(lines)) else lines
