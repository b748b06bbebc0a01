"""Scenes with true identities, and how well Clean up and its questions recover them."""

import json
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

import cropdeck

XYXY = ["x1", "y1", "x2", "y2"]
NOTHING, EXCUSED = -1, -2
MATCHING_IOU = 0.5
INPUTS = ("bare", "tracked", "sparse", "true")
JUDGED_BOXES = 10  # How many boxes of a track someone looks at to answer a question.


def areas(corners):
    return (corners[..., 2] - corners[..., 0]).clip(0) * (corners[..., 3] - corners[..., 1]).clip(0)


def intersections(these, those):
    sides = np.minimum(these[:, None, 2:], those[:, 2:]) - np.maximum(these[:, None, :2], those[:, :2])
    return sides.clip(0).prod(-1)


def overlaps(these, those):
    """The IoU of each of `these` with each of `those`."""
    shared = intersections(these, those)
    return shared / (areas(these)[:, None] + areas(those) - shared).clip(1e-9)


def sparse_stride(fps):
    """The step between frames that leaves about three a second."""
    return max(2, round(fps / 3))


def data_set(scene_name):
    """Scenes of one data set, such as kitti-0001 and kitti-0004, are held out of a fit together."""
    return scene_name.partition("-")[0]


class Truth:
    """True boxes, whose `track` is the object, and regions in which a box on nothing does not count."""

    def __init__(self, boxes, ignored=None):
        self.boxes = boxes
        self._corners, self._objects = boxes[XYXY].to_numpy(float), boxes["track"].to_numpy(int)
        self._rows = boxes.groupby("frame").indices
        regions = () if ignored is None else ignored.groupby("frame")
        self._ignored = {frame: table[XYXY].to_numpy(float) for frame, table in regions}

    def objects_in(self, boxes):
        """The object in each box, or NOTHING or EXCUSED. On each frame, an object is in one box at most."""
        objects, corners = np.full(len(boxes), NOTHING), boxes[XYXY].to_numpy(float)
        for frame, rows in boxes.groupby("frame").indices.items():
            if (regions := self._ignored.get(frame)) is not None:
                inside = intersections(corners[rows], regions).max(1) > areas(corners[rows]) / 2
                objects[rows[inside]] = EXCUSED
            if (true_rows := self._rows.get(frame)) is not None:
                overlap = overlaps(corners[rows], self._corners[true_rows])
                overlap[overlap < MATCHING_IOU] = 0
                ours, true = linear_sum_assignment(overlap, maximize=True)
                matched = overlap[ours, true] > 0
                objects[rows[ours[matched]]] = self._objects[true_rows[true[matched]]]
        return pd.Series(objects, boxes.index)

    def score(self, boxes, by="identity"):
        """The scores of the ids in the column `by`. A box without an id counts as an object of its own.

        `idf1` and `purity` pair each object with one id, and `purity` is the share of matched boxes that then have the
        right one. `mixed` is the share of matched boxes whose id mostly shows another object. `false` is the share of
        boxes on nothing, and `found` the share of true boxes that were matched.
        """
        objects, ids = self.objects_in(boxes).to_numpy(), pd.factorize(boxes[by])[0]
        ids = np.where(ids < 0, len(ids) + np.arange(len(ids)), ids)
        matched, counted = objects >= 0, int((objects != EXCUSED).sum())
        (rows, seen), (columns, used) = pd.factorize(objects[matched]), pd.factorize(ids[matched])
        together = np.zeros((len(seen), len(used)), int)
        np.add.at(together, (rows, columns), 1)
        right, total = int(together[linear_sum_assignment(together, maximize=True)].sum()), int(matched.sum())
        return {
            "idf1": 2 * right / (counted + len(self.boxes)),
            "mixed": 1 - int(together.max(0, initial=0).sum()) / max(total, 1),
            "false": (counted - total) / max(counted, 1),
            "purity": right / max(total, 1),
            "found": total / len(self.boxes),
        }

    def ceiling(self, boxes):
        """The IDF1 of these boxes with true ids, less the false ones, and with no gap filled."""
        matched = int((self.objects_in(boxes) >= 0).sum())
        return 2 * matched / (matched + len(self.boxes))


