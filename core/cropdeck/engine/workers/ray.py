"""Workers on a Ray cluster. Each is an actor that holds a `Worker`, so a node does a task just as this machine does."""

import importlib.util
import itertools
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from cropdeck.engine.capacity import useful_workers
from cropdeck.engine.cutter import Backend, KeepGoing, Method
from cropdeck.engine.settings import EngineSettings
from cropdeck.engine.task import R, Task, TaskResult, WorkerLostError, Workload
from cropdeck.engine.workers.worker import Worker
from cropdeck.errors import CropdeckError
from cropdeck.video import Video

if not importlib.util.find_spec("ray"):
    raise CropdeckError("Ray is not installed. Add it with `pip install ray`, or leave the address empty.")

import ray

_CORES_PER_WORKER = 2
# Ray does not know a GPU's memory. Four workers fit in 8 GB.
_WORKERS_PER_GPU = 4
_SCHEDULING_S = 600.0
_POLL_S = 0.25
_turns = itertools.count()


class Cluster:
    """A connection to Ray that lasts as long as its `workers`. One that the caller made is used, and left open."""

    def __init__(self, settings: EngineSettings, workload: Workload) -> None:
        self._is_ours = not ray.is_initialized()
        if self._is_ours:
            _connect(str(settings.ray))
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        gpu_nodes = [node for node in nodes if node.get("GPU") and settings.device != "cpu"]
        self.has_gpu = bool(gpu_nodes)
        if "gpu" in (settings.device, settings.decoder) and not self.has_gpu:
            self._disconnect()
            raise CropdeckError(f"The Ray cluster at {settings.ray} has no GPU. Set the device and decoder to auto.")
        room = sum(map(self._room, gpu_nodes or nodes))
        self._count = settings.workers or max(min(room, useful_workers(workload)), 1)
        cores = sum(node.get("CPU", 0) for node in gpu_nodes or nodes) // self._count
        smallest = min((node["CPU"] for node in gpu_nodes or nodes if node.get("CPU")), default=1)
        self._cores = int(max(min(cores, smallest, _CORES_PER_WORKER), 1))

    @contextmanager
    def workers(self, method: Method) -> Iterator[list["_RayWorker"]]:
        resources = {"num_cpus": self._cores, "num_gpus": 1 / _WORKERS_PER_GPU if self.has_gpu else 0}
        actor = ray.remote(_Actor).options(max_concurrency=2, scheduling_strategy="SPREAD", **resources)
        try:
            yield [_RayWorker(lambda: actor.remote(method.device, self._cores)) for _ in range(self._count)]
        finally:
            self._disconnect()

    def _room(self, node: dict[str, float]) -> int:
        by_cores = math.ceil(node.get("CPU", 0) / _CORES_PER_WORKER)
        return min(by_cores, int(node["GPU"] * _WORKERS_PER_GPU)) if self.has_gpu else by_cores

    def _disconnect(self) -> None:
        if self._is_ours:
            ray.shutdown()


def _connect(address: str) -> None:
    hint = "Start a cluster with `ray start --head`, and give the address that it prints, or auto."
    if address == "local":  # Ray would start one, with a dashboard and usage statistics.
        raise CropdeckError(f"The Ray address cannot be local. {hint}")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        ray.init(address=address, logging_level="error", log_to_driver=False)
    except Exception as error:  # Ray raises many kinds, its own and gRPC's among them.
        raise CropdeckError(f"Cannot reach Ray at {address} ({str(error).splitlines()[0]}). {hint}") from error


class _RayWorker:
    """The driver's handle on an actor. The pool replaces a lost one, on whichever node has room."""

    def __init__(self, create: Callable[[], Any]) -> None:
        self._create = create
        self._actor: Any = None
        self._video: Video | None = None

    def start(self, is_wanted: Callable[[], bool]) -> None:
        self._actor, self._video = self._create(), None
        started, deadline = self._actor.start.remote(), time.monotonic() + _SCHEDULING_S
        while is_wanted():
            if ray.wait([started], timeout=_POLL_S)[0]:
                _get(started)
                return
            if time.monotonic() > deadline:
                raise WorkerLostError("no node had room for a worker")

    def run(self, task: Task[R], method: Method, keep_going: KeepGoing) -> TaskResult[R]:
        video, self._video = None if task.video is self._video else task.video, task.video
        turn = next(_turns)
        running, going = self._actor.run.remote(turn, video, task.parts(), method), True
        while not ray.wait([running], timeout=_POLL_S)[0]:
            going = keep_going(_get(self._actor.exchange.remote(turn, going)))
        result: TaskResult[R] = replace(_get(running), key=task.key)
        return result

    def close(self) -> None:
        if self._actor is not None:
            ray.kill(self._actor)
            self._actor = None


def _get(reference: Any) -> Any:
    try:
        return ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    except ray.exceptions.RayError as error:
        raise WorkerLostError(f"Ray lost a worker ({type(error).__name__})") from error


class _Actor:
    def __init__(self, device: Backend, cores: int) -> None:
        self._worker = Worker(device=device, cores=cores)
        self._video: Video | None = None
        self._turn_and_rows = -1, 0
        self._cancel = threading.Event()

    def start(self) -> None:
        self._worker.start(lambda: True)

    def run(self, turn: int, video: Video | None, parts: dict[str, Any], method: Method) -> TaskResult[Any]:
        def keep_going(rows: int) -> bool:
            self._turn_and_rows = turn, rows
            return not self._cancel.is_set()

        self._video = video or self._video
        assert self._video
        try:
            return self._worker.run(Task(key=None, video=self._video, **parts), method, keep_going)
        except Exception:
            self._worker.close()  # It must be dead before its task is tried elsewhere.
            raise

    def exchange(self, turn: int, keep_going: bool) -> int:
        """Pass a cancel in, and the rows done out. This may arrive before the call to `run` that it asks about."""
        if not keep_going:
            self._cancel.set()
        running, rows = self._turn_and_rows
        return rows if running == turn else 0
