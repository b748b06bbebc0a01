"""Where the sample, the user's data and a source's project live."""

import hashlib
import os
from pathlib import Path

import platformdirs

from cropdeck.project.file import SUFFIX


def sample_folder() -> Path:
    """The sample: inside the installed package, or at the top of a checkout."""
    package = Path(__file__).resolve().parent.parent
    return package / "sample_data" if (package / "sample_data").is_dir() else package.parent.parent / "sample_data"


def data_folder() -> Path:
    """The folder for uploads, and for projects that cannot lie beside their source."""
    return Path(os.environ.get("CROPDECK_DATA_DIR") or platformdirs.user_data_dir("cropdeck", appauthor=False))


def default_project_path(source: Path) -> Path:
    """`<source>.cropdeck`, or a file in the data folder for the sample and for read-only places."""
    source = Path(os.path.abspath(source))  # noqa: PTH100 (a link to a video gets its project beside the link)
    beside = source.with_name(source.name + SUFFIX)
    projects = data_folder() / "projects"
    if source.parent.resolve() == sample_folder():
        return projects / f"sample-{source.name}{SUFFIX}"
    elsewhere = projects / f"{source.name}-{hashlib.sha256(os.fsencode(source)).hexdigest()[:12]}{SUFFIX}"
    if beside.exists() or (os.access(source.parent, os.W_OK) and not elsewhere.exists()):
        return beside
    return elsewhere
