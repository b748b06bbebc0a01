"""Analysing with an image model."""

import shutil
import sys

import numpy as np
import pytest

import cropdeck
from cropdeck._util.progress import watching
from cropdeck.analysis.hub import find_model
from cropdeck.analysis.model import ImageModel
from cropdeck.project.appearance.embeddings import MODEL_DOCUMENT, analyze, cached_embeddings
from cropdeck.project.appearance.similarity import similar_tracks
from cropdeck.project.storage.cache import cache_folder

NAME = "facebook/dinov2-small"


def stages_of(project, model=None):
    stages = []
    with watching(lambda now: stages.append(now.stage)):
        notices = analyze(project.store, project.catalog, model)
    return list(dict.fromkeys(stages)), [notice.code for notice in notices]


def test_without_the_extra_the_error_has_the_command(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(cropdeck.CropdeckError, match="pip install torch torchvision transformers"):
        analyze(project.store, project.catalog, NAME)


def test_a_model_that_only_the_project_names_is_not_loaded(project):
    with project.store.step("From someone else") as step:
        step.documents[MODEL_DOCUMENT] = {"name": NAME, "key": "model-0"}
    assert stages_of(project) == (["Analysing"], ["model_not_used"])
    assert cached_embeddings(project.store, project.catalog).vectors.shape[1] == 688
    assert stages_of(project, "colours") == stages_of(project) == ([], [])


@pytest.mark.model
def test_a_model_joins_the_colours_and_is_remembered(project, sample):
    project.edit.reject(project.boxes.query("frame > 10").index)
    assert stages_of(project, NAME)[0][-2:] == ["Analysing", "Loading the model"]
    vectors = cached_embeddings(project.store, project.catalog).vectors
    colours, features = np.hsplit(vectors.astype(float), [688])
    assert features.shape[1] == 384
    assert np.allclose(np.linalg.norm(features, axis=1), np.linalg.norm(colours, axis=1), rtol=0.01)
    assert similar_tracks(project.store, project.catalog, project.boxes["track"].iloc[0], 0)["similarity"].notna().any()

    with cropdeck.open(sample / "walkers.mp4") as again:
        assert stages_of(again) == ([], [])
        assert np.array_equal(cached_embeddings(again.store, again.catalog).vectors, vectors)
        again.edit.draw(0, [5, 5, 50, 90])
        assert stages_of(again) == (["Analysing", "Loading the model"], [])
        assert len(cached_embeddings(again.store, again.catalog).ids) == len(vectors) + 1
    shutil.rmtree(cache_folder())
    with cropdeck.open(sample / "walkers.mp4") as again:
        assert stages_of(again) == (["Analysing"], ["model_not_used"])


@pytest.mark.model
def test_a_folder_gives_the_model_s_own_features_and_its_code_never_runs(tmp_path):
    """With a GPU, this compares half precision there with full precision on the CPU."""
    import torch
    from transformers import AutoImageProcessor, AutoModel

    folder = find_model(str(find_model(NAME, download=True)), download=False)
    crops, model = (
        np.random.default_rng(0).integers(0, 256, (2, 7, 7, 3), np.uint8).repeat(32, 1).repeat(32, 2),
        ImageModel(folder),
    )
    inputs = AutoImageProcessor.from_pretrained(folder)(list(crops), do_resize=False, return_tensors="pt")
    expected = AutoModel.from_pretrained(folder)(**inputs).pooler_output
    assert torch.cosine_similarity(expected, torch.tensor(model.describe(crops)).float()).min() > 0.999
    assert model.on_gpu == torch.cuda.is_available()

    shutil.copy(folder / "preprocessor_config.json", tmp_path)
    (tmp_path / "config.json").write_text(
        '{"model_type": "own", "auto_map": {"AutoConfig": "own.A", "AutoModel": "own.B"}}'
    )
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    with pytest.raises(cropdeck.CropdeckError, match="needs no code of its own"):
        ImageModel(find_model(str(tmp_path), download=False))
    assert not (tmp_path / "ran").exists()
