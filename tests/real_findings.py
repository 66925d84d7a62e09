"""Stored findings of Hopper GPUs. `fault` is the entry that each shows, or null if none may take it."""

import json
from pathlib import Path

REAL = [
    json.loads(line)
    for line in (Path(__file__).parent / "analysis/hopper_findings.jsonl").read_text().splitlines()
]
