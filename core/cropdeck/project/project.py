"""The project as programs see it."""

import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import pandas as pd

from cropdeck._util.notices import Notice
from cropdeck._util.progress import Progress, watching
from cropdeck._util.progress_bar import progress_bar
from cropdeck.analysis.detect.models import GivenModel
from cropdeck.analysis.detect.settings import DetectSettings
from cropdeck.errors import CropdeckError
from cropdeck.export.dataset import export_dataset
from cropdeck.export.report import ExportReport
from cropdeck.plan.goals import Goal
from cropdeck.plan.plan import measured_plan
from cropdeck.project.appearance.embeddings import analyze, is_analyzed
from cropdeck.project.appearance.similarity import look_alike_finder, similar_tracks
from cropdeck.project.appearance.suggestions import suggest
from cropdeck.project.appearance.words import embed_tracks, read_phrases, search
from cropdeck.project.catalog import Catalog
from cropdeck.project.edits import Edits
from cropdeck.project.edits.context import BoxIds, EditContext, whole_number
from cropdeck.project.ingest.add import GivenLabels, PathLike, Sources, add_sources, source_paths
from cropdeck.project.ingest.detect import detect
from cropdeck.project.ingest.merge import new_box_ids
from cropdeck.project.ingest.notices import project_notices
from cropdeck.project.ingest.options import OpenOptions
from cropdeck.project.ingest.predictions import GivenPredictions, add_predictions
from cropdeck.project.ingest.videos import relink_video, remove_video
from cropdeck.project.keywords import (
    CropsKeywords,
    DetectKeywords,
    ExportKeywords,
    FilterKeywords,
    OpenKeywords,
    TritonKeywords,
)
from cropdeck.project.output.labels import export_labels
from cropdeck.project.output.show import project_html, show_boxes, show_frame, show_track
from cropdeck.project.output.snapshot import protect_inputs, take_snapshot
from cropdeck.project.output.spot_check import Sampling, SpotCheck
from cropdeck.project.review.hard_frames import hard_frames
from cropdeck.project.review.wording import suspects_table
from cropdeck.project.saved.attributes import attributes_of
from cropdeck.project.saved.classes import class_names_of
from cropdeck.project.saved.filtering import save_filter, visible_ids
from cropdeck.project.saved.opinions import checked_phrases, saved_descriptions, saved_phrases, values_of
from cropdeck.project.saved.regions import regions_table
from cropdeck.project.saved.settings import save_goal, saved_goal, saved_settings
from cropdeck.project.storage.store import Store
from cropdeck.project.tables import boxes_table, copy_kept, in_frame_order, videos_table
from cropdeck.training.loader import Crops
from cropdeck.training.settings import LoaderSettings
from cropdeck.training.triton import TritonSettings, write_triton_model

if TYPE_CHECKING:
    from PIL.Image import Image as Picture


