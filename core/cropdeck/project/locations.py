"""Where the sample and a source's project live, and which projects were opened last."""

import hashlib
import json
import os
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cropdeck._util.access import make_private
from cropdeck._util.atomic import text_written_whole
from cropdeck._util.paths import data_folder, printable, safe_name
from cropdeck.project.storage.database import SUFFIX

MAX_NAME_BYTES = 255 - len(f"{SUFFIX}-journal")  # SQLite's journal must have a name too.

MAX_RECENT = 20


def sample_folder() -> Path:
    """The sample: inside the installed package, or at the top of a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "sample_data" if (package / "sample_data").is_dir() else package.parent.parent / "sample_data"


def projects_folder() -> Path:
    return data_folder() / "projects"


def default_project_path(sources: Sequence[Path]) -> Path:
    """`<file>.cropdeck` or `<folder>/project.cropdeck`; in the data folder for the sample and for read-only places."""
    # Not resolved, so that a link to a video gets its project beside the link.
    first, *others = sorted(Path(os.path.normpath(source.absolute())) for source in sources)
    if others:
        names = _short_hash("\0".join(str(other).removeprefix(str(first.parent)) for other in others))
        first = first.with_name(f"{first.name}-and-{len(others)}-more-{names}")
    name = first.name
    if len(os.fsencode(name)) > MAX_NAME_BYTES:
        name = f"{safe_name(name)}-{_short_hash(name)}"
    beside = first / f"project{SUFFIX}" if os.path.isdir(first) else first.with_name(name + SUFFIX)  # noqa: PTH112 (pathlib raises for a long name)
    projects = projects_folder()
    if beside.parent.resolve() == sample_folder():
        return projects / f"sample-{first.name}{SUFFIX}"
    ending = f"-{_short_hash(str(first))}"
    fits = len(os.fsencode(name + ending)) <= MAX_NAME_BYTES
    elsewhere = projects / f"{name if fits else safe_name(name)}{ending}{SUFFIX}"
    if beside.exists() or (os.access(beside.parent, os.W_OK) and not elsewhere.exists()):
        return beside
    return elsewhere


def _short_hash(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:12]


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
