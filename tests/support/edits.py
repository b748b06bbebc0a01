"""Arguments for every edit, and a project's state for comparing."""

from hypothesis import strategies as st

from cropdeck.project import queries
from cropdeck.project.edits.context import EditContext
from cropdeck.project.edits.following import follow
from cropdeck.project.queries.rows import shared_identities
from cropdeck.project.queries.videos import label_report, videos_by_boxes
from cropdeck.project.storage.decisions import DISMISSIBLE
from cropdeck.project.storage.records import FIELDS
from cropdeck.repair.proposals.table import PAIR_REASONS

box, track, frame, label = st.integers(0, 30), st.integers(1, 4), st.integers(0, 14), st.integers(0, 2)
corners = st.tuples(st.floats(0, 99), st.floats(0, 99), st.floats(100, 300), st.floats(100, 300))
name = st.sampled_from(["cat", "dog", "é/🐕"])
span = {"first": st.none() | frame, "last": st.none() | frame}
attribute, value = st.sampled_from(["coat", "coat", "é/🐕"]), st.sampled_from(["dark", "light", "a=b"])
setting = {"name": attribute, "value": st.none() | value}
ARGUMENTS = {
    "move": {"box": box, "xyxy": corners},
    "draw": {"frame": frame, "xyxy": corners, "track": st.none() | track},
    "relabel": {"boxes": st.lists(box, max_size=4), "label": label},
    "reject": {"boxes": st.lists(box, max_size=4)},
    "restore": {"boxes": st.lists(box, max_size=4)},
    "mark_checked": {"frames": st.lists(frame, max_size=3), "checked": st.booleans()},
    "add_ignored_region": {"corners": corners, "whole_camera": st.booleans()},
    "remove_ignored_region": {"region": st.integers(0, 1)},
    "dismiss": {"box": box, "reason": st.sampled_from(DISMISSIBLE[:-1])},
    "accept": {"box": box, "reason": st.sampled_from(DISMISSIBLE[:-1] + PAIR_REASONS), "other_box": box},
    "accept_all": {"reason": st.sampled_from(DISMISSIBLE[:-1])},
    "clean_up": {},
    "link": {"max_gap": frame},
    "merge": {"track": track, "into": track},
    "split": {"track": track, "frame": frame},
    "swap": {"track": track, "other": track, "frame": frame},
    "set_track": {"box": box, "track": st.none() | track},
    "same_object": {"tracks": st.lists(st.tuples(st.integers(0, 1), st.integers(1, 6)), min_size=2, max_size=3)},
    "separate": {"track": track},
    "choose_subject": {"track": st.none() | track},
    "confirm_identity": {"identity": track},
    "relabel_track": {"track": track, "label": label, **span},
    "reject_track": {"track": track, **span},
    "restore_track": {"track": track, **span},
    "use_majority_class": {"track": st.none() | track},
    "carry": {"box": box, "until": st.sampled_from(["end", "next_edit"])},
    "follow": {"box": box, "last": frame},
    "interpolate": {"track": track, "frame": frame},
    "fill_gaps": {"max_gap": frame, "track": st.none() | track},
    "smooth": {"track": st.none() | track, **span, "radius": st.integers(1, 4)},
    "paste": {"box": box, "frame": frame, "last": st.none() | frame},
    "add_class": {"name": name},
    "rename_class": {"label": label, "name": name},
    "merge_classes": {"label": label, "into": label},
    "add_attribute": {"name": attribute, "values": st.lists(value, max_size=3)},
    "set_attribute": {"boxes": st.lists(box, max_size=4), **setting},
    "set_track_attribute": {"track": track, **setting, **span},
    "set_identity_attribute": {"identity": track, **setting},
    "rename_attribute": {"name": attribute, "new_name": attribute},
    "rename_value": {"name": attribute, "value": value, "new_value": value},
    "remove_attribute": setting,
}


class PageEdits:
    """The page's commands as methods, from a tab that shows the revision `seen`."""

    def __init__(self, project, seen=None):
        self.project, self.seen, self.notices = project, seen, []

    def __getattr__(self, name):
        def command(*arguments, **keywords):
            edit = EditContext(self.project.store, self.project.catalog, self.seen)
            result = (queries.COMMANDS | {"follow": follow})[name](edit, *arguments, **keywords)
            self.notices = edit.final_notices()
            return result

        return command


def state(project):
    with project.store.reading() as columns:
        ids = columns.find()
        fields = {field: columns[field][ids].tobytes() for field in FIELDS if field != "revision"}
        pairs = project.store.document("pairs", {})
        checked = project.store.document("checked_frames", {})
    return (
        ids.tolist(),
        fields,
        project.class_names,
        pairs,
        project.attributes,
        checked,
        project.ignored_regions.to_dict(),
    )


def assert_views_are_fresh(project):
    def views():
        videos = project.catalog.present()
        lanes = [{name: array.tolist() for name, array in queries.lanes(project, one).items()} for one in videos]
        reports = [label_report(project, one) for one in videos]
        return lanes, reports, queries.box_counts(project), videos_by_boxes(project)

    kept = views()
    project.store._cache.clear()
    assert kept == views()


def assert_identities_are_sound(project):
    with project.store.reading() as columns:
        boxes = columns.table(columns.find())
    assert ((boxes["identity"] > 0) == (boxes["track"] >= 0)).all()
    tracked = boxes[boxes["track"] >= 0]
    assert (tracked.groupby(["video", "track"])["identity"].nunique() == 1).all()
    assert not tracked[~tracked["rejected"]].duplicated(["identity", "video", "frame"]).any()
    tracks = tracked.loc[~tracked["rejected"], ["video", "track", "identity"]].drop_duplicates()
    shared = tracks[tracks.duplicated("identity", keep=False)].sort_values(["video", "track"])
    assert shared_identities(project) == shared.to_dict("records")
