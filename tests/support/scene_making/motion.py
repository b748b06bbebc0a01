"""How things and cameras move. Distances are in body lengths, and times in seconds."""

import numpy as np
from scipy.signal import lfilter


def between(rng, low, high):
    """A value that is as likely to be near `low` as near `high` in proportion."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def wander(rng, shape, memory):
    """Noise of unit spread along the first axis, which forgets itself in about `memory` steps."""
    keep, noise = np.exp(-1 / memory), rng.normal(size=shape)
    noise[1:] *= np.sqrt(1 - keep**2)
    return lfilter([1], [1, -keep], noise, axis=0)


def sway(rng, frames, fps, period):
    """A smooth curve of about unit height."""
    time = np.arange(frames)[:, None] / fps
    return np.sin(2 * np.pi * (time / (period * rng.uniform(0.6, 2, 3)) + rng.random(3))).sum(1) / 1.7


def roam(rng, count, frames, fps, area, *, speed, agility, erratic, rests, leaves=0.0, away=2.0, company=0.0, room=0.4):
    """Positions, by frame and body, of bodies that go from goal to goal in `area` and keep `room` between them.

    A share `leaves` of the goals lie beyond the left or right edge, where a body waits for about `away` seconds. Each
    body rests for a share `rests` of the time, and a share `company` of them keep beside another.
    """
    area, step = np.array(area, float), 1 / fps
    place, goal = rng.random((2, count, 2)) * area
    pace = speed * np.exp(rng.normal(0, 0.22, count))
    urge = (
        wander(rng, (frames, count), fps * 0.3 * agility**0.5 * 8) * 0.8 + wander(rng, (frames, count), fps / 3) * 0.6
    )
    effort = np.where(urge > np.quantile(urge, rests), np.exp(0.6 * erratic * urge), 0) * pace
    swerve = wander(rng, (frames, count, 2), fps * 0.5) * erratic
    follows = np.flatnonzero((rng.random(count) < company) & (np.arange(count) % 3 > 0))
    beside = rng.choice([-1, 1], (len(follows), 2)) * rng.uniform(0.5, 1.3, (len(follows), 2)) * room
    place[follows] = place[follows - 1] + beside
    velocity, waits, path = np.zeros((count, 2)), np.zeros(count), np.empty((frames, count, 2))
    for frame in range(frames):
        for body in np.flatnonzero(np.hypot(*(goal - place).T) < 0.5 + pace * step):
            outside = not 0 <= goal[body, 0] <= area[0]
            goal[body] = rng.random(2) * area
            if outside:
                waits[body] = rng.exponential(away)
                place[body, 1] = rng.random() * area[1]
                if away > 1 and rng.random() < 0.4:
                    place[body, 0] = area[0] - place[body, 0]
            if rng.random() < leaves:
                to_right = place[body, 0] < area[0] / 2 if outside else rng.random() < 0.5
                goal[body, 0] = area[0] + 1.5 if to_right else -1.5
        waits -= step
        towards = goal - place
        wanted = (towards / (np.hypot(*towards.T)[:, None] + 1e-6) + swerve[frame]) * effort[frame, :, None]
        wanted[waits > 0] = 0
        wanted[follows] = velocity[follows - 1] + (place[follows - 1] + beside - place[follows]).clip(-speed, speed)
        velocity += (wanted - velocity) * (1 - np.exp(-step / agility) if frame else 1)
        apart = place[:, None] - place
        distance = np.hypot(apart[..., 0], apart[..., 1])[..., None] + 1e-6
        place += velocity * step + (apart / distance * (room - distance).clip(0)).sum(1) * min(4 * step, 0.5)
        place[:, 1] = place[:, 1].clip(0, area[1])
        if not leaves:
            place[:, 0] = place[:, 0].clip(0, area[0])
        path[frame] = place
    return path


def queue(rng, frames, fps, length, *, speed, headway, stops):
    """Distances along one lane, by frame and vehicle. Where `stops`, a signal holds them for part of the time."""
    count = int(frames / fps / headway + length / 1.4) + 2
    place = length - np.cumsum(1.5 + rng.exponential(speed * headway, count))
    pace = speed * rng.uniform(0.8, 1.25, count)
    velocity, path = pace.copy(), np.empty((frames, count))
    line, cycle, offset = length * rng.uniform(0.5, 0.8), rng.uniform(6, 14), rng.random()
    for frame in range(frames):
        free = np.r_[np.inf, -np.diff(place)] - 1.2
        if stops and (frame / fps / cycle + offset) % 1 < 0.45:
            free = np.where(place < line, np.minimum(free, line - place - 0.2), free)
        velocity = np.minimum(np.minimum(pace, velocity + speed / 2 / fps), free.clip(0) * 1.6)
        path[frame] = place = place + velocity / fps
    return path


def bounce(rng, frames, fps, size, speed):
    """The path in pixels of a ball that is struck, falls and rebounds."""
    place, velocity, path = rng.random(2) * size, np.zeros(2), np.empty((frames, 2))
    gravity = speed * rng.choice([0, 1.2])
    for frame in range(frames):
        if not frame or rng.random() < 0.6 / fps:
            velocity = rng.normal(0, speed, 2) * [1, 0.6]
        velocity = velocity * np.exp(-0.3 / fps) + [0, gravity / fps]
        place = place + velocity / fps
        velocity[(place < 0) | (place > size)] *= -0.85
        path[frame] = place = size - np.abs(size - np.abs(place))
    return path


def camera(rng, frames, fps, *, pan=0.0, shake=0.0):
    """The zoom, and the shift across and down in pixels, of each frame."""
    period = rng.uniform(4, 10)
    zoom = np.exp(sway(rng, frames, fps, 2 * period) * rng.uniform(0, 0.18) * (pan > 0))
    shift = np.c_[sway(rng, frames, fps, period), sway(rng, frames, fps, period) * 0.08] * pan
    jolts = np.exp(0.5 * wander(rng, (frames, 1), fps))
    return np.c_[zoom, shift + wander(rng, (frames, 2), fps * between(rng, 0.04, 0.5)) * shake * jolts]
