"""A detector and a tracker with the faults of real ones."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import expit, ndtri

from support.scene_making.motion import between, wander
from support.scene_scores import XYXY, areas, intersections, overlaps


def _extent(corners):
    return np.tile(corners[..., 2:] - corners[..., :2], 2)


def _occluders(truth, corners):
    """For each box, the row of the nearer box that covers most of it, and the share that nearer boxes cover."""
    front, covered, classes = np.arange(len(truth)), np.zeros(len(truth)), pd.factorize(truth["class_name"])[0]
    for rows in truth.groupby("frame").indices.values():
        here = corners[rows]
        share = intersections(here, here) / areas(here)[:, None]
        worn = (classes[rows, None] != classes[rows]) & (np.maximum(share, share.T) > 0.85)
        share *= (here[:, 3] > here[:, 3, None]) & ~worn
        front[rows], covered[rows] = rows[share.argmax(1)], 1 - (1 - share).prod(1)
    return np.where(covered > 0, front, np.arange(len(truth))), covered


def _visible_part(corners, front):
    """The largest strip of each box that the box in front leaves free."""
    strips = np.repeat(corners[None], 4, axis=0)
    for edge in range(4):
        strips[edge, :, edge] = front[:, (edge + 2) % 4].clip(corners[:, edge % 2], corners[:, edge % 2 + 2])
    return strips[areas(strips).argmax(0), np.arange(len(corners))]


def _merge_crossings(rng, truth, corners, front, seen, boxes):
    """In some crossings, one box stands for both objects and drifts from the one to the other."""
    other = corners[front]
    shared = areas(np.c_[np.maximum(corners, other)[:, :2], np.minimum(corners, other)[:, 2:]])
    close = shared / (areas(corners) + areas(other) - shared) > rng.uniform(0.2, 0.45)
    classes, tracks, frames = (truth[column].to_numpy() for column in ("class_name", "track", "frame"))
    rows = np.flatnonzero(close & (front != np.arange(len(front))) & (classes == classes[front]))
    starts = (np.diff(rows) > 1) | (np.diff(tracks[front[rows]]) != 0) | (np.diff(frames[rows]) < 0)
    chance = rng.uniform(0.15, 0.7)
    for run in np.split(rows, np.flatnonzero(starts) + 1):
        if len(run) and rng.random() < chance:
            run = run[: rng.integers(15, 60)]
            weight = np.linspace(0, 1, len(run) + 2)[1:-1, None][:: rng.choice([-1, 1])]
            pair = np.stack([boxes[run], boxes[front[run]]])
            both, drift = np.c_[pair.min(0)[:, :2], pair.max(0)[:, 2:]], weight * pair[0] + (1 - weight) * pair[1]
            boxes[front[run]] = drift + (both - drift) * 4 * weight * (1 - weight) * rng.uniform(0.2, 1)
            seen[run] = False


def _false_boxes(rng, truth, corners, size, fps, quality, camera):
    """Brief boxes anywhere, and a few that keep coming back on one spot of the background."""
    frames, centre, found = np.unique(truth["frame"]), np.array(size) / 2, []
    brief, lasting = rng.poisson(len(truth) * between(rng, 0.002, 0.02) * (1.4 - quality)), rng.poisson(1.5 - quality)
    for is_lasting in [False] * brief + [True] * lasting:
        like = rng.integers(len(truth))
        length = int(len(frames) * rng.uniform(0.15, 1)) + 1 if is_lasting else rng.geometric(0.5)
        when = frames[rng.integers(max(len(frames) - length, 0) + 1) :][:length]
        middle = np.array([rng.random() * size[0], corners[like, 1::2].mean() + rng.normal(0, size[1] / 12)]) - centre
        half = _extent(corners[like])[:2] * np.exp(rng.normal(-0.1, 0.25, 2)) / 2
        box = np.tile(np.r_[middle - half, middle + half], (len(when), 1))
        if camera is not None:
            zoom, shift = camera[when, :1], np.tile(camera[when, 1:], 2)
            box = (box - shift[0]) / zoom[0] * zoom + shift
        box += np.tile(centre, 2) + rng.normal(0, 0.05, box.shape) * _extent(box)
        strength = wander(rng, len(when), fps / 2)
        shown = strength > (rng.uniform(-1, 0.8) if is_lasting else -np.inf)
        score = rng.normal(0.6 if is_lasting else -0.2, 0.6) + 0.5 * strength
        found.append((when[shown], np.full(shown.sum(), like), box[shown], score[shown]))
    return found


def detections(truth, size, seed, *, fps=15, camera=None):
    """What a detector might find, given true boxes with `frame`, `track`, `class_name` and corners.

    The seed also chooses how good the detector is. A `visible` column gives the share of each object in view, which is
    otherwise judged from the boxes. `camera` has each frame's zoom and shift, for false boxes on the background.
    """
    rng = np.random.default_rng([seed, 7])
    truth = truth[areas(truth[XYXY].to_numpy(float)) > 0].sort_values(["track", "frame"], ignore_index=True)
    corners, number, quality = truth[XYXY].to_numpy(float), len(truth), rng.random()
    (front, covered), tracks = _occluders(truth, corners), pd.factorize(truth["track"])[0]
    hidden = 1 - truth["visible"].to_numpy() if "visible" in truth else 0.9 * covered
    extent = _extent(corners)

    def slow(seconds, *shape):
        return wander(rng, (number, *shape), max(seconds * fps, 0.5))

    def sometimes(share, seconds):
        return slow(seconds) > ndtri(1 - share)

    # Real detectors' edges err by up to 0.15 of the width and 0.08 of the height, and most of that lasts for frames.
    spread = (0.018 + 0.095 * (1 - quality) ** 1.3) * np.sqrt(extent[:, :2].prod(1, keepdims=True) / extent**2) ** 0.6
    error = rng.uniform(0.3, 0.6) * rng.standard_t(5, (number, 4)) + 0.8 * slow(between(rng, 0.3, 1.2), 4)
    error += 0.35 * rng.normal(size=(tracks.max() + 1, 4))[tracks] + rng.normal(0, 0.3) * np.array([-1, -1, 1, 1])
    shrunk = (expit(2 * slow(0.6) + rng.uniform(-2, 3)) * (covered > 0.15) * (covered < 0.8))[:, None]
    boxes = corners + shrunk * (_visible_part(corners, corners[front]) - corners)
    boxes += error * (spread * extent * (1 + 0.7 * hidden[:, None]) + 0.15)

    small = np.log(np.median(areas(corners)) / areas(corners)).clip(-1, 2)
    ease = 0.75 * slow(between(rng, 0.15, 0.9)) + 0.55 * rng.normal(size=number)
    ease += 0.35 * rng.normal(size=tracks.max() + 1)[tracks] - 0.25 * small
    seen = ease - rng.uniform(3, 5.5) * hidden**2 > ndtri(0.008 + 0.15 * (1 - quality) ** 2)
    seen &= hidden < 0.92
    score = rng.uniform(1.6, 2.6) + 0.7 * ease - rng.uniform(1.5, 3) * hidden - 0.2 * np.abs(error).mean(1)
    _merge_crossings(rng, truth, corners, front, seen, boxes)

    frames = truth["frame"].to_numpy()
    found = [(frames[seen], np.flatnonzero(seen), boxes[seen], score[seen])]
    for part in ([0, 0, 0, 0], [0, 0, 0, -0.45], rng.uniform(-0.3, 0.3, 4)):  # A double, an upper half, a loose box.
        rows = np.flatnonzero(seen & sometimes(between(rng, 0.002, 0.03) * (1.2 - quality), 0.25))
        extra = boxes[rows] + (part + rng.normal(0, 0.09, (len(rows), 4))) * extent[rows]
        found.append((frames[rows], rows, extra, score[rows] - rng.uniform(0.6, 3, len(rows))))
    found += _false_boxes(rng, truth, corners, size, fps, quality, camera)
    frames, source, boxes, score = map(np.concatenate, zip(*found, strict=True))

    classes, names = pd.factorize(truth["class_name"])
    usual = np.log([np.median(areas(corners[classes == each])) for each in range(len(names))])
    mistaken = (np.abs(usual[:, None] - usual) + np.diag([np.inf] * len(names))).argmin(1)
    flickers = sometimes(between(rng, 0.004, 0.07), 0.15) & (np.abs(usual[mistaken] - usual) < 1.6)[classes]
    table = pd.DataFrame(boxes.clip(0, np.tile(size, 2)).round(2), columns=XYXY)
    confidence = expit((score - 0.7 * flickers[source]) * rng.uniform(0.7, 1.3) + rng.uniform(-0.7, 2)).clip(0.1, 1)
    if rng.random() < 0.2:
        confidence = np.ones(len(score)) if rng.random() < 0.4 else rng.uniform(0.5, 1, len(score))
    table.insert(0, "frame", frames)
    table.insert(1, "confidence", confidence.round(3))
    table["class_name"] = np.asarray(names)[np.where(flickers, mistaken[classes], classes)[source]]
    table = table[(table["x2"] - table["x1"] >= 2) & (table["y2"] - table["y1"] >= 2)]
    shuffled = table.iloc[rng.permutation(len(table))]  # The order of the rows must not give the objects away.
    return shuffled.sort_values(["frame", "confidence"], ascending=[True, False], kind="stable", ignore_index=True)


def tracked(boxes, seed, *, fps=15):
    """The boxes with the ids of an IoU tracker, which loses objects in long gaps and confuses them in crossings."""
    rng = np.random.default_rng([seed, 8])
    least, patience, inertia = rng.uniform(0.05, 0.25), max(fps * between(rng, 0.4, 2), 2), rng.uniform(0.5, 0.9)
    corners, ids = boxes[XYXY].to_numpy(float), np.zeros(len(boxes), int)
    last, velocity, seen_at = np.zeros((len(boxes), 4)), np.zeros((len(boxes), 2)), np.zeros(len(boxes))
    made = 0
    for frame, rows in sorted(boxes.groupby("frame").indices.items()):
        live = np.flatnonzero(frame - seen_at[:made] <= patience)
        waited = (frame - seen_at[live])[:, None]
        overlap = overlaps(last[live] + np.tile(velocity[live] * waited, 2), corners[rows])
        old, new = linear_sum_assignment(overlap * (overlap >= least), maximize=True)
        old, new = old[fits := overlap[old, new] >= least], new[fits]
        moved = (corners[rows[new]] - last[live[old]]).reshape(-1, 2, 2).mean(1) / waited[old]
        velocity[live[old]] += (1 - inertia) * (moved - velocity[live[old]])
        fresh = np.delete(rows, new)
        ids[rows[new]], ids[fresh] = live[old], made + np.arange(len(fresh))
        last[ids[rows]], seen_at[ids[rows]], made = corners[rows], frame, made + len(fresh)
    confirmed = np.bincount(ids)[ids] >= rng.integers(2, 4)
    return boxes[confirmed].assign(track=pd.factorize(ids[confirmed])[0] + 1)
