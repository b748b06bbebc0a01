"""A project's boxes and videos as the tables that programs get."""

import numpy as np
import pandas as pd

from cropdeck._util.arrays import as_slice
from cropdeck.boxes.attributes import attribute_columns
from cropdeck.boxes.table import ClassNames, for_display, shown_identities
from cropdeck.project.catalog import Catalog
from cropdeck.project.saved.attributes import with_attributes
from cropdeck.project.storage.store import Store


def in_frame_order(boxes: pd.DataFrame) -> pd.DataFrame:
    return boxes.iloc[as_slice(np.lexsort((boxes["frame"], boxes["video"])))]


def boxes_table(boxes: pd.DataFrame, class_names: ClassNames) -> pd.DataFrame:
    shown = for_display(boxes, class_names)
    shown = shown.assign(video=boxes["video"].astype(np.int64), identity=shown_identities(boxes))
    return pd.concat([shown, boxes[list(attribute_columns(boxes).values())]], axis=1)


def videos_table(store: Store, catalog: Catalog) -> pd.DataFrame:
    with store.reading() as columns:
        entries = catalog.present()
        boxes, edits, automatic_edits = (
            np.bincount(columns["video"][ids], minlength=len(catalog.entries()))[list(entries)]
            for ids in (
                columns.find(rejected=False),
                columns.find(touched=True, automatic=False),
                columns.find(automatic=True),
            )
        )
    problems = [catalog.problem(video_id) or entry.left_out for video_id, entry in entries.items()]
    return pd.DataFrame(
        [(e.name, e.width, e.height, e.frame_count, e.fps, e.duration_s) for e in entries.values()],
        columns=["name", "width", "height", "frames", "fps", "duration_s"],
        index=pd.Index(list(entries), dtype=np.int64, name="video"),
    ).assign(
        boxes=boxes,
        edits=edits,
        automatic_edits=automatic_edits,
        label=pd.array([entry.label for entry in entries.values()], "string"),
        problem=pd.array(problems, "string"),
    )


def copy_kept(store: Store) -> pd.DataFrame:
    """A copy of the kept boxes. It is unsorted, so that the lock is held briefly."""
    with store.reading() as columns:
        return with_attributes(store, columns.table(columns.find(rejected=False)))
