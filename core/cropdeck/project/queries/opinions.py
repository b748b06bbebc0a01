"""What Review needs to search by words, and to show descriptions and predictions."""

from typing import Any

import numpy as np

from cropdeck._util.arrays import Ints
from cropdeck._util.vectors import Vectors
from cropdeck.analysis.hub import NotDownloadedError, find_model
from cropdeck.analysis.words import OFFERED_MODEL, OFFERED_SIZE
from cropdeck.boxes.table import class_label
from cropdeck.project.appearance.words import model_name, search_scores
from cropdeck.project.project import Project
from cropdeck.project.saved.attributes import UNSET, attributes_of
from cropdeck.project.saved.opinions import codes_of, has_predictions, saved_descriptions, saved_predictions, values_of


def words_model(project: Project, model: str | None) -> dict[str, Any]:
    """The given model or else the project's, and whether using it would download it. It raises without the extra."""
    name, download = model or model_name(project.store), False
    try:
        find_model(name, download=False, with_text=True)
    except NotDownloadedError:
        download = True
    return {"model": name, "download": download, "size": OFFERED_SIZE if name == OFFERED_MODEL else None}


def opinions(project: Project) -> list[dict[str, Any]]:
    """For the class and each attribute: its descriptions as pairs, if it is described, and whether it is predicted."""
    with project.store.reading():
        saved = {name: saved_descriptions(project.store, name) for name in (None, *attributes_of(project.store))}
        return [
            {
                "attribute": name,
                "descriptions": None if texts is None else list(texts.items()),
                "predicted": has_predictions(project.store, name),
            }
            for name, texts in saved.items()
        ]


def match_of_boxes(project: Project, text: str, like: tuple[int, ...], id_count: int) -> Vectors:
    """By box id, its track's score in a search, or NaN."""
    picks, scores = search_scores(project.store, project.catalog, text, like)
    return scores[picks.rows_of(np.arange(id_count))]


def disagreement_of_boxes(project: Project, attribute: str | None, id_count: int) -> Vectors:
    """By box id, the prediction's score if it differs from the label, and else minus that. NaN if either is missing."""
    with project.store.reading():
        codes, scores = (one[:id_count] for one in saved_predictions(project.store, attribute))
        labels = codes_of(project.store, attribute, np.arange(id_count))
    return np.where(labels == UNSET, np.nan, np.where(codes == labels, -scores, scores)).astype(np.float32)


def prediction_for(project: Project, attribute: str | None, ids: Ints) -> dict[str, Any] | None:
    """The value that the predictions for these boxes favour, with its mean score over all that have one."""
    with project.store.reading():
        codes, scores = (one[ids] for one in saved_predictions(project.store, attribute))
        if not (has := codes != UNSET).any():
            return None
        names = values_of(project.store, attribute)
    distinct, of_box = np.unique(codes[has], return_inverse=True)
    means = np.bincount(of_box, scores[has]) / has.sum()
    return {"value": class_label(int(distinct[means.argmax()]), names), "score": float(means.max())}
