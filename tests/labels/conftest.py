import itertools

import pytest

from cropdeck.labels import LabelTarget, read_labels


def write_files(folder, files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


@pytest.fixture
def folder_of(tmp_path):
    """Write `{relative path: text or bytes}` into a new folder."""
    numbers = itertools.count()
    return lambda files: write_files(tmp_path / f"given{next(numbers)}", files)


@pytest.fixture
def read(tmp_path):
    """Write `{relative path: text or bytes}`, and read it as the labels of a 1000x500 video called clip."""

    def write_and_read(files, *, at=".", stem="clip", frame_count=None, target=None, **options):
        write_files(tmp_path, files)
        return read_labels(tmp_path / at, target or LabelTarget(1000, 500, stem, frame_count), **options)

    return write_and_read
