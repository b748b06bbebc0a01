"""An export from start to finish."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from cropdeck.boxes import ClassNames
from cropdeck.errors import CropdeckError
from cropdeck.export.details import VideoDetails
from cropdeck.export.folder import claimed, make_room, written_whole
from cropdeck.export.manifest import write_manifest
from cropdeck.export.names import MANIFEST
from cropdeck.export.plan import Plan, plan_export, rows_by_video
from cropdeck.export.report import ExportReport, Progress, counted, left_out, skipped
from cropdeck.export.runner import run_tasks
from cropdeck.export.settings import ExportSettings
from cropdeck.export.task import TaskResult
from cropdeck.video import Video


def export_dataset(
    boxes: pd.DataFrame,
    videos: Mapping[int, Video],
    class_names: ClassNames,
    out: Path,
    settings: ExportSettings,
    *,
    details: Mapping[int, VideoDetails] | None = None,
    warnings: Sequence[str] = (),
    progress: Callable[[Progress], None] | None = None,
    cancel: threading.Event | None = None,
) -> ExportReport:
    """Write a folder of crops for each class into `out`, and manifest.csv once they are all there.

    `boxes` is a box table indexed by box id, with a `video` column of keys into `videos` and `details`. A video that
    fails is reported and skipped; `warnings`, about those that the caller has left out, go into the report too.
    `progress` is called on this thread. Setting `cancel` stops the export within a batch of crops.
    """
    started, out, class_names = time.monotonic(), out.expanduser().absolute(), dict(class_names)
    # Whatever can fail early does so before an earlier export is touched.
    plan = plan_export(boxes, videos, class_names, settings, details=details, warnings=warnings)
    running = run_tasks(plan.tasks(out), plan.workload(), settings, progress=progress, cancel=cancel)
    folders, total = set(plan.crops["folder"].unique()), len(plan.crops)

    with claimed(out):
        foreign = make_room(out, plan.crops["path"], folders)
        written, lost = np.zeros((2, total), np.bool_)
        results = list(running)
        for result in results:
            lost[result.key][result.unreadable] = True
            written[result.key] = result.done & ~lost[result.key]

        crops_by_class = {str(name): int(n) for name, n in plan.crops["folder"][written].value_counts().items()}
        for folder in folders - crops_by_class.keys():
            with suppress(OSError):  # Loaders refuse a class with no images, but somebody's files may be in it.
                (out / folder).rmdir()

        warnings = plan.warnings + _losses(plan, results)
        if lost.all():
            raise CropdeckError(" ".join(["No crop could be made.", *warnings, "Check that the video plays."]))
        if foreign:
            warnings.append(f"Kept {counted(len(foreign), 'file')} that Cropdeck did not make, such as {foreign[0]}.")

        whole = bool((written | lost).all())
        if whole:
            with written_whole(out / MANIFEST) as file:
                write_manifest(plan, np.flatnonzero(written), class_names, file)

    return ExportReport(
        out=out,
        crops_by_class=crops_by_class,
        cropper=results[0].cropper if results else "",
        cropper_reason=results[0].cropper_reason if results else "",
        seconds=time.monotonic() - started,
        cancelled=not whole,
        warnings=warnings,
    )


def _losses(plan: Plan, results: list[TaskResult[None]]) -> list[str]:
    """For each video, one warning about its unreadable frames and one about its failure."""
    keys, frames = plan.crops["video"].to_numpy(), plan.crops["frame"].to_numpy()
    unreadable = np.zeros(len(frames), np.bool_)
    failures: dict[int, tuple[int, str]] = {}
    for result in results:
        if result.problem:
            key = int(keys[result.key.start])
            count, problem = failures.get(key, (0, result.problem))
            failures[key] = count + len(result.unreadable), problem
        else:
            unreadable[result.key][result.unreadable] = True
    return [skipped(plan.details[key].name, *failure) for key, failure in failures.items()] + [
        left_out(plan.details[key].name, frames[unreadable][rows], "where the video cannot be decoded")
        for key, rows in rows_by_video(plan.crops[unreadable]).items()
    ]
