"""The fitted part: a small neural network for each kind of proposal, from cues to a calibrated probability."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from cropdeck._util.arrays import Floats

SCORER_FILE = Path(__file__).with_name("scorer.npz")

Cues = dict[str, Any]
"""By name, an array with a value for each proposal, or one value for all."""


class Network(NamedTuple):
    """Cues are clipped to the `limits` that the fit saw. Each layer's last row is its bias, and ReLU lies between."""

    names: list[str]
    limits: npt.NDArray[np.float32]
    layers: list[npt.NDArray[np.float32]]

    def __call__(self, matrix: npt.NDArray[np.float32]) -> Floats:
        low, high = self.limits
        values = matrix.clip(low, high)
        values -= (low + high) / 2
        values /= np.maximum(high - low, 1e-6)
        for layer in self.layers[:-1]:
            values = values @ layer[:-1]
            np.maximum(np.add(values, layer[-1], out=values), 0, out=values)
        return np.asarray(values @ self.layers[-1][:-1, 0] + self.layers[-1][-1, 0], np.float64)


class Scorer:
    def __init__(self, networks: dict[str, Network]) -> None:
        self.networks = networks

    def log_odds(self, kind: str, cues: Cues, subject: object) -> Floats:
        """Score proposals.

        `subject` has the boxes that the cues are about, and only the fit reads it, for the truth.
        """
        network = self.networks[kind]
        return network(as_matrix(cues, network.names))

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {}
        for kind, (names, limits, layers) in self.networks.items():
            arrays |= {f"{kind}.names": np.array(names), f"{kind}.limits": limits}
            arrays |= {f"{kind}.layer{number}": layer.astype(np.float16) for number, layer in enumerate(layers)}
        np.savez_compressed(path, **arrays)


def shipped_scorer() -> Scorer:
    return load_scorer(SCORER_FILE)


@cache
def load_scorer(path: Path) -> Scorer:
    with np.load(path) as saved:
        networks = {}
        for kind in {name.partition(".")[0] for name in saved}:
            layers = [saved[name].astype(np.float32) for name in sorted(saved) if name.startswith(f"{kind}.layer")]
            networks[kind] = Network(saved[f"{kind}.names"].tolist(), saved[f"{kind}.limits"], layers)
    return Scorer(networks)


def as_matrix(cues: Cues, names: list[str]) -> npt.NDArray[np.float32]:
    """A row for each proposal."""
    return np.array(np.broadcast_arrays(*(cues[name] for name in names)), np.float32).T


def probability(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-log_odds.clip(-30, 30))))
