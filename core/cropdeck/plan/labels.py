"""What a sample is labelled by: its class, an attribute, its identity, or its video's label."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.paths import printable
from cropdeck._util.wording import counted, some_of
from cropdeck.boxes.attributes import PREFIX, attribute_columns
from cropdeck.boxes.groups import identities_of
from cropdeck.boxes.table import NO_CLASS, NO_IDENTITY, ClassNames
from cropdeck.errors import CropdeckError
from cropdeck.plan.inputs import VideoDetails

IDENTITY = "identity"
VIDEO_LABEL = "video_label"
NO_LABEL = NO_CLASS
# An optional column: the identities without the joins that nobody has confirmed. `identity` still decides the split.
CONFIRMED = "confirmed_identity"


class UnconfirmedError(CropdeckError):
    """Some `identities` would be labels, though only Clean up says that their tracks are one object."""

    def __init__(self, identities: list[int]) -> None:
        super().__init__(identities)
        self.identities = identities

    def __str__(self) -> str:
        count = "1 identity is" if len(self.identities) == 1 else f"{len(self.identities):,} identities are"
        return (
            f"{count} unconfirmed ({some_of(self.identities)}): Clean up joined tracks by their looks, and they may be "
            "different objects. Look at each before it becomes a label. In the page, press Export dataset to confirm "
            f"them one by one. In Python, call project.edit.confirm_identity({self.identities[0]}), or separate the "
            "tracks that do not belong with project.edit.separate."
        )


def label_column(boxes: pd.DataFrame, label_by: str | None) -> str:
    """The manifest's column that has these boxes' labels. An attribute called video_label hides the videos' own."""
    if label_by is None:
        return "class_id"
    is_built_in = label_by == IDENTITY or (label_by == VIDEO_LABEL and PREFIX + label_by not in boxes)
    return label_by if is_built_in else PREFIX + label_by


def labels_of(
    boxes: pd.DataFrame, class_names: ClassNames, details: Mapping[int, VideoDetails], label_by: str | None
) -> tuple[Ints, dict[int, str]]:
    """Each box's label as an id, or NO_LABEL, and the names of the ids."""
    if label_by is None:
        return boxes["class_id"].to_numpy(), {one: printable(name) for one, name in class_names.items()}
    if label_by == IDENTITY:
        identities = identities_of(boxes)
        names = {one: f"identity_{one:04}" for one in np.unique(identities).tolist() if one != NO_IDENTITY}
        return np.where(identities == NO_IDENTITY, NO_LABEL, identities), names
    if (column := label_column(boxes, label_by)) == VIDEO_LABEL:
        of_video = pd.Series({key: one.label or None for key, one in details.items()}, dtype="category")
        values = pd.Categorical(of_video.reindex(boxes["video"]))
    elif column in boxes:
        values = pd.Categorical(boxes[column])
    else:
        known = ["class", IDENTITY, *attribute_columns(boxes)]
        if any(one.label for one in details.values()):
            known.append(VIDEO_LABEL)
        raise CropdeckError(f"There is no attribute {label_by!r} to label by. Use {' or '.join(known)}.")
    return values.codes.astype(np.int64), dict(enumerate(map(printable, values.categories)))


def hidden_label_warnings(boxes: pd.DataFrame, details: Mapping[int, VideoDetails], label_by: str | None) -> list[str]:
    labelled = sum(bool(one.label) for one in details.values())
    if not (labelled and label_by == VIDEO_LABEL and label_column(boxes, label_by) != VIDEO_LABEL):
        return []
    return [
        f"The labels come from the attribute {VIDEO_LABEL}, and not from the labels of {counted(labelled, 'video')}. "
        "To use those, rename the attribute."
    ]


def require_confirmed(boxes: pd.DataFrame, samples: pd.DataFrame, label_by: str | None) -> None:
    """Refuse to label samples by an identity that is unconfirmed anywhere among the `boxes`."""
    if label_by == IDENTITY and CONFIRMED in boxes:
        unconfirmed = boxes[IDENTITY][boxes[IDENTITY] != boxes[CONFIRMED]]
        if identities := np.intersect1d(unconfirmed, samples[IDENTITY]).tolist():
            raise UnconfirmedError(identities)


def by_label(boxes: pd.DataFrame) -> pd.DataFrame:
    """The table with `label` as its `class_id`, so that the rules for classes apply to the labels."""
    return boxes.assign(class_id=boxes["label"])
