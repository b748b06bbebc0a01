"""How many suggested labels are right on PETS09-S2L1, and how long suggesting takes at 10,000 tracks.

    python benchmarks/suggest.py vtest.avi gt.txt [--model facebook/dinov2-small --every 5] [--check]

The video is in Debian's opencv-doc. The ground truth, in MOT form, was labelled by Anton Milan and colleagues.
"""

import argparse
import dataclasses
import time
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import cropdeck
from cropdeck.analysis.suggest import UNLABELLED, guess
from cropdeck.boxes.table import XYXY, corners_of
from cropdeck.project.appearance.suggestions import track_features
from cropdeck.tracks.overlap import occlusion_of
from harness import verdict

# The ground truth gives a person a new track on each return. This grouping of its tracks is model-labelled.
PEOPLE = [(1, 19), (2, 13), (3, 11), (4, 12), (5, 9), (6, 10), (7,), (8, 14, 15, 18), (16,), (17,)]
PIECE_FRAMES = 20
MIN_WALK_HEIGHTS = 0.5
EXAMPLES_A_DIRECTION, DRAWS = 10, 10
FEW_LABELS, CALIBRATION_DRAWS, MAX_OVERCONFIDENCE = 6, 200, 0.05
MANY_TRACKS = 10_000


def read_truth(path, every):
    frame, true_track, x, y, width, height = np.loadtxt(path, delimiter=",", usecols=range(6)).T
    boxes = pd.DataFrame({"frame": frame - 1, "true_track": true_track}, dtype=int)
    boxes = boxes.assign(x1=x, y1=y, x2=x + width, y2=y + height)
    boxes["person"] = boxes["true_track"].map({track: str(n) for n, tracks in enumerate(PEOPLE) for track in tracks})
    piece = (boxes["frame"] - boxes.groupby("true_track")["frame"].transform("min")) // PIECE_FRAMES
    boxes["track"] = 1000 * boxes["true_track"] + piece
    boxes["touches"] = occlusion_of(boxes["frame"].to_numpy(), corners_of(boxes)) > 0
    return boxes[boxes["frame"] % every == 0]


@contextmanager
def analysed(video, boxes, model):
    labels = boxes[["frame", "track", *XYXY]].reset_index(drop=True)
    with TemporaryDirectory() as folder, cropdeck.open(video, labels, project=f"{folder}/pets.cropdeck") as project:
        project.analyze(model)
        yield project


def right_people(video, boxes, model, pick):
    """Each person's first or last true track is labelled whole. Returns whether each piece of the others is right."""
    chosen = boxes.groupby("person")["true_track"].agg(pick)
    boxes = boxes.assign(track=boxes["track"].mask(boxes["true_track"].isin(chosen), boxes["true_track"]))
    with analysed(video, boxes, model) as project:
        project.edit.add_attribute("person", chosen.index)
        for person, track in chosen.items():
            project.edit.set_track_attribute(track, "person", person)
        table = project.suggest("person")
    return table["value"] == table["track"].map(boxes.groupby("track")["person"].first())


def right_directions(features, ways):
    """The mean share of the other pieces that are right, with a few of each direction labelled."""
    shares = []
    for seed in range(DRAWS):
        given = ways[ways != UNLABELLED].groupby(ways).sample(EXAMPLES_A_DIRECTION, random_state=seed)
        values = guess(features, given.reindex(ways.index, fill_value=UNLABELLED).to_numpy()).values
        shares.append((values == ways)[ways != UNLABELLED].drop(given.index).mean())
    return np.mean(shares)


def calibration(features, truth):
    """Over many draws of a few right labels: the other pieces' suggestions, with their scores and whether right."""
    found = []
    for seed in range(CALIBRATION_DRAWS):
        given = truth[truth != UNLABELLED].sample(FEW_LABELS, random_state=seed)
        guesses = guess(features, given.reindex(truth.index, fill_value=UNLABELLED).to_numpy())
        table = pd.DataFrame({"score": guesses.scores, "right": guesses.values == truth})
        found.append(table[truth != UNLABELLED].drop(given.index))
    return pd.concat(found)


def seconds_for_many(features):
    """The pieces' features over and over, with half of them labelled."""
    rows = np.arange(MANY_TRACKS) % len(features.weights)
    others = tuple(vectors[rows] for vectors in features.others)
    many = type(features)(features.whitened[rows], others, np.arange(MANY_TRACKS), features.weights[rows])
    started = time.process_time()
    guess(many, np.where(np.arange(MANY_TRACKS) % 2, features.groups[rows] % 9, UNLABELLED))
    return time.process_time() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    parser.add_argument("truth")
    parser.add_argument("--model", help="an image model to use beside the colours")
    parser.add_argument("--every", type=int, default=1, help="keep the boxes of every Nth frame")
    parser.add_argument("--check", action="store_true", help="exit with 1 if a target is missed")
    given = parser.parse_args()
    boxes, rows = read_truth(given.truth, given.every), []
    for name, some, target in (("all boxes", boxes, 0.85), ("touching none", boxes[~boxes["touches"]], 0.95)):
        for pick, which in (("min", "first"), ("max", "last")):
            right = right_people(given.video, some, given.model, pick)
            measured = f"{right.mean():.1%} of {len(right)} pieces, from each person's {which} track"
            rows.append((name, measured, f"{target:.0%}", right.mean() >= target))

    with analysed(given.video, boxes, given.model) as project:
        known = track_features(project.store, project.catalog)
    pieces = boxes.assign(x=(boxes["x1"] + boxes["x2"]) / 2, height=boxes["y2"] - boxes["y1"]).sort_values("frame")
    pieces = pieces.groupby("track")
    walked = known.tracks["track"].map((pieces["x"].last() - pieces["x"].first()) / pieces["height"].mean())
    ways = (walked > 0).astype(int).mask(walked.abs() < MIN_WALK_HEIGHTS, UNLABELLED)
    pixels_alone = dataclasses.replace(known.features, others=known.features.others[:1])
    for name, features in (("as suggested", known.features), ("by appearance alone", pixels_alone)):
        measured = f"{right_directions(features, ways):.1%} of {(ways != UNLABELLED).sum()} pieces, {name}"
        rows.append(("left or right", measured, "none; chance is 50%", True))
    people = known.tracks["track"].map(pieces["person"].first()).astype(int)
    for name, truth in (("people", people), ("directions", ways)):
        found = calibration(known.features, truth)
        for low, high in ((0.7, 0.9), (0.9, 1)):
            score, right = found[found["score"].between(low, high)].mean()
            measured = f"{right:.1%} of those scored {low:.0%} to {high:.0%}, from {FEW_LABELS} labels"
            rows.append((name, measured, f"about {score:.0%}", right >= score - MAX_OVERCONFIDENCE))
    rows.append((f"{MANY_TRACKS:,} tracks", f"{seconds_for_many(known.features):.2f} s of CPU an answer", "none", True))
    verdict(rows)


if __name__ == "__main__":
    main()
