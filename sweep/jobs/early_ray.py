"""Boot the embedded Ray before a sweep is loaded and its cases are made. This module imports neither."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from sweep.cluster.connection import embedded_head
from sweep.cluster.embedded.node import RayNode
from sweep.cluster.settings import Settings
from sweep.workers.gpus import local_gpus


@contextmanager
def early_ray(settings: Settings) -> Iterator[RayNode | None]:
    """None unless the settings alone show that the sweep will run on this machine's GPUs."""
    if settings.ray_address or settings.resume or settings.backend not in (None, "cudnn") or not local_gpus():
        yield None
    else:
        with closing(embedded_head(needs_gpus=True)) as node:
            yield node
