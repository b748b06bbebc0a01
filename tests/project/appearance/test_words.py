"""Searching and describing with a tiny model. The page's test runs a trained one."""

import sys
import threading

import numpy as np
import pytest

import cropdeck
from cropdeck._util.progress import watching
from cropdeck.analysis.model import ImageModel
from cropdeck.analysis.words import WordsModel
from cropdeck.project import queries
from support.edits import state
from support.shapes import across, write_shapes
from support.tiny_clip import SMALL, tiny_model

# Track 1 + 4 * visit + thing.
PASSES = [across(thing, 10 * visit, (thing + visit) % 6, length=9) for visit in range(5) for thing in range(4)]
BY_SEARCH = {"by": "box", "sort": "search", "descending": True, "rejected": False, "class_id": None}


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    path = tmp_path_factory.mktemp("shapes") / "shapes.mp4"
    return path, write_shapes(path, PASSES).drop(columns="thing")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("clip"))


@pytest.fixture
def project(footage, tmp_path):
    with cropdeck.open(*footage, project=tmp_path / "shapes.cropdeck") as opened:
        opened.edit.add_attribute("kind", ["ant", "bee"])
        yield opened


@pytest.fixture
def embedded(monkeypatch):
    """The size of each batch of crops that a model gets."""
    counts, describe = [], ImageModel.describe
    monkeypatch.setattr(ImageModel, "describe", lambda self, crops: counts.append(len(crops)) or describe(self, crops))
    return counts


def test_without_the_extra_the_error_has_the_command(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(cropdeck.CropdeckError, match="pip install torch"):
        project.search("a bee")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda project: project.search(), "one of text and like"),
        (lambda project: project.search(" "), "Give some words"),
        (lambda project: project.search(like=[]), "at least one kept box"),
        (lambda project: project.search(like=10**6), "no box 1000000"),
        (lambda project: project.suggest("kind", descriptions={"cow": "a cow"}), "no kind 'cow'"),
        (lambda project: project.suggest("kind", descriptions=["a bee"]), "texts by value"),
        (lambda project: project.suggest(descriptions={}), "two or more named classes"),
    ],
)
def test_bad_words_are_refused_before_a_model_is_needed(project, call, message):
    with pytest.raises(cropdeck.CropdeckError, match=message):
        call(project)


@pytest.mark.model
@pytest.mark.parametrize("design", ["CLIP", "Siglip"])
def test_crops_and_phrases_are_compared_as_the_model_itself_does(tmp_path, design):
    import torch
    from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

    folder, crops = tiny_model(tmp_path, design), np.random.default_rng(0).integers(0, 256, (3, 32, 32, 3), np.uint8)
    tokens = AutoTokenizer.from_pretrained(folder)(["a bee", "cat"], padding="max_length", max_length=8)
    pixels = AutoImageProcessor.from_pretrained(folder)(list(crops), return_tensors="pt")
    with torch.no_grad():
        own = AutoModel.from_pretrained(folder)(**tokens.convert_to_tensors("pt"), **pixels)
    model = WordsModel(folder)
    vectors = model.describe(crops)
    similarity = vectors / np.linalg.norm(vectors, axis=1, keepdims=True) @ model.embed(["A Bee", "cat"]).T
    assert np.allclose(similarity, own.image_embeds @ own.text_embeds.T, atol=0.01)


