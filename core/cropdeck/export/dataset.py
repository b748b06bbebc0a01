"""An export from start to finish."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.atomic import remove_files
from cropdeck._util.notices import Notice, info, warning
from cropdeck._util.paths import printable
from cropdeck._util.progress import Listener, Stage, watching
from cropdeck._util.wording import counted
from cropdeck.boxes.table import NO_IDENTITY
from cropdeck.engine.runner import run_tasks
from cropdeck.errors import CancelledError, CropdeckError
from cropdeck.export.changes import find_changes, write_sums
from cropdeck.export.estimate import check_room, count_samples
from cropdeck.export.folder import claimed, make_room, match_sides, remove_work_files
from cropdeck.export.look_alikes import FindLookAlikes, LookAlikes, check_split, pair_lines
from cropdeck.export.metadata.card import write_card
from cropdeck.export.metadata.contact_sheet import write_contact_sheet
from cropdeck.export.metadata.frame_labels import frame_label_files
from cropdeck.export.metadata.listings import (
    ManifestDraft,
    other_files,
    planned_files,
    planned_folders,
    write_lists,
)
from cropdeck.export.metadata.manifest import in_portions
from cropdeck.export.metadata.sides import change_notices, keep_earlier, write_sides
from cropdeck.export.report import Count, ExportReport
from cropdeck.export.resume import Ledger, Recipe, cached_measures
from cropdeck.export.sink import check_encodable
from cropdeck.export.spot_check import standing
from cropdeck.export.tasks import Outcome, check_clip_memory, sample_tasks, workload
from cropdeck.plan.frames import FramePlan, plan_export
from cropdeck.plan.inputs import ExportInput
from cropdeck.plan.labels import CONFIRMED, IDENTITY, NO_LABEL, label_column
from cropdeck.plan.plan import Plan, empty_folder_warnings, plan_crops
from cropdeck.plan.sample_names import MANIFEST, class_folders
from cropdeck.plan.settings import ExportSettings
from cropdeck.plan.splits.settings import SPLITS
from cropdeck.video.video import fingerprint_or_empty


def export_dataset(
    inputs: ExportInput,
    out: Path,
    settings: ExportSettings,
    *,
    source: Sequence[str] = (),
    find_look_alikes: FindLookAlikes | None = None,
    progress: Listener | None = None,
    cancel: threading.Event | None = None,
) -> ExportReport:
    """Write the samples into `out`, and manifest.csv once everything else is there.

    Args:
        inputs: The boxes and their videos.
        out: A new or empty folder, or an earlier export. One whose files were changed needs `overwrite`.
        settings: Which boxes are exported, and how.
        source: The arguments with which `cropdeck export` would open these boxes, for the card.
        find_look_alikes: Checks a split for tracks that look alike and lie on two sides.
        progress: Called on this thread during each stage: checking, measuring, cutting and packing.
        cancel: Setting it stops the export within a batch of crops, or a shard.

    Returns:
        The report, also after a cancel.
    """
    started, out = time.monotonic(), out.expanduser().absolute()
    # Whatever can fail early does so before an earlier export is touched.
    check_encodable(settings.resolved())
    plan = plan_export(inputs, settings, out)
    check_clip_memory(plan)
    fingerprints = {key: fingerprint_or_empty(video) for key, video in inputs.videos.items()}
    recipe = Recipe.of(inputs, plan, fingerprints, out)
    report, spot_check = _report(out, plan), standing(inputs.spot_checks, plan)

    with watching(progress, cancel), claimed(out):
        keep = settings.resume and recipe.can_continue(out)
        try:
            changes = find_changes(out)
            if not settings.overwrite:
                changes.refuse(out, resume=settings.resume)
            if (
                keep
                and not (changes.edited or changes.strays)
                and (finished := _finished_boxes(out, plan, inputs.boxes)) is not None
            ):
                remove_work_files(out)
                report = _with_counts(report, plan, finished, slice(None))
                report = replace(report, reused=report.crops, cancelled=False, seconds=time.monotonic() - started)
                return _with_checks(report, plan, check_split(plan, find_look_alikes), spot_check)
            keep = keep and not (out / MANIFEST).exists()
            if plan.settings.needs_pixels:
                recipe.note_start(out)
                measure = partial(cached_measures, out=out, recipe=recipe, videos=plan.videos, settings=plan.settings)
                plan = plan_crops(inputs, settings, out=out, measure=measure)
            with closing(ManifestDraft(out, plan)) as manifest:
                report, ledger = _make_samples(out, plan, recipe, manifest, keep=keep, strays=changes.strays)
                if not report.cancelled:
                    with closing(ledger.spools), ThreadPoolExecutor(1) as aside:
                        sheet = aside.submit(write_contact_sheet, out, plan, ledger)
                        manifest.complete(made := ledger.made())
                        sums = manifest.packer.pack(ledger) if manifest.packer else {}
                        write_lists(out, plan, made)
                        report = _with_checks(report, plan, found := check_split(plan, find_look_alikes), spot_check)
                        write_card(out, plan, made, recipe, fingerprints, source, found, spot_check)
                        write_sides(out, plan)
                        sheet.result()
                    manifest.finish(partial(write_sums, out, plan, ledger, other_files(plan), sums))
                    remove_work_files(out)
        except CancelledError:
            report = replace(report, cancelled=True, untouched=(out / MANIFEST).exists())
    return replace(report, seconds=time.monotonic() - started)


def _report(out: Path, plan: Plan, news: Sequence[Notice] = ()) -> ExportReport:
    """The report of an export that has made nothing yet."""
    notices = [*(warning("plan", text) for text in plan.warnings), *news]
    texts = [notice.text for notice in notices]
    notices += [info("plan", text) for text in plan.notes] + change_notices(plan)
    return ExportReport(out=out, unit=plan.settings.unit, seconds=0, cancelled=True, warnings=texts, notices=notices)


def _make_samples(
    out: Path, plan: Plan, recipe: Recipe, manifest: ManifestDraft, *, keep: bool, strays: Sequence[str]
) -> tuple[ExportReport, Ledger]:
    """Cut and store the samples that are not there yet."""
    ledger, outcome = Ledger(out, plan, resume=keep), Outcome(plan)
    missing, reused = ledger.missing(), len(ledger.made())
    stage = Stage("Cutting", len(plan.samples), plan.settings.unit, done=reused)
    tasks = sample_tasks(plan, missing, out, ledger.next_log)
    with closing(run_tasks(tasks, workload(plan, missing), plan.settings, stage)) as results:
        check_room(out, plan)
        if stage.cancelled and (out / MANIFEST).exists():
            raise CancelledError
        keep_earlier(out, plan)
        folders = planned_folders(plan)
        foreign = make_room(out, lambda: planned_files(plan), folders, recipe.line(), keep=keep, strays=strays)
        for result in results:
            outcome.add(result)
            manifest.advance()
    ledger.catch_up()
    if not plan.settings.is_sharded:
        remove_files(out, (path for some in in_portions(plan, ledger.missing()) for path in plan.paths(some)))

    news, whole = outcome.notices(), outcome.finished == len(missing)
    if whole and not len(ledger.made()):
        why = " ".join(_report(out, plan, news).warnings)
        raise CropdeckError(f"No {plan.settings.unit} could be made. {why} Check that the video plays.")
    if whole and plan.settings.has_class_folders and plan.settings.split:
        for folder in folders:  # Those whose samples were all lost have just been removed.
            (out / folder).mkdir(exist_ok=True)
        match_sides(out, plan.samples["split"].unique().tolist())
        empty = empty_folder_warnings(plan.boxes_of(ledger.made()), plan.settings)
        news += [warning("empty_folders", text) for text in empty if text not in plan.warnings]
    if foreign:
        kept = f"Kept {counted(len(foreign), 'file')} that Cropdeck did not make, such as {printable(foreign[0])}."
        news.append(warning("foreign_files", kept))
    report = replace(
        _with_counts(_report(out, plan, news), plan, plan.boxes_of(ledger.made()), ledger.made()),
        reused=reused,
        dropped=plan.dropped,
        decoders=outcome.decoders(),
        cropper=" and ".join(outcome.croppers),
        cropper_reason=" ".join(dict.fromkeys(outcome.croppers.values())),
        cancelled=not whole,
    )
    return report, ledger


def _with_counts(report: ExportReport, plan: Plan, boxes: pd.DataFrame, made: Ints | slice) -> ExportReport:
    samples = plan.samples.iloc[made] if isinstance(plan, FramePlan) else boxes
    by_class, by_split = boxes["label"].value_counts(), samples["split"].value_counts()
    folders = class_folders(by_class.index.tolist(), plan.label_names, spaces=plan.length == 1)
    counts = count_samples(boxes, plan.label_names)[["class_id", "split", "samples", "objects"]].to_numpy().tolist()
    return replace(
        report,
        left_out=plan.left_out(),
        counts=[Count(folders[label], *rest) for label, *rest in counts],
        crops_by_class=dict(zip(map(folders.__getitem__, by_class.index.tolist()), by_class.tolist(), strict=True)),
        crops_by_split={split: int(by_split[split]) for split in SPLITS if by_split.get(split)},
    )


def _with_checks(report: ExportReport, plan: Plan, found: LookAlikes | None, spot_check: Notice | None) -> ExportReport:
    notices = [notice for notice in (spot_check, found.notice if found else None) if notice]
    return replace(
        report,
        warnings=[*report.warnings, *(notice.text for notice in notices if notice.level == "warning")],
        notices=[*report.notices, *notices],
        look_alikes=pair_lines(plan, found) if found else [],
    )


def _finished_boxes(out: Path, plan: Plan, boxes: pd.DataFrame) -> pd.DataFrame | None:
    """The manifest's labels, splits, identities and samples, if the export came to its end and still has its files."""
    column = label_column(plan.boxes_of(np.arange(1)), plan.settings.label_by)
    try:
        rows = pd.read_csv(
            out / MANIFEST, usecols=[*{column, IDENTITY, "split", "path"}], dtype=str, keep_default_na=False
        )
        if plan.settings.layout == "market1501":
            labels = rows["path"].str.extract(r"/(\d+)_")[0].astype(int)
        elif column in ("class_id", "identity"):
            labels = rows[column].replace("", str(NO_LABEL)).astype(int)
        else:
            ids = {guard + name: one for guard in ("'", "") for one, name in plan.label_names.items()}
            labels = rows[column].map(ids).astype(int)
    except (FileNotFoundError, TypeError, ValueError):
        return None
    files = list(rows["path"].unique())
    if isinstance(plan, FramePlan):
        files += [*plan.paths(plan.empty_samples), *frame_label_files(plan)]
    if not all((out / path).is_file() for path in files):
        return None
    identities = rows[IDENTITY].replace("", str(NO_IDENTITY)).astype(int)
    if CONFIRMED in boxes:  # The manifest leaves out the joins that nobody has confirmed.
        identities = identities.map(boxes.groupby(CONFIRMED)[IDENTITY].first())
    return rows.assign(label=labels, identity=identities)
