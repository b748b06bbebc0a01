"""The projects that were opened last, kept in the data folder."""

import json
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cropdeck._util.access import make_private
from cropdeck._util.atomic import text_written_whole
from cropdeck._util.paths import data_folder, printable
from cropdeck.project.locations import projects_folder

MAX_RECENT = 20


class RecentProject(NamedTuple):
    """`name` is that of its video or folder. `opened_at` is in seconds since the epoch."""

    path: Path
    name: str
    opened_at: float


def recent_projects() -> list[RecentProject]:
    """Those that still exist, the latest first. The list is a convenience, so a damaged one counts as empty."""
    try:
        saved = json.loads((data_folder() / "recent.json").read_bytes())
        projects = [RecentProject(Path(path), str(name), float(opened_at)) for path, name, opened_at in saved]
        return [project for project in projects if project.path.is_file()]
    except (OSError, ValueError, TypeError):
        return []


def remember_project(path: Path, name: str) -> None:
    latest = RecentProject(path.resolve(), printable(name), time.time())
    projects = [latest, *(project for project in recent_projects() if project.path != latest.path)]
    with suppress(OSError):  # A read-only home must not keep a project from opening.
        # Drafted in the private folder, so that no other account can open it before its mode is set.
        draft = make_private(projects_folder()) / f".cropdeck-{secrets.token_hex(4)}.part"
        with text_written_whole(data_folder() / "recent.json", draft) as file:
            draft.chmod(0o600)
            json.dump(projects[:MAX_RECENT], file, default=str)
