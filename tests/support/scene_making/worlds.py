"""One function for each kind of scene. Each takes a random generator and returns a `World`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

import cv2
import numpy as np
import pandas as pd

from support.scene_making import looks, motion
from support.scene_making.motion import between

SIZE = WIDTH, HEIGHT = 384, 216
RATES = (5, 7, 10, 12, 15, 20, 25, 30)
MOST_FRAMES = 500
SCENERY = ""  # The class of things that hide others and are not labelled.


@dataclass
class World:
    """`bodies` has a row for each thing on each frame, before the camera moves. Its `track` indexes `cast`."""

    fps: int
    bodies: pd.DataFrame
    cast: list[looks.Look]
    background: Callable[[int], np.ndarray]
    camera: np.ndarray
    seconds: np.ndarray | None = None  # When each photo was taken, unless this is a video.


def rows(track, x, y, width, height, *, near, angle=0.0, view=1, step=0, flip=False):
    """One thing's rows, by its centre. Things with a greater `near` are drawn in front."""
    columns = {"track": track, "x": x, "y": y, "width": width, "height": height, "near": near, "angle": angle}
    return pd.DataFrame({"frame": np.arange(len(x)), **columns, "view": view, "step": step, "flip": flip})


def timing(rng, in_view, rates=RATES):
    return int(rng.choice(rates)), int(np.clip(rng.uniform(1500, 3600) / in_view, 90, MOST_FRAMES))


def heading(path):
    """The direction of travel, which holds while a body rests, and the distance covered."""
    moves = np.gradient(path, axis=0)
    lengths = np.hypot(*moves.T)
    smooth = motion.lfilter([0.4], [1, -0.6], moves, axis=0) + 1e-9
    last_move = np.maximum.accumulate(np.where(lengths > 0.2 * lengths.mean(), np.arange(len(path)), 0))
    return np.arctan2(smooth[last_move, 1], smooth[last_move, 0]), lengths.cumsum()


def staged(rng, fps, frames, bodies, cast, *, pan=0.0, shake=0.0, obstacles=0, **ground):
    for _ in range(obstacles):
        width, height = (rng.uniform(4, 12), rng.uniform(90, 170)) if rng.random() < 0.5 else rng.uniform(25, 65, 2)
        x, foot = np.full(frames, rng.uniform(0.1, 0.9) * WIDTH), rng.uniform(0.7, 1) * HEIGHT
        bodies.append(rows(len(cast), x, foot - height / 2, width, height, near=foot))
        cast.append(looks.plain(rng, SCENERY, "block", looks.colour(rng, 0.2)))
    picture = looks.backdrop(rng, (WIDTH + 40 + int(3 * pan), HEIGHT + 60), **ground)
    moves = motion.camera(rng, frames, fps, pan=pan, shake=shake)
    return World(fps, pd.concat(bodies), cast, lambda _: picture, moves)


def walkers(rng, cast, fps, frames, *, tall, newcomer=None, pan=0.0, aspect=0.38, **manner):
    """The cast on sloping ground. With `newcomer`, whoever comes back into view is someone else."""
    slope, span = rng.uniform(0.1, 1.3), WIDTH + 2 * pan
    bottom = HEIGHT * rng.uniform(0.95, 1.05) + max(tall - 130, 0)
    top = min(tall / (1 + slope) + rng.uniform(0, 0.35) * HEIGHT, bottom - 15)
    area = (span / tall * (1 + slope), rng.uniform(0.6, 1.1) * WIDTH / tall)
    manner = {
        "speed": between(rng, 0.5, 1.3),
        "agility": between(rng, 0.25, 0.9),
        "erratic": between(rng, 0.05, 0.6),
        "rests": rng.uniform(0, 0.2),
        "company": rng.uniform(0, 0.5),
        "leaves": 0.8,
    } | manner
    paths, bodies = motion.roam(rng, len(cast), frames, fps, area, **manner), []
    for track, path in enumerate(paths.transpose(1, 0, 2)):
        scale, (angle, covered) = 1 / (1 + slope * path[:, 1] / area[1]), heading(path)
        across = (path[:, 0] - area[0] / 2) * tall * (scale if manner["leaves"] else 1 / (1 + slope))
        foot = bottom - (bottom - top) * path[:, 1] / area[1] * (1 + slope) * scale
        phase, sideways = covered * 1.2 + rng.random(), np.abs(np.cos(angle))
        height = tall * scale * rng.normal(1, 0.06) * (1 + 0.015 * np.sin(4 * np.pi * phase))
        width = height * aspect * rng.normal(1, 0.08) * (1 + 0.16 * sideways * np.sin(2 * np.pi * phase))
        view = np.where(sideways > 0.75, 1, np.where(np.sin(angle) > 0, 2, 0))
        pose = {"view": view, "step": (phase * looks.STEPS).astype(int) % looks.STEPS, "flip": np.cos(angle) < 0}
        body = rows(track, WIDTH / 2 + across, foot - height / 2, width, height, near=foot, **pose)
        inside = np.abs(across) < span / 2 + width / 2
        if newcomer:
            visit = np.cumsum(inside & ~np.r_[False, inside[:-1]])
            body["track"] = np.where(visit > 1, len(cast) + visit - 2, track)
            cast.extend(newcomer() for _ in range(visit.max() - 1))
        bodies.append(body[inside])
    return bodies


