"""A uniform sample of what an export would write, for a person to judge."""

from collections.abc import Iterable, Set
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
from cropdeck.project.saved.spot_checks import save_spot_check, slots_of
from cropdeck.project.storage.store import Store
from cropdeck.project.tables import boxes_table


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

    Beside these, only `boxes`, `samples` and `finish` are public. `crops` and `windows` are the plan's drawn rows,
    and `grey` has its `grey` by video.
    """

    def __init__(self, store: Store, inputs: ExportInput, settings: ExportSettings, sampling: Sampling) -> None:
        plan = plan_export(inputs, settings)
        self._store, self.population, self.slots = store, Population.of(plan), slots_of(store)
        if plan.settings.needs_pixels:
            plan = measured_plan(inputs, settings)
        self.settings, self.unit, self.total = plan.settings, plan.settings.unit, len(plan.samples)
        self.count = min(sampling.count, self.total)
        # Any change draws a new sample. Otherwise mending the marked ones and checking again would find nothing wrong.
        random = np.random.default_rng([sampling.sample_seed, self.population.digest])
        drawn = np.sort(random.choice(self.total, self.count, replace=False))
        self.crops, self.windows = plan.crops.iloc[plan.crop_rows(drawn)], plan.windows[plan.crop_rows(drawn)]
        self.grey = {video: plan.grey(video) for video in self.crops["video"].unique().tolist()}
        rows = plan.boxes_of(drawn)
        samples = np.searchsorted(drawn, rows["sample"]) if isinstance(plan, FramePlan) else np.arange(self.count)
        labels = [class_label(one, plan.label_names) for one in rows["label"].tolist()]
        self._boxes = boxes_table(rows, plan.class_names).assign(label=labels, sample=samples)
        # By the number of each sample that is marked wrong, the project's revision when it was marked.
        self.marked: dict[int, int] = {}

    @cached_property
    def boxes(self) -> pd.DataFrame:
        """The columns of `project.boxes`, the `label`, and the number of the `sample`, indexed by box id.

        As in the manifest, a clip has one row, for its first box, and a frame has a row for each of its boxes.
        """
        return self._boxes.copy()

    @property
    def samples(self) -> pd.DataFrame:
        """Each sample's `video` and first `frame`, by its number. An empty frame is here, and not in `boxes`."""
        firsts = self.crops[["video", "frame"]].iloc[:: self.settings.clip_length or 1]
        return firsts.astype(np.int64).set_axis(pd.RangeIndex(self.count, name="sample"))

    def finish(
        self, wrong: int | Iterable[int] | pd.DataFrame, samples: Iterable[int] = ()
    ) -> tuple[float, float, float]:
        """Save the result, for the export's report and card. It replaces any earlier one for these settings.

        Args:
            wrong: The rows of `boxes` that are wrong, or their ids. Any box of a frame marks the frame. Judge them as
                they were drawn, even if you have mended them since.
            samples: The numbers of further wrong samples, such as empty frames that show an object.

        Returns:
            The share that is wrong, and the low and the high end of its 95% interval.
        """
        given = wrong.index if isinstance(wrong, pd.DataFrame) else wrong
        ids = pd.Index(list(given) if isinstance(given, Iterable) else [given])
        if len(ids) and not pd.api.types.is_integer_dtype(ids):
            raise CropdeckError("Give the rows of check.boxes that are wrong, or their ids, or [] if none is.")
        if strangers := ids.difference(self._boxes.index).tolist():
            raise CropdeckError(f"The sample has no box {some_of(strangers)}. Use ids from check.boxes.index.")
        if strangers := list((numbers := set(samples)) - set(range(self.count))):
            raise CropdeckError(f"There is no sample {some_of(strangers)}. Use numbers from check.samples.index.")
        self.mark(numbers.union(self._boxes["sample"][self._boxes.index.isin(ids)]))
        result = self.save()
        return result.wrong / result.checked, result.low, result.high

    def mark(self, wrong: Set[int]) -> None:
        """Say which samples are wrong, by their numbers. One that was marked and then edited must stay marked."""
        with self._store.reading():
            if any(self._is_edited(one) for one in self.marked.keys() - wrong):
                raise CropdeckError(
                    f"A {self.unit} that was marked and then edited stays marked, since it stands for others that were "
                    "not drawn. To measure the dataset as it is now, make a new spot check."
                )
            self.marked = {one: self.marked.get(one, self._store.revision) for one in wrong}

    def save(self, unseen: Set[int] = frozenset()) -> Result:
        """Save the result of the marks. The samples that could not be shown count neither as right nor as wrong."""
        wrong, checked = len(self.marked.keys() - unseen), self.count - len(unseen)
        if not checked:
            raise CropdeckError(f"No {self.unit} could be shown, so nothing was checked. Check that the video plays.")
        low, high = interval(wrong, checked, self.total)
        result = Result(population=self.population, total=self.total, checked=checked, wrong=wrong, low=low, high=high)
        save_spot_check(self._store, asdict(result), self.slots)
        return result

    def _is_edited(self, sample: int) -> bool:
        length, columns = self.settings.clip_length or 1, self._store.columns
        rows = self.crops.iloc[sample * length : (sample + 1) * length]
        ids = rows.index.to_numpy()
        if self.unit == "frame":
            ids = columns.find(video=rows["video"].item(), frame=rows["frame"].item())
        return bool((columns["revision"][ids] > self.marked[sample]).any())

    def __repr__(self) -> str:
        return f"<cropdeck.SpotCheck of {self.count:,} in {self.total:,} {self.unit}s>"
