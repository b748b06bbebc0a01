import pytest

from cropdeck.labels import LabelTarget, read_labels


@pytest.fixture
def read(tmp_path):
    """Write `{relative path: text or bytes}`, and read it as the labels of a 1000x500 video called clip."""

    def write_and_read(files, *, at=".", stem="clip", frame_count=None, **numbering):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_labels(tmp_path / at, LabelTarget(1000, 500, stem, frame_count), **numbering)

    return write_and_read
