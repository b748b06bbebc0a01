"""Add sources and labels to a project, or bring it up to date with them, and say what happened.

Everything slow is done first, against a draft of the catalog, while others go on editing. Then one transaction saves
it all, so an add that is refused or cancelled leaves no trace, and one that succeeds is one undo step.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.notices import Notice, info, warning
from cropdeck._util.progress import Stage
from cropdeck._util.text import decoding
from cropdeck._util.wording import counted, some_of
from cropdeck.errors import CropdeckError
from cropdeck.project.catalog import Catalog, DraftCatalog
from cropdeck.project.ingest.find_labels import LabelFinder
from cropdeck.project.ingest.labels import import_labels
from cropdeck.project.ingest.notices import MAX_WARNINGS, as_notices, edits_elsewhere, shortened
from cropdeck.project.ingest.options import OpenOptions
from cropdeck.project.ingest.stride import CONFIRMED, renumber
from cropdeck.project.ingest.videos import VideoMatcher
from cropdeck.project.storage.database import is_project_file
from cropdeck.project.storage.label_imports import LabelImport, label_import
from cropdeck.project.storage.store import Store
from cropdeck.sources.finding import find_videos
from cropdeck.sources.source_video import Found
from cropdeck.sources.video_filter import VideoFilter

PathLike: TypeAlias = str | os.PathLike[str]
Sources: TypeAlias = PathLike | Iterable[PathLike]
GivenLabels: TypeAlias = PathLike | pd.DataFrame | npt.NDArray[Any] | None

MAX_REPORTS = 3
REMEMBERED = "open_options"
_REMEMBERED_NAMES = [*VideoFilter.options(), "whole_frames", "list_units"]


def source_paths(source: Sources) -> list[Path]:
    sources = [source] if isinstance(source, str | os.PathLike) else source
    try:
        paths = [Path(one).expanduser() for one in sources]
    except TypeError:
        raise CropdeckError(f"A source is a path or a list of paths, not {source!r}.") from None
    if not paths:
        raise CropdeckError("The list of sources is empty. Give a video, a folder, a file list or a tar.")
    return list(dict.fromkeys(paths))


def add_sources(
    store: Store,
    catalog: Catalog,
    sources: Sequence[Path],
    labels: GivenLabels,
    options: OpenOptions,
    *,
    replace_labels: bool,
    opening: bool,
) -> list[Notice]:
    """Add videos and labels, and say what happened. With no `sources`, the labels are for all the project's videos."""
    if project := next(filter(is_project_file, sources), None):
        raise CropdeckError(f"{project} is a project, and cannot be added to another. Open it, or add its videos.")
    if replace_labels and options.merge_labels:
        raise CropdeckError("Labels are either merged or replace the boxes. Give merge_labels or replace_labels.")
    while True:
        addition = _Addition(store, catalog, options, replace_labels=replace_labels, opening=opening)
        with decoding(options.encoding) as decoded:
            addition.read(sources, labels)
        Stage("Saving the project").advance(0)  # The last chance to cancel.
        with store.transaction(addition.label()) as transaction:
            transaction.undoable = addition.is_undoable()
            # If someone else has changed the videos meanwhile, the draft's ids may be taken.
            if catalog.entries() == addition.draft.before:
                return shortened(decoded.notices() + addition.save())


