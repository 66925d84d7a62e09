"""Whether the new plan of a pair launches another kernel, other helpers, or just what the base's did."""

import functools
from collections import Counter
from collections.abc import Iterable
from enum import StrEnum

import numpy as np
import pyarrow as pa

from sweep.analysis.arrays import ABSENT, Flags, at, texts
from sweep.analysis.compare.matching import Pairs
from sweep.analysis.kernel_lists import kernel_lists
from sweep.rows.kernel_names import helper_kind, listed, main_kernels, readable
from sweep.wording import count

Kernels = tuple[str, ...]


class KernelChange(StrEnum):
    OTHER_KERNEL = "other_kernel"
    OTHER_COUNT = "other_count"
    ADDED_HELPER = "added_helper"
    REMOVED_HELPER = "removed_helper"
    OTHER_HELPER = "other_helper"
    SAME = "same"


CHANGE_WORDS: dict[str, str] = {
    KernelChange.OTHER_KERNEL: "another kernel",
    KernelChange.OTHER_COUNT: "the same kernel, launched another number of times",
    KernelChange.ADDED_HELPER: "the same kernel with a helper added",
    KernelChange.REMOVED_HELPER: "the same kernel with a helper removed",
    KernelChange.OTHER_HELPER: "the same kernel with other helpers",
    KernelChange.SAME: "the same kernel",
}


class _Launches:
    """By readable name, which a release does not change by adding a parameter or a namespace."""

    def __init__(self, symbols: Kernels) -> None:
        main = main_kernels(symbols)
        self.main = Counter(readable(each) for each in symbols if each in main)
        self.helpers = Counter((helper_kind(each), readable(each)) for each in symbols if each not in main)


def kernel_changes(base: pa.Table, new: pa.Table, pairs: Pairs, changed: Flags) -> dict[str, pa.Array]:
    """The columns `kernel_change` and, where a pair has `changed`, `kernel_detail`."""
    before, after = kernel_lists(base["kernels"]), kernel_lists(new["kernels"])
    old, now = at(before.codes, pairs.base, ABSENT), at(after.codes, pairs.new, ABSENT)
    known, codes = (old != ABSENT) & (now != ABSENT), np.full(len(old), ABSENT)
    keys, codes[known] = np.unique(old[known] * len(after.lists) + now[known], return_inverse=True)
    launches = functools.cache(_Launches)
    places = (divmod(key, len(after.lists)) for key in keys.tolist())
    sides = [(launches(before.lists[one]), launches(after.lists[other])) for one, other in places]
    wanted = set(np.unique(codes[changed]).tolist())
    details = [_detail(*both) if code in wanted else None for code, both in enumerate(sides)]
    return {
        "kernel_change": texts([_change(*both) for both in sides], codes),
        "kernel_detail": texts(details, np.where(changed, codes, ABSENT)),
    }


def _change(base: _Launches, new: _Launches) -> KernelChange:
    if base.main.keys() != new.main.keys():
        return KernelChange.OTHER_KERNEL
    if base.main != new.main:
        return KernelChange.OTHER_COUNT
    if base.helpers == new.helpers:
        return KernelChange.SAME
    if base.helpers < new.helpers:
        return KernelChange.ADDED_HELPER
    return KernelChange.REMOVED_HELPER if base.helpers > new.helpers else KernelChange.OTHER_HELPER


def _detail(base: _Launches, new: _Launches) -> str:
    if base.main.keys() != new.main.keys():
        gone, come = ([n for n in a.main if n not in b.main] for a, b in ((base, new), (new, base)))
        main = f"another kernel: {listed(gone) or 'none'} -> {listed(come) or 'none'}"
        if kept := [name for name in new.main if name in base.main]:
            main += f", beside {listed(kept, 1)}"
    else:
        launched = f", launched {count(new.main.total(), 'time')} instead of {base.main.total():,}"
        main = f"the same kernel{'s' * (len(new.main) > 1)}{launched * (base.main != new.main)}: "
        main += listed(new.main)
    added, removed = _helpers(new.helpers - base.helpers), _helpers(base.helpers - new.helpers)
    return "; ".join([main, *(f"added {each}" for each in added), *(f"removed {each}" for each in removed)])


def _helpers(launches: Counter[tuple[str | None, str]]) -> Iterable[str]:
    for kind in dict.fromkeys(kind for kind, _ in launches):
        own = {name: number for (each, name), number in launches.items() if each == kind}
        yield f"{count(sum(own.values()), f'{kind} kernel')} ({listed(own)})"
