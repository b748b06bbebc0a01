"""The best stock tracker on a scene, chosen afterwards.

The trackers run where the `trackers` package is installed. It brings another OpenCV, so give it an environment of its
own. Elsewhere the scores are those in the scene's peers.json.
"""

import importlib.util
from functools import cache
from itertools import islice

import numpy as np
import pandas as pd
from perturbations import pictures_of

from support.scene_scores import XYXY

TRACKERS = {
    "ByteTrack": ("ByteTrackTracker", {}),
    "ByteTrack, low": ("ByteTrackTracker", {"track_activation_threshold": 0.3, "high_conf_det_threshold": 0.3}),
    "OC-SORT": ("OCSORTTracker", {}),
    "C-BIoU": ("CBIoUTracker", {}),
    "BoT-SORT": ("BoTSORTTracker", {}),
}
FILLED_SECONDS = 1


def best_peer(scene, start):
    """The tracker's name and IDF1. Trackers start from detections, so `tracked` has the same peer as `bare`."""
    if start == "true":
        return "true ids", 1.0
    start = "bare" if start == "tracked" else start
    if importlib.util.find_spec("trackers"):
        scores = _run_trackers(scene, start)
    else:
        scores = {f"{name} (stored)": score for name, score in scene.peers.get(start, {}).items()}
    return max(scores.items(), key=lambda item: item[1], default=("none", np.nan))


@cache
def _run_trackers(scene, start):
    """Each one's IDF1: the better of that with its gaps filled and that without."""
    import supervision
    import trackers

    boxes, truth, (first, step) = scene.given(start), scene.truth(start), scene.labelled(start)
    running = {
        name: getattr(trackers, kind)(frame_rate=scene.fps / step, **settings)
        for name, (kind, settings) in TRACKERS.items()
    }
    ids = {name: np.full(len(boxes), -1) for name in running}
    corners, confidence = boxes[XYXY].to_numpy(float), boxes["confidence"].to_numpy(float)
    for frame, picture in islice(enumerate(pictures_of(scene)), first, None, step):
        rows = np.flatnonzero(boxes["frame"] == frame)
        for name, tracker in running.items():
            found = supervision.Detections(corners[rows], confidence=confidence[rows], data={"row": rows})
            seen = {"frame": np.ascontiguousarray(picture[..., ::-1])} if name == "BoT-SORT" else {}
            if len(tracked := tracker.update(found, **seen)):
                ids[name][tracked.data["row"]] = tracked.tracker_id
    scores = {}
    for name, tracks in ids.items():
        answer = boxes.assign(track=tracks)[tracks >= 0]  # A box that gets no id is no part of a tracker's answer.
        filled = _filled(answer, step, scene.fps * FILLED_SECONDS)
        scores[name] = max(truth.score(each, "track")["idf1"] for each in (answer, filled))
    return scores


def _filled(boxes, step, longest):
    tracks = [boxes]
    for track, its in boxes.sort_values("frame").groupby("track"):
        known = its["frame"].to_numpy()
        missing = np.setdiff1d(np.arange(known[0], known[-1], step), known)
        missing = missing[np.diff(known)[np.searchsorted(known, missing) - 1] <= longest]
        corners = {edge: np.interp(missing, known, its[edge]) for edge in XYXY}
        tracks.append(pd.DataFrame({"frame": missing, "track": track, **corners}))
    return pd.concat(tracks, ignore_index=True)