def street(rng, people=(5, 12), tall=(35, 120), *, pan=0.0, shake=0.0):
    number, someone = int(rng.integers(*people) * (1 + pan / 200)), partial(looks.person, rng, rng.uniform(0.1, 0.6))
    (fps, frames), cast = timing(rng, number * 0.7 / (1 + pan / 200)), [someone() for _ in range(number)]
    newcomer = someone if rng.random() < 0.75 else None
    bodies = walkers(rng, cast, fps, frames, tall=between(rng, *tall), newcomer=newcomer, pan=pan, away=0.5)
    return staged(rng, fps, frames, bodies, cast, pan=pan, shake=shake, obstacles=rng.integers(3))


def crowd(rng):
    return street(rng, (14, 34), (45, 125))


def pan(rng):
    return street(rng, pan=between(rng, 50, 220), shake=rng.uniform(0, 1))


def shake(rng):
    return street(rng, pan=rng.uniform(0, 25), shake=between(rng, 1.5, 7))


def returns(rng, pairs=0):
    cast = [looks.person(rng, rng.uniform(0.3, 0.9)) for _ in range(rng.integers(4, 11) - pairs)]
    cast += [looks.twin(rng, cast[pair % len(cast)]) for pair in range(pairs)]
    fps, frames = timing(rng, len(cast) * 0.55, RATES[: 6 if pairs else 4])
    manner = {"away": rng.uniform(1.5, 6), "leaves": rng.uniform(0.5, 0.9), "speed": rng.uniform(0.8, 1.5)}
    bodies = walkers(rng, cast, fps, frames, tall=between(rng, 50, 110), **manner)
    return staged(rng, fps, frames, bodies, cast, obstacles=rng.integers(3))


def twins(rng):
    return returns(rng, pairs=int(rng.integers(1, 4)))


def parked(rng):
    cast, cars, tall = [looks.person(rng) for _ in range(rng.integers(2, 7))], rng.integers(3, 9), between(rng, 35, 70)
    fps, frames = timing(rng, cars + len(cast) * 0.6)
    manner = {"speed": between(rng, 0.7, 2.2), "away": 1.5, "newcomer": partial(looks.person, rng)}
    bodies, row = walkers(rng, cast, fps, frames, tall=tall, **manner), rng.uniform(0.45, 0.8) * HEIGHT
    for slot in rng.permutation(9)[:cars]:
        foot, view = row + slot % 2 * rng.uniform(0, 45), int(rng.integers(3))
        height = tall * 0.75 * foot / HEIGHT * rng.uniform(0.9, 1.2)
        driven = (np.arange(frames) / fps - rng.uniform(0, frames / fps)) * rng.choice([-1, 1])
        x = (slot + 0.5) * WIDTH / 9 + (rng.random() < 0.2) * driven.clip(0) ** 2 * rng.choice([-12, 12])
        bodies.append(rows(len(cast), x, foot - height / 2, height * (1.3 + (view == 1)), height, near=foot, view=view))
        cast.append(looks.vehicle(rng))
    return staged(rng, fps, frames, bodies, cast, shake=rng.choice([0, 0.4]), obstacles=rng.integers(2))


