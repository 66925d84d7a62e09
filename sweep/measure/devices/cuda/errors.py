"""CUDA's errors, as CuPy raises them."""

from collections.abc import Iterator
from contextlib import contextmanager

import cupy

CUDA_ERRORS = (cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError)
OUT_OF_MEMORY = 2


@contextmanager
def needing_memory() -> Iterator[None]:
    """The driver takes memory for modules, graphs and stacks. A GPU that others have filled is no finding."""
    try:
        yield
    except CUDA_ERRORS as error:
        if error.status != OUT_OF_MEMORY:
            raise
        raise MemoryError(f"the GPU has no memory left for the driver: {error}") from None
