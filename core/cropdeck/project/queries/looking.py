"""What the page asks around Clean up: the analysis, whether it has been done, and who is who."""

import numpy as np

from cropdeck._util.notices import Notice
from cropdeck.boxes.groups import group_numbers
from cropdeck.boxes.table import NO_TRACK
from cropdeck.project.appearance import vectors as appearance
from cropdeck.project.project import Project


def analyze(project: Project, model: str | None) -> tuple[list[Notice], str]:
    """Returns the warnings and the model now in use. As `model`, None keeps the last one, and "" is no model."""
    notices = appearance.analyze(project.store, project.catalog, appearance.NO_MODEL if model == "" else model)
    with project.store.reading():
        return notices, (project.store.document(appearance.MODEL_DOCUMENT, {}) or {}).get("name", "")


def is_cleaned(project: Project) -> bool:
    """Whether a Clean up has been done and not undone, and no labels or detections have come in since."""
    query = (
        "SELECT label LIKE 'Clean up%' FROM history WHERE undone = 0 AND (label LIKE 'Clean up%' "
        "OR label LIKE 'Detect with %' OR documents_after LIKE '%\"labels/%') ORDER BY step DESC"
    )
    with project.store.reading(), project.store.file.transaction(write=False) as connection:
        return bool(connection.execute(query).fetchone() == (1,))


def shared_identities(project: Project) -> list[dict[str, int]]:
    """The video, track and identity of each track whose identity has another, in order."""
    return project.store.cached("identities", lambda: _shared_identities(project))


def _shared_identities(project: Project) -> list[dict[str, int]]:
    with project.store.reading() as columns:
        ids = columns.find(rejected=False)
        numbers = group_numbers(columns["video"][ids], columns["track"][ids])
        # Any box stands for its track. `drop_duplicates` is several times slower.
        one_each = np.empty(numbers.max(initial=-1) + 1, np.int64)
        one_each[numbers] = ids
        boxes = columns.table(one_each, ["video", "track", "identity"])
    tracks = boxes[boxes["track"] != NO_TRACK]
    shared = tracks[tracks.duplicated("identity", keep=False)].to_numpy().tolist()
    return [{"video": video, "track": track, "identity": identity} for video, track, identity in shared]
