"""Notices about a project's videos. They are worked out from the present state, so they never go stale."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from cropdeck._util.access import is_allowed
from cropdeck._util.notices import Level, Notice, info, warning
from cropdeck._util.paths import printable
from cropdeck._util.wording import counted, some_of
from cropdeck.boxes.groups import grouped
from cropdeck.errors import CropdeckError
from cropdeck.project.catalog import VIDEOS, Catalog
from cropdeck.project.ingest.stride import stride_question
from cropdeck.project.locations import projects_folder, recent_projects
from cropdeck.project.storage.database import SUFFIX, ProjectFile, connect
from cropdeck.project.storage.label_imports import label_import
from cropdeck.project.storage.records import NO_LABEL_FRAME
from cropdeck.project.storage.store import Store

MAX_WARNINGS = 60


def video_notices(store: Store, catalog: Catalog, video_id: int) -> list[Notice]:
    """The state of one video's file, and how its labels were read."""
    record = label_import(store, video_id)
    doubts = store.cached(("doubts", video_id), lambda: _doubts_by_video(store, catalog, [video_id])).get(video_id, [])
    notices = [*_file_notices(catalog, video_id), *(warning("stride", text) for text in doubts)]
    if record is None:
        return [*notices, info("no_labels", "This video has no label files.")]
    return [*dict.fromkeys([*notices, *record.notices, *as_notices("stride", record.numbering.explain(), [])])]


def project_notices(store: Store, catalog: Catalog) -> list[Notice]:
    with store.reading() as columns:
        entries, with_boxes = catalog.present(), columns.videos_with()
    notices = [*dict.fromkeys(notice for video_id in entries for notice in _file_notices(catalog, video_id))]
    for video_id, doubts in _doubts_by_video(store, catalog, entries).items():
        subject = f"{entries[video_id].name}: " if len(entries) > 1 else ""
        notices += [warning("stride", subject + text) for text in doubts]
    numberings = dict.fromkeys(
        one.numbering for video_id in entries if (one := label_import(store, video_id)) and not one.frame_range
    )
    notices += as_notices("stride", dict.fromkeys(line for numbering in numberings for line in numbering.explain()), [])
    for reason in dict.fromkeys(entry.left_out for entry in entries.values() if entry.left_out):
        names = some_of([entry.name for entry in entries.values() if entry.left_out == reason])
        notices.append(warning("left_out", f"Exports skip {names}. {reason} The boxes and edits stay in the project."))
    if len(entries) > 1 and (empty := [entry.name for one, entry in entries.items() if one not in with_boxes]):
        text = f"No boxes in {some_of(empty)}. Give labels, detect or draw some, or take whole frames (--whole-frames)."
        notices.append(info("no_boxes", text))
    if not entries:
        notices.append(info("no_videos", "The project has no videos. Add one, or undo the removal."))
    return shortened(notices)


def as_notices(code: str, facts: Iterable[str], warnings: Iterable[str]) -> list[Notice]:
    return [info(code, printable(text)) for text in facts] + [warning(code, printable(text)) for text in warnings]


def shortened(notices: list[Notice]) -> list[Notice]:
    """The facts, and then at most MAX_WARNINGS warnings."""
    warnings = [notice for notice in notices if notice.level == "warning"]
    if (more := len(warnings) - MAX_WARNINGS) > 0:
        warnings[MAX_WARNINGS:] = [warning("more_warnings", f"There are {counted(more, 'more warning')}.")]
    return [notice for notice in notices if notice.level != "warning"] + warnings


def _file_notices(catalog: Catalog, video_id: int) -> list[Notice]:
    entry, problem = catalog.entry(video_id), catalog.problem(video_id)
    # Lines of a file list that share a video say the same of it.
    name = printable(entry.source_name) if entry.span else entry.name
    notices = [Notice(one.level, one.code, printable(one.text)).about(name) for one in entry.notices]
    return [warning("video_unavailable", problem), *notices] if problem else notices


