"""What the page is told of Clean up and of the questions."""

import json

from cropdeck_ui.api import commands
from cropdeck_ui.api import questions as suspects
from cropdeck_ui.security.places import Places
from cropdeck_ui.state.workspace import Workspace


def test_a_preview_has_examples_and_completes_the_questions_which_show_both_sides(project):
    opened = Workspace(project, Places(())).current

    def page():
        suspects.search_suspects(opened)
        return suspects.suspects_page(opened, reason=None, start=0, stop=200)

    assert page()["partial"]
    job = opened.jobs.get(commands.preview_clean_up(opened, skip=["gaps"])["id"])
    job.is_running(None)
    fixes = {fix["name"]: fix for fix in json.loads(json.dumps(job.result))["fixes"]}
    assert (fixes["gaps"]["count"], fixes["gaps"]["examples"]) == (0, [])
    assert all(box["frame"] == other["frame"] for box, other in fixes["doubles"]["examples"])
    assert {other for _, other in fixes["strays"]["examples"]} == {None}

    after = page()
    assert (after["partial"], "same_object" in after["reasons"]) == (False, True)
    for listed in after["rows"]:
        found = suspects.suspect_near(opened, place=suspects.Place(**listed), step=0, sides=True)
        row = json.loads(json.dumps(found))["suspect"]
        assert row == listed | {"sides": row["sides"]}
        assert bool(found["upcoming"]) == (found["position"] < after["total"] - 1)
        first, second = row["sides"]
        assert {row["id"], row["other"]} - {None} <= {box["id"] for box in first + second}, row["text"]
        assert bool(second) == (row["reason"] not in ("short_track", "edge", "rare_class")), row["text"]
        if row["reason"] in ("gap", "id_switch"):
            assert first[-1]["frame"] < second[0]["frame"]
