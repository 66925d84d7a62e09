"""Run DuckDB SQL over the tables `results` and `runs`. It cannot change the store.

`query "DESCRIBE results"` lists the columns; docs/sql.md has recipes.
"""

import argparse
import sys

from sweep.cli.flags.store import add_format_flag, add_store_flags, open_store
from sweep.errors import Exit
from sweep.report.tables import write_tables
from sweep.store.sql import spooled_query


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sql", metavar="SQL", help="the query, or - to read it from standard input")
    add_store_flags(parser)
    add_format_flag(parser)


def run(args: argparse.Namespace) -> Exit:
    with open_store(args) as store:
        result = spooled_query(store, sys.stdin.read() if args.sql == "-" else args.sql)
    write_tables(result.schema, result, args.format, sys.stdout)
    return Exit.OK