def _doubts_by_video(store: Store, catalog: Catalog, video_ids: Iterable[int]) -> dict[int, list[str]]:
    """Signs that the stride and offset in force do not suit these videos."""
    with store.reading() as columns:
        ids = columns.in_videos(video_ids)
        ids = ids[columns["label_frame"][ids] != NO_LABEL_FRAME]
        videos, label_frames = columns["video"][ids], columns["label_frame"][ids]
    doubts = {}
    for video_id, rows in grouped(videos).items():
        if not (known := label_import(store, video_id)):
            continue
        doubts[video_id] = [f"{stride_question(known)} Nothing is exported until then."] if known.lacks_stride else []
        if not known.frame_range:
            is_settled = known.lacks_stride or (known.has_stride and known.numbering.vid_stride == 1)
            frame_count = catalog.entries()[video_id].frame_count
            doubts[video_id] += known.numbering.doubts(label_frames[rows], frame_count, is_settled=is_settled)
    return doubts


class EditsElsewhere(Notice):
    """A notice that another project has edits on the same videos."""

    project: Path


def edits_elsewhere(store: Store, catalog: Catalog, video_ids: list[int]) -> list[Notice]:
    """A notice for each project that has edits on the same content. It is a warning while this one has none."""
    entries = [catalog.entry(video_id) for video_id in video_ids]
    names = {entry.fingerprint: entry.name for entry in entries}
    candidates = _candidates({catalog.path_of(entry).parent for entry in entries} | {catalog.folder})
    candidates += [catalog.path_of(entry) / f"project{SUFFIX}" for entry in entries if entry.is_images]
    own = store.file.path and store.file.path.resolve()
    notices: list[Notice] = []
    for path in dict.fromkeys(path.resolve() for path in candidates):
        if path == own or not (path.parent == projects_folder().resolve() or is_allowed(path)):
            continue
        # A project that cannot be read says so when it is opened. It must not keep this one from opening.
        with suppress(CropdeckError, OSError, sqlite3.Error, ValueError, LookupError, TypeError):
            if not path.is_file() or _fingerprints_if_edited(path).isdisjoint(names):
                continue
            with closing(ProjectFile.open(path)) as file, closing(file.copy_in_memory()) as copy:
                edits = {content: count for content, count in _edits(Store(copy)).items() if content in names}
            if edits:
                text = (
                    f"Another project, {path}, has {counted(sum(edits.values()), 'edited box')} in "
                    f"{some_of([names[content] for content in edits])}. Open that one to go on with those edits."
                )
                level: Level = "info" if edits.keys() <= _edits(store).keys() else "warning"
                notices.append(notice := EditsElsewhere(level, "edits_elsewhere", printable(text)))
                notice.project = path
    return notices


def _candidates(folders: set[Path]) -> list[Path]:
    """The projects beside the videos, those of the folders above them, those in the data folder, and recent ones."""
    beside = [path for folder in (*sorted(folders), projects_folder()) for path in sorted(folder.glob(f"*{SUFFIX}"))]
    above = sorted({parent / f"project{SUFFIX}" for folder in folders for parent in folder.parents})
    return [*beside, *above, *(recent.path for recent in recent_projects())]


def _fingerprints_if_edited(path: Path) -> set[str]:
    """A project's videos, or none if it has no edits. Plain SQL is used, since opening a large project is slow."""
    with closing(connect(path, "mode=ro", wait_s=1)) as connection:
        if not connection.execute("SELECT 1 FROM history_boxes LIMIT 1").fetchone():
            return set()
        (videos,) = connection.execute("SELECT json FROM documents WHERE name = ?", (VIDEOS,)).fetchone()
    return {video["fingerprint"] for video in json.loads(videos)}


def _edits(store: Store) -> Counter[str]:
    """How many boxes were edited, by the fingerprint of their video."""
    with store.reading() as columns:
        videos = store.document(VIDEOS, [])
        return Counter(videos[one]["fingerprint"] for one in columns["video"][columns.find(touched=True)].tolist())
