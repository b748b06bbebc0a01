"""What things look like: sprites of several parts and poses, and the backgrounds behind them."""

from dataclasses import dataclass, field

import cv2
import numpy as np

SIDE = 48
STEPS = 6
VIEWS = 3  # From the front, the side and the back.
SKINS = np.array([(224, 180, 150), (190, 140, 105), (120, 80, 60)])
PAINTS = np.array([(225, 225, 225), (30, 30, 34), (150, 153, 158), (90, 93, 100), (160, 35, 35), (40, 60, 130)])
COATS = {"fox": (170, 100, 50), "deer": (140, 112, 80), "boar": (75, 65, 58)}


def colour(rng, vivid=0.5):
    """Most clothes are dark or dull."""
    if rng.random() < vivid:
        return rng.uniform(20, 235, 3)
    return rng.choice([30, 45, 70, 110, 190]) + rng.normal(0, 9, 3)


def mottle(rng, width, height, grains):
    """Blotches of each size in `grains`, of about unit spread."""
    layers = (rng.normal(size=(height // grain + 2, width // grain + 2)).astype(np.float32) for grain in grains)
    return (
        sum(cv2.resize(layer, (width, height), interpolation=cv2.INTER_CUBIC) for layer in layers) / len(grains) ** 0.5
    )


@dataclass
class Look:
    """`colours` are those of the main part, the second part, the skin or glass, the hair or trim, and a marking."""

    class_name: str
    shape: str
    colours: np.ndarray
    pattern: int
    seed: int
    _sprites: dict = field(default_factory=dict)

    def sprite(self, view, step):
        """The pixels and, as a fourth channel, the outline."""
        key = (view, step if self.shape in ("person", "beast", "insect") else 0)
        if key not in self._sprites:
            self._sprites[key] = self._draw(*key)
        return self._sprites[key]

    def _draw(self, view, step):
        image, swing = np.zeros((SIDE, SIDE, 4), np.uint8), np.sin(2 * np.pi * step / STEPS)
        main, second, skin, trim, mark = ((*map(float, each.clip(0, 255)), 255.0) for each in self.colours)

        def patch(paint, *points):
            cv2.fillPoly(image, [(np.reshape(points, (-1, 2)) * SIDE).astype(np.int32)], paint)

        def block(paint, x1, y1, x2, y2):
            patch(paint, x1, y1, x2, y1, x2, y2, x1, y2)

        def oval(paint, *place):
            x, y, across, down = (int(value * SIDE) for value in place)
            cv2.ellipse(image, (x, y), (across, down), 0, 0, 360, paint, -1)

        match self.shape:
            case "person":
                half, stride = (0.22, 0.3 * swing) if view == 1 else (0.32, 0.06 * swing)
                for side in (-1, 1):
                    hip, foot = 0.5 + side * half / 2, 0.5 + side * (half / 2 + stride)
                    patch(second, hip - 0.15, 0.5, hip + 0.15, 0.5, foot + 0.1, 0.96, foot - 0.1, 0.96)
                    block(trim, foot - 0.1, 0.95, foot + 0.14, 1)
                    arm, hand = 0.5 + side * half, 0.5 + side * (half + 0.08 - stride / 2)
                    patch(main, arm - 0.08, 0.19, arm + 0.08, 0.19, hand + 0.07, 0.5, hand - 0.07, 0.5)
                    oval(skin, hand, 0.52, 0.07, 0.03)
                block(main, 0.5 - half, 0.16, 0.5 + half, 0.54)
                if self.pattern == 1 and view == 0:  # An open jacket.
                    block(mark, 0.4, 0.17, 0.6, 0.52)
                if self.pattern == 2 and view:  # A rucksack.
                    block(mark, *((0.08, 0.2, 0.35, 0.45) if view == 1 else (0.28, 0.2, 0.72, 0.45)))
                if self.pattern == 3:
                    block(mark, 0.5 - half, 0.29, 0.5 + half, 0.35)
                oval(trim, 0.5, 0.08, 0.18, 0.09)
                if view < 2:
                    oval(skin, 0.5 + 0.07 * view, 0.11, 0.14, 0.06)
            case "vehicle":
                roof = (0.3, 0.7) if self.pattern < 3 else (0.04, 0.8)
                left, right = roof if view == 1 else (0.17, 0.83)
                patch(main, 0, 0.85, 0, 0.42, left - 0.12, 0.38, left, 0, right, 0, right + 0.14, 0.4, 1, 0.5, 1, 0.85)
                patch(skin, left - 0.05, 0.38, left + 0.03, 0.1, right - 0.03, 0.1, right + 0.07, 0.38)
                for x in (0.2, 0.8):
                    oval(trim, x, 0.85, 0.1, 0.15)
                    if view != 1:
                        oval(mark if view else (240, 240, 220, 255), x, 0.55, 0.09, 0.05)
                block(*((main, 0.48, 0.05, 0.52, 0.4) if view == 1 else (second, 0.38, 0.66, 0.62, 0.76)))
            case "beast":
                for x, side in ((0.2, 1), (0.28, -1), (0.6, -1), (0.68, 1)):
                    foot = x + 0.08 * side * swing
                    patch(second, x - 0.05, 0.5, x + 0.05, 0.5, foot + 0.02, 1, foot - 0.02, 1)
                oval(main, 0.44, 0.42, 0.36, 0.22)
                oval(mark, 0.08, 0.4, 0.08, 0.08)
                oval(main, 0.84, 0.16 + 0.22 * view, 0.16, 0.15)
            case "insect":
                for x in (0.4, 0.6, 0.75):
                    patch(second, x + 0.1 * swing, 0, x + 0.03, 0.5, x - 0.1 * swing, 1, x - 0.03, 0.5)
                patch(mark, 0.6, 0.5, 0, 0.3 + 0.2 * swing * self.pattern / 4, 0, 0.7 + 0.2 * swing * self.pattern / 4)
                oval(main, 0.55, 0.5, 0.3, 0.3)
                oval(trim, 0.87, 0.5, 0.12, 0.24)
            case "round":
                oval(main, 0.5, 0.5, 0.5, 0.5)
                oval(second, 0.3 + 0.2 * view, 0.65, 0.16, 0.14)
            case "block":
                block(main, 0, 0, 1, 1)
                block(second, 0.2, 0.15, 0.8, 0.3)
        rng = np.random.default_rng([self.seed, view])
        shade = 1 + 0.1 * mottle(rng, SIDE, SIDE, (4, 14)) + np.linspace(0.12, -0.12, SIDE, dtype=np.float32)
        image[..., :3] = (image[..., :3] * shade[..., None]).clip(0, 255)
        return image


def dressed(rng, class_name, shape, *colours):
    return Look(class_name, shape, np.array(colours, float), int(rng.integers(5)), int(rng.integers(2**31)))


def person(rng, vivid=0.4):
    hair = rng.choice([25, 45, 110]) * np.array([1.15, 1, 0.8])
    return dressed(rng, "person", "person", colour(rng, vivid), colour(rng, 0.12), rng.choice(SKINS), hair, colour(rng))


def vehicle(rng, paints=6, class_name="car"):
    paint = PAINTS[rng.integers(paints)] + rng.normal(0, 5, 3)
    return dressed(rng, class_name, "vehicle", paint, (210, 210, 190), (55, 68, 80), (20, 20, 20), (170, 30, 30))


def beast(rng, species):
    coat = np.array(COATS[species]) * rng.uniform(0.85, 1.15)
    return dressed(rng, species, "beast", coat, coat * 0.6, coat, coat, coat * 1.4)


def plain(rng, class_name, shape, paint):
    paint = np.array(paint, float)
    return dressed(rng, class_name, shape, paint, paint * 0.65, paint, paint * 0.75, paint * 0.7 + 45)


def twin(rng, look, spread=2.0):
    """Another of the same make, which differs only by `spread` grey levels and by its creases."""
    colours = look.colours + rng.normal(0, spread, (len(look.colours), 1))
    return Look(look.class_name, look.shape, colours, look.pattern, int(rng.integers(2**31)))


def backdrop(rng, size, *, ground=None, clutter=40, rough=12):
    """Mottled ground with patches, lines and things on it."""
    width, height = size
    ground = rng.uniform(70, 160) + rng.normal(0, 10, 3) if ground is None else np.array(ground, float)
    image = np.full((height, width, 3), ground.clip(0, 255), np.uint8)
    for _ in range(int(clutter * width * height / 80_000)):
        corner, extent = rng.random(2) * size, np.exp(rng.uniform(1.2, 4.2, 2))
        paint = (ground + (colour(rng, 0.3) - ground) * rng.uniform(0.2, 0.9)).tolist()
        start, end = corner.astype(int).tolist(), (corner + extent * rng.choice([-1, 1], 2)).astype(int).tolist()
        if rng.random() < 0.35:
            cv2.line(image, start, end, paint, int(rng.integers(1, 4)))
        else:
            cv2.rectangle(image, start, end, paint, -1)
    return (image + rough * mottle(rng, width, height, (3, 11, 60))[..., None]).clip(0, 255).astype(np.uint8)
