"""Proposals to fill the gaps in tracks."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Ints, parts
from cropdeck._util.threads import side_by_side
from cropdeck.boxes.geometry import iou, share_inside
from cropdeck.boxes.groups import picture_keys
from cropdeck.boxes.table import XYXY, Origin, corners_of
from cropdeck.repair.cues import CueReader
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.repair.scorer import Scorer, probability
from cropdeck.repair.tracklets import Tracklets
from cropdeck.tracks.overlap import touching_pairs


class Gaps(NamedTuple):
    """The rows before and after each gap, and the new `boxes`, which have `gap`, `video`, `frame` and corners."""

    tracklets: Tracklets
    before: Ints
    after: Ints
    boxes: pd.DataFrame

    def table(self, known: pd.DataFrame) -> pd.DataFrame:
        """The new boxes as a box table, indexed by the id of the box before. `known` is that of the scene's rows."""
        before, after = (known.take(rows[self.boxes["gap"]]) for rows in (self.before, self.after))
        return before[["video", "track", "class_id"]].assign(
            confidence=np.fmin(before["confidence"].to_numpy(), after["confidence"].to_numpy()),
            origin=Origin.INTERPOLATED,
            **{name: self.boxes[name].to_numpy() for name in ("frame", *XYXY)},
        )


def propose_fills(
    reader: CueReader, pictures: pd.DataFrame, scorer: Scorer, left_out: pd.DataFrame
) -> tuple[Gaps, Floats]:
    """The gaps, and for each the probability that a new box there lies on the object.

    No box is proposed behind another, or in the place of one that was `left_out` as rejected or hidden.
    """
    tracklets, scene = reader.tracklets, reader.tracklets.scene
    before, after = tracklets.links
    stride = pictures["stride"].to_numpy()[np.searchsorted(picture_keys(pictures), scene.picture[before])]
    missing = (scene.frame[after] - scene.frame[before] - 1) // stride
    is_gap = (missing > 0) & ~scene.is_break(before, after)
    is_gap &= ~scene.is_filled[before] & ~scene.is_filled[after]  # What an earlier fill left out was hidden.
    before, after = before[is_gap], after[is_gap]
    boxes = _boxes_across(tracklets, pictures, before, after, missing[is_gap], stride[is_gap])

    corners, others = corners_of(boxes), np.r_[scene.corners, corners_of(left_out)]
    new, other = touching_pairs(picture_keys(boxes), corners, np.r_[scene.picture, picture_keys(left_out)], others)
    is_real, covered = other < len(scene), np.zeros(len(boxes))
    shares = share_inside(corners[new], others[other])
    np.maximum.at(covered, new[is_real], shares[is_real])
    wanted = (covered <= PARAMETERS.hidden_share) | (missing[is_gap][boxes["gap"]] <= scene.steps(PARAMETERS.context_s))
    overlap = iou(corners[new], others[other])
    wanted[new[overlap > np.where(is_real, PARAMETERS.hidden_share, PARAMETERS.double_iou)]] = False
    kept, gap = np.unique(boxes["gap"][wanted], return_inverse=True)
    gaps = Gaps(tracklets, before[kept], after[kept], boxes[wanted].assign(gap=gap).reset_index(drop=True))
    covered = np.bincount(gap, covered[wanted]) / np.bincount(gap)

    def log_odds(part: slice) -> Floats:
        cues = reader.read(gaps.before[part], gaps.after[part]) | {"covered": covered[part]}
        return scorer.log_odds("fill", cues, (gaps, part))

    return gaps, probability(np.concatenate(side_by_side(log_odds, parts(len(kept)))))


def _boxes_across(
    tracklets: Tracklets, pictures: pd.DataFrame, before: Ints, after: Ints, missing: Ints, stride: Ints
) -> pd.DataFrame:
    """On a straight line over the ground, whatever the camera does meanwhile.

    The line joins the fitted ends of the path, because the last box before a gap is often half hidden.
    """
    scene, gap = tracklets.scene, np.arange(len(before)).repeat(missing)
    offset = (np.arange(len(gap)) - (np.cumsum(missing) - missing)[gap] + 1) * stride[gap]
    share = offset / (scene.frame[after] - scene.frame[before])[gap]
    span = scene.steps(PARAMETERS.context_s / 3)
    early, late = tracklets.motion(before, -1, span), tracklets.motion(after, 1, span)
    centre = early.centre[gap] + share * (late.centre - early.centre)[gap]
    size = np.exp(early.log_size[gap] + share[:, None] * (late.log_size - early.log_size)[gap])
    keys, known = scene.picture[before][gap] + offset, picture_keys(pictures)
    aim, scale, width, height = (
        np.interp(keys, known, pictures[name].to_numpy()) for name in ("aim", "scale", "width", "height")
    )
    centre = (centre - aim) / scale + (width + 1j * height) / 2
    centre, half = np.column_stack([centre.real, centre.imag]), size / np.abs(scale)[:, None] / 2
    boxes = pd.DataFrame(np.hstack([centre - half, centre + half]), columns=XYXY)
    return boxes.assign(gap=gap, video=scene.video[before][gap], frame=scene.frame[before][gap] + offset)
