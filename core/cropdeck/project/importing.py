"""Bring label files into a project, and keep track of how they were read."""

import contextlib
import dataclasses
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from cropdeck.errors import CropdeckError
from cropdeck.labels import Labels, LabelTarget, Numbering, read_labels
from cropdeck.project.catalog import Catalog
from cropdeck.project.classes import class_names_of, set_class_names
from cropdeck.project.file import SUFFIX
from cropdeck.project.records import NO_LABEL_FRAME, Ids
from cropdeck.project.store import Store


class DifferentLabelsError(CropdeckError):
    """New labels would replace boxes that the user has worked on."""


@dataclass(frozen=True, kw_only=True)
class LabelImport:
    """How a video's labels were read. `signature` tells cheaply that the files are the same, `digest` surely."""

    name: str
    signature: str
    digest: str
    numbering: Numbering
    report: list[str]
    warnings: list[str]


def label_import(store: Store, video_id: int) -> LabelImport | None:
    """The record of the video's labels, if it has any."""
    with store.reading():
        fields: dict[str, Any] | None = store.document(f"labels/{video_id}")
    return LabelImport(**{**fields, "numbering": Numbering(**fields["numbering"])}) if fields else None


def import_labels(
    store: Store, catalog: Catalog, video_id: int, path: Path, numbering: dict[str, int], *, replace: bool = False
) -> LabelImport | None:
    """Read labels into the project, or return None if they are the ones that it has.

    Other labels take the place of the earlier ones as one undo step. Where that would drop edits, it needs `replace`.
    """
    known = label_import(store, video_id)
    signature = _signature(path.resolve())
    if known and known.signature == signature and not replace:
        return None
    entry = catalog.entry(video_id)
    target = LabelTarget(entry.width, entry.height, Path(entry.name).stem, entry.frame_count, entry.fps)
    labels = read_labels(path, target, **numbering)
    record = LabelImport(
        name=path.resolve().name,
        signature=signature,
        digest=_digest(labels),
        numbering=labels.numbering,
        report=labels.report.lines(),
        warnings=labels.report.warnings,
    )
    if known and known.digest == record.digest and not replace:
        return None
    with store.step(f"Import {record.name}", undoable=len(store.columns) > 0) as step:
        if known:
            earlier = store.columns.find(video=video_id)
            if store.columns["touched"][earlier].any() and not replace:
                raise DifferentLabelsError(
                    f"{path} holds other boxes than the ones that were edited in {store.file.path}. Leave the labels "
                    "out to go on with your edits, or name another project (--project NEW.cropdeck) to start afresh."
                )
            step.assign(earlier, present=False)
        step.add(labels.boxes.assign(video=video_id))
        set_class_names(step, {**class_names_of(store), **labels.class_names})
        step.documents[f"labels/{video_id}"] = dataclasses.asdict(record)
    return record


def numbering_doubts(store: Store, catalog: Catalog, video_id: int) -> list[str]:
    """Signs that the stride and offset in force do not suit the video."""
    with store.reading() as columns:
        known = label_import(store, video_id)
        label_frames = columns["label_frame"][_imported_ids(store, video_id)]
    return known.numbering.doubts(label_frames, catalog.entry(video_id).frame_count) if known else []


def renumber(store: Store, video_id: int, numbering: dict[str, Any]) -> bool:
    """Move the imported boxes, edits and all, to the frames that another stride or offset gives. True if any move."""
    with store.step("Change the stride or offset") as step:
        known = label_import(store, video_id)
        if known is None or (changed := dataclasses.replace(known.numbering, **numbering)) == known.numbering:
            return False
        ids = _imported_ids(store, video_id)
        step.assign(ids, frame=changed.frames(store.columns["label_frame"][ids]))
        step.documents[f"labels/{video_id}"] = dataclasses.asdict(dataclasses.replace(known, numbering=changed))
    return True


def _imported_ids(store: Store, video_id: int) -> Ids:
    ids = store.columns.find(video=video_id)
    return ids.compress(store.columns["label_frame"][ids] != NO_LABEL_FRAME)


def _signature(path: Path) -> str:
    files = [path]
    if path.is_dir():
        files = [Path(folder, name) for folder, _, names in os.walk(path) for name in names if SUFFIX not in name]
    stats = []
    for file in files:
        with contextlib.suppress(OSError):  # The reader reports what it cannot read.
            stat = file.stat()
            stats.append((str(file), stat.st_size, stat.st_mtime_ns))
    return hashlib.sha256(ascii(sorted(stats)).encode()).hexdigest()


def _digest(labels: Labels) -> str:
    rows = pd.util.hash_pandas_object(labels.boxes.drop(columns="frame"), index=False)
    return hashlib.sha256(rows.to_numpy().tobytes()).hexdigest()
