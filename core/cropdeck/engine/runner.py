"""Run a job's tasks: in this process, in workers, or on Ray."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from typing import Any

from cropdeck._util.progress import Stage
from cropdeck.crop.select import check_dali, usable_gpus
from cropdeck.engine.capacity import (
    Machine,
    cores_each,
    is_long_enough_for_simd,
    lane_count,
    model_places,
    repays_nvdec,
    usable_cores,
    useful_workers,
    worker_places,
)
from cropdeck.engine.cutter import Cutter, Method
from cropdeck.engine.retry import PendingTask, Retrier
from cropdeck.engine.settings import EngineSettings
from cropdeck.engine.task import R, Task, TaskResult, Workload
from cropdeck.engine.workers import standby
from cropdeck.engine.workers.pool import Pool, WorkerHandle
from cropdeck.engine.workers.worker import Worker
from cropdeck.errors import CropdeckError

_WORKERS_STARTING: Any = object()
_POLL_S = 0.05


def run_tasks(
    tasks: Iterable[Task[R]], workload: Workload, settings: EngineSettings, stage: Stage | None = None
) -> Generator[TaskResult[R]]:
    """Results as the tasks finish, in any order. After a cancel, tasks that have not begun give none.

    Settings that cannot be met fail in this call, but no task is taken until the first result is asked for.
    Progress goes to `stage`, on the thread that asks. Closing the results stops every worker.
    """
    _check_decoder(settings)
    _check_resizer(settings)
    stage = stage or Stage("Cutting", workload.crops, "crop")
    if settings.ray:
        from cropdeck.engine.workers.ray import Cluster

        cluster = Cluster(settings, workload)
        method = _first_method(settings, workload, has_gpu=cluster.has_gpu)
        results = _in_workers(tasks, cluster.workers(method), method, stage, on_ray=True)
    else:
        method, gpu_count = local_method(settings, workload)
        if not (workers := _local_workers(settings, workload, method, gpu_count)):
            return _in_this_process(tasks, Cutter(method.device, usable_cores()), method, stage)
        results = _in_workers(tasks, nullcontext(workers), method, stage)
    # The workers start while the caller makes ready, and closing the results stops them even if none was asked for.
    next(results)
    return results


def local_method(settings: EngineSettings, workload: Workload) -> tuple[Method, int]:
    """How tasks are first tried on this machine, and how many GPUs it has for them."""
    _check_decoder(settings)
    gpu_count = _gpu_count(settings)
    return _first_method(settings, workload, has_gpu=gpu_count > 0), gpu_count


def prepare_workers(workload: Workload, settings: EngineSettings) -> None:
    """Start now the GPU's workers for a job that is likely to come."""
    with suppress(CropdeckError):  # The job says what is wrong with its settings.
        method, gpu_count = local_method(settings, workload)
        takes_workers = method.nvdec or (gpu_count and method.device != "simd" and useful_workers(workload) > 1)
        if takes_workers and not (settings.ray or settings.workers):
            standby.prepare(workload.largest_frame_pixels)


def _check_decoder(settings: EngineSettings) -> None:
    if settings.decoder == "gpu" and settings.device == "cpu":
        raise CropdeckError("The decoder cannot be gpu while the device is cpu. Set one of them to auto.")


def _check_resizer(settings: EngineSettings) -> None:
    if settings.resizer == "simd" and "gpu" in (settings.device, settings.decoder):
        raise CropdeckError("The simd resizer runs on the CPU. Set it to auto, or set the device and decoder to auto.")
    if settings.resizer == "dali":
        try:
            check_dali()
        except CropdeckError as error:
            hint = "Set the resizer to auto, and the decoder to cpu for exactly the preview's pixels."
            raise CropdeckError(f"Cannot resize with DALI. {error} {hint}") from error


def _gpu_count(settings: EngineSettings) -> int:
    try:
        return 0 if settings.device == "cpu" else len(usable_gpus())
    except CropdeckError as error:
        if settings.device == "gpu":
            raise CropdeckError(f"Cannot crop on a GPU. {error} Set the device to auto or cpu to go on.") from error
        if settings.decoder == "gpu":
            raise CropdeckError(f"Cannot decode on a GPU. {error} Set the decoder to auto or cpu to go on.") from error
        return 0


def _takes_simd(settings: EngineSettings, workload: Workload, *, has_gpu: bool) -> bool:
    if settings.resizer != "auto" or not workload.exported_crops:
        return settings.resizer == "simd"
    is_exact = workload.exact or settings.decoder == "cpu"
    return not has_gpu and not is_exact and is_long_enough_for_simd(workload)


