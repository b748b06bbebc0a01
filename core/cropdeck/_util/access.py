"""Who may read which paths. The page confines its work to its folders; a program is not confined."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from cropdeck.errors import CropdeckError

_allows: ContextVar[Callable[[Path], bool] | None] = ContextVar("allows", default=None)


@contextmanager
def confined_to(allows: Callable[[Path], bool] | None) -> Iterator[None]:
    """In the block, and on this thread, no path that `allows` refuses is read."""
    token = _allows.set(allows)
    try:
        yield
    finally:
        _allows.reset(token)


def is_allowed(path: Path) -> bool:
    return (allows := _allows.get()) is None or allows(path)


def check_allowed(path: Path) -> None:
    if not is_allowed(path):
        raise CropdeckError(
            f"{path} is outside the folders that this page may use, or links out of them. "
            "Start Cropdeck in that folder, or add it with --folder."
        )


def make_private(folder: Path) -> Path:
    """Make a folder of Cropdeck's own, or close it to other accounts if it is there."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077:
        folder.chmod(0o700)
    return folder
