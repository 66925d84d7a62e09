"""cuDNN handles. One may not be shared between threads, so each thread gets its own."""

import threading
from ctypes import byref, c_void_p

from sweep.backends.cudnn.library import Library


class Handles(threading.local):
    def __init__(self, library: Library) -> None:
        self.library = library
        self._handle = c_void_p()
        self._stream = 0

    def get(self) -> int:
        if not self._handle:
            self.library.call("cudnnCreate", byref(self._handle))
        return self._handle.value or 0

    def on(self, stream: int) -> int:
        """The handle, set to enqueue on `stream`."""
        if stream != self._stream:
            self.library.call("cudnnSetStream", self.get(), stream)
            self._stream = stream
        return self.get()
