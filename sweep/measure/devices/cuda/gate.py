"""Hold the stream while the host issues timed work, so that no sample includes a wait for the host."""

import ctypes
import itertools
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cupy.cuda import runtime

from sweep.measure.devices.cuda.arguments import pack_words
from sweep.measure.devices.device import KernelCall

GATE = Path(__file__).with_suffix(".cu")
MOST_CYCLES = 4_000_000
"""About 2 ms. The gate must open by itself, since a call behind it may wait for the stream."""


class Gate:
    def __init__(self) -> None:
        self._address = runtime.hostAlloc(8, runtime.hostAllocMapped)
        self._opened = ctypes.c_uint64.from_address(self._address)
        self._opened.value, self._numbers = 0, itertools.count(1)

    def next_closing(self) -> tuple[KernelCall, Callable[[], None]]:
        """The kernel that holds the stream, and what lets it go."""
        number = next(self._numbers)
        closing = KernelCall(GATE, "gate", 1, pack_words(self._address, number, MOST_CYCLES))
        return closing, partial(setattr, self._opened, "value", number)
