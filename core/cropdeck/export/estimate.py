"""What an export would hold, and how large it would be, before anything is written."""

import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.notices import Notice
from cropdeck._util.options import as_typed
from cropdeck.boxes.groups import scrambled
from cropdeck.boxes.table import NO_IDENTITY, ClassNames, class_label
from cropdeck.engine.crop_pass import CropPass, KeptReader
from cropdeck.engine.runner import prepare_workers
from cropdeck.errors import CropdeckError
from cropdeck.export.folder import exported_paths, work_files
from cropdeck.export.look_alikes import FindLookAlikes, LookAlikes, check_split
from cropdeck.export.sink import Encoder, check_encodable
from cropdeck.export.spot_check import standing
from cropdeck.export.tasks import check_clip_memory, workload
from cropdeck.plan.frames import FramePlan, plan_export
from cropdeck.plan.inputs import ExportInput
from cropdeck.plan.labels import by_label
from cropdeck.plan.plan import Plan
from cropdeck.plan.settings import ExportSettings, Unit
from cropdeck.plan.splits.settings import SPLITS

_TRIED_CROPS, _TRIED_CLIPS = 12, 3
_THREADS = 3
_EXAMPLES = 12
# The overhead of a sample: its lines in the tables and, in a shard, three tar headers, a label and JSON.
_ROW_BYTES, _IN_SHARD_BYTES = 250, 3000
_DISK_BLOCK = 4096
# Bytes a pixel on noise: no format here comes to twice the raw pixels, nor a JPEG of the usual quality to half.
_WORST_BYTES, _WORST_JPEG_BYTES, _USUAL_QUALITY = 6, 1.5, 95


@dataclass(frozen=True, kw_only=True, eq=False)
class ExportPreview:
    """What an export would hold.

    `counts` has `class_id`, `class_name`, `split`, `samples` and `objects`. Its classes are the labels, and for whole
    frames it counts boxes. `samples` is the total of `unit`. With `upper_bound`, pixel rules will drop more. `examples`
    has the labels of a few samples, by box id.
    `prepare` starts the export's GPU workers, if it would have any, so that they are ready when it is asked for.
    """

    counts: pd.DataFrame
    examples: dict[int, str]
    unit: Unit
    dropped: dict[str, int]
    estimated_bytes: int
    upper_bound: bool
    warnings: list[str]
    look_alikes: LookAlikes | None = None
    spot_check: Notice | None = None
    samples: int = 0
    left_out: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)
    prepare: Callable[[], None] = field(default=lambda: None, repr=False)


def preview_export(
    inputs: ExportInput, settings: ExportSettings, *, find_look_alikes: FindLookAlikes | None = None
) -> ExportPreview:
    """Count what `export_dataset` would write, and estimate its size by decoding a few frames.

    The arguments are those of `export_dataset`. It fails as the export would, as when there is nothing to export.
    """
    check_encodable(settings.resolved())
    plan = plan_export(inputs, settings)
    check_clip_memory(plan)
    estimate = estimate_bytes(plan)
    return ExportPreview(
        counts=count_samples(plan.boxes_of(np.arange(len(plan.samples))), plan.label_names),
        examples=_examples(plan),
        unit=settings.unit,
        dropped=plan.dropped,
        left_out=plan.left_out(),
        estimated_bytes=estimate,
        upper_bound=plan.settings.needs_pixels,
        warnings=[*plan.warnings, *filter(None, [_over_limit(estimate, settings)])],
        look_alikes=check_split(plan, find_look_alikes),
        spot_check=standing(inputs.spot_checks, plan),
        samples=len(plan.samples),
        notes=plan.notes,
        prepare=partial(prepare_workers, workload(plan, np.arange(len(plan.samples))), plan.settings),
    )


def count_samples(boxes: pd.DataFrame, label_names: ClassNames) -> pd.DataFrame:
    """`ExportPreview.counts` for some of a plan's boxes."""
    rows = by_label(boxes[["label"]]).assign(split=pd.Categorical(boxes["split"], ["", *SPLITS]))
    # Beside tracks, a box without one is an object of its own. With no tracks at all, the number is unknown.
    is_tracked = boxes["identity"] != NO_IDENTITY
    identities = boxes["identity"].where(is_tracked, -1 - np.arange(len(boxes)) if is_tracked.any() else np.nan)
    groups = rows.assign(identity=identities).groupby(["class_id", "split"], observed=True)
    counts = (
        groups.agg(samples=("identity", "size"), objects=("identity", "nunique")).reset_index().astype({"split": str})
    )
    counts.insert(1, "class_name", [class_label(class_id, label_names) for class_id in counts["class_id"]])
    return counts


def _examples(plan: Plan) -> dict[int, str]:
    """The labels take turns, and within a label its objects do."""
    if plan.settings.unit == "frame":
        return {}
    rows = plan.samples[["label", "identity"]].iloc[np.argsort(scrambled(plan.samples.index.to_numpy()))]
    rows = rows[~rows.index.duplicated()]
    for turns in ("identity", "label"):
        rows = rows.iloc[np.argsort(rows.groupby(turns).cumcount().to_numpy(), kind="stable")]
    labels = rows["label"].head(_EXAMPLES).sort_values(kind="stable")
    return {box: class_label(label, plan.label_names) for box, label in zip(labels.index, labels, strict=True)}


