"""What `doctor` checks once the packages import: the store, GPUs and cuDNNs. Libraries load in children."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sweep.backends.cudnn.locate import locate, on_node
from sweep.backends.registry import backend_class
from sweep.errors import CannotRun, UserError
from sweep.jobs.doctor.checkups import Checkup, Grade, ask_child, installed
from sweep.measure.options import Options
from sweep.measure.task import Task
from sweep.ops.one_line import parse_entry
from sweep.rows.outcome import Outcome
from sweep.rows.status import Status
from sweep.store.listing import RUNS
from sweep.store.volume import TEMPORARY, Disk, open_volume
from sweep.workers.gpus import driver_version, local_gpus
from sweep.workers.group import WorkerGroup, canary_for

OLDEST_DRIVERS = {12: 525, 13: 580}
"""By CUDA's major version."""
_CUDA_MAJOR = "from sweep.backends.cudnn.backend import cuda_major; print(cuda_major())"
_LOAD = "import sys; from sweep.backends.cudnn.library import Library; print(Library(sys.argv[1]).version)"
_INSTALL = "run scripts/setup with SWEEP_CUDA=12 or 13, or pip install 'cudnn-sweep[cu12]' or '[cu13]'"
_ATTENTION = "sdpa_bwd q=1x2x256x64 dtype=bf16"
"""The backward pass, which some releases of cudnn-frontend cannot build."""
_ANOTHER = "install it anew or use another, as in cudnn=latest; if all fail, suspect the driver or the GPU"


def check_backend(backend: str, libraries: Sequence[str]) -> Iterator[Checkup]:
    if backend == "cpu" and libraries:
        raise UserError("--cudnn has no meaning with --backend cpu: leave one of them out")
    if backend_class(backend).device == "cuda":
        yield from _check_gpus()
    if backend != "cudnn":
        fix = "mend the backend, or the packages it uses"
        yield from (_run_canary(f"backend={backend}", backend, each, fix) for each in libraries or (None,))
        return
    yield from _check_cuda(libraries)
    if not local_gpus():
        yield from check_backend("cpu", ())


def _check_gpus() -> Iterator[Checkup]:
    without = "Without one: attach to a cluster (ray.address=auto), read results, or try backend=cpu"
    if (driver := driver_version()) is None:
        fix = f"install the driver; in a container, pass the GPUs in (docker run --gpus all). {without}"
        yield Checkup(Grade.PROBLEM, "no GPU: there is no working NVIDIA driver", fix)
        return
    yield Checkup(Grade.OK, f"NVIDIA driver {driver}")
    if not (gpus := local_gpus()):
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        fix = "see what nvidia-smi says" if visible is None else "unset it, or name a GPU of nvidia-smi -L"
        cause = "the driver lists none" if visible is None else f"CUDA_VISIBLE_DEVICES is {visible!r}"
        yield Checkup(Grade.PROBLEM, f"no GPU: {cause}", f"{fix}. {without}")
    for gpu in gpus:
        mode = "exclusive: versions take turns, which is slower" if gpu.is_exclusive else None
        size = f"{gpu.memory_bytes / 2**30:.0f} GiB" if gpu.memory_bytes else None
        yield Checkup(
            Grade.OK, f"GPU {gpu.index}: {', '.join(filter(None, (gpu.name, size, gpu.uuid, mode)))}"
        )
    if len(gpus) > 1:
        yield Checkup(Grade.NOTE, "cases run on the first of these; CUDA_VISIBLE_DEVICES picks another")


def _check_cuda(libraries: Sequence[str]) -> Iterator[Checkup]:
    has_gpu, major = bool(local_gpus()), None
    lack = Grade.PROBLEM if has_gpu else Grade.NOTE
    for pattern in ("cupy-cuda{}x", "nvidia-cudnn-cu{}"):
        if len(both := installed(*map(pattern.format, OLDEST_DRIVERS))) > 1:
            fix = "uninstall both and install one, or make a new environment"
            yield Checkup(Grade.WARNING, f"{' and '.join(both)} overwrite each other's files", fix)
    try:
        major = int(ask_child(_CUDA_MAJOR))
        yield Checkup(Grade.OK, f"CuPy for CUDA {major}")
    except CannotRun as error:
        yield Checkup(lack, str(error).partition(": install")[0], _INSTALL)
    majors = [major] if major else list(OLDEST_DRIVERS)
    names = list(libraries) or _names_here(majors)
    if not names:
        yield Checkup(lack, "no cuDNN: no wheel, none on the system and none in the cache", _INSTALL)
    elif not libraries and names[0] not in ("wheel", "system"):
        yield Checkup(Grade.NOTE, "there is no wheel and no system cuDNN, so a sweep needs cudnn=")
    for index, name in enumerate(names):
        if has_gpu and major:
            checkup = _run_canary(f"cudnn={name}", "cudnn", name, _fix_for(major))
        else:
            checkup = _load(name, majors)
        # A library that nobody asked for, and that is not the default, stops no sweep.
        is_spare = index > 0 and not libraries
        yield replace(checkup, grade=Grade.WARNING) if is_spare and checkup.fix else checkup
        if has_gpu and major and checkup.grade is not Grade.PROBLEM:
            yield _check_attention(name)


