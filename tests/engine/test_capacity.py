from dataclasses import replace
from types import SimpleNamespace

import pytest

from cropdeck.engine import capacity
from cropdeck.engine.capacity import Machine, free_memory, usable_cores, useful_workers, worker_places
from cropdeck.engine.task import Workload

HD, UHD, GB = 1920 * 1080, 3840 * 2160, 1e9


def job(frames, pixels=HD):
    return Workload(crops=10 * frames, pixels=frames * pixels, largest_frame_pixels=pixels, exact=False)


@pytest.mark.parametrize(
    ("cores", "free", "gpus", "pixels", "places"),
    [
        (2, 8, [], HD, [None]),
        (16, 128, [], HD, [None] * 8),
        (64, 4, [], HD, [None] * 3),
        (16, 128, [80], HD, [0] * 12),
        (16, 32, [7.5], HD, [0] * 3),
        (16, 32, [7.5], UHD, [0] * 2),
        (8, 64, [24, 24], HD, [0, 1] * 3),
        (8, 64, [0.5, 24], HD, [1] * 6),
        (8, 64, [0.2, 0.9], HD, [1]),
    ],
)
def test_workers_fit_the_cores_and_the_free_memory(cores, free, gpus, pixels, places):
    machine = Machine(cores=cores, free_bytes=free * GB, gpu_free_bytes=tuple(gpu * GB for gpu in gpus))
    assert worker_places(machine, job(100_000, pixels)) == places


@pytest.mark.parametrize(
    ("cores", "gpus", "lanes"),
    [(16, [80], {0: 12}), (16, [8], {0: 6}), (4, [80], {0: 4}), (8, [24, 1, 24], {0: 4, 2: 4}), (8, [1, 2], {1: 1})],
)
def test_a_model_has_one_worker_on_each_gpu_with_the_decoders_that_fit(cores, gpus, lanes):
    machine = Machine(cores=cores, free_bytes=64 * GB, gpu_free_bytes=tuple(gpu * GB for gpu in gpus))
    workload = replace(job(100_000), model_bytes=2 * GB)
    places = capacity.model_places(machine, workload)
    assert {gpu: capacity.lane_count(machine, workload, places, gpu) for gpu in places} == lanes


def test_a_short_job_repays_no_worker():
    assert useful_workers(job(200)) == 0
    assert useful_workers(job(200), light=True) > 1 > useful_workers(job(50), light=True)
    assert useful_workers(job(20_000)) >= 16


@pytest.mark.parametrize(
    ("group", "files", "cores", "memory"),
    [
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 64, 1024 * GB),
        ("0::/pod/app", {"pod/cpu.max": "250000 100000", "pod/app/memory.max": "2000000000"}, 3, 2 * GB),
        (
            "4:cpu,cpuacct:/job",
            {"cpu/job/cpu.cfs_quota_us": "400000", "cpu/job/cpu.cfs_period_us": "100000"},
            4,
            1024 * GB,
        ),
        (
            "3:memory:/",
            {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "9", "memory/memory.limit_in_bytes": "5"},
            64,
            5,
        ),
    ],
)
def test_a_containers_limits_count(tmp_path, monkeypatch, group, files, cores, memory):
    monkeypatch.setattr(capacity.os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(capacity.psutil, "virtual_memory", lambda: SimpleNamespace(available=1024 * GB))
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {**files, "proc/self/cgroup": group}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert (usable_cores(tmp_path), free_memory(tmp_path)) == (cores, memory)
