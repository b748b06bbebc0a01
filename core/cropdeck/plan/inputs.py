"""What an export is made from."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.notices import Notice
from cropdeck._util.paths import common_folder, printable
from cropdeck.boxes.filter import ClassChoice
from cropdeck.boxes.regions import Regions
from cropdeck.boxes.table import ClassNames
from cropdeck.plan.splits.own import OwnSides, find_own_sides
from cropdeck.plan.splits.settings import SplitSettings
from cropdeck.video import Video


@dataclass(frozen=True)
class VideoDetails:
    """What the manifest and the card say of a video.

    `name` tells it from the others, `label` is for the whole video, and `metadata` holds JSON values. `detectors` names
    the runs that its boxes came from.
    """

    name: str
    label: str | None = None
    metadata: Mapping[str, object] = field(default_factory=dict)
    detectors: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class OpenQuestions:
    """What is still in question about the boxes.

    Attributes:
        doubts: By box id, the probability that a box does not show what its label says.
        alike: [n, 2] pairs of identities that may be one object, the likeliest first.
    """

    doubts: "pd.Series[float]" = field(default_factory=lambda: pd.Series(dtype=np.float64))
    alike: Ints = field(default_factory=lambda: np.zeros((0, 2), np.int64))


def _none() -> Ints:
    return np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class ExportInput:
    """The boxes to export, and their videos.

    Attributes:
        boxes: A box table indexed by box id, with a `video` column of keys into `videos`.
        videos: The open videos. One that fails is reported and skipped.
        class_names: The name of each class id.
        given_details: What the caller knows of each video. `details` completes it.
        warnings: Why the caller left videos out. They go into the report, and into a refusal.
        spot_checks: The saved results of spot checks, latest first.
        without_boxes: The names of further videos, which have no kept box.
        questions: Finds the open questions. That takes time, so only the settings that need them call it.
        checked: The `picture_keys` of the frames that are said to be completely labelled. See `still_checked`.
        unseen_classes: Those that were checked while the filter hid classes, by those classes.
        false_alarms: Those of the frames that have a rejected detection.
        missed: Finds those of the frames on which an object is probably missed. That takes time too.
        vouched: The ids of the boxes that a person placed, restored or checked.
        regions: The ignored regions. `boxes` still has the boxes in them.
        class_ids: The ids that a class has or had, some of which may have neither a name nor a kept box.
        idle_settings: A warning for each given setting that has no effect, which is no reason for a refusal.
    """

    boxes: pd.DataFrame
    videos: Mapping[int, Video]
    class_names: ClassNames
    given_details: Mapping[int, VideoDetails] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    spot_checks: Sequence[Mapping[str, Any]] = ()
    without_boxes: Sequence[str] = ()
    questions: Callable[[], OpenQuestions] = OpenQuestions
    checked: Ints = field(default_factory=_none)
    unseen_classes: Mapping[frozenset[int], Ints] = field(default_factory=dict)
    false_alarms: Ints = field(default_factory=_none)
    missed: Callable[[], Ints] = _none
    vouched: Ints = field(default_factory=_none)
    regions: Regions = field(default_factory=Regions)
    class_ids: Sequence[int] = ()
    idle_settings: Sequence[str] = ()

    @cached_property
    def details(self) -> dict[int, VideoDetails]:
        return _details_for(self.videos, self.given_details)

    def own_sides(self, settings: SplitSettings) -> OwnSides:
        """The sides that the footage came with, if these settings keep them."""
        return OwnSides() if settings.split is None or settings.mix_sides else self._own_sides

    @cached_property
    def _own_sides(self) -> OwnSides:
        return find_own_sides(self.videos)

    def with_idle_settings(self, notices: Sequence[Notice]) -> "ExportInput":
        return replace(self, idle_settings=[notice.text for notice in notices])


def still_checked(
    checked: Ints, unseen_classes: Mapping[frozenset[int], Ints], choice: ClassChoice, with_unseen_boxes: Ints
) -> Ints:
    """The checked frames on which a filter shows no class, and no detection, that was hidden at the check."""
    lapsed = [frames for classes, frames in unseen_classes.items() if any(map(choice.passes, classes))]
    return np.compress(~np.isin(checked, np.concatenate([with_unseen_boxes, *lapsed])), checked)


def _details_for(videos: Mapping[int, Video], given: Mapping[int, VideoDetails]) -> dict[int, VideoDetails]:
    """Each video's details. A video with none given is named by its path from the videos' common folder."""
    paths = {
        key: video.path / video.member.name.lstrip("/") if video.member else video.path for key, video in videos.items()
    }
    common = common_folder(video.path for video in videos.values())
    paths = {key: path.relative_to(common) if common else Path(path.name) for key, path in paths.items()}
    details = {key: given.get(key) or VideoDetails(path.as_posix()) for key, path in paths.items()}
    shared = Counter(ending for one in details.values() for ending in _endings(one.name))
    for key, one in details.items():
        name = one.name
        # Videos that have only the root in common are named by their whole paths, which a dataset must not tell.
        if f"/{name.lstrip('/')}".startswith(f"/{videos[key].path.parent.as_posix().lstrip('/')}/"):
            name = next((ending for ending in _endings(name) if shared[ending] == 1), name)
        details[key] = replace(one, name=printable(name))
    return details


def _endings(name: str) -> list[str]:
    """The last part of a path, the last two, and so on."""
    parts = name.split("/")
    return ["/".join(parts[start:]) for start in reversed(range(len(parts)))]
