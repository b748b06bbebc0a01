"""What a dataset can be meant to train, and the export's defaults for each such goal."""

from collections.abc import Mapping
from typing import Literal, get_args

from cropdeck._util.options import Plain
from cropdeck.engine.settings import EngineSettings
from cropdeck.errors import CropdeckError
from cropdeck.plan.settings import ExportSettings

Goal = Literal["classifier", "re-identification", "detector", "clips"]
GOALS: tuple[Goal, ...] = get_args(Goal)

DEFAULTS: dict[Goal, dict[str, Plain]] = {
    # docs/performance.md has the measurements behind these.
    "classifier": {
        "fit": "stretch",
        "pad": 0,
        "origins": "detected,edited,drawn",
        "max_overlap": 0.3,
        "drop_doubtful": True,
        "min_per_object": 3,
        "max_per_track": 30,
        "split": "80/10/10",
        "group_look_alikes": True,
    },
    "re-identification": {"layout": "market1501", "size": "128x256", "split": "50/50", "group_look_alikes": True},
    "detector": {"layout": "yolo", "split": "80/20"},
    "clips": {"clip_length": 16, "split": "80/10/10", "group_look_alikes": True},
}
# These have one value for all goals. Each goal has its own values of the others.
SHARED = {*EngineSettings.options(), "format", "quality", "as_stored", "shard_size", "max_gb"}


def checked_goal(name: object) -> Goal | None:
    for goal in (*GOALS, None):
        if name == goal:
            return goal
    raise CropdeckError(f"{name!r} is not a goal. Choose classifier, re-identification, detector or clips.")


def suited_goal(settings: ExportSettings) -> Goal:
    """The goal that a dataset of this form serves."""
    if settings.unit != "crop":
        return "clips" if settings.unit == "clip" else "detector"
    return "re-identification" if settings.layout in ("tracks", "market1501") else "classifier"


def carried_over(saved: Mapping[str, object], goal: Goal) -> dict[str, object]:
    """Those of the settings that were saved without a goal which also hold for this one."""
    suited = suited_goal(ExportSettings.restored(saved))
    if suited == goal:
        return dict(saved)
    if suited != "classifier":  # They were set for another form of dataset.
        return {name: value for name, value in saved.items() if name in SHARED}
    unfit = {"layout", "clip_length", "every_nth"} if goal == "clips" else {"layout"}
    return {name: value for name, value in saved.items() if name not in unfit}
