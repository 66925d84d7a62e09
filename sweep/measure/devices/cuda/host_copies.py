"""The copies from host memory in a CUDA graph. A graph keeps their addresses, and not their bytes."""

import ctypes
from collections.abc import Iterator
from ctypes import byref, c_int, c_size_t

from sweep.measure.devices.cuda.driver import driver_library
from sweep.measure.devices.cuda.nodes import MEMCPY_NODE, nodes_of

HOST_MEMORY, UNIFIED_MEMORY = 1, 4
POINTER_MEMORY_TYPE = 2


class _Side(ctypes.Structure):
    _fields_ = (
        ("corner", c_size_t * 4),
        ("memory", c_int),
        ("host", c_size_t),
        ("device", c_size_t),
        ("rest", c_size_t * 4),
    )


class _Copy(ctypes.Structure):
    """`CUDA_MEMCPY3D`."""

    _fields_ = (("source", _Side), ("to", _Side), ("width", c_size_t), ("rest", c_size_t * 2))


def _is_pageable(address: int) -> bool:
    """The driver knows of all other memory."""
    return bool(
        driver_library().cuPointerGetAttribute(byref(c_int()), POINTER_MEMORY_TYPE, c_size_t(address))
    )


def host_copies(graph: int) -> Iterator[tuple[int, int, int]]:
    """The host's address, the device's, and the size of each."""
    for node in nodes_of(graph, MEMCPY_NODE):
        if not driver_library().cuGraphMemcpyNodeGetParams(node, byref(copy := _Copy())):
            source = copy.source
            if source.memory == HOST_MEMORY:
                yield source.host, copy.to.device, copy.width
            elif source.memory == UNIFIED_MEMORY and _is_pageable(source.device):
                yield source.device, copy.to.device, copy.width