def nested(rng):
    cast = [looks.person(rng) for _ in range(rng.integers(3, 8))]
    fps, frames = timing(rng, len(cast) * 1.5)
    bodies = walkers(rng, cast, fps, frames, tall=between(rng, 75, 150), leaves=0.4, rests=rng.uniform(0.1, 0.4))
    worn = [("helmet", "round", (235, 200, 40), -0.43, 0.5, 0.15), ("vest", "block", (240, 130, 30), -0.15, 0.75, 0.36)]
    if rng.random() < 0.3:  # Overalls have nearly the box of whoever wears them.
        worn[1] = ("overalls", "block", (50, 80, 160), 0.06, 0.8, 0.8)
    for name, shape, paint, down, wide, high in worn[: rng.integers(1, 3)]:
        for body in [body for body in bodies if len(body) and cast[body["track"].iloc[0]].shape == "person"]:
            if rng.random() < 0.85:
                place = {"y": body.y + down * body.height, "width": body.width * wide, "height": body.height * high}
                bodies.append(body.assign(track=len(cast), near=body.near + 1e-3, **place))
                cast.append(looks.plain(rng, name, shape, paint if rng.random() < 0.7 else looks.colour(rng, 1)))
    return staged(rng, fps, frames, bodies, cast, obstacles=rng.integers(2))


def teams(rng, players=(10, 23), balls=(0, 2), rates=RATES):
    kits, number, pan = [looks.person(rng, 1) for _ in range(3)], rng.integers(*players), rng.choice([0, 60, 130])
    cast = [looks.twin(rng, kits[player % 2 if player else 2], 3) for player in range(number)]
    for look in cast:
        look.colours[2:4] = looks.person(rng).colours[2:4]
    fps, frames = timing(rng, number * 0.8 + 1, rates)
    manner = {"speed": between(rng, 0.9, 2.4), "erratic": rng.uniform(0.3, 0.8), "company": 0.5, "leaves": 0}
    bodies = walkers(rng, cast, fps, frames, tall=between(rng, 28, 70), pan=pan, **manner)
    for _ in range(rng.integers(*balls)):
        (x, y), side = motion.bounce(rng, frames, fps, np.array(SIZE), between(rng, 60, 260)).T, between(rng, 6, 14)
        bodies.append(rows(len(cast), x, y, side, side, near=y + 30, view=np.arange(frames) % looks.VIEWS))
        cast.append(looks.plain(rng, "ball", "round", (235, 235, 225) if rng.random() < 0.6 else looks.colour(rng, 1)))
    ground = (70, 120, 60) if rng.random() < 0.7 else (175, 135, 90)
    return staged(rng, fps, frames, bodies, cast, pan=pan, ground=ground, clutter=6, rough=6)


def fast_small(rng):
    return teams(rng, players=(2, 6), balls=(1, 5), rates=RATES[2:])


def arena(rng):
    number = round(between(rng, 2, 15))
    (fps, frames), long, thin = timing(rng, number), between(rng, 18, 90 / number**0.35), rng.uniform(0.25, 0.55)
    manner = {"speed": between(rng, 0.4, 5), "agility": between(rng, 0.06, 0.3), "erratic": rng.uniform(0.3, 1.2)}
    manner |= {"rests": rng.uniform(0.05, 0.7), "company": rng.uniform(0, 0.9), "room": rng.uniform(0.2, 0.8)}
    area = (np.array([WIDTH * rng.uniform(0.6, 1), HEIGHT]) - long) / long
    grey, floor = (rng.uniform(40, 90), rng.uniform(150, 220))[:: rng.choice([1, 1, -1])]
    model, bodies = looks.plain(rng, "animal", "insect", [grey] * 3), []
    for track, path in enumerate(motion.roam(rng, number, frames, fps, area, **manner).transpose(1, 0, 2)):
        (angle, covered), (x, y) = heading(path), ((path - area / 2) * long + np.array(SIZE) / 2).T
        length, step = long * rng.normal(1, 0.05), (covered * 9).astype(int) % looks.STEPS
        bodies.append(rows(track, x, y, length, length * thin, near=y, angle=angle, step=step))
    cast = [looks.twin(rng, model) for _ in range(number)]
    return staged(rng, fps, frames, bodies, cast, ground=[floor] * 3, clutter=0, rough=4)


