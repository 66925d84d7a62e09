"""What a faster layout or type would save, where a run has a layer in several."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import among, distinct, flags, replaced
from sweep.analysis.models.case_results import CaseResult, Place, Results
from sweep.analysis.models.named_cases import are_named
from sweep.analysis.models.variants import Layer, Variant
from sweep.analysis.models.verdicts import places_of
from sweep.rows.exposure import Exposure
from sweep.rows.status import Status

EACH_FASTEST = "each layer's fastest"
NOTICEABLE = 0.01
"""A smaller saving may be noise. Above all that of a mixture: the least of noisy times is biased low."""

_PLACE = ["cudnn_label", "api", "gpu_name"]
_Times = dict[Layer, float]


@dataclass(frozen=True)
class Saving:
    model: str
    place: Place
    slower: str
    faster: str
    """Titles of variants, or `EACH_FASTEST`."""
    slower_us: float
    faster_us: float
    left_out: int
    """Layers whose default plan did not pass in both."""
    layers: tuple[tuple[Layer, float], ...]
    """Those that gain, with the time that each saves, the most first."""
    is_counted: bool
    """If not, some layers had no count of calls, and are taken once."""


@dataclass(frozen=True)
class Lead:
    """Of one layout or type over another, in the unnamed cases that differ in nothing else."""

    place: Place
    slower: str
    faster: str
    pairs: int
    wins: int
    ratio: float
    """The geometric mean of the faster one's time over the slower one's."""


def savings_of(variants: Mapping[str, list[Variant]], results: Results) -> tuple[Saving, ...]:
    return tuple(
        saving
        for forms in variants.values()
        if len(forms) > 1
        for place in places_of(forms, results)
        for saving in _savings(forms, place, results[place])
    )


def leads_of(rows: pa.Table) -> Iterator[Lead]:
    passed = among(rows["status"], [Status.PASSED]) & among(rows["exposure"], [Exposure.DEFAULT])
    wanted = passed & flags(pc.greater(rows["time_us"], 0)) & ~flags(are_named(rows))
    rows = rows.select([*_PLACE, "case_spec", "layout", "dtype", "time_us"]).filter(wanted)
    result = pc.struct_field(pc.extract_regex(rows["case_spec"], r" out_dtype=(?P<type>\S+)"), "type")
    rows = replaced(
        rows, "dtype", pc.coalesce(pc.binary_join_element_wise(rows["dtype"], result, " to "), rows["dtype"])
    )
    for axis in ("layout", "dtype"):
        if len(values := distinct(rows[axis])) < 2:
            continue
        rest = pc.replace_substring_regex(rows["case_spec"], rf" (out_)?{axis}=\S+", "")
        times = rows.append_column("rest", rest).group_by([*_PLACE, "rest", axis])
        times = times.aggregate([("time_us", "mean")])
        each = {value: times.filter(pc.field(axis) == value).drop_columns(axis) for value in values}
        for first, second in itertools.combinations(values, 2):
            pairs = each[first].join(each[second], [*_PLACE, "rest"], join_type="inner", right_suffix="_2")
            yield from _leads(pairs, first, second)


def _leads(pairs: pa.Table, first: str, second: str) -> Iterator[Lead]:
    log = pc.ln(pc.divide(pairs["time_us_mean_2"], pairs["time_us_mean"]))
    columns = {"log": log, "first": pc.greater(log, 0), "second": pc.less(log, 0)}
    groups = pa.table({name: pairs[name] for name in _PLACE} | columns).group_by(_PLACE)
    totals = groups.aggregate([("log", "mean"), ("log", "count"), ("first", "sum"), ("second", "sum")])
    for total in totals.sort_by([(name, "ascending") for name in _PLACE]).to_pylist():
        slower, faster, wins = (
            (second, first, total["first_sum"])
            if total["log_mean"] > 0
            else (first, second, total["second_sum"])
        )
        place = Place("", *(total[name] for name in _PLACE))
        yield Lead(place, slower, faster, total["log_count"], wins, math.exp(-abs(total["log_mean"])))


def _savings(forms: list[Variant], place: Place, results: Mapping[str, CaseResult]) -> Iterator[Saving]:
    """The fastest variant against each of the others, and then against the fastest form of each layer."""
    layers = forms[0].cases
    varying = {layer for layer in layers if len({variant.cases[layer] for variant in forms}) > 1}
    times = {variant.title: own for variant in forms if varying & (own := _times(variant, results)).keys()}
    if len(times) < 2:
        return

    def saving(slower: str, faster: str, before: _Times, after: _Times) -> Saving:
        both = [layer for layer in before if layer in after]
        gains = [(layer, before[layer] - after[layer]) for layer in both if before[layer] > after[layer]]
        gains.sort(key=lambda pair: -pair[1])
        totals = sum(before[layer] for layer in both), sum(after[layer] for layer in both)
        left_out, is_counted = len(layers) - len(both), all(layer.calls for layer in both)
        return Saving(forms[0].model, place, slower, faster, *totals, left_out, tuple(gains), is_counted)

    first, *others = times
    for title in others:
        trial = saving(first, title, times[first], times[title])
        first = title if trial.faster_us < trial.slower_us else first
    found = [saving(title, first, times[title], times[first]) for title in times if title != first]
    worthwhile = (one for one in found if one.faster_us < one.slower_us)
    yield from sorted(worthwhile, key=lambda one: one.faster_us / one.slower_us)
    least = {layer: min(own.get(layer, math.inf) for own in times.values()) for layer in times[first]}
    mixed = saving(first, EACH_FASTEST, times[first], least)
    if mixed.faster_us < (1 - NOTICEABLE) * mixed.slower_us:
        yield mixed


def _times(variant: Variant, results: Mapping[str, CaseResult]) -> _Times:
    return {
        layer: max(layer.calls, 1) * time_us
        for layer, id in variant.cases.items()
        if id and id in results and (time_us := results[id].default_us)
    }
