"""The project as programs see it."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from cropdeck.boxes import for_display
from cropdeck.export import ExportReport, Progress, export_dataset
from cropdeck.project.catalog import Catalog
from cropdeck.project.classes import class_names_of
from cropdeck.project.edits import Edits
from cropdeck.project.filtering import save_filter, visible_ids
from cropdeck.project.settings import saved_settings
from cropdeck.project.store import Store


class Project:
    """Videos with their boxes, edits and settings. `cropdeck.open` makes one.

    `store`, `catalog` and `kept_boxes` serve Cropdeck's own page and commands, and may change between releases.
    """

    def __init__(self, store: Store, catalog: Catalog, notices: list[str]) -> None:
        self.store = store
        self.catalog = catalog
        self.notices = notices
        self.edit = Edits(store, catalog)

    @property
    def path(self) -> Path | None:
        """The project file."""
        return self.store.file.path

    @property
    def class_names(self) -> dict[int, str]:
        """The name of each class that has one, by id."""
        return class_names_of(self.store)

    @property
    def boxes(self) -> pd.DataFrame:
        """A copy of the boxes as they are now, indexed by id, in frame order, without rejected ones."""
        boxes = self.kept_boxes()
        return for_display(boxes, self.class_names).assign(video=boxes["video"].astype(np.int64))

    def kept_boxes(self) -> pd.DataFrame:
        """The box table without rejected boxes, by video and frame."""
        with self.store.reading() as columns:
            ids = columns.find(rejected=False)
            return columns.table(ids[np.lexsort((columns["frame"][ids], columns["video"][ids]))])

    def filter(self, **limits: object) -> int:
        """Set `classes`, `min_confidence`, `min_size` or `max_size` for the page and for exports; None lifts one.

        Returns how many boxes pass. `boxes` is not filtered.
        """
        save_filter(self.store, limits)
        return len(visible_ids(self.store))

    def undo(self) -> str | None:
        """Take back the last edit, and say what it was. None if there is none."""
        replayed = self.store.undo()
        return replayed.label if replayed else None

    def redo(self) -> str | None:
        """Repeat the edit that was undone last, and say what it was. None if there is none."""
        replayed = self.store.redo()
        return replayed.label if replayed else None

    def export(
        self,
        out: str | os.PathLike[str],
        *,
        progress: Callable[[Progress], None] | None = None,
        cancel: threading.Event | None = None,
        **settings: object,
    ) -> ExportReport:
        """Write the crops and manifest.csv into `out`. Settings that are not given are the page's."""
        with self.store.reading():
            chosen = saved_settings(self.store).updated(settings)
            boxes, class_names = self.kept_boxes(), self.class_names
        videos = {video_id: self.catalog.video(video_id) for video_id in boxes["video"].unique().tolist()}
        out = Path(out).expanduser()
        return export_dataset(boxes, videos, class_names, out, chosen, progress=progress, cancel=cancel)

    def close(self) -> None:
        """Let go of the file. Nothing needs saving."""
        self.store.file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<cropdeck.Project {self.path or 'in memory'}>"
