"""How each reader of errata files takes them. docs/errata.md says how that is known."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Framework:
    name: str
    matches_shapes: bool
    matches_versions: bool
    """Whether the cuDNN that it was built with, which it compares, is as a rule the one that it loads."""
    notes: tuple[str, ...]


_FRAMEWORKS = (
    Framework(
        "frontend",
        matches_shapes=True,
        matches_versions=True,
        notes=(
            "This file is for a sweep, or a program that calls cudnn-frontend's check_errata. For PyTorch "
            "use --for pytorch, or the file turns its built-in rules off. For JAX and TensorFlow use --for "
            "jax or --for tensorflow, or the versions may never match. ONNX Runtime, TransformerEngine and "
            "cudnn-frontend's Graph API read no such file.",
        ),
    ),
    Framework(
        "pytorch",
        matches_shapes=False,
        matches_versions=True,
        notes=(
            "For PyTorch the rules have no shapes, which it ignores. It compares versions with the cuDNN it "
            "was built with: if you make it load another, add --any-version.",
        ),
    ),
    *(
        Framework(
            name,
            matches_shapes=False,
            matches_versions=False,
            notes=(
                "For XLA the rules have no shapes, which it ignores, and no versions: it compares them with "
                "the cuDNN it was built with, often older than the one it loads. Its own rules stay on.",
                "OPEN: XLA reads the file only while it autotunes, so clear its compilation and autotuning "
                "caches, and do not set xla_gpu_autotune_level=0. No rule matches a convolution that it has "
                "fused with a bias or an activation.",
            ),
        )
        for name in ("jax", "tensorflow")
    ),
)
FRAMEWORKS = {each.name: each for each in _FRAMEWORKS}
