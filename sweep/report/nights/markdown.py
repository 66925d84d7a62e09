"""A night's `summary.md`, fit to post as a comment or a message."""

from collections.abc import Iterator, Mapping, Sequence

from sweep.report.ci.markdown import LIMIT_BYTES, code_span, escaped
from sweep.report.nights.summary import SUMMARY_JSON, FindingGroup, NightSummary, SuiteOutcome
from sweep.wording import count, counts, prose_parts

_MODELS_SHOWN = 20
_GROUPS_SHOWN = 10
_FORMATS = {"html": "HTML", "markdown": "Markdown", "junit": "JUnit"}
_CUT = f"Cut to fit a comment. The reports and {SUMMARY_JSON} have the rest."


def summary_lines(night: NightSummary) -> list[str]:
    """What matters most comes first, so a cut takes the least."""
    end = ["", f"[All nights]({night.index_link}) · [JSON]({night.link(SUMMARY_JSON)})"]
    lines, room = list[str](), LIMIT_BYTES - len(f"{_CUT}{end}".encode())
    for line in _lines(night):
        room -= len(line.encode(errors="backslashreplace")) + 1
        if room < 0:
            return [*lines, "", _CUT, *end]
        lines.append(line)
    return [*lines, *end]


def suite_lines(name: str, suite: SuiteOutcome) -> Iterator[str]:
    caveats = f": {_sentence(text)}" if (text := suite.answer.get("caveats")) else ""
    yield f"- `{name}`: {suite.words}{caveats} ({'; '.join(suite.remarks)})"
    yield from (f"  - {code_span(error)}" for error in suite.errors)
    if suite.answer:
        yield f"  - {escaped(suite.answer['impact'])}"
        yield f"  - {_sentence(suite.answer['headline'])}."
    models = [f"model {model}: {text}" for model, text in suite.models.items()]
    yield from (f"  - {escaped(line)}" for line in models[:_MODELS_SHOWN])
    if len(models) > _MODELS_SHOWN:
        yield f"  - and {len(models) - _MODELS_SHOWN:,} more, which the report lists"
    yield from (f"  - {_sentence(cause)}" for cause in suite.gaps)


def _sentence(text: str) -> str:
    """`escaped` sets a flag as code, and would show the backticks that the sentence has around it."""
    return escaped("".join(piece for piece, _ in prose_parts(text)))


def _lines(night: NightSummary) -> Iterator[str]:
    yield f"# Night {escaped(f'{night.name}: {night.headline}')}"
    yield ""
    for name, suite in night.suites.items():
        yield from suite_lines(name, suite)
        if suite.findings:
            yield f"  - In all: {escaped(counts(suite.findings.counts))}."
        if links := night.links(name):
            yield "  - Report: " + ", ".join(f"[{_FORMATS[kind]}]({link})" for kind, link in links.items())
    findings = night.findings.items()
    yield from _section("Worst cases", {name: each.worst for name, each in findings}, night)
    yield from _section("Still there", {name: each.still_there for name, each in findings}, night)


def _section(title: str, groups: Mapping[str, Sequence[FindingGroup]], night: NightSummary) -> Iterator[str]:
    # Within a rank the suites take turns, so that one suite's many groups do not hide another's.
    places = [(one.rank, place, name) for name, some in groups.items() for place, one in enumerate(some)]
    ranked = [(name, groups[name][place]) for _, place, name in sorted(places)]
    if ranked:
        yield from ("", f"## {title}", "")
    for number, (name, group) in enumerate(ranked[:_GROUPS_SHOWN], 1):
        since = f", since {code_span(group.since)}" * (group.since != night.name)
        traits = f" In common: {', '.join(map(code_span, group.traits))}." * bool(group.traits)
        what = f"**{escaped(group.outcome)}** in `{name}`{since}: {escaped(group.title)}"
        yield f"{number}. {what}, {count(group.cases, 'case')}.{traits}"
        if group.names:
            yield f"    - In {code_span(group.names)}"
        yield from (f"    - {code_span(text)}" for text in (group.case_spec, group.detail) if text)
        yield f"    - {code_span(group.command)}"
    if rest := ranked[_GROUPS_SHOWN:]:
        more = f"And {sum(group.rows for _, group in rest):,} more in {count(len(rest), 'group')}"
        yield from ("", f"{more}: see {SUMMARY_JSON}.")
