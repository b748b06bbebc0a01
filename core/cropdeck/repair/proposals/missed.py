"""Proposals of boxes for an object that is still there after its track has stopped, or before it starts."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck.boxes.geometry import iou, share_inside
from cropdeck.boxes.groups import changes, picture_keys, places_in_runs
from cropdeck.boxes.regions import Regions
from cropdeck.boxes.table import NO_BOX, XYXY, corners_of
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.repair.scene import Batch, Scene
from cropdeck.repair.scorer import probability
from cropdeck.repair.tracklets import Tracklets
from cropdeck.tracks.overlap import overlapping_pairs, touching_pairs


class Sightings(NamedTuple):
    """Signs of objects that have no box. Each table has `video`, `frame` and corners.

    Attributes:
        weak: Detections under the lowest confidence. `strength` is their share of it, and `hidden` the id of one that
            the project has, or NO_BOX.
        followed: The paths on from the ends of tracks, in the order of following. `box` is the id of the end, and
            `strength` how well the follower saw the object.
        refused: Boxes that were proposed, and that a person turned down.
        checked: The `picture_keys` of the frames that are completely labelled.
        regions: Where no box is wanted.
    """

    weak: pd.DataFrame
    followed: pd.DataFrame
    refused: pd.DataFrame
    checked: Ints
    regions: Regions


def propose_missed(tracks: Tracklets, batch: Batch, sightings: Sightings, gaps: Ints, trust: Floats) -> pd.DataFrame:
    """New boxes in lines, each from one end of a track. Only a line that is likelier right than wrong is offered.

    `gaps` are the rows before the gaps that are settled, or asked about already. `trust` is the probability that a row
    is on an object. The boxes have `line`, `is_followed`, the `row` of the end, `chance`, their place, and `hidden`.
    """
    scene = tracks.scene
    stride = batch.pictures["stride"].to_numpy()[np.searchsorted(picture_keys(batch.pictures), scene.picture)]
    # Each row has two ends: the even number looks back, and the odd one ahead.
    ends = np.r_[2 * tracks.runs[0], 2 * tracks.runs[1] + 1]
    ends = ends[tracks.is_lasting[tracks.owner[ends // 2]]]
    ends = ends[~np.isin(ends, np.r_[2 * gaps + 1, 2 * tracks.adjacent(gaps, 1)]) & (trust[ends // 2] > 0.5)]
    paths = sightings.followed.assign(row=scene.rows_of(sightings.followed["box"].to_numpy(np.int64)), hidden=NO_BOX)
    paths = paths.assign(end=2 * paths["row"] + (paths["frame"] > scene.frame[paths["row"]]))
    lines = _weak_lines(tracks, ends, stride, sightings.weak)
    seen = pd.concat([lines.assign(is_followed=False), paths[paths["end"].isin(ends)].assign(is_followed=True)])
    boxes = _unobstructed(tracks, _on_every_frame(scene, seen, stride), batch, sightings)
    strength = boxes.groupby("line")["strength"].transform("mean").to_numpy(np.float64)
    of_path = probability((strength - PARAMETERS.even_match) / PARAMETERS.match_step)
    chance = np.where(boxes["is_followed"], of_path, 0.5 + (PARAMETERS.best_weak - 0.5) * strength)
    boxes = boxes.assign(chance=chance * trust[boxes["row"]])
    return _once_each(boxes[boxes["chance"] > 0.5], batch.boxes["identity"].loc[pd.Index(scene.ids)].to_numpy())


def _weak_lines(tracks: Tracklets, ends: Ints, stride: Ints, weak: pd.DataFrame) -> pd.DataFrame:
    """From all ends at once, take the weak detection where the object is expected, until none has come for a moment."""
    scene, weak = tracks.scene, weak.take(np.argsort(picture_keys(weak), kind="stable"))
    keys, corners, (rows, ahead) = picture_keys(weak), corners_of(weak), np.divmod(ends, 2)
    direction, span = 2 * ahead - 1, scene.steps(PARAMETERS.context_s, 2)
    # In pixels a step, so that it includes the camera's motion.
    earlier = tracks.order[tracks.place[rows] - direction * np.minimum(_behind(tracks, ends), span // 2)]
    last = scene.corners[rows]
    velocity = _shift(scene.corners[earlier], last) / np.abs(scene.step[rows] - scene.step[earlier]).clip(1)[:, None]
    active, waited, found = np.arange(len(ends)), np.zeros(len(ends), np.int64), [np.zeros((2, 0), np.int64)]
    for step in range(1, scene.steps(PARAMETERS.longest_missed_s) + 1):
        if not len(keys) or not len(active := active[waited[active] < span]):
            break
        waited[active] += 1
        key = scene.picture[rows[active]] + (direction * stride[rows] * step)[active]
        first = np.searchsorted(keys, key)
        pair = np.arange(len(active)).repeat(np.searchsorted(keys, key, side="right") - first)
        own, other = active[pair], first[pair] + places_in_runs(pair)[0]
        overlap = iou(last[own] + velocity[own] * waited[own, None], corners[other])
        best = np.flatnonzero(overlap >= PARAMETERS.double_iou)
        best = best[np.lexsort((-overlap[best], own[best]))]
        own, other = np.compress(changes(own[best]), [own[best], other[best]], axis=1)
        velocity[own] += (_shift(last[own], corners[other]) / waited[own, None] - velocity[own]) * 2 / span
        last[own], waited[own] = corners[other], 0
        found.append(np.stack([own, other]))
    own, other = np.hstack(found)
    return weak.take(other).assign(end=ends[own])


def _behind(tracks: Tracklets, ends: Ints) -> Ints:
    return np.where(ends % 2, tracks.beyond(ends // 2, -1), tracks.beyond(ends // 2, 1))


def _shift(earlier: Floats, later: Floats) -> Floats:
    """How far the centres have moved, as corners."""
    return np.tile((later - earlier).reshape(-1, 2, 2).mean(axis=1), 2)


def _on_every_frame(scene: Scene, seen: pd.DataFrame, stride: Ints) -> pd.DataFrame:
    """Join each line's sightings by straight lines. `line` numbers the lines, and `steps` counts from their ends."""
    seen = seen.assign(line=2 * seen["end"] + seen["is_followed"]).sort_values("line", kind="stable")
    row, is_first = seen["end"].to_numpy(np.int64) // 2, changes(seen["line"].to_numpy())
    offset, corners = seen["frame"].to_numpy(np.int64) - scene.frame[row], corners_of(seen)
    steps = np.abs(offset) // stride[row]
    count = steps - np.where(is_first, 0, np.roll(steps, 1))
    before = np.where(is_first[:, None], scene.corners[row], np.roll(corners, 1, axis=0))
    at = np.arange(len(seen)).repeat(count)
    short = count[at] - 1 - places_in_runs(at)[0]
    boxes = seen[["line", "video", "is_followed", "strength"]].take(at).reset_index(drop=True)
    boxes[XYXY] = corners[at] + (before - corners)[at] * (short / count[at])[:, None]
    return boxes.assign(
        row=row[at],
        steps=steps[at] - short,
        frame=scene.frame[row[at]] + (np.sign(offset) * stride[row])[at] * (steps[at] - short),
        hidden=np.where(short, NO_BOX, seen["hidden"].to_numpy(np.int64)[at]),
    )


