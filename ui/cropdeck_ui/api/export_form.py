"""The Export tab's form: what will be trained, and the settings."""

from typing import Any, NamedTuple

from cropdeck._util.options import Plain, as_typed
from cropdeck.boxes.filter import GROUP as FILTER_GROUP
from cropdeck.plan.goals import Goal, suited_goal
from cropdeck.plan.labels import VIDEO_LABEL
from cropdeck.plan.settings import FRAME_LAYOUTS, ExportSettings
from cropdeck.project import queries
from cropdeck_ui.state.workspace import OpenProject
from cropdeck_ui.wording import check_fields


class Choice(NamedTuple):
    """`settings` are those that show unfolded."""

    title: str
    hint: str
    settings: list[str]


GOALS: dict[Goal, Choice] = {
    "classifier": Choice(
        "A classifier", "Crops, in a folder for each label", ["label_by", "split", "size", "max_per_track"]
    ),
    "re-identification": Choice(
        "Re-identification", "Crops of each identity", ["split", "size", "max_per_track", "min_track_length"]
    ),
    "detector": Choice(
        "A detector",
        "Whole frames with their labels",
        ["layout", "only_checked", "label_by", "split", "split_by", "every_nth"],
    ),
    "clips": Choice(
        "On clips",
        "Short videos that follow a track",
        ["label_by", "subject", "split", "size", "clip_length", "clip_step"],
    ),
}
# A frame holds several tracks, so frames cannot be split by track.
FOR_FRAMES: dict[str, dict[str, Any]] = {
    "split_by": {"captions": {"track": "time"}, "help": "What stays on one side: each block of time, or each video."}
}
DETECTOR_LAYOUT = {"offered": FRAME_LAYOUTS, "help": "yolo is for Ultralytics. coco is for RF-DETR and others."}
GROUP_ORDER = ["Crop", "Files", "Split", "Selection", "Clips", "Speed"]


def export_form(opened: OpenProject) -> dict[str, Any]:
    """The goals, and a field for each setting. The filter is in the top bar, for every tab."""
    state = queries.state(opened.project)
    settings = state.settings
    values, defaults, unused = settings.plain(), ExportSettings().plain(), settings.unused()
    has_video_labels = VIDEO_LABEL not in opened.project.attributes and any(one.label for one in state.videos)
    label_captions = {"": "class"} | ({VIDEO_LABEL: "video's label"} if has_video_labels else {})
    label_by = {"captions": label_captions, "help": "What the dataset's labels and folders are made from."}
    unfolded = GOALS[suited_goal(settings)].settings
    fields: list[dict[str, Any]] = [
        {
            **{key: getattr(option, key) for key in ("label", "help", "group", "kind")},
            "choices": [""] * option.optional + list(option.choices),
            "name": name,
            "value": values[name] if option.kind == "flag" else as_typed(values[name]),
            "isDefault": values[name] == defaults[name],
            "unused": name in unused,
            "captions": {"": "all"},
            **(label_by if name == "label_by" else {}),
            **(FOR_FRAMES.get(name, {}) if settings.unit == "frame" else {}),
        }
        for name, option in settings.options().items()
        if option.group != FILTER_GROUP and name not in queries.NEVER_SAVED
    ]
    if opened.project.goal == "detector" and settings.unit == "frame":
        next(field for field in fields if field["name"] == "layout").update(DETECTOR_LAYOUT)
    return {
        "goals": [{"name": name, "title": goal.title, "hint": goal.hint} for name, goal in GOALS.items()],
        "goal": opened.project.goal,
        "unfolded": [name for name in unfolded if name != "subject" or len(state.videos) > 1],
        "fields": sorted(fields, key=lambda field: GROUP_ORDER.index(field["group"])),
        "labels": [*opened.project.attributes, "identity", *[VIDEO_LABEL] * has_video_labels],
    }


def change_settings(opened: OpenProject, *, changes: dict[str, Plain]) -> dict[str, Any]:
    check_fields(ExportSettings, changes)
    queries.save_settings(opened.project.store, changes)
    return {}
