"""An export from start to finish."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from cropdeck.boxes import ClassNames
from cropdeck.crop import make_cropper
from cropdeck.errors import CropdeckError
from cropdeck.export.folder import claimed, make_room, written_whole
from cropdeck.export.manifest import write_manifest
from cropdeck.export.names import MANIFEST
from cropdeck.export.plan import plan_export, rows_by_video
from cropdeck.export.report import ExportReport, Progress, counted, left_out
from cropdeck.export.runner import run_in_line
from cropdeck.export.settings import ExportSettings
from cropdeck.video import Video


def export_dataset(
    boxes: pd.DataFrame,
    videos: Mapping[int, Video],
    class_names: ClassNames,
    out: Path,
    settings: ExportSettings,
    *,
    progress: Callable[[Progress], None] | None = None,
    cancel: threading.Event | None = None,
) -> ExportReport:
    """Write a folder of crops for each class into `out`, and manifest.csv once they are all there.

    `boxes` is a box table indexed by box id, with a `video` column of keys into `videos`. `progress` is called on
    this thread. Setting `cancel` stops the export within a batch of crops.
    """
    started, out, class_names = time.monotonic(), out.expanduser().absolute(), dict(class_names)
    # Whatever can fail early does so before an earlier export is touched.
    plan = plan_export(boxes, videos, class_names, settings)
    for key in rows_by_video(plan.crops):
        videos[key].reader().close()  # Refuses a file that has gone or changed.
    cropper = make_cropper(settings.device)
    folders, total = set(plan.crops["folder"].unique()), len(plan.crops)

    with claimed(out):
        foreign = make_room(out, plan.crops["path"], folders)
        written, unreadable = np.zeros((2, total), np.bool_)
        cancel = cancel or threading.Event()
        for result in run_in_line(plan.tasks(out), cropper, total=total, progress=progress, cancel=cancel):
            written[result.written] = unreadable[result.unreadable] = True

        crops_by_class = {str(name): int(n) for name, n in plan.crops["folder"][written].value_counts().items()}
        for folder in folders - crops_by_class.keys():
            with suppress(OSError):  # Loaders refuse a class with no images, but somebody's files may be in it.
                (out / folder).rmdir()

        lost = plan.crops[unreadable]
        warnings = plan.warnings + [
            left_out(videos[key], lost["frame"].to_numpy()[rows], "where the video cannot be decoded")
            for key, rows in rows_by_video(lost).items()
        ]
        if unreadable.all():
            raise CropdeckError(" ".join(["No crop could be made.", *warnings, "Check that the video plays."]))
        if foreign:
            warnings.append(f"Kept {counted(len(foreign), 'file')} that Cropdeck did not make, such as {foreign[0]}.")

        whole = bool((written | unreadable).all())
        if whole:
            with written_whole(out / MANIFEST) as file:
                write_manifest(plan, np.flatnonzero(written), class_names, file)

    return ExportReport(
        out=out,
        crops_by_class=crops_by_class,
        cropper=cropper.description,
        cropper_reason=cropper.reason,
        seconds=time.monotonic() - started,
        cancelled=not whole,
        warnings=warnings,
    )
