"""What `ray job submit` tells its entrypoint. This module does not import Ray."""

import json
import os
from pathlib import Path
from typing import Any

CONFIG_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"


def default_address() -> str | None:
    """`auto` inside a job, where Ray takes it to mean the job's RAY_ADDRESS."""
    return "auto" if CONFIG_VARIABLE in os.environ else None


def runtime_env() -> dict[str, Any]:
    """Empty outside a job."""
    return json.loads(os.environ.get(CONFIG_VARIABLE, "{}")).get("runtime_env") or {}


def is_deleted_afterwards(location: str) -> bool:
    """Whether it is in the copy of `--working-dir` that Ray runs the job in."""
    return bool(runtime_env().get("working_dir")) and "runtime_resources" in Path(location).parts
