"""Find the convolutions that a cuDNN release made wrong, slow or unsupported."""

from sweep.api import compare, load
from sweep.errors import CannotRun, UserError
from sweep.version import __version__

__all__ = ["CannotRun", "UserError", "__version__", "compare", "load"]
