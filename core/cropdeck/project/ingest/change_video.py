"""Remove one of a project's videos, or say where it has moved."""

import dataclasses
from pathlib import Path

from cropdeck._util.notices import Notice, info
from cropdeck._util.wording import counted
from cropdeck.errors import CropdeckError
from cropdeck.project.catalog import Catalog
from cropdeck.project.ingest.videos import location_of, readable_content
from cropdeck.project.storage.store import Store
from cropdeck.sources.finding import find_videos
from cropdeck.video.video import recorded_forms


def remove_video(store: Store, catalog: Catalog, video: int | str) -> Notice:
    """One undo step."""
    with store.step("Remove a video") as step:
        video_id = catalog.id_of(video)
        boxes = step.columns.find(video=video_id)
        step.assign(boxes, present=False)
        step.documents[f"labels/{video_id}"] = None
        catalog.mark_removed(step, video_id)
        kept = int((~step.columns["rejected"][boxes]).sum())
        what = f"{catalog.entry(video_id).name} with {counted(kept, 'box')}"
        step.label = f"Remove {what}"
    return info("video_removed", f"Removed {what}. Undo brings it back.")


def relink_video(store: Store, catalog: Catalog, video: int | str, path: Path) -> None:
    """Point a video at the file with its content: `path` itself, or one in that folder or tar."""
    old = catalog.entry(catalog.id_of(video))
    videos = find_videos([path]).videos
    found = next((one for one in videos if old.fingerprint in recorded_forms(readable_content(one))), None)
    if found is None:
        raise CropdeckError(
            f"{path} does not have the content of {old.name}, so its boxes would land on the wrong pictures. "
            "Choose the original file, or a folder that holds it."
        )
    with store.transaction("Relink a video"):
        entries = list(catalog.entries())
        for video_id, entry in enumerate(entries):  # Lines of a file list may share the file.
            if (entry.path, entry.member, entry.fingerprint) == (old.path, old.member, old.fingerprint):
                entries[video_id] = dataclasses.replace(entry, **location_of(catalog, found))
        catalog.save(entries, {})
