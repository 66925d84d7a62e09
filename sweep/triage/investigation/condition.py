"""The traits that a fault needs, from the run's rows and from shrinking."""

from dataclasses import replace

from sweep.analysis.faults.signature import Signature
from sweep.catalogue.fault import OR
from sweep.catalogue.traits import traits_of_each
from sweep.triage.shrink.shrinker import Shrunk


def condition_after(shrunk: Shrunk, signature: Signature) -> tuple[str, ...]:
    """Of the traits of all failing cases, those that the rows call for or a sound neighbour lacks."""
    case, operation = shrunk.target.case, shrunk.target.case.operation
    varied = [
        (replace(case, **each.variation.changes), each.is_same)  # type: ignore[type-var]
        for each in shrunk.answers
        if each.status
    ]
    ladders = operation.moves(operation.counts(case)) if shrunk.is_minimal else ()
    smaller = (operation.with_counts(case, ladder[0].counts) for ladder in ladders if ladder)
    cleared = [each for each in smaller if each and each.elements <= case.elements]
    cleared += [each for each, fails in varied if not fails]
    failing = traits_of_each([case, *(each for each, fails in varied if fails)])
    shared = set(signature.traits).intersection(*failing)
    lacked = {trait for traits in traits_of_each(cleared) for trait in shared - traits}
    types = sorted({case.dtype, *(each.dtype for each, fails in varied if fails)})
    either = []
    if any(each.dtype not in types for each, _ in varied):
        either = [OR.join(f"dtype={dtype}" for dtype in types)]
        # Another type brings its own type of sums and results, so their absence there says nothing.
        same_type = traits_of_each([each for each in cleared if each.dtype == case.dtype])
        lacked = {trait for traits in same_type for trait in shared - traits}
    traits = (trait for trait in (*signature.condition, *sorted(lacked)) if trait in shared)
    return tuple(dict.fromkeys([*traits, *either]))
