"""How the picture that OpenCV gives a detector differs from the upright one."""

from cropdeck.labels.types import Turn
from cropdeck.video import Video
from cropdeck.video.file import VideoFile
from cropdeck.video.indexing.picture_notices import has_own_matrix


def turn_from_opencv(video: Video) -> Turn | None:
    """None if the two are the same."""
    if not any(notice.code == "mirrored" for notice in video.notices):
        return None
    with video.reader(threads=1) as reader:
        layout = reader.read(0).layout
    if has_own_matrix(VideoFile(video.path, video.member)):  # OpenCV looks only at the container's.
        return Turn(layout.transpose, layout.flip_x, layout.flip_y)
    # It turns the picture by the angle of the matrix's first row, so the mirror that is left is that of the second.
    return Turn(transpose=False, flip_x=layout.transpose, flip_y=not layout.transpose)
