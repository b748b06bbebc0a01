"""Plain scenes with no video: clean boxes on straight paths, with made-up embeddings.

Real footage has few blatant cases, so without these the networks would be free to get them wrong.
"""

import numpy as np
import pandas as pd

from cropdeck.analysis.sampling import frames_per_sample
from cropdeck.boxes.geometry import shared_area, sizes
from cropdeck.boxes.table import corners_of
from cropdeck.repair.embeddings import Embeddings
from cropdeck.tracks.overlap import overlapping_pairs
from support.scene_making.motion import between
from support.scene_making.staging import passing, together

from .runs import Analysed

SIZE = np.array([640, 360])
WIDTH = 40


def plain_scene(seed):
    random = np.random.default_rng([seed, 9])
    fps, count = int(random.choice([1, 2, 3, 5, 10, 10, 20, 30])), int(between(random, 5, 70))
    cast = count if random.random() < 0.5 else max(count // int(random.integers(2, 6)), 3)
    boxes = _passes(random, fps, count, cast).assign(video=0, class_id=0, source="true")
    frames = np.arange(boxes["frame"].max() + 1)
    pictures = pd.DataFrame({"frame": frames, "time_s": frames / fps, "sequence": 0, "zoom": 1 + 0j, "shift": 0j})
    pictures = pictures.assign(video=0, width=SIZE[0], height=SIZE[1])
    return Analysed(f"plain-{seed}", fps, boxes, pictures, _embeddings(random, boxes, fps, cast), None)


def _passes(random, fps, count, cast):
    """Some set out where another has just ended, and some turn back."""
    size, stay = between(random, 18, 60) * np.array([1, random.choice([1, 1, 2.4])]), between(random, 10, 70)
    pause, handovers, turns = stay / between(random, 0.6, 6), random.choice([0, 0, 0.4]), random.choice([0, 0.3])
    in_lanes, reach, one_way = random.random() < 0.6, random.choice([1, 1, random.random()]), random.random() < 0.3
    passes, ends, free_from, start = [], [], np.zeros(cast), 0
    for number in range(count):
        start, length = start + int(random.exponential(pause)), int(stay * random.uniform(0.7, 1.3))
        first, last = random.uniform(0, SIZE - size, (2, 2))
        if in_lanes:
            first[0], last[0] = (0, SIZE[0] - size[0])[:: 1 if one_way else random.choice([-1, 1])]
            first[1] = last[1] = number % (lanes := max(SIZE[1] // (size[1] + 8), 1)) * SIZE[1] // lanes
        begins = start
        if ends and random.random() < handovers:
            begins, first, last = ends.pop()
        if not len(free := np.flatnonzero(free_from <= begins)):
            continue
        who, last = random.choice(free), first + reach * (last - first)
        for _ in range(1 + (random.random() < turns)):
            passes.append(passing(who, begins + np.arange(length), first, (last - first) / length, size))
            begins, first, last = begins + length, last, first
        free_from[who] = begins + 3 * fps + 2 if cast < count else np.inf
        ends.append((begins, first, last))
    return together(*passes)


def _embeddings(random, boxes, fps, cast):
    """From things that all look the same to things that nobody would confuse, now and then with twins among them."""
    looks = random.choice([0, between(random, 0.03, 0.3), 1, 1, 1]) * random.normal(size=(cast, WIDTH))
    twins = random.choice([0, 0, 1, 2])
    looks[cast - twins :] = looks[:twins]
    vectors, corners = 1 + looks[boxes["track"]], corners_of(boxes)
    pairs = np.stack(overlapping_pairs(boxes["frame"].to_numpy(), corners))
    behind, before = np.take_along_axis(pairs, np.argsort(boxes["track"].to_numpy()[pairs], axis=0), axis=0)
    covered = shared_area(corners[behind], corners[before]) / sizes(corners[behind]).prod(axis=1)
    vectors[behind] += covered[:, None] * (vectors[before] - vectors[behind])
    noise = between(random, 0.02, 0.5)
    background = np.sin(corners[:, :2] @ random.normal(0, 0.02, (2, 4))) @ random.normal(size=(4, WIDTH))
    vectors += noise * (random.normal(size=vectors.shape) + random.choice([0, 0.5]) * background)
    ids = np.flatnonzero(boxes["frame"] % random.choice([1, frames_per_sample(fps)]) == 0)
    return Embeddings(ids, vectors[ids])
