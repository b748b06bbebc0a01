"""How often proposals are right, against the probability that a fit which has not seen their scene gives them."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cropdeck.repair.scorer import probability

KINDS = ["link", "join", "switch", "reject", "fill", "return"]
BANDS = [0, 0.05, 0.2, 0.4, 0.6, 0.75, 0.85, 0.95, 1]
FEWEST_DRAWN = 20


def report(examples, scorers, picture):
    """Print the table and draw the curves. `scorers` has the fit for each real scene."""
    tables = []
    for kind in KINDS:
        for scene, table in examples[kind][examples[kind]["scene"].isin(scorers)].groupby("scene"):
            network = scorers[scene].networks[kind]
            given, count = probability(network(table[network.names].to_numpy(np.float32))), table["count"]
            columns = {"count": count, "given": given * count, "right": table["answer"] * count}
            tables.append(pd.DataFrame({"kind": kind, "band": pd.cut(given, BANDS), **columns}))
    proposals = pd.concat(tables)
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
