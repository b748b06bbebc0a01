"""Checking whole frames: which come next, and what was mended on each."""

from typing import Any

from cropdeck.project import queries
from cropdeck_ui.api.views import Index
from cropdeck_ui.state.workspace import OpenProject


def hard_frames(opened: OpenProject) -> dict[str, Any]:
    """Start a job whose result is the next round of hard frames, as pairs of video and frame."""

    def choose() -> dict[str, Any]:
        table = opened.project.hard_frames(queries.frames_to_check(opened.project) or queries.ROUND)
        return {"frames": table[["video", "frame"]].to_numpy().tolist()}

    return opened.jobs.start("Choosing hard frames", choose).plain()


def frame_marks(opened: OpenProject, *, video: Index, frame: Index) -> dict[str, Any]:
    return queries.frame_marks(opened.project, video, frame)
