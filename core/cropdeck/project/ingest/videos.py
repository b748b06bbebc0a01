"""Match a source's videos to the project's, and remove or relink one."""

import dataclasses
import threading
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from cropdeck._util.access import check_allowed
from cropdeck._util.notices import Notice, info
from cropdeck._util.paths import printable
from cropdeck._util.progress import Stage, in_threads
from cropdeck._util.wording import counted, some_of
from cropdeck.engine.capacity import usable_cores
from cropdeck.errors import CancelledError, CropdeckError
from cropdeck.project.catalog import Catalog, DraftCatalog, content_of, stamp_of
from cropdeck.project.entry import Place, VideoEntry
from cropdeck.project.ingest.options import OpenOptions
from cropdeck.project.saved.checked import forget_marks
from cropdeck.project.storage.label_imports import set_detectors
from cropdeck.project.storage.store import Store
from cropdeck.sources.file_list import explain_spans
from cropdeck.sources.finding import find_videos
from cropdeck.sources.source_video import Found, SourceVideo
from cropdeck.video import Video, open_images, open_video, probe
from cropdeck.video.video import recorded_forms

# More would wait for the interpreter, and each holds a decoder.
_MAX_THREADS = 16


class VideoMatcher:
    """Brings the source's videos into `draft`, and writes its facts and warnings into `found`.

    `ids` gets each video of the source that is in the project. The others were filtered out, were removed by the user,
    or could not be read.
    """

    def __init__(self, draft: DraftCatalog, found: Found, options: OpenOptions) -> None:
        self.ids: dict[SourceVideo, int] = {}
        self._draft, self._found, self._options = draft, found, options
        self._units = options.list_units or "seconds"
        self._filtered: Counter[str] = Counter()
        self._failures: list[CropdeckError] = []
        self._indexing: dict[str, threading.Lock] = {}
        self._names = {entry.name for entry in draft.present().values()}

    def run(self, *, follow_copy: bool, keep_removed_out: bool) -> None:
        """Match the videos that the project has, and add the others.

        With `follow_copy`, a copy of a known video is that video, even if the old file is still there.
        """
        self._index_grown()
        unknown = self._match_known(follow_copy=follow_copy)
        removed = self._among_removed(unknown) if keep_removed_out else set()
        wanted = [video for video in unknown if video not in removed]
        new = self._index_all(wanted) if wanted else {}
        self._add(new)
        if self._found.videos and not self.ids and not removed:
            self._refuse()
        self._mark_left_out()
        self._report([video.name for video in new], sorted(video.name for video in removed))

    def _index_grown(self) -> None:
        for video_id, entry in self._draft.present().items():
            if self._draft.problem(video_id) or not self._draft.has_grown(entry):
                continue
            try:
                opened, facts = self._read(SourceVideo(path=self._draft.path_of(entry), name=entry.name))
            except CancelledError:
                raise
            except CropdeckError as problem:
                self._failures.append(problem)
            else:
                self._draft.update(video_id, **facts)
                self._found.facts.append(
                    f"{entry.name} has grown from {entry.frame_count:,} to {opened.frame_count:,} frames. "
                    "Its boxes stay where they were."
                )

    def _match_known(self, *, follow_copy: bool) -> list[SourceVideo]:
        """Returns the videos that the project does not have."""
        places = {self._place(video): video for video in self._found.videos}
        ids = {entry.place: video_id for video_id, entry in self._draft.present().items()}
        lost: dict[tuple[object, ...], list[int]] = defaultdict(list)
        matches = {}
        for video_id, entry in self._draft.present().items():
            video = places.get(entry.place)
            if self._draft.problem(video_id) or (follow_copy and not video):
                lost[entry.fingerprint, entry.span].append(video_id)
            elif video:
                matches[video] = video_id
        for place, video in places.items() if lost else ():
            forms = () if video in matches else recorded_forms(readable_content(video))
            if moved := next(filter(None, (lost[form, video.span] for form in forms)), None):
                matches[video] = ids[place] if ids.get(place, -1) in moved else moved[0]
                moved.remove(matches[video])
        # Names are given up first, since two files may have swapped theirs.
        self._names -= {self._draft.after[one].name for video, one in matches.items() if self._is_renamed(video, one)}
        for video, video_id in matches.items():
            self._recognise(video, video_id)
        matched = set(matches.values())
        for place, video in places.items():
            if video not in matches and place in ids and ids[place] not in matched:
                self.ids[video] = ids[place]  # Changed. It keeps its boxes, and `problem` says so.
        return [video for video in places.values() if video not in self.ids]

    def _among_removed(self, videos: list[SourceVideo]) -> set[SourceVideo]:
        entries = [self._draft.after[video_id] for video_id in self._draft.removed_by_user()]
        contents, places = {(one.fingerprint, one.span) for one in entries}, {one.place: one for one in entries}
        removed = set()
        for video in videos if entries else ():
            content, entry = readable_content(video), places.get(self._place(video))
            is_known = any((form, video.span) in contents for form in recorded_forms(content))
            if is_known or (content and entry and self._draft.has_grown(entry)):
                removed.add(video)
        return removed

    def _place(self, video: SourceVideo) -> Place:
        return self._draft.relative(video.path), video.member.name if video.member else None, video.span

    def _is_renamed(self, video: SourceVideo, video_id: int) -> bool:
        entry = self._draft.after[video_id]
        return entry.place != self._place(video) and not f"/{entry.source_name}".endswith(f"/{video.name}")

    def _recognise(self, video: SourceVideo, video_id: int) -> None:
        entry, changes = self._draft.after[video_id], location_of(self._draft, video)
        if entry.place != self._place(video):
            self._found.facts.append(f"Found {entry.name} at its new place, {video.path}.")
        if self._is_renamed(video, video_id):
            changes |= {"source_name": video.name, "name": self._claim_name(video)}
        # A video that is opened by itself keeps what its folder, list or shard said of it.
        if video.label or video.metadata or video.listed_in:
            changes |= self._description(video)
        if video.span:
            changes["frame_range"] = video.span.frames(self._open(video, entry.fingerprint), self._units)
        self._draft.update(video_id, **changes, dropped_from_list=False)
        self.ids[video] = video_id

    def _index_all(self, videos: list[SourceVideo]) -> dict[SourceVideo, VideoEntry]:
        stage = Stage("Indexing videos", len(videos), "video")
        # The extra thread uses the time that another spends waiting for the interpreter or the disk.
        results = in_threads(self._index, videos, stage, min(usable_cores() + 1, _MAX_THREADS))
        self._filtered.update(result for result in results if isinstance(result, str))
        self._failures += [result for result in results if isinstance(result, CropdeckError)]
        return {video: one for video, one in zip(videos, results, strict=True) if isinstance(one, VideoEntry)}

    def _index(self, video: SourceVideo) -> VideoEntry | str | CropdeckError:
        """The video's entry, the limit of the filter that it fails, or why it cannot be read."""
        try:
            check_allowed(video.path)
            limit = self._options.failed_by_metadata(_metadata(video, video.name))
            if not limit and self._options.needs_header and not video.is_images:
                limit = self._options.failed_by_header(probe(video.path, video.member))
            if limit:
                return limit
            stamp = stamp_of(video.path)
            opened, facts = self._read(video)
            if limit := self._options.failed_by_header(opened):
                return limit
            entry = VideoEntry(
                name=video.name,
                source_name=video.name,
                is_images=video.is_images,
                span=video.span,
                frame_range=video.span and video.span.frames(opened, self._units),
                added_later=bool(self._draft.before),
                **facts,
                **self._description(video),
            )
        except CancelledError:
            raise
        except CropdeckError as problem:
            return problem
        self._draft.keep(entry, opened, stamp)
        return entry

    def _read(self, video: SourceVideo) -> tuple[Video, dict[str, Any]]:
        """The opened video, and the fields of its entry that come from the file."""
        facts = location_of(self._draft, video) | {"fingerprint": content_of(video.path, video.member)}
        # Copies, and a file list's lines for one file, wait for the first one's index.
        with self._indexing.setdefault(facts["fingerprint"], threading.Lock()):
            opened = self._open(video, facts["fingerprint"])
            self._draft.indexes[facts["fingerprint"]] = opened.saved_index()
        names = "width", "height", "frame_count", "fps", "duration_s", "notices"
        return opened, facts | {name: getattr(opened, name) for name in names}

    def _open(self, video: SourceVideo, content: str) -> Video:
        saved = self._draft.saved_index(content)
        if video.is_images:
            return open_images(video.path, saved_index=saved, fps=video.fps)
        return open_video(video.path, member=video.member, saved_index=saved)

    def _description(self, video: SourceVideo) -> dict[str, Any]:
        listed_in = video.listed_in and self._draft.relative(video.listed_in)
        return {"label": video.label and printable(video.label), "metadata": video.metadata, "listed_in": listed_in}

    def _add(self, new: dict[SourceVideo, VideoEntry]) -> None:
        """Add the new videos. One that was in the project before gets its old id."""
        entries = self._draft.after
        vacant = {(entry.place, entry.fingerprint): one for one, entry in enumerate(entries) if entry.removed}
        for video, entry in new.items():
            named = dataclasses.replace(entry, name=self._claim_name(video))
            self.ids[video] = video_id = vacant.get((entry.place, entry.fingerprint), len(entries))
            if video_id == len(entries):
                entries.append(named)
            else:
                entries[video_id] = dataclasses.replace(named, added_later=entries[video_id].added_later)

    def _claim_name(self, video: SourceVideo) -> str:
        plain = f"{video.name}#{video.span}" if video.span else video.name
        name, number = printable(plain), 1
        while name in self._names:
            folder = video.path.name if video.member else video.path.parent.name
            name, number = printable(f"{folder}/{plain}") + f" ({number})" * (number > 1), number + 1
        self._names.add(name)
        return name

    def _mark_left_out(self) -> None:
        """Mark the videos that the filter or the file list now leaves out. They keep their boxes and edits."""
        lists = {self._draft.relative(path) for path in {video.listed_in for video in self._found.videos} if path}
        listed = set(self.ids.values())
        for video_id, entry in self._draft.present().items():
            dropped = entry.dropped_from_list or (entry.listed_in in lists and video_id not in listed)
            limit = self._options.failed_by_metadata(_metadata(entry, entry.source_name))
            limit = limit or self._options.failed_by_header(entry)
            self._draft.update(video_id, failed_limit=limit, dropped_from_list=dropped)

    def _refuse(self) -> None:
        if len(self._found.videos) == len(self._failures) == 1:
            raise self._failures[0]
        causes = [*self._filter_lines(), *map(str, self._failures[:1]), *["Loosen the filter."] * bool(self._filtered)]
        raise CropdeckError(" ".join(["No video is left to open.", *causes]))

    def _report(self, added: list[str], removed: list[str]) -> None:
        videos, facts, warnings = self._found.videos, self._found.facts, self._found.warnings
        if any(video.span for video in videos):
            facts.append(explain_spans(self._units))
        if added and (self._draft.before or len(videos) > 1):
            facts.append(f"Added {counted(len(added), 'video')} to the project: {some_of(added)}.")
        if removed:
            facts.append(f"Left out {some_of(removed)}, which you removed. Add a video to the project to have it back.")
        facts += self._filter_lines()
        warnings += [f"Skipped: {problem}" for problem in self._failures]
        for key in [condition.key for condition in self._options.where or ()] if videos else ():
            if not any(key in _metadata(video, video.name) for video in videos):
                warnings.append(f"No video has the metadata {key!r}. Check the filter's spelling.")

    def _filter_lines(self) -> list[str]:
        return [f"The filter {limit} left out {counted(count, 'video')}." for limit, count in self._filtered.items()]


