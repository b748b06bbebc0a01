import re
import sys

import cv2
import numpy as np
import pandas as pd
import pytest

import cropdeck
from cropdeck import CropdeckError, triton_inputs
from cropdeck.crop import encode_image, make_cropper, plan_windows
from cropdeck.project.saved.settings import save_settings
from cropdeck.training.triton import TritonSettings, write_triton_model
from cropdeck_ui.cli import main

FITS = ["expand", "letterbox", "stretch", "window"]


def load(folder, **options):
    from nvidia.dali import Pipeline

    return Pipeline.deserialize(filename=str(folder / "1/model.dali"), **options)


def infer(model, files, inputs):
    for name, batch in {"image": [np.frombuffer(file, np.uint8) for file in files], **inputs}.items():
        model.feed_input(name, batch)
    (crops,) = model.run()
    return [np.array(crop) for crop in crops.as_cpu()]


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.dali
@pytest.mark.parametrize("settings", [*({"fit": fit, "size": "65x96"} for fit in FITS), {"size": "native"}], ids=str)
def test_the_model_gives_the_exports_crops(project, tmp_path, settings):
    project.edit.reject(project.boxes.index[project.boxes.frame > 0])
    project.edit.draw(0, (-20, 100, 700, 160), label=0)  # too wide to expand, so it gets bars
    project.export(tmp_path / "dataset", format="png", device="cpu", **settings)
    manifest = pd.read_csv(tmp_path / "dataset/manifest.csv")
    with project.catalog.video(0).reader() as reader:
        frame = reader.read(0).rgb()

    inputs = triton_inputs(manifest, frame.shape[1::-1], **settings)
    model = load(project.export_triton(tmp_path / "model", **settings))
    crops = infer(model, [encode_image(frame, "png")] * len(manifest), inputs)

    assert len(crops) == 8
    for name, column in inputs.items():
        np.testing.assert_allclose(column[:, 0], manifest[name], atol=1e-6)
    for crop, path in zip(crops, manifest.path, strict=True):
        np.testing.assert_array_equal(crop, cv2.imread(str(tmp_path / "dataset" / path), cv2.IMREAD_COLOR_RGB))


@pytest.mark.dali
@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("size", [(32, 32), (21, 50), (48, 9)])
def test_the_model_follows_the_cropper_for_any_box_and_frame(tmp_path, fit, size):
    random, settings = np.random.default_rng(0), TritonSettings(fit=fit, size=size)
    write_triton_model(tmp_path, settings)
    model, cropper = load(tmp_path), make_cropper("cpu")
    for _ in range(4):
        frame_wh = random.integers(1, 120, (64, 2))
        frames = [random.integers(1, 256, (height, width, 3), np.uint8) for width, height in frame_wh]
        centres, halves = random.random((64, 2)) * frame_wh, random.random((64, 2)) ** 2 * 60 + 0.1
        boxes = np.hstack([centres - halves, centres + halves])
        inputs = triton_inputs(boxes, frame_wh, fit=fit, size=size)
        crops = infer(model, [encode_image(frame, "png") for frame in frames], inputs)
        windows = plan_windows(boxes, frame_wh, settings)
        np.testing.assert_array_equal(np.stack(crops), np.stack(cropper.crop(frames, windows)))


@pytest.mark.dali
def test_the_model_normalises_bars_as_black_and_its_config_describes_it(project, tmp_path):
    mean, std = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
    settings = {"size": "8x5", "fit": "letterbox", "pad": 0}
    out = project.export_triton(tmp_path / "model", mean=mean, std=std, channels_first=True, **settings)
    inputs = triton_inputs([0, 0, 5, 5], (9, 9), **settings)
    (crop,) = infer(load(out), [encode_image(np.full((9, 9, 3), 255, np.uint8), "jpg")], inputs)

    expected = np.zeros((5, 8, 3))
    expected[:, 1:6] = 1
    np.testing.assert_allclose(crop, ((expected - mean) / std).transpose(2, 0, 1), atol=1e-5)
    declared = re.findall(r'name: "(\w+)" data_type: TYPE_(\w+) dims: \[(.*?)\]', (out / "config.pbtxt").read_text())
    assert crop.dtype == np.float32
    assert declared == [
        ("image", "UINT8", "-1"),
        *((name, "FP32", "1") for name in inputs),
        ("crop", "FP32", "3, 5, 8"),
    ]