def _unobstructed(tracks: Tracklets, boxes: pd.DataFrame, batch: Batch, sightings: Sightings) -> pd.DataFrame:
    """The new boxes that no other box lies on or covers. A line ends at its first long break."""
    scene, keys, corners = tracks.scene, picture_keys(boxes), corners_of(boxes)
    covered, is_taken = np.zeros(len(boxes)), np.isin(keys, sightings.checked) | sightings.regions.hold(boxes)
    new, other = touching_pairs(keys, corners, scene.picture, scene.corners)
    np.maximum.at(covered, new, share_inside(corners[new], scene.corners[other]))
    is_taken[new[iou(corners[new], scene.corners[other]) >= PARAMETERS.double_iou]] = True
    is_taken |= _lie_on(boxes, batch.left_out[~batch.left_out.index.isin(sightings.weak["hidden"])])
    # A line that is mostly one that was turned down is the same question from the other end.
    refused = pd.Series(_lie_on(boxes, sightings.refused))
    is_taken |= (refused | (refused.groupby(boxes["line"]).transform("mean") >= 0.5)).to_numpy(np.bool_)
    # What lies beyond the track's next box is for that one's end to propose.
    row = boxes["row"].to_numpy()
    pause = np.where(boxes["frame"] > scene.frame[row], tracks.pause(row, 1), tracks.pause(row, -1))
    boxes = boxes[~is_taken & (covered <= PARAMETERS.missed_covered) & (boxes["steps"] < pause)]
    steps, line = boxes["steps"].to_numpy(), boxes["line"].to_numpy()
    is_first = changes(line)
    longest = np.where(is_first, scene.steps(PARAMETERS.context_s / 2), scene.steps(2 * PARAMETERS.context_s))
    is_break = steps - np.where(is_first, 0, np.roll(steps, 1)) > longest
    return boxes[~pd.Series(is_break).groupby(line).cummax().to_numpy(np.bool_)].reset_index(drop=True)


def _once_each(boxes: pd.DataFrame, identities: Ints) -> pd.DataFrame:
    """Drop the lines that double another. Of two that lead to one object or start at one row, the likelier stays."""
    promise = boxes.groupby("line")["chance"].transform("sum")
    boxes = boxes.take(np.lexsort((boxes["line"], -promise)))
    boxes = boxes[boxes["line"] == boxes.groupby("row")["line"].transform("first")]
    keys, corners = picture_keys(boxes), corners_of(boxes)
    first, second = np.sort(overlapping_pairs(keys, corners), axis=0)
    is_double = pd.MultiIndex.from_arrays([keys, identities[boxes["row"]]]).duplicated()
    is_double[second[iou(corners[first], corners[second]) >= PARAMETERS.double_iou]] = True
    # Once the first is answered, what is left of the other is asked.
    return boxes[~boxes["line"].isin(boxes["line"][is_double])]


def _lie_on(boxes: pd.DataFrame, others: pd.DataFrame) -> Mask:
    ours, theirs = touching_pairs(picture_keys(boxes), corners_of(boxes), picture_keys(others), corners_of(others))
    is_same = iou(corners_of(boxes)[ours], corners_of(others)[theirs]) >= PARAMETERS.double_iou
    return np.isin(np.arange(len(boxes)), ours[is_same])
