"""Searching by words, descriptions, and a file of predictions."""

from typing import Any

from cropdeck.project import queries
from cropdeck_ui.api.commands import reply_of
from cropdeck_ui.api.models import resolve_model
from cropdeck_ui.state.workspace import OpenProject

Reply = dict[str, Any]


def opinions(opened: OpenProject) -> Reply:
    return {"labels": queries.opinions(opened.project)}


def words_model(opened: OpenProject, *, model: str | None = None) -> Reply:
    return queries.words_model(opened.project, resolve_model(opened, model) if model else None)


def read_words(
    opened: OpenProject, *, text: str | None = None, attribute: str | None = None, model: str | None = None
) -> Reply:
    """Embed a search's `text`, or else the label's descriptions. Only a model that is named here is downloaded."""
    store, name = opened.project.store, resolve_model(opened, model) if model else None

    def work() -> Reply:
        phrases = [text] if text else list(queries.saved_phrases(store, attribute).values())
        queries.read_phrases(store, phrases, name)
        return {}

    return opened.jobs.start("Reading the words", work, quiet=not name).plain()


def embed_tracks(opened: OpenProject) -> Reply:
    def work() -> Reply:
        notices = queries.embed_tracks(opened.project.store, opened.project.catalog)
        return {"notices": [notice.plain() for notice in notices]}

    return opened.jobs.start("Embedding", work, quiet=True).plain()


def add_predictions(opened: OpenProject, *, path: str | None, attribute: str | None) -> Reply:
    """With no `path`, they are removed."""
    project, file = opened.project, None if path is None else opened.places.resolve(path, "Choose a CSV file first.")

    def work() -> Reply:
        before, notices = queries.revision(project), project.add_predictions(file, attribute)
        return reply_of(opened, "add_predictions", queries.Outcome(None, notices, before, queries.state(project)))

    return opened.jobs.start("Reading the predictions", work).plain()
