"""Errata rules as a cudnn-frontend file."""

import json
from typing import Any

from sweep.readers.errata import OPERATIONS
from sweep.triage.errata.cost import Blocked
from sweep.triage.errata.export import Export
from sweep.triage.errata.summary import remarks, statuses

_OPERATION = {function: operation for operation, function in OPERATIONS.items()}


def file_text(export: Export, comment: str) -> str:
    """One rule a line. Readers pass over the comments."""
    own = (_fields(each, export) for each in export.own)
    kept = ({**each.fields, "comment": each.fields.get("comment", each.origin)} for each, _ in export.kept)
    rules = ",".join(f"\n  {json.dumps(fields)}" for fields in (*own, *kept))
    return f'{{"version": 1, "comment": {json.dumps(comment)}, "rules": [{rules}\n]}}\n'


def _fields(blocked: Blocked, export: Export) -> dict[str, Any]:
    rule = blocked.rule
    example = [f"{statuses(blocked)}, as in: {row['case_spec']}." for row in blocked.findings[:1]]
    fields = {
        "rule_id": rule.name,
        "operation": _OPERATION[rule.function],
        "engine": rule.engine,
        "knob": [f"k{knob}={value}" for knob, value in rule.knobs] or None,
        "cudnn_version_start": rule.version_start,
        "cudnn_version_end": rule.version_end or -1,
        "input_shape": rule.input_shape,
        "shape_format": rule.input_shape and "NCHW",
        "filter_shape": rule.filter_shape,
        "comment": " ".join([*example, *remarks([rule], export)]),
    }
    return {key: value for key, value in fields.items() if value is not None}
