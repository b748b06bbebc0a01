import pytest

from cropdeck.labels import LabelTarget
from cropdeck.labels.pairing import Videos
from cropdeck.labels.table.reader import read_table

CLIP = LabelTarget(1000, 500, "clip", name="clip.mp4")


@pytest.fixture
def read_for(tmp_path):
    """Read text, bytes, a DataFrame or an array for these targets."""

    def write_and_read(content, targets, *, name="boxes.csv", **options):
        if isinstance(content, str | bytes):
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
            content = tmp_path / name
        return read_table(content, Videos(targets), **options)

    return write_and_read


@pytest.fixture
def read(read_for):
    """The same for one 1000x500 video called clip.mp4."""
    return lambda content, target=CLIP, **options: read_for(content, [target], **options).by_target[0]
