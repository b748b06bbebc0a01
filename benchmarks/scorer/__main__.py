"""Fit Clean up's scorer on real and generated scenes. See docs/performance.md.

Each pass runs Clean up on every scene, notes the true answer to each proposal, and fits the networks to those. OUT
gets scorer.npz, which has seen every scene, calibration.png, and for each data set a NAME.npz that has seen none of its
scenes. A real scene's data set is its folder's name up to the first hyphen. The analysed scenes are kept there too,
and a later run goes on from the fits that it finds.
"""

import argparse
import os
import pickle
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pandas as pd

from cropdeck.repair.scorer import Scorer, load_scorer
from support.hard_scenes import KINDS, write_scene
from support.scene_scores import data_set

from . import calibration
from .fitting import HIDDEN, collect, fit
from .plain import plain_scene
from .procession import write_procession
from .runs import analysed

# Closed scenes and returns are rare among the real scenes, so more of them are generated.
MADE = [f"{kind}-{seed}" for kind in KINDS for seed in range({"arena": 8, "returns": 7, "traffic": 5}.get(kind, 4))]
MADE += [f"procession-{seed}" for seed in (*range(9), 10, 12)]
MADE += [f"plain-{seed}" for seed in range(90)]


def examples_of(out, real, numbered):
    """A real scene is run with the fit that has not seen it, so that its examples hold that fit's mistakes."""
    seed, name = numbered
    if not (saved := out / "scenes" / f"{name}.pkl").exists():
        kind, _, number = name.rpartition("-")
        write = write_procession if kind == "procession" else partial(write_scene, kind)
        if kind == "plain":
            scene = plain_scene(int(number))
        else:
            scene = analysed(real.get(name) or write(int(number), out / "scenes" / name), name in real)
        saved.write_bytes(pickle.dumps(scene))
    last = out / "untempered" / f"{data_set(name if name in real else list(real)[seed % len(real)])}.npz"
    return collect(pickle.loads(saved.read_bytes()), load_scorer(last).networks if last.exists() else {}, seed)


def fit_without(out, real, name):
    examples = pd.read_pickle(out / "examples.pkl")
    seen = [scene for scene in real if data_set(scene) != name]
    networks = {kind: fit(kind, table[table["scene"].isin([*seen, *MADE])], seen) for kind, table in examples.items()}
    Scorer(networks).save(out / "untempered" / f"{name}.npz")


def finish(out, real):
    """Temper each fit by the proposals of the other data sets, and report on the result."""
    examples = pd.read_pickle(out / "examples.pkl")

    def held_out(folder):
        return calibration.held_out(examples, {name: load_scorer(folder / f"{data_set(name)}.npz") for name in real})

    proposals = held_out(out / "untempered")
    for path in (out / "untempered").iterdir():
        calibration.tempered(load_scorer(path), proposals[proposals["data_set"] != path.stem]).save(out / path.name)
    calibration.report(held_out(out), out / "calibration.png")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="+", type=Path, help="folders of real scenes, as for benchmarks/cleanup")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--passes", type=int, default=4)
    arguments = parser.parse_args()
    out, real = arguments.out, {folder.name: folder for folder in arguments.scenes}
    for folder in ("scenes", "untempered"):
        (out / folder).mkdir(parents=True, exist_ok=True)
    for number in range(arguments.passes):
        with ProcessPoolExecutor() as pool:
            found = list(pool.map(partial(examples_of, out, real), enumerate([*real, *MADE], number)))
            examples = {
                kind: pd.concat([one[kind] for one in found if kind in one], ignore_index=True) for kind in HIDDEN
            }
            pd.to_pickle(examples, out / "examples.pkl")
            list(pool.map(partial(fit_without, out, real), [*sorted(set(map(data_set, real))), "scorer"]))
        print(f"Pass {number + 1}:", {kind: len(table) for kind, table in examples.items()}, flush=True)
    finish(out, real)


if __name__ == "__main__":
    main()
