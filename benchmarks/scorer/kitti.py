"""Make scene folders from KITTI's tracking labels and a real detector's boxes, with generated pictures.

The paths and the detector's faults are then those of a camera on a car, though the objects' looks are made up.

    python -m benchmarks.scorer.kitti LABELS DETECTIONS SEQUENCE... --out FOLDER

LABELS is KITTI's label_02. DETECTIONS has Car/ and Pedestrian/, each with a file of frame, corners and score for each
sequence.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

from support.hard_scenes import tracked, write_video
from support.scene_making import looks
from support.scene_making.staging import pictures
from support.scene_scores import XYXY

FPS, FRAMES, SCALE, SIZE = 10, 450, 0.5, (620, 188)
LEAST_CONFIDENCE = 0.3
CLASSES = {"Car": "car", "Van": "car", "Pedestrian": "person"}
COLUMNS = {0: "frame", 1: "track", 2: "kind", **dict(enumerate(XYXY, 6)), 15: "depth"}


def scaled(boxes):
    boxes = boxes[boxes["frame"] < FRAMES].copy()
    boxes[XYXY] = (boxes[XYXY] * SCALE).clip(0, np.tile(SIZE, 2), axis=1)
    return boxes[(boxes["x2"] - boxes["x1"] >= 2) & (boxes["y2"] - boxes["y1"] >= 2)]


def write_sequence(labels, detections, name, folder):
    random = np.random.default_rng(int(name))
    rows = scaled(pd.read_csv(labels / f"{name}.txt", sep=" ", header=None).rename(columns=COLUMNS))
    rows = rows.assign(class_name=rows["kind"].map(CLASSES)).sort_values(["frame", "depth"], ascending=[True, False])
    found = pd.concat(
        pd.read_csv(detections / kind / f"{name}.txt", names=["frame", *XYXY, "confidence"]).assign(class_name=label)
        for kind, label in (("Car", "car"), ("Pedestrian", "person"))
    )
    found = scaled(found[found["confidence"] >= LEAST_CONFIDENCE]).sort_values("frame", ignore_index=True)
    drawn = rows[rows["track"] >= 0]
    cast = {
        track: looks.person(random, 0.25) if kind in ("Pedestrian", "Person", "Cyclist") else looks.vehicle(random, 4)
        for track, kind in drawn.groupby("track")["kind"].first().items()
    }
    light, street = np.exp(0.25 * looks.mottle(random, *SIZE, (70,)))[..., None], looks.backdrop(random, SIZE)
    lit = (
        (one * light).clip(0, 255).astype(np.uint8) for one in pictures(drawn, cast, street, rows["frame"].max() + 1)
    )

    folder.mkdir(parents=True, exist_ok=True)
    write_video(folder / "video.mp4", lit, FPS)
    rows.dropna(subset="class_name")[["frame", "track", "class_name", *XYXY]].to_csv(folder / "gt.csv", index=False)
    rows[rows["class_name"].isna()][["frame", *XYXY]].to_csv(folder / "ignore.csv", index=False)
    found = found[found["frame"] <= rows["frame"].max()]
    found.to_csv(folder / "det.csv", index=False)
    tracked(found, 0, fps=FPS).to_csv(folder / "tracked.csv", index=False)
    (folder / "peers.json").write_text(json.dumps({"fps": FPS}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("labels", type=Path)
    parser.add_argument("detections", type=Path)
    parser.add_argument("sequences", nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    for sequence in arguments.sequences:
        write_sequence(arguments.labels, arguments.detections, sequence, arguments.out / f"kitti-{sequence}")