@dataclass(frozen=True, eq=False)
class Scene:
    """Footage, its true boxes, and the boxes that Clean up may start from.

    The inputs are `bare` (detections), `tracked` (with a tracker's ids), `sparse` (detections on about three frames a
    second) and `true` (the truth, which Clean up should leave alone). `peers` has trackers' IDF1 by input and name.
    """

    name: str
    footage: Path
    fps: float
    true: pd.DataFrame
    bare: pd.DataFrame
    tracked: pd.DataFrame
    ignored: pd.DataFrame | None
    peers: dict[str, dict[str, float]]
    odd_frames: bool = False

    @classmethod
    def load(cls, folder):
        """From video.* or photos/, gt.csv, det.csv, tracked.csv, peers.json and, if it is there, ignore.csv."""
        folder = Path(folder).resolve()
        if not (footage := next(folder.glob("video.*"), folder / "photos")).exists():
            raise FileNotFoundError(f"{folder} is not a scene: it has neither video.* nor photos/.")
        true, bare, tracked = (pd.read_csv(folder / f"{name}.csv") for name in ("gt", "det", "tracked"))
        ignored = pd.read_csv(folder / "ignore.csv") if (folder / "ignore.csv").exists() else None
        true, peers = true[["frame", "track", "class_name", *XYXY]], json.loads((folder / "peers.json").read_text())
        return cls(folder.name, footage, peers.pop("fps"), true, bare, tracked, ignored, peers)

    def labelled(self, start):
        """The frames that have labels in this input, as the first and the step."""
        return int(self.odd_frames), sparse_stride(self.fps) if start == "sparse" else 1 + self.odd_frames

    def on_labelled_frames(self, boxes, start):
        first, step = self.labelled(start)
        return boxes[boxes["frame"] % step == first]

    def given(self, start):
        return self.on_labelled_frames(getattr(self, "bare" if start == "sparse" else start), start)

    def truth(self, start="bare"):
        return Truth(self.on_labelled_frames(self.true, start), self.ignored)

    @contextmanager
    def opened(self, start):
        """A new project with this input's boxes, which is deleted afterwards."""
        with (
            tempfile.TemporaryDirectory() as folder,
            cropdeck.open(self.footage, self.given(start), project=Path(folder, "scene.cropdeck")) as project,
        ):
            yield project


def true_answer(question, boxes, truth):
    """Whether someone who knows the truth would accept a row of `project.suspects`."""
    frames, box = boxes["frame"], int(question["box"])
    other = box if pd.isna(question["other_box"]) else int(question["other_box"])

    def objects_at(ids):
        return truth.objects_in(boxes[frames.isin(frames[ids])])[ids]

    def object_around(anchor, among=True):
        """The object that the nearest boxes of the anchor's track mostly show."""
        on_track = (boxes["track"] == boxes["track"][anchor]).fillna(False) | (boxes.index == anchor)
        objects = objects_at((frames[on_track & among] - frames[anchor]).abs().nsmallest(JUDGED_BOXES).index)
        return next(iter(objects[objects >= 0].mode()), NOTHING)

    reason = question["reason"]
    if reason == "same_object":
        return object_around(box) == object_around(other) != NOTHING
    if reason == "id_switch":
        is_later = frames > (frames[box] + frames[other]) / 2
        return object_around(box, is_later == is_later[box]) != object_around(other, is_later == is_later[other])
    if reason == "jump":
        return objects_at([box])[box] != object_around(box)
    keeps_the_track = reason in ("gap", "class_flicker", "missed")
    return (object_around(box) != NOTHING) == keeps_the_track


def score_clean_up(scene, start, *, answers=True):
    """The scores after Clean up from one input, and with `answers` after one true answer for each object too."""
    truth = scene.truth(start)
    row = {"objects": truth.boxes["track"].nunique(), "ceiling": truth.ceiling(scene.given(start))}
    with scene.opened(start) as project:
        project.edit.clean_up(skip=["gaps"] if start == "true" else [])  # A hole in the truth is no fault to mend.
        row |= truth.score(scene.on_labelled_frames(project.boxes, start)) | {"questions": len(project.suspects)}
        if not answers:
            return row
        said = []
        while start != "true" and len(said) < row["objects"] and len(questions := project.suspects):
            question = questions.iloc[0]
            said.append(bool(true_answer(question, project.boxes, truth)))
            other = None if pd.isna(question["other_box"]) else int(question["other_box"])
            (project.edit.accept if said[-1] else project.edit.dismiss)(int(question["box"]), question["reason"], other)
        end = truth.score(scene.on_labelled_frames(project.boxes, start))
    answered = {f"{name}_answered": end[name] for name in ("idf1", "mixed", "purity")}
    return row | {"asked": len(said), "yes": sum(said)} | answered