@pytest.mark.dali
def test_only_its_own_unedited_folder_is_replaced(project, tmp_path):
    out = tmp_path / "model"
    first = files_in(project.export_triton(out))
    (out / "notes.txt").write_text("mine")
    second = files_in(project.export_triton(out, size=64, device="gpu"))
    assert set(first) == {"config.pbtxt", "1/model.dali"}
    assert all(second[name] != first[name] for name in first)
    assert second["notes.txt"] == b"mine"
    assert b"KIND_GPU" in second["config.pbtxt"]
    assert first["config.pbtxt"].endswith(b"dynamic_batching { preferred_batch_size: [1] }\n")
    assert not any(b".py" in files["1/model.dali"] for files in (first, second))

    (out / "1/model.dali").write_text("mine")
    with pytest.raises(CropdeckError, match=r"model\.dali has been replaced"):
        project.export_triton(out)
    (out / "1/model.dali").write_bytes(second["1/model.dali"])

    for config, message in [(second["config.pbtxt"] + b"dynamic_batching {}", "edited"), (b"", "did not write")]:
        (out / "config.pbtxt").write_bytes(config)
        with pytest.raises(CropdeckError, match=message):
            project.export_triton(out)
        assert files_in(out) == second | {"config.pbtxt": config}
    with pytest.raises(CropdeckError, match="is a file"):
        project.export_triton(out / "notes.txt")


def test_without_dali_nothing_is_written(project, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cropdeck.training.triton_graph", None)
    with pytest.raises(CropdeckError, match="needs DALI"):
        project.export_triton(tmp_path / "model")
    assert not (tmp_path / "model").exists()


@pytest.mark.dali
@pytest.mark.parametrize(("source", "fit"), [([], "expand"), (["walkers.mp4"], "letterbox")])
def test_the_command_takes_the_projects_settings_and_prints_the_call(project, sample, monkeypatch, capsys, source, fit):
    save_settings(project.store, {"fit": "letterbox", "size": 100, "device": "gpu"})
    monkeypatch.chdir(sample)
    with pytest.raises(SystemExit, match="0"):
        main(["triton", *source, "--out", "model", "--size", "64x32", "--channels-first"])

    call = f"cropdeck.triton_inputs(boxes, (width, height), size='64x32', pad=0.1, fit='{fit}')"
    config = (sample / "model/config.pbtxt").read_text()
    versions = f"Written with DALI {sys.modules['nvidia.dali'].__version__}. The server needs DALI 2.1 or later."
    assert capsys.readouterr().out.endswith(f"{versions}\nInputs: {call}\n")
    assert f"# {versions}\n" in config
    assert all(part in config for part in (call, "[3, 32, 64]", "KIND_CPU"))


def test_inputs_are_the_window_in_dalis_terms():
    inputs = cropdeck.triton_inputs([[10, 20, 30, 60]], (120, 60), size="native", pad=0)
    assert {name: column.tolist() for name, column in inputs.items()} == {
        "crop_pos_x": [[np.float32(0.1)]],
        "crop_pos_y": [[1]],
        "crop_w": [[20]],
        "crop_h": [[40]],
    }
    assert triton_inputs([], (120, 60))["crop_w"].shape == (0, 1)


@pytest.mark.parametrize(
    ("boxes", "frame_wh", "message"),
    [
        (np.ones((2, 6)), (9, 9), "Cannot read the boxes"),
        (pd.DataFrame({"x": [1], "y": [1], "w": [2], "h": [2]}), (9, 9), "Cannot read the boxes"),
        ([0, 0, 5, 5], (9, 9, 3), "Cannot read frame_wh"),
        ([0, 0, 5, 5], (9, 0), "Cannot read frame_wh"),
        ([0, 0, 5, 5], [(9, 9), (9, 9)], "Cannot read frame_wh"),
        ([[0, 0, 5, 5], [10, 0, 15, 5]], (9, 9), "Box 1, .* has no pixel"),
    ],
)
def test_bad_inputs_are_refused(boxes, frame_wh, message):
    with pytest.raises(CropdeckError, match=message):
        triton_inputs(boxes, frame_wh)
