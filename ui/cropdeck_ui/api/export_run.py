"""Writing a dataset or label files: the plan, the job, its report and its downloads."""

import dataclasses
import itertools
import os
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from starlette.responses import Response, StreamingResponse

from cropdeck import CropdeckError, Project
from cropdeck._util.arrays import evenly
from cropdeck._util.paths import EXPORT_MARKER, is_export, printable
from cropdeck.export.changes import ChangedFilesError
from cropdeck.export.estimate import ExportPreview, show_bytes
from cropdeck.export.spot_check import OTHER_SETTINGS, STALE
from cropdeck.export.zip import zip_chunks
from cropdeck.labels import WRITTEN_FORMATS, OverwriteError
from cropdeck.plan.labels import UnconfirmedError
from cropdeck.plan.sample_names import CARD, CONTACT_SHEET, MANIFEST
from cropdeck.plan.splits.earlier import is_split_alike
from cropdeck.plan.splits.record import has_split
from cropdeck.project import queries
from cropdeck_ui.api.views import Index
from cropdeck_ui.security.places import Places, uploads_folder
from cropdeck_ui.state.workspace import OpenProject, Workspace
from cropdeck_ui.wording import for_page

MAX_PAIRS_SHOWN = 12
MAX_LEFT_OUT = 500
CROPS_PER_TRACK = 6
LABEL_ENDINGS = {"csv": ".csv", "coco": ".json", "cvat": ".xml"}
FOLDER_ENDINGS = {"classifier": "crops", "reid": "reid", "detector": "frames", "clips": "clips", "shards": "shards"}


def export_plan(opened: OpenProject, *, split_like: str = "") -> dict[str, Any]:
    """Counts by class and split, and the estimated size; or the `problem` or `unconfirmed` that would stop it."""
    revision, earlier = queries.revision(opened.project), opened.places.resolve_optional(split_like)
    analyzed = bool(earlier or queries.saved_settings(opened.project.store).split) and queries.is_analyzed(
        opened.project.store, opened.project.catalog
    )

    def estimate() -> tuple[ExportPreview | None, dict[str, Any]]:
        try:
            plan = queries.estimate_export(opened.project, split_like=earlier)
        except UnconfirmedError as refusal:
            return None, {"unconfirmed": refusal.identities}
        except CropdeckError as problem:
            return None, {"problem": for_page(str(problem))}
        examples = queries.boxes_as_json(opened.project, np.array(list(plan.examples), np.int64))
        return plan, {
            "examples": [box | {"label": plan.examples[box["id"]]} for box in examples],
            "counts": plan.counts.to_dict("records"),
            "samples": plan.samples,
            "unit": plan.unit,
            "notes": [for_page(note) for note in plan.notes],
            "dropped": {for_page(rule): count for rule, count in plan.dropped.items()},
            "leftOut": _left_out(plan),
            "size": show_bytes(plan.estimated_bytes),
            "upperBound": plan.upper_bound,
            "warnings": [for_page(warning) for warning in plan.warnings],
            "spotCheck": plan.spot_check and plan.spot_check.plain() | {"text": for_page(plan.spot_check.text)},
            "lookAlikes": _look_alikes(opened.project, plan, analyzed, revision),
        }

    plan, shown = opened.cached("export plan", (revision, analyzed, earlier, earlier and _stamp(earlier)), estimate)
    opened.export_problem = shown.get("problem")
    if plan and not opened.jobs.running():
        plan.prepare()  # The tab asks for this only while it is shown, so Export is likely to be pressed.
    return shown


