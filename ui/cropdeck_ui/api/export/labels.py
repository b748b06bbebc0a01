"""Give the corrected boxes back as label files."""

from pathlib import Path
from typing import Any

from cropdeck.labels import WRITTEN_FORMATS, OverwriteError
from cropdeck.project import queries
from cropdeck.project.queries.opening import write_project_labels
from cropdeck_ui.api.export.run import dataset_folder
from cropdeck_ui.state.workspace import OpenProject
from cropdeck_ui.wording import for_page

ENDINGS = {"csv": ".csv", "coco": ".json", "cvat": ".xml"}


def label_formats(_: OpenProject) -> dict[str, Any]:
    return {"formats": list(WRITTEN_FORMATS)}


def write_labels(opened: OpenProject, *, to: str, place: str, folder: str, overwrite: bool = False) -> dict[str, Any]:
    """Start a job that writes them to `place`, or else beside the dataset's `folder`. It may end in a `question`."""
    out = opened.places.resolve_optional(place) or _beside_dataset(opened, folder, to)

    def write() -> dict[str, Any]:
        try:
            warnings = write_project_labels(opened.project, out, to=to, overwrite=overwrite)
        except OverwriteError as refusal:
            return {"question": for_page(str(refusal).rpartition("\n")[0])}
        return {"lines": [for_page(f"Wrote {out}.")], "warnings": list(map(for_page, warnings))}

    return opened.jobs.start("Writing labels", write).plain()


def _beside_dataset(opened: OpenProject, folder: str, label_format: str) -> Path:
    places = opened.places
    dataset = places.resolve_optional(folder) or Path(dataset_folder(opened.project, places))
    # CVAT's format takes a file for each video.
    is_folder = label_format == "cvat" and len(queries.video_paths(opened.project)) > 1
    ending = "" if is_folder else ENDINGS.get(label_format, "")
    return places.resolve(str(dataset.parent / f"{dataset.name.removesuffix('_crops')}_{label_format}{ending}"))