def traffic(rng):
    lanes, long, slope = rng.integers(2, 6), between(rng, 45, 95), rng.uniform(0.3, 2)
    (fps, frames), along, paints = timing(rng, lanes * 2.2), rng.random() < 0.6, rng.integers(3, 7)
    manner = {"speed": between(rng, 1, 3.5), "headway": between(rng, 0.6, 2.5), "stops": rng.random() < 0.65}
    length, slant, bodies, cast = rng.uniform(7, 12) if along else WIDTH / long * 1.7, rng.uniform(-0.4, 0.4), [], []
    for lane in range(lanes):
        back = lane >= lanes / 2
        for distance in motion.queue(rng, frames, fps, length, **manner).T:
            share = 1 - distance / length if back else distance / length
            if not (on_road := (share > -0.1) & (share < 1.1)).any():
                continue
            share, big = share.clip(-0.1, 1.1), rng.random() < 0.15
            if along:
                scale = 1 / (1 + slope * share)
                foot = HEIGHT * (1.15 - 1.1 * share * (1 + slope) * scale)
                x = WIDTH / 2 + (lane - lanes / 2 + 0.5) * long * 0.8 * scale + slant * (foot - HEIGHT / 2)
            else:
                scale, x = 1 / (1 + slope * lane / 8), WIDTH * (1.2 * share - 0.1)
                foot = HEIGHT * 0.85 - lane * long * 0.33 * scale + slant * (x - WIDTH / 2) / 2
            width = long * scale * rng.uniform(0.88, 1.05) * (0.68 if along else 0.9)
            height = width * (0.85 if along else 0.42) * (1.5 if big else rng.uniform(0.9, 1.1))
            pose = {"view": (0 if back else 2) if along else 1, "flip": back}
            bodies.append(rows(len(cast), x, foot - height / 2, width, height, near=foot, **pose)[on_road])
            cast.append(looks.vehicle(rng, paints, "van" if big else "car"))
    return staged(rng, fps, frames, bodies, cast, shake=rng.choice([0, 0.5]), obstacles=rng.integers(2), clutter=15)


def drive(rng):
    """A camera on a car or carried along a street, whose distances are in metres."""
    on_foot, (fps, frames) = rng.random() < 0.4, timing(rng, 8)
    speed, wall, sight = (rng.uniform(0.8, 1.8), 6, 17) if on_foot else (rng.uniform(4, 12), 10, 42)
    focal, horizon, eye, time = rng.uniform(260, 400), HEIGHT * 0.45, rng.uniform(1.1, 1.7), np.arange(frames) / fps
    gone, bodies, cast = np.cumsum(speed * (1 + 0.5 * motion.sway(rng, frames, fps, 12)).clip(0)) / fps, [], []
    reach = gone[-1] + sight + (1.3 * time[-1] if on_foot else 0)
    for start in rng.uniform(3, reach, int(reach / sight * rng.uniform(7, 14))):
        side = rng.choice([-1, 1])
        if on_foot or rng.random() < 0.3:
            look, wide, high, ahead = looks.person(rng), 0.65, rng.normal(1.72, 0.09), side * rng.uniform(0.6, 1.5)
            across = rng.choice([-1, 1]) * rng.uniform(0.6 if on_foot else 4, wall - 1) + rng.normal(0, 0.15) * time
        else:
            lane, ahead = [(side * 5.5, 0), (side * 5.5, 0), (-2.8, -speed), (2.6, speed)][rng.integers(4)]
            look, wide, high, ahead = looks.vehicle(rng), 2.0, rng.normal(1.5, 0.1), ahead * rng.uniform(0.7, 1.2)
            across, start = lane + rng.normal(0, 0.3) + 0 * time, start * (1.8 if ahead < 0 else 1)
        depth = start + ahead * time - gone
        scale = focal / depth.clip(1)
        width = (wide + (look.shape == "vehicle") * 3 * np.abs(across) / depth.clip(4)) * scale
        pose = {"view": 0 if ahead < 0 else 2, "step": (time * 6 + start).astype(int) % looks.STEPS}
        place = (WIDTH / 2 + across * scale, horizon + (eye - high / 2) * scale, width, high * scale)
        bodies.append(rows(len(cast), *place, near=-depth, **pose)[(depth > 2.2) & (depth < sight)])
        cast.append(look)
    across, down = np.meshgrid(np.arange(-260, 260) + 0.5, np.arange(-20, HEIGHT + 20) - horizon + 0.25)
    depth = np.minimum(focal * wall / np.abs(across), np.where(down > 0, focal * eye / np.abs(down), 150)).clip(0, 150)
    around = ((across + np.sign(across) * (focal * eye / depth - down)) * depth / focal * 14).astype(np.float32)
    texture, along = looks.backdrop(rng, (512, 512)), (depth * 14).astype(np.float32)

    def background(frame):
        return cv2.remap(texture, around, along + np.float32(gone[frame] * 14), cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)

    moves = motion.camera(rng, frames, fps, pan=rng.uniform(3, 40), shake=rng.uniform(0.3, 2.5 if on_foot else 1))
    moves[:, 0] = 1
    return World(fps, pd.concat(bodies), cast, background, moves)


