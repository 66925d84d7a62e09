"""A descriptor of the graph API."""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_int64, c_void_p
from typing import Any, Self

from sweep.backends.cudnn.constants import Attr, Kind, Type
from sweep.backends.cudnn.library import Library

_C_TYPES: dict[Type, Any] = {
    Type.HANDLE: c_void_p,
    Type.VOID_PTR: c_void_p,
    Type.BACKEND_DESCRIPTOR: c_void_p,
    Type.BOOLEAN: ctypes.c_bool,
    Type.INT64: c_int64,
    Type.FLOAT: ctypes.c_float,
    Type.DOUBLE: ctypes.c_double,
}
"""Every other type is an enumeration."""


class Descriptor:
    def __init__(self, library: Library, kind: Kind) -> None:
        self._library = library
        self._linked: list[Descriptor] = []
        self.pointer = c_void_p()
        library.call("cudnnBackendCreateDescriptor", kind, byref(self.pointer))

    def __del__(self) -> None:
        if self.pointer:
            self._library.functions["cudnnBackendDestroyDescriptor"](self.pointer)

    def set(self, attribute: Attr, type: Type, *values: object) -> Self:
        array = (_C_TYPES.get(type, ctypes.c_int) * len(values))(*values)
        self._library.call("cudnnBackendSetAttribute", self.pointer, attribute, type, len(values), array)
        return self

    def link(self, attribute: Attr, *others: "Descriptor") -> Self:
        """Set an attribute to other descriptors, which then live as long as this one."""
        self._linked.extend(others)
        return self.set(attribute, Type.BACKEND_DESCRIPTOR, *(other.pointer for other in others))

    def finalize(self) -> Self:
        self._library.call("cudnnBackendFinalize", self.pointer)
        return self

    def numbers(self, attribute: Attr, type: Type, most: int) -> list[int]:
        array = (_C_TYPES.get(type, ctypes.c_int) * most)()
        return list(array[: self._get(attribute, type, array)])

    def number(self, attribute: Attr, type: Type = Type.INT64) -> int:
        return self.numbers(attribute, type, 1)[0]

    def count(self, attribute: Attr) -> int:
        """How many descriptors an attribute holds."""
        return self._get(attribute, Type.BACKEND_DESCRIPTOR, ())

    def descriptors(self, attribute: Attr, kind: Kind, most: int) -> list["Descriptor"]:
        blanks = [Descriptor(self._library, kind) for _ in range(most)]
        for blank in blanks:
            blank._linked.append(self)
        array = (c_void_p * most)(*(blank.pointer for blank in blanks))
        return blanks[: self._get(attribute, Type.BACKEND_DESCRIPTOR, array)] if most else []

    def _get(self, attribute: Attr, type: Type, array: Sequence[Any] | ctypes.Array[Any]) -> int:
        count = c_int64()
        arguments = attribute, type, len(array), byref(count), array if len(array) else None
        self._library.call("cudnnBackendGetAttribute", self.pointer, *arguments)
        return count.value
