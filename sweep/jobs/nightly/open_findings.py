"""Follow a suite's findings from night to night.

Against the night before, a slowdown is `same` from its second night on, and a lost plan has no verdict.
So each finished run notes what is open, and what it was found against. The next night compares with that.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sweep.analysis.verdict import Scope, Verdict
from sweep.analysis.versions import pair_versions
from sweep.store.manifest import NoManifest, RunInfo, load_json, save_json
from sweep.store.volume import Volume

FILE = "_findings.json"
FAILS = "fails"


class FindingKey(NamedTuple):
    label: str
    kind: str
    """`fails`, `slower` or `lost`."""
    case_id: str
    api: str
    gpu_name: str
    scope: str
    engine: str
    """Empty unless the scope is one plan: the default and the best plan may change their engine."""


@dataclass(frozen=True)
class Sighting:
    """A finding's first."""

    night: str
    at: datetime
    base: str | None = None
    """Of one that is `slower` or `lost`: what it was found against, as RUN:VERSION."""


OpenFindings = Mapping[FindingKey, Sighting]


def key_of(entry: Mapping[str, Any], outcome: str) -> FindingKey:
    """Of an entry of a report."""
    kind = outcome if outcome in (Verdict.SLOWER, Verdict.LOST) else FAILS
    plan = (entry["plan"] or entry.get("base_plan") or "") if entry["scope"] == Scope.PLAN else ""
    place = (entry[name] for name in ("case_id", "api", "gpu_name", "scope"))
    return FindingKey._make((entry["cudnn_label"], kind, *place, plan.partition("_")[0]))


def save_open(volume: Volume, run_id: str, findings: OpenFindings) -> None:
    rows = [[*key, seen.night, seen.at.isoformat(), seen.base] for key, seen in findings.items()]
    with volume.trying_to(f"note the findings of the run {run_id}"):
        save_json(volume, run_id, FILE, {"open": rows})


def load_open(volume: Volume, run_id: str) -> OpenFindings | None:
    """None if the run has no such note, or a damaged one."""
    try:
        with volume.trying_to(f"read the findings of the run {run_id}"):
            return dict(map(_finding, load_json(volume, run_id, FILE)["open"]))
    except (NoManifest, KeyError, TypeError, ValueError):
        return None


def newest_open(volume: Volume, nights: Sequence[RunInfo]) -> tuple[RunInfo, OpenFindings] | None:
    """Of one suite's runs, which are oldest first, the last that noted its findings."""
    for run in reversed(nights):
        if (findings := load_open(volume, run.run_id)) is not None:
            return run, findings
    return None


def relabelled(findings: OpenFindings, then: RunInfo, now: RunInfo) -> Iterator[tuple[FindingKey, Sighting]]:
    """Under the versions that a comparison pairs with theirs, since `latest` moves on."""
    for old, new in pair_versions(then.labels, now.labels):
        yield from ((key._replace(label=new), seen) for key, seen in findings.items() if key.label == old)


def _finding(row: Any) -> tuple[FindingKey, Sighting]:
    *key, night, at, base = row
    moment = datetime.fromisoformat(at)
    if moment.tzinfo is None or not all(isinstance(text, str) for text in (*key, night, base or "")):
        raise ValueError(row)
    return FindingKey._make(key), Sighting(night, moment, base or None)
