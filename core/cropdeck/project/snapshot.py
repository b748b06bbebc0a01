"""What an export reads from a project, taken at one moment so that later edits do not reach it."""

from typing import NamedTuple

import pandas as pd

from cropdeck._util.paths import printable
from cropdeck.errors import CancelledError, CropdeckError
from cropdeck.export import ExportSettings, VideoDetails
from cropdeck.plan.labels import CONFIRMED
from cropdeck.project.attributes import with_attributes
from cropdeck.project.catalog import Catalog
from cropdeck.project.classes import class_names_of
from cropdeck.project.identities import confirmed_identities
from cropdeck.project.ingest.merge import detectors_of
from cropdeck.project.ingest.stride import require_strides
from cropdeck.project.settings import saved_settings
from cropdeck.project.storage.store import Store
from cropdeck.video import Video


class Snapshot(NamedTuple):
    """`skipped` has a warning for each video that is left out."""

    settings: ExportSettings
    boxes: pd.DataFrame
    class_names: dict[int, str]
    videos: dict[int, Video]
    details: dict[int, VideoDetails]
    skipped: list[str]


def copy_kept(store: Store) -> pd.DataFrame:
    """In no order: sorting can wait until edits are no longer held up."""
    with store.reading() as columns:
        return with_attributes(store, columns.table(columns.find(rejected=False)))


def take_snapshot(store: Store, catalog: Catalog) -> Snapshot:
    with store.reading():
        saved, boxes, class_names = saved_settings(store), copy_kept(store), class_names_of(store)
        boxes[CONFIRMED], entries = confirmed_identities(store, boxes), catalog.entries()
        require_strides(store, catalog, [one for one in boxes["video"].unique().tolist() if not entries[one].left_out])
        details = {
            one: VideoDetails(entry.name, entry.label, entry.metadata, tuple(detectors_of(store, one)))
            for one, entry in enumerate(entries)
        }
    videos, skipped = {}, []
    for video_id in sorted(boxes["video"].unique().tolist()):
        try:
            if entries[video_id].left_out:
                raise CropdeckError(entries[video_id].left_out)
            videos[video_id] = catalog.video(video_id)
        except CancelledError:
            raise
        except CropdeckError as problem:
            skipped.append(printable(f"Skipped {entries[video_id].name}: {problem}"))
    if skipped and not videos:
        raise CropdeckError(f"There is nothing to export. {skipped[0]}")
    details = {one: details[one] for one in videos}
    boxes = boxes[boxes["video"].isin(videos)] if skipped else boxes
    return Snapshot(saved, boxes, class_names, videos, details, skipped)