@pytest.mark.model
def test_a_few_crops_of_each_track_are_embedded_once(project, model, embedded):
    loose = project.edit.draw(0, (200, 200, 220, 236))
    found = project.search("a bee", model=model)
    assert list(found) == ["video", "track", "box", "score"]
    assert found["score"].is_monotonic_decreasing
    assert found["box"][found["track"].isna()].tolist() == [loose]
    assert sorted(project.boxes["track"][found["box"]].dropna()) == list(range(1, 21))
    assert sum(embedded) == 20 * 3 + 1

    example = project.boxes.query("track == 2").index[0]
    assert sorted(project.search(like=example)["track"][:5]) == [2, 6, 10, 14, 18]
    project.edit.reject_track(6)
    project.edit.set_track_attribute(2, "kind", "bee")
    with cropdeck.open(project.path) as again:
        for opened in (project, again):
            scores = opened.search("a bee").set_index("box")["score"]
            assert np.allclose(scores, found.query("track.isna() or track != 6")["score"], atol=1e-5)
    assert sum(embedded) == 20 * 3 + 1

    # Half of track 1 now shows another thing, so its vector is made again.
    project.edit.swap(1, 2, 4)
    project.edit.reject(found["box"][found["track"].isin([3, 4])])
    with cropdeck.open(project.path) as again:
        assert np.allclose(project.search("a bee")["score"], again.search("a bee")["score"], atol=1e-5)
    project.edit.reject(project.boxes.index)
    assert project.search("a bee").empty
    assert project.suggest("kind", descriptions={}).empty
    project.undo()
    assert len(project.search("a bee")) == 20


@pytest.mark.model
def test_a_cancelled_job_leaves_results_and_goes_on(project, model, embedded):
    cancel, query = threading.Event(), queries.GridQuery(**BY_SEARCH, text="a bee")
    with watching(lambda _: embedded and cancel.set(), cancel), pytest.raises(cropdeck.CancelledError):
        project.search("a bee", model=model)
    known = ~np.isnan(queries.make_listing(project, query).values)
    assert 0 < known.sum() == sum(embedded) < len(known) == 20
    assert known[: known.sum()].all()
    project.search("a bee")
    assert sum(embedded) == 20 * 3
    assert not np.isnan(queries.make_listing(project, query).values).any()


@pytest.mark.model
def test_labels_take_over_from_descriptions_that_say_nothing(project, model):
    project.edit.add_attribute("kind", ["cat", "doe"])
    before, table = state(project), project.suggest("kind", descriptions={"ant": "a small ant"}, model=model)
    assert list(table) == ["video", "track", "value", "score"]
    assert table["value"].notna().sum() == 20
    assert state(project) == before
    kinds = project.attributes["kind"]
    for track in range(1, 9):
        project.edit.set_track_attribute(track, "kind", kinds[(track - 1) % 4])
    table = project.suggest("kind", descriptions={})
    assert table["value"].tolist() == [kinds[(track - 1) % 4] for track in table["track"]]


@pytest.mark.model
def test_a_model_that_cannot_serve_is_refused_and_not_kept(project, model, tmp_path, monkeypatch):
    import torch
    from transformers import ViTConfig, ViTImageProcessor, ViTModel

    ViTModel(ViTConfig(image_size=32, patch_size=8, **SMALL)).save_pretrained(tmp_path / "vit")
    ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(tmp_path / "vit")
    (tiny_model(tmp_path / "mute") / "tokenizer_config.json").unlink()
    revision = queries.revision(project)

    def refused(folder, message, text="a bee"):
        with pytest.raises(cropdeck.CropdeckError, match=message):
            project.search(text, model=folder)

    refused(tmp_path / "vit", "has no text side")
    refused(tmp_path / "mute", "has no tokenizer")
    refused(tiny_model(tmp_path / "part", without="text_projection"), "lacks weights of its text side")
    refused(model, "over the model's 8 tokens", "a bee " * 9)
    with monkeypatch.context() as patch:
        patch.setattr("cropdeck.analysis.model.free_memory", lambda: 1000)
        refused(tiny_model(tmp_path / "large"), "too little memory")
    with monkeypatch.context() as patch:
        patch.setattr(torch.nn.Linear, "forward", lambda *_: torch.empty(2**55))
        refused(model, "too little memory", "a doe")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    refused(None, "To download it, give model='google/siglip2-base-patch16-224'. It has 1.5 GB")
    assert queries.revision(project) == revision
