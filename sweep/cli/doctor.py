"""`doctor`: whether this machine can run a sweep, and what to do where it cannot."""

import argparse
from collections.abc import Iterator

from sweep.cli.checkups import Checkup, Grade, check_packages, check_python, check_store
from sweep.cli.exits import Exit
from sweep.cli.store_flags import add_store_flags


def main(argv: list[str]) -> Exit:
    parser = argparse.ArgumentParser(
        prog="python -m sweep doctor",
        description="Check this machine's packages, store, GPUs and cuDNNs. Exits 4 if there is a problem.",
    )
    parser.add_argument(
        "--cudnn",
        action="append",
        default=[],
        help="check this one, installing it if need be; may be repeated (default: all that are here)",
    )
    parser.add_argument("--backend", default="cudnn", help="cudnn, cpu or module:Class (default: cudnn)")
    add_store_flags(parser)
    args = parser.parse_args(argv)
    problems = 0
    for checkup in _checkups(args.backend, args.cudnn, args.results):
        problems += checkup.grade is Grade.PROBLEM
        lines = [*checkup.text.splitlines(), *([f"fix: {checkup.fix}"] if checkup.fix else [])]
        print(f"{checkup.grade:<9}" + f"\n{'':<9}".join(lines), flush=True)
    print(f"\n{problems} problem{'s' * (problems > 1)}." if problems else "\nReady to sweep.")
    return Exit.CANNOT_RUN if problems else Exit.OK


def _checkups(backend: str, cudnn: list[str], results: str) -> Iterator[Checkup]:
    yield check_python()
    yield from (packages := list(check_packages()))
    if any(checkup.grade is Grade.PROBLEM for checkup in packages):
        yield Checkup(Grade.NOTE, "the store, the GPUs and cuDNN are checked once the packages are sound")
        return
    # These need the packages, whose absence must be told and not raised.
    from sweep.cli.device_checkups import check_backend
    from sweep.cli.setting_values import backend_name, cudnn_names

    backend = backend_name("--backend", backend)
    libraries = [name for item in cudnn for name in cudnn_names(item, local=True)]
    yield check_store(results)
    yield from check_backend(backend, libraries)
