"""Random series of everything that changes a project. Set CROPDECK_SERIES to run more of them."""

import os
import shutil
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import cropdeck
from cropdeck import CropdeckError
from cropdeck.boxes.geometry import sizes
from cropdeck.boxes.table import XYXY, corners_of
from cropdeck.project.saved.decisions import decisions_of
from cropdeck.project.saved.filtering import visible_ids
from support.edits import ARGUMENTS, PageEdits, assert_identities_are_sound, assert_views_are_fresh, state
from support.sources import small_video
from support.tracks import walk

edits = st.one_of(st.tuples(st.just(method), st.fixed_dictionaries(given)) for method, given in ARGUMENTS.items())


def labels(shift):
    boxes = pd.concat(
        [
            walk([0, 1, 2, 5, 6, 9, 10], track=1, start=(100 + shift, 100), class_id=[0, 0, 1, 0, 0, 2, 0]),
            walk([1, 2, 3, 4, 8, 9], track=2, start=(104, 98)),
            walk(range(4, 12), track=3, start=(400, 200), class_id=1),
            walk([12, 14], track=4, start=(130, 100)),
            walk([0, 1, 2, 3, 12, 13], start=(400, 200), class_id=2),
        ]
    )
    names = np.array(["person", "car", "bus"])[boxes["class_id"]]
    coats = np.where(boxes["track"] == 2, "dark", None)
    return boxes[["frame", "track", "class_id", "confidence", *XYXY]].assign(class_name=names, attr_coat=coats)