def _names_here(majors: Sequence[int]) -> list[str]:
    """A value of `cudnn=` for each library on this node, the default first."""
    names: dict[Path, str] = {}
    for name in ("wheel", "system"):
        for major in majors:
            with suppress(CannotRun):
                names.setdefault(locate(name, major).library, name)
    for major in majors:
        for _, found in on_node(major):
            names.setdefault(found.library, str(found.library.parent))
    return list(dict.fromkeys(names.values()))


def _fix_for(major: int) -> str:
    driver, oldest = driver_version() or "0", OLDEST_DRIVERS.get(major, 0)
    if int(driver.partition(".")[0]) < oldest:
        return f"CUDA {major} needs driver {oldest} or later: update it, or install an older CUDA's extra"
    return _ANOTHER


def _load(name: str, majors: Sequence[int]) -> Checkup:
    """All that can be shown where no case can run."""
    causes = []
    for major in majors:
        try:
            library = locate(name, major).library
            return Checkup(Grade.NOTE, f"cudnn={name}: {ask_child(_LOAD, str(library))} loads from {library}")
        except CannotRun as error:
            causes.append(str(error))
    return Checkup(Grade.PROBLEM, "\n".join([f"cudnn={name}:", *dict.fromkeys(causes)]), _ANOTHER)


def _run_canary(title: str, backend: str, library: str | None, fix: str) -> Checkup:
    """Start a worker, which proves what it loaded, and have it check and time a known-good case."""
    try:
        with WorkerGroup(backend, [library], Options()) as group:
            origin, supervisor = group.origins[0], group.supervisor(0)
            apis = backend_class(backend).apis
            outcomes = {api: supervisor.measure(Task(canary_for(origin), api))[0] for api in apis}
    except CannotRun as error:
        return Checkup(Grade.PROBLEM, f"{title}: {error}", fix)
    loaded = f" loaded {origin.cudnn_version} from {origin.cudnn_path}" if origin.cudnn_path else " started"
    lines = [f"{title}: a worker{loaded} on {origin.gpu_name}"]
    lines += [f"a known-good case, {api} API: {_told(outcome)}" for api, outcome in outcomes.items()]
    failing = {
        api: outcome.status for api, outcome in outcomes.items() if outcome.status is not Status.PASSED
    }
    if not failing:
        return Checkup(Grade.OK, "\n".join(lines))
    if failing == {"legacy": Status.UNSUPPORTED} and "graph" in outcomes:
        return Checkup(Grade.WARNING, "\n".join(lines), "sweep this release with api=graph, the default")
    return Checkup(Grade.PROBLEM, "\n".join(lines), fix)


def _check_attention(library: str) -> Checkup:
    """At worst a warning, since convolutions run without cudnn-frontend."""
    title, fix = f"cudnn={library}", f"{_INSTALL}, which brings the cudnn-frontend that is tested"
    try:
        with WorkerGroup("cudnn", [library], Options()) as group:
            origin = group.origins[0]
            if (origin.cudnn_version_number or 0) < 90_000:
                return Checkup(Grade.NOTE, f"{title}: attention needs cuDNN 9")
            [outcome, *_] = group.supervisor(0).measure(Task(parse_entry(_ATTENTION), "graph"))
    except CannotRun as error:
        return Checkup(
            Grade.WARNING, f"{title}: attention cannot run: {str(error).partition(': install')[0]}", fix
        )
    text = f"{title}: attention, through cudnn-frontend {origin.frontend_version}: {_told(outcome)}"
    return Checkup(Grade.OK, text) if outcome.status is Status.PASSED else Checkup(Grade.WARNING, text, fix)


def _told(outcome: Outcome) -> str:
    detail = outcome.message or (f"{outcome.timing.time_us:,.1f} us" if outcome.timing else "not timed")
    return f"{outcome.status} ({outcome.plan_name}, {detail})"


def check_store(location: str) -> Checkup:
    """Leaves nothing behind, not even the store's folder."""
    try:
        volume, room = open_volume(location), ""
        with volume.trying_to("write"):
            if isinstance(volume, Disk):
                runs = volume.path(RUNS)
                folder = next(level for level in (runs, *runs.parents) if level.exists())
                with tempfile.TemporaryFile(prefix=TEMPORARY, dir=folder, buffering=0) as probe:
                    probe.write(bytes(4096))
                room = f", with {shutil.disk_usage(folder).free / 2**30:,.1f} GiB free"
            else:
                volume.write(name := f"{TEMPORARY}{secrets.token_hex(6)}", b"")
                volume.delete(name)
    except CannotRun as error:
        fix = "get the right to write there, or name another store with results=DIR"
        return Checkup(Grade.PROBLEM, str(error), fix)
    return Checkup(Grade.OK, f"the store {volume.show()} can be written{room}")
