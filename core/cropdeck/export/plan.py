"""Decide everything before a pixel is read: each crop's window and path, and the tasks that will make them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cropdeck.boxes import ClassNames, corners_of
from cropdeck.crop import Windows, plan_windows
from cropdeck.errors import CropdeckError
from cropdeck.export.crop_files import CropFiles
from cropdeck.export.details import VideoDetails, details_for
from cropdeck.export.names import class_folders, safe_name
from cropdeck.export.report import counted, left_out, skipped
from cropdeck.export.settings import ExportSettings
from cropdeck.export.task import Task, Workload, task_spans
from cropdeck.video import Video


@dataclass(frozen=True, kw_only=True, eq=False)
class Plan:
    """`crops` is a box table with `video`, `folder` and `path`, by video, frame and id; `windows` has the same rows."""

    crops: pd.DataFrame
    windows: Windows
    videos: Mapping[int, Video]
    details: Mapping[int, VideoDetails]
    settings: ExportSettings
    warnings: list[str]

    def workload(self) -> Workload:
        frames = self.crops["frame"].to_numpy()
        parts = ((self.videos[key], frames[rows]) for key, rows in rows_by_video(self.crops).items())
        return Workload.of(parts, exact=self.settings.format == "png")

    def tasks(self, out: Path) -> Iterator[Task[None]]:
        """A task's key is its rows of the plan."""
        frames, settings = self.crops["frame"].to_numpy(), self.settings
        for key, of_video in rows_by_video(self.crops).items():
            for span in task_spans(self.videos[key], frames[of_video]):
                rows = slice(of_video.start + span.start, of_video.start + span.stop)
                sink = CropFiles(out, self.crops["path"].iloc[rows].tolist(), settings.format, settings.quality)
                yield Task(key=rows, video=self.videos[key], frames=frames[rows], windows=self.windows[rows], sink=sink)


def rows_by_video(crops: pd.DataFrame) -> dict[int, slice]:
    """Each video's rows in a table that is sorted by video."""
    keys, starts, counts = np.unique(crops["video"].to_numpy(), return_index=True, return_counts=True)
    return {int(key): slice(int(at), int(at + count)) for key, at, count in zip(keys, starts, counts, strict=True)}


def plan_export(
    boxes: pd.DataFrame,
    videos: Mapping[int, Video],
    class_names: ClassNames,
    settings: ExportSettings,
    *,
    details: Mapping[int, VideoDetails] | None = None,
    warnings: Sequence[str] = (),
) -> Plan:
    """Plan a crop for each kept box that has pixels. The plan is a copy, so later edits don't reach it."""
    if not boxes.index.is_unique:
        raise ValueError("Box ids name the files, so the table's index must be unique.")
    kept = boxes[~boxes["rejected"]]
    failures = settings.failures(lambda name: kept[name].to_numpy(), class_names)
    if failures:
        kept = kept[~np.logical_or.reduce(list(failures.values()))]
    kept = kept.iloc[np.lexsort((kept.index, kept["frame"], kept["video"]))]
    by_video = rows_by_video(kept)

    frame_wh = np.empty((len(kept), 2), np.int64)
    for key, rows in by_video.items():
        frame_wh[rows] = videos[key].frame_sizes(kept["frame"].to_numpy()[rows])
    windows = plan_windows(corners_of(kept), frame_wh, settings)

    details = details_for(videos, details or {})
    wanted, video_problems, box_problems = ~windows.empty, list(warnings), []
    for key, rows in by_video.items():
        video, name, frames = videos[key], details[key].name, kept["frame"].to_numpy()[rows]
        try:
            video.reader().close()  # Refuses a file that has gone or changed.
        except CropdeckError as error:
            wanted[rows] = False
            video_problems.append(skipped(name, len(frames), str(error)))
            continue
        absent = (frames < 0) | (frames >= video.frame_count)
        wanted[rows] &= ~absent
        if absent.any():
            box_problems.append(left_out(name, frames[absent], f"outside its {counted(video.frame_count, 'frame')}"))
        if (outside := windows.empty[rows] & ~absent).any():
            box_problems.append(left_out(name, frames[outside], "with no pixel in the picture"))
    if not wanted.any():
        if box_problems:
            box_problems.append("Check that the labels belong to the video.")
        cure = video_problems + box_problems or ["Loosen the filter." if failures else "Load or draw some boxes."]
        raise CropdeckError(" ".join(["There is nothing to export.", *cure]))

    return Plan(
        crops=_with_paths(kept[wanted], videos, class_names, settings.format),
        windows=windows[wanted],
        videos=dict(videos),
        details=details,
        settings=settings,
        warnings=video_problems + box_problems,
    )


def _with_paths(crops: pd.DataFrame, videos: Mapping[int, Video], class_names: ClassNames, suffix: str) -> pd.DataFrame:
    """The box id keeps paths distinct, whatever the videos are called."""
    folder = crops["class_id"].map(class_folders(crops["class_id"].unique().tolist(), class_names)).astype("string")
    stem = crops["video"].map({key: safe_name(video.stem) for key, video in videos.items()}).astype("string")
    frame = crops["frame"].astype("string").str.pad(6, fillchar="0")
    box_id = crops.index.to_series().astype("string")
    return crops.assign(folder=folder, path=folder + "/" + stem + "_" + frame + "_" + box_id + f".{suffix}")
