"""The result of a spot check, and whether it still describes what an export holds."""

import base64
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.notices import Notice, info, warning
from cropdeck._util.options import Plain
from cropdeck._util.wording import counted, some_of
from cropdeck.boxes.table import XYXY, ClassNames, class_label
from cropdeck.engine.settings import EngineSettings
from cropdeck.plan.candidates import rows_by_video
from cropdeck.plan.frames import FramePlan
from cropdeck.plan.labels import IDENTITY
from cropdeck.plan.plan import Plan
from cropdeck.plan.settings import ExportSettings
from cropdeck.plan.splits.settings import SplitSettings

FRESH, STALE, OTHER_SETTINGS = "spot_check", "spot_check_stale", "spot_check_other_settings"
# A result is stale once more than this share of the dataset has changed.
MAX_CHANGE = 0.1
# A sketch of this many hashes measures a change of 10% to within about 2%.
_SKETCH_SIZE = 1024
# These decide where and how a sample is stored, and not what it shows.
_STORAGE = {*EngineSettings.options(), *SplitSettings.options(), "format", "quality", "clip_format", "shard_size"}


@dataclass(frozen=True, kw_only=True)
class Population:
    """The samples that a check was drawn from, in a few kilobytes. It is taken before the pixel rules, as a preview is.

    A sample's hash covers its video, frames, boxes and labels. `digest` is the sum of all the hashes. `sketch` has the
    low halves of the smallest ones, which are a uniform sample, in Base64.
    """

    settings: dict[str, Plain]
    size: int
    digest: int
    sketch: str

    @classmethod
    def of(cls, plan: Plan) -> Self:
        hashes = _hashes(plan)
        sketch = base64.b64encode(np.sort(hashes)[:_SKETCH_SIZE].astype("<u4").tobytes()).decode()
        settings = content_settings(plan.settings, plan.class_names)
        return cls(settings=settings, size=len(hashes), digest=int(hashes.sum()), sketch=sketch)

    def change(self, plan: Plan) -> float:
        """The share of the plan's samples that were not there then, or of those then that are gone, if that is more."""
        hashes = _hashes(plan)
        if int(hashes.sum()) == self.digest:
            return 0
        sketch = np.frombuffer(base64.b64decode(self.sketch), "<u4")
        common = min(self.size * float(np.isin(sketch, hashes.astype(np.uint32)).mean()), len(hashes))
        larger = max(self.size, len(hashes))
        return max(larger - common, 1) / larger


@dataclass(frozen=True, kw_only=True)
class Result:
    """Of `checked` samples, drawn from `total`, a person found `wrong`. `low` and `high` are the 95% interval."""

    population: Population
    total: int
    checked: int
    wrong: int
    low: float
    high: float

    @classmethod
    def restored(cls, saved: Mapping[str, Any]) -> Self:
        return cls(**{**saved, "population": Population(**saved["population"])})

    def in_words(self, unit: str) -> str:
        share = _percent(self.wrong / self.checked)
        if self.checked == self.total:
            return f"{share} wrong ({self.wrong:,} of {counted(self.total, unit)}, all checked)."
        return (
            f"{share} wrong ({self.wrong:,} of {counted(self.checked, unit)}, drawn at random from {self.total:,}). "
            f"The 95% interval is {_percent(self.low)} to {_percent(self.high)}."
        )


def interval(wrong: int, checked: int, total: int) -> tuple[float, float]:
    """Wilson's 95% interval, cut to what the unchecked samples leave possible. So it is exact if there are none."""
    from scipy.stats import binomtest

    low, high = binomtest(wrong, checked).proportion_ci(0.95, method="wilson")
    return max(float(low), wrong / total), min(float(high), (wrong + total - checked) / total)


def content_settings(settings: ExportSettings, class_names: ClassNames) -> dict[str, Plain]:
    """The settings that decide which samples there are, and what they show."""
    values = settings.resolved().decisive() | {"classes": settings.classes_text(class_names)}
    if settings.unit == "frame":  # Both layouts hold the same frames.
        values["layout"] = "yolo"
    defaults = ExportSettings().plain()
    return {name: value for name, value in values.items() if name not in _STORAGE and value != defaults[name]}


def standing(saved: Iterable[Mapping[str, Any]], plan: Plan) -> Notice | None:
    """What the saved results, latest first, say of a plan that is before its pixel rules. None if there are none."""
    results, settings = [Result.restored(one) for one in saved], content_settings(plan.settings, plan.class_names)
    if not results:
        return None
    result = next((one for one in results if one.population.settings == settings), None)
    if result is None:
        names = dict(results[0].population.settings.items() ^ settings.items())
        differing = some_of([option.label for name, option in ExportSettings.options().items() if name in names])
        return info(OTHER_SETTINGS, f"This dataset has no spot check. The last one had other settings: {differing}.")
    change, found = result.population.change(plan), result.in_words(plan.settings.unit)
    changed = f"{'Under 1%' if change < 0.01 else f'About {change:.0%}'} of the dataset has changed since"
    if change > MAX_CHANGE:
        return warning(STALE, f"The spot check is stale. {changed} it found {found}")
    return info(FRESH, f"Spot check: {found}" + f" {changed}, which the figure does not reflect." * (change > 0))


def _hashes(plan: Plan) -> npt.NDArray[np.uint64]:
    """One for each sample. Corners count to the nearest pixel."""
    if isinstance(plan, FramePlan):
        boxes, samples = plan.boxes, plan.boxes["sample"].to_numpy()
    else:
        boxes, samples = plan.crops, np.arange(len(plan.crops)) // plan.length
    # Labels are numbered afresh in each plan, so their names stand for them.
    if plan.settings.label_by == IDENTITY:
        labels = boxes[IDENTITY].to_numpy(np.int64)
    else:
        codes, ids = pd.factorize(boxes["label"])
        labels = pd.util.hash_array(np.array([class_label(one, plan.label_names) for one in ids], object))[codes]
    facts = boxes[["video", "frame", *XYXY]].round().astype(np.int64).assign(label=labels)
    hashes = np.zeros(len(plan.samples), np.uint64)
    np.add.at(hashes, samples, pd.util.hash_pandas_object(facts, index=False).to_numpy())
    if isinstance(plan, FramePlan):
        empty = plan.empty_samples
        hashes[empty] = pd.util.hash_pandas_object(plan.samples[["video", "frame"]].iloc[empty], index=False)
        for video, rows in rows_by_video(plan.samples).items():
            hashes[rows] += np.uint64(zlib.crc32(plan.grey(video).tobytes()))
    return hashes


def _percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.0005 else f"{share:.1%}".replace(".0%", "%")
