"""Which video a name stands for, be it in a file's path or in a table's column. Ties are refused."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from cropdeck._util.names import on_one_line
from cropdeck._util.wording import some_of
from cropdeck.errors import CropdeckError
from cropdeck.labels.matching.names import LAYOUT_FOLDERS, VIDEO_SUFFIX, folded, parts_of
from cropdeck.labels.types import LabelTarget

# A folder that holds more videos of one name than this is looked into only if no rarer one is named.
MAX_RIVALS = 50
ANY_FOLDER, NO_FOLDER = "/", ""


class Fit(NamedTuple):
    """How well a name fits a video's path. The first field counts most."""

    shared_folders: int
    shared_end: int
    same_case: bool
    missing_folders: int  # as a negative number
    same_length: bool
    same_suffix: bool


EXACT = Fit(2**30, 0, same_case=True, missing_folders=0, same_length=True, same_suffix=True)


class Match(NamedTuple):
    """`rivals` are the other videos that only their longer paths speak against."""

    position: int
    fit: Fit
    rivals: list[int]


def video_name(target: LabelTarget) -> str:
    return target.name or target.stem or "the video"


def name_parts(target: LabelTarget) -> list[str]:
    """The video's folders and its stem. MOT's SEQ/img1 goes by SEQ."""
    parts = parts_of(target.name or "")
    if not target.images:
        return [*parts[:-1], target.stem] if target.stem else parts
    return [part for part in parts if part.lower() not in LAYOUT_FOLDERS] or [target.stem or "images"]


class VideoNames:
    """The videos by their names and folders, so that finding one does not go through them all."""

    def __init__(self, targets: Sequence[LabelTarget]) -> None:
        self.targets = targets
        self._paths: dict[tuple[str, str], list[tuple[int, tuple[str, ...], str]]] = defaultdict(list)
        self._exact: dict[str, list[int]] = defaultdict(list)
        for position, target in enumerate(targets):
            self._exact[on_one_line(target.name or "")].append(position)
            name = target.name or ""
            file = folded("".join(parts_of(name)[-1:]))
            spellings = (name_parts(target), parts_of(name), parts_of(VIDEO_SUFFIX.sub("", name)))
            for path in {tuple(parts) for parts in spellings if parts}:
                for folder in {ANY_FOLDER, *map(folded, path[:-1] or [NO_FOLDER]), file or ANY_FOLDER}:
                    self._paths[folded(path[-1]).strip(), folder].append((position, path, file))

    def called(self, name: str) -> int | None:
        """The one video that has just this name, as in the labels that Cropdeck writes."""
        found = self._exact.get(on_one_line(name), []) if name else []
        return found[0] if len(found) == 1 else None

    def find(self, name: str, folders: Sequence[str], subject: str, *, is_path: bool = False) -> Match | None:
        """`folders` lie round the name. If the two are a video's own path, another folder means another video."""
        for spelling in (name, VIDEO_SUFFIX.sub("", name)):
            fits = self._fits(spelling, [*map(folded, folders)], folded(name), is_path=is_path)
            if not fits:
                continue
            best = max(fits, key=fits.__getitem__)
            fit = fits[best]
            rivals = [position for position in fits if position != best and fits[position][:3] == fit[:3]]
            if any(fit.missing_folders or not fits[rival].missing_folders for rival in rivals):
                raise self.ambiguous(subject, [best, *rivals])
            return Match(best, fit, rivals)
        return None

    def ambiguous(self, subject: str, positions: list[int]) -> CropdeckError:
        names = some_of([video_name(self.targets[position]) for position in sorted(positions)])
        return CropdeckError(
            f"The labels {subject} fit several videos: {names}. Put the videos' folders in the labels' paths, "
            "or give the videos different names."
        )

    def _fits(self, spelling: str, folders: list[str], whole_name: str, *, is_path: bool) -> dict[int, Fit]:
        stem, around = folded(spelling).strip(), set(folders)  # Tables and XML drop the spaces round a name.
        groups = [group for folder in around if (group := self._paths.get((stem, folder)))]
        largest = max(MAX_RIVALS, min(map(len, groups), default=0))
        groups = [group for group in groups if len(group) <= largest]
        groups.append(self._paths.get((stem, NO_FOLDER if groups or (is_path and folders) else ANY_FOLDER), []))
        fits: dict[int, Fit] = {}
        for position, path, file in (entry for group in groups for entry in group):
            own = [*map(folded, path[:-1])]
            same = [one == other for one, other in zip(reversed(own), reversed(folders), strict=False)]
            if all(same) or not is_path:
                shared, missing = len({*own, file} & around), len(set(own) - around)
                end, same_length = [*same, False].index(False), len(own) == len(folders)
                fit = Fit(shared, end, path[-1] == spelling, -missing, same_length, file == whole_name)
                fits[position] = max(fit, fits.get(position, fit))
        return fits
