"""`query`: SQL over a store."""

import argparse
import sys

from sweep.cli.exits import Exit
from sweep.cli.store_flags import add_format_flag, add_store_flags, open_store, without_pandas


def main(argv: list[str]) -> Exit:
    parser = argparse.ArgumentParser(
        prog="python -m sweep query",
        description="Run DuckDB SQL over the tables `results` and `runs`. It cannot change the store.",
        epilog='`query "DESCRIBE results"` lists the columns; docs/sql.md has recipes.',
    )
    parser.add_argument("sql", metavar="SQL", help="the query, or - to read it from standard input")
    add_store_flags(parser)
    add_format_flag(parser)
    args = parser.parse_args(argv)
    with without_pandas(), open_store(args) as store:
        from sweep.report.tables import write_table
        from sweep.store.sql import query

        write_table(query(store, sys.stdin.read() if args.sql == "-" else args.sql), args.format, sys.stdout)
    return Exit.OK
