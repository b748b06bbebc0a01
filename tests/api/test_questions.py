"""What the page is told of Clean up and of the questions."""

import json

import pytest

from cropdeck.project import queries
from cropdeck.project.storage.decisions import DISMISSIBLE
from cropdeck_ui.api import commands, questions
from cropdeck_ui.api.questions import Place, question_page
from cropdeck_ui.security.places import Places
from cropdeck_ui.state.workspace import Workspace


@pytest.fixture
def opened(project, monkeypatch):
    """Every search counts as slow, as on a large project."""
    monkeypatch.setattr(questions, "QUICK_SEARCH_S", 0)
    return Workspace(project, Places(())).current


def test_a_preview_has_examples_and_no_ranking_from_before_its_analysis_is_shown(opened, project):
    assert question_page(opened)["partial"]
    job = opened.jobs.get(commands.preview_clean_up(opened, skip=["gaps"])["id"])
    job.is_running(None)
    fixes = {fix["name"]: fix for fix in json.loads(json.dumps(job.result))["fixes"]}
    assert (fixes["gaps"]["count"], fixes["gaps"]["examples"]) == (0, [])
    assert all(box["frame"] == other["frame"] for box, other in fixes["doubles"]["examples"])
    assert {other for _, other in fixes["strays"]["examples"]} == {None}

    page = json.loads(json.dumps(question_page(opened)))
    assert (page["partial"], page["complete"]) == (False, True)
    ranking = project.suspects["text"].tolist()
    for text in ranking:
        row = page["rows"][page["position"] - page["start"]]
        assert row["text"] == text
        assert bool(page["upcoming"]) == (page["position"] < len(ranking) - 1)
        first, second = page["sides"]
        assert {row["id"], row["other"]} - {None} <= {box["id"] for box in first + second}, text
        assert bool(second) == (row["reason"] not in ("short_track", "edge", "rare_class")), text
        if row["reason"] in ("gap", "id_switch"):
            assert first[-1]["frame"] < second[0]["frame"]
        page = question_page(opened, place=Place(**row), step=1)
    assert (page["position"], page["total"]) == (0, len(ranking))


def test_a_slow_search_is_not_repeated_while_the_user_waits(opened, project):
    first, *others = question_page(opened)["rows"]
    project.edit.reject_track(first["track"])
    after = question_page(opened, place=Place(**first), step=1)
    assert not after["complete"]
    assert after["rows"][0] in others
    worth = questions.search_questions(opened)["worthAnswering"]
    after = question_page(opened)
    assert (after["complete"], after["worthAnswering"]) == (True, worth)


def test_what_remains_of_a_slow_search_has_a_boxs_other_reason_and_nothing_hidden(project):
    def remaining():
        found = queries.list_questions(project, within_s=0)
        assert not found.complete
        return set(found.table[["box", "reason"]].itertuples(index=False, name=None))

    table = queries.list_questions(project).table
    single = table[table["reason"].isin(DISMISSIBLE)]
    tracks = project.boxes["track"][single["box"]]
    box, reason = single.loc[tracks.duplicated(keep=False).to_numpy(), ["box", "reason"]].iloc[0]
    asked = set(single[["box", "reason"]].itertuples(index=False, name=None))
    project.edit.dismiss(box, reason)
    # The other questions that involve its track wait for the next search.
    own = project.boxes.index[project.boxes["track"] == project.boxes["track"][box]]
    others = single[~single["box"].isin(own) & ~single["other_box"].isin(own)]
    assert asked & remaining() == set(others[["box", "reason"]].itertuples(index=False, name=None)) != set()
    again = set(queries.list_questions(project).table[["box", "reason"]].itertuples(index=False, name=None))
    assert asked - again == {(box, reason)}
    project.edit.move(box, [1, 1, 30, 30])
    assert box not in {one for one, why in remaining() if why in DISMISSIBLE}
    project.filter(classes=["car"])
    assert {*project.boxes.loc[[one for one, _ in remaining()], "class_id"]} <= {2}
