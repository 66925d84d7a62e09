"""A worker process: one backend on one device. Its arguments: SOCKET STEP_FILE OWNER_PID."""

import ctypes
import gc
import os
import signal
import socket
import sys
import traceback
from contextlib import nullcontext
from dataclasses import replace
from multiprocessing.connection import Connection

from sweep.backends.protocol import DeviceLost
from sweep.backends.registry import backend_class
from sweep.errors import CannotRun, OwnFault
from sweep.measure.case_runner import CaseRunner
from sweep.measure.context import DeviceContext, open_context
from sweep.measure.devices.turns import Turns
from sweep.measure.plans.sightings import Sightings
from sweep.measure.task import Step
from sweep.rows.outcome import Origin
from sweep.workers.gpus import driver_version
from sweep.workers.lane_count import host_share
from sweep.workers.messages import DeviceUnusable, Reply, StepFile, WorkerSpec

PR_SET_PDEATHSIG = 1


def _origin(context: DeviceContext) -> Origin:
    backend, device = context.backend, context.device
    return Origin(
        backend=backend.name,
        cudnn_version=backend.version,
        cudnn_version_number=backend.version_number,
        cudnn_path=backend.path,
        gpu_name=backend.device_name or device.name,
        gpu_uuid=device.uuid,
        host=socket.gethostname(),
        driver_version=driver_version() if device.uuid else None,
        compute_capability=device.compute_capability,
        **getattr(backend, "companion_versions", {}),
    )


def serve(owner: Connection, step_file: StepFile) -> None:
    spec: WorkerSpec = owner.recv()
    is_loaded = False
    try:
        backend = backend_class(spec.backend)(spec.library)
        is_loaded = True
        owner.recv()  # A spare waits here, off the device.
        turns = Turns(spec.turn_file)
        with turns.turn() if spec.is_replacement else nullcontext():  # By then, others are being timed.
            context = open_context(backend, spec.options, spec.sharers, turns)
        context = replace(context, cores=host_share().cores)
        if spec.sightings_file is not None:
            context = context.hunting(Sightings(spec.sightings_file), spec.place)
    except Exception as error:
        cause = str(error) if isinstance(error, CannotRun) else f"{type(error).__name__}: {error}"
        owner.send(DeviceUnusable(cause) if is_loaded else CannotRun(cause))
        return
    gc.freeze()  # or every full collection would walk the modules of CuPy and NumPy
    owner.send(Reply(_origin(context)))
    runner = CaseRunner(
        context, lambda news: step_file.post(news) if isinstance(news, Step) else owner.send(news)
    )
    while True:
        function, arguments = owner.recv()
        try:
            try:
                owner.send(Reply(function(runner, *arguments)))
            except DeviceLost:
                raise
            except Exception as error:
                context.device.synchronize()
                owner.send(error if isinstance(error, CannotRun) else OwnFault.of(error))
                return
        except DeviceLost as error:
            owner.send(error)
            return


def main(socket_number: int, step_file_number: int, owner_pid: int) -> None:
    # A worker that hangs in a kernel never sees its socket close, and would hold the GPU for ever.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    try:
        if os.getppid() == owner_pid:
            serve(Connection(socket_number), StepFile(step_file_number))
    except Exception:
        traceback.print_exc()
    os._exit(1)  # Destructors may hang on a broken context.


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
