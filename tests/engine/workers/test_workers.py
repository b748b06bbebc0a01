"""Real worker processes, and each way in which a task can fail."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from cropdeck._util.progress import watching
from cropdeck.engine import cutter, runner
from cropdeck.engine import task as task_module
from cropdeck.engine.cutter import Method
from cropdeck.engine.settings import EngineSettings
from cropdeck.engine.task import task_spans
from cropdeck.engine.workers import standby, worker
from cropdeck.engine.workers.pool import Pool
from cropdeck.errors import CropdeckError
from cropdeck.video.demuxer import Demuxer
from support import engine
from support.engine import Faulty, make_task


def run(tasks, *, workers=2, **watchers):
    settings = EngineSettings(device="cpu", workers=workers)
    with watching(**watchers):
        results = runner.run_tasks(tasks, engine.workload_of(tasks), settings)
    return sorted(results, key=lambda result: result.key or 0)


@pytest.fixture
def one_worker(monkeypatch):
    monkeypatch.setattr(runner, "_local_workers", lambda *_: [worker.Worker(device="cpu", cores=1)])


def is_running(pid):
    status = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(status) and not status.startswith("Z")


def test_one_worker_and_many_write_the_same_files(export, tags, out, monkeypatch):
    monkeypatch.setattr(task_module, "CROPS_PER_TASK", 5)
    written = []
    for workers in 1, 2:
        assert export(tags(), workers=workers, size=48).warnings == []
        written.append({path: path.read_bytes() for path in [out / "manifest.csv", *out.glob("tag/*")]})
    assert len(written[0]) == 121
    assert written[0] == written[1]


def test_a_worker_of_an_export_loads_no_table_library():
    program = "import sys, cropdeck.engine.workers.worker_main, cropdeck.export.sink; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pandas", "pyarrow", "scipy", "cv2"} & set(loaded)


def test_a_short_job_starts_no_process_and_keeps_its_decoder(video, monkeypatch):
    opened, open_source = [], Demuxer._open
    monkeypatch.setattr(Demuxer, "_open", lambda source: opened.append(open_source(source)))
    results = run([make_task(video, [frame], key=frame) for frame in (31, 62, 93)], workers=None)
    assert [engine.tags(result) for result in results] == [[31], [62], [93]]
    assert {result.value[1] for result in results} == {os.getpid()}
    assert len(opened) == 1


def test_only_keyframe_groups_with_boxes_are_decoded(video, monkeypatch):
    packets, decode = [], Demuxer._decode_one
    monkeypatch.setattr(Demuxer, "_decode_one", lambda source, packet: packets.append(1) or decode(source, packet))
    assert engine.tags(run([make_task(video, [2, 92])], workers=1)[0]) == [2, 92]
    assert len(packets) < 60  # Less than the two groups, though the decoder runs ahead to notice damage.


def test_a_task_does_not_grow_with_its_video(video):
    longer = replace(video, seek_points=np.arange(0, 1_000_000, 30), times_s=np.arange(1_000_000) / 30)
    sizes = {len(pickle.dumps(make_task(source, range(60)).parts())) for source in (video, longer)}
    assert len(sizes) == 1
    for frames in np.arange(1_000_000), np.arange(10_000).repeat(10), np.arange(29, 1_000_000, 300):
        spans = list(task_spans(longer, frames))
        assert [span.start for span in spans[1:]] == [span.stop for span in spans[:-1]]
        assert (spans[0].start, spans[-1].stop) == (0, len(frames))
        assert all(frames[span.start] // 30 > frames[span.start - 1] // 30 for span in spans[1:])
        assert max(span.stop - span.start for span in spans) <= 2100


def test_an_exports_tasks_shrink_towards_its_end(video):
    longer = replace(video, seek_points=np.arange(0, 54_000, 10), times_s=np.arange(54_000) / 30)
    sizes = [span.stop - span.start for span in task_spans(longer, np.arange(54_000).repeat(10), workers=16)]
    assert (sum(sizes), sizes[0], max(sizes[-16:])) == (540_000, 8000, 500)
    assert sizes == sorted(sizes, reverse=True)
    few = np.arange(9, 900, 10)
    last, earlier = (list(task_spans(longer, few, workers=16, later=later)) for later in (0, 10_000))
    assert (len(earlier), len(last)) == (1, 18)


@pytest.mark.dali
def test_every_failure_of_nvdec_is_put_right_on_the_cpu_and_reported(video, monkeypatch):
    causes = {
        "hang": "a worker stopped answering",
        "blank": "NVDEC's frame 0 differs from the CPU's by",
        "error": "Generic error in an external library",
        "crash": "a worker died (Terminated",
        "memory": "MemoryError",
    }
    monkeypatch.setattr(runner, "_first_method", lambda *_, **__: Method(device="cpu", nvdec=True))
    monkeypatch.setattr(worker, "PATIENCE_S", 6)
    tasks = [make_task(engine.rehearsed(video, fault), range(9), key=key) for key, fault in enumerate([*causes, None])]
    tasks.append(make_task(tasks[1].video, range(9), key=len(tasks)))
    steps = []
    *failed, sound, later = results = run(tasks, progress=steps.append)
    assert [engine.tags(result) for result in results] == [list(range(9))] * len(tasks)
    for result, cause in zip(failed, causes.values(), strict=True):
        assert result.decoder == "FFmpeg on the CPU (after a failure with NVDEC)"
        assert result.notes[0].startswith("h264.mp4: frames 0 to 8 were done again with CPU decoding: ")
        assert cause in result.notes[0]
    assert (sound.decoder, sound.notes) == ("NVDEC on the GPU", [])
    assert (later.decoder, later.notes) == (failed[1].decoder, [])
    assert [step.done for step in steps] == list(range(0, 64, 9))


def test_a_task_that_kills_every_worker_is_given_up_and_the_rest_go_on(video, tmp_path, one_worker):
    deadly = make_task(video, [1, 2], key=0, sink=Faulty("crash", tmp_path / "marks", times=9))
    lost, sound = run([deadly, make_task(video, [40], key=1)])
    assert lost.problem.startswith("Frames 1 to 2 failed 3 times: a worker died")
    assert (lost.done, lost.unreadable.tolist(), lost.value[0]) == (True, [0, 1], [])
    assert engine.tags(sound) == [40]
    assert not is_running(sound.value[1])


def test_a_full_disk_ends_the_export_with_its_own_message(video, tmp_path, one_worker):
    with pytest.raises(CropdeckError) as raised:
        run([make_task(video, [1], sink=Faulty("disk", tmp_path / "marks"))])
    assert str(raised.value) == "The disk is full."


def test_no_memory_in_this_process_is_tried_again_and_then_fatal(video, tmp_path):
    (result,) = run([make_task(video, [1, 2], sink=Faulty("memory", tmp_path / "once"))], workers=1)
    assert engine.tags(result) == [1, 2]
    assert "memory ran out" in result.notes[0]
    with pytest.raises(CropdeckError, match="Frames 1 to 2 failed 3 times: memory ran out"):
        run([make_task(video, [1, 2], sink=Faulty("memory", tmp_path / "always", times=9))], workers=1)


def test_a_gpu_cropper_that_keeps_failing_gives_way_to_the_cpu(video, monkeypatch):
    def make_cropper(device, threads):
        cropper = real("cpu")
        if device == "auto":
            cropper.crop = lambda *_: engine.commit("memory")
        return cropper

    real = cutter.make_cropper
    monkeypatch.setattr(cutter, "make_cropper", make_cropper)
    tasks = [make_task(video, [5])]
    (result,) = runner.run_tasks(tasks, engine.workload_of(tasks), EngineSettings())
    assert (engine.tags(result), len(result.notes)) == ([5], 1)


def test_if_no_worker_can_start_this_process_does_the_work(video, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    results = run([make_task(video, [frame], key=frame) for frame in range(6)])
    assert [engine.tags(result) for result in results] == [[frame] for frame in range(6)]
    assert [note for result in results for note in result.notes] == [
        "The work was done in one process, because a worker could not start (No such file or directory)."
    ]


def test_the_other_workers_go_on_if_one_cannot_start(video):
    sound, broken = (worker.Worker(device=device, cores=1) for device in ("cpu", "no such device"))
    pool = Pool([broken, sound], Method(device="cpu", nvdec=False))
    with closing(pool):
        pool._threads[0].join()
        results = [pool.submit(make_task(video, [frame])).future.result() for frame in range(3)]
    assert [engine.tags(result) for result in results] == [[0], [1], [2]]
    (note,) = [note for result in results for note in result.notes]
    assert note.startswith("Fewer workers ran, because a worker could not start (device cannot be")


def test_lanes_share_a_process_and_a_failure_counts_only_against_its_own_task(video, tmp_path):
    waiting = Faulty("hang", tmp_path / "waiting")
    with closing(Pool(worker.Worker.lanes(3, device="simd", cores=1), Method(device="simd", nvdec=False))) as pool:
        innocent = pool.submit(make_task(video, [7], sink=waiting))
        while not waiting.marks.exists():
            time.sleep(0.05)
        first = pool.submit(make_task(video, [8])).future.result()
        guilty = pool.submit(make_task(video, [9], sink=Faulty("memory", tmp_path / "failing")))
        results = [first, innocent.future.result(), guilty.future.result()]
    assert [engine.tags(result) for result in results] == [[8], [7], [9]]
    assert [len(result.notes) for result in results] == [0, 0, 1]
    before, *after = (result.value[1] for result in results)
    assert after[0] == after[1] != before
    assert not is_running(before)
    assert not is_running(after[0])


def test_a_worker_that_loads_a_model_early_does_the_models_job(video, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "_first_method", lambda *_, **__: Method(device="simd", nvdec=False))
    tasks, loaded = [make_task(video, [frame]) for frame in range(4)], tmp_path / "loaded"
    with standby.loading_model(loaded.touch):
        early = standby._for_model.get().pid
        workload = replace(engine.workload_of(tasks), model_bytes=1)
        assert {result.value[1] for result in runner.run_tasks(tasks, workload, EngineSettings())} == {early}
    assert loaded.exists()
    with standby.loading_model(loaded.touch):
        unused = standby._for_model.get().pid
    assert not is_running(unused)


def test_cancelling_stops_a_worker_part_of_the_way_through(video, one_worker):
    cancel, tasks = threading.Event(), [make_task(video, np.arange(120).repeat(100), key=key) for key in range(3)]
    results = run(tasks, cancel=cancel, progress=lambda step: step.done and cancel.set())
    assert [(result.done, result.value) for result in results] == [(False, None)]


SCRIPT = """
import sys, time
sys.path.insert(0, {tests!r})
from cropdeck.engine.settings import EngineSettings
from cropdeck.engine.runner import run_tasks
from cropdeck.video import open_video
from support import engine, numbered

