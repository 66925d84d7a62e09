"""Name the entry of the catalogue that a new fault nearly fits. It is a hint, and makes nothing known."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

from sweep.analysis.known_faults import has_symptom, is_among, traits_by_spec
from sweep.analysis.versions import is_version, names_version
from sweep.catalogue.fault import KnownFault
from sweep.catalogue.reading import catalogue
from sweep.rows.row import Row

MOST_ROWS = 50
_SYMPTOM = "has another symptom"


def resemblance(findings: Sequence[Row]) -> str | None:
    """The entry that most findings resemble with the fewest differences, and what those are."""
    rows = findings[:MOST_ROWS]
    traits = traits_by_spec({row["case_spec"] for row in rows if is_version(row["cudnn_label"])})
    alike: dict[str, list[tuple[str, ...]]] = {}
    for row in (each for each in rows if each["case_spec"] in traits):
        for entry, differences in _resembled(row, traits[row["case_spec"]]):
            alike.setdefault(entry.id, []).append(differences)
    usual = {
        name: Counter(each).most_common(1)[0][0] for name, each in alike.items() if 2 * len(each) > len(rows)
    }
    if not usual:
        return None
    name = min(usual, key=lambda name: (_SYMPTOM in usual[name], len(usual[name]), -len(alike[name])))
    return f"{name}, but {' and '.join(usual[name])}"


def _resembled(row: Row, traits: Set[str]) -> Iterator[tuple[KnownFault, tuple[str, ...]]]:
    """A case must have what the entry needs, and its engine, or else its symptom in its kernel."""
    for entry in catalogue():
        if entry.function != row["function"] or not replace(entry, unless=()).holds_for(traits):
            continue
        listed = [plans for each, plans in entry.seen_on.items() if names_version(each, row["cudnn_label"])]
        engines = [plan.partition("_")[0] for plans in listed or entry.seen_on.values() for plan in plans]
        is_engine, is_symptom = is_among(row, engines), has_symptom(row, row["message"] or "", entry)
        kernels = row["kernels"] or ()
        names = [*kernels, *(name.replace("_pointwise", "") for name in kernels)]  # Without fused steps.
        is_kernel = entry.kernel and any(re.search(entry.kernel, name) for name in names)
        if not (is_engine or (is_symptom and is_kernel)):
            continue
        differences = {
            _SYMPTOM: not is_symptom,
            "is in another engine": not is_engine,
            "runs another kernel": entry.kernel and kernels and not is_kernel,
            "is on another version": not listed,
            "is on another GPU": not entry.was_seen_on_gpu(row["gpu_name"]),
            "has cases that the entry excludes": not entry.holds_for(traits),
        }
        yield entry, tuple(words for words, holds in differences.items() if holds) or ("has other knobs",)
