"""A project's boxes as label files."""

from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from cropdeck._util.wording import counted
from cropdeck.boxes.table import XYXY
from cropdeck.errors import CropdeckError
from cropdeck.labels import write_labels
from cropdeck.project.catalog import Catalog
from cropdeck.project.ingest.stride import require_strides
from cropdeck.project.output.snapshot import protect_inputs
from cropdeck.project.saved.classes import class_names_of
from cropdeck.project.saved.filtering import saved_filter
from cropdeck.project.saved.regions import regions_of
from cropdeck.project.saved.unconfirmed import confirmed_identities, unconfirmed_identities
from cropdeck.project.storage.label_imports import label_import
from cropdeck.project.storage.store import Store
from cropdeck.project.tables import copy_kept, in_frame_order


def export_labels(
    store: Store, catalog: Catalog, out: Path | TextIO, *, to: str, overwrite: bool, inputs: Sequence[Path] = ()
) -> list[str]:
    """Write every kept box outside the ignored regions, and return warnings about what the format cannot hold."""
    if isinstance(out, Path):
        protect_inputs(store, catalog, out)
    with store.reading():
        boxes, class_names, entries = copy_kept(store), class_names_of(store), catalog.present()
        if not entries:
            raise CropdeckError("There are no labels to write: the project has no video.")
        require_strides(store, catalog, boxes["video"].unique().tolist())
        boxes["identity"], unconfirmed = confirmed_identities(store, boxes), len(unconfirmed_identities(store))
        ignored = regions_of(store).hold(boxes)
        boxes = boxes[~ignored] if ignored.any() else boxes
        noise = [
            record.min_confidence for one in entries if (record := label_import(store, one)) and record.min_confidence
        ]
        # Lowering or lifting the filter says that weaker boxes are wanted.
        min_confidence = min(*noise, saved_filter(store).min_confidence or 0) if noise else None
    # Lines of a file list that share a file are one video in label files, where their ranges may overlap.
    first_of: dict[object, int] = {}
    files = {video_id: first_of.setdefault(entry.place[:2], video_id) for video_id, entry in entries.items()}
    if len(first_of) < len(entries):
        lines, boxes = boxes["video"], boxes.assign(video=boxes["video"].map(files))
        same_box = [boxes[name] for name in ("video", "frame", "track", "class_id", *XYXY)]
        boxes = boxes[lines == lines.groupby(same_box).transform("min")]
    targets = catalog.label_targets(first_of.values())
    warnings = write_labels(
        in_frame_order(boxes),
        class_names,
        out,
        to=to,
        targets=targets,
        inputs=inputs,
        overwrite=overwrite,
        min_confidence=min_confidence,
    )
    if count := int(ignored.sum()):
        warnings.append(f"Left out {counted(count, 'box')} in an ignored region, which label files do not record.")
    if unconfirmed and to == "csv":
        warnings.append(
            f"Clean up's joins were left out of {unconfirmed:,} unconfirmed "
            f"{'identity' if unconfirmed == 1 else 'identities'}, whose tracks are written as different objects. "
            "To keep a join, confirm it first."
        )
    return warnings
