"""The detectors that Cropdeck runs itself, beside Ultralytics' own results."""

import itertools
import shutil
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import av
import numpy as np
import pytest

import cropdeck
from cropdeck.analysis.detect import models
from cropdeck.analysis.detect.models import find_detector
from cropdeck.analysis.detect.run import _DetectingSink
from cropdeck.analysis.detect.settings import DetectSettings
from cropdeck.engine.cutter import Cutter, Method
from cropdeck.project.storage.cache import DETECTIONS, cache_folder
from cropdeck.video import open_video
from support import engine, yolo
from support.footage import encode, long_sample, remux

pytestmark = pytest.mark.model

FRAMES = 3


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="module")
def videos(folder):
    with av.open(yolo.SAMPLE) as source:
        frames = [one.to_ndarray(format="rgb24") for one in itertools.islice(source.decode(video=0), 0, 90, 30)]

    def write(name, width, height):
        def picture(number):
            return np.ascontiguousarray(frames[number][:height, 200 : 200 + width])

        return encode(folder / name, "libx264", "yuv420p", frames=FRAMES, size=(width, height), picture=picture)

    landscape, portrait = write("landscape.mp4", 566, 330), write("portrait.mp4", 306, 430)
    rotated = remux(landscape, folder / "rotated.mp4", prepare=lambda stream: stream.set_display_rotation(90))
    return [landscape, portrait, rotated]


@pytest.fixture(scope="module")
def weights(folder, videos):
    def make(design):
        path = folder / f"{design}-made.pt"
        return path if path.exists() else yolo.make_weights(design, path, video=videos[0])

    return make


def detected(model, video, tmp_path, **settings):
    with cropdeck.open(video, project=tmp_path / f"{len(list(tmp_path.iterdir()))}.cropdeck") as project:
        project.detect(model, **settings)
        return yolo.rows_of(project), project.class_names


def assert_same(ours, theirs):
    theirs = theirs[(theirs[:, 3:5] > theirs[:, 1:3]).all(axis=1)]  # Ultralytics keeps boxes that lie in the bars.
    assert len(ours) == len(theirs) >= FRAMES
    assert (yolo.differences(ours, theirs).max(axis=0) < (1, 0.01)).all()


@pytest.mark.parametrize(
    ("design", "options"),
    [
        ("yolov8n", {}),
        ("yolo11n", {"dynamic": True}),
        ("yolov5n", {"batch": 2, "imgsz": (128, 192)}),
        ("yolov8n", {"nms": True}),
        ("yolov8n", {"nms": True, "dynamic": True}),
        ("yolo26n", {"nms": False}),
        ("yolov8n-pose", {}),
        ("yolov8n-seg", {}),
    ],
    ids=[
        "v8",
        "11 of any size",
        "v5u in twos",
        "with NMS",
        "with NMS, of any size",
        "26 end to end",
        "pose",
        "segment",
    ],
)
def test_an_onnx_file_gives_ultralytics_own_boxes(weights, videos, tmp_path, design, options):
    model = yolo.export_onnx(weights(design), tmp_path / f"{design}.onnx", **{"imgsz": 160} | options)
    for video in videos:
        ours, names = detected(model, video, tmp_path)
        assert_same(ours, yolo.predicted(model, video, batch=options.get("batch", 1), imgsz=160))
    assert names[0] == "thing 0"


def test_nms_in_a_file_misses_no_frame_and_its_limits_are_said(weights, videos, tmp_path):
    from ultralytics import YOLO

    def warnings_and_frames(model, **settings):
        with cropdeck.open(videos[0], project=tmp_path / "a.cropdeck") as project:
            notices = project.detect(model, batch_size=FRAMES, **settings)
            frames = set(project.boxes["frame"])
            project.undo()
        return {notice.code: notice.text for notice in notices if notice.level == "warning"}, frames

    options = {"imgsz": 160, "nms": True, "dynamic": True}
    usual = yolo.export_onnx(weights("yolov8n"), tmp_path / "usual.onnx", batch=2, **options)
    assert warnings_and_frames(usual) == ({}, {0, 1, 2})
    assert "a confidence of 0.25, so 0.1 has no" in warnings_and_frames(usual, confidence=0.1)[0]["model_confidence"]

    tight = yolo.export_onnx(weights("yolov8n"), tmp_path / "tight.onnx", conf=0.3, max_det=2, simplify=True, **options)
    for model in (tight, tight, YOLO(tight)):  # The second comes from the cache.
        said, frames = warnings_and_frames(model)
        assert "a confidence of 0.3, so 0.25" in said["model_confidence"]
        assert "on 3 frames" in said["model_full"]
        assert frames == {0, 1, 2}


