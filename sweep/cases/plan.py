"""The name of a plan: one way to run a case."""

import re
from dataclasses import dataclass

from sweep.errors import UserError

APIS = ("graph", "legacy")
NO_PLAN = "none"


@dataclass(frozen=True)
class PlanName:
    """A graph-API engine with its knobs (`eng62_k2=5_k13=1`), or a legacy algorithm (`algo1`)."""

    engine: int | None = None
    algo: int | None = None
    knobs: tuple[tuple[int, int], ...] = ()
    """Pairs of knob number and value, by rising number."""

    def __str__(self) -> str:
        if self.engine is None:
            return f"algo{self.algo}"
        return f"eng{self.engine}" + "".join(f"_k{knob}={value}" for knob, value in self.knobs)

    @property
    def api(self) -> str:
        return "legacy" if self.engine is None else "graph"


def parse_plan(text: str) -> PlanName:
    word = text.strip().lower()
    if algo := re.fullmatch(r"algo([0-9]{1,6})", word):
        return PlanName(algo=int(algo[1]))
    if engine := re.fullmatch(r"eng([0-9]{1,9})((?:_k[0-9]{1,6}=-?[0-9]{1,18})*)", word):
        knobs = sorted((int(knob), int(value)) for knob, value in re.findall(r"_k(\d+)=(-?\d+)", engine[2]))
        if len(dict(knobs)) < len(knobs):
            raise UserError(f"the plan {text!r} sets a knob twice")
        return PlanName(engine=int(engine[1]), knobs=tuple(knobs))
    raise UserError(f"{text!r} is no plan name; they look like eng62, eng62_k2=5_k13=1 or algo1")
