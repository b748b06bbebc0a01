"""The tasks that make a plan's samples, and what their results say."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from cropdeck._util.arrays import Ints
from cropdeck._util.notices import Notice, warning
from cropdeck._util.wording import counted
from cropdeck.engine.task import CROPS_PER_TASK, Task, TaskResult, Workload, task_spans
from cropdeck.errors import CropdeckError
from cropdeck.export.folder import work_file
from cropdeck.export.sink import Encoder, SampleSink
from cropdeck.plan.candidates import left_out, rows_by_video, skipped
from cropdeck.plan.plan import Plan

# A clip's frames wait in memory until its last is cut.
_WAITING_BYTES = 256_000_000
_MAX_CLIP_BYTES = 1_000_000_000
# Neighbouring tasks decode a clip's length twice, so a task should have many clips.
_MIN_CLIPS, _CLIP_ROWS_PER_TASK = 64, 10_000


def check_clip_memory(plan: Plan) -> None:
    if (largest := _largest_sample_bytes(plan, np.arange(len(plan.samples)))) > _MAX_CLIP_BYTES:
        raise CropdeckError(
            f"One clip would take {largest / 1e9:.1f} GB of memory, and the limit is {_MAX_CLIP_BYTES / 1e9:g}. "
            "Lower the clip length or the size."
        )


def workload(plan: Plan, missing: Ints) -> Workload:
    """The job's size. It counts the whole plan's pixels, so that a resume chooses the same decoder and resizer."""
    frames = plan.crops["frame"].to_numpy()
    parts = ((plan.videos[key], np.sort(frames[rows])) for key, rows in rows_by_video(plan.crops).items())
    whole = Workload.of(parts, exact=plan.settings.suffix in ("png", "npy"))
    return replace(whole, crops=len(missing) * plan.length, exported_crops=whole.crops)


def sample_tasks(plan: Plan, missing: Ints, out: Path, first_log: int) -> Iterator[Task[None]]:
    """The tasks that make the `missing` samples. A task's key is its samples."""
    frames, log_numbers = plan.crops["frame"].to_numpy(), itertools.count(first_log)
    workers = plan.settings.likely_workers
    for key, of_video in rows_by_video(plan.samples).items():
        video, wanted = plan.videos[key], missing[slice(*np.searchsorted(missing, [of_video.start, of_video.stop]))]
        per_task = None if plan.length == 1 else max(CROPS_PER_TASK // plan.length, _MIN_CLIPS)
        later = len(plan.samples) - of_video.stop
        spans = task_spans(video, frames[wanted * plan.length], per_task, workers=workers, later=later)
        groups: Iterator[Ints] = (wanted[span] for span in spans)
        if plan.length > 1:
            groups = (group for clips in groups for group in clip_groups(plan, clips))
        for samples in groups:
            rows, log_number = plan.crop_rows(samples), next(log_numbers)
            slots = np.argsort(frames[rows], kind="stable")
            sink = SampleSink(
                out=out,
                log=work_file(out, f"{log_number}.log"),
                spool=work_file(out, f"{log_number}.spool"),
                samples=samples,
                paths=None if plan.settings.is_sharded else plan.paths(samples),
                slots=slots,
                fps=video.fps,
                encoder=Encoder.of(plan.settings),
                grey=plan.grey(key),
            )
            yield Task(
                key=samples,
                video=video,
                frames=frames[rows[slots]],
                windows=plan.windows[rows[slots]],
                sink=sink,
                rows_per_unit=plan.length,
            )


def clip_groups(plan: Plan, clips: Ints) -> Iterator[Ints]:
    """Runs of one video's clips. Where too many overlap to wait in memory together, several tasks share them."""
    at_once, span = max(_CLIP_ROWS_PER_TASK // plan.length, 1), (plan.length - 1) * plan.settings.clip_step
    for first in range(0, len(clips), at_once):
        run = clips[first : first + at_once]
        starts = plan.samples["frame"].to_numpy()[run]
        overlapping = int((np.arange(len(run)) + 1 - np.searchsorted(starts, starts - span)).max())
        parts = min(math.ceil(overlapping * _largest_sample_bytes(plan, run) / _WAITING_BYTES), len(run))
        yield from (run[part::parts] for part in range(parts))


def _largest_sample_bytes(plan: Plan, samples: Ints) -> int:
    rows = samples * plan.length
    return int((plan.windows.out_w[rows] * plan.windows.out_h[rows]).max()) * 3 * plan.length


class Outcome:
    """What the report needs of the tasks' results, so that they need not be kept."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._unreadable = np.zeros(len(plan.samples), np.bool_)
        self._failures: dict[int, tuple[int, str]] = {}
        self._decoders: dict[int, set[str]] = {}
        self._notes: dict[str, None] = {}
        self.croppers: dict[str, str] = {}
        self.finished = 0

    def add(self, result: TaskResult[None]) -> None:
        plan, samples = self._plan, result.key
        key = int(plan.samples["video"].iloc[samples[0]])
        self._decoders.setdefault(key, set()).add(result.decoder)
        self._notes |= dict.fromkeys(result.notes)
        self.croppers.setdefault(result.cropper, result.cropper_reason)
        self.finished += len(samples) * result.done
        slots = np.argsort(plan.crops["frame"].to_numpy()[plan.crop_rows(samples)], kind="stable")
        lost = samples[np.unique(slots[result.unreadable] // plan.length)]
        if result.problem:
            count, problem = self._failures.get(key, (0, result.problem))
            self._failures[key] = count + len(lost) * plan.length, problem
        else:
            self._unreadable[lost] = True

    def decoders(self) -> dict[str, str]:
        names = {key: " and ".join(sorted(filter(None, used))) for key, used in sorted(self._decoders.items())}
        return {self._plan.details[key].name: name for key, name in names.items() if name}

    def notices(self) -> list[Notice]:
        """For each video, one warning about its failure and one about its unreadable frames; then the retries."""
        plan, lost = self._plan, self._plan.samples[self._unreadable]
        failures = sorted(self._failures.items())
        notices = [warning("video_failed", skipped(plan.details[key].name, *failure)) for key, failure in failures]
        for key, rows in rows_by_video(lost).items():
            name, frames = plan.details[key].name, lost["frame"].to_numpy()[rows]
            why = "that cannot be decoded" if plan.length == 1 else "with a frame that cannot be decoded"
            text = (
                left_out(name, frames, "where the video cannot be decoded")
                if plan.settings.unit == "crop"
                else f"{name}: left out {counted(len(frames), plan.settings.unit)} {why} "
                f"(the first starts on frame {frames[0]})."
            )
            notices.append(warning("unreadable_frames", text))
        return notices + [warning("retried", note) for note in self._notes]