class Series(RuleBasedStateMachine):
    def __init__(self, template, videos):
        super().__init__()
        self.videos = videos
        self.project = cropdeck.open(shutil.copy(template, template.with_name("copy.cropdeck")))
        self.first = state(self.project)

    def attempt(self, action):
        """A refusal changes nothing, and a change to the boxes is one undo step. True if it was not refused."""
        before, history = state(self.project), self.project.store.undo_and_redo_labels()
        try:
            action()
        except CropdeckError:
            assert (state(self.project), self.project.store.undo_and_redo_labels()) == (before, history)
            return False
        if (after := state(self.project)) != before:
            self.project.undo()
            assert state(self.project) == before
            self.project.redo()
            assert state(self.project) == after
        return True

    @rule(series=st.lists(edits, min_size=1, max_size=6))
    def edit(self, series):
        for method, arguments in series:
            before, boxes = state(self.project), self.project.boxes.index
            if "box" in arguments and len(boxes):
                arguments = arguments | {"box": boxes[arguments["box"] % len(boxes)]}
            page = PageEdits(self.project, self.project.store.revision)
            if self.attempt(lambda: getattr(page, method)(**arguments)):  # noqa: B023
                assert page.notices or state(self.project) != before
            self.the_boxes_are_sound()

    @rule(choice=st.integers(0, 99), move=st.tuples(*[st.integers(-3, 3)] * 4))
    def correct_and_carry(self, choice, move):
        if (boxes := self.project.boxes.query("origin in ['detected', 'interpolated']")).empty:
            return
        box, before = boxes.index[choice % len(boxes)], corners_of(boxes)
        corners = before[choice % len(boxes)]
        if self.attempt(lambda: self.project.edit.move(box, corners + move)):
            self.attempt(lambda: self.project.edit.carry(box))
            moved = np.abs(corners_of(self.project.boxes.loc[boxes.index]) - before).max(axis=1)
            scale = (sizes(before) / sizes(corners)).max(axis=1)
            assert (moved <= np.abs(move).max() * scale + 0.01).all()

    @rule(choice=st.integers(0, 99), drawn=st.fixed_dictionaries(ARGUMENTS["draw"]))
    def place_keyframes(self, choice, drawn):
        """No other box that was placed or detected moves."""
        page = PageEdits(self.project, self.project.store.revision)
        self.attempt(lambda: page.draw_keyframe(**drawn))
        if len(boxes := self.project.boxes):
            box = boxes.index[choice % len(boxes)]
            self.attempt(lambda: page.move_keyframe(box, drawn["xyxy"]))
            fixed = boxes.drop(box).query("origin != 'interpolated'")
            assert self.project.boxes.loc[fixed.index, XYXY].equals(fixed[XYXY])

    @rule(choices=st.lists(st.integers(0, 99), min_size=2, max_size=6))
    def join_passes(self, choices):
        """Tracks that are named at random seldom exist, or else share a frame."""
        tracks = self.project.boxes[["video", "track"]].dropna().drop_duplicates().to_numpy().tolist()
        for pair in pairwise(tracks[choice % len(tracks)] for choice in choices if tracks):
            self.attempt(partial(self.project.edit.same_object, pair))

    @rule(answers=st.lists(st.tuples(st.integers(0, 99), st.sampled_from(["accept", "dismiss"])), max_size=2))
    def answer_and_clean_up(self, answers):
        for choice, answer in answers:
            if len(suspects := self.project.suspects):
                box, reason, other = suspects[["box", "reason", "other_box"]].iloc[choice % len(suspects)]
                self.attempt(
                    partial(getattr(self.project.edit, answer), box, reason, None if pd.isna(other) else other)
                )
        decided, before = decisions_of(self.project.store), self.project.kept_boxes()
        self.attempt(self.project.edit.clean_up)
        after = self.project.kept_boxes()
        assert before.loc[decided.kept, XYXY].equals(after.reindex(decided.kept)[XYXY])
        relabelled = after.index.intersection(decided.classes)
        assert before["class_id"][relabelled].equals(after["class_id"][relabelled])
        for pair in decided.different[np.isin(decided.different, after.index[after["identity"] > 0]).all(axis=1)]:
            assert after["identity"][pair].nunique() == 2
        for pair in decided.same[np.isin(decided.same, after.index).all(axis=1)]:
            assert after["identity"][pair].nunique() <= before["identity"][pair].nunique()

    @rule(video=st.integers(0, 1), shift=st.integers(0, 2), replace=st.booleans())
    def import_labels(self, video, shift, replace):
        self.attempt(lambda: self.project.add(self.videos[video], labels(shift), replace_labels=replace))

    @rule(stride=st.integers(1, 3), offset=st.integers(-1, 2))
    def renumber(self, stride, offset):
        self.attempt(lambda: self.project.add(self.videos[0], vid_stride=stride, frame_offset=offset))

    @rule(video=st.integers(0, 1))
    def remove(self, video):
        self.attempt(lambda: self.project.remove(video))

    @rule(classes=st.sampled_from([None, [0], "!1"]))
    def filter(self, classes):
        self.project.filter(classes=classes)

    @rule(coat=st.sampled_from([None, "coat=dark", "coat=unset,light"]))
    def filter_by_attribute(self, coat):
        self.attempt(lambda: self.project.filter(attributes=coat))

    @rule(undos=st.integers(0, 3), redos=st.integers(0, 3))
    def undo_and_redo(self, undos, redos):
        for replay in [self.project.undo] * undos + [self.project.redo] * redos:
            replay()
            self.the_boxes_are_sound()

    @rule()
    def reopen(self):
        before = state(self.project)
        self.project.close()
        self.project = cropdeck.open(self.project.path)
        assert state(self.project) == before

    @invariant()
    def the_boxes_are_sound(self):
        boxes = self.project.kept_boxes()
        assert not boxes[boxes["track"] >= 0].duplicated(["video", "track", "frame"]).any()
        assert_identities_are_sound(self.project)
        assert_views_are_fresh(self.project)
        assert len(visible_ids(self.project.store)) <= len(boxes)  # It raises if the filter names what is gone.
        assert set(boxes["class_id"]) <= {-1, *self.project.class_names}
        assert (sizes(corners_of(boxes)) > 0).all()

    def teardown(self):
        with self.project:
            list(iter(self.project.undo, None))
            assert state(self.project) == self.first


@pytest.mark.slow
def test_any_series_of_actions_keeps_the_rules(sample):
    videos = [sample / "walkers.mp4", small_video(sample / "other.avi", 15)]
    with cropdeck.open(videos[0], labels(0)) as project:
        template = project.path
    # Shrinking a failed series takes many minutes.
    how_long = settings(
        max_examples=int(os.environ.get("CROPDECK_SERIES", "8")),
        stateful_step_count=25,
        phases=[Phase.reuse, Phase.generate],
    )
    run_state_machine_as_test(lambda: Series(template, videos), settings=how_long)


def test_clean_up_keeps_joined_tracks_together(sample):
    with cropdeck.open(sample / "walkers.mp4", labels(0)) as project:
        project.edit.same_object([(0, 3), (0, 4)])
        project.edit.clean_up()
        (pair,) = decisions_of(project.store).same
        assert project.boxes["identity"][pair].nunique() == 1
