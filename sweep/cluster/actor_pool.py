"""Keep one actor on each device that the cluster has to give, as nodes come and go."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import ray
from ray.exceptions import ActorUnavailableError, ActorUnschedulableError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sweep.cluster.actor import GpuActor
from sweep.cluster.demand import Demand
from sweep.cluster.head import Head, HeadLost
from sweep.cluster.head_start.launcher import HeadStart
from sweep.cluster.head_start.relay import RelayActor
from sweep.cluster.update import ActorUpdate, Trouble
from sweep.rows.outcome import Origin
from sweep.workers.gpu_runner import RunSpec

SURVEY_S = 1.0
PLACEMENT_S = 10.0
"""An actor that has not answered by now is waiting for a GPU that another job has reserved."""
SILENCE_S = 30.0
"""A frozen node raises no error, so the driver keeps this deadline itself."""
MOST_FALSE_STARTS = 5
CPU_WORKERS_A_NODE = 4
OWN_NODE_DIED = "the Ray node that the driver is attached to has died"


@dataclass(eq=False)
class ActorHandle:
    """An actor, as the driver knows it."""

    node_id: str
    host: str
    actor: Any
    asked_at: float = field(default_factory=time.monotonic)
    has_answered: bool = False
    origins: tuple[Origin, ...] = ()
    lines: set[str] = field(default_factory=set)
    """The cases that it has been given and has not finished."""
    heard: int = 0
    """How many flags of a hunt it has been sent."""

    @property
    def is_placed(self) -> bool:
        return self.has_answered or time.monotonic() < self.asked_at + PLACEMENT_S

    def shares_a_gpu_with(self, other: "ActorHandle") -> bool:
        if other is self or not (self.origins and other.origins):
            return False
        return bool(uuid := self.origins[0].gpu_uuid) and uuid == other.origins[0].gpu_uuid

    def __str__(self) -> str:
        if not self.origins:
            return f"a worker on {self.host}"
        origin = self.origins[0]
        return f"{origin.gpu_name}{f' {origin.gpu_uuid}' if origin.gpu_uuid else ''} on {self.host}"


def _cause(error: RayError) -> str:
    if isinstance(error, ActorUnavailableError | ActorUnschedulableError):
        return "its node or process is out of reach"
    # What follows is a page of guesses, and the same for every death.
    return str(error).strip().splitlines()[-1].partition(" Worker exit type:")[0][:300]


class ActorPool:
    def __init__(self, head: Head, run: RunSpec | HeadStart, needs_gpus: bool, most: int | None) -> None:
        self._head, self._run, self.needs_gpus, self._most = head, run, needs_gpus, most
        self._demand = Demand("GPU" if needs_gpus else "CPU")
        self._own_node = ray.get_runtime_context().get_node_id()
        kind: type = RelayActor if isinstance(run, HeadStart) else GpuActor
        self._actor_class: Any = ray.remote(num_cpus=0, num_gpus=int(needs_gpus))(kind)
        self.handles: list[ActorHandle] = []
        self.is_exhausted = False
        """Every device of the cluster has an actor that is up, or has been given up on."""
        self._asked: dict[Any, ActorHandle] = {}
        self._sick: list[ActorHandle] = []
        self._holding: list[ActorHandle] = []
        self._declined: Counter[str] = Counter()
        self._false_starts: Counter[str] = Counter()
        self._first_nodes: set[str] = set()
        self._survey_at = 0.0
        self._looked_at = time.monotonic()

    @property
    def has_changed(self) -> bool:
        """An actor has left, and the next `answers` will look for another."""
        return not self._survey_at

    def answers(self) -> Iterator[tuple[ActorHandle, ActorUpdate]]:
        """What actors have said, within a short wait. The caller then asks or dismisses each."""
        try:
            yield from self._answers()
        except OSError as error:  # how older releases of Ray tell of it
            raise HeadLost(f"{OWN_NODE_DIED} ({error})") from error

    def _answers(self) -> Iterator[tuple[ActorHandle, ActorUpdate]]:
        if time.monotonic() >= self._survey_at:
            self._survey_at = time.monotonic() + SURVEY_S
            self._survey()
        if not self._asked:
            time.sleep(0.2)
            return
        ray.wait(list(self._asked), timeout=0.2)
        for call in ray.wait(list(self._asked), num_returns=len(self._asked), timeout=0)[0]:
            handle = self._asked.pop(call)
            try:
                answer: ActorUpdate = ray.get(call)
            except RayError as error:
                yield handle, ActorUpdate(trouble=Trouble("lost", _cause(error)))
                continue
            if not handle.has_answered and self._is_full():
                # It got its GPU late, and another took its place.
                self._remove(handle)
                self._kill(handle)
                continue
            handle.has_answered = True
            yield handle, answer
        before, self._looked_at = self._looked_at, time.monotonic()
        for call, handle in list(self._asked.items()):
            if self._looked_at - before > SILENCE_S / 2:  # The job was suspended, its actors included.
                handle.asked_at = self._looked_at
            is_overdue = handle.has_answered and self._looked_at > handle.asked_at + SILENCE_S
            if is_overdue and not ray.wait([call], timeout=0)[0]:
                yield handle, ActorUpdate(trouble=Trouble("lost", f"no answer in {SILENCE_S:g} s"))

    def ask(self, handle: ActorHandle, lines: list[str], seen: Sequence[int] = ()) -> None:
        handle.lines.update(lines)
        handle.heard += len(seen)
        handle.asked_at = time.monotonic()
        others_wait = any(
            other.origins and handle.origins and other.origins[0].gpu_name == handle.origins[0].gpu_name
            for other in self.handles
            if other is not handle and not other.lines
        )
        self._asked[handle.actor.exchange.remote(lines, others_wait, seen)] = handle

    def replace(self, handle: ActorHandle) -> bool:
        """A new actor takes its place, if its node is still there. False if the node has failed too often."""
        node_id = handle.node_id
        self._false_starts[node_id] = 0 if handle.origins else self._false_starts[node_id] + 1
        # Ray may hand the new actor a GPU that was declined, so all of those are to be tried again.
        self._declined[node_id] = sum(other.node_id == node_id for other in self._holding)
        self._remove(handle)
        self._kill(handle)
        for twin in filter(handle.shares_a_gpu_with, list(self._sick)):  # Its node may be the one to stay.
            self._sick.remove(twin)
            self._kill(twin)
        return self._false_starts[node_id] != MOST_FALSE_STARTS

    def set_aside(self, handle: ActorHandle) -> None:
        """A sick GPU stays reserved, or Ray would hand it to the next actor that we start."""
        self._remove(handle)
        self._sick.append(handle)
        handle.actor.retire.remote()

    def decline(self, handle: ActorHandle) -> None:
        """A GPU that the run has no use for is released, once no actor of ours is left to be handed it."""
        self._remove(handle)
        self._declined[handle.node_id] += 1
        self._holding.append(handle)

    def close(self) -> None:
        with suppress(HeadLost):  # Actors end with their driver anyway.
            self._head.call(partial(self._demand.lower_to, 0))
            for handle in self.handles + self._sick + self._holding:
                self._kill(handle)

    def _kill(self, handle: ActorHandle) -> None:
        self._head.call(partial(ray.kill, handle.actor))

    def _is_full(self) -> bool:
        return self._most is not None and sum(handle.has_answered for handle in self.handles) >= self._most

    def _remove(self, handle: ActorHandle) -> None:
        self.handles.remove(handle)
        self._asked = {call: other for call, other in self._asked.items() if other is not handle}
        self._survey_at, self.is_exhausted = 0.0, False

    def _capacity(self, node: dict[str, Any]) -> int:
        if self._false_starts[node["NodeID"]] >= MOST_FALSE_STARTS:
            return 0
        if self.needs_gpus:
            count = node["Resources"].get("GPU", 0)
        else:
            cpus = node["Resources"].get("CPU", 0)
            count = cpus and (self._most or min(cpus, CPU_WORKERS_A_NODE))
        sick = sum(handle.node_id == node["NodeID"] for handle in self._sick)
        return max(0, int(count) - sick - self._declined[node["NodeID"]])

    def _release_declined(self, room: Counter[str]) -> None:
        looking = {handle.node_id for handle in self.handles if handle.is_placed and not handle.has_answered}
        if self._most is None or sum(bool(handle.origins) for handle in self.handles) < self._most:
            looking |= set(+room)
        for handle in [handle for handle in self._holding if handle.node_id not in looking]:
            self._holding.remove(handle)
            self._kill(handle)

    def _leave_new_nodes_to_requests(self, room: Counter[str]) -> None:
        """Only a request that was met shows that a slow actor has its device, and needs no other node."""
        self._first_nodes = self._first_nodes or set(room)
        if self._missing():
            unused = self._demand.granted - Counter(handle.node_id for handle in self.handles)
            for node_id in room.keys() - self._first_nodes:
                room[node_id] = min(room[node_id], unused[node_id])

    def _missing(self) -> int:
        """How many devices to ask an autoscaler for."""
        # A request would be met by a free device that we have no use for, or bring more of its kind.
        if +self._declined or MOST_FALSE_STARTS in self._false_starts.values():
            return 0
        # An actor that is silent on a device that came for us is slow to start. It waits for no other job.
        actors = Counter(handle.node_id for handle in self.handles)
        placed = Counter(handle.node_id for handle in self.handles if handle.is_placed)
        held = (placed | (actors & self._demand.granted)).total() + len(self._sick)
        wanted = self._most if self._most and self.needs_gpus else 1  # One node takes all CPU workers.
        return max(0, wanted - held)

    def _survey(self) -> None:
        were_granted = self._head.call(self._demand.release_granted)
        were_recruited = self._recruit()
        self._head.call(partial(self._demand.lower_to, missing := self._missing()))
        if not (were_granted or were_recruited):  # or a request might take the device that an actor is to get
            self._head.call(partial(self._demand.raise_to, missing))

    def _recruit(self) -> bool:
        """Whether any actor was started."""
        nodes = {node["NodeID"]: node for node in self._head.call(ray.nodes) if node["Alive"]}
        if self._own_node not in nodes:
            raise HeadLost(OWN_NODE_DIED)
        room = Counter({id: self._capacity(node) for id, node in nodes.items()})
        most = self._most or room.total()
        room.subtract(handle.node_id for handle in self.handles)
        self.is_exhausted = not +room and all(handle.origins for handle in self.handles)
        self._release_declined(room)
        self._leave_new_nodes_to_requests(room)
        starts = min(most - sum(handle.is_placed for handle in self.handles), (+room).total())
        for _ in range(starts):
            [(node_id, _)] = room.most_common(1)
            room[node_id] -= 1
            place = NodeAffinitySchedulingStrategy(node_id, soft=False)
            start = self._actor_class.options(scheduling_strategy=place).remote
            actor = self._head.call(partial(start, self._run, ray.get_gpu_ids))
            self.handles.append(ActorHandle(node_id, nodes[node_id]["NodeManagerHostname"], actor))
            self.ask(self.handles[-1], [])
        return starts > 0
