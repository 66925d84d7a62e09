"""Pick the verb, run it, and turn what it raises into an exit code."""

import argparse
import atexit
import difflib
import importlib
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from sweep.cli.printing import OutputLost, guard_standard_streams
from sweep.cluster.head import Head
from sweep.errors import CannotRun, Exit, UserError
from sweep.version import __version__

# Each module has `add_arguments`, `run`, and its help as its docstring; or a `main` that parses by itself.
VERBS = {
    "list": ("list_cases", "show the cases of a matrix or a file without running them"),
    "runs": ("runs", "list the runs in a store"),
    "query": ("query", "run SQL over the tables `results` and `runs`"),
    "compare": ("compare", "judge NEW against BASE: may we upgrade?"),
    "history": ("history", "follow cases over runs and versions"),
    "report": ("report", "write a report as HTML, Markdown, JUnit or CSV"),
    "faults": ("faults", "group a run's findings into faults, and investigate the new ones"),
    "repro": ("repro", "run a row again, or write a stand-alone script for it"),
    "shrink": ("shrink", "reduce a failing case to a smallest one"),
    "bisect": ("bisect", "find the first cuDNN release at which a case fails or slows"),
    "errata": ("errata", "write a run's findings as a cudnn-frontend errata file"),
    "hunt": ("hunt", "search for faults, guided by the kernels that have not been checked"),
    "nightly": ("nightly", "run the night's sweeps, compare each with its reference, and write reports"),
    "tag": ("tag", "make a finished run the baseline, or give it another tag"),
    "prune": ("prune", "remove old runs and reports"),
    "cudnn-test": ("cudnn_test", "stand in for SuperBench's cuDNN binary"),
    "doctor": ("doctor", "check this machine's GPUs, cuDNN and packages"),
}

USAGE = """\
usage: python -m sweep [KEY=VALUE ...]     run a sweep (the `smoke` matrix unless told otherwise)
       python -m sweep VERB [--help]

  python -m sweep +matrix=full 'cudnn=[9.14.0,9.19.0]'
  python -m sweep +matrix=deepbench 'matrix.dtype=[bf16]' plans=engines
  python -m sweep 'case="fwd input=8x64x56x56 filter=64x64x3x3 pad=1 dtype=fp16"'
  python -m sweep cases=train.log
  python -m sweep --config-dir my/conf +matrix=mine
  python -m sweep --cfg job                every setting, with its value

verbs:
{verbs}

exit: 0 nothing found, 1 findings, 2 bad input, 3 unfinished, 4 could not do the job"""


def dispatch(argv: list[str]) -> Exit:
    first = argv[0] if argv else ""
    if first in VERBS:
        module, argv = VERBS[first][0], argv[1:]
    elif "-h" in argv or "--help" in argv or first == "help":
        print(USAGE.format(verbs="\n".join(f"  {verb:<12}{text}" for verb, (_, text) in VERBS.items())))
        return Exit.OK
    elif first == "--version":
        print(f"cudnn-sweep {__version__}")
        return Exit.OK
    elif first and first[0].isalpha() and "=" not in first:
        close = difflib.get_close_matches(first, VERBS, n=1)
        hint = f"Did you mean `{close[0]}`?" if close else f"The verbs are: {', '.join(VERBS)}."
        raise UserError(f"{first!r} is neither a verb nor a KEY=VALUE setting. {hint}")
    else:
        module = "run"
    verb = importlib.import_module(f"sweep.cli.verbs.{module}")
    if hasattr(verb, "main"):
        return Exit(verb.main(argv))
    description, _, epilog = str(verb.__doc__).partition("\n\n")
    parser = argparse.ArgumentParser(f"python -m sweep {first}", description=description, epilog=epilog)
    verb.add_arguments(parser)
    return Exit(verb.run(parser.parse_intermixed_args(argv)))


def exit_code(argv: list[str], command: Callable[[list[str]], Exit] = dispatch) -> Exit:
    try:
        code = command(argv)
        sys.stdout.flush()
        return code
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return Exit.BAD_INPUT
    except CannotRun as error:
        print(f"error: {error}", file=sys.stderr)
        return Exit.CANNOT_RUN
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return Exit.UNFINISHED
    except OutputLost as error:
        return _after_lost_output(error)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and not (error.name or "sweep").startswith("sweep"):
            fix = "In a checkout use scripts/sweep, which installs what it needs; else install it with pip"
            print(f"error: this Python has no {error.name}. {fix}.", file=sys.stderr)
            return Exit.CANNOT_RUN
        # Left to Python this would be exit 1, which a nightly job reads as a finding in cuDNN.
        traceback.print_exc()
        print("error: this is a fault of cudnn-sweep itself; please report it.", file=sys.stderr)
        return Exit.CANNOT_RUN


def _after_lost_output(error: OutputLost) -> Exit:
    if isinstance(error.__cause__, BrokenPipeError):  # The reader left (`| head`), which needs no message.
        return Exit.UNFINISHED
    print(f"error: {error}", file=sys.stderr)
    return Exit.CANNOT_RUN


def main(command: Callable[[list[str]], Exit] = dispatch) -> NoReturn:
    code = Exit.CANNOT_RUN
    # Runs after all other exit handlers. Tearing the interpreter down under a thread of Arrow's can abort it.
    atexit.register(lambda: os._exit(code))
    guard_standard_streams()
    try:
        code = exit_code(sys.argv[1:], command)
    except SystemExit as leaving:
        # argparse leaves with 0 after --help, and with 2 after a wrong flag. A library's 1 is no finding.
        meant = Exit.BAD_INPUT if leaving.code == 2 else Exit.CANNOT_RUN if leaving.code else Exit.OK
        code = exit_code([], lambda _: meant)  # which flushes the help
    with suppress(OutputLost):
        sys.stdout.flush()
    sys.stderr.flush()
    if Head.was_abandoned:
        os._exit(code)
    sys.exit(code)