def cuts(rng):
    """Shots of one cast in a few places. Close shots put different people at about the same spot."""
    fps, cast, close = (
        int(rng.choice(RATES)),
        [looks.person(rng, 0.6) for _ in range(rng.integers(5, 16))],
        rng.random(),
    )
    places, shots, start = [looks.backdrop(rng, (WIDTH + 120, HEIGHT + 60)) for _ in range(4)], [], 0
    bodies, pictures = [], []
    for shot in count():
        frames, is_close = int(np.clip(fps * between(rng, 1, 6), 8, 90)), rng.random() < close * 0.7
        chosen = rng.permutation(len(cast))[: rng.integers(1, 3) if is_close else rng.integers(3, 10)]
        manner = {"tall": rng.uniform(190, 240), "speed": 0.08} if is_close else {"tall": between(rng, 45, 120)}
        for slot, body in enumerate(walkers(rng, list(chosen), fps, frames, leaves=0, **manner)):
            if is_close:
                body = body.assign(x=body.x - body.x.mean() + WIDTH * (slot + 1) / (len(chosen) + 1) + rng.normal(0, 9))
            bodies.append(body.assign(track=chosen[slot], frame=body.frame + start))
        shots.append(motion.camera(rng, frames, fps, pan=rng.choice([0, 25])))
        pictures += [places[shot % len(places)]] * frames
        if (start := start + frames) > 380:
            break
    return World(fps, pd.concat(bodies), cast, pictures.__getitem__, np.vstack(shots))


def bursts(rng):
    """Each burst shows other animals on the same path, minutes or hours after the last."""
    length, pause, bodies, cast, seconds = rng.integers(3, 9), rng.choice([1, 1, 2]), [], [], []
    for _ in range(160 // length):
        species = rng.choice(list(looks.COATS))
        herd = [looks.beast(rng, species) for _ in range(1 if species == "fox" else rng.integers(1, 5))]
        manner = {"tall": between(rng, 40, 70) * (1.4 if species == "deer" else 1), "speed": between(rng, 0.1, 1)}
        for body in walkers(rng, herd, 4, length * 4 * pause, aspect=1.4, leaves=0, room=1.0, **manner):
            body = body[body.frame % (4 * pause) == 0]
            bodies.append(body.assign(track=body.track + len(cast), frame=body.frame // (4 * pause) + len(seconds)))
        cast += herd
        seconds += list((seconds[-1] if seconds else 0) + int(between(rng, 90, 30_000)) + np.arange(length) * pause)
    world = staged(rng, 1, len(seconds), bodies, cast, obstacles=rng.integers(2), ground=(85, 100, 65), rough=20)
    return replace(world, seconds=np.array(seconds))
