"""The files that an export will have, and the tables and lists that describe its samples."""

from collections.abc import Callable, Generator, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.atomic import text_written_whole
from cropdeck._util.spreadsheet import write_csv
from cropdeck.export.folder import work_file
from cropdeck.export.metadata.frame_labels import frame_folders, frame_label_files, write_frame_labels
from cropdeck.export.metadata.manifest import clip_frame_rows, in_portions, manifest_rows
from cropdeck.export.shards import assign_shards, shard_files, with_shards
from cropdeck.plan.frames import FramePlan
from cropdeck.plan.market import GALLERY, QUERY, TRAIN
from cropdeck.plan.plan import Plan
from cropdeck.plan.sample_names import (
    CARD,
    CLIP_FRAMES,
    CLIP_LISTS,
    CONTACT_SHEET,
    LABEL_CACHES,
    LABELS,
    MANIFEST,
)


def planned_files(plan: Plan) -> Iterator[str]:
    """Every file but the manifest."""
    yield from other_files(plan)
    if plan.settings.layout == "yolo":
        yield from LABEL_CACHES
    if not plan.settings.is_sharded:
        for samples in in_portions(plan, np.arange(len(plan.samples))):
            yield from plan.paths(samples)


def other_files(plan: Plan) -> Iterator[str]:
    """The files that are written once the samples are cut, but for the manifest."""
    settings = plan.settings
    yield from (CARD, CONTACT_SHEET)
    if isinstance(plan, FramePlan):
        yield from frame_label_files(plan)
    if _has_labels(plan):
        yield LABELS
    if settings.clip_length:
        yield CLIP_FRAMES
    if settings.is_sharded:
        yield from shard_files(plan)
    elif settings.writes_mp4:
        yield from (CLIP_LISTS[split] for split in plan.samples["split"].unique())


def planned_folders(plan: Plan) -> list[str]:
    """Parents first. Loaders number a side's classes by its folders, so every side has every class."""
    if plan.settings.is_sharded:
        return []
    if plan.settings.layout == "market1501":
        return [TRAIN, QUERY, GALLERY]
    if isinstance(plan, FramePlan):
        return frame_folders(plan)
    places = plan.samples.groupby(["split", "folder"], observed=not plan.settings.has_class_folders).size().index
    return sorted({path for split, name in places for path in ((split, f"{split}/{name}") if split else (name,))})


def write_lists(out: Path, plan: Plan, made: Ints) -> None:
    """What the label numbers mean, each clip's frames, the lists for DALI's video reader, and frames' labels."""
    if isinstance(plan, FramePlan):
        write_frame_labels(out, plan, made)
    folders = plan.samples["folder"]
    if _has_labels(plan):
        with text_written_whole(out / LABELS) as file:
            file.writelines(f"{name}\n" for name in folders.cat.categories)
    if plan.settings.clip_length:
        with text_written_whole(out / CLIP_FRAMES) as file:
            for number, some in enumerate(in_portions(plan, made)):
                write_csv(_named_frames(plan, some), file, header=number == 0)
    if plan.settings.writes_mp4 and not plan.settings.is_sharded:
        splits, labels = plan.samples["split"].iloc[made], folders.cat.codes.to_numpy()
        for split in splits.unique():
            with text_written_whole(out / CLIP_LISTS[split]) as file:
                for some in in_portions(plan, made[(splits == split).to_numpy()]):
                    file.writelines(map("{} {}\n".format, plan.paths(some), labels[some]))


class ManifestDraft:
    """manifest.csv, written in portions while the samples are cut. It is written again if some are lost."""

    def __init__(self, out: Path, plan: Plan) -> None:
        self._out, self._plan = out, plan
        self._before: Callable[[Path], None] | None = None
        self._writing = self._written(np.arange(len(plan.samples)))

    def advance(self) -> None:
        next(self._writing)

    def finish(self, made: Ints, before: Callable[[Path], None]) -> None:
        """Complete the draft with these samples, call `before` with its path, and rename it to manifest.csv."""
        if len(made) < len(self._plan.samples):
            self.close()
            self._writing = self._written(made)
        self._before = before
        for _ in self._writing:
            pass

    def close(self) -> None:
        """An unfinished draft leaves no file."""
        self._writing.close()

    def _written(self, samples: Ints) -> Generator[None]:
        with text_written_whole(self._out / MANIFEST, draft := work_file(self._out, "manifest")) as file:
            for number, rows in enumerate(_manifest_portions(self._plan, samples)):
                write_csv(rows, file, header=number == 0)
                yield
            while self._before is None:
                yield
            file.flush()
            self._before(draft)


def _manifest_portions(plan: Plan, made: Ints) -> Iterator[pd.DataFrame]:
    if not plan.settings.is_sharded:
        yield from (manifest_rows(plan, some) for some in in_portions(plan, made))
        return
    shard_of = np.empty(len(plan.samples), object)
    for name, samples in assign_shards(plan, made).items():
        shard_of[samples] = name
    yield from (with_shards(manifest_rows(plan, some), shard_of[some].tolist()) for some in in_portions(plan, made))


def _has_labels(plan: Plan) -> bool:
    return plan.settings.is_sharded or plan.settings.writes_mp4


def _named_frames(plan: Plan, samples: Ints) -> pd.DataFrame:
    """The rows of clip_frames.csv. The first column names the clip as the manifest does."""
    rows, names = clip_frame_rows(plan, samples), plan.paths(samples)
    if plan.settings.is_sharded:
        names = [name.rpartition(".")[0] for name in names]
    rows.insert(0, "key" if plan.settings.is_sharded else "path", np.repeat(np.array(names, object), plan.length))
    return rows
