"""Paths for staged scenes, and checks that Clean up did no harm there."""

import numpy as np
import pandas as pd

from support.scene_making.staging import passing, together, unlike_people
from support.scene_scores import XYXY, overlaps


def bare(boxes):
    return boxes.drop(columns="track")


def two_walkers(frames=60):
    return together(passing(0, range(frames), (12, 6), (3, 0)), passing(1, range(frames), (350, 68), (-2.5, 0)))


def visits(count, stay=24, every=9, speed=15):
    """Tracks that set out one after another from the left and the right edge, in three lanes."""
    tracks = []
    for track in range(count):
        x, velocity = (4, (speed, 0)) if track % 2 else (358, (-speed, 0))
        tracks.append(passing(track, track * every + np.arange(stay), (x, 3 + 68 * (track % 3)), velocity))
    return together(*tracks)


def returning(rng, people=6):
    """The true boxes of four visits by each person, the look of each visit, and who that is."""
    who, cast = np.tile(np.arange(people), 4), unlike_people(rng, people)
    return visits(len(who)), [cast[one] for one in who], who


def clean_up_keeping_every_box(project):
    """Returns the boxes, having checked that none was added, rejected or relabelled."""
    before = project.boxes
    project.edit.clean_up()
    pd.testing.assert_frame_equal(project.boxes[["frame", "class_name", *XYXY]], before[["frame", "class_name", *XYXY]])
    return project.boxes


def clean_up_adding_boxes_only_on(project, true):
    given = project.boxes.index
    project.edit.clean_up()
    for box in project.boxes.drop(given, errors="ignore").itertuples():
        there = true.loc[true["frame"] == box.frame, XYXY].to_numpy()
        assert overlaps(np.array([[box.x1, box.y1, box.x2, box.y2]]), there).max(initial=0) > 0.2, box
