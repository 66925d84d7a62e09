"""The nodes of a CUDA graph, and the names of the kernels among them."""

import ctypes
import functools
from collections import Counter
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_void_p

from sweep.measure.devices.cuda.driver import driver_library

KERNEL_NODE, MEMCPY_NODE, GRAPH_NODE = 0, 1, 4
MOST_REPEATS = 32
"""Some engines launch their kernels for each group and tile, tens of thousands of times."""


class _KernelNode(ctypes.Structure):
    """`CUDA_KERNEL_NODE_PARAMS_v2`."""

    _fields_ = (("function", c_void_p), ("sizes", c_uint * 7), ("rest", c_void_p * 4))


def nodes_of(graph: int, kind: int) -> Iterator[c_void_p]:
    """Those of one kind, in the order of their capture."""
    driver, count, found = driver_library(), c_size_t(), c_int()
    driver.cuGraphGetNodes(c_void_p(graph), None, byref(count))
    driver.cuGraphGetNodes(c_void_p(graph), nodes := (c_void_p * count.value)(), byref(count))
    for node in map(c_void_p, nodes):
        driver.cuGraphNodeGetType(node, byref(found))
        if found.value == kind:
            yield node
        elif found.value == GRAPH_NODE:
            driver.cuGraphChildGraphNodeGetGraph(node, byref(child := c_void_p()))
            yield from nodes_of(child.value or 0, kind)


def kernel_names(graph: int) -> tuple[str, ...] | None:
    """None unless the driver names them all, which it does from CUDA 12.3."""
    driver = driver_library()

    @functools.cache  # for this graph alone: the address of an unloaded kernel is used again
    def name_of(function: int | None) -> str:
        driver.cuFuncGetName(byref(name := c_char_p()), c_void_p(function))
        return (name.value or b"").decode(errors="replace")

    def function_of(node: c_void_p) -> int | None:
        driver.cuGraphKernelNodeGetParams_v2(node, byref(parameters := _KernelNode()))
        function: int | None = parameters.function
        return function

    if not hasattr(driver, "cuFuncGetName"):
        return None
    names, launches = [], Counter[str]()
    for name in (name_of(function_of(node)) for node in nodes_of(graph, KERNEL_NODE)):
        launches[name] += 1
        if launches[name] <= MOST_REPEATS:
            names.append(name)
    return tuple(names) if all(names) else None
