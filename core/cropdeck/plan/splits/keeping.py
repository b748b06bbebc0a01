"""Which earlier dataset's split an export keeps: the one that it names, or the one that it replaces."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from cropdeck.plan.inputs import VideoDetails
from cropdeck.plan.settings import ExportSettings
from cropdeck.plan.splits.recall import Recall, recall
from cropdeck.plan.splits.record import FOLLOWED, has_split, recorded_settings
from cropdeck.video import Video


def split_to_keep(
    settings: ExportSettings,
    out: Path | None,
    boxes: pd.DataFrame,
    videos: Mapping[int, Video],
    details: Mapping[int, VideoDetails],
) -> Recall | None:
    """The dataset in `out` goes before the named one if it followed that too, since it knows the newer objects."""
    named = recall(settings.split_like, boxes, videos, details)
    if out is None or settings.new_split or not is_split_alike(out, settings.following(named)):
        return named
    if named and (named.is_in(out) or recorded_settings(out).get(FOLLOWED) != named.digest_for(out)):
        return named
    own = recall(str(out), boxes, videos, details)
    return own if own and len(own.places) else named


def is_split_alike(folder: Path, settings: ExportSettings) -> bool:
    """Whether the folder has a split that was asked for as these settings do. Frames and crops are split unalike."""

    def request(one: ExportSettings) -> tuple[object, ...]:
        return one.split, one.split_by, one.split_seconds, one.seed, one.unit == "frame"

    if not settings.is_split or not has_split(folder):
        return False
    return request(ExportSettings.restored(recorded_settings(folder)).resolved()) == request(settings.resolved())
