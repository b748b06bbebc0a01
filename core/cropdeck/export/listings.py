"""The files that an export will have, and the tables and lists that describe its samples."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from cropdeck.export.folder import text_written_whole
from cropdeck.export.manifest import clip_frame_rows, in_portions, manifest_rows
from cropdeck.export.names import CARD, CLIP_FRAMES, CLIP_LISTS, CONTACT_SHEET, LABELS, MANIFEST
from cropdeck.export.plan import Plan
from cropdeck.export.shards import deal, shard_files, with_shards
from cropdeck.export.task import Integers
from cropdeck.spreadsheet import write_csv


def planned_files(plan: Plan) -> Iterator[str]:
    """Every file but the manifest."""
    settings = plan.settings
    yield from (CARD, CONTACT_SHEET)
    if _has_labels(plan):
        yield LABELS
    if settings.clip_length:
        yield CLIP_FRAMES
    if settings.is_sharded:
        yield from shard_files(plan)
        return
    if settings.writes_mp4:
        yield from (CLIP_LISTS[split] for split in plan.samples["split"].unique())
    for samples in in_portions(plan, np.arange(len(plan.samples))):
        yield from plan.paths(samples)


def planned_folders(plan: Plan) -> list[str]:
    """Parents first."""
    if plan.settings.is_sharded:
        return []
    places = plan.samples[["split", "folder"]].drop_duplicates().itertuples(index=False)
    return sorted({path for split, name in places for path in ((split, f"{split}/{name}") if split else (name,))})


def write_lists(out: Path, plan: Plan, made: Integers) -> None:
    """What the label numbers mean, each clip's frames, and the lists for DALI's video reader."""
    folders = plan.samples["folder"]
    if _has_labels(plan):
        with text_written_whole(out / LABELS) as file:
            file.writelines(f"{name}\n" for name in folders.cat.categories)
    if plan.settings.clip_length:
        _write_table(out / CLIP_FRAMES, plan, made, lambda some: _named_frames(plan, some))
    if plan.settings.writes_mp4 and not plan.settings.is_sharded:
        splits, labels = plan.samples["split"].iloc[made], folders.cat.codes.to_numpy()
        for split in splits.unique():
            with text_written_whole(out / CLIP_LISTS[split]) as file:
                for some in in_portions(plan, made[(splits == split).to_numpy()]):
                    file.writelines(map("{} {}\n".format, plan.paths(some), labels[some]))


def write_manifest(out: Path, plan: Plan, made: Integers) -> None:
    if not plan.settings.is_sharded:
        _write_table(out / MANIFEST, plan, made, lambda some: manifest_rows(plan, some))
        return
    shard_of = np.empty(len(plan.samples), object)
    for name, samples in deal(plan, made).items():
        shard_of[samples] = name
    _write_table(
        out / MANIFEST, plan, made, lambda some: with_shards(manifest_rows(plan, some), shard_of[some].tolist())
    )


def _has_labels(plan: Plan) -> bool:
    return plan.settings.is_sharded or plan.settings.writes_mp4


def _named_frames(plan: Plan, samples: Integers) -> pd.DataFrame:
    """The first column is the one by which the manifest knows the clip."""
    rows, names = clip_frame_rows(plan, samples), plan.paths(samples)
    if plan.settings.is_sharded:
        names = [name.rpartition(".")[0] for name in names]
    rows.insert(0, "key" if plan.settings.is_sharded else "path", np.repeat(np.array(names, object), plan.length))
    return rows


def _write_table(path: Path, plan: Plan, samples: Integers, rows_of: Callable[[Integers], pd.DataFrame]) -> None:
    with text_written_whole(path) as file:
        for number, some in enumerate(in_portions(plan, samples)):
            write_csv(rows_of(some), file, header=number == 0)
