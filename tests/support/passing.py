"""Footage in which objects come back."""

import numpy as np
import pandas as pd

import cropdeck
from support.footage import encode

PASS_FRAMES, AT_ONCE = 60, 4


def passing(folder, objects):
    """A project in which objects 0, 1, ... pass four at a time. Track n shows `objects[n]`."""
    random = np.random.default_rng(0)
    looks = random.integers(0, 256, (max(objects) + 1, 4, 1, 3)).repeat(10, axis=1)
    tracks, ages = np.divmod(np.arange(len(objects) * PASS_FRAMES), PASS_FRAMES)
    frames, left = tracks // AT_ONCE * PASS_FRAMES + ages, tracks % AT_ONCE * 40 + ages // 4
    boxes = pd.DataFrame({"frame": frames, "track": tracks, "x1": left, "y1": 4, "x2": left + 20, "y2": 44})

    def picture(number):
        pixels = np.full((48, 160, 3), 100)
        for _, track, x1, y1, x2, y2 in boxes[boxes["frame"] == number].to_numpy():
            pixels[y1:y2, x1:x2] = looks[objects[track]]
        return (pixels + random.normal(0, 12, pixels.shape)).clip(0, 255).astype(np.uint8)

    video = encode(folder / "passing.mp4", "libx264", "yuv420p", frames=frames[-1] + 1, size=(160, 48), picture=picture)
    return cropdeck.open(video, boxes)


def join_unasked(project, *groups):
    """Give each group of tracks one identity as Clean up does, whatever its scorer would make of them."""
    with project.store.step("Clean up") as step:
        step.by_hand = step.is_automatic = True
        for tracks in groups:
            ids = np.concatenate([step.columns.find(track=track) for track in tracks])
            step.assign(ids, identity=step.columns["identity"][ids].min(), unconfirmed=True)
    return [int(project.boxes.query(f"track == {tracks[0]}")["identity"].iloc[0]) for tracks in groups]
