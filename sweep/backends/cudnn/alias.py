"""Make the dynamic linker answer a name with a library of our choice.

The linker tries the names of the loaded libraries before it searches any folder, and it looks for a symbol in
a library's dependencies too. So an empty library that bears the name, and depends on ours, stands for ours.
Links would not do: they have to be on LD_LIBRARY_PATH, which is read only when a process starts.
"""

import ctypes
import struct
import tempfile
from pathlib import Path

_HEADER = struct.Struct("=16sHHIQQQIHHHHHH")
_SEGMENT = struct.Struct("=IIQQQQQQ")
_ENTRY = struct.Struct("=qQ")
_NULL_SYMBOL = bytes(24)
_PT_LOAD, _PT_DYNAMIC, _PT_GNU_STACK = 1, 2, 0x6474E551
_DT_NULL, _DT_NEEDED, _DT_STRTAB, _DT_SYMTAB, _DT_STRSZ, _DT_SYMENT, _DT_SONAME = 0, 1, 5, 6, 10, 11, 14
_READ_WRITE = 6
_LARGEST_PAGE = 1 << 16


def add_alias(name: str, library: Path) -> None:
    """From now on `dlopen(name)` gives the symbols of `library`. Raises OSError."""
    with tempfile.NamedTemporaryFile(prefix="alias-", buffering=0) as file:
        file.write(_empty_library(name, library))
        ctypes.CDLL(file.name)


def _empty_library(name: str, needed: Path) -> bytes:
    """A 64-bit ELF file: a header, three segments, the dynamic entries, a symbol table and the strings."""
    with needed.open("rb") as file:
        identity, kind, machine, version, _, _, _, flags, *_ = _HEADER.unpack(file.read(_HEADER.size))
    strings = b"\0%b\0%b\0" % (name.encode(), bytes(needed))
    entries_at = _HEADER.size + 3 * _SEGMENT.size
    symbols_at = entries_at + 7 * _ENTRY.size
    strings_at = symbols_at + len(_NULL_SYMBOL)
    entries = {
        _DT_SONAME: 1,
        _DT_NEEDED: strings.index(0, 1) + 1,
        _DT_SYMTAB: symbols_at,
        _DT_SYMENT: len(_NULL_SYMBOL),
        _DT_STRTAB: strings_at,
        _DT_STRSZ: len(strings),
        _DT_NULL: 0,
    }
    layout = 0, _HEADER.size, 0, flags, _HEADER.size, _SEGMENT.size, 3, 0, 0, 0
    return b"".join(
        [
            _HEADER.pack(identity, kind, machine, version, *layout),
            _segment(_PT_LOAD, 0, strings_at + len(strings), _LARGEST_PAGE),
            _segment(_PT_DYNAMIC, entries_at, symbols_at - entries_at, 8),
            _segment(_PT_GNU_STACK, 0, 0, 16),  # Without it, the linker makes the stack executable.
            *(_ENTRY.pack(*entry) for entry in entries.items()),
            _NULL_SYMBOL,
            strings,
        ]
    )


def _segment(kind: int, start: int, size: int, alignment: int) -> bytes:
    return _SEGMENT.pack(kind, _READ_WRITE, start, start, start, size, size, alignment)
