"""Which image models are taken, and what is said when the hub refuses one."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from cropdeck import CropdeckError
from cropdeck._util.progress import Stage
from cropdeck.analysis import describe
from cropdeck.analysis.descriptor import VECTOR_LENGTH
from cropdeck.analysis.model import ImageModel
from cropdeck.analysis.model_source import ModelSource
from cropdeck.boxes.table import box_table
from cropdeck.video import open_video
from support.footage import long_sample

pytestmark = pytest.mark.model

SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16, "patch_size": 8}


def saved(folder, design, config, *, size=(32, 32), without=None):
    import transformers

    network = getattr(transformers, design)(config)
    weights = {name: value for name, value in network.state_dict().items() if not without or without not in name}
    network.save_pretrained(folder, state_dict=weights)
    transformers.ViTImageProcessor(size=dict(zip(("height", "width"), size, strict=True))).save_pretrained(folder)
    return folder


def test_only_weights_that_are_used_may_not_be_missing(tmp_path):
    from transformers import CLIPConfig, ViTConfig

    config = ViTConfig(image_size=32, **SMALL)
    with pytest.raises(CropdeckError, match="lacks weights, which would be random"):
        ImageModel(saved(tmp_path / "part", "ViTModel", config, without="patch_embeddings"))

    crops = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), np.uint8)
    clip = CLIPConfig(text_config=SMALL, vision_config=SMALL | {"image_size": 32})
    for folder in (
        saved(tmp_path / "classifier", "ViTForImageClassification", config),
        saved(tmp_path / "clip", "CLIPModel", clip, without="text_model"),
    ):
        assert np.array_equal(ImageModel(folder).describe(crops), ImageModel(folder).describe(crops))


def test_a_model_that_masks_at_random_is_refused(tmp_path):
    from transformers import ViTMAEConfig

    with pytest.raises(CropdeckError, match="masks it at random"):
        ImageModel(saved(tmp_path, "ViTMAEModel", ViTMAEConfig(image_size=32, **SMALL)))


def test_a_tall_model_runs_and_naflex_is_refused_by_name(tmp_path):
    from transformers import Siglip2ImageProcessor, Siglip2VisionConfig, ViTConfig

    tall = ImageModel(saved(tmp_path / "tall", "ViTModel", ViTConfig(image_size=(32, 16), **SMALL), size=(32, 16)))
    assert tall.describe(np.zeros((3, tall.side, tall.side, 3), np.uint8)).shape == (3, 16)

    folder = saved(tmp_path / "naflex", "Siglip2VisionModel", Siglip2VisionConfig(**SMALL))
    Siglip2ImageProcessor(patch_size=8).save_pretrained(folder)
    with pytest.raises(CropdeckError, match=r"as NaFlex .* takes pictures of one size"):
        ImageModel(folder)


class RefusingHub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(401)
        self.send_header("X-Error-Code", "GatedRepo" if "gated" in self.path else "RepoNotFound")
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_HEAD = do_GET  # noqa: N815


def test_a_gated_or_private_model_says_to_log_in(tmp_path):
    program = """
from cropdeck.analysis.hub import CropdeckError, find_model
for name in ("team/gated", "team/private"):
    try:
        find_model(name, download=True)
    except CropdeckError as error:
        print(error)
"""
    with HTTPServer(("127.0.0.1", 0), RefusingHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path), "no_proxy": "*"}
        printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
        hub.shutdown()
    gated, private = printed.splitlines()
    assert "is gated. Ask for access at https://huggingface.co/team/gated, then log in" in gated
    assert "If the model is private, log in with `hf auth login`" in private


@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_a_worker_gives_the_embeddings_of_this_process(tmp_path, monkeypatch, device):
    from transformers import ViTConfig

    folder = saved(tmp_path / "model", "ViTModel", ViTConfig(image_size=32, **SMALL))
    video = open_video(long_sample(tmp_path / "long.mp4", 120 if device == "gpu" else 1))
    frames = np.arange(0, video.frame_count, 10)
    corner = np.random.default_rng(0).integers(0, 300, (len(frames), 2))
    boxes = box_table(frame=frames, xyxy=np.hstack([corner, corner + np.array([50, 120])])).assign(video=0)
    found = []
    for in_worker in False, True:
        monkeypatch.setattr(describe, "_repays_a_worker", lambda *_, answer=in_worker: answer)
        parts = list(describe.embed_boxes(boxes, {0: video}, ModelSource(folder, "key"), Stage("Analysing")))
        assert [note for part in parts for note in part.notes] == []
        order = np.concatenate([part.rows for part in parts]).argsort()
        found.append(np.vstack([part.vectors for part in parts if len(part.rows)])[order] / VECTOR_LENGTH)
    assert len(found[0]) == len(frames)
    assert (found[0] * found[1]).sum(axis=1).min() > 0.99
    assert (found[0] * found[1][::-1]).sum(axis=1).min() < 0.9