@pytest.mark.parametrize("design", ["yolov8n", "yolo26n"])
def test_a_crowd_is_not_cut_to_300(weights, videos, tmp_path, design):
    settings = {"image_size": 320, "confidence": 1e-6, "last_frame": 0}
    files = [weights(design)]
    if design == "yolov8n":
        files.append(yolo.export_onnx(files[0], tmp_path / "a.onnx", imgsz=320, dynamic=True))
    counts = [len(detected(model, videos[0], tmp_path, **settings)[0]) for model in files]
    assert min(counts) == max(counts) > 300


def test_a_slow_nms_costs_no_frame_its_boxes(weights, videos, tmp_path, monkeypatch):
    from ultralytics import YOLO

    expected, clock = yolo.predicted(weights("yolo11n"), videos[0]), itertools.count(step=10)
    for module in ("nms", "ops"):
        slow = SimpleNamespace(time=clock.__next__, perf_counter=clock.__next__)
        monkeypatch.setattr(f"ultralytics.utils.{module}.time", slow)
    assert_same(detected(YOLO(weights("yolo11n")), videos[0], tmp_path, batch_size=FRAMES)[0], expected)


def test_ultralytics_reports_nothing_though_it_was_imported_first(weights, videos, tmp_path, monkeypatch):
    from ultralytics import YOLO
    from ultralytics.utils import events

    monkeypatch.setattr(events, "_post", lambda *_: None)
    for name, value in {"enabled": True, "events": [], "rate_limit": float("inf")}.items():
        monkeypatch.setattr(events.events, name, value)
    for model in (YOLO(weights("yolo11n")), weights("yolo11n")):
        detected(model, videos[0], tmp_path)
    assert events.events.events == []
    yolo.predicted(weights("yolo11n"), videos[0])
    assert events.events.events  # The user's own runs are left as they were.


def test_a_transformers_detector_gives_all_its_queries_and_says_when_they_run_out(tmp_path):
    import transformers

    backbone = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 8], depths=[1, 1], out_features=["stage2"])
    small = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
    config = transformers.ConditionalDetrConfig(backbone_config=backbone, num_queries=150, **small)
    transformers.ConditionalDetrForObjectDetection(config).save_pretrained(tmp_path / "detr")
    transformers.ConditionalDetrImageProcessor(size={"height": 64, "width": 64}).save_pretrained(tmp_path / "detr")
    with cropdeck.open(yolo.SAMPLE, project=tmp_path / "a.cropdeck") as project:
        notices = project.detect(tmp_path / "detr", confidence=0, last_frame=0)
        assert len(project.boxes) == 150
    assert "model_full" in [notice.code for notice in notices]


def test_the_advice_for_a_gpu_brings_cudas_libraries(project, tmp_path):
    import onnxruntime

    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("it is installed")
    small_onnx(tmp_path / "a.onnx", "y = Flatten(x)", "float[1,3,64,64]")
    with pytest.raises(cropdeck.CropdeckError, match=r'pip install "onnxruntime-gpu\[cuda,cudnn\]"'):
        project.detect(tmp_path / "a.onnx", device="gpu")


def test_the_head_of_the_older_yolov5_has_a_column_for_objectness(weights, videos, tmp_path):
    """Ultralytics no longer runs that layout, so the same predictions are laid out in it: three to a cell."""
    import onnx
    from onnx import helper, numpy_helper

    plain = yolo.export_onnx(weights("yolov8n"), tmp_path / "plain.onnx", imgsz=160)
    model, anchors = onnx.load(plain), 20**2 + 10**2 + 5**2
    constants = {"sizes": np.array([4, 80]), "half": np.full((1, anchors, 1), 0.5, "f"), "two": np.array(2, "f")}
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    model.graph.node.extend(
        [
            helper.make_node("Transpose", ["output0"], ["rows"], perm=[0, 2, 1]),
            helper.make_node("Split", ["rows", "sizes"], ["boxes", "scores"], axis=2),
            helper.make_node("Mul", ["scores", "two"], ["doubled"]),
            helper.make_node("Concat", ["boxes", "half", "doubled"], ["one"], axis=2),
            helper.make_node("Concat", ["one"] * 3, ["v5"], axis=1),
        ]
    )
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("v5", onnx.TensorProto.FLOAT, [1, 3 * anchors, 85]))
    helper.set_model_props(model, {"stride": "32", "names": str([f"old {number}" for number in range(80)])})
    onnx.save(model, tmp_path / "v5.onnx")
    for video in videos:
        ours, names = detected(tmp_path / "v5.onnx", video, tmp_path)
        assert_same(ours, yolo.predicted(plain, video, iou=0.45))
    assert names[1] == "old 1"


