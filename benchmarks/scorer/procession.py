"""A long generated scene of hundreds of short passes, from which the fit learns how often strangers look alike."""

import numpy as np

from support.hard_scenes import detections, tracked, write_video
from support.scene_making import looks
from support.scene_making.staging import ground, passing, pictures, together
from support.scene_making.worlds import SIZE

FPS = 10


def write_procession(seed, folder):
    """On odd seeds a smaller cast keeps returning. On even ones, each object passes once.

    From seed 8 on, the cast has only one look, or a few.
    """
    random, count = np.random.default_rng([seed, 5]), [120, 160, 300, 90, 450, 300, 60, 40, 40, 30, 150, 40, 90][seed]
    cast_size = count // int(random.integers(2, 6)) if seed % 2 else count
    cast = [looks.person(random, random.uniform(0.6, 1)) for _ in range(cast_size)]
    if seed >= 8:
        cast = [looks.twin(random, cast[number % (1 + seed // 12 * 4)]) for number in range(cast_size)]
    free_from, passes, every = np.zeros(cast_size), [], random.uniform(2, 9)
    for start in np.cumsum(random.exponential(every, count)).astype(int):
        free = np.flatnonzero(free_from <= start)
        who, stay = random.choice(free) if len(free) else None, int(random.integers(12, 30))
        if who is not None:
            first, last = random.uniform(0, np.subtract(SIZE, (18, 44)), (2, 2))
            passes.append(passing(who, start + np.arange(stay), first, (last - first) / max(stay, 22), (18, 44)))
            free_from[who] = start + stay + 3 * FPS if seed % 2 else np.inf
    truth = together(*passes).drop(columns="confidence")
    folder.mkdir(parents=True, exist_ok=True)
    write_video(folder / "video.mp4", pictures(truth, cast, ground(random)), FPS)
    found = detections(truth, SIZE, seed, fps=FPS)
    for name, table in (("gt", truth), ("det", found), ("tracked", tracked(found, seed, fps=FPS))):
        table.to_csv(folder / f"{name}.csv", index=False)
    return folder
