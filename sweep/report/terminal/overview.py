"""The head of a comparison in the terminal: the sides, the answer, the models, and what is not covered."""

from collections.abc import Iterator

from sweep.analysis.arrays import count_values
from sweep.analysis.compare.comparison import Comparison
from sweep.analysis.verdict import OTHER_FAILURES, REGRESSIONS, Verdict
from sweep.report.content.caveats import caveats_of
from sweep.report.content.coverage import not_imported, without_result
from sweep.report.content.impact import impact_of_comparison
from sweep.report.content.model_words import TIME_MEANS, model_lines
from sweep.report.content.names import some_names
from sweep.wording import count, counts, printable

KNOWN = (*OTHER_FAILURES, Verdict.ACCEPTED)
_MODELS_SHOWN = 20
_CASES_SHOWN = 3


def choice(comparison: Comparison) -> list[str]:
    """Which runs were compared, and what else they ran on."""
    said = [f"Comparing {one.base} (base) with {one.new} (new)" for one in comparison.pairings]
    stacks = [(side, text) for side, text in comparison.stacks if text]
    if len({text for _, text in comparison.stacks}) > 1:
        said += [f"  {side} ran with {text}" for side, text in stacks]
    elif stacks:
        said.append(f"  Both sides ran with {stacks[0][1]}")
    return list(map(printable, [*said, *comparison.notes]))


def answer(comparison: Comparison) -> list[str]:
    causes = (f"  {cause}" for cause in comparison.incomplete)
    return list(map(printable, [impact_of_comparison(comparison), headline(comparison), *causes]))


def headline(comparison: Comparison) -> str:
    """The line that counts the regressions."""
    narrowed = f" Narrowed to {comparison.narrowing}." if comparison.narrowing else ""
    return printable(_verdicts(comparison) + narrowed)


def models(comparison: Comparison, everything: bool = False) -> Iterator[str]:
    if answers := comparison.models.answers:
        yield from ("", "Models, in the cases chosen:" if comparison.narrowing.where else "Models:")
        lines = model_lines(answers, None if everything else _MODELS_SHOWN, "--all")
        yield from (printable(f"  {line}") for line in (*lines, TIME_MEANS))


def not_covered(comparison: Comparison, everything: bool = False) -> Iterator[str]:
    lines = list(not_imported(comparison.unread, comparison.uncovered, everything))
    if comparison.selection and len(lacking := comparison.lacking):
        lines.append(f"{without_result(len(lacking), len(comparison.selection.cases))}:")
        shown = lacking.slice(0, None if everything else _CASES_SHOWN).to_pylist()
        lines += [f"  {case['case_spec']}  {some_names(case['names'] or [])}".rstrip() for case in shown]
        lines += [f"  and {len(lacking) - len(shown):,} more, which --all lists"] * (
            len(shown) < len(lacking)
        )
    if lines:
        yield from ("", "Not covered:", *(printable(f"  {line}") for line in lines))


def _verdicts(comparison: Comparison) -> str:
    seen, caveats = comparison.counts(), ", and ".join(caveats_of(comparison))
    failing = count_values(
        comparison.table["verdict"].filter(comparison.criteria.is_exposed(comparison.table))
    )
    if worse := counts({verdict: failing[verdict] for verdict in REGRESSIONS}):
        return f"Regressions: {worse}." + (f" Also, {caveats}." if caveats else "")
    missing, found = seen.pop(Verdict.MISSING, 0), seen.pop(Verdict.FOUND, 0)
    if seen.total() == seen[Verdict.UNCLEAR]:
        rest = counts({"found": found, "unclear": seen.total(), "missing": missing})
        return f"Nothing could be judged: {rest}."
    rest = counts({verdict: seen[verdict] for verdict in (*KNOWN, Verdict.UNCLEAR)})
    nothing = "Nothing fails the job" if any(seen[verdict] for verdict in REGRESSIONS) else "No regression"
    text = f"{nothing} in {count(seen.total(), 'comparison')}{f' ({rest})' if rest else ''}"
    text += f"; {missing:,} more {'is' if missing == 1 else 'are'} missing." if missing else "."
    return f"{text} But {caveats}." if caveats else text
