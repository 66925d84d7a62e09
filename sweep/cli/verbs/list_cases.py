"""`list`: show the cases of a matrix or a file without running them."""

import argparse
import json
import sys
from collections.abc import Iterator

from sweep.cases.case import id_of
from sweep.cli.config.reading import read_request
from sweep.cli.printing import note
from sweep.errors import Exit
from sweep.matrix.case_set import CaseSet
from sweep.matrix.matrix_text import matrix_text
from sweep.matrix.pace import Pace
from sweep.ops.one_line import spec_of_line
from sweep.rows.row import case_columns
from sweep.wording import count


def _lines(cases: CaseSet, format: str) -> Iterator[str]:
    if format == "table":
        yield f"{'case_id':<16}  case"
        yield from (f"{id_of(spec_of_line(line))}  {line}" for line in cases.lines())
    elif format == "json":
        yield from (json.dumps(case_columns(entry) | {"pins": sorted(entry.pins)}) for entry in cases)
    elif format == "yaml":
        yield matrix_text(cases.lines())
    else:
        yield from cases.lines()


def main(argv: list[str]) -> Exit:
    parser = argparse.ArgumentParser(
        prog="python -m sweep list",
        usage="%(prog)s [+matrix=NAME | case=LINE | cases=FILE] [KEY=VALUE ...] [--config-dir DIR] [options]",
        description="Show the cases that a sweep with the same arguments would run.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--format",
        choices=("table", "text", "json", "yaml"),
        default="table",
        help="table: with case ids; text: a file for cases=; json: an object a line; yaml: a matrix file",
    )
    arguments, sweep_argv = parser.parse_known_args(argv)

    request = read_request(sweep_argv)
    if request.show is not None:
        print(request.show)
        return Exit.OK
    expansion = request.expand(Pace(note))
    sys.stdout.writelines(f"{line}\n" for line in _lines(expansion.cases, arguments.format))
    sys.stdout.flush()
    for text in expansion.notes:
        print(f"note: {text}", file=sys.stderr)
    print(count(len(expansion.cases), "case"), file=sys.stderr)
    return Exit.OK
