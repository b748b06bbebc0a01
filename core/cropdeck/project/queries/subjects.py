"""A video as a row of crops: its subject over time, and the objects that could be its subject."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cropdeck._util.arrays import Ints
from cropdeck.boxes.table import NO_TRACK
from cropdeck.plan.subjects import ranked_objects
from cropdeck.project.project import Project
from cropdeck.project.queries.boxes import boxes_as_json
from cropdeck.project.queries.rows import clearest_boxes, row_crops
from cropdeck.project.saved.settings import saved_settings
from cropdeck.project.saved.subjects import chosen_subjects

# The subject gets this share of a row's crops, and the objects get the rest.
SUBJECT_SHARE = 0.45


def video_rows(project: Project, shown: Mapping[int, Ints], slots: int) -> list[dict[str, Any]]:
    """A row for each video, given the boxes that the filter shows in it, in time order.

    The subject is the export's. If the export takes every track, it is the chosen or else the longest one.
    """
    with project.store.reading() as columns:
        rule, entries = saved_settings(project.store).subject or "longest", project.catalog.entries()
        boxes = columns.table(np.concatenate([np.zeros(0, np.int64), *shown.values()]))
        chosen = chosen_subjects(project.store)
    boxes = boxes[boxes["track"] != NO_TRACK]
    ids_of = {key: boxes.index.to_numpy()[rows] for key, rows in boxes.groupby(["video", "identity"]).indices.items()}
    ranked = ranked_objects(boxes, {video: (entries[video].width, entries[video].height) for video in shown}, rule)
    subject_slots = max(round(SUBJECT_SHARE * slots), 1)

    rows: list[dict[str, Any]] = []
    offered: list[tuple[dict[str, Any], Ints, bool]] = []
    for video, ids in shown.items():
        identities = ranked["identity"][ranked["video"] == video].tolist()
        subject = chosen.get(video, identities[0] if identities else None)
        its_ids = ids_of.get((video, subject), ids[:0])
        # The order is the rule's, so that a choice moves no crop.
        listed = identities[: slots - subject_slots]
        if len(its_ids) and subject not in listed:
            listed[-1:] = [subject]
        row: dict[str, Any] = {
            "video": video,
            "videoLabel": entries[video].label,
            "boxes": len(ids),
            "objects": len(identities),
            "subject": {"boxes": len(its_ids), "why": "chosen" if video in chosen else rule, "slots": subject_slots},
            "crops": row_crops(project, its_ids, subject_slots),
        }
        rows.append(row)
        offered += [(row, ids_of[video, identity], identity == subject) for identity in listed]
    covers = boxes_as_json(project, clearest_boxes(project, [ids for _, ids, _ in offered]))
    for (row, ids, is_subject), cover in zip(offered, covers, strict=True):
        row["crops"].append(cover | {"candidate": {"boxes": len(ids), "isSubject": bool(is_subject)}})
    return rows
