"""Changes to a run's boxes that the scenes themselves lack. Each takes a random generator and a box table."""

import numpy as np
import pandas as pd

from cropdeck.boxes.geometry import iou, sizes
from cropdeck.boxes.groups import changes
from cropdeck.boxes.table import NO_TRACK, XYXY, corners_of
from cropdeck.tracks.overlap import overlapping_pairs


def as_good_detections(random, boxes):
    """True boxes with a little noise, a confidence that means nothing, and a new id for each pass."""
    boxes, corners = boxes.sort_values(["track", "frame"]), corners_of(boxes.sort_values(["track", "frame"]))
    boxes[XYXY] = corners + random.normal(0, random.uniform(0, 0.03), corners.shape) * np.tile(sizes(corners), 2)
    steps = np.diff(boxes["frame"], prepend=0)
    passes = np.cumsum(changes(boxes["track"]) | (steps > 25 * max(np.median(steps), 1)))
    confidence = random.uniform(random.choice([0.6, 0.8, 0.9]), 0.9, passes.max() + 1)[passes]
    return _with_tracks(boxes, passes).assign(confidence=confidence).sort_index()


def without_ids(random, boxes):
    return boxes.assign(track=NO_TRACK, identity=0)


def with_drops(random, boxes):
    return boxes[random.random(len(boxes)) >= random.uniform(0.02, 0.1)]


def with_slips(random, boxes):
    """A few brief faults in tracks that are otherwise right: gaps, jumps, doubles and flashes."""
    boxes, new = boxes.copy(), []
    for number in range(12):
        seed = boxes.iloc[random.integers(len(boxes))]
        some = boxes[(boxes["track"] == seed["track"]) & (boxes["frame"] >= seed["frame"])]
        size = np.tile(sizes(seed[XYXY].to_numpy(float)), 2)
        far = np.tile(random.uniform(1, 3, 2) * random.choice([-1, 1], 2), 2) * size
        if number % 3 == 0:
            boxes = boxes.drop(some.index[1 : random.integers(2, 10)])
        elif number % 6 == 1:
            boxes.loc[some.index[1 : random.integers(2, 4)], XYXY] += far
        else:
            is_flash = number % 6 == 4
            copy = some[: random.integers(1, 4 if is_flash else 80)].copy()
            copy[XYXY] += far if is_flash else random.normal(0, 0.03, 4) * size
            copy["confidence"] *= random.uniform(0.5, 1)
            new.append(_with_tracks(copy, 2 * 10**5 + number))
    return _added(boxes, new)


def with_swap(random, boxes):
    """Two ids are exchanged where they come closest."""
    first, second = overlapping_pairs(boxes["frame"].to_numpy(), corners := corners_of(boxes))
    if not len(first):
        return boxes
    pair = np.argmax(iou(corners[first], corners[second]) * random.uniform(0.3, 1, len(first)))
    (one, frame), (other, _) = boxes[["track", "frame"]].to_numpy()[[first[pair], second[pair]]]
    is_swapped = (boxes["frame"] >= frame) & boxes["track"].isin([one, other])
    return _with_tracks(boxes, boxes["track"].mask(is_swapped, one + other - boxes["track"]))


def with_reused_ids(random, boxes):
    """A few ids go on to the next object that appears, as after a cut."""
    spans, heirs = boxes.groupby("track")["frame"].agg(["min", "max"]).sort_values("min"), {}
    for track in random.permutation(spans.index)[: 2 + len(spans) // 5]:
        later = spans.index[spans["min"] > spans["max"][track]]
        if len(later) and not {track, later[0]} & {*heirs, *heirs.values()}:
            heirs[later[0]] = track
    return _with_tracks(boxes, boxes["track"].replace(heirs))


def with_halves(random, boxes):
    """As tiled inference gives them: the boxes that lie across a seam also come in two parts."""
    seam = np.quantile((boxes["x1"] + boxes["x2"]) / 2, random.uniform(0.2, 0.8), method="lower")
    across = boxes[(seam - boxes["x1"]).div(boxes["x2"] - boxes["x1"]).between(0.2, 0.8)]
    across = across.assign(confidence=across["confidence"] * random.uniform(0.5, 0.9))
    return _added(boxes, [across.assign(x1=seam), across.assign(x2=seam)])


def with_phantoms(random, boxes):
    """A general detector's doubtful finds of other classes, such as skis under a walker or a kite in a tree."""
    found, low = [], np.quantile(boxes["confidence"], [0, 0.3])
    frames = np.unique(boxes["frame"])
    for number in range(random.integers(2, 6)):
        seed = boxes.iloc[random.integers(len(boxes))]
        here = frames[frames >= seed["frame"]][: random.integers(2, 50)]
        here = here[random.random(len(here)) < random.uniform(0.4, 1)]
        size = sizes(seed[XYXY].to_numpy(float)) * random.uniform(0.3, 0.6, 2)
        corner = seed[["x2", "y2"]].to_numpy(float) - size * random.uniform(-1, 1.5, 2)
        corner = corner + np.outer(np.arange(len(here)), random.normal(0, 0.08, 2) * size * random.integers(2))
        phantom = pd.DataFrame(
            np.c_[corner, corner + size] + random.normal(0, 0.05, (len(here), 4)) * size[0], columns=XYXY
        )
        track = NO_TRACK if seed["track"] == NO_TRACK else 10**5 + number
        confidence = random.uniform(*low, len(here))
        phantom = phantom.assign(video=0, frame=here, class_id=20 + number, confidence=confidence)
        found.append(_with_tracks(phantom, track))
    return _added(boxes, found)


def _with_tracks(boxes, tracks):
    return boxes.assign(track=tracks, identity=tracks + 1)


def _added(boxes, tables):
    new = pd.concat(tables)
    return pd.concat([boxes, new.set_axis(max(boxes.index.max() + 1, 10**6) + np.arange(len(new)))])
