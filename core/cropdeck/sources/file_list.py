"""DALI's file list: `path label [start [end]]`, one video or part of a video a line."""

import math
import os
import re
from pathlib import Path

from cropdeck._util.access import is_allowed
from cropdeck._util.paths import VIDEO_SUFFIXES, common_folder
from cropdeck._util.text import read_text
from cropdeck._util.wording import counted
from cropdeck.errors import CropdeckError
from cropdeck.sources.source_video import Found, SourceVideo, Span, units_hint

SUFFIXES = ("", ".txt", ".lst", ".list")
MAX_BYTES = 1 << 26
# A path ends at a video's suffix, so it may hold spaces. One with another suffix may not, unless it is quoted.
_TO_SUFFIX = re.compile(rf"""["']?(.+?(?:{"|".join(map(re.escape, VIDEO_SUFFIXES))}))["']?(\s.*)?""", re.IGNORECASE)
_TO_SPACE = re.compile(r'"?((?<=")[^"]+|\S+)"?(\s.*)?')


def is_file_list(path: Path) -> bool:
    """Whether it is a text file in which some line starts with a video's name."""
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        return False
    with path.open("rb") as file:
        if not path.suffix and b"\0" in file.read(4096):
            return False  # A video without a suffix.
    if path.stat().st_size > MAX_BYTES:
        raise CropdeckError(
            f"{path} is text, and over the {MAX_BYTES >> 20} MiB that a file list may have. "
            "Divide it into several lists. If it holds boxes, give it as the labels of a video."
        )
    text = read_text(path)
    return "\0" not in text and any(_TO_SUFFIX.fullmatch(line) for _, line in _lines(text))


def find_listed(path: Path, prefix: str, found: Found) -> None:
    """Each line becomes a video of its own, so that parts of one file can have different labels."""
    listed: dict[tuple[Path, Span | None], tuple[int, str | None]] = {}
    for number, line in _lines(read_text(path)):
        try:
            written, label, span = _parse(line)
            video = _located(written, path.parent)
            if earlier := listed.get((video, span)):
                raise CropdeckError(f"line {earlier[0]} lists the same frames. Remove one of the two")
            listed[video, span] = number, label
        except CropdeckError as problem:
            found.warnings.append(f"Skipped {path}:{number}: {problem}.")
    root, videos = Path(os.path.normpath(path.parent.absolute())), [video for video, _ in listed]
    if not all(video.is_relative_to(root) for video in videos):
        root = common_folder(videos) or root
    for (video, span), (_, label) in listed.items():
        name = (video.relative_to(root) if video.is_relative_to(root) else video).as_posix()
        found.videos.append(SourceVideo(path=video, name=prefix + name, label=label, span=span, listed_in=path))
    found.facts.append(f"Read {path} as a DALI file list of {counted(len(listed), 'line')}.")


def explain_spans(units: str) -> str:
    """How start and end were read. A list does not say, and both units are common."""
    meaning = "seconds, as DALI does by default" if units == "seconds" else "frame numbers from 0"
    return (
        f"The list's start and end were read as {meaning}: the end is not included, and negative values count from "
        f"the video's end. {units_hint(units)}"
    )


def _lines(text: str) -> list[tuple[int, str]]:
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    return [(number, line) for number, line in lines if line and not line.startswith("#")]


def _parse(line: str) -> tuple[str, str | None, Span | None]:
    parts = _TO_SUFFIX.fullmatch(line) or _TO_SPACE.fullmatch(line)
    malformed = CropdeckError("it is not `path label [start [end]]`. Correct or remove the line")
    if parts is None or "\0" in line:
        raise malformed
    label, *times = (parts[2] or "").split() or [""]
    try:
        numbers = [float(time) for time in times]
    except ValueError:
        raise malformed from None
    if len(numbers) > 2 or not all(map(math.isfinite, numbers)):
        raise malformed
    if len(numbers) == 2 and numbers[0] == numbers[1]:
        raise CropdeckError("its start and end are equal, so it has no frames. Leave both out for the whole video")
    span = Span(numbers[0], numbers[1] if len(numbers) == 2 else None) if numbers else None
    return parts[1], label or None, span


def _located(written: str, folder: Path) -> Path:
    """A relative path starts at the list's folder or else, as for DALI itself, at the working folder."""
    places = [
        Path(os.path.normpath(start / spelling))
        for start in (folder.absolute(), Path.cwd())
        for spelling in dict.fromkeys([written, written.replace("\\", "/")])
    ]
    usable = (place for place in places if is_allowed(place) and os.path.isfile(place))  # noqa: PTH113 (pathlib raises for a name that is too long)
    return next(usable, places[0])
