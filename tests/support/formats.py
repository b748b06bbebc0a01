"""The project files of released formats."""

import shutil

import pandas as pd

from support.numbered import FIXTURES


def copy_project(version, folder):
    (folder / "numbered").mkdir()
    for name in ("h264.mp4", "vp9.webm"):
        shutil.copy(FIXTURES / "numbered" / name, folder / "numbered")
    place = f"projects/format-{version}"
    return shutil.copytree(FIXTURES / place, folder / place) / "project.cropdeck"


def assert_undoes_as_released(project, version):
    tables = [project.boxes.assign(undone=0, passing=project.filter())]
    while project.undo():
        tables.append(project.boxes.assign(undone=len(tables), passing=project.filter()))
    expected = (FIXTURES / f"projects/format-{version}-undone.csv").read_text()
    assert pd.concat(tables).to_csv(columns=expected.split()[0].split(",")[1:], lineterminator="\n") == expected
