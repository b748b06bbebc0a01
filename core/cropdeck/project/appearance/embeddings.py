"""The analysis of a project: embed the boxes that need it, measure the camera's motion, and read the embeddings."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

import numpy as np

from cropdeck._util.arrays import NO_ROW, Ints
from cropdeck._util.notices import Notice, warning
from cropdeck._util.paths import printable
from cropdeck._util.progress import Stage
from cropdeck.analysis.describe import Comparisons, embed_boxes
from cropdeck.analysis.descriptor import Colours, Descriptor
from cropdeck.analysis.gpu import torch_may_use_gpu
from cropdeck.analysis.hub import find_model, model_key
from cropdeck.analysis.model_source import ModelSource
from cropdeck.boxes.groups import grouped
from cropdeck.boxes.table import XYXY
from cropdeck.engine.workers import standby
from cropdeck.errors import CancelledError, CropdeckError
from cropdeck.plan.candidates import left_out, skipped
from cropdeck.project.appearance.coverage import UNREADABLE, Part, Samples, embedding_tables, missing_pairs, tables_of
from cropdeck.project.appearance.footage import project_footage
from cropdeck.project.catalog import Catalog
from cropdeck.project.storage.cache import FOOTAGE, cache_folder, not_written, trim_cache
from cropdeck.project.storage.store import Store
from cropdeck.repair.embeddings import Embeddings
from cropdeck.video import Video

MODEL_DOCUMENT = "appearance_model"
NO_MODEL = "colours"
MAX_MISSING_SHARE = 0.05
_Load = Callable[[], Descriptor | ModelSource]


def analyze(store: Store, catalog: Catalog, model: str | os.PathLike[str] | None = None) -> list[Notice]:
    """Embed the boxes that need it, and measure the camera's motion. Call it with no lock held, so that edits go on.

    `model` is a hub name, a folder or NO_MODEL. None keeps to the last one, but never downloads it.
    """
    name = None if model is None else os.fspath(model)
    folder = None if name is None or name == NO_MODEL else find_model(name, download=True)
    source = ModelSource(folder, model_key(folder)) if folder else None
    # Loading a model takes about as long as the pass for the colours, so a worker does it meanwhile.
    with standby.loading_model(source.side) if source and torch_may_use_gpu() else nullcontext():
        notices = _embed_missing(store, catalog, Colours.key, Colours)
        if source:
            notices += _embed_missing(store, catalog, source.key, lambda: source)
    if name is None:
        notices += _keep_to_model(store, catalog)
    else:
        chosen = None
        if source:
            chosen = {"name": str(folder) if Path(name).expanduser().exists() else name, "key": source.key}
        # The choice is saved last, so that a model whose run was cancelled is not used again unasked.
        with store.step("Choose the model", undoable=False) as step:
            step.documents[MODEL_DOCUMENT] = chosen
    return list(dict.fromkeys([*notices, *unreadable_notices(store, catalog, Colours.key, _sampled(store, catalog))]))


def cached_embeddings(store: Store, catalog: Catalog) -> Embeddings:
    """The embeddings that the cache has, without decoding. It is the same object for as long as they stay the same.

    The ids ascend, and may be those of rejected boxes. A box that has moved a little keeps its embedding.
    """
    key = last_model(store).get("key")
    with embedding_tables(store, catalog) as (known, samples):
        return known.combined(samples, key)


def unembedded_share(store: Store, catalog: Catalog) -> float:
    """From 0 to 1: the sampled boxes that have no embedding, and could get one."""
    with embedding_tables(store, catalog) as (known, samples):
        wanted = ~samples.rejected & ~known.table(UNREADABLE).has(samples)
        missing = wanted & (known.table(Colours.key).rows(samples) == NO_ROW)
    counts = np.bincount(samples.video[missing])
    lost = sum(counts[video] for video in np.flatnonzero(counts).tolist() if catalog.problem(video))
    return float((counts.sum() - lost) / max(wanted.sum() - lost, 1))


def uncompared_share(store: Store, catalog: Catalog) -> float:
    """From 0 to 1: the labelled frames whose camera motion is not measured yet, and could be."""
    with embedding_tables(store, catalog) as (_, samples):
        labelled = samples.labelled
    waiting = sum(
        np.diff(np.searchsorted(labelled[video], pairs, side="right")).sum()
        for video, pairs in missing_pairs(store, catalog, samples).items()
        if not catalog.problem(video)
    )
    return min(float(waiting / max(sum(map(len, labelled)), 1)), 1)


def is_analyzed(store: Store, catalog: Catalog) -> bool:
    """Whether enough is analysed to compare tracks. A few new boxes do not call for another analysis."""
    return all(share(store, catalog) <= MAX_MISSING_SHARE for share in (unembedded_share, uncompared_share))


def last_model(store: Store) -> dict[str, str]:
    with store.reading():
        return dict(store.document(MODEL_DOCUMENT, {}))


def _keep_to_model(store: Store, catalog: Catalog) -> list[Notice]:
    """Embed with the saved model. A project may come from anyone, so the cache must show that this user has run it."""
    if not (last := last_model(store)):
        return []

    with embedding_tables(store, catalog) as (known, _):
        was_run = not known.table(last["key"]).is_empty

    def load() -> ModelSource:
        if not was_run or model_key(folder := find_model(last["name"], download=False)) != last["key"]:
            raise CropdeckError("It has not been run here, or has changed since.")
        return ModelSource(folder, last["key"])

    try:
        return _embed_missing(store, catalog, last["key"], load)
    except CancelledError:
        raise
    except CropdeckError as problem:
        text = f"The model {last['name']} was not used. {problem} Analyse with it by name, or with {NO_MODEL!r}."
        return [warning("model_not_used", printable(text))]


def _embed_missing(store: Store, catalog: Catalog, key: str, load: _Load) -> list[Notice]:
    """Embed with one descriptor. The colours' pass also measures camera motion, which may call for more passes."""
    analysis = Analysis(store, catalog, key, load)
    analysis.run("Analysing")
    while key == Colours.key and analysis.run("Following the camera", only_for_pairs=True):
        pass
    return analysis.notices


