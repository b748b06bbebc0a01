"""How many of the boxes that Clean up leaves missing the `missed` questions recover. See docs/performance.md.

    python benchmarks/cleanup/missed.py SCENE...

The scenes are those of benchmarks/cleanup. A true box is `missing` if no box lies on it, and none covers 0.3 of it.
Each question is answered in turn, and is `true` if half or more of its boxes lie on true boxes that had none. `wrong`
counts the accepted boxes that do not. `follow_s` is the time that following took.
"""

import argparse
import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from kept import CACHE, made_scene

from cropdeck.project.review.following import follow_ends
from support.hard_scenes import KINDS
from support.scene_scores import EXCUSED, INPUTS, NOTHING, XYXY, Scene, Truth, areas, intersections, overlaps

COVERED = 0.3


def without_a_box(true, boxes):
    """The true boxes that have no box on them, with the largest share of each that one `covered`."""
    rows, corners, parts = boxes.groupby("frame").indices, boxes[XYXY].to_numpy(float), []
    for frame, some in true.groupby("frame"):
        ours, theirs = some[XYXY].to_numpy(float), corners[rows.get(frame, [])]
        some["covered"] = intersections(ours, theirs).max(1, initial=0) / areas(ours)
        parts.append(some[overlaps(ours, theirs).max(1, initial=0) < 0.5])
    return pd.concat(parts)


def measure(scene, start, hide):
    true, said, added, wrong = scene.truth(start).boxes, [], 0, 0
    with scene.opened(start) as project:
        lowest = float(scene.bare["confidence"].quantile(hide))
        if hide:
            project.filter(min_confidence=lowest)

        def shown():
            return project.boxes[~(project.boxes["confidence"] < lowest)]

        project.set_goal("detector")
        project.edit.clean_up()
        started = time.perf_counter()
        follow_ends(project.store, project.catalog)
        row, missing = {"follow_s": time.perf_counter() - started}, without_a_box(true, shown())
        missing = missing[missing["covered"] < COVERED]
        while len(questions := project.suspects.query("reason == 'missed'")):
            box, before = int(questions["box"].iloc[0]), shown()
            project.edit.accept(box, "missed")
            objects = Truth(without_a_box(true, before), scene.ignored).objects_in(shown().drop(before.index))
            is_right = objects[objects != EXCUSED] != NOTHING
            if is_true := is_right.mean() >= 0.5:
                added, wrong = added + len(is_right), wrong + int((~is_right).sum())
            else:
                project.undo()
                project.edit.dismiss(box, "missed")
            said += [is_true] * bool(len(is_right))  # Nothing is known of a question within the scene's ignore.csv.
        recovered = len(missing) - len(without_a_box(missing, shown())) if len(missing) else 0
    counts = {"missing": len(missing), "recovered": recovered, "asked": len(said), "true": int(np.sum(said))}
    return counts | {"added": added, "wrong": wrong} | row


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenes", nargs="*", type=Path, metavar="SCENE")
    parser.add_argument("--made", nargs="+", default=[], choices=KINDS, metavar="KIND", help="generated scenes")
    parser.add_argument("--input", choices=INPUTS[:3], default="bare")
    parser.add_argument("--hide", type=float, default=0, help="the share of the detections that the filter hides")
    options = parser.parse_args()
    if not options.scenes and not options.made:
        parser.error("name some scene folders, or give --made")
    os.environ.setdefault("CROPDECK_DATA_DIR", str(CACHE / "data"))  # Keeps the runs out of the user's recent projects.
    scenes = map(Scene.load, [*options.scenes, *(made_scene(kind, 100) for kind in options.made)])
    table = pd.DataFrame.from_dict({one.name: measure(one, options.input, options.hide) for one in scenes}, "index")
    print(pd.concat([table, table.sum().to_frame("all").T.astype(table.dtypes)]).round(1).to_string())


if __name__ == "__main__":
    main()
