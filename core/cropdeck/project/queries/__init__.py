"""All that the page and the command line use of a project, beyond its public calls. It is internal, and may change.

Every function takes the project's lock for itself, and returns values that later edits leave alone.
"""

# ruff: noqa: F401
# mypy: implicit-reexport

from cropdeck.project.appearance.embeddings import is_analyzed
from cropdeck.project.appearance.words import embed_tracks, read_phrases, words_version
from cropdeck.project.edits.context import QUESTION
from cropdeck.project.locations import default_project_path, sample_folder
from cropdeck.project.output.labels import export_labels
from cropdeck.project.queries.boxes import (
    box_counts,
    boxes_as_json,
    clip_windows,
    count_hidden,
    film_strip,
    frame_boxes,
    lanes,
    subject_in_crop,
)
from cropdeck.project.queries.commands import COMMANDS, Outcome, follow, run_command
from cropdeck.project.queries.export import (
    estimate_export,
    kind_of,
    last_export,
    save_last_export,
)
from cropdeck.project.queries.frames import ROUND, frame_marks, frames_to_check
from cropdeck.project.queries.grid import GridQuery, Listing, make_listing, suggested_labels
from cropdeck.project.queries.labelling import decline_suggestions, tracks_to_label
from cropdeck.project.queries.opinions import opinions, prediction_for, words_model
from cropdeck.project.queries.overview import (
    State,
    anothers_step,
    earlier_steps,
    is_cleaned,
    revision,
    state,
)
from cropdeck.project.queries.questions import (
    FIX_WORDS,
    analyze,
    describe_fix,
    list_questions,
    preview_clean_up,
    proposed_boxes,
    question_rows,
)
from cropdeck.project.queries.rows import (
    identity_rows,
    is_unconfirmed,
    likeliest_switch,
    row_crops,
    shared_identities,
    still_unconfirmed,
    track_covers,
    tracks_of,
)
from cropdeck.project.queries.spot_check import has_saved_settings, has_spot_check, spot_check_crop, spot_check_samples
from cropdeck.project.queries.subjects import video_rows
from cropdeck.project.queries.videos import frame_times, label_report, try_detector, video_paths, videos_by_boxes
from cropdeck.project.review.cleanup import chosen_fixes
from cropdeck.project.review.wording import in_words, outlook_in_words
from cropdeck.project.saved.opinions import saved_phrases
from cropdeck.project.saved.settings import NEVER_SAVED, save_settings, saved_settings
from cropdeck.project.storage.database import StorageError
from cropdeck.project.storage.history import acting
