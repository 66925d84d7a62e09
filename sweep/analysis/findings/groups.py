"""Group findings by engine, and say what sets each group's cases apart from those the engine got right."""

import functools
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sweep.analysis.arrays import Flags, among, distinct, flags
from sweep.analysis.findings.symptoms import symptoms_of
from sweep.cases.plan import NO_PLAN
from sweep.ops.registry import all_keys, by_function, operations
from sweep.rows.status import NOT_RUN, Status

_NAMED = ("dtype", "layout")
TRAIT_COLUMNS = tuple(dict.fromkeys([*_NAMED, *all_keys("trait_columns")]))


# Each function numbers its engines on its own: fwd's engine 69 is not wgrad's.
_PLACE = ["cudnn_label", "api", "gpu_name", "function"]
_ENGINE = [*_PLACE, "engine"]
_GROUP = ["outcome", *_ENGINE, "status", "symptom", "exposure", "known_fault"]
FINDING_COLUMNS = (*_PLACE, "case_id", "plan", "status", "exposure", *TRAIT_COLUMNS)

MOST_TRAITS = 5
COMMONPLACE = 0.8
"""A trait that more than this share of the other cases have too says little."""

Index = NDArray[np.int64]


@dataclass(frozen=True)
class Shared:
    traits: tuple[str, ...] = ()
    """What all of a group's cases have and many others lack, the rarest first."""
    knobs: tuple[str, ...] = ()
    """Settings such as `k2=5` that all of its plans have."""
    others: int = 0
    """Cases outside the group that passed on its engine; on any, where it has no engine."""
    others_alike: int = 0
    """Those of them that have all the traits. At 0 the traits tell the group from the rest."""
    others_ran: int = 0
    """Cases outside the group that ran there, whether or not they passed."""


@dataclass(frozen=True)
class Group:
    outcome: str
    cudnn_label: str
    api: str
    gpu_name: str
    function: str
    engine: str
    """`eng62`, `algo1` or `none`."""
    status: str
    symptom: str
    exposure: str
    known_fault: str | None
    members: Index
    """Places in the table of findings, rising."""
    cases: int
    shared: Shared


def group_findings(findings: pa.Table, rows: pa.Table) -> list[Group]:
    """The largest group first.

    `rows` has `FINDING_COLUMNS` and holds every case that `findings` names. `findings` has an
    `outcome`, a `message`, perhaps a `known_fault`, and of those columns all but the traits'.
    """
    if not len(findings):
        return []
    cases = _first_of_each_case(rows)
    traits = traits_of(cases)
    names, matrix = np.array(list(traits)), np.column_stack(list(traits.values()))
    placed = _placed(rows.select([*_PLACE, "case_id", "plan", "status"]), cases)
    passing = _cases_by_engine(placed.filter(among(placed["status"], [Status.PASSED])))
    running = _cases_by_engine(placed.filter(~among(placed["status"], NOT_RUN)))

    findings = _placed(findings, cases).append_column("member", pa.array(np.arange(len(findings))))
    findings = findings.append_column("symptom", symptoms_of(findings["status"], findings["message"]))
    if "known_fault" not in findings.column_names:
        findings = findings.append_column("known_fault", pa.nulls(len(findings), pa.string()))
    case_of, plans = findings["case"].to_numpy(), findings["plan"].combine_chunks()
    of_operation = functools.cache(functools.partial(_of_same_operation, cases))
    groups = []
    for key, members in _lists(findings, _GROUP, "member").items():
        outcome, label, api, gpu_name, function, engine, status, symptom, exposure, known = key
        place = label, api, gpu_name, function, engine
        own = np.unique(case_of[members])
        others = matrix[np.setdiff1d(passing.get(place, own), own)]
        contrast = others if len(others) else matrix[of_operation(function)]
        # One case has every trait in common with itself.
        telling = _telling(matrix[own], contrast) if len(own) > 1 else own[:0]
        alike = int(others[:, telling].all(axis=1).sum())
        ran = len(np.setdiff1d(running.get(place, own), own))
        shared = Shared(tuple(names[telling].tolist()), _knobs(plans.take(members)), len(others), alike, ran)
        groups.append(Group(outcome, *place, status, symptom, exposure, known, members, len(own), shared))
    return sorted(groups, key=lambda group: (-group.cases, group.members[0]))


def _of_same_operation(cases: pa.Table, function: str) -> Flags:
    """Beside the cases of another operation, every trait would look rare."""
    operation = by_function().get(function)
    return among(cases["function"], operation.functions if operation else [function])


def _cases_by_engine(placed: pa.Table) -> dict[tuple[str, ...], Index]:
    """Under `none`, those of any engine."""
    of_any = {(*place, NO_PLAN): index for place, index in _lists(placed, _PLACE, "case").items()}
    return _lists(placed, _ENGINE, "case") | of_any


def _telling(own: NDArray[np.bool_], others: NDArray[np.bool_]) -> Index:
    share = others.mean(axis=0)
    common = np.flatnonzero(own.all(axis=0) & (share <= COMMONPLACE))
    return common[np.argsort(share[common], kind="stable")][:MOST_TRAITS]


def _knobs(plans: pa.Array) -> tuple[str, ...]:
    settings = [plan.split("_")[1:] for plan in plans.unique().to_pylist()]
    if len(settings) < 2:
        return ()
    return tuple(knob for knob in settings[0] if all(knob in others for others in settings))


def _first_of_each_case(rows: pa.Table) -> pa.Table:
    ids = rows["case_id"].combine_chunks()
    return rows.select(["case_id", "function", *TRAIT_COLUMNS]).take(pc.index_in(ids.unique(), ids))


def _placed(table: pa.Table, cases: pa.Table) -> pa.Table:
    """With each row's engine, and its place among the cases."""
    engines = pc.replace_substring_regex(table["plan"], "_.*", "")
    places = pc.index_in(table["case_id"], cases["case_id"].combine_chunks())
    return table.append_column("engine", engines).append_column("case", places)


def _lists(table: pa.Table, keys: list[str], column: str) -> dict[tuple[str, ...], Index]:
    """The distinct values of a column, by key."""
    groups = table.group_by(keys).aggregate([(column, "distinct")])
    values = (np.sort(scalar.values.to_numpy()) for scalar in groups[f"{column}_distinct"])
    return dict(zip(zip(*(groups[key].to_pylist() for key in keys), strict=True), values, strict=True))


def traits_of(cases: pa.Table) -> dict[str, Flags]:
    """For each trait, in words, which of the cases have it. A case has only traits of its own operation."""
    traits = {
        f"{column}={value}": flags(pc.equal(cases[column], value))
        for column in _NAMED
        for value in distinct(cases[column])
    }
    for operation in operations():
        own = among(cases["function"], operation.functions)
        for name, marks in operation.traits(cases.filter(own)) if own.any() else ():
            traits.setdefault(name, np.zeros(len(cases), np.bool_))[own] = marks
    return {name: marks for name, marks in traits.items() if marks.any()}
