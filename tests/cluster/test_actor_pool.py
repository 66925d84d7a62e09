"""Orders of events that a real cluster gives only now and then."""

from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from sweep.cluster import actor_pool, demand


@pytest.fixture
def cluster(monkeypatch):
    """No actor ever answers, and every one counts as slow at once."""
    nodes, requests, ray = [], [], MagicMock()

    def join(name, gpus):
        nodes.append({"NodeID": name, "NodeManagerHostname": name, "Alive": True, "Resources": {"GPU": gpus}})

    def request(bundles):
        requests.append({"state": "PENDING", "number": len(requests)})
        return requests[-1]

    ray.nodes = lambda: nodes
    ray.get_runtime_context().get_node_id.return_value = "head"
    monkeypatch.setattr(actor_pool, "ray", ray)
    monkeypatch.setattr(actor_pool, "NodeAffinitySchedulingStrategy", MagicMock())
    monkeypatch.setattr(actor_pool, "PLACEMENT_S", 0)
    monkeypatch.setattr(demand, "placement_group", request)
    monkeypatch.setattr(demand, "placement_group_table", dict)
    monkeypatch.setattr(demand, "remove_placement_group", lambda group: group.update(state="REMOVED"))
    join("head", 0)
    pool = actor_pool.ActorPool(SimpleNamespace(call=lambda function: function()), None, True, 1)
    return SimpleNamespace(pool=pool, join=join, requests=requests)


def after_a_survey(cluster):
    cluster.pool._survey()
    return [each.node_id for each in cluster.pool.handles], [each["state"] for each in cluster.requests]


def test_a_slow_actor_on_a_node_that_came_for_it_brings_no_second_node(cluster):
    assert after_a_survey(cluster) == ([], ["PENDING"])
    cluster.join("new", 1)
    assert after_a_survey(cluster) == ([], ["PENDING"])  # An actor would leave the request unmet.
    cluster.requests[0].update(state="CREATED", bundles_to_node_id={0: "new"})
    assert after_a_survey(cluster) == (["new"], ["REMOVED"])
    assert after_a_survey(cluster) == (["new"], ["REMOVED"])


def test_a_node_that_was_there_gets_its_actor_at_once(cluster):
    cluster.join("old", 1)
    assert after_a_survey(cluster) == (["old"], [])
