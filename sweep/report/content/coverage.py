"""What a run left out, so that "nothing found" is not read as more than it is."""

from collections.abc import Collection, Iterator, Mapping

from sweep.rows.status import Status
from sweep.wording import count, one_line

_UNTRIED_PLANS = {
    "default": "pinned or default plans only: `plans=engines` tries every engine",
    "heuristic": "only the plans that the heuristic lists: `plans=engines` tries every engine",
    "engines": "only one configuration of each engine: `plans=knobs` samples their knobs",
    "knobs": "only a sample of each engine's knobs: another `seed` draws another",
    "hunt": "only plans that the hunt chose, and most of them untimed: the next hunt goes on from here",
}
_NOT_RUN_REASONS = {
    Status.UNSUPPORTED: "the library declined them",
    Status.BLOCKED: "an errata rule forbids them",
    Status.OUT_OF_MEMORY: "they did not fit on the device",
    Status.SKIPPED: "a cap or a budget cut them",
}
_KINDS_SHOWN = 8


def not_covered(
    backends: Collection[str],
    plans: Collection[str],
    statuses: Mapping[str, int],
    unread: int,
    uncovered: Mapping[str, int],
) -> Iterator[str]:
    if "cpu" in backends:
        yield "cuDNN: these rows are the cpu backend's, and say nothing about it"
    yield from not_imported(unread, uncovered)
    for selection in plans:
        yield _UNTRIED_PLANS.get(selection, f"only the plans named: {one_line(selection, 200)}")
    for status, reason in _NOT_RUN_REASONS.items():
        if statuses.get(status):
            yield f"{statuses[status]:,} {status}: {reason}"


def not_imported(unread: int, uncovered: Mapping[str, int], everything: bool = False) -> Iterator[str]:
    if unread:
        yield f"{count(unread, 'record')} of the imported files, skipped or partly ignored: `list` says why"
    kinds = sorted(uncovered, key=lambda what: -uncovered[what])
    shown = kinds if everything else kinds[:_KINDS_SHOWN]
    for what in shown:
        yield f"{count(uncovered[what], 'call')} of {one_line(what, 200)}"
    if rest := kinds[len(shown) :]:
        calls = sum(uncovered[what] for what in rest)
        yield f"{count(calls, 'call')} of {count(len(rest), 'more kind')}: `list` names them"


def without_result(lacking: int, wanted: int) -> str:
    return (
        f"{lacking:,} of the {count(wanted, 'case')} asked for {'has' if lacking == 1 else 'have'} no result"
    )
