"""Find a backend by its name."""

import pkgutil

from sweep.backends.protocol import Backend
from sweep.errors import UserError

BUILT_IN = {
    "cudnn": "sweep.backends.cudnn.backend:CudnnBackend",
    "cpu": "sweep.backends.cpu.backend:CpuBackend",
}


def backend_class(name: str) -> type[Backend]:
    """`name` is a built-in backend or `module:Class`."""
    try:
        found: type[Backend] = pkgutil.resolve_name(BUILT_IN.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"cannot import the backend {name}: {error}") from error
    if getattr(found, "device", None) not in ("cpu", "cuda"):
        raise UserError(f"{name} is no backend: it must be a class whose `device` is 'cpu' or 'cuda'")
    return found
