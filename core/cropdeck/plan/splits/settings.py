"""The settings of a split into train, val and test."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cropdeck._util.options import Settings, setting

SPLITS = ("train", "val", "test")
SplitBy = Literal["track", "video"]
Percentages = tuple[float, float, float]


def parse_split(value: object) -> Percentages:
    """Read "80/10/10", "80/20", "0.8,0.2" or (0.8, 0.1, 0.1). The sum is checked, as 80/10 is probably a slip."""
    parts = value if isinstance(value, tuple | list) else re.split(r"[/,:]", str(value).replace("%", ""))
    try:
        shares = [float(part) for part in parts]
    except (TypeError, ValueError):
        shares = []
    if len(shares) in (2, 3) and min(shares) >= 0:
        for scale in (1, 100):
            train, val, test = [round(share * scale, 4) + 0.0 for share in [*shares, 0][:3]]
            if abs(train + val + test - 100) <= 1:
                return train, val, test
    raise ValueError("train/val or train/val/test shares that add up to 100 or to 1, such as 80/10/10 or 0.8/0.2")


def show_split(split: Percentages | None) -> str | None:
    return split and "/".join(f"{share:g}" for share in (split if split[2] else split[:2]))


def _parse_folder(value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise ValueError("the folder of an earlier dataset")
    return str(Path(value).expanduser().absolute())


@dataclass(frozen=True, kw_only=True)
class SplitSettings(Settings, group="Split"):
    split: Percentages | None = setting(
        None,
        "Split",
        "Shares for train/val/test, such as 80/10/10, or for train/val, such as 80/20.",
        parse=parse_split,
        show=show_split,
    )
    split_by: SplitBy = setting(
        "track",
        "Keep together",
        "What stays on one side: each object's tracks (a block of time for untracked boxes), or each video.",
    )
    group_look_alikes: bool = setting(
        False, "Group look-alikes", "Keep tracks that may be one object on one side, though nobody has said so."
    )
    split_seconds: float | None = setting(
        None,
        "Block length (s)",
        "The blocks of time that untracked boxes are split in. Unless given, 10, or less for short footage.",
        minimum=0,
    )
    mix_sides: bool = setting(
        False, "Mix sides", "Split a dataset that came with train, val and test like other footage, and lose its sides."
    )
    seed: int = setting(0, "Seed", "Another number gives another split.", minimum=0, maximum=2**32 - 1)
    split_like: str | None = setting(
        None,
        "Split like",
        "The folder of an earlier dataset. What was in it keeps its side, and only the rest is split.",
        parse=_parse_folder,
    )
    new_split: bool = setting(
        False, "New split", "Split afresh. Otherwise the folder keeps its split, unless the shares or the seed differ."
    )
