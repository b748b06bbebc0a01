"""A project's videos: where each one is, and whether it is still the same file."""

import dataclasses
import operator
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from cropdeck._util.access import check_allowed
from cropdeck._util.arrays import Ints
from cropdeck._util.names import composed
from cropdeck._util.paths import printable
from cropdeck.errors import CropdeckError
from cropdeck.labels import LabelImage, LabelTarget
from cropdeck.labels.pairing import folded, valid_name
from cropdeck.labels.types import Turn
from cropdeck.project.entry import VideoEntry
from cropdeck.project.storage.label_imports import label_import
from cropdeck.project.storage.records import Ids
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import Store
from cropdeck.video import Member, Video, fingerprint, open_images, open_video
from cropdeck.video.file import VideoFile
from cropdeck.video.indexing.first_picture import has_own_matrix
from cropdeck.video.video import has_content, recorded_forms

# Three documents. VIDEOS only grows and is outside the undo history, so that undo never reverts a relink or frees an
# id. Undo changes the other two: the ids of the videos that were added after the first opening, and of removed ones.
VIDEOS, ADDED, REMOVED = "videos", "added_videos", "removed_videos"


def entries_of(store: Store) -> Sequence[VideoEntry]:
    with store.reading():
        documents = [store.document(name) for name in (VIDEOS, ADDED, REMOVED)]
        parsed: tuple[list[Any], Sequence[VideoEntry]] = store.memo.get(VIDEOS, ([None] * 3, ()))
        # The store replaces a document when it changes, so the same object has the same content.
        if any(map(operator.is_not, documents, parsed[0])):
            entries = [VideoEntry.from_json(saved) for saved in documents[0] or ()]
            later = {video_id for video_id, entry in enumerate(entries) if entry.added_later}
            for video_id in later.difference(documents[1] or ()).union(documents[2] or ()):
                entries[video_id] = dataclasses.replace(entries[video_id], removed=True)
            store.memo[VIDEOS] = parsed = documents, tuple(entries)
        return parsed[1]


