"""Rows with findings scattered over the shapes and knobs on which errata readers disagree."""

import random

from sweep.triage.errata.export import export
from sweep.triage.errata.frameworks import FRAMEWORKS
from tests.made_rows import made_row, made_table

SHAPES = [
    "input=2x16x7x9 filter=24x16x1x3",
    "input=1x16x7x9 filter=24x16x3x3",
    "input=2x16x7x9 filter=24x4x1x3",
    "input=2x32x7x9 filter=48x16x1x3 layout=nhwc",
    "input=4x8x5x9 filter=8x8x3x3 layout=nhwc",
    "input=4x8x6x9 filter=8x8x3x3",
    "input=4x16x5x9 filter=8x8x3x3",
    "input=4x8x9 filter=8x8x3",
    "input=2x16x7x9x4 filter=24x16x1x3x2",
]
PLANS = ["eng1", "eng1_k2=1", "eng1_k2=11_k3=0", "eng1_k2=2_k3=0", "eng12_k2=1"]


def drawn_rows(seed):
    draw = random.Random(seed)
    function = draw.choice(["fwd", "dgrad", "wgrad"])
    return [
        made_row(f"{function} {shape}", label, plan=plan, status="wrong" if draw.random() < 0.1 else "passed")
        for shape in SHAPES
        for plan in PLANS
        for label in ("9.14.0", "9.19.0")
        if draw.random() < 0.6
    ]


def exported(rows, reader="frontend", kept=(), **options):
    return export(made_table(rows), FRAMEWORKS[reader], kept, **options)


def identity(row):
    return row["case_id"], row["plan"], row["cudnn_label"]


def costed(blocked):
    """The rows that these rules are said to block."""
    return {identity(row) for each in blocked for row in each.findings + each.healthy}