def _metadata(video: SourceVideo | VideoEntry, name: str) -> dict[str, Any]:
    return {"name": name, **video.metadata, "label": video.label}


def location_of(catalog: Catalog, video: SourceVideo) -> dict[str, Any]:
    stamp = "" if video.is_images else stamp_of(video.path)
    return {"path": catalog.relative(video.path), "member": video.member, "stamp": stamp}


def readable_content(video: SourceVideo) -> str | None:
    try:
        return content_of(video.path, video.member)
    except CropdeckError:
        return None  # Indexing it gives the reason.


def remove_video(store: Store, catalog: Catalog, video: int | str) -> Notice:
    """Remove a video and its boxes, as one undo step."""
    with store.step("Remove a video") as step:
        video_id = catalog.id_of(video)
        boxes = step.columns.find(video=video_id)
        step.assign(boxes, present=False)
        # It gets its old id if it is added again, so nothing may stay under that id.
        step.documents[f"labels/{video_id}"] = None
        set_detectors(step, video_id, [])
        forget_marks(step, {video_id})
        catalog.mark_removed(step, video_id)
        kept = int((~step.columns["rejected"][boxes]).sum())
        what = f"{catalog.entry(video_id).name} with {counted(kept, 'box')}"
        step.label = f"Remove {what}"
    return info("video_removed", f"Removed {what}. Undo brings it back.")


def relink_video(store: Store, catalog: Catalog, video: int | str, path: Path) -> None:
    """Point a video at the file with its content: `path` itself, or one in that folder or tar."""
    old = catalog.entry(catalog.id_of(video))
    videos = find_videos([path]).videos
    found = next((one for one in videos if old.fingerprint in recorded_forms(readable_content(one))), None)
    if found is None:
        raise CropdeckError(
            f"{path} does not have the content of {old.name}, so its boxes would land on the wrong pictures. "
            "Choose the original file, or a folder that holds it."
        )
    with store.transaction("Relink a video"):
        entries = list(catalog.entries())
        for video_id, entry in enumerate(entries):
            if entry.content == old.content:
                entries[video_id] = dataclasses.replace(entry, **location_of(catalog, found))
        catalog.save(entries, {})
