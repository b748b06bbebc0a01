"""Each video's subject: the one object that a dataset of short clips follows."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Mask
from cropdeck._util.wording import counted, some_of
from cropdeck.boxes.geometry import sizes
from cropdeck.boxes.groups import identities_of
from cropdeck.boxes.table import NO_TRACK, corners_of
from cropdeck.plan.inputs import ExportInput

SubjectRule = Literal["longest", "largest", "central"]

# An optional column: whether a person chose another object as the subject of the box's video.
PASSED_OVER = "passed_over"
# An object with under this share of the longest one's boxes ranks last, so that a brief false box never wins.
MIN_SHARE_OF_LONGEST = 0.25

_BEST_FIRST = {
    "longest": {"boxes": False, "area": False},
    "largest": {"area": False},
    "central": {"off_centre": True},
}


def ranked_objects(boxes: pd.DataFrame, frame_sizes: Mapping[int, tuple[int, int]], rule: SubjectRule) -> pd.DataFrame:
    """The `video` and `identity` of each object among these tracked boxes, by video and best first."""
    videos, keys = pd.factorize(boxes["video"].to_numpy())
    frame_wh, corners = np.reshape([frame_sizes[key] for key in keys.tolist()], (-1, 2))[videos], corners_of(boxes)
    measures = pd.DataFrame(
        {
            "video": boxes["video"].to_numpy(),
            "identity": identities_of(boxes),
            "area": sizes(corners).prod(axis=1),
            "off_centre": np.hypot(*((corners[:, :2] + corners[:, 2:]) / 2 / frame_wh - 0.5).T),
        }
    ).groupby(["video", "identity"])
    objects = measures.mean().assign(boxes=measures.size()).reset_index()
    objects["is_brief"] = objects["boxes"] < MIN_SHARE_OF_LONGEST * objects.groupby("video")["boxes"].transform("max")
    ascending = {"video": True, "is_brief": True, **_BEST_FIRST[rule], "identity": True}
    return objects.sort_values(list(ascending), ascending=list(ascending.values()))[["video", "identity"]]


def in_subject(boxes: pd.DataFrame, frame_sizes: Mapping[int, tuple[int, int]], rule: SubjectRule) -> Mask:
    """Which boxes belong to their video's subject. A person's choice wins, even if none of its boxes is here."""
    eligible: Mask = boxes["track"].to_numpy() != NO_TRACK
    if PASSED_OVER in boxes:
        eligible &= ~boxes[PASSED_OVER].to_numpy()
    subjects = ranked_objects(boxes[eligible], frame_sizes, rule).drop_duplicates("video").set_index("video")
    is_subject: Mask = identities_of(boxes) == subjects["identity"].reindex(boxes["video"]).to_numpy()
    return is_subject


def missing_video_warnings(
    inputs: ExportInput, samples: pd.DataFrame, *, needs_label: bool, needs_track: bool
) -> list[str]:
    """Count and name the videos that give none of the `samples`, each under its first cause."""
    tracked = set(pd.unique(inputs.boxes["video"].to_numpy()[inputs.boxes["track"].to_numpy() != NO_TRACK]).tolist())
    exported = set(pd.unique(samples["video"]).tolist())
    no_boxes = "with no boxes ({}). Detect or draw some."
    no_label = "with no label ({}). A video's label comes from its class folder or its line in a file list."
    no_track = "with no track ({}). Clean up links boxes into tracks."
    other = "with nothing left ({}). Loosen the filter or the rules, or shorten the clips."
    names: dict[str, list[str]] = {no_boxes: list(inputs.without_boxes), no_label: [], no_track: [], other: []}
    for key, details in inputs.details.items():
        if key in exported or details.name in inputs.without_boxes:
            continue
        if needs_label and not details.label:
            names[no_label].append(details.name)
        else:
            names[no_track if needs_track and key not in tracked else other].append(details.name)
    return [
        f"Left out {counted(len(some), 'video')} {cause.format(some_of(some))}" for cause, some in names.items() if some
    ]
