"""How well words find and name the true tracks of two scenes, and how long a search of 200,000 tracks takes.

    python benchmarks/words.py FOOTBALL TRAFFIC [--model NAME] [--check]

FOOTBALL is SoccerNet's tracking sequence 116, with a roles.csv, and TRAFFIC is UA-DETRAC's MVI_40852. Each is a folder
as `support.scene_scores.Scene` reads it. This needs the models extra, and downloads the model.
"""

import argparse
import os
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import cropdeck
from cropdeck.analysis.words import OFFERED_MODEL
from cropdeck.boxes.table import XYXY, corners_of
from cropdeck.project import queries
from cropdeck.project.appearance.coverage import Part, tables_of
from cropdeck.project.appearance.words import CROPS_PER_TRACK, words_in_use
from harness import use_two_cores, verdict

ROLES = ["red", "white", "referee", "goalkeeper"]
WORDINGS = [
    ["a player in a red shirt", "a player in a white shirt", "a referee", "a goalkeeper"],
    ["a footballer wearing red", "a footballer wearing white", "the referee", "the goalkeeper"],
    ["red jersey", "white jersey", "a referee in yellow", "goalkeeper"],
    ["red team", "white team", "referee", "goalkeeper"],
    ROLES,
]
MIN_NAMED = 24
# Model-labelled. The other 26 tracks are cars.
VEHICLES = {"bus": {60}, "white van": {35, 42, 56}, "taxi": {34, 53}}
LABELLED, DRAWS = 8, 10
MANY_TRACKS = 200_000


@contextmanager
def opened(scene, boxes=None):
    boxes = pd.read_csv(scene / "gt.csv") if boxes is None else boxes
    with (
        TemporaryDirectory() as folder,
        cropdeck.open(next(scene.glob("video.*")), boxes, project=f"{folder}/words.cropdeck") as project,
    ):
        yield project


def is_right(project, truth, descriptions, model):
    table = project.suggest("kind", descriptions=descriptions, model=model)
    return table["value"] == table["track"].map(truth)


def football(scene, model):
    roles = pd.read_csv(scene / "roles.csv", index_col="track")["role"]
    with opened(scene) as project:
        project.edit.add_attribute("kind", ROLES)
        for wording in WORDINGS:
            right = is_right(project, roles, dict(zip(ROLES, wording, strict=True)), model).sum()
            yield "roles", f"{right} of {len(roles)}: {wording[0]}, ...", str(MIN_NAMED), right >= MIN_NAMED
        swapped, shares = {"red": WORDINGS[0][1], "white": WORDINGS[0][0]}, []
        for seed in range(DRAWS):
            project.edit.set_attribute(project.boxes.index, "kind", None)
            for track, role in roles.sample(LABELLED, random_state=seed).items():
                project.edit.set_track_attribute(track, "kind", role)
            shares.append(is_right(project, roles, swapped, model).mean())
        yield (
            "teams swapped",
            f"{np.mean(shares):.0%} after {LABELLED} labels, at worst {min(shares):.0%}",
            "none",
            True,
        )


def traffic(scene, model):
    with opened(scene) as project:
        for name, tracks in VEHICLES.items():
            for text in (name, f"a {name}"):
                places = np.flatnonzero(project.search(text, model=model)["track"].isin(tracks)) + 1
                yield text, f"in places {places.tolist()}", "first", places.max() == len(tracks)
        project.edit.add_attribute("kind", ["car", *VEHICLES])
        kinds = dict.fromkeys(project.boxes["track"], "car") | {
            one: name for name in VEHICLES for one in VEHICLES[name]
        }
        yield "vehicles", f"{is_right(project, kinds, {}, model).sum()} of {len(kinds)} by bare names", "none", True


def many_tracks(scene, model):
    """The phrases are read by the model. The crops' embeddings are random, and go into a cache of their own."""
    random = np.random.default_rng(0)
    with opened(scene) as project:
        project.search("a car", model=model)
        frames, width = project.videos["frames"][0], words_in_use(project.store).phrases["a car"].size
    track = np.arange(MANY_TRACKS).repeat(CROPS_PER_TRACK)
    frame = track % (frames - CROPS_PER_TRACK) + np.arange(len(track)) % CROPS_PER_TRACK
    corner = random.uniform(0, 500, (MANY_TRACKS, 2))[track]
    boxes = pd.DataFrame(np.hstack([corner, corner + 8]), columns=XYXY).assign(frame=frame, track=track + 1)
    with TemporaryDirectory() as os.environ["CROPDECK_DATA_DIR"], opened(scene, boxes) as project:
        store, boxes = project.store, project.boxes
        queries.read_phrases(store, [], model)
        table = tables_of(store, project.catalog).table(words_in_use(store).model.key)
        vectors = random.integers(-60, 60, (len(boxes), width), np.int16)
        table.add(0, Part(boxes["frame"].to_numpy(), corners_of(boxes), vectors))

        def in_the_page(text):
            queries.read_phrases(store, [text])
            query = queries.GridQuery("box", "search", descending=True, rejected=False, class_id=None, text=text)
            return queries.make_listing(project, query).values

        def timed(what, search, text, target=1):
            started = np.array([time.perf_counter(), time.process_time()])
            assert np.isfinite(search(text)).sum() == MANY_TRACKS - ("reject" in what)
            seconds, of_cpu = [time.perf_counter(), time.process_time()] - started
            measured = f"{seconds:.2f} s {what} ({of_cpu:.2f} s of CPU)"
            return (
                f"{MANY_TRACKS:,} tracks",
                measured,
                f"{target} s" if target else "none",
                not target or seconds < target,
            )

        yield timed("for the first search", in_the_page, "a bus", None)
        yield timed("for the page's list", in_the_page, "a white van")
        yield timed("in Python", lambda text: project.search(text)["score"], "a taxi")
        project.edit.relabel_track(1, project.edit.add_class("red car"))
        yield timed("after a label", in_the_page, "a red car")
        project.edit.reject_track(2)
        yield timed("after a rejection", in_the_page, "a blue car")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("football", type=Path)
    parser.add_argument("traffic", type=Path)
    parser.add_argument("--model", default=OFFERED_MODEL)
    parser.add_argument("--check", action="store_true", help="exit with 1 if a target is missed")
    given = parser.parse_args()
    use_two_cores()
    parts = (football, given.football), (traffic, given.traffic), (many_tracks, given.traffic)
    verdict([row for measure, scene in parts for row in measure(scene, given.model)])


if __name__ == "__main__":
    main()
