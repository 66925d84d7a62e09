"""What a measurement needs of a device. Work is queued; calling a `Pending` has all of it done."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol, TypeVar

from sweep.backends.host_memory import Array
from sweep.backends.protocol import Addresses, Launch
from sweep.cases.tensor import Dims, Tensor
from sweep.measure.devices.sources import Source
from sweep.measure.task import Notify

T = TypeVar("T")
Pending = Callable[[], T]

POISON = 0xFF
"""A byte that makes a NaN in every floating-point type."""


@dataclass(frozen=True)
class Buffer:
    """A tensor in memory, with a guard band on either side."""

    address: int
    tensor: Tensor
    guard: int

    @property
    def start(self) -> int:
        return self.address - self.guard

    @cached_property
    def total_bytes(self) -> int:
        return self.tensor.span * self.tensor.element_size + 2 * self.guard


@dataclass(frozen=True)
class KernelCall:
    file: Path
    """The CUDA source that has the kernel. It may use what `cuda/types.cu` defines."""
    kernel: str
    blocks: int
    arguments: bytes


class Piece(ABC):
    """A box of one output, and the two ways to compute its reference from the inputs at given addresses."""

    box: Tensor
    """The dims of the box, with the strides and the type of the output."""
    corner: Dims
    expected: Tensor
    """How the reference is stored: in fp64, with no gaps."""
    has_variances = False
    """Whether each element's variance follows the values. Then the output is judged by `row_bounds`."""

    @property
    def expected_bytes(self) -> int:
        return 8 * self.expected.size * (1 + self.has_variances)

    @abstractmethod
    def on_host(self, addresses: Addresses) -> Array:
        """The values, or a pair of the values and the variances."""

    @abstractmethod
    def kernel_calls(self, addresses: Addresses, into: int) -> list[KernelCall]:
        """They find zeros at `into`."""


class Preparation(ABC):
    """Work that turns generated inputs into those of a pass, and the two ways to do it."""

    @abstractmethod
    def on_host(self, addresses: Addresses) -> None: ...

    @abstractmethod
    def kernel_calls(self, addresses: Addresses) -> list[KernelCall]: ...


@dataclass(frozen=True)
class Audit:
    hash: int
    stray: int | None
    """The first element that is not as it should be, as a byte offset from the buffer's address."""


@dataclass(frozen=True)
class Tolerance:
    """An element may be off by `relative * |expected| + absolute`.

    For a piece with variances, `absolute` and `rms` count roots of an element's variance.
    """

    relative: float
    absolute: float
    rms: float
    """The limit for the root mean square of what exceeds the relative part."""


@dataclass(frozen=True)
class Errors:
    beyond: int
    """Elements outside the tolerance, NaNs included."""
    fractions: int
    """Finite elements that are not whole."""
    first: int | None
    """The first element beyond the tolerance, as an offset into the expected values."""
    worst: float
    """The largest error over its bound."""
    squares: float
    """The sum of the squares of what exceeds the relative part."""


@dataclass(frozen=True)
class Recording:
    """Calls, ready to be replayed."""

    replay: Launch
    host_us: float | None
    """Host time that each call took to enqueue, where that is apart from running it."""


@dataclass(frozen=True)
class Loaded:
    kernels: tuple[str, ...] | None = None
    has_queued_a_call: bool = False


class Allocation(Protocol):
    """Memory that is freed along with this object."""

    @property
    def ptr(self) -> int: ...


class Device(Protocol):
    name: str
    uuid: str | None
    compute_capability: str | None
    stream: int
    memory_bytes: int
    guard_bytes: int
    page_bytes: int
    piece_elements: int
    """The largest reference to hold at once."""

    def following(self, notify: Notify) -> Notify:
        """Use the result in place of `notify`. A step is then told again when its queued work runs."""

    def alone(self) -> AbstractContextManager[None]:
        """No other process of the sweep uses the device during the block."""

    def allocate(self, size: int) -> Allocation:
        """Raises MemoryError."""

    def poison(self, address: int, size: int) -> None: ...

    def copy(self, to: int, source: int, size: int) -> None: ...

    def read(self, address: int, size: int) -> bytes: ...

    def upload(self, address: int, data: bytes) -> None: ...

    def prepare(self, preparation: Preparation, addresses: Addresses) -> None: ...

    def write(self, buffer: Buffer, source: Source) -> Pending[int]:
        """Generate the elements, poison the gaps and the guards, and give the elements' hash."""

    def audit(self, buffer: Buffer, source: Source | None = None) -> Pending[Audit]:
        """Hash the elements and see that all else is poison; with a source, also that they are its values."""

    def audit_all(self, buffers: Sequence[Buffer]) -> list[Pending[Audit]]: ...

    def reference(self, piece: Piece, addresses: Addresses, into: int) -> None:
        """Compute a piece in fp64."""

    def compare(self, piece: Piece, result: int, expected: int, tolerance: Tolerance) -> Pending[Errors]: ...

    def release_stacks(self) -> None:
        """Give back the memory that kernels took for their stacks, and the turn that was kept for it."""

    def reset_launch_cost(self) -> None:
        """Make a kernel's start cost what it does in a new process, whatever this one has done since."""

    def stir(self) -> None:
        """Change whatever hidden state of the device a kernel's speed may depend on."""

    def load_kernels(self, launch: Launch) -> Loaded:
        """Do the host's share of a first call now, when no other process has to wait for it."""

    def name_kernels(self, launch: Launch) -> tuple[str, ...] | None:
        """Those of a call that has run before, if the device can tell."""

    def record(self, launch: Launch, calls: int) -> Recording: ...

    def stale_host_copy(self, launch: Launch) -> str | None:
        """What a recording of this call would copy from host memory that has changed since the call."""

    def time(self, recording: Recording, warm_up: int, samples: int) -> Pending[list[float]]:
        """Microseconds of each replay. What a replay raises may come from this call or from the result."""

    def synchronize(self) -> None:
        """Raises DeviceLost."""
