"""What a dataset can be meant to train."""

from typing import Literal, get_args

from cropdeck.errors import CropdeckError

Goal = Literal["classifier", "re-identification", "detector", "clips"]
GOALS: tuple[Goal, ...] = get_args(Goal)


def checked_goal(name: object) -> Goal | None:
    for goal in (*GOALS, None):
        if name == goal:
            return goal
    raise CropdeckError(f"{name!r} is not a goal. Choose classifier, re-identification, detector or clips.")
