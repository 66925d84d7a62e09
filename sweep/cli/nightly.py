"""`python -m sweep.cli.nightly`, which job files may name: the same as `python -m sweep nightly`."""

from sweep.cli import main as command_line
from sweep.cli.verbs.nightly import main

__all__ = ["main"]

if __name__ == "__main__":
    command_line.main(main)
