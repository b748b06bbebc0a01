"""Find the edits that a project's videos have in other projects, so that nobody does the work twice."""

import json
import sqlite3
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from cropdeck._util.access import is_allowed
from cropdeck._util.notices import Level, Notice
from cropdeck._util.paths import printable
from cropdeck._util.wording import counted, some_of
from cropdeck.errors import CropdeckError
from cropdeck.project.catalog import VIDEOS, Catalog
from cropdeck.project.locations import projects_folder, recent_projects
from cropdeck.project.storage.database import SUFFIX, ProjectFile, connect
from cropdeck.project.storage.store import Store


class EditsElsewhere(Notice):
    """Its code is "edits_elsewhere"."""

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
    """Read without opening the project, which takes long for a large one. Every edit of a box is in its history."""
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
