"""A project's videos: where each one is, and whether it is still the same file."""

import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path

from cropdeck.errors import CropdeckError
from cropdeck.project.store import Store
from cropdeck.video import Video, fingerprint, open_video


@dataclass(frozen=True, kw_only=True)
class VideoEntry:
    """What a project knows of a video without opening it. `path` is relative to the project's folder."""

    path: str
    fingerprint: str
    width: int
    height: int
    frame_count: int
    fps: float

    @property
    def name(self) -> str:
        return Path(self.path).name


class Catalog:
    """A video's id is its position in `entries()`."""

    def __init__(self, store: Store, folder: Path) -> None:
        self._store = store
        self._folder = folder.resolve()
        self._opened: dict[VideoEntry, Video] = {}

    def entries(self) -> list[VideoEntry]:
        with self._store.reading():
            return [VideoEntry(**fields) for fields in self._store.document("videos", [])]

    def entry(self, video_id: int) -> VideoEntry:
        with self._store.reading():
            videos = self._store.document("videos", [])
        if not 0 <= video_id < len(videos):
            raise CropdeckError(f"There is no video {video_id}: this project's videos are 0 to {len(videos) - 1}.")
        return VideoEntry(**videos[video_id])

    def path_of(self, entry: VideoEntry) -> Path:
        return Path(os.path.normpath(self._folder / entry.path))

    def video(self, video_id: int) -> Video:
        """The opened video, once it is known to be the file that the boxes were made for."""
        entry = self.entry(video_id)
        if entry not in self._opened:
            self._opened[entry] = self._open(entry)
        return self._opened[entry]

    def add(self, video: Video) -> int:
        """Take a video into the project, and return its id."""
        entry = VideoEntry(
            path=self._relative(video.path),
            fingerprint=fingerprint(video.path),
            width=video.width,
            height=video.height,
            frame_count=video.frame_count,
            fps=video.fps,
        )
        with self._store.file.transaction(write=True) as connection:
            saved = entry.fingerprint, video.saved_index()
            connection.execute("INSERT OR REPLACE INTO frame_indexes VALUES (?, ?)", saved)
        with self._store.step("Add a video", undoable=False) as step:
            videos = step.documents["videos"] = [*self._store.document("videos", []), dataclasses.asdict(entry)]
        self._opened[entry] = video
        return len(videos) - 1

    def locate(self, path: Path) -> int:
        """The id of the video that has this file's content. If it has moved here, remember the new place."""
        content = fingerprint(path)
        for video_id, entry in enumerate(self.entries()):
            if entry.fingerprint == content:
                with self._store.step("Relink a video", undoable=False) as step:
                    videos = step.documents["videos"] = list(self._store.document("videos"))
                    videos[video_id] = {**videos[video_id], "path": self._relative(path)}
                return video_id
        raise self._changed(path)

    def _open(self, entry: VideoEntry) -> Video:
        path = self.path_of(entry)
        if not path.exists():
            raise CropdeckError(
                f"{path}, a video of the project {self._store.file.path}, is missing. "
                "Put it back, or open it from its new place with that project (--project)."
            )
        if fingerprint(path) != entry.fingerprint:
            raise self._changed(path)
        with self._store.file.transaction(write=False) as connection:
            query = "SELECT saved FROM frame_indexes WHERE fingerprint = ?"
            saved = connection.execute(query, (entry.fingerprint,)).fetchone()
        return open_video(path, saved_index=saved[0] if saved else None)

    def _changed(self, path: Path) -> CropdeckError:
        return CropdeckError(
            f"{path} is not the video that the project {self._store.file.path} was made for, so its boxes would land "
            "on the wrong pictures. Restore the original video, or start another project (--project NEW.cropdeck)."
        )

    def _relative(self, path: Path) -> str:
        place = path.parent.resolve() / path.name
        try:
            return Path(os.path.relpath(place, self._folder)).as_posix()
        except ValueError:  # Another drive, on Windows.
            return place.as_posix()
