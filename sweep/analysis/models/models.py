"""All that a comparison or a run says of the models that its cases came from."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import pyarrow as pa

from sweep.analysis.compare.criteria import GOOD_COVERAGE, Criteria
from sweep.analysis.known_faults import fault_ids_among
from sweep.analysis.models import case_results
from sweep.analysis.models.named_cases import distinct_names, named_cases, only_names
from sweep.analysis.models.savings import Saving, savings_of
from sweep.analysis.models.untested import untested_by_model
from sweep.analysis.models.variants import variants_of
from sweep.analysis.models.verdicts import ModelAnswer, model_answers


@dataclass(frozen=True)
class Models:
    answers: tuple[ModelAnswer, ...] = ()
    savings: tuple[Saving, ...] = ()


def models_of_comparison(
    table: pa.Table,
    cases: pa.Table,
    criteria: Criteria,
    is_complete: bool,
    uncovered: Mapping[str, int],
    short: Collection[str],
) -> Models:
    """`cases` are the named ones, with those that the comparison's table has no row for.

    `short` are the models that miss the minimum of coverage.
    """
    results = case_results.of_comparison(table, criteria) if len(cases) else {}
    return _models(cases, results, criteria, is_complete, uncovered, short)


def models_of_rows(
    rows: pa.Table,
    criteria: Criteria,
    is_complete: bool,
    wanted: pa.Table | None = None,
    uncovered: Mapping[str, int] | None = None,
) -> Models:
    """`rows` has `case_results.ROW_COLUMNS`. `wanted` adds cases that may have no row."""
    cases = named_cases(rows) if wanted is None else named_cases(wanted, rows)
    results = case_results.of_rows(rows, criteria) if len(cases) else {}
    return _models(cases, results, criteria, is_complete, uncovered or {})


def _models(
    cases: pa.Table,
    results: case_results.Results,
    criteria: Criteria,
    is_complete: bool,
    uncovered: Mapping[str, int],
    short: Collection[str] = (),
) -> Models:
    def least_judged(model: str) -> float:
        # An incomplete run may lack cases of a model that no row tells of.
        return max(GOOD_COVERAGE, criteria.min_coverage) if is_complete and model not in short else math.inf

    if faults := fault_ids_among(distinct_names(cases["names"])):
        cases = only_names(cases, lambda name: name not in faults)
    variants = variants_of(cases)
    answers = model_answers(variants, results, least_judged, untested_by_model(uncovered, variants))
    return Models(answers, savings_of(variants, results))
