"""Where the sample, the user's data and a source's project live."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from cropdeck._util.paths import data_folder, safe_name
from cropdeck.project.storage.connection import SUFFIX

MAX_NAME_BYTES = 255 - len(f"{SUFFIX}-journal")  # SQLite's journal must have a name too.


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