def start_export(
    opened: OpenProject,
    *,
    folder: str,
    split_like: str = "",
    new_split: bool = False,
    resume: bool = False,
    replace: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Start the job. To replace any dataset but this project's last one for the same purpose, ask first.

    The job too may end in a `question`, about files that were changed. `overwrite` answers that one. Or it
    may end in the identities that are `unconfirmed`.
    """
    project, out = opened.project, opened.places.resolve(folder, "Name a folder to export into.")
    settings = queries.saved_settings(project.store)
    purpose = [kind := queries.kind_of(settings), settings.label_by]
    last = queries.last_export(project, kind)
    is_ours = [last.get(key) for key in ("folder", "stamp", "purpose")] == [str(out), _stamp(out), purpose]
    if is_export(out) and not (resume or replace or is_ours):
        held = "a dataset" if (out / MANIFEST).exists() else "an unfinished export"
        return {"question": f"{printable(str(out))} already holds {held}. Replace it, or choose another folder."}
    if resume:  # It can be resumed only as it was begun.
        begun = last if last.get("folder") == str(out) else {}
        split_like, new_split = begun.get("split_like") or "", begun.get("new_split", False)
    earlier = opened.places.resolve_optional(split_like)
    split: dict[str, Any] = {"split_like": earlier and str(earlier), "new_split": new_split and settings.is_split}

    def export() -> dict[str, Any]:
        queries.save_last_export(project, kind, last | split | {"folder": str(out)})
        given = {name: value for name, value in split.items() if value}
        try:
            report = project.export(out, resume=resume, overwrite=overwrite, **given)
        except UnconfirmedError as refusal:
            queries.save_last_export(project, kind, last)
            return {"unconfirmed": refusal.identities, "lines": [], "warnings": [], "finished": False}
        except ChangedFilesError as refusal:
            queries.save_last_export(project, kind, last)
            question = f"{refusal.changes} Overwrite them, or choose another folder."
            return {"question": question, "lines": [], "warnings": [], "finished": False}
        written = {"folder": str(out), "stamp": _stamp(out)}
        queries.save_last_export(project, kind, split | written | {"purpose": purpose})
        # The plan's notices, the look-alikes and what is amiss with the spot check are on the page already.
        known = ("plan", STALE, OTHER_SETTINGS)
        news = [one for one in report.notices if one.code not in known and "look_alikes" not in one.code]
        dropped = {for_page(rule): count for rule, count in report.dropped.items()}
        shown = dataclasses.replace(report, dropped=dropped, warnings=[], notices=news, look_alikes=[])
        lines = _compact(shown.lines())
        warnings = [for_page(one.text) for one in news if one.level == "warning"]
        return {**written, "lines": lines, "warnings": warnings, "finished": not report.cancelled}

    opened.export, opened.export_settings = opened.jobs.start("Exporting", export), settings
    return opened.export.plain()


def identity_to_confirm(opened: OpenProject, *, among: list[Index]) -> dict[str, Any]:
    """Those of `among` that are `left` to confirm, and the tracks of the first two as rows of crops."""
    left = queries.still_unconfirmed(opened.project, among)
    return {"left": left, "tracks": [queries.identity_rows(opened.project, one, CROPS_PER_TRACK) for one in left[:2]]}


def export_status(opened: OpenProject, *, folder: str = "") -> dict[str, Any]:
    """The goal's own folder, whether `folder` holds an export to resume, a split to keep, and the latest export."""
    status: dict[str, Any] = {"folder": _dataset_folder(opened.project, opened.places), "canResume": False}
    with suppress(CropdeckError, OSError):  # Exporting says what is wrong with the path.
        out = opened.places.resolve(folder, "")
        unfinished = is_export(out) and not (out / MANIFEST).exists()
        status["canResume"] = unfinished or (out / f"{EXPORT_MARKER}.started").exists()
        status["earlier"] = _earlier_split(opened, out, status["canResume"])
    # A failure says nothing about other settings, such as another goal's. One that the plan shows is left to the plan.
    settings, job = queries.saved_settings(opened.project.store), opened.export
    if job and job.failure and (job.failure == opened.export_problem or settings != opened.export_settings):
        opened.export = None
    elif job:
        status |= {"job": job.plain(), "report": job.result}
        if job.result and job.result["finished"]:
            try:
                status["card"] = (_dataset(opened, job.id) / CARD).read_text("utf-8", "replace")
            except (CropdeckError, OSError) as error:
                status["gone"] = str(error)
    return status


def download_zip(workspace: Workspace, job: str | None) -> Response:
    out = _dataset(workspace.current, job)
    headers = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(out.name, errors='replace')}.zip"}
    return StreamingResponse(zip_chunks(out), headers=headers, media_type="application/zip")


def download_contact_sheet(workspace: Workspace, job: str | None) -> Response:
    return Response((_dataset(workspace.current, job) / CONTACT_SHEET).read_bytes(), media_type="image/webp")


def _dataset_folder(project: Project, places: Places) -> str:
    """Where the project last exported for its goal; else beside the source, if that is the user's own place."""
    kind = queries.kind_of(queries.saved_settings(project.store))
    last = queries.last_export(project, kind).get("folder")
    if last and places.allows(Path(last)):
        return str(last)
    video = Path(os.path.commonpath([*queries.video_paths(project).values()] or [places.roots[0] / "dataset"]))
    ours = video.parent == queries.sample_folder() or video.is_relative_to(uploads_folder().resolve())
    beside = not ours and os.access(video.parent, os.W_OK) and places.allows(video.parent)
    return str((video.parent if beside else places.roots[0]) / f"{video.stem[:200]}_{FOLDER_ENDINGS[kind]}")


