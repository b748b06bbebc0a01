"""Tell what kind of source each path is, and list its videos."""

import os
from collections.abc import Sequence
from pathlib import Path

from cropdeck._util.access import check_allowed
from cropdeck._util.paths import common_folder
from cropdeck.errors import CropdeckError
from cropdeck.sources.file_list import find_listed, is_file_list
from cropdeck.sources.folder import SEQUENCE_INFO, find_in_folder
from cropdeck.sources.source_video import Found, SourceVideo
from cropdeck.sources.tar import find_in_shard, is_shard_name


def find_videos(sources: Sequence[Path]) -> Found:
    """The videos of videos, folders, file lists and shards. Among several sources, a bad one is only a warning."""
    found = Found()
    paths = [Path(os.path.normpath(source.absolute())) for source in sources]
    for path in paths:
        check_allowed(path)
    root = common_folder(paths) or paths[0].parent
    for path in paths:
        try:
            _find(path, path.relative_to(root if path.is_relative_to(root) else path.anchor), len(paths) == 1, found)
        except (CropdeckError, OSError) as error:
            problem = (
                f"{path} cannot be read ({error.strerror}). Check the path and its permissions."
                if isinstance(error, OSError)
                else str(error)
            )
            if len(paths) == 1:
                raise CropdeckError(problem) from error
            found.warnings.append(f"Skipped: {problem}")
    if not found.videos:
        cause = found.warnings[0] if found.warnings else "Choose a video, or a folder that has videos or images."
        raise CropdeckError(f"There are no videos or images in {', '.join(map(str, sources))}. {cause}")
    return found


def _find(path: Path, name: Path, is_alone: bool, found: Found) -> None:
    if path.name == SEQUENCE_INFO:
        path, name = path.parent, name.parent
    prefix = "" if is_alone else f"{name.as_posix()}/"
    if path.is_dir():
        find_in_folder(path, prefix, found)
    elif is_shard_name(path.name):
        find_in_shard(path, prefix, found)
    elif is_file_list(path):
        find_listed(path, "", found)
    else:
        found.videos.append(SourceVideo(path=path, name=name.as_posix()))
