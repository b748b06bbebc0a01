"""A scene folder as many runs of Clean up: other detections, ids and rates, all from one analysis of its video."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import cropdeck
from cropdeck._util.progress import Stage
from cropdeck.analysis.sampling import frames_per_sample
from cropdeck.boxes.table import NO_TRACK, XYXY, Origin
from cropdeck.project.appearance.embeddings import cached_embeddings
from cropdeck.project.appearance.footage import picture_table
from cropdeck.repair.decisions import Decisions
from cropdeck.repair.embeddings import Embeddings
from cropdeck.repair.plan import FIXES, Plan
from cropdeck.repair.questions import ask_within
from cropdeck.repair.scene import Batch, on_one_clock
from support.hard_scenes import detections, tracked
from support.scene_scores import Truth

from .spoilers import (
    as_good_detections,
    with_drops,
    with_halves,
    with_phantoms,
    with_reused_ids,
    with_slips,
    with_swap,
    without_ids,
)


class Run(NamedTuple):
    batch: Batch
    embeddings: Embeddings
    truth: Truth

    def plan(self, scorer, fixes=FIXES):
        boxes = self.batch.boxes
        tracks = boxes.loc[boxes["track"] != NO_TRACK, ["video", "track", "identity"]].drop_duplicates()
        plan = Plan(tracks, self.embeddings, Decisions(), fixes, scorer)
        plan.mend(self.batch, Stage("Mending"))
        plan.finish()
        return plan

    def ask(self, scorer):
        """Questions are also asked before Clean up, about a tracker's ids as they came."""
        if (self.batch.boxes["track"] != NO_TRACK).any():
            ask_within(self.batch, self.embeddings, Decisions(), scorer)


class Analysed(NamedTuple):
    """`boxes` has several sets of boxes for one video, told apart by `source`."""

    name: str
    fps: float
    boxes: pd.DataFrame
    pictures: pd.DataFrame
    embeddings: Embeddings
    ignored: pd.DataFrame | None

    def run(self, source, stride=1, first=0, spoil=(), random=None):
        boxes = self.boxes[self.boxes["frame"] % stride == first]
        truth = Truth(boxes[boxes["source"] == "true"], self.ignored)
        boxes = boxes[boxes["source"] == source].assign(identity=lambda boxes: boxes["track"] + 1)
        for spoiler in spoil:
            boxes = spoiler(random, boxes)
        boxes = boxes.assign(origin=Origin.DETECTED)
        pictures = self.pictures.assign(labelled=self.pictures["frame"].isin(boxes["frame"]), stride=stride)
        # Questions are asked before the analysis too, and a video may be unreadable.
        is_blind = random is not None and random.random() < 0.07
        embeddings = Embeddings(self.embeddings.ids[:0], self.embeddings.vectors[:0]) if is_blind else self.embeddings
        return Run(Batch(boxes, boxes[:0], on_one_clock(pictures)), embeddings, truth)

    def runs(self, seed):
        """Real scenes are few, so each gives more."""
        random, sample = np.random.default_rng(seed), frames_per_sample(self.fps)

        def dense(source, *spoil):
            return self.run(source, spoil=spoil, random=random)

        def sparse(source, per_second, *spoil):
            times = max(round(self.fps / per_second / sample), 1 + (sample == 1))
            return self.run(source, sample * times, sample * int(random.integers(times)), spoil, random)

        def sometimes(share, *spoil):
            return spoil if random.random() < share else ()

        def right(*spoil):
            return dense("true", *sometimes(0.6, as_good_detections), *spoil)

        if self.name.startswith("procession"):
            return [dense("true", as_good_detections), dense("true", as_good_detections, without_ids)]
        if self.name.startswith("plain"):
            swapped = right(with_swap, with_swap, with_reused_ids)
            return [right(), swapped, dense("true", as_good_detections, *sometimes(0.5, with_drops), without_ids)]
        found = dense("found", *sometimes(0.25, with_halves), *sometimes(0.4, with_phantoms))
        runs = [found, sparse("found", random.choice([1, 2, 3, 3, 6]))]
        faulty = right(*sometimes(0.85, *[with_swap] * 4, with_reused_ids), *sometimes(0.6, with_slips))
        if "again" not in self.boxes["source"].to_numpy():
            tracked = dense("tracked", *sometimes(0.5, with_phantoms))
            good = sparse("true", random.choice([1, 3, 6]), as_good_detections, *sometimes(0.7, without_ids))
            return [*runs, faulty, *([tracked] if seed % 2 else [right() if seed % 4 else good])]
        runs += [dense("found", with_drops), self.run("found", 2), sparse("found", 3), sparse("found", 4)]
        runs += [dense("tracked"), dense("true"), right(), faulty, sparse("true", 3, without_ids)]
        return [*runs, dense("again", without_ids), sparse("again", 3), sparse("again", 3, without_ids)]


def analysed(folder, is_real):
    """A real scene also gets simulated detections of its true boxes, called `again`."""
    source = next(folder.glob("video.*"), folder / "photos")
    sets = {name: pd.read_csv(folder / f"{file}.csv") for name, file in _FILES.items()}
    with (
        tempfile.TemporaryDirectory() as scratch,
        cropdeck.open(source, project=Path(scratch, "p.cropdeck")) as project,
    ):
        width, height, fps = project.videos[["width", "height", "fps"]].iloc[0]
    if is_real:
        sets["again"] = tracked(detections(sets["true"], (width, height), len(sets["true"]), fps=fps), 0, fps=fps)
    boxes = pd.concat([one.assign(source=name) for name, one in sets.items()], ignore_index=True)
    boxes = boxes.sort_values("frame", kind="stable", ignore_index=True)
    with (
        tempfile.TemporaryDirectory() as scratch,
        cropdeck.open(source, boxes[["frame", *XYXY]], project=Path(scratch, "p.cropdeck")) as project,
    ):
        assert np.allclose(project.boxes.sort_index()[XYXY], boxes[XYXY])
        project.analyze()
        embeddings = cached_embeddings(project.store, project.catalog)
        pictures = picture_table(project.store, project.catalog, 0).reset_index()
    boxes = boxes.assign(
        video=0, track=boxes["track"].fillna(NO_TRACK).astype(int), class_id=pd.factorize(boxes["class_name"])[0]
    )
    ignored = pd.read_csv(folder / "ignore.csv") if (folder / "ignore.csv").exists() else None
    pictures = pictures.assign(video=0, width=width, height=height)
    return Analysed(folder.name, fps, boxes, pictures, embeddings, ignored)


_FILES = {"true": "gt", "found": "det", "tracked": "tracked"}
