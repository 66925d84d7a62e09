import os

from sweep.workers.process import worker_environment


def test_a_variable_that_ray_removes_while_a_worker_starts_is_left_out(monkeypatch):
    listing = type(os.environ).__iter__

    def list_and_remove(environ):
        names = list(listing(environ))
        environ.pop("SET_BY_RAY", None)
        return iter(names)

    for name, value in (("SET_BY_RAY", "1"), ("EMPTY", ""), ("OMP_NUM_THREADS", "8")):
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(type(os.environ), "__iter__", list_and_remove)
    environment = worker_environment()
    assert "SET_BY_RAY" not in environment
    assert (environment["EMPTY"], environment["OMP_NUM_THREADS"]) == ("", "1")
