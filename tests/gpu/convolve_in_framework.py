"""Run one convolution in a framework, and print what is known of it as a line of JSON.

python convolve_in_framework.py jax|torch
"""

import json
import re
import sys

import numpy as np

draw = np.random.default_rng(0)
X, W = (draw.integers(-2, 3, shape).astype(np.float32) for shape in ((8, 32, 28, 28), (48, 32, 3, 3)))


def in_jax():
    import jax
    from jax._src import lib

    # Full precision leaves out the engines that take seconds to compile.
    convolve = jax.jit(lambda x, w: jax.lax.conv(x, w, (1, 1), "VALID", precision="highest"))
    compiled = convolve.lower(X, W).compile()
    lines = [line.strip() for line in compiled.as_text().splitlines() if re.search("cudnn|convolution", line)]
    versions = getattr(lib, "cuda_versions", None)
    return compiled(X, W), {
        "release": jax.__version__,
        "device": jax.default_backend(),
        "built_with": versions and versions.cudnn_build_version(),
        "loaded": versions and versions.cudnn_get_version(),
        "hlo": [re.sub(r"metadata=\{.*?\}", "", line)[:900] for line in lines[:3]],
    }


def in_torch():
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cudnn.allow_tf32 = False
    y = torch.conv2d(torch.tensor(X, device=device), torch.tensor(W, device=device)).cpu()
    return y, {
        "release": torch.__version__,
        "device": device,
        "library": torch.__path__[0],
        "loaded": torch.backends.cudnn.version(),
        "built_with": re.findall(r"CUDNN_VERSION=[\d.]+|CuDNN.*", torch.__config__.show()),
    }


y, facts = {"jax": in_jax, "torch": in_torch}[sys.argv[1]]()
windows = np.lib.stride_tricks.sliding_window_view(X, W.shape[2:], axis=(2, 3))
expected = np.einsum("nchwrs,kcrs->nkhw", windows, W, optimize=True)
print("\nFACTS", json.dumps(facts | {"is_right": bool(np.allclose(np.asarray(y), expected, atol=0.05))}))