def test_a_pt_file_or_a_loaded_model_gives_ultralytics_own_boxes(weights, videos, tmp_path):
    from ultralytics import YOLO

    model = weights("yolo11n")
    for video in videos:
        assert_same(detected(model, video, tmp_path)[0], yolo.predicted(model, video))
    loaded = detected(YOLO(model), videos[0], tmp_path, image_size=256, confidence=0.4)[0]
    assert_same(loaded, yolo.predicted(model, videos[0], imgsz=256, conf=0.4))


def test_the_very_file_that_is_named_is_loaded(weights, videos, tmp_path):
    """Ultralytics would drop the apostrophe, and load the other file."""
    shutil.copy(weights("yolov8n"), tmp_path / "anns.pt")
    model = shutil.copy(weights("yolo11n"), tmp_path / "ann's.pt")
    assert_same(detected(model, videos[0], tmp_path)[0], yolo.predicted(weights("yolo11n"), videos[0]))


def test_workers_load_their_own_model_and_new_weights_are_not_taken_for_the_old(weights, videos, tmp_path):
    model = tmp_path / "best.onnx"
    for design, workers in (("yolov8n", 2), ("yolov8n-pose", 1)):
        yolo.export_onnx(weights(design), model, imgsz=160)
        assert_same(detected(model, videos[0], tmp_path, workers=workers)[0], yolo.predicted(model, videos[0]))


def test_new_weights_beside_the_same_graph_are_not_taken_for_the_old(weights, videos, tmp_path):
    import onnx

    model, data = yolo.export_onnx(weights("yolov8n"), tmp_path / "a.onnx", imgsz=160), tmp_path / "a.onnx.data"
    onnx.save(onnx.load(model), model, save_as_external_data=True, location=data.name)
    before = detected(model, videos[0], tmp_path)[0]
    (np.fromfile(data, np.float32) * np.float32(1.001)).tofile(data)
    assert not np.array_equal(detected(model, videos[0], tmp_path)[0], before)


def test_the_app_detects_before_it_starts(weights, videos, tmp_path):
    from support.browser import Server  # A machine with a GPU may have no Playwright.

    model, video = (
        yolo.export_onnx(weights("yolov8n"), tmp_path / "best.onnx", imgsz=160),
        shutil.copy(videos[0], tmp_path),
    )
    Server(video, "--model", "best.onnx", "--confidence", 0.4, cwd=tmp_path).kill()
    with cropdeck.open(video) as project:
        assert_same(yolo.rows_of(project), yolo.predicted(model, video, conf=0.4))


def small_onnx(path, node, inputs, **facts):
    import onnx

    text = f'<ir_version: 9, opset_import: ["": 17]> g ({inputs} x) => (float[?, ?] y) {{ {node} }}'
    onnx.helper.set_model_props(model := onnx.parser.parse_model(text), facts)
    onnx.save(model, path)


