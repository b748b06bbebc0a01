"""What the page and the command line need of a project, beyond its public calls. Internal: it may change.

Every function takes the project's lock for itself, and returns values that later edits leave alone.
"""

from cropdeck._util.paths import data_folder
from cropdeck.project.locations import default_project_path, sample_folder
from cropdeck.project.queries.boxes import (
    box_counts,
    clip_windows,
    count_hidden,
    describe_boxes,
    film_strip,
    frame_boxes,
    lanes,
    subject_in_crop,
)
from cropdeck.project.queries.cleanup import FIX_WORDS, describe_fix, preview_clean_up
from cropdeck.project.queries.commands import COMMANDS, run_command
from cropdeck.project.queries.export import is_analyzed
from cropdeck.project.queries.grid import GridQuery, Listing, make_listing, suggested_labels
from cropdeck.project.queries.overview import (
    State,
    revision,
    save_settings,
    saved_settings,
    state,
    video,
    video_paths,
)
from cropdeck.project.queries.rows import (
    identity_rows,
    is_unconfirmed,
    likeliest_switch,
    row_crops,
    still_unconfirmed,
    tracks_of,
)
from cropdeck.project.queries.suspects import list_questions, questions_in_words, suspect_sides
from cropdeck.project.review.cleanup import chosen_fixes
from cropdeck.project.settings import NEVER_SAVED
from cropdeck.project.storage.connection import StorageError

__all__ = [
    "COMMANDS",
    "FIX_WORDS",
    "NEVER_SAVED",
    "GridQuery",
    "Listing",
    "State",
    "StorageError",
    "box_counts",
    "chosen_fixes",
    "clip_windows",
    "count_hidden",
    "data_folder",
    "default_project_path",
    "describe_boxes",
    "describe_fix",
    "film_strip",
    "frame_boxes",
    "identity_rows",
    "is_analyzed",
    "is_unconfirmed",
    "lanes",
    "likeliest_switch",
    "list_questions",
    "make_listing",
    "preview_clean_up",
    "questions_in_words",
    "revision",
    "row_crops",
    "run_command",
    "sample_folder",
    "save_settings",
    "saved_settings",
    "state",
    "still_unconfirmed",
    "subject_in_crop",
    "suggested_labels",
    "suspect_sides",
    "tracks_of",
    "video",
    "video_paths",
]
