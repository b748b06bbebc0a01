"""A track as a row of crops: which of its boxes to show, and where to split it between two of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Ints, evenly
from cropdeck._util.wording import counted
from cropdeck.boxes.geometry import iou
from cropdeck.boxes.groups import group_numbers
from cropdeck.boxes.table import NO_TRACK, corners_of
from cropdeck.errors import CropdeckError
from cropdeck.project.appearance.clearness import clearest
from cropdeck.project.appearance.similarity import embeddings_of
from cropdeck.project.project import Project
from cropdeck.project.queries.boxes import boxes_as_json, frames_to_decode
from cropdeck.project.saved.unconfirmed import unconfirmed_identities

# How far from its even place a crop may be taken, as a share of the distance to the next.
LEEWAY = 0.3
# How many boxes beyond each of the two crops also count when a switch between them is located.
CONTEXT = 10


class Switch(NamedTuple):
    """The first frame of a track that shows another object."""

    video: int
    track: int
    frame: int


def row_crops(project: Project, ids: Ints, slots: int) -> list[dict[str, Any]]:
    """The first and last of a track's boxes, which are in time order, and others about evenly between them.

    Those are moved to a seek point, or to a distance from one that a high power of two divides. Different rows then
    pick the same frames, and fewer are decoded.
    """
    if len(ids) <= slots:
        return boxes_as_json(project, ids)
    with project.store.reading() as columns:
        video, frames = int(columns["video"][ids[0]]), columns["frame"][ids]
    distance = frames_to_decode(project, video, frames)
    roundness = np.where(distance == 0, np.inf, distance & -distance)
    rows = evenly(np.arange(len(ids)), slots)
    reach = int(LEEWAY * (len(ids) // slots))
    choices = rows[1:-1, None] + np.arange(-reach, reach + 1)
    rows[1:-1] += roundness[choices].argmax(axis=1) - reach
    return boxes_as_json(project, ids[rows])


def clearest_boxes(project: Project, groups: Sequence[Ints]) -> Ints:
    """The box that best shows each group's object."""
    if not groups:
        return np.zeros(0, np.int64)
    numbers = np.arange(len(groups)).repeat(list(map(len, groups)))
    return clearest(project.store, project.catalog, np.concatenate(groups), numbers)[0]


def track_covers(project: Project, tracks: Sequence[Ints], typical: Ints) -> Ints:
    """Each track's clearest box, among those of the same class as its `typical` box."""
    with project.store.reading() as columns:
        classes = columns["class_id"]
        alike = [ids[classes[ids] == classes[box]] for ids, box in zip(tracks, typical, strict=True)]
    return clearest_boxes(project, alike)


def identity_rows(project: Project, identity: int, slots: int) -> list[list[dict[str, Any]]]:
    """A row of crops for each of an identity's kept tracks, in order of time. The filter hides none of them."""
    with project.store.reading() as columns:
        boxes = columns.table(columns.find(identity=identity, rejected=False), ["video", "track", "frame"])
    tracks = boxes.sort_values(["video", "frame"]).groupby(["video", "track"], sort=False)
    return [row_crops(project, track.index.to_numpy(), slots) for _, track in tracks]


def is_unconfirmed(project: Project, box: int) -> bool:
    """Whether the box's identity is unconfirmed."""
    with project.store.reading() as columns:
        return box < len(columns) and columns["identity"][box] in unconfirmed_identities(project.store)


def still_unconfirmed(project: Project, identities: list[int]) -> list[int]:
    unconfirmed = set(unconfirmed_identities(project.store).tolist())
    return [identity for identity in identities if identity in unconfirmed]


def tracks_of(project: Project, ids: Ints) -> list[tuple[int, int]]:
    """The (video, track) of these boxes, each once. Refuses if one has no track."""
    with project.store.reading() as columns:
        tracks = columns.table(ids, ["video", "track"])
    if loose := int((tracks["track"] == NO_TRACK).sum()):
        raise CropdeckError(
            f"The selection has {counted(loose, 'box')} without a track, so nothing changed. "
            "Clean up links boxes into tracks."
        )
    return [(video, track) for video, track in tracks.drop_duplicates().to_numpy().tolist()]


def likeliest_switch(project: Project, before: int, after: int) -> Switch:
    """Where a track goes from one box's object to a later box's: at a jump, a gap or a change of appearance.

    Appearance counts as far as it has been analysed. With no sign at all, the switch is midway.
    """
    with project.store.reading() as columns:
        known = after < len(columns["track"]) and columns["track"][after] != NO_TRACK
        video, track = (int(columns[name][after]) if known else -1 for name in ("video", "track"))
        boxes = columns.table(columns.find(video=video, track=track, rejected=False)).sort_values("frame")
    first, last = boxes.index.get_indexer(pd.Index([before, after])).tolist()
    if not 0 <= first < last:
        raise CropdeckError("These crops are no longer in one track, so nothing changed. Look at the rows again.")
    start = max(first - CONTEXT, 0)
    boxes = boxes.iloc[start : last + CONTEXT + 1]
    # From here on, entry n is about the step from box n to box n + 1.
    between = slice(first - start, last - start)
    corners, frames = corners_of(boxes), boxes["frame"].to_numpy()
    steps = np.maximum(np.diff(frames), 1)
    jump, gap = 1 - iou(corners[:-1], corners[1:]), 1 - steps.min() / steps
    signs = (jump + gap / 2)[between] + _change_of_appearance(project, boxes.index.to_numpy(), between)
    off_centre = np.abs(np.linspace(-1, 1, len(signs)))
    return Switch(video, track, int(frames[1:][between][np.argmax(signs - 0.01 * off_centre)]))


def _change_of_appearance(project: Project, ids: Ints, steps: slice) -> Floats:
    """For each of these steps, the share of the embeddings' variance that a split there explains, scaled up to 1."""
    rows, vectors = embeddings_of(project.store, project.catalog, ids)
    shares = np.zeros(len(ids) - 1)
    if len(rows) > 1:
        vectors = vectors - vectors.mean(axis=0)
        left = np.arange(1, len(rows))
        explained = np.square(vectors.cumsum(axis=0)[:-1]).sum(axis=1) * len(rows) / (left * left[::-1])
        shares[rows[0] : rows[-1]] = np.repeat(explained / max(np.square(vectors).sum(), 1e-9), np.diff(rows))
    return np.asarray(shares[steps] / max(shares[steps].max(), 0.1))


def shared_identities(project: Project) -> list[dict[str, int]]:
    """The video, track and identity of each track whose identity has another, in order."""
    return project.store.cached("identities", lambda: _shared_identities(project))


def _shared_identities(project: Project) -> list[dict[str, int]]:
    with project.store.reading() as columns:
        ids = columns.find(rejected=False)
        numbers = group_numbers(columns["video"][ids], columns["track"][ids])
        # Any box stands for its track. `drop_duplicates` is several times slower.
        one_each = np.empty(numbers.max(initial=-1) + 1, np.int64)
        one_each[numbers] = ids
        boxes = columns.table(one_each, ["video", "track", "identity"])
    tracks = boxes[boxes["track"] != NO_TRACK]
    shared = tracks[tracks.duplicated("identity", keep=False)].to_numpy().tolist()
    return [{"video": video, "track": track, "identity": identity} for video, track, identity in shared]
