"""Keep one actor on each device that the cluster has to give, as nodes come and go."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sweep.cluster.actor import Report, StationActor
from sweep.cluster.station import Job
from sweep.rows.outcome import Origin

SURVEY_S = 1.0
PLACEMENT_S = 10.0
"""An actor that has not answered by now is waiting for a GPU that another job has reserved."""
SILENCE_S = 30.0
"""A frozen node raises no error, so the driver keeps this deadline itself."""
MOST_FALSE_STARTS = 5
CPU_WORKERS_A_NODE = 4


@dataclass(eq=False)
class Post:
    """An actor, as the driver knows it."""

    node_id: str
    host: str
    actor: Any
    asked_at: float = field(default_factory=time.monotonic)
    has_answered: bool = False
    origins: tuple[Origin, ...] = ()
    lines: set[str] = field(default_factory=set)
    """The cases that it has been given and has not finished."""

    @property
    def is_placed(self) -> bool:
        return self.has_answered or time.monotonic() < self.asked_at + PLACEMENT_S

    def __str__(self) -> str:
        if not self.origins:
            return f"a worker on {self.host}"
        origin = self.origins[0]
        return f"{origin.gpu_name}{f' {origin.gpu_uuid}' if origin.gpu_uuid else ''} on {self.host}"


@dataclass(frozen=True)
class Lost:
    cause: str


class Fleet:
    def __init__(
        self, job: Job, needs_gpus: bool, most: int | None, actor_class: type = StationActor
    ) -> None:
        self._job, self._needs_gpus, self._most = job, needs_gpus, most
        self._actor_class: Any = ray.remote(num_cpus=0, num_gpus=int(needs_gpus))(actor_class)
        self.posts: list[Post] = []
        self.is_exhausted = False
        """Every device of the cluster has an actor that is up, or has been given up on."""
        self._asked: dict[Any, Post] = {}
        self._parked: list[Post] = []
        self._given_up: Counter[str] = Counter()
        self._false_starts: Counter[str] = Counter()
        self._survey_at = 0.0

    def answers(self) -> Iterator[tuple[Post, Report | Lost]]:
        """What actors have said, within a short wait. The caller then asks or dismisses each."""
        if time.monotonic() >= self._survey_at:
            self._survey_at = time.monotonic() + SURVEY_S
            self._recruit()
        if not self._asked:
            time.sleep(0.2)
            return
        ray.wait(list(self._asked), timeout=0.2)
        for call in ray.wait(list(self._asked), num_returns=len(self._asked), timeout=0)[0]:
            post = self._asked.pop(call)
            try:
                answer: Report | Lost = ray.get(call)
                post.has_answered = True
            except RayError as error:
                answer = Lost(str(error).strip().splitlines()[-1][:300])
            yield post, answer
        for call, post in list(self._asked.items()):
            is_overdue = post.has_answered and time.monotonic() > post.asked_at + SILENCE_S
            if is_overdue and not ray.wait([call], timeout=0)[0]:
                yield post, Lost(f"no answer in {SILENCE_S:g} s")

    def ask(self, post: Post, lines: list[str]) -> None:
        post.lines.update(lines)
        post.asked_at = time.monotonic()
        others_wait = any(
            other.origins and post.origins and other.origins[0].gpu_name == post.origins[0].gpu_name
            for other in self.posts
            if other is not post and not other.lines
        )
        self._asked[post.actor.exchange.remote(lines, others_wait)] = post

    def replace(self, post: Post) -> None:
        """A new actor takes its place, if its node is still there."""
        self._false_starts[post.node_id] = 0 if post.origins else self._false_starts[post.node_id] + 1
        self._remove(post)
        ray.kill(post.actor)

    def give_up(self, post: Post, keep_reserved: bool) -> None:
        """A sick GPU stays reserved, or Ray would hand it to the next actor that we start."""
        self._given_up[post.node_id] += 1
        self._remove(post)
        if keep_reserved:
            self._parked.append(post)
        else:
            ray.kill(post.actor)

    def close(self) -> None:
        for post in self.posts + self._parked:
            ray.kill(post.actor)

    def _remove(self, post: Post) -> None:
        self.posts.remove(post)
        self._asked = {call: other for call, other in self._asked.items() if other is not post}
        self._survey_at = 0.0

    def _capacity(self, node: dict[str, Any], is_alone: bool) -> int:
        if self._false_starts[node["NodeID"]] >= MOST_FALSE_STARTS:
            return 0
        if self._needs_gpus:
            count = node["Resources"].get("GPU", 0)
        else:
            cpus = node["Resources"].get("CPU", 0) or (len(os.sched_getaffinity(0)) if is_alone else 0)
            count = cpus and (self._most or min(cpus, CPU_WORKERS_A_NODE))
        return max(0, int(count) - self._given_up[node["NodeID"]])

    def _recruit(self) -> None:
        nodes = {node["NodeID"]: node for node in ray.nodes() if node["Alive"]}  # type: ignore[no-untyped-call]
        room = Counter({id: self._capacity(node, len(nodes) == 1) for id, node in nodes.items()})
        most = self._most or room.total()
        room.subtract(post.node_id for post in self.posts)
        self.is_exhausted = not +room and all(post.origins for post in self.posts)
        for post in [post for post in self.posts if post.has_answered][most:] if self._most else ():
            if not post.lines:
                self.replace(post)
        for _ in range(most - sum(post.is_placed for post in self.posts)):
            if not +room:
                return
            [(node_id, _)] = room.most_common(1)
            room[node_id] -= 1
            place = NodeAffinitySchedulingStrategy(node_id, soft=False)
            actor = self._actor_class.options(scheduling_strategy=place).remote(self._job)
            self.posts.append(Post(node_id, nodes[node_id]["NodeManagerHostname"], actor))
            self.ask(self.posts[-1], [])