class _Addition:
    def __init__(
        self, store: Store, catalog: Catalog, options: OpenOptions, *, replace_labels: bool, opening: bool
    ) -> None:
        self.draft = DraftCatalog(store, catalog)
        self._store, self._catalog, self._given = store, catalog, options
        self._replace, self._opening = replace_labels, opening
        self._options, self._notices = _with_remembered(store, options)
        self._labels = LabelFinder(store, self.draft, options)
        self._video_ids: list[int] = []

    def read(self, sources: Sequence[Path], labels: GivenLabels) -> None:
        found = self._find(sources)
        videos = VideoMatcher(self.draft, found, self._options)
        is_one = len(found.videos) == 1
        is_named = is_one and not found.videos[0].member and found.videos[0].path == _absolute(sources[0])
        videos.run(follow_copy=self._opening and is_one, keep_removed_out=self._opening and not is_named)
        self._video_ids = sorted(videos.ids.values() if found.videos else self.draft.present())
        if labels is not None:
            given = labels if isinstance(labels, pd.DataFrame | np.ndarray) else Path(labels).expanduser()
            others = [video for video in found.videos if video not in videos.ids]
            self._labels.read_given(given, self._video_ids, others, again=self._replace)
        else:
            self._labels.read_own(videos.ids)
        if self._options.whole_frames:
            self._labels.take_whole_frames(self._video_ids)
        self._notices += as_notices("source", found.facts, found.warnings)
        self._notices += self._labels.report.notices
        self._notices += self._ignored(found, has_labels=labels is not None)
        self._notices += edits_elsewhere(self._store, self.draft, self._video_ids if self._opening else self._added())

    def label(self) -> str | None:
        if added := self._added():
            return f"Add {some_of([self.draft.after[video_id].name for video_id in added])}"
        return None  # The import or the renumbering names the step.

    def is_undoable(self) -> bool:
        """Whether this is an undo step. Making the project, or opening it with its first labels, is not."""
        has_past = len(self._store.columns) > 0 or any(self._store.undo_and_redo_labels())
        return bool(self.draft.before) and (has_past or bool(self._added()) or not self._opening)

    def save(self) -> list[Notice]:
        store, added = self._store, self._added()
        self._catalog.adopt(self.draft)
        with store.step("Remember how the source was read", undoable=False) as step:
            step.documents |= self._labels.documents | {REMEMBERED: _to_remember(store, self._options)}
        if self.draft.before:
            with store.step("Add videos") as step:
                self._catalog.mark_added(step, added)
        records, notices = import_labels(
            store, self._catalog, self._labels.incoming, replace=self._replace, merge=bool(self._given.merge_labels)
        )
        notices = [*self._notices, *notices, *_reports(store, self._catalog, records)]
        resumed = [video_id for video_id in self._video_ids if video_id not in records]
        if self._given.numbering and (done := renumber(store, resumed, self._given.numbering)):
            what = "The boxes stay on their frames" if done == CONFIRMED else "The boxes were moved to other frames"
            notices.append(info("renumbered", f"{what}, as one undo step: {done}."))
        return notices

    def _ignored(self, found: Found, *, has_labels: bool) -> list[Notice]:
        unused = {} if any(video.span for video in found.videos) else {"list_units": "no file list has a start or end"}
        if not has_labels and not any(video.labels or video.label_members for video in found.videos):
            unused |= dict.fromkeys(
                ["columns", "box_form", "label_size", "label_view", "merge_labels"], "no labels were given"
            )
            if not any(label_import(self._store, video_id) for video_id in self._video_ids):
                unused |= dict.fromkeys(["vid_stride", "frame_offset"], "there are no labels")
        return [
            warning("ignored_setting", f"{option.label} ({name}) has no effect, since {unused[name]}.")
            for name, option in OpenOptions.options().items()
            if name in unused and getattr(self._given, name) is not None
        ]

    def _added(self) -> list[int]:
        before = self.draft.before
        return [one for one in self.draft.present() if one >= len(before) or before[one].removed]

    def _find(self, sources: Sequence[Path]) -> Found:
        """The sources' videos. When a project is opened, a source of its own that has gone gives only a warning."""
        try:
            return find_videos(sources) if sources else Found()
        except CropdeckError as problem:
            places = {place for entry in self.draft.before for place in (entry.path, entry.listed_in) if place}
            known = {_absolute(self.draft.folder / place) for place in places}
            known |= {folder for path in known for folder in path.parents if folder.is_relative_to(self.draft.folder)}
            if not self._opening or not all(source.resolve() in known for source in sources):
                raise
            return Found(warnings=[str(problem)])


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _with_remembered(store: Store, options: OpenOptions) -> tuple[OpenOptions, list[Notice]]:
    """The options with the saved video filter, without which the videos that it left out would come in as new."""
    given = {name for name, value in options.plain().items() if value is not None}
    if given & VideoFilter.options().keys():
        given.update(VideoFilter.options())
    with store.reading():
        saved = store.document(REMEMBERED, {})
    saved = {name: saved[name] for name in _REMEMBERED_NAMES if name in saved and name not in given}
    limits = ", ".join(f"{name}={value}" for name, value in saved.items() if name in VideoFilter.options())
    text = (
        f"The project's video filter holds: {limits}. "
        "Any other replaces it, and a shortest length of 0 (--min-duration 0) lifts it."
    )
    return options.updated(saved), [info("video_filter", text)] if limits else []


def _to_remember(store: Store, options: OpenOptions) -> dict[str, Any] | None:
    plain = options.plain()
    unknown = {name: value for name, value in store.document(REMEMBERED, {}).items() if name not in _REMEMBERED_NAMES}
    # A minimum of 0 is no limit, but a maximum of 0 is one.
    in_force = [name for name in _REMEMBERED_NAMES if plain[name] or (plain[name] == 0 and name.startswith("max_"))]
    return unknown | {name: plain[name] for name in in_force} or None


def _reports(store: Store, catalog: Catalog, records: Mapping[int, LabelImport]) -> list[Notice]:
    """The videos' import reports. Of many, this gives the first in full, and only the others' warnings."""
    several, is_short = len(catalog.present()) > 1, len(records) > MAX_REPORTS
    notices, class_changes = [], []
    if is_short:
        count = counted(len(store.columns.in_videos(records)), "box")
        notices.append(info("labels", f"Took {count} for {len(records):,} videos. The first was read like this:"))
    for number, (video_id, record) in enumerate(records.items()):
        for notice in record.notices:
            if notice.level == "warning" or not (is_short and number):
                notices.append(notice.about(catalog.entry(video_id).name) if several else notice)
            elif notice.code == "class_ids":
                class_changes.append(notice)
    return notices + list(dict.fromkeys(class_changes))[:MAX_WARNINGS]
