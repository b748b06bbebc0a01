"""The files that an export will have, and the tables and lists that describe its samples."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.atomic import remove_files, text_written_whole
from cropdeck._util.spreadsheet import write_csv
from cropdeck.export.folder import work_file
from cropdeck.export.metadata.frame_labels import (
    frame_folders,
    frame_label_files,
    write_frame_labels,
    write_yolo_labels,
)
from cropdeck.export.metadata.manifest import clip_frame_rows, in_portions, manifest_rows
from cropdeck.export.shards import Packer, shard_files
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
    label_file,
)

# Workers get no new tasks while a portion is written. So it is short.
# A long export has longer tasks, and its portions grow so that there are more results than portions.
_DRAFT_ROWS, _DRAFT_PORTIONS = 5000, 32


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
    """What the label numbers mean, the lists for DALI's video reader, and frames' labels."""
    if isinstance(plan, FramePlan):
        write_frame_labels(out, plan, made)
    folders = plan.samples["folder"]
    if _has_labels(plan):
        with text_written_whole(out / LABELS) as file:
            file.writelines(f"{name}\n" for name in folders.cat.categories)
    if plan.settings.writes_mp4 and not plan.settings.is_sharded:
        splits, labels = plan.samples["split"].iloc[made], folders.cat.codes.to_numpy()
        for split in splits.unique():
            with text_written_whole(out / CLIP_LISTS[split]) as file:
                for some in in_portions(plan, made[(splits == split).to_numpy()]):
                    file.writelines(map("{} {}\n".format, plan.paths(some), labels[some]))


class ManifestDraft:
    """manifest.csv, written in portions while the samples are cut, and again if some are lost.

    With it goes all else that has a row for each box: the shards' JSON, clip_frames.csv and YOLO's label files.
    """

    def __init__(self, out: Path, plan: Plan) -> None:
        self._out, self._plan = out, plan
        self._before: Callable[[Path], None] | None = None
        self._writing = self._written(np.arange(len(plan.samples)))
        self.packer: Packer | None = None

    def advance(self) -> None:
        next(self._writing)

    def complete(self, made: Ints) -> None:
        """Write what the draft of these samples still lacks."""
        plan, lost = self._plan, np.delete(np.arange(len(self._plan.samples)), made)
        if len(lost):
            self.close()
            self._writing = self._written(made)
        while next(self._writing):
            pass
        if plan.settings.layout == "yolo":
            remove_files(self._out, map(label_file, plan.paths(lost)))

    def finish(self, before: Callable[[Path], None]) -> None:
        """Call `before` with the complete draft's path, and rename it to manifest.csv."""
        self._before = before
        next(self._writing, None)

    def close(self) -> None:
        """An unfinished draft leaves no manifest."""
        self._writing.close()

    def _written(self, samples: Ints) -> Generator[bool]:
        """Yields whether there may be more to write."""
        out, plan = self._out, self._plan
        portions = list(in_portions(plan, samples, max(_DRAFT_ROWS, len(plan.crops) // _DRAFT_PORTIONS)))
        self.packer = Packer(out, plan, samples) if plan.settings.is_sharded else None
        tables = self.packer.describe(portions) if self.packer else (manifest_rows(plan, some) for some in portions)
        with text_written_whole(out / MANIFEST, draft := work_file(out, "manifest")) as file:
            with closing(tables), ExitStack() as held:
                frames = plan.settings.clip_length and held.enter_context(text_written_whole(out / CLIP_FRAMES))
                for number, rows in enumerate(tables):
                    write_csv(rows, file, header=number == 0)
                    if frames:
                        write_csv(_named_frames(plan, portions[number]), frames, header=number == 0)
                    if isinstance(plan, FramePlan) and plan.settings.layout == "yolo":
                        write_yolo_labels(out, plan, portions[number])
                    yield True
            file.flush()
            while self._before is None:
                yield False
            self._before(draft)


def _has_labels(plan: Plan) -> bool:
    return plan.settings.is_sharded or plan.settings.writes_mp4


def _named_frames(plan: Plan, samples: Ints) -> pd.DataFrame:
    """The rows of clip_frames.csv. The first column names the clip as the manifest does."""
    rows, names = clip_frame_rows(plan, samples), plan.paths(samples)
    if plan.settings.is_sharded:
        names = [name.rpartition(".")[0] for name in names]
    rows.insert(0, "key" if plan.settings.is_sharded else "path", np.repeat(np.array(names, object), plan.length))
    return rows
