"""A report for a pull request: GitHub's Markdown, within the size of a comment."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TextIO

from sweep.report.content import model_listings
from sweep.report.content.impact import who_runs
from sweep.report.content.listings import Listing
from sweep.report.content.report import Report
from sweep.report.content.sections import Card, Section
from sweep.wording import count, counts, one_line, prose_parts

LIMIT_BYTES = 60_000
"""A comment holds 65,536 characters; this leaves room for what a job puts around it."""
MOST_CARDS = 25
_MOST_MODELS = 40
_MOST_NOTES = 20
_LONGEST_TEXT = 500
_CUT = "Cut to fit a comment. The HTML report has the rest."

# A word that can be no markup, link, mention, emoji or reference to an issue.
_PLAIN_WORD = re.compile(
    r"(?!.*www\.|gh-)\(?[^\W_](?:[^\W_]|[-.,'%×/]|_(?=[^\W_]))*[):;,.]*|[→/]|\d+:\d+|[):;,.]+", re.IGNORECASE
)


def write_markdown(report: Report, out: TextIO) -> None:
    """Blocks come in the order of their importance, so a cut takes the least."""
    room = LIMIT_BYTES - len(_CUT) - 1
    for block in _blocks(report):
        room -= len(block.encode(errors="replace")) + 2
        if room < 0:
            out.write(_CUT + "\n")
            return
        out.write(block + "\n\n")


def escaped(text: str) -> str:
    """A line of any length that holds no markup."""
    return _text(text, None)


def code_span(text: str) -> str:
    """Whole and with its spaces unchanged, as a command must be."""
    return _span("".join(char if char.isprintable() else " " for char in text))


def _blocks(report: Report) -> Iterator[str]:
    answer = report.answer
    yield f"## {_text(report.title)}"
    yield f"**{escaped(answer.impact)}**"
    yield f"**{_text(answer.headline)}.** {_text(answer.basis)}"
    if report.models.answers:
        yield from filter(None, _listing(model_listings.models(report.models.answers, _MOST_MODELS)))
    yield f"In all: {_text(counts(report.outcomes))}."
    yield from (f"> **Warning:** {_prose(warning)}" for warning in report.warnings[:_MOST_NOTES])
    if len(report.warnings) > _MOST_NOTES:
        yield f"> And {count(len(report.warnings) - _MOST_NOTES, 'more warning')}."
    yield "Not covered:\n" + "\n".join(f"- {_prose(line)}" for line in report.not_covered[:_MOST_NOTES])
    yield _table(report.sides)
    if report.kernels:
        yield "Kernels checked:\n" + "\n".join(f"- {_text(line)}" for line in report.kernels[:_MOST_NOTES])
    urgent = [(section, card) for section in report.sections for card in section.cards if card.is_urgent]
    urgent.sort(key=lambda pair: pair[1].harm)
    for _, pairs in groupby(urgent, lambda pair: (pair[1].harm, pair[0].outcome)):
        sections, cards = zip(*pairs, strict=True)
        yield f"### {_heading(sections[0], cards, f' in {who_runs(cards[0].exposure)}')}"
        yield from _cards(cards)
    for section in report.sections:
        if rest := [card for card in section.cards if not card.is_urgent]:
            yield _folded(section.outcome, [f"**{_heading(section, rest)}**", *_cards(rest)])
    lacking = model_listings.lacking(report.lacking)
    for listing in (*lacking, *report.savings, *report.changes, *report.breakdowns, report.heuristic):
        if listing.rows:
            yield _folded(listing.title, _listing(listing))


def _listing(listing: Listing) -> list[str]:
    return [_prose(listing.note), _table(listing), f"And {listing.left_out:,} more." * bool(listing.left_out)]


def _heading(section: Section, cards: Sequence[Card], where: str = "") -> str:
    return f"{sum(len(card.members) for card in cards):,} {_text(section.outcome)}{where}: {section.meaning}"


def _cards(cards: Sequence[Card]) -> Iterator[str]:
    yield from map(_card, cards[:MOST_CARDS])
    if rest := cards[MOST_CARDS:]:
        yield f"And {sum(len(card.members) for card in rest):,} more in {count(len(rest), 'group')}."


def _card(card: Card) -> str:
    example = card.examples[0]
    traits = f" In common: {', '.join(map(_code, card.traits))}." if card.traits else ""
    lines = [f"- **{_text(card.title)}**, {card.size}.{traits} {card.contrast} {card.kernels}".rstrip()]
    lines += [f"  - {_prose(card.known)}"] * bool(card.known)
    lines += [f"  - In {_code(card.names)}"] * bool(card.names)
    lines += [f"  - {_code(text)}" for text in (example.case_spec, example.detail, example.kernels) if text]
    return "\n".join([*lines, f"  - {code_span(example.command)}"])


def _folded(summary: str, blocks: list[str]) -> str:
    """The summary is never foreign text."""
    return "\n\n".join([f"<details><summary>{summary}</summary>", *filter(None, blocks), "</details>"])


def _table(listing: Listing) -> str:
    kinds = listing.columns.values()
    lines = [
        [_text(heading) for heading in listing.columns],
        ["--:" if k == "number" else "---" for k in kinds],
    ]
    for row in listing.rows:
        cells = zip(row, kinds, strict=True)
        lines.append([_code(cell) if kind == "code" else _text(cell) for cell, kind in cells])
    # A table is split at its bars before any code span is looked for.
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def _prose(text: str) -> str:
    """Our own sentence, with foreign words in it."""
    line = ""
    for piece, is_code in prose_parts(one_line(text, _LONGEST_TEXT)):
        part = _code(piece) if is_code else _text(piece)
        # Code spans that touched would run together.
        line += part if not line or not part or part[0] in "):;,." else f" {part}"
    return line


def _text(text: str, limit: int | None = _LONGEST_TEXT) -> str:
    """Backslashes would not do: GitHub still links an escaped address, and notifies an escaped @name."""
    words = one_line(text, limit).split()
    return " ".join(word if _PLAIN_WORD.fullmatch(word) else _span(word) for word in words)


def _code(text: str) -> str:
    return _span(one_line(text, _LONGEST_TEXT))


def _span(text: str) -> str:
    if not text:
        return ""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"
