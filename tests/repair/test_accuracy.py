"""The accuracy gate: Clean up's scores on scenes that its fit has not seen, against those in accuracy.json.

After a change that is meant to move them, rewrite that file and read its diff:

    cd tests && python -m repair.test_accuracy
"""

import json
import shutil
import tempfile
from pathlib import Path

import pandas as pd
import pytest

import cropdeck
from support.hard_scenes import write_scene
from support.scene_scores import Scene, Truth, score_clean_up

SCORES = Path(__file__).with_name("accuracy.json")
SAMPLE = Path(__file__).parents[2] / "sample_data"

# The kind, the seed and the input. The fit uses no seed from 100 on.
RUNS = [
    *("crowd 100 tracked", "parked 102 sparse", "pan 103 bare", "drive 105 bare", "cuts 106 tracked"),
    *("nested 108 bare", "arena 109 bare", "returns 110 bare", "traffic 111 sparse", "teams 112 true"),
    *("sample tracked", "sample bare"),
]

# How much worse a score may be. Another build of the video codec moves a few close calls.
MAY_FALL = {"idf1": 0.03, "purity": 0.03, "found": 0.03}
MAY_RISE = {"mixed": 0.015, "false": 0.02}
OUTDATED = 0.1

# Model-labelled from the crops: the plain stretches of the sample's tracks, as (track, first frame, last frame).
SAMPLE_OBJECTS = {
    "red and blue jacket": [(20, 18, 90), (68, 91, 95)],
    "long black coat": [(16, 21, 33), (35, 38, 86), (2, 92, 99)],
    "grey jacket and jeans": [(21, 40, 99)],
    "black jacket and jeans": [(3, 0, 16), (28, 26, 55), (28, 64, 99)],
    "all in black": [(1, 0, 20), (53, 61, 99)],
    "brown jacket": [(2, 0, 30)],
    "far off on the grass": [(60, 67, 99)],
    "white van": [(4, 0, 99)],
    "blue car": [(5, 0, 99)],
}


def sample_scores(start, folder):
    """The truth covers only some boxes, so false boxes and IDF1 cannot be counted."""
    video = shutil.copy(SAMPLE / "walkers.mp4", folder)
    with cropdeck.open(video, SAMPLE / "labels", project=folder / "given.cropdeck") as project:
        given = project.boxes.drop(columns=["identity", "video", "origin", "class_id"])
    truth = Truth(
        pd.concat(
            given[(given["track"] == track) & given["frame"].between(first, last)].assign(track=number)
            for number, stretches in enumerate(SAMPLE_OBJECTS.values())
            for track, first, last in stretches
        )
    )
    with cropdeck.open(video, given if start == "tracked" else given.drop(columns="track")) as project:
        project.edit.clean_up()
        scores = truth.score(project.boxes)
        return {name: scores[name] for name in ("purity", "found", "mixed")} | {"questions": len(project.suspects)}


def measure(run, folder):
    kind, *seed, start = run.split()
    if kind == "sample":
        return sample_scores(start, folder)
    scores = score_clean_up(Scene.load(write_scene(kind, int(*seed), folder)), start, answers=False)
    return {name: scores[name] for name in (*MAY_FALL, *MAY_RISE, "questions")}


@pytest.mark.parametrize("run", RUNS)
def test_the_scores_are_no_worse_than_those_committed(run, tmp_path):
    committed, scores = json.loads(SCORES.read_text())[run], measure(run, tmp_path)

    worse = [name for name in MAY_FALL if name in scores and scores[name] < committed[name] - MAY_FALL[name]]
    worse += [name for name in MAY_RISE if name in scores and scores[name] > committed[name] + MAY_RISE[name]]
    assert not worse, f"{scores} against {committed}"
    assert scores["questions"] <= 1.25 * committed["questions"] + 5
    assert scores["purity"] < committed["purity"] + OUTDATED, f"Better than {SCORES.name} says, so rewrite that."


def rewrite_scores():
    lines = []
    for run in RUNS:
        with tempfile.TemporaryDirectory() as folder:
            scores = {name: round(score, 3) for name, score in measure(run, Path(folder)).items()}
        lines.append(f"  {json.dumps(run)}: {json.dumps(scores)}")
    SCORES.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    rewrite_scores()
