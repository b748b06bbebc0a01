"""How right the identities are after Clean up, and after true answers, beside trackers. See docs/performance.md.

    python benchmarks/cleanup SCENE...
    python benchmarks/cleanup --made

A scene is a folder with video.* or photos/, gt.csv (frame, track, class_name, x1, y1, x2, y2, where the track is the
object), det.csv (a confidence in place of the track), tracked.csv (both), peers.json (its "fps", and any trackers'
IDF1 under "bare" and "sparse") and perhaps ignore.csv (regions in which false boxes do not count).

The inputs are bare (det.csv), tracked, sparse (det.csv at about three frames a second) and true (gt.csv). Scores are
by identity. `peer` is the best tracker's IDF1, `ceiling` that of true ids on the given boxes, `mixed` the share of
matched boxes under another object's identity, `purity` the share with the right one, and `false` the share of boxes
on nothing. The `_answered` scores follow one true answer for each object, in the order asked.
"""

import argparse
import importlib
import os
import sys
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from kept import CACHE, made_scene
from peers import best_peer
from perturbations import PERTURBATIONS, perturbed

from support.hard_scenes import KINDS
from support.scene_scores import INPUTS, Scene, data_set, score_clean_up

AS_GIVEN = "as given"


def parse_arguments():
    parser = argparse.ArgumentParser("cleanup", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("scenes", nargs="*", type=Path, metavar="SCENE")
    add("--made", nargs="*", choices=KINDS, metavar="KIND", help="generated scenes, of every kind or of these")
    add("--seeds", nargs="+", type=int, default=[100], help="for --made; the fit sees none from 100 on")
    add("--inputs", nargs="+", choices=INPUTS, default=INPUTS)
    add("--no-answers", action="store_true", help="answer no questions, which is quicker")
    add("--perturb", nargs="*", choices=PERTURBATIONS, help="add runs on spoiled copies, of every kind or of these")
    add("--runs", type=int, default=3, help="how many runs have 2%% of their boxes dropped")
    add("--scorers", type=Path, metavar="DIR", help="score each scene with the fit in DIR that has not seen it")
    add("--csv", type=Path, help="write every run's row here")
    options = parser.parse_args()
    if not options.scenes and options.made is None:
        parser.error("name some scene folders, or give --made")
    kinds = () if options.made is None else options.made or KINDS
    folders = [*options.scenes, *(made_scene(kind, seed) for kind in kinds for seed in options.seeds)]
    try:
        options.scenes = [Scene.load(folder) for folder in folders]
    except FileNotFoundError as error:
        parser.error(str(error))
    for scene in options.scenes if options.scorers else ():
        if not (options.scorers / f"{data_set(scene.name)}.npz").exists():
            parser.error(f"{options.scorers} has no {data_set(scene.name)}.npz")
    return options


def rows_of(scene, options):
    if options.scorers:
        importlib.import_module("cropdeck.repair.scorer").SCORER_FILE = options.scorers / f"{data_set(scene.name)}.npz"
    names = () if options.perturb is None else options.perturb or PERTURBATIONS
    for run, copy in [(AS_GIVEN, scene), *perturbed(scene, names, options.runs)]:
        for start in options.inputs:
            print(f"{scene.name}, {start}, {run}", file=sys.stderr)
            row = {"scene": scene.name, "input": start, "run": run}
            if run == AS_GIVEN:
                row["tracker"], row["peer"] = best_peer(scene, start)
            yield row | score_clean_up(copy, start, answers=not options.no_answers)


def mean_and_worst(runs):
    worst = runs.loc[runs["idf1"].idxmin()]
    scores = {"idf1": runs["idf1"].mean(), "worst_idf1": worst["idf1"], "worst_run": worst["run"]}
    scores |= {"purity": runs["purity"].mean(), "worst_purity": runs["purity"].min()}
    return pd.Series({"runs": len(runs), **scores, "mixed": runs["mixed"].mean(), "worst_mixed": runs["mixed"].max()})


def report(table):
    def show(title, figures):
        print(title, figures.round(3).to_string(), "", sep="\n")

    plain = table[table["run"] == AS_GIVEN].drop(columns="run")
    show("Each scene", plain.set_index(["scene", "input"]))
    show("Mean over scenes", plain.groupby("input", sort=False).mean(numeric_only=True))
    if len(plain) < len(table):
        by_scene = table.groupby(["scene", "input"], sort=False)[["run", "idf1", "purity", "mixed"]]
        summary = by_scene.apply(mean_and_worst).infer_objects()
        show("Each scene, over all its runs", summary)
        show("Mean over scenes, of those", summary.groupby("input", sort=False).mean(numeric_only=True))


def main():
    options, rows = parse_arguments(), []
    os.environ.setdefault("CROPDECK_DATA_DIR", str(CACHE / "data"))  # Keeps the runs out of the user's recent projects.
    for scene in options.scenes:
        for row in rows_of(scene, options):
            rows.append(row)
            if options.csv:
                pd.DataFrame(rows).to_csv(options.csv, index=False)
    report(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
