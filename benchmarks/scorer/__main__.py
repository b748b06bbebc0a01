"""Fit Clean up's scorer on real and generated scenes. See docs/performance.md.

Each pass runs Clean up on every scene, notes the true answer to each proposal, and fits the networks to those. OUT
gets scorer.npz, which has seen every scene, a NAME.npz that has not seen the real scene NAME, and calibration.png. The
analysed scenes are kept there too, and a later run goes on from the fits that it finds.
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

from . import calibration
from .fitting import HIDDEN, collect, fit
from .procession import write_procession
from .runs import analysed

# Closed scenes and returns are rare among the real scenes, so more of them are generated.
MADE = [f"{kind}-{seed}" for kind in KINDS for seed in range({"arena": 8, "returns": 7, "traffic": 5}.get(kind, 4))]
MADE += [f"procession-{seed}" for seed in (*range(9), 10, 12)]


def examples_of(out, real, numbered):
    """A real scene is run with the fit that has not seen it, so that its examples hold that fit's mistakes."""
    seed, name = numbered
    if not (saved := out / "scenes" / f"{name}.pkl").exists():
        kind, _, number = name.rpartition("-")
        write = write_procession if kind == "procession" else partial(write_scene, kind)
        folder = real.get(name) or write(int(number), out / "scenes" / name)
        saved.write_bytes(pickle.dumps(analysed(folder, name in real)))
    last = out / f"{name if name in real else list(real)[seed % len(real)]}.npz"
    return collect(pickle.loads(saved.read_bytes()), load_scorer(last).networks if last.exists() else {}, seed)


def fit_without(out, real, name):
    examples = pd.read_pickle(out / "examples.pkl")
    networks = {kind: fit(kind, table[table["scene"] != name], list(real)) for kind, table in examples.items()}
    Scorer(networks).save(out / f"{name}.npz")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="+", type=Path, help="folders of real scenes, as for benchmarks/cleanup")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--passes", type=int, default=4)
    arguments = parser.parse_args()
    out, real = arguments.out, {folder.name: folder for folder in arguments.scenes}
    (out / "scenes").mkdir(parents=True, exist_ok=True)
    for number in range(arguments.passes):
        with ProcessPoolExecutor() as pool:
            found = list(pool.map(partial(examples_of, out, real), enumerate([*real, *MADE], number)))
            examples = {
                kind: pd.concat([one[kind] for one in found if kind in one], ignore_index=True) for kind in HIDDEN
            }
            pd.to_pickle(examples, out / "examples.pkl")
            list(pool.map(partial(fit_without, out, real), [*real, "scorer"]))
        print(f"Pass {number + 1}:", {kind: len(table) for kind, table in examples.items()}, flush=True)
    scorers = {name: load_scorer(out / f"{name}.npz") for name in real}
    calibration.report(pd.read_pickle(out / "examples.pkl"), scorers, out / "calibration.png")


if __name__ == "__main__":
    main()