class Catalog:
    """A video's id is its position in `entries()`, where removed videos keep their places."""

    def __init__(self, store: Store, folder: Path) -> None:
        self.folder = folder.resolve()
        self._store = store
        self._opened: dict[tuple[object, ...], Video] = {}
        self._matches: dict[tuple[object, ...], tuple[str, bool]] = {}

    def entries(self) -> Sequence[VideoEntry]:
        return entries_of(self._store)

    def present(self) -> dict[int, VideoEntry]:
        """The videos that are in the project now, by id."""
        return {video_id: entry for video_id, entry in enumerate(self.entries()) if not entry.removed}

    def entry(self, video_id: int) -> VideoEntry:
        entries = self.entries()
        if not 0 <= video_id < len(entries):
            raise CropdeckError(f"There is no video {video_id}: this project's videos are 0 to {len(entries) - 1}.")
        if entries[video_id].removed:
            raise CropdeckError(
                f"Video {video_id}, {entries[video_id].name}, is no longer in the project. Choose another, or add it."
            )
        return entries[video_id]

    def id_of(self, video: int | str) -> int:
        """The id of a video that is given by id or by name."""
        if hasattr(video, "__index__"):
            self.entry(operator.index(video))
            return operator.index(video)
        for spelling in (str, composed):
            for video_id, entry in self.present().items():
                if spelling(entry.name) == spelling(printable(str(video))):
                    return video_id
        raise CropdeckError(f"There is no video {video!r}. Use an id or a name from project.videos.")

    def path_of(self, entry: VideoEntry) -> Path:
        """The video's file, its tar, or its folder of images."""
        return Path(os.path.normpath(self.folder / entry.path))

    def relative(self, path: Path) -> str:
        """A path as entries keep it."""
        place = path.parent.resolve() / path.name
        try:
            return Path(os.path.relpath(place, self.folder)).as_posix()
        except ValueError:  # Another drive, on Windows.
            return place.as_posix()

    def problem(self, video_id: int) -> str | None:
        """Why the video cannot be used, if it is missing, changed or out of reach. An untouched file is not read."""
        entry = self.entry(video_id)
        try:
            self._check(entry, trust_stamp=True)
        except CropdeckError as problem:
            return printable(str(problem))
        return None

    def video(self, video_id: int) -> Video:
        """The opened video, as long as it is the file that the boxes were made for."""
        entry = self.entry(video_id)
        key = *entry.content, entry.fps
        self._check(entry, trust_stamp=key in self._opened)
        if key not in self._opened:
            path, saved = self.path_of(entry), self.saved_index(entry.fingerprint)
            self._opened[key] = (
                open_images(path, saved_index=saved, fps=entry.fps)
                if entry.is_images
                else open_video(path, member=entry.member, saved_index=saved)
            )
        return self._opened[key]

    def has_grown(self, entry: VideoEntry) -> bool:
        """Whether the file is the entry's with more at its end, as a recording becomes."""
        if entry.is_images or entry.member:
            return False
        path, size = self.path_of(entry), int(entry.fingerprint.partition("-")[0])
        return path.stat().st_size > size and has_content(path, None, entry.fingerprint)

    def saved_index(self, content: str) -> bytes | None:
        with self._store.file.transaction(write=False) as connection:
            row = connection.execute("SELECT saved FROM frame_indexes WHERE fingerprint = ?", (content,)).fetchone()
        return row[0] if row else None

    def label_target(self, video_id: int, name: str | None = None) -> LabelTarget:
        """The video as label readers and writers see it. One that has gone still has its size and length."""
        entry = self.entry(video_id)
        video = None if self.problem(video_id) else self.video(video_id)
        names = video.image_names if video else ()
        sizes = video.frame_sizes(np.arange(len(names))).tolist() if video and len(names) else []
        path = PurePosixPath(valid_name(name or entry.source_name))
        return LabelTarget(
            entry.width,
            entry.height,
            path.name if entry.is_images else path.stem,
            entry.frame_count,
            entry.fps,
            name=valid_name(name or entry.source_name),
            times_s=video.times_s if video else None,
            images=tuple(LabelImage(valid_name(image), *size) for image, size in zip(names, sizes, strict=True)),
            from_opencv=_turn_from_opencv(video) if video else None,
        )

    def label_targets(self, video_ids: Iterable[int] | None = None) -> dict[int, LabelTarget]:
        """Of these videos, or of all. Different files of one name get as many of their folders as tell them apart."""
        entries = self.present() if video_ids is None else {one: self.entry(one) for one in video_ids}
        namesakes: dict[str, dict[int, tuple[str, ...]]] = defaultdict(dict)
        for video_id, entry in entries.items():
            member = PurePosixPath(entry.member.name).parts if entry.member else ()
            namesakes[folded(entry.source_name)][video_id] = (*self.path_of(entry).parts[1:], *member)
        names: dict[int, str] = {}
        for name, paths in namesakes.items():
            if (files := len(set(paths.values()))) > 1:
                depths = range(name.count("/") + 1, max(map(len, paths.values())) + 1)
                depth = next((n for n in depths if len({path[-n:] for path in paths.values()}) == files), 0)
                names |= {video_id: "/".join(path[-depth:]) for video_id, path in paths.items()}
        return {video_id: self.label_target(video_id, names.get(video_id)) for video_id in entries}

    def picture_sizes(self, videos: Ints, frames: Ints) -> Ints:
        """The width and height of each box's picture. In a folder of images they differ by frame."""
        entries = self.entries()
        sizes: Ints = np.array([(entry.width, entry.height) for entry in entries], np.int64).reshape(-1, 2)[videos]
        for video in pd.unique(videos).tolist():
            if entries[video].is_images and not self.problem(video):
                rows = videos == video
                sizes[rows] = self.video(video).frame_sizes(frames[rows])
        return sizes

    def strides(self) -> Ints:
        """The distance between labelled frames, by video."""
        imports = [label_import(self._store, video) for video in range(len(self.entries()))]
        return np.array([known.numbering.vid_stride if known else 1 for known in imports], np.int64)

    def on_real_frames(self, ids: Ids) -> Ids:
        """Leave out the boxes that a wrong stride or offset has put outside their video. The caller holds the store."""
        frame_counts = np.array([entry.frame_count for entry in self.entries()], np.int64)
        videos, frames = (self._store.columns[name][ids] for name in ("video", "frame"))
        return np.compress((frames >= 0) & (frames < frame_counts[videos]), ids)

    def next_track_ids(self) -> Ints:
        """The first track id above those in use, by video. The caller holds the store."""
        columns, highest = self._store.columns, np.zeros(len(self.entries()), np.int64)
        np.maximum.at(highest, columns["video"], columns["track"] * columns["present"])
        return highest + 1

    def save(self, entries: Sequence[VideoEntry], indexes: Mapping[str, bytes]) -> None:
        """Keep these entries, and the frame indexes that they use."""
        with (
            self._store.step("Change the videos", undoable=False) as step,
            self._store.file.transaction(write=True) as connection,
        ):
            unused = {entry.fingerprint for entry in self.entries()} - {entry.fingerprint for entry in entries}
            connection.executemany("DELETE FROM frame_indexes WHERE fingerprint = ?", zip(unused))
            connection.executemany("INSERT OR REPLACE INTO frame_indexes VALUES (?, ?)", indexes.items())
            step.documents[VIDEOS] = [entry.to_json() for entry in entries]

    def adopt(self, draft: "DraftCatalog") -> None:
        """Save the draft, and go on with the files that it has opened.

        A folder is opened again when it is first used, since only that shows an image that was overwritten meanwhile.
        """
        self.save(draft.after, draft.indexes)
        self._opened |= {key: video for key, video in draft._opened.items() if not video.image_names}
        self._matches |= draft._matches

    def mark_added(self, step: Step, video_ids: Iterable[int]) -> None:
        ids = set(video_ids)
        step.documents[ADDED] = sorted(ids.union(self._store.document(ADDED, ()))) or None
        step.documents[REMOVED] = sorted(set(self._store.document(REMOVED, ())) - ids) or None

    def mark_removed(self, step: Step, video_id: int) -> None:
        step.documents[REMOVED] = sorted({*self._store.document(REMOVED, ()), video_id})

    def removed_by_user(self) -> set[int]:
        """The ids of removed videos.

        Unlike one whose adding was undone, they stay out when their source is reopened.
        """
        with self._store.reading():
            return set(self._store.document(REMOVED, ()))

    def _check(self, entry: VideoEntry, *, trust_stamp: bool) -> None:
        path = self.path_of(entry)
        check_allowed(path)
        if not (stamp := stamp_of(path)):
            raise CropdeckError(
                f"{path} is missing. Its boxes are kept. Put it back, or add it to this project from its new place "
                "(with --project on the command line)."
            )
        # A folder's time does not show that an image was overwritten.
        if trust_stamp and stamp == entry.stamp and not entry.is_images:
            return
        key = entry.content
        if not trust_stamp or key not in self._matches or self._matches[key][0] != stamp:
            is_same = entry.fingerprint in recorded_forms(content_of(path, entry.member))
            self._matches[key] = stamp, is_same or self.has_grown(entry)
        if not self._matches[key][1]:
            what = f"{entry.member.name} in {path}" if entry.member else path
            raise CropdeckError(
                f"{what} is not the {'set of images' if entry.is_images else 'video'} that its boxes were made for, "
                "so they would land on the wrong pictures. They are kept. Restore the original, or remove the video "
                "from the project and add it again."
            )