def _first_method(settings: EngineSettings, workload: Workload, *, has_gpu: bool) -> Method:
    if _takes_simd(settings, workload, has_gpu=has_gpu):
        return Method(device="simd", nvdec=False)
    on_cpu = Method(device=settings.device, nvdec=False)
    if not has_gpu or settings.decoder == "cpu":
        return on_cpu
    if settings.decoder == "gpu":
        return replace(on_cpu, nvdec=True, nvjpeg=True, is_exact=False)
    if workload.exact:
        return replace(on_cpu, why_cpu="for exactly the preview's pixels")
    if repays_nvdec(workload):
        leaves_cores_idle = not (workload.exported_crops or workload.model_bytes)
        return replace(on_cpu, nvdec=True, beside_cpu=leaves_cores_idle, is_exact=False)
    return replace(on_cpu, is_exact=not is_long_enough_for_simd(workload), why_cpu="NVDEC would save no time")


def _local_workers(settings: EngineSettings, workload: Workload, method: Method, gpu_count: int) -> list[Worker]:
    """The workers to start, or none if this process is to do the work.

    NVDEC never runs in this process, where a driver's crash would end the app.
    """
    if workload.model_bytes:
        return _model_workers(settings, workload, method, gpu_count)
    is_light = method.device == "simd" or (workload.exported_crops > 0 and not gpu_count)
    count = settings.workers or max(useful_workers(workload, light=is_light), 1)
    is_here, on_gpu = count == 1 and not method.nvdec, gpu_count > 0 and not is_light
    if workload.exported_crops and (is_here or not on_gpu):  # Other jobs leave them for the export that follows.
        standby.dismiss()
    if is_here:
        return []
    ready = standby.take() if on_gpu else None
    machine = (ready and ready.machine) or Machine.here(gpu_count if on_gpu else 0)
    places = worker_places(machine, workload, light=is_light)
    # Workers that stand by have started already, so even a short job uses them all.
    places = list(islice(cycle(places), count)) if settings.workers else places[: max(count, len(ready or ()))]
    if len(places) == 1 and not method.nvdec and ready is None:
        return []
    make = partial(Worker, device=method.device, cores=cores_each(machine, len(places), light=is_light))
    if ready is None:
        return [make(gpu=gpu) for gpu in places]
    with closing(ready):
        return [make(gpu=gpu, standing_by=ready.claim(gpu)) for gpu in places]


def _model_workers(settings: EngineSettings, workload: Workload, method: Method, gpu_count: int) -> list[Worker]:
    """One process for each GPU, since processes would take turns on it, and each would hold a copy of the model."""
    standby.dismiss()
    machine = Machine.here(gpu_count)
    places = model_places(machine, workload)
    places = list(islice(cycle(places), settings.workers or len(places)))
    workers = []
    for gpu in places:
        count = lane_count(machine, workload, places, gpu)
        cores, early = cores_each(machine, count * len(places)), None if gpu else standby.take_model()
        workers += Worker.lanes(count, device=method.device, cores=cores, gpu=gpu, standing_by=early)
    return workers


def _in_this_process(
    tasks: Iterable[Task[R]], cutter: Cutter, method: Method, stage: Stage
) -> Generator[TaskResult[R]]:
    def is_wanted() -> bool:
        assert pending
        pending.report(stage)
        return not stage.cancelled

    retrier, to_do = Retrier(method), map(PendingTask, tasks)
    with closing(cutter):
        while not stage.cancelled and (pending := next(to_do, None)):
            result = None
            while result is None:
                result = retrier.try_once(pending, cutter.run, is_wanted)
            pending.report(stage)
            yield result


def _in_workers(
    tasks: Iterable[Task[R]],
    workers: AbstractContextManager[Sequence[WorkerHandle]],
    method: Method,
    stage: Stage,
    *,
    on_ray: bool = False,
) -> Generator[TaskResult[R]]:
    """The first item is no result: it only says that the workers are starting."""
    to_do, submitted = iter(tasks), list[PendingTask[R]]()
    with workers as handles, closing(Pool(handles, method, on_ray=on_ray)) as pool:
        yield _WORKERS_STARTING
        while not stage.cancelled:
            # Tasks are made only a little ahead of the workers, since a long job's would fill the memory.
            submitted += map(pool.submit, islice(to_do, 2 * pool.size - len(submitted)))
            if not submitted:
                return
            if len(submitted) < 2 * pool.size:
                pool.drain()
            wait([pending.future for pending in submitted], _POLL_S, FIRST_COMPLETED)
            yield from islice(_take_finished(submitted, stage), 1)  # The caller may be slow, and workers need tasks.
        pool.close()
        yield from _take_finished(submitted, stage)


def _take_finished(submitted: list[PendingTask[R]], stage: Stage) -> Iterator[TaskResult[R]]:
    """Report every task's progress, and take those that have a result out of the list."""
    for pending in list(submitted):
        is_finished = pending.future.done()
        pending.report(stage)
        if is_finished:
            submitted.remove(pending)
            yield pending.future.result()