class Analysis:
    """The passes of one descriptor. A video that fails in one is left out of the next."""

    def __init__(self, store: Store, catalog: Catalog, key: str, load: _Load) -> None:
        self._store, self._catalog, self._key, self._load = store, catalog, key, load
        self._failed: set[int] = set()
        self.notices: list[Notice] = []

    def run(self, name: str, *, only_for_pairs: bool = False, samples: Samples | None = None) -> bool:
        """One pass over what is missing now, of the usual samples or of these. False if there was nothing to do."""
        store, catalog = self._store, self._catalog
        samples, known = samples or _sampled(store, catalog), tables_of(store, catalog)
        with known.lock:
            embedded, unreadable = known.table(self._key), known.table(UNREADABLE)
            is_done = embedded.has(samples) | unreadable.has(samples)
        missing, done = np.flatnonzero(~is_done & ~samples.rejected), int((is_done & ~samples.rejected).sum())
        pairs = missing_pairs(store, catalog, samples) if self._key == Colours.key else {}
        counts = np.bincount(samples.video[missing], minlength=len(known.entries))
        wanted = {*pairs} if only_for_pairs else {*pairs, *np.flatnonzero(counts).tolist()}
        videos = self._opened(sorted(wanted - self._failed), counts)
        if not videos:
            return False
        boxes = samples.table(missing := missing[np.isin(samples.video[missing], list(videos))])
        footage, comparisons = project_footage(store, catalog, pairs), _with_boxes(store, pairs)
        done = 0 if only_for_pairs else done
        descriptor, stage = self._load(), Stage(name, done + len(boxes), "crop", done=done)
        failures: Counter[tuple[int, str]] = Counter()
        with closing(embed_boxes(boxes, videos, descriptor, stage, comparisons)) as parts:
            for part in parts:
                self.notices += [warning("retried", note) for note in part.notes]
                kept = [(embedded, part.rows, part.vectors, part.steps)]
                if part.problem:
                    failures[part.video, part.problem] += len(part.failed)
                else:
                    kept.append((unreadable, part.failed, np.zeros((len(part.failed), 0), np.uint8), part.failed_steps))
                for table, rows, values, steps in kept:
                    if len(found := missing[rows]):
                        with self._caching(), known.lock:
                            table.add(part.video, Part(samples.frame[found], samples.corners[found], values))
                    if len(steps):
                        with self._caching():
                            footage[part.video].add(steps, failed=table is unreadable)
        trim_cache()
        trim_cache(FOOTAGE)
        if stage.cancelled:
            raise CancelledError("Cancelled. The next analysis goes on from here.")
        for (video, problem), count in failures.items():
            self._give_up(video, count, problem)
        return True

    def _opened(self, wanted: Iterable[int], counts: Ints) -> dict[int, Video]:
        videos = {}
        for video in wanted:
            try:
                videos[video] = self._catalog.video(video)
            except CancelledError:
                raise
            except CropdeckError as problem:
                self._give_up(video, int(counts[video]), printable(str(problem)))
        return videos

    def _give_up(self, video: int, boxes: int, problem: str) -> None:
        self._failed.add(video)
        self.notices.append(warning("video_failed", skipped(self._catalog.entries()[video].name, boxes, problem)))

    @contextmanager
    def _caching(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.notices.append(not_written(cache_folder().parent, error, "the analysis is not kept"))


def _with_boxes(store: Store, pairs: Mapping[int, Ints]) -> dict[int, Comparisons]:
    """By video, the pairs of frames to compare, and the boxes on them, which are not background."""
    with store.reading() as columns:
        ids, found = columns.in_videos(pairs), {}
        for video, rows in grouped(columns["video"][ids]).items():
            own = ids[rows][np.isin(columns["frame"][ids[rows]], pairs[video])]
            corners = np.column_stack([columns[name][own] for name in XYXY])
            found[video] = {frame: corners[on] for frame, on in grouped(columns["frame"][own]).items()}
    return {video: Comparisons(pairs[video], found.get(video, {})) for video in pairs}


def _sampled(store: Store, catalog: Catalog) -> Samples:
    with embedding_tables(store, catalog) as (_, samples):
        return samples


def unreadable_notices(store: Store, catalog: Catalog, key: str, samples: Samples) -> list[Notice]:
    with (known := tables_of(store, catalog)).lock:
        failed = known.table(UNREADABLE).has(samples) & ~known.table(key).has(samples)
    rows = np.flatnonzero(failed & ~samples.rejected)
    videos, frames = samples.video[rows], samples.frame[rows]
    why = "from the analysis, where the video cannot be decoded or the box is outside the picture"
    return [
        warning("unreadable_frames", left_out(known.entries[video].name, frames[videos == video], why))
        for video in np.unique(videos).tolist()
    ]