class Project:
    """Videos with their boxes, edits and settings. `cropdeck.open` makes one.

    The constructor, `store`, `catalog`, `kept_boxes` and `opened_with` are internal, and may change in any release.
    """

    def __init__(self, store: Store, catalog: Catalog, notices: list[Notice]) -> None:
        self.store = store
        self.catalog = catalog
        self._log, self._state, self._is_open = notices, project_notices(store, catalog), True
        self.edit = Edits(store, catalog)
        # The arguments with which a command opens this project, for a dataset's card.
        self.opened_with = [str(self.path)] if self.path else []

    @property
    def path(self) -> Path | None:
        """The project file."""
        return self.store.file.path

    @property
    def goal(self) -> Goal | None:
        """What the dataset will train, as `set_goal` saved it."""
        return saved_goal(self.store)

    @property
    def class_names(self) -> dict[int, str]:
        """The name of each class that has one, by id."""
        return class_names_of(self.store)

    @property
    def attributes(self) -> dict[str, list[str]]:
        """The values of each attribute, by name. `boxes` has a column `attr_NAME` for each."""
        return {name: list(one.values) for name, one in attributes_of(self.store).items()}

    @property
    def boxes(self) -> pd.DataFrame:
        """A copy of the boxes as they are now, indexed by id, in frame order, without rejected ones."""
        return boxes_table(self.kept_boxes(), self.class_names)

    @property
    def new_boxes(self) -> pd.DataFrame:
        """The rows of `boxes` that the last merge of labels added."""
        with self.store.reading():
            boxes, ids = self.boxes, new_box_ids(self.store)
        return boxes[boxes.index.isin(ids)]

    @property
    def suspects(self) -> pd.DataFrame:
        """The questions, most useful first: `box`, `reason`, `other_box`, a `text`, the `fix` and its `probability`.

        It first analyses the boxes that need it. `edit.accept` and `edit.dismiss` answer a row. They are
        ranked for the goal, and `attrs["worth_answering"]` says how many are worth an answer.
        """
        return suspects_table(self.store, self.catalog)

    @property
    def videos(self) -> pd.DataFrame:
        """One row a video, indexed by id.

        `edits` counts the boxes that a person changed, drew or rejected. `automatic_edits` counts those that only
        Clean up or another automatic step changed, such as linking.
        """
        return videos_table(self.store, self.catalog)

    @property
    def ignored_regions(self) -> pd.DataFrame:
        """One row a region, indexed by id: its corners, its `video`, and whether it is for the `whole_camera`."""
        return regions_table(self.store)

    @property
    def notices(self) -> list[Notice]:
        """What opening and adding had to say, then what needs a look now. Each is a string with a level and a code."""
        if self._is_open:
            self._state = project_notices(self.store, self.catalog)
        return self._log + self._state

    def add(
        self,
        source: Sources,
        labels: GivenLabels = None,
        *,
        replace_labels: bool = False,
        **options: Unpack[OpenKeywords],
    ) -> list[Notice]:
        """Add the videos of another source, with their labels, as one undo step. If this fails, nothing has changed.

        Args:
            source: A video, a folder, a file list or a tar, or a list of these.
            labels: A file, folder or zip of labels, a DataFrame or an array.
            replace_labels: Whether these labels may replace edited boxes.
            **options: As for `cropdeck.open`.

        Returns:
            What there is to say, which `notices` has too.
        """
        sources, chosen = source_paths(source), OpenOptions().updated(options)
        with progress_bar():
            added = add_sources(
                self.store, self.catalog, sources, labels, chosen, replace_labels=replace_labels, opening=False
            )
        self._log += added
        self._state = project_notices(self.store, self.catalog)
        return added + self._state

    def remove(self, video: int | str) -> list[Notice]:
        """Take a video and its boxes out of the project, as one undo step. Its file and the other videos' ids stay.

        Args:
            video: Its id or its name in `videos`.

        Returns:
            What was removed.
        """
        return [remove_video(self.store, self.catalog, video)]

    def relink(self, video: int | str, path: PathLike) -> None:
        """Say where a video has moved.

        Args:
            video: Its id or its name in `videos`.
            path: Its file, or a folder or tar that holds it. The content must be the same.
        """
        relink_video(self.store, self.catalog, video, Path(path).expanduser())

    def kept_boxes(self) -> pd.DataFrame:
        """The box table without rejected boxes, by video and frame."""
        return in_frame_order(copy_kept(self.store))

    def set_goal(self, name: Goal | None) -> None:
        """Say what you will train. That decides which questions matter, and what an export's defaults are.

        Args:
            name: "classifier", "re-identification", "detector" or "clips". None clears the goal.
        """
        save_goal(self.store, name)

    def filter(self, **limits: Unpack[FilterKeywords]) -> int:
        """Choose the boxes that the page shows and exports take, as one undo step. `boxes` is not filtered.

        Args:
            **limits: `classes`, `attributes`, `min_confidence`, `min_size` or `max_size`. None lifts one, and the
                others stay.

        Returns:
            How many boxes pass.
        """
        save_filter(self.store, limits)
        return len(visible_ids(self.store))

    def detect(
        self,
        model: GivenModel,
        video: int | str | Iterable[int | str] | None = None,
        **settings: Unpack[DetectKeywords],
    ) -> list[Notice]:
        """Run a detector, and merge its boxes with those that are there, as one undo step. A stopped run resumes.

        Args:
            model: A YOLO model's .onnx or .pt file, a transformers detector's hub name or folder, or a callable. That
                takes a list of RGB frames, and gives for each an array of x1, y1, x2, y2, confidence and class id. It
                may have `names` for its classes, and resumes only if it has a `cache_key`. A .pt file can run code.
            video: An id or a name in `videos`, or several. None means all.
            **settings: Such as `confidence`, `classes`, `every_nth`, `first_frame` and `last_frame`.

        Returns:
            What was found and merged, and any warnings.
        """
        chosen, ids = DetectSettings().updated(settings), None
        if video is not None:
            several = video if isinstance(video, Iterable) and not isinstance(video, str) else [video]
            ids = [self.catalog.id_of(one) for one in several]
        with progress_bar():
            return detect(self.store, self.catalog, model, ids, chosen)

    def analyze(self, model: PathLike | None = None) -> list[Notice]:
        """Compute the embeddings that the boxes still lack. The calls that need them do this by themselves.

        Args:
            model: An image model to use beside the colours: a hub name or a folder. The project keeps to it until
                another is named, or "colours".

        Returns:
            Warnings about boxes that could not be read.
        """
        with progress_bar():
            return analyze(self.store, self.catalog, model)

    def similar(self, track: int, video: int | str = 0) -> pd.DataFrame:
        """The other tracks, by how much they look like this one.

        Args:
            track: The track's id.
            video: Its video's id or name.

        Returns:
            `video`, `track` and `similarity` (-1 to 1), the most alike first.
        """
        self._log_new(self.analyze())
        return similar_tracks(self.store, self.catalog, track, self.catalog.id_of(video))

    def search(
        self, text: str | None = None, *, like: BoxIds | None = None, model: PathLike | None = None
    ) -> pd.DataFrame:
        """The visible tracks, and boxes without a track, by how well they match a phrase or some examples.

        Args:
            text: Such as "a white van".
            like: In place of a text, the ids of some boxes, whose tracks are the examples.
            model: A CLIP or SigLIP model's hub name or folder. The project keeps to it until another is named. None
                means that one, or else SigLIP 2, and never downloads it.

        Returns:
            `video`, `track`, its clearest `box`, and `score` (-1 to 1), the best first.
        """
        if (text is None) == (like is None):
            raise CropdeckError('Give one of text and like, as in project.search("a white van").')
        with self.store.reading():
            examples = [] if like is None else EditContext(self.store, self.catalog).box_ids(like).tolist()
            if like is not None and self.store.columns["rejected"][examples].all():
                raise CropdeckError("Give at least one kept box as an example, from the index of project.boxes.")
        self._run_words_model([] if text is None else [text], model)
        return search(self.store, self.catalog, text or "", examples)

    def suggest(
        self,
        attribute: str | None = None,
        *,
        descriptions: Mapping[Any, str] | None = None,
        model: PathLike | None = None,
    ) -> pd.DataFrame:
        """A value for each track that has a visible box without one. It changes no label.

        It is learned from the labelled tracks, and from any predictions or descriptions.

        Args:
            attribute: An attribute's name, or None for the class.
            descriptions: A phrase for each value, such as `{"red": "a player in a red shirt"}`. A value that is left
                out is described by its name. None means those that the page has saved, if any.
            model: As for `search`. Naming one without any descriptions describes every value by its name.

        Returns:
            `video`, `track`, `value` and `score` (0 to 1), the surest first. The value is None where there is none to
            offer. While no track has one, a column `group` numbers the look-alikes.
        """
        values_of(self.store, attribute)  # An unknown name is refused before the analysis.
        if descriptions is None and model is not None:
            descriptions = saved_descriptions(self.store, attribute) or {}
        if descriptions is None:
            phrases = saved_phrases(self.store, attribute)
        else:
            phrases = checked_phrases(self.store, attribute, descriptions)
        if phrases:
            self._run_words_model(list(phrases.values()), model)
        self._log_new(self.analyze())
        return suggest(self.store, self.catalog, attribute, phrases)

    def add_predictions(self, table: GivenPredictions, attribute: str | None = None) -> list[Notice]:
        """Keep a model's predictions for exported crops, in place of earlier ones, as one undo step.

        They change no label. `suggest` takes them into account, and Review sorts by them.

        Args:
            table: A DataFrame or a CSV file, with the manifest's `box` or `path`, a `value` by name, and a `score`
                from 0 to 1. None removes the predictions.
            attribute: The attribute that was predicted, or None for the class.

        Returns:
            How many there are, and how many differ from the labels.
        """
        values_of(self.store, attribute)
        return add_predictions(self.store, table, attribute)

    def hard_frames(self, count: int) -> pd.DataFrame:
        """The frames on which the detector did worst, to check and to train on. Run Clean up first.

        They are apart in time and varied in looks, also from the checked frames, which are left out. About one in ten
        is an empty frame that had a false alarm, if there are such.

        Args:
            count: The most frames to give.

        Returns:
            `video`, `frame`, `score` and `reason`, the hardest first. The score is the number of boxes that were
            mended there, plus the probability of each doubt.
        """
        if not whole_number(count, "A count"):
            raise CropdeckError("A count of hard frames is at least 1.")
        if not is_analyzed(self.store, self.catalog):
            self._log_new(self.analyze())
        with progress_bar():
            return hard_frames(self.store, self.catalog, count)

    def show(
        self,
        track: int | None = None,
        video: int | str = 0,
        *,
        boxes: int | Iterable[int] | pd.DataFrame | None = None,
        frame: int | None = None,
    ) -> "Picture":
        """Draw one of three things. A notebook displays the result.

        Args:
            track: A track's id, for 20 crops from its start to its end.
            video: The id or name of the track's or the frame's video.
            boxes: Rows of `boxes`, or their ids, for their crops. Of more than 100, it takes 100 evenly.
            frame: A frame's number, for the picture with its boxes.

        Returns:
            A Pillow image.
        """
        match track, boxes, frame:
            case track, None, None if track is not None:
                return show_track(self.store, self.catalog, track, self.catalog.id_of(video))
            case None, boxes, None if boxes is not None:
                return show_boxes(self.store, self.catalog, boxes)
            case None, None, frame if frame is not None:
                return show_frame(self.store, self.catalog, frame, self.catalog.id_of(video))
        raise CropdeckError("Give one of track, boxes and frame, as in project.show(track=3).")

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
        out: PathLike,
        *,
        goal: Goal | None = None,
        progress: Callable[[Progress], None] | None = None,
        cancel: threading.Event | None = None,
        **settings: Unpack[ExportKeywords],
    ) -> ExportReport:
        """Write the crops and manifest.csv.

        Args:
            out: A new or empty folder, or an earlier export, which is replaced and keeps its split. If its files were
                changed since, that needs `overwrite=True`.
            goal: Use this goal's settings in place of the saved goal's.
            progress: Called now and then with a `Progress`.
            cancel: Set it to stop the export. `resume=True` goes on from there.
            **settings: Such as `size`, `pad` and `split`. Those that are not given are the page's or the goal's.

        Returns:
            What was written, and any warnings.
        """
        path, (inputs, saved) = self._output(out), take_snapshot(self.store, self.catalog, goal)
        chosen = saved.updated(settings)
        with watching(progress), progress_bar():
            return export_dataset(
                inputs.with_idle_settings(chosen.ignored(settings)),
                path,
                chosen,
                source=self.opened_with,
                find_look_alikes=look_alike_finder(self.store, self.catalog) if chosen.is_split else None,
                cancel=cancel,
            )

    def spot_check(
        self, count: int = 200, sample_seed: int = 0, *, goal: Goal | None = None, **settings: Unpack[ExportKeywords]
    ) -> SpotCheck:
        """Draw a uniform sample of what `export` would write, to measure how much of it is wrong.

        Args:
            count: How many crops, clips or frames to draw. A smaller dataset is taken whole.
            sample_seed: Another seed draws another sample. So does any change to the dataset.
            goal: Use this goal's settings in place of the saved goal's.
            **settings: Those of `export`. The result holds only for an export with the same ones.

        Returns:
            The check. Look at its `boxes`, and give the wrong ones to its `finish`.
        """
        sampling = Sampling(count=count, sample_seed=sample_seed)
        inputs, saved = take_snapshot(self.store, self.catalog, goal)
        with progress_bar():
            return SpotCheck(self.store, inputs, saved.updated(settings), sampling)

    def crops(self, *, goal: Goal | None = None, **settings: Unpack[CropsKeywords]) -> Crops:
        """Batches of the crops or clips that `export` would write, for a training loop. Later edits don't reach them.

        Args:
            goal: Use this goal's settings in place of the saved goal's.
            **settings: Those of `export`, and how to make batches, such as `batch_size`, `subset`, `shuffle`,
                `shard_id` and `num_shards`.

        Returns:
            An iterable of `Batch`. Each pass over it is one epoch.
        """
        inputs, saved = take_snapshot(self.store, self.catalog, goal)
        chosen = LoaderSettings().updated({**saved.plain(), **settings})
        with progress_bar():
            plan = measured_plan(inputs.with_idle_settings(chosen.ignored(settings)), chosen)
        # The page's decoder and workers are for its exports.
        return Crops(plan, chosen.updated({"decoder": "auto", "workers": None, **settings}))

    def export_triton(self, out: PathLike, *, goal: Goal | None = None, **settings: Unpack[TritonKeywords]) -> Path:
        """Write the crop as a model folder for Triton's DALI backend.

        Args:
            out: The model's folder.
            goal: Use this goal's settings in place of the saved goal's.
            **settings: The crop's and the tensor's. Crop settings that are not given are the page's.

        Returns:
            The folder.
        """
        path = self._output(out)
        write_triton_model(path, TritonSettings.following(saved_settings(self.store, goal), settings))
        return path

    def export_labels(self, out: PathLike, *, to: str, overwrite: bool = False) -> list[str]:
        """Write the boxes as they are now, without rejected ones, in a label format.

        Args:
            out: A file, a folder or a .zip, as the format needs. It never replaces an input of the project.
            to: "csv", "yolo", "mot", "coco" or "cvat".
            overwrite: Whether to replace files that are not as Cropdeck wrote them.

        Returns:
            Warnings about what the format cannot hold.
        """
        return export_labels(self.store, self.catalog, Path(out).expanduser(), to=to, overwrite=overwrite)

    def close(self) -> None:
        """Let go of the file. Nothing needs saving."""
        self._is_open = False
        self.store.file.close()

    def _log_new(self, notices: list[Notice]) -> None:
        self._log += [notice for notice in notices if notice not in self._log]

    def _run_words_model(self, phrases: list[str], model: PathLike | None) -> None:
        with progress_bar():
            read_phrases(self.store, phrases, model)
            self._log_new(embed_tracks(self.store, self.catalog))

    def _output(self, out: PathLike) -> Path:
        protect_inputs(self.store, self.catalog, path := Path(out).expanduser())
        return path

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _repr_html_(self) -> str | None:
        return project_html(self.store, self.catalog) if self._is_open else None

    def __repr__(self) -> str:
        return f"<cropdeck.Project {self.path or 'in memory'}>"
