"""The settings of a run, once they have left Hydra."""

from dataclasses import dataclass, field

from sweep.measure.options import Options


@dataclass(frozen=True)
class Settings:
    backend: str | None = None
    """`cudnn`, `cpu`, or `module:Class` for a backend of the user's own. None where it was left out."""
    cudnn: tuple[str, ...] = ()
    """As typed: `wheel`, `system`, a folder, a release or `latest`. Empty for the default."""
    apis: tuple[str, ...] = ("graph",)
    options: Options = field(default_factory=Options)
    results: str = "results"
    run_id: str | None = None
    resume: str | None = None
    tag: str | None = None
    against: str | None = None
    """The stored run whose times decide what is measured again, as typed."""
    workers: int | None = None
    lanes: int | None = None
    gpu: str | None = None
    time_limit_s: float | None = None
    gpu_wait_s: float = 120.0
    """How long to wait for a GPU of a cluster that has none free."""
    ray_address: str | None = None

    def __post_init__(self) -> None:
        # Given this word, Ray would start a cluster by itself, and not a private one.
        if self.ray_address == "local":
            object.__setattr__(self, "ray_address", None)

    @property
    def objection_to_frontend(self) -> str | None:
        """Why cases that go through cudnn-frontend should not be added unasked."""
        if ":" in (self.backend or ""):
            return f"{self.backend} may not know attention"
        if "graph" not in self.apis:
            return "the legacy API has no attention"
        if self.cudnn and all(name.startswith("8.") for name in self.cudnn):
            return "attention needs cuDNN 9"
        return None
