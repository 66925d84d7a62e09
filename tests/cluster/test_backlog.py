from sweep.cases.case import id_of
from sweep.cluster.backlog import MOST_LOSSES, Backlog


def test_stored_cases_are_passed_over_whatever_their_pins():
    backlog = Backlog(["a", "b plan=eng1", "c calls=2", "d"], 4, {id_of("b"), id_of("c")})
    assert (backlog.left, backlog.take(9, set())) == (2, ["a", "d"])


def test_a_case_that_kills_every_actor_is_abandoned_and_takes_no_other_with_it():
    lines = [*"abcdefgh"]
    backlog, actors, done = Backlog(lines, len(lines), set()), 0, []
    while backlog.left:
        held = set()
        while taken := backlog.take(3 - len(held), held):
            held.update(taken)
        if "b" in held:
            actors += 1
            backlog.put_back(held, were_lost=True)
        else:
            done += held
            backlog.done += len(held)
    assert (backlog.abandoned, actors) == (["b"], MOST_LOSSES)
    assert sorted(done) == [*"acdefgh"]
