"""The parts of a row, as workers make them. Field names are column names."""

import statistics
from dataclasses import dataclass, replace

from sweep.cases.plan import NO_PLAN, PlanName
from sweep.rows.exposure import Exposure
from sweep.rows.status import FINDINGS, Status

PIN_NOT_RUN = "in place of the pinned"
"""How the message of a row begins whose case asked for a plan that the backend does not have."""


@dataclass(frozen=True)
class KnobRange:
    number: int
    name: str
    minimum: int
    maximum: int
    stride: int


@dataclass(frozen=True)
class Plan:
    """A plan, with what its backend says of it and why it was chosen."""

    name: PlanName
    notes: tuple[str, ...] = ()
    knob_names: tuple[str, ...] = ()
    """One for each of `name.knobs`."""
    knob_ranges: tuple[KnobRange, ...] = ()
    heuristic_rank: int | None = None
    is_default: bool = False
    is_pinned: bool = False
    kernels: tuple[str, ...] | None = None
    """From a captured call, unless the backend names them itself."""

    @property
    def exposure(self) -> Exposure:
        if self.is_default:
            return Exposure.DEFAULT
        return Exposure.FORCED if self.heuristic_rank is None else Exposure.AUTOTUNE

    @property
    def is_compiled(self) -> bool:
        """Its build takes thousands of times as long as another."""
        return "runtime_compilation" in self.notes

    @property
    def named_knobs(self) -> dict[str, int]:
        return dict(zip(self.knob_names, (value for _, value in self.name.knobs), strict=False))


@dataclass(frozen=True)
class Timing:
    rounds_us: tuple[float, ...]
    samples_us: tuple[float, ...]
    calls_per_sample: int
    host_us: float
    processes: int = 1

    @property
    def time_us(self) -> float:
        return statistics.median(self.rounds_us)


@dataclass(frozen=True)
class Outcome:
    plan: Plan | None
    status: Status
    message: str | None = None
    workspace_bytes: int | None = None
    build_ms: float | None = None
    mismatches: int | None = None
    max_error: float | None = None
    input_hash: str | None = None
    output_hash: str | None = None
    fault_buffer: str | None = None
    fault_offset: int | None = None
    replay_only: bool | None = None
    hostile_only: bool | None = None
    timing: Timing | None = None
    unfused_time_us: float | None = None

    @property
    def plan_name(self) -> str:
        return str(self.plan.name) if self.plan else NO_PLAN

    @property
    def is_finding(self) -> bool:
        return self.status in FINDINGS

    def only_in_replay(self, finding: "Outcome") -> "Outcome":
        """A finding of the timed replays, given this outcome of plain launches, which has passed."""
        message = f"right on plain launches, but not when replayed from a CUDA graph: {finding.message}"
        told = replace(self, fault_buffer=finding.fault_buffer, fault_offset=finding.fault_offset)
        return replace(told, status=finding.status, message=message, replay_only=True)

    @property
    def is_notable(self) -> bool:
        """Whether it has a row though nobody asked for its plan: all but a refusal to be built."""
        return self.status is not Status.UNSUPPORTED or self.build_ms is not None


@dataclass(frozen=True)
class Origin:
    """The library and the device that a worker has proved it runs on."""

    backend: str
    cudnn_version: str | None
    cudnn_version_number: int | None
    cudnn_path: str | None
    gpu_name: str
    gpu_uuid: str | None
    host: str
    driver_version: str | None
    cuda_version: str | None = None
    cublas_version: str | None = None
    frontend_version: str | None = None
    compute_capability: str | None = None
