"""Workers that start ahead of their job: real processes, on a machine that claims to have a GPU."""

import subprocess
import sys
import threading
import time
from dataclasses import replace

import pandas as pd
import psutil
import pytest

from cropdeck._util import cuda
from cropdeck.engine import capacity, runner, task
from cropdeck.engine.cutter import Method
from cropdeck.engine.settings import EngineSettings
from cropdeck.engine.workers import standby
from support import engine


@pytest.fixture
def waiting(monkeypatch):
    """Starts two workers, and returns their process ids."""
    monkeypatch.setattr(cuda, "gpu_names", lambda: ["A GPU"])
    monkeypatch.setattr(cuda, "free_bytes", lambda ordinal: 80e9)
    monkeypatch.setattr(standby, "gpu_places", lambda *_: [0, 0])

    def start():
        standby.prepare()
        assert len(standby._current) == 2
        return [process.pid for _, process in standby._current._waiting]

    yield start
    standby.dismiss()


def wait_until_gone(pids):
    deadline = time.monotonic() + 20
    while any(map(psutil.pid_exists, pids)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def run(video, **workload):
    tasks = [engine.make_task(engine.rehearsed(video), [7])]
    (result,) = runner.run_tasks(tasks, replace(engine.workload_of(tasks), **workload), EngineSettings(device="cpu"))
    assert (engine.tags(result), result.notes) == ([7], [])
    return result.value[1]


@pytest.mark.dali
def test_a_job_takes_the_workers_that_stand_by_and_ends_them(waiting, video, monkeypatch):
    monkeypatch.setattr(runner, "_gpu_count", lambda settings: 1)
    monkeypatch.setattr(runner, "_first_method", lambda *_, **__: Method(device="cpu", nvdec=True))
    monkeypatch.setattr(runner, "worker_places", lambda *_, **__: [0])
    dead, living = waiting()
    assert waiting() == [dead, living]
    psutil.Process(dead).kill()
    while psutil.Process(dead).status() != psutil.STATUS_ZOMBIE:
        time.sleep(0.01)
    assert run(video) == living
    wait_until_gone([dead, living])


def test_an_export_that_does_without_them_frees_their_memory_and_its_measuring_does_not(waiting, video):
    pids = waiting()
    assert run(video) not in pids
    assert all(map(psutil.pid_exists, pids))
    assert run(video, exported_crops=1) not in pids
    assert not any(map(psutil.pid_exists, pids))


def test_workers_that_get_no_job_end(waiting, monkeypatch):
    monkeypatch.setattr(standby, "MAX_IDLE_S", 0.5)
    wait_until_gone(waiting())
    assert standby.take() is None


def test_they_can_be_started_before_any_slow_import():
    program = "import sys, cropdeck_ui.cli.commands; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "cropdeck.engine.workers.standby" in loaded
    assert not {"numpy", "av"} & set(loaded)


@pytest.mark.gpu
@pytest.mark.parametrize(("decoder", "name"), [("gpu", "NVDEC"), ("auto", "FFmpeg")])
def test_an_export_by_workers_that_stood_by_resumes_to_the_same_files(export, tags, out, monkeypatch, decoder, name):
    monkeypatch.setattr(capacity, "_CROPS_PER_SECOND", 10)  # So that it counts as long.
    monkeypatch.setattr(standby, "gpu_places", lambda *_: [0, 0])
    monkeypatch.setattr(runner, "worker_places", lambda *_, **__: [0, 0])
    monkeypatch.setattr(task, "CROPS_PER_TASK", 30)
    boxes, cancel = pd.concat([tags()] * 20, ignore_index=True), threading.Event()

    def exported(**options):
        standby.prepare()
        report = export(boxes, device="gpu", decoder=decoder, format="jpg", size=96, fit="letterbox", **options)
        assert (report.warnings, {text.split()[0] for text in report.decoders.values()}) == ([], {name})
        return report, {path: path.read_bytes() for path in [*out.glob("manifest.csv"), *out.glob("tag/*")]}

    _, unbroken = exported()
    broken, _ = exported(cancel=cancel, progress=lambda step: step.stage == "Cutting" and step.done and cancel.set())
    assert broken.cancelled
    resumed, files = exported(resume=True)
    assert 0 < resumed.reused < len(boxes)
    assert len(files) == len(boxes) + 1
    assert files == unbroken
