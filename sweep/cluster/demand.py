"""Ask a cluster's autoscaler for devices.

Each request is a placement group that waits for one device. Ray drops it when the driver dies.
`request_resources` would outlive the driver, and replace what other jobs have asked for.
"""

from collections import Counter

from ray.util import placement_group, placement_group_table, remove_placement_group
from ray.util.placement_group import PlacementGroup

MOST_REQUESTS = 256
"""At a time. Each costs the head a call in every survey, and `workers` may be far more than can be had."""


class Demand:
    """Its methods call the head."""

    def __init__(self, resource: str) -> None:
        self._resource = resource
        self._waiting: list[PlacementGroup] = []
        self.granted: Counter[str] = Counter()
        """How many requests each node has met."""

    def release_granted(self) -> bool:
        """Free the devices that have come, for actors to take. Whether there were any."""
        before = len(self._waiting)
        for group in list(self._waiting):
            if (state := placement_group_table(group))["state"] == "CREATED":
                self.granted.update(state["bundles_to_node_id"].values())
                self._withdraw(group)
        return len(self._waiting) < before

    def lower_to(self, count: int) -> None:
        for group in self._waiting[count:]:
            self._withdraw(group)

    def raise_to(self, count: int) -> None:
        while len(self._waiting) < min(count, MOST_REQUESTS):
            self._waiting.append(placement_group([{self._resource: 1}]))

    def _withdraw(self, group: PlacementGroup) -> None:
        self._waiting.remove(group)
        remove_placement_group(group)
