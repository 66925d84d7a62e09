"""Two real cuDNN wheels, the oldest and the newest series that we support. Both load without a GPU.

The first use downloads 1.4 GB into the cache that sweeps use.
"""

import os

import pytest

from sweep.backends.cudnn.locate import locate
from sweep.errors import CannotRun

RELEASES = ("8.9.7.29", "9.29.0.40")


@pytest.fixture(scope="session")
def real_cudnns():
    """Each of `RELEASES` with its `Located`. Skips on a machine with no package index, except in CI."""
    try:
        return {release: locate(release, 12) for release in RELEASES}
    except CannotRun as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))