HUGE = "s = Constant<value = int64[4] {1000000000, 3, 64, 64}>() e = Expand(x, s) y = Flatten(e)"


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.onnx", lambda path: path.write_text("<html>"), "a.onnx does not load as a detector"),
        ("a.pt", lambda path: path.write_text("<html>"), "a.pt does not load as a detector"),
        ("a.onnx", lambda path: small_onnx(path, "y = Flatten(x)", "float[1,3,64,64]"), r"unknown head.*\[N, 12288\]"),
        ("a.onnx", lambda path: small_onnx(path, "y = Flatten(x)", "float[1,64]"), "is no YOLO detector"),
        ("a.onnx", lambda path: small_onnx(path, "y = Flatten(x)", "float[1,3,64,64]", task="obb"), "the task obb"),
        ("a.onnx", lambda path: small_onnx(path, HUGE, "float[1,3,64,64]"), "too little memory for a.onnx"),
    ],
)
def test_a_file_that_is_no_detector_is_refused(project, tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(cropdeck.CropdeckError, match=message):
        project.detect(tmp_path / name, last_frame=0)
    assert project.undo() is None


def test_another_networks_checkpoint_is_refused_by_its_own_name(project, tmp_path):
    import torch

    torch.save({"weight": torch.zeros(1)}, tmp_path / "state.pt")
    with pytest.raises(cropdeck.CropdeckError, match=r"^state\.pt does not load as a detector") as refusal:
        project.detect(tmp_path / "state.pt")
    assert "weights.pt" not in str(refusal.value)


def test_an_image_model_is_no_detector(project):
    with pytest.raises(cropdeck.CropdeckError, match="dinov2-small does not load as a detector"):
        project.detect("facebook/dinov2-small", last_frame=0)


def test_a_folders_own_code_is_never_run(project, tmp_path):
    (tmp_path / "config.json").write_text(
        '{"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModelForObjectDetection": "own.M"}}'
    )
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(cropdeck.CropdeckError, match="does not load as a detector"):
        project.detect(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.dali
@pytest.mark.parametrize("design", ["yolo11n", "yolov8n-pose", "yolo26n"])
def test_the_direct_path_gives_ultralytics_own_boxes_from_either_decoder(weights, videos, monkeypatch, design):
    """A rehearsal on the CPU, in full precision. NVDEC's colours are a level or two off, which these weights feel."""
    import torch
    from ultralytics import YOLO

    from cropdeck.analysis.detect.yolo_gpu import YoloOnGpu

    network = YoloOnGpu(YOLO(weights(design)), None, "cpu")
    network._use(torch.float32)
    monkeypatch.setattr(models, "_network", lambda *_: network)
    settings, frames = DetectSettings(batch_size=2), np.arange(FRAMES)
    for path, nvdec in itertools.product(videos, (False, True)):
        video, sink = open_video(path), _DetectingSink(find_detector(weights(design), settings), frames, 2, settings)
        task = engine.make_task(
            engine.rehearsed(video), frames, [(0, 0, video.width, video.height)] * FRAMES, sink=sink
        )
        with closing(Cutter("cpu", 1)) as cutter:
            ours = cutter.run(task, Method(device="cpu", nvdec=nvdec), lambda rows: True).value.boxes
        ours = ours[ours[:, 5] >= sink._model.confidence]  # The sink keeps the weak boxes too.
        theirs = yolo.predicted(weights(design), path)
        if nvdec:
            assert yolo.share_found(ours, theirs[(theirs[:, 3:5] > theirs[:, 1:3]).all(axis=1)]) > 0.8
        else:
            assert_same(ours, theirs)


def test_weights_that_overflow_in_half_precision_run_in_full(weights):
    from ultralytics import YOLO

    from cropdeck.analysis.detect.yolo_gpu import YoloOnGpu

    model, frames = YOLO(weights("yolov8n")), [np.random.default_rng(0).integers(0, 256, (32, 64, 3), np.uint8)]
    model.model.model[0].bn.weight.data *= 1e6
    model.model.model[1].conv.weight.data /= 1e6
    (rows,) = YoloOnGpu(model, 64, "cpu")(frames, 1e-6)
    assert len(rows)
    assert np.isfinite(rows).all()


@pytest.mark.gpu
def test_a_gpu_finds_the_boxes_of_the_cpu_with_either_decoder(tmp_path):
    """Made-up weights feel half precision more than trained ones, which benchmarks/detect.py compares."""
    model, video = yolo.make_weights("yolo11n", tmp_path / "made.pt", size=320), long_sample(tmp_path / "long.mp4")
    expected = detected(model, video, tmp_path, device="cpu", last_frame=19)[0]
    for last_frame in 19, None:  # The short job is decoded on the CPU, in this process.
        shutil.rmtree(cache_folder(DETECTIONS))
        with cropdeck.open(video, project=tmp_path / f"to-{last_frame}.cropdeck") as project:
            notices = project.detect(model, device="gpu", last_frame=last_frame)
            assert [notice.text for notice in notices if notice.level == "warning"] == []
            assert yolo.share_found(yolo.rows_of(project), expected, confidence=0.7) >= 0.8


@pytest.mark.gpu
@pytest.mark.parametrize("design", ["yolov8n-seg", "yolo11n"])
def test_a_replayed_network_follows_its_frames_through_changes_of_size(weights, design):
    import torch
    from ultralytics import YOLO

    from cropdeck.analysis.detect.yolo_gpu import YoloOnGpu

    network, random = YoloOnGpu(YOLO(weights(design)), None), np.random.default_rng(0)
    for count, height in (2, 90), (2, 160), (2, 90), (1, 160), (3, 90), (2, 160):
        frames = list(random.integers(0, 256, (count, height, 160, 3), np.uint8))
        replayed = network([torch.from_numpy(frame).cuda() for frame in frames], 0.01)
        for ours, theirs in zip(replayed, network(frames, 0.01), strict=True):
            assert len(ours)
            assert np.allclose(ours, theirs, atol=0.01)
    assert network._can_replay


@pytest.mark.gpu
def test_a_network_that_cannot_be_recorded_runs_all_the_same(weights):
    program = f"""
import torch, ultralytics
from cropdeck.analysis.detect.yolo_gpu import YoloOnGpu
network = YoloOnGpu(ultralytics.YOLO({str(weights("yolov8n"))!r}), None)
network._network.model[3].register_forward_hook(lambda layer, inputs, output: output + 0 * output.max().item())
frames = list(torch.randint(256, (2, 90, 160, 3), dtype=torch.uint8).cuda())
first, second = network(frames, 0.01), network(frames, 0.01)
assert len(first[0]) and (first[0] == second[0]).all() and not network._can_replay
"""
    subprocess.run([sys.executable, "-c", program], check=True)