def _earlier_split(opened: OpenProject, out: Path, unfinished: bool) -> dict[str, Any] | None:
    """The dataset whose split the page offers to keep, and whether the offer starts ticked."""
    settings = queries.saved_settings(opened.project.store)
    last = queries.last_export(opened.project, queries.kind_of(settings))
    begun_like = last.get("split_like") if unfinished and last.get("folder") == str(out) else None
    offers = [
        {"folder": folder, "keep": folder == begun_like or is_split_alike(Path(folder), settings)}
        for folder in (begun_like, str(out), last.get("folder"))
        if folder and opened.places.allows(Path(folder)) and has_split(Path(folder))
    ]
    return max(offers, key=lambda offer: offer["keep"], default=None)


def _left_out(plan: ExportPreview) -> dict[str, list[list[int]]]:
    """By reason, the video and frame of the frames that may lack a label. Of very many, some are taken evenly."""
    if plan.left_out is None:
        return {}
    places = plan.left_out[["video", "frame"]].to_numpy()
    by_reason = plan.left_out.groupby("reason", observed=True).indices
    return {str(reason): places[evenly(np.asarray(rows), MAX_LEFT_OUT)].tolist() for reason, rows in by_reason.items()}


def _look_alikes(project: Project, plan: ExportPreview, analyzed: bool, revision: int) -> dict[str, Any] | None:
    if (found := plan.look_alikes) is None:
        return None
    closest = found.pairs.head(MAX_PAIRS_SHOWN)
    boxes = queries.boxes_as_json(project, closest[["box", "other_box"]].to_numpy("int64").ravel())
    sides = [
        box | {"split": split}
        for box, split in zip(boxes, closest[["split", "other_split"]].to_numpy().flat, strict=True)
    ]
    return {
        "text": for_page(found.notice.text),
        "checked": found.checked,
        "canCheck": not (found.checked or analyzed),
        "total": len(found.pairs),
        "pairs": list(zip(sides[::2], sides[1::2], strict=True)),
        "revision": revision,
    }


def _dataset(opened: OpenProject, job_id: str | None) -> Path:
    """The folder of the project's latest export, if that is the job meant and the folder is as the job left it."""
    job = opened.export
    if not job or job_id not in (None, job.id) or not job.result or not job.result["finished"]:
        raise CropdeckError("There is no finished export to download.")
    out = Path(job.result["folder"])
    if _stamp(out) != job.result["stamp"]:
        raise CropdeckError(f"The dataset in {out} has since been moved, deleted or replaced.")
    return out


def _stamp(out: Path) -> str:
    """Every export writes the marker first and the manifest last, so this tells one export from the next."""
    stats = [path.stat() for path in (out / EXPORT_MARKER, out / MANIFEST) if path.exists()]
    return " ".join(f"{stat.st_size}-{stat.st_mtime_ns}" for stat in stats)


def _compact(lines: list[str]) -> list[str]:
    """A run of indented lines, which suits a terminal, becomes one line, with its heading if it has one."""
    runs = itertools.groupby(lines, key=lambda line: line.startswith(" "))
    joined = [line for indented, run in runs for line in ([" · ".join(map(str.strip, run))] if indented else run)]
    return "\n".join(joined).replace(":\n", ": ").split("\n")


def label_formats(_: OpenProject) -> dict[str, Any]:
    return {"formats": list(WRITTEN_FORMATS)}


def write_labels(opened: OpenProject, *, to: str, place: str, folder: str, overwrite: bool = False) -> dict[str, Any]:
    """Start a job that writes them to `place`, or else beside the dataset's `folder`. It may end in a `question`."""
    out = opened.places.resolve_optional(place) or _beside_dataset(opened, folder, to)

    def write() -> dict[str, Any]:
        try:
            warnings = queries.export_labels(
                opened.project.store, opened.project.catalog, out, to=to, overwrite=overwrite
            )
        except OverwriteError as refusal:
            return {"question": for_page(str(refusal).rpartition("\n")[0])}
        return {"lines": [for_page(f"Wrote {out}.")], "warnings": list(map(for_page, warnings))}

    return opened.jobs.start("Writing labels", write).plain()


def _beside_dataset(opened: OpenProject, folder: str, label_format: str) -> Path:
    places = opened.places
    dataset = places.resolve_optional(folder) or Path(_dataset_folder(opened.project, places))
    # CVAT's format takes a file for each video.
    is_folder = label_format == "cvat" and len(queries.video_paths(opened.project)) > 1
    ending = "" if is_folder else LABEL_ENDINGS.get(label_format, "")
    return places.resolve(str(dataset.parent / f"{dataset.name.removesuffix('_crops')}_{label_format}{ending}"))
