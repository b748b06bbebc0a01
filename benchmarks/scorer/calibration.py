"""How often proposals are right, against the probability that a fit which has not seen their scene gives them."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression

from cropdeck.repair.scorer import Scorer, probability
from support.scene_scores import data_set

KINDS = ["link", "join", "switch", "reject", "fill", "return"]
# Joins and switches are about as sure as they should be, and only one real scene has many returns to temper by.
TEMPERED = ["reject", "fill"]
BANDS = [0, 0.05, 0.2, 0.4, 0.6, 0.75, 0.85, 0.95, 1]
FEWEST_DRAWN = 20


def held_out(examples, scorers):
    """The real scenes' proposals, with the log odds from `scorers`, which has the fit for each that has not seen it."""
    tables = []
    for kind in KINDS:
        for scene, table in examples[kind][examples[kind]["scene"].isin(scorers)].groupby("scene"):
            network = scorers[scene].networks[kind]
            odds = network(table[network.names].to_numpy(np.float32))
            tables.append(table[["answer", "count"]].assign(kind=kind, data_set=data_set(scene), odds=odds))
    return pd.concat(tables, ignore_index=True)


def tempered(scorer, proposals):
    """A network is too sure on footage that is new to it. This scales its log odds to fit these `held_out` ones."""
    networks = dict(scorer.networks)
    for kind in TEMPERED:
        table = proposals[proposals["kind"] == kind]
        weight = table["count"] / np.sqrt(table.groupby("data_set")["count"].transform("sum"))
        line = LogisticRegression().fit(table[["odds"]], table["answer"], weight / weight.mean())
        *hidden, last = networks[kind].layers
        last = last * line.coef_.item()
        last[-1] += line.intercept_.item()
        networks[kind] = networks[kind]._replace(layers=[*hidden, last])
    return Scorer(networks)


def report(proposals, picture):
    """Print the table and draw the curves, from `held_out` proposals."""
    given, count = probability(proposals["odds"].to_numpy()), proposals["count"]
    columns = {"count": count, "given": given * count, "right": proposals["answer"] * count}
    proposals = pd.DataFrame({"kind": proposals["kind"], "band": pd.cut(given, BANDS), **columns})
    bands = pd.concat([proposals, proposals.assign(kind="all")]).groupby(["kind", "band"], observed=True).sum()
    bands[["given", "right"]] = bands[["given", "right"]].div(bands["count"], axis=0)
    print(bands.round({"count": 0, "given": 3, "right": 3}).to_string())

    figure = Figure(figsize=(4.6, 4.4), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "Probability given", "ylabel": "Share that was right"})
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    for kind in KINDS:
        curve = bands.loc[kind].query(f"count >= {FEWEST_DRAWN}")
        axes.plot(curve["given"], curve["right"], marker=".", label=kind)
    axes.legend()
    figure.savefig(picture, dpi=100)
