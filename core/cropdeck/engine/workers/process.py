"""Starts a worker's process. It is a fresh interpreter, so scripts and notebooks need no `__main__` guard."""

import json
import os
import subprocess
import sys
from contextlib import suppress

Process = subprocess.Popen[bytes]

_PROGRAM = """
import gc, json, sys
gc.disable()  # Imports make many lasting objects and no garbage.
sys.path[:] = json.loads(sys.argv[1])
if sys.argv[2] in ("auto", "gpu"):
    from cropdeck._util.cuda import make_context_early
    make_context_early()
from cropdeck.engine.workers.worker_main import main
main()
"""


def launch(device: str, cores: int, gpu: int | None, *, has_lanes: bool = False) -> Process:
    """`gpu` is an index into the visible GPUs. On Linux the process dies with the thread that calls this."""
    # No worker does linear algebra, and a BLAS thread for each core slows its start.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    if not has_lanes:
        # With one queue to the GPU, not eight, its context takes less than half as long to make and to end.
        environment["CUDA_DEVICE_MAX_CONNECTIONS"] = "1"
    if gpu is not None:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        environment["CUDA_VISIBLE_DEVICES"] = visible.split(",")[gpu].strip() if visible else str(gpu)
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _PROGRAM, json.dumps(list(map(str, sys.path))), device, str(cores)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment,
        start_new_session=True,  # Ctrl+C is the parent's to handle.
    )


def discard(*processes: Process) -> None:
    """End processes that were never spoken to."""
    for process in processes:
        process.kill()
    for process in processes:
        with suppress(OSError), process:  # It closes the pipes, and waits.
            pass