class DraftCatalog(Catalog):
    """The catalog as it will be once an add is saved. Labels are read against it while the project stays free."""

    def __init__(self, store: Store, saved: Catalog) -> None:
        super().__init__(store, saved.folder)
        self.before = saved.entries()
        self.after = list(self.before)
        self.indexes: dict[str, bytes] = {}

    def entries(self) -> Sequence[VideoEntry]:
        return self.after

    def saved_index(self, content: str) -> bytes | None:
        return self.indexes.get(content) or super().saved_index(content)

    def keep(self, entry: VideoEntry, video: Video, stamp: str) -> None:
        """Spare opening a video again that has just been indexed. `stamp` is from before its fingerprint was taken."""
        if video.path == self.path_of(entry):  # It may have been reached through a link.
            self._opened[*entry.content, entry.fps], self._matches[entry.content] = video, (stamp, True)

    def update(self, video_id: int, **changes: Any) -> None:
        self.after[video_id] = dataclasses.replace(self.after[video_id], **changes)


def content_of(path: Path, member: Member | None) -> str:
    """The fingerprint. Refuses a video, or a folder with an image, that lies outside the allowed folders."""
    check_allowed(path)
    if path.is_dir():
        with suppress(OSError), os.scandir(path) as files:  # `fingerprint` reports a folder that cannot be read.
            for file in files:
                if file.is_symlink():
                    check_allowed(Path(file.path))
    return fingerprint(path, member)


def stamp_of(path: Path) -> str:
    """The file's size and time, or nothing if it is not there."""
    try:
        stat = path.stat()
    except OSError:
        return ""
    return f"{stat.st_size}-{stat.st_mtime_ns}"


def _turn_from_opencv(video: Video) -> Turn | None:
    """How the picture that OpenCV gives a detector differs from the upright one. None if it does not."""
    if not any(notice.code == "mirrored" for notice in video.notices):
        return None
    with video.reader(threads=1) as reader:
        layout = reader.read(0).layout
    if has_own_matrix(VideoFile(video.path, video.member)):  # OpenCV looks only at the container's.
        return Turn(layout.transpose, layout.flip_x, layout.flip_y)
    # It turns the picture by the angle of the matrix's first row, so the mirror that is left is that of the second.
    return Turn(transpose=False, flip_x=layout.transpose, flip_y=not layout.transpose)
