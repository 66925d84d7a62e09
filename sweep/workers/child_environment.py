"""The environment of a Python process that we start: ours, and it finds the modules that we find."""

import os
import sys


def child_environment() -> dict[str, str]:
    """Ray sets and removes variables around an actor's calls, so one may vanish while a thread copies."""
    inherited = {name: value for name in os.environ if (value := os.environ.get(name)) is not None}
    return inherited | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
