"""Each split and each dismissal that the sample allows stands through Clean up, and a second run changes nothing."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cropdeck

SAMPLE = Path(__file__).parents[2] / "sample_data"
LOWEST_CONFIDENCE = 0.93  # Hides whole tracks, and single boxes within others.
QUICK_DECISIONS = 4
SHARDS = 24

with_and_without_a_filter = pytest.mark.parametrize("filtered", [False, True], ids=["all", "filtered"])
some_or_all = pytest.mark.parametrize(
    "shard", [None, *(pytest.param(shard, marks=pytest.mark.exhaustive) for shard in range(SHARDS))]
)


class Start:
    """A saved project, of which each decision gets a copy."""

    def __init__(self, folder, cleaned):
        self.path = folder / "start.cropdeck"
        with cropdeck.open(SAMPLE / "walkers.mp4", SAMPLE / "labels", project=self.path) as project:
            project.analyze()
            if cleaned:
                project.edit.clean_up()
            self.boxes, self.questions = project.boxes.sort_values("frame", kind="stable"), project.suspects

    def copy(self, name):
        return cropdeck.open(SAMPLE / "walkers.mp4", project=shutil.copy(self.path, self.path.with_stem(name)))


@pytest.fixture(scope="module", params=[False, True], ids=["as given", "cleaned"])
def start(request, tmp_path_factory):
    return Start(tmp_path_factory.mktemp("start"), cleaned=request.param)


@pytest.fixture(autouse=True)
def private_data_folder():
    """These tests share the session's data folder, so that the sample is analysed once."""


def chosen(decisions, shard, seed):
    """A seeded few, or one shard of them all."""
    assert len(decisions)
    if shard is None:
        return decisions.sample(min(QUICK_DECISIONS, len(decisions)), random_state=seed)
    return decisions.iloc[shard::SHARDS]


def cleaned_twice(project, filtered, what):
    if filtered:
        project.filter(min_confidence=LOWEST_CONFIDENCE)
    project.edit.clean_up()
    once = project.boxes
    assert not any(project.edit.clean_up().values()), f"A second Clean up found more after {what}"
    pd.testing.assert_frame_equal(project.boxes, once, obj=f"The boxes after {what}")
    return once


def are_one(boxes, one, other, by):
    return one in boxes.index and other in boxes.index and boxes.loc[[one, other], by].value_counts().max() == 2


@some_or_all
@with_and_without_a_filter
def test_a_split_stands(start, filtered, shard):
    tracked = start.boxes.dropna(subset="track")
    cuts = tracked[tracked.duplicated("track")]
    if filtered and shard is None:
        cuts = cuts[cuts["confidence"] < LOWEST_CONFIDENCE]  # The hard ones, where the filter hides a box at the cut.
    for cut in chosen(cuts, shard, seed=21).itertuples():
        track, what = tracked[tracked["track"] == cut.track], f"splitting track {cut.track} at frame {cut.frame}"
        with start.copy(f"split-{cut.Index}-{filtered}-{shard}") as project:
            project.edit.split(cut.track, cut.frame)
            boxes = cleaned_twice(project, filtered, what)

        for shown in (track, track[track["confidence"] >= filtered * LOWEST_CONFIDENCE]):
            before, after = shown.index[shown["frame"] < cut.frame], shown.index[shown["frame"] >= cut.frame]
            if len(before) and len(after):
                assert not are_one(boxes, before[-1], after[0], "identity"), f"Clean up undid {what}"


def fix_was_made(question, before, after):
    box = question.box
    if question.reason == "same_object":
        return are_one(after, box, question.other_box, "identity")
    if question.reason == "id_switch":
        return {box, question.other_box} <= set(after.index) and not are_one(after, box, question.other_box, "track")
    if question.reason in ("class_flicker", "odd_label"):
        return box in after.index and after["class_name"][box] != before["class_name"][box]
    if question.reason in ("gap", "missed"):
        if box not in after.index:
            return False
        added = after[~after.index.isin(before.index) & (after["track"] == after["track"][box])]
        return (added["frame"] == before["frame"][box] + 1).any()
    return box not in after.index  # The other fixes reject it.


@some_or_all
@with_and_without_a_filter
def test_a_dismissal_stands(start, filtered, shard):
    questions = start.questions
    if shard is None:  # One of each reason first, since most questions have the same one.
        questions = questions.groupby("reason").sample(1, random_state=int(filtered))
    for question in chosen(questions, shard, seed=22).itertuples():
        other = None if pd.isna(question.other_box) else int(question.other_box)
        what = f"dismissing {question.reason} for boxes {question.box} and {other}"
        with start.copy(f"dismissal-{question.Index}-{filtered}-{shard}") as project:
            project.edit.dismiss(question.box, question.reason, other)
            boxes = cleaned_twice(project, filtered, what)
            asked = project.suspects

        assert not fix_was_made(question, start.boxes, boxes), f"Clean up made the fix after {what}"
        again = asked[(asked["box"] == question.box) & (asked["reason"] == question.reason)]
        assert not np.any(again["other_box"].fillna(-1) == (-1 if other is None else other)), f"Asked after {what}"