def estimate_bytes(plan: Plan) -> int:
    """Cut and encode a few samples from all over the plan, and scale their bytes per pixel to the rest."""
    pixels = (plan.windows.out_w * plan.windows.out_h)[:: plan.length] * plan.length
    bytes_per_pixel = 3.0  # Exact for an array, and ample if no sample can be read.
    if plan.settings.suffix != "npy":
        with ThreadPoolExecutor(_THREADS) as threads:
            tried = threads.map(partial(_encoded_sizes, plan), np.array_split(_spread(plan), _THREADS))
        if sizes := {sample: size for some in tried for sample, size in some.items()}:
            bytes_per_pixel = sum(sizes.values()) / pixels[list(sizes)].sum()
    rows = len(plan.boxes if isinstance(plan, FramePlan) else plan.crops)
    beside = _ROW_BYTES * rows + _IN_SHARD_BYTES * plan.settings.is_sharded * len(pixels)
    return int(pixels.sum() * bytes_per_pixel + beside)


def check_room(out: Path, plan: Plan) -> None:
    """Refuse an export that would pass the size limit or fill the disk. Its earlier files count as free space."""
    settings, free = plan.settings, shutil.disk_usage(out).free

    def on_disk(size: int) -> int:
        # Spools last until the last shard is packed, and a small file takes a whole block.
        return 2 * size if settings.is_sharded else size + len(plan.samples) * _DISK_BLOCK // 2

    each = _WORST_JPEG_BYTES if settings.suffix == "jpg" and settings.quality <= _USUAL_QUALITY else _WORST_BYTES
    worst = int((plan.windows.out_w * plan.windows.out_h).sum() * each) + len(plan.crops) * 2 * _DISK_BLOCK
    if worst <= settings.max_gb * 1e9 and on_disk(worst) <= free:
        return
    estimate = estimate_bytes(plan)
    if problem := _over_limit(estimate, settings):
        raise CropdeckError(problem)
    if on_disk(estimate) > free:
        for path in chain(work_files(out), (out / path for path in exported_paths(out))):
            with suppress(OSError):
                free += -(-path.lstat().st_size // _DISK_BLOCK) * _DISK_BLOCK
    if on_disk(estimate) > free:
        why = " (twice the shards' size, while they are shuffled)" if settings.is_sharded else ""
        raise CropdeckError(
            f"This export needs about {show_bytes(on_disk(estimate))}{why}, and {out} has room for {show_bytes(free)}. "
            "Free some space, choose another folder, or export fewer or smaller crops."
        )


def show_bytes(count: float) -> str:
    power = min((len(str(int(count))) - 1) // 3, 4)
    return f"{count / 1000**power:,.{1 if power else 0}f} {('bytes', 'kB', 'MB', 'GB', 'TB')[power]}"


def _over_limit(estimate: int, settings: ExportSettings) -> str | None:
    if estimate <= settings.max_gb * 1e9:
        return None
    return (
        f"This export would take about {show_bytes(estimate)}, and the limit is {as_typed(settings.max_gb)} GB. "
        "Export fewer or smaller crops, or raise the size limit."
    )


def _spread(plan: Plan) -> list[int]:
    """From each equal part of the plan, a sample that is quick to reach from a keyframe."""
    keys, frames = plan.samples["video"].to_numpy(), plan.samples["frame"].to_numpy()
    count, chosen = min(_TRIED_CROPS if plan.length == 1 else _TRIED_CLIPS, len(keys)), []
    for number, part in enumerate(np.array_split(np.arange(len(keys)), count)):
        part = part[keys[part] == keys[part[len(part) // 2]]]
        points = plan.videos[keys[part[0]]].seek_points
        distance = frames[part] - points[np.maximum(np.searchsorted(points, frames[part], "right") - 1, 0)]
        nearest = part[distance == distance.min()]
        chosen.append(int(nearest[number * len(nearest) // count]))  # Not always a frame's first box.
    return chosen


def _encoded_sizes(plan: Plan, samples: Ints) -> dict[int, int]:
    """The bytes of those that can be read. They share a decoder, since opening a long video costs more than a frame."""
    # These crops encode to the same size as DALI's, and need no pipeline and no GPU.
    from cropdeck.crop.simd import SimdCropper

    cropper, sizes = SimdCropper(reason="An estimate."), {}
    with closing(KeptReader(lambda video: video.reader(threads=1))) as readers:
        for sample in samples.tolist():
            video, rows = plan.videos[int(plan.samples["video"].iloc[sample])], plan.crop_rows(np.array([sample]))
            cutting = CropPass(video, plan.crops["frame"].to_numpy()[rows], plan.windows[rows], readers)
            pictures = [crop for _, crops in cutting.crops(cropper.crop, by_frame=True) for crop in crops]
            if not cutting.unreadable.any():
                sizes[sample] = len(Encoder.of(plan.settings).encode(pictures, video.fps))
    return sizes