print("started", flush=True)
tasks = [engine.make_task(open_video(numbered.FIXTURES / "numbered/h264.mp4"), [7])] * 20
for result in run_tasks(tasks, engine.workload_of(tasks), EngineSettings(device="cpu", workers=2)):
    print(*engine.tags(result), result.value[1], flush=True)
    time.sleep(60)
"""


def test_a_script_needs_no_main_guard_and_its_workers_die_with_it(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT.format(tests=str(Path(__file__).parents[2])))
    with subprocess.Popen([sys.executable, tmp_path / "script.py"], stdout=subprocess.PIPE, text=True) as script:
        started, (tag, pid) = script.stdout.readline(), script.stdout.readline().split()
        was_running = is_running(pid)
        script.send_signal(signal.SIGKILL)
        assert (started, tag, was_running, script.stdout.read()) == ("started\n", "7", True, "")
    assert int(pid) != script.pid
    deadline = time.monotonic() + 10
    while is_running(pid):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"device": "gpu"}, "Cannot crop on a GPU"),
        ({"decoder": "gpu"}, "Cannot decode on a GPU"),
        ({"decoder": "gpu", "device": "cpu"}, "cannot be gpu"),
    ],
)
def test_settings_that_cannot_be_met_fail_before_any_task_is_taken(monkeypatch, changes, message):
    monkeypatch.setattr(runner, "usable_gpus", lambda: engine.commit("disk"))
    with pytest.raises(CropdeckError, match=message):
        runner.run_tasks(iter(pytest.fail, None), engine.workload_of([]), EngineSettings(**changes))
