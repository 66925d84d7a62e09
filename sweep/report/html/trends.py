"""A history as the page draws it: all cases together, and the cases that stepped."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from sweep.analysis.history.timeline import History
from sweep.analysis.speed import EFFECT
from sweep.report.content.entries import ordered, tone
from sweep.report.content.listings import LONGEST, Listing
from sweep.report.html.plots import WIDTH, LogAxis, Mark, ratio_axis
from sweep.wording import count, figure, times

HEIGHT = 140
SPARK_WIDTH, SPARK_HEIGHT = 120, 30
_LABELS_APART = 90
_SERIES = ("case_id", "api", "gpu_name", "series")
_COUNTS = ("cases", "passed", "failed", "worse", "better")


@dataclass(frozen=True)
class Trend:
    name: str
    """With a point's number, the id of its line in the listing."""
    title: str
    x_ticks: dict[float, str]
    y_ticks: dict[float, str]
    marks: list[Mark]
    listing: Listing


@dataclass(frozen=True)
class ShownChange:
    outcome: str
    case_id: str
    case_spec: str
    plan: str
    where: str
    change: str
    spark: list[Mark]
    """The case's time at every point. One without a time lies on the floor."""


def trends(history: History) -> Iterator[Trend]:
    """One for each API and GPU model that has more than one point."""
    places = groupby(history.groups.to_pylist(), itemgetter("api", "gpu_name"))
    for number, ((api, gpu_name), some) in enumerate(places, start=1):
        points = list(some)
        if len(points) > 1:
            yield _trend(f"trend-{number}", gpu_name if api == gpu_name else f"{gpu_name}, {api} API", points)


def _trend(name: str, title: str, points: list[dict[str, Any]]) -> Trend:
    timed = [point["relative_time"] for point in points if point["relative_time"]]
    axis, y_ticks = ratio_axis(np.array(timed), EFFECT, HEIGHT)
    x_ticks: dict[float, str] = {}
    lines: list[list[str]] = []
    marks, last_label = [], None
    for x, point in zip(np.linspace(50, WIDTH - 50, len(points)).round(1), points, strict=True):
        label, run_id, relative = point["cudnn_label"], point["run_id"], point["relative_time"]
        if label != last_label and x - max(x_ticks, default=-_LABELS_APART) >= _LABELS_APART:
            x_ticks[x], last_label = label, label
        if relative:
            color = "bad" if point["worse"] else "good" if point["better"] else "calm"
            said = f"{run_id}:{label} {times(relative)}, {point['worse']:,} worse, {point['better']:,} better"
            marks.append(Mark(x, float(axis.place(relative)), color, said, f"#{name}-{len(lines) + 1}"))
        started = f"{point['started_at']:%Y-%m-%d %H:%M}" if point["started_at"] else ""
        lines.append([label, run_id, started, *(f"{point[key]:,}" for key in _COUNTS), times(relative)])
    columns = {"version": "text", "run": "code", "started (UTC)": "text"}
    columns |= dict.fromkeys([*_COUNTS, "relative time"], "number")
    return Trend(name, title, x_ticks, y_ticks, marks, Listing(count(len(lines), "point"), columns, lines))


def steps(history: History) -> Iterator[ShownChange]:
    """The worst, and of those the latest."""
    latest = history.steps.sort_by([("started_at", "descending"), ("ratio", "descending")])
    shown = ordered(latest.append_column("outcome", latest["step"])).slice(0, LONGEST)
    points = history.points_of(shown["case_id"].combine_chunks())
    by_series = {key: list(some) for key, some in groupby(points.to_pylist(), itemgetter(*_SERIES))}
    for step in shown.to_pylist():
        yield ShownChange(
            outcome=step["step"],
            case_id=step["case_id"],
            case_spec=step["case_spec"],
            plan=step["plan"],
            where=f"{step['run_id']}:{step['cudnn_label']}",
            change=f"{times(step['ratio']) or step['status']}, with {step['reason']}",
            spark=list(_spark(by_series[itemgetter(*_SERIES)(step)])),
        )


def _spark(points: list[dict[str, Any]]) -> Iterator[Mark]:
    timed = np.array([point["time_us"] for point in points if point["time_us"]] or [1.0])
    # Wide enough that noise looks flat.
    axis = LogAxis.around(np.append(timed, [timed[0] / 1.1, timed[0] * 1.1]), SPARK_HEIGHT - 8, 3)
    for x, point in zip(np.linspace(4, SPARK_WIDTH - 4, len(points)).round(1), points, strict=True):
        time_us = point["time_us"]
        said = f"{point['run_id']}:{point['cudnn_label']} {figure(time_us, ' µs') or point['status']}"
        y = float(axis.place(time_us)) if time_us else SPARK_HEIGHT - 3
        yield Mark(x, y, tone(point["step"] or point["status"]), said)
