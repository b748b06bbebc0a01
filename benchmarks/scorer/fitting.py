"""Collect examples from runs, and fit the networks to them."""

import re
import warnings

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from cropdeck.repair.scorer import Network
from support.scene_scores import data_set

from .examples import Recorder

NOT_CUES = ["answer", "weight", "chance", "count", "scene"]
HIDDEN = {
    "link_alone": (24, 8),
    "link": (32, 8),
    "join_alone": (48, 16),
    "join": (48, 16),
    "switch": (40, 12),
    "reject": (32, 8),
    "fill": (16,),
    "return": (16,),
}
SCENE_FACTS = ["period", "separation", "jitter", "peak", "turnover", "closed", "at_edge", "has_confidence"]
SCENE_FACTS += ["known_pairs", "tracks"]
ALPHA = {"link": 0.1, "link_alone": 0.1, "switch": 0.05}
MEMBERS = {"join": 3, "switch": 3, "reject": 3, "return": 3}
MOST_EXAMPLES, UPDATES, BATCH = 100_000, 3000, 256


def collect(scene, networks, seed):
    """By kind, the examples from all of a scene's runs."""
    found = {}
    for run in scene.runs(seed):
        run.plan(recorder := Recorder(networks, run, seed))
        run.ask(recorder)
        for kind, table in recorder.tables().items():
            found.setdefault(kind, []).append(table)
    return {kind: pd.concat(tables, ignore_index=True).assign(scene=scene.name) for kind, tables in found.items()}


def fit(kind, table, real):
    """The mean of several networks, as one. Each alone has quirks that show on footage which it has not seen."""
    members = [_fit_one(kind, table, real, seed) for seed in range(MEMBERS.get(kind, 1))]
    first, *middle, last = zip(*(one.layers for one in members), strict=True)
    middle = [np.vstack([block_diag(*(w[:-1] for w in layer)), np.hstack([w[-1] for w in layer])]) for layer in middle]
    last = np.vstack([*(w[:-1] for w in last), sum(w[-1] for w in last)]) / len(members)
    return members[0]._replace(layers=[np.hstack(first), *middle, last])


def _fit_one(kind, table, real, seed):
    """Large data sets count for less than their size, and the `real` ones together as much as the generated ones."""
    is_real = table["scene"].isin(real)
    totals = table["weight"].groupby(table["scene"].replace({name: data_set(name) for name in real})).transform("sum")
    weight = table["weight"] / np.sqrt(totals)
    weight = (weight / weight.groupby(is_real).transform("sum")).to_numpy()
    # Plain cases carry large weights, which would make the gradients noisy, so they are repeated in place of that.
    random, names = np.random.default_rng(seed), [name for name in table if name not in NOT_CUES]
    if kind.endswith("_alone"):
        names = [name for name in names if name not in SCENE_FACTS]
    if kind == "fill":  # Whether a line stays on the object is a matter of motion alone.
        names = [name for name in names if not re.search("likeness|evidence|surprise|weight|_id|given|cut", name)]
        names = [name for name in names if name not in SCENE_FACTS]
    share = np.sqrt(weight) / np.sqrt(weight).sum()
    rows = random.choice(len(table), min(2 * len(table), MOST_EXAMPLES), p=share)
    matrix, weight = table[names].to_numpy(np.float32)[rows], weight[rows] / share[rows]
    # Each scene is one video, so some examples stand for pairs from two, which have no route.
    matrix[np.ix_(random.random(len(matrix)) < 0.25, np.char.startswith(names, "route_"))] = 0
    limits = np.quantile(table[names].to_numpy(np.float32)[::5], [0.0005, 0.9995], axis=0).astype(np.float32)
    limits[0, np.char.startswith(names, "route_")] = limits[0, np.char.startswith(names, "route_")].clip(max=0)
    values = (matrix.clip(*limits) - limits.mean(axis=0)) / np.maximum(limits[1] - limits[0], 1e-6)
    # Without noise, the facts of a whole scene would let the network learn each scene by heart.
    values += random.normal(0, 0.08, values.shape).astype(np.float32) * np.isin(names, SCENE_FACTS)
    model = MLPClassifier(HIDDEN[kind], batch_size=BATCH, alpha=ALPHA.get(kind, 0.3), random_state=seed)
    epochs = max(UPDATES * BATCH // len(rows), 3)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for rate, part in ((0.01, 0.5), (0.003, 0.3), (0.0005, 0.2)):
            model.set_params(learning_rate_init=rate, max_iter=max(min(int(epochs * part), 30), 1), warm_start=True)
            model.set_params(n_iter_no_change=1000)
            model.fit(4 * values, table["answer"].to_numpy()[rows], sample_weight=weight / weight.mean())
    layers = [np.vstack(one).astype(np.float32) for one in zip(model.coefs_, model.intercepts_, strict=True)]
    layers[0][:-1] *= 4
    return Network(names, limits, layers)
