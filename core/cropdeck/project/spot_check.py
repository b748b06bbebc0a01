"""A uniform sample of what an export would write, for a person to judge."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cropdeck._util.options import Settings, setting
from cropdeck._util.wording import some_of
from cropdeck.boxes.table import class_label
from cropdeck.errors import CropdeckError
from cropdeck.export.spot_check import Population, Result, interval
from cropdeck.plan.frames import FramePlan, plan_export
from cropdeck.plan.inputs import ExportInput
from cropdeck.plan.plan import measured_plan
from cropdeck.plan.settings import ExportSettings
from cropdeck.project.exporting import SPOT_CHECKS
from cropdeck.project.storage.store import Store
from cropdeck.project.tables import boxes_table

# The project keeps the latest result for each of this many sets of settings.
_RESULTS_KEPT = 8


@dataclass(frozen=True, kw_only=True)
class Sampling(Settings, group="Spot check"):
    count: int = setting(200, "Count", "How many samples to draw.", minimum=1)
    sample_seed: int = setting(0, "Sample seed", "Another seed draws another sample.", minimum=0)


class SpotCheck:
    """A sample of an export as it was when the sample was drawn. Later edits don't reach it.

    Attributes:
        unit: What a sample is: "crop", "clip" or "frame".
        count: How many were drawn.
        total: How many the export would write.
    """

    def __init__(self, store: Store, inputs: ExportInput, settings: ExportSettings, sampling: Sampling) -> None:
        plan = plan_export(inputs, settings)
        self._store, self._population = store, Population.of(plan)
        if plan.settings.needs_pixels:
            plan = measured_plan(inputs, settings)
        self.unit, self.total = plan.settings.unit, len(plan.samples)
        self.count = min(sampling.count, self.total)
        # Any change draws a new sample. Otherwise mending the marked ones and checking again would find nothing wrong.
        random = np.random.default_rng([sampling.sample_seed, self._population.digest])
        drawn = np.sort(random.choice(self.total, self.count, replace=False))
        rows = plan.boxes_of(drawn)
        samples = np.searchsorted(drawn, rows["sample"]) if isinstance(plan, FramePlan) else np.arange(self.count)
        labels = [class_label(one, plan.label_names) for one in rows["label"].tolist()]
        self._boxes = boxes_table(rows, plan.class_names).assign(label=labels, sample=samples)

    @cached_property
    def boxes(self) -> pd.DataFrame:
        """The columns of `project.boxes`, the `label`, and the number of the `sample`, indexed by box id.

        As in the manifest, a clip has one row, for its first box, and a frame has a row for each of its boxes.
        """
        return self._boxes.copy()

    def finish(self, wrong: int | Iterable[int] | pd.DataFrame) -> tuple[float, float, float]:
        """Save the result, for the export's report and card. It replaces any earlier one for these settings.

        Args:
            wrong: The rows of `boxes` that are wrong, or their ids. Any box of a frame marks the frame.

        Returns:
            The share that is wrong, and the low and the high end of its 95% interval.
        """
        given = wrong.index if isinstance(wrong, pd.DataFrame) else wrong
        ids = pd.Index(list(given) if isinstance(given, Iterable) else [given])
        if len(ids) and not pd.api.types.is_integer_dtype(ids):
            raise CropdeckError("Give the rows of check.boxes that are wrong, or their ids, or [] if none is.")
        if strangers := ids.difference(self._boxes.index).tolist():
            raise CropdeckError(f"The sample has no box {some_of(strangers)}. Use ids from check.boxes.index.")
        result = self.save(set(self._boxes.loc[self._boxes.index.isin(ids), "sample"]))
        return result.wrong / result.checked, result.low, result.high

    def save(self, wrong: Collection[int]) -> Result:
        """As `finish`, by the samples' numbers. It is internal."""
        low, high = interval(len(wrong), self.count, self.total)
        result = Result(
            population=self._population, total=self.total, checked=self.count, wrong=len(wrong), low=low, high=high
        )
        with self._store.step("Save the spot check", undoable=False) as step:
            earlier = self._store.document(SPOT_CHECKS, [])
            others = [one for one in earlier if one["population"]["settings"] != self._population.settings]
            step.documents[SPOT_CHECKS] = [asdict(result), *others][:_RESULTS_KEPT]
        return result

    def __repr__(self) -> str:
        return f"<cropdeck.SpotCheck of {self.count:,} in {self.total:,} {self.unit}s>"
