"""What a sample is labelled by: its class, an attribute, or its identity."""

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.paths import printable
from cropdeck._util.wording import some_of
from cropdeck.boxes.attributes import PREFIX, attribute_columns
from cropdeck.boxes.groups import identities_of
from cropdeck.boxes.table import NO_CLASS, NO_IDENTITY, ClassNames
from cropdeck.errors import CropdeckError

IDENTITY = "identity"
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


def label_column(label_by: str | None) -> str:
    """The column that has the labels, in a box table and in the manifest."""
    return "class_id" if label_by is None else IDENTITY if label_by == IDENTITY else PREFIX + label_by


def labels_of(boxes: pd.DataFrame, class_names: ClassNames, label_by: str | None) -> tuple[Ints, dict[int, str]]:
    """Each box's label as an id, or NO_LABEL, and the names of the ids."""
    if label_by is None:
        return boxes["class_id"].to_numpy(), {one: printable(name) for one, name in class_names.items()}
    if label_by == IDENTITY:
        identities = identities_of(boxes)
        names = {one: f"identity_{one:04}" for one in np.unique(identities).tolist() if one != NO_IDENTITY}
        return np.where(identities == NO_IDENTITY, NO_LABEL, identities), names
    if label_column(label_by) not in boxes:
        known = [IDENTITY, *attribute_columns(boxes)]
        raise CropdeckError(
            f"There is no attribute {label_by!r} to label by. Use {' or '.join(known)}, or none for the class."
        )
    values = pd.Categorical(boxes[label_column(label_by)])
    return values.codes.astype(np.int64), dict(enumerate(map(printable, values.categories)))


def require_confirmed(boxes: pd.DataFrame, samples: pd.DataFrame, label_by: str | None) -> None:
    """Refuse to label samples by an identity that is unconfirmed anywhere among the `boxes`."""
    if label_by == IDENTITY and CONFIRMED in boxes:
        unconfirmed = boxes[IDENTITY][boxes[IDENTITY] != boxes[CONFIRMED]]
        if identities := np.intersect1d(unconfirmed, samples[IDENTITY]).tolist():
            raise UnconfirmedError(identities)


def by_label(boxes: pd.DataFrame) -> pd.DataFrame:
    """The table with `label` as its `class_id`, so that the rules for classes apply to the labels."""
    return boxes.assign(class_id=boxes["label"])
