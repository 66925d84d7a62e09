"""Open the run that a request asks for: a sweep, or a hunt."""

from collections.abc import Callable

from sweep.cluster.embedded.node import RayNode
from sweep.jobs.config_values import is_hunt_of
from sweep.jobs.request import Request
from sweep.jobs.run import Sweep
from sweep.store.store import Store


def open_run(request: Request, note: Callable[[str], None], booting: RayNode | None = None) -> Sweep:
    settings = request.settings
    if is_hunt_of(Store(settings.results).run(settings.resume).config if settings.resume else request.config):
        from sweep.jobs.hunt.job import Hunt  # A sweep starts sooner without it.

        return Hunt(request, note, booting)
    return Sweep(request, note, booting)
