"""The folders under which the page may browse, open and export."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from cropdeck import CropdeckError, Project
from cropdeck._util.paths import data_folder, natural_key, printable
from cropdeck.project import queries

PAGE_SIZE = 500
# Explorer copies a path in double quotes, a terminal in single ones, and a word processor curls them.
_QUOTES = [('"', '"'), ("'", "'"), ("“", "”")]


def uploads_folder() -> Path:
    return data_folder().absolute() / "uploads"


def is_kept_project(path: Path) -> bool:
    """Whether it is one of the projects that cannot lie beside their source, such as the sample's."""
    projects = data_folder() / "projects"
    return path.suffix == ".cropdeck" and path.parent == projects.absolute() and not path.is_symlink()


@dataclass(frozen=True)
class Places:
    roots: tuple[Path, ...]

    @classmethod
    def around(cls, project: Project, folders: list[Path]) -> Self:
        """The working folder, the folders of the project's videos, `folders`, and the uploads."""
        video_folders = [path.parent for path in queries.video_paths(project).values()]
        roots = dict.fromkeys(
            f.expanduser().resolve() for f in [Path.cwd(), *video_folders, *folders, uploads_folder()]
        )
        first, *others = roots
        return cls((first, *(root for root in others if not any(parent in roots for parent in root.parents))))

    def allows(self, path: Path) -> bool:
        """Links are followed, so that none leads out."""
        return any(map(path.resolve().is_relative_to, self.roots))

    def allows_reading(self, path: Path) -> bool:
        return is_kept_project(path) or self.allows(path)

    def resolve(self, text: str, if_empty: str = "Give a path.") -> Path:
        """The path that a user typed, if it is allowed. A relative one starts at the working folder."""
        if path := self.resolve_optional(text):
            return path
        raise CropdeckError(if_empty)

    def resolve_optional(self, text: str) -> Path | None:
        """As `resolve`, but an empty field gives None."""
        text = text.strip()
        if not (text := text[1:-1] if (text[:1], text[-1:]) in _QUOTES else text):
            return None
        try:
            path = self.roots[0] / Path(text).expanduser()
            allowed = self.allows(path)
        except (ValueError, RuntimeError, OSError) as error:
            raise CropdeckError(f"{text!r} is not a usable path: {error}.") from error
        if not allowed:
            raise CropdeckError(
                f"{path} is outside the folders that this page may use ({', '.join(map(str, self.roots))}). "
                "Start Cropdeck in that folder, or add it with --folder."
            )
        return path

    def listing(self, text: str, *, start: int = 0, find: str = "") -> dict[str, Any]:
        """One page of what lies in a folder, or beside a file, and has `find` in its name. With no path, the roots."""
        if not (path := self.resolve_optional(text)):
            entries = [_entry(str(root), str(root), folder=True) for root in self.roots if root.is_dir()]
            return {"path": "", "parent": None, "entries": entries, "more": 0}
        folder = path.resolve()
        while not folder.is_dir() and folder not in self.roots:
            folder = folder.parent
        with os.scandir(folder) as found:
            visible = [e for e in found if not e.name.startswith(".") and find.casefold() in e.name.casefold()]
        # Per-frame label files come last, so that thousands of them do not hide the rest.
        visible.sort(key=lambda e: (not e.is_dir(), e.name.endswith(".txt"), natural_key(e.name), e.name))
        return {
            "path": str(folder),
            "parent": str(folder.parent) if folder != folder.parent and self.allows(folder.parent) else "",
            "entries": [_entry(e.name, e.path, folder=e.is_dir()) for e in visible[start : start + PAGE_SIZE]],
            "more": max(len(visible) - start - PAGE_SIZE, 0),
        }


def _entry(name: str, path: str, *, folder: bool) -> dict[str, Any]:
    return {"name": printable(name), "path": path, "folder": folder}
