"""One page that lists the nights, with each suite's trends. It has no script, and needs no network."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources
from urllib.parse import quote

import jinja2

from sweep.errors import Exit
from sweep.report.nights.record import NightRecord, SuiteRecord
from sweep.version import __version__
from sweep.wording import count, figure

_LEAST_SPAN = 0.1
"""Of a plot of times, as a share of the longest. A narrower one would make noise look like a change."""


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    """In per cent, from the top left."""
    night: str
    text: str
    tone: str


@dataclass(frozen=True)
class Trend:
    title: str
    points: Sequence[Point]
    low: str = ""
    high: str = ""


def is_nights_page(content: bytes) -> bool:
    return b"<title>Nights of cudnn-sweep</title>" in content


def nights_page(nights: Sequence[NightRecord], exists: Callable[[str], bool]) -> str:
    """`nights` are oldest first. Only the files that `exists` finds below the page's folder get a link."""

    def link(night: NightRecord, file: str) -> str | None:
        path = f"{night.name}/{file}"
        return f"./{quote(path, errors='replace')}" if exists(path) else None

    suites = dict.fromkeys(suite.name for night in reversed(nights) for suite in night.suites)
    return _template().render(
        nights=nights, trends={name: list(_trends(nights, name)) for name in suites}, link=link
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    assets = resources.files("sweep.report.html") / "assets"
    template, style = ((assets / name).read_text(encoding="utf-8") for name in ("nights.html", "page.css"))
    environment.globals.update(tone=_tone, count=count, style=style, version=__version__)
    return environment.from_string(template)


def _tone(code: Exit | None) -> str:
    return {None: "calm", Exit.OK: "good", Exit.FINDINGS: "bad"}.get(code, "warn")


def _trends(nights: Sequence[NightRecord], name: str) -> Iterator[Trend]:
    """Every plot has a place for every night, so that they line up."""
    own: list[tuple[float, str, SuiteRecord]] = [
        (100 * place / (len(nights) - 1) if len(nights) > 1 else 50, night.name, suite)
        for place, night in enumerate(nights)
        for suite in night.suites
        if suite.name == name
    ]
    for title, key in (("Regressions", "regressions"), ("Failing rows", "failing_rows")):
        known = [(x, night, value) for x, night, suite in own if (value := getattr(suite, key)) is not None]
        high = max([1, *(value for *_, value in known)])
        points = [Point(x, 100 * (1 - n / high), at, f"{n:,}", "bad" if n else "calm") for x, at, n in known]
        yield Trend(title, points, "0", f"{high:,}")
    times = [(x, night, suite.typical_us) for x, night, suite in own if suite.typical_us]
    least, most = (pick((time for *_, time in times), default=1.0) for pick in (min, max))
    span = max(most - least, _LEAST_SPAN * most)
    top = (least + most + span) / 2
    points = [Point(x, 100 * (top - time) / span, at, figure(time, " µs"), "calm") for x, at, time in times]
    yield Trend("Typical time", points, figure(top - span), figure(top))
