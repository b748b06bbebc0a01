"""What the manifest says of each video, beyond its pixels."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from cropdeck._util.paths import printable
from cropdeck.video import Video


@dataclass(frozen=True)
class VideoDetails:
    """`name` tells the video from the others. `label` is for the whole video; `metadata` holds JSON values.

    `detectors` names the runs that its boxes came from, for the card.
    """

    name: str
    label: str | None = None
    metadata: Mapping[str, object] = field(default_factory=dict)
    detectors: tuple[str, ...] = ()


def details_for(videos: Mapping[int, Video], given: Mapping[int, VideoDetails]) -> dict[int, VideoDetails]:
    """A video with none given is named by its path from the videos' common folder, wherever that is mounted."""
    paths = {
        key: video.path / video.member.name.lstrip("/") if video.member else video.path for key, video in videos.items()
    }
    try:
        common = os.path.commonpath([video.path.parent for video in videos.values()])
        paths = {key: path.relative_to(common) for key, path in paths.items()}
    except ValueError:  # Videos on different Windows drives have no common folder.
        paths = {key: Path(path.name) for key, path in paths.items()}
    details = {key: given.get(key) or VideoDetails(path.as_posix()) for key, path in paths.items()}
    shared = Counter(ending for one in details.values() for ending in _endings(one.name))
    for key, one in details.items():
        name = one.name
        # Videos that have only the root in common are named by their whole paths, which a dataset must not tell.
        if f"/{name.lstrip('/')}".startswith(f"/{videos[key].path.parent.as_posix().lstrip('/')}/"):
            name = next((ending for ending in _endings(name) if shared[ending] == 1), name)
        details[key] = replace(one, name=printable(name))
    return details


def _endings(name: str) -> list[str]:
    """The last part of a path, the last two, and so on."""
    parts = name.split("/")
    return ["/".join(parts[start:]) for start in reversed(range(len(parts)))]
