"""Learn from a hunt's rows, and give the scheduler the cases and the news that follow from them."""

import itertools
import random
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any

import pyarrow as pa

from sweep.cases.operation import Operation
from sweep.cases.plan import NO_PLAN, parse_plan
from sweep.jobs.hunt.breeder import Breeder
from sweep.jobs.hunt.knowledge import Knowledge
from sweep.measure.plans.sightings import CaseFacts
from sweep.ops.one_line import parse_case
from sweep.rows.outcome import Plan
from sweep.rows.status import DEADLY, NOT_RUN
from sweep.store import learned
from sweep.store.writer import RunWriter

COLUMNS = (
    "gpu_name",
    "cudnn_label",
    "case_id",
    "case_spec",
    "plan",
    "status",
    "notes",
    "kernels",
    "heuristic_rank",
)
ENDLESS = 1 << 40


class Guide:
    count = ENDLESS

    def __init__(self, writer: RunWriter, earlier: pa.Table, operations: Sequence[Operation[Any]]) -> None:
        self._writer, self._operations = writer, operations
        self._flags: defaultdict[str, array[int]] = defaultdict(lambda: array("I"))
        self._taken: defaultdict[str, set[str]] = defaultdict(set)
        self.known: dict[tuple[str, str], Knowledge] = {}
        """By GPU model and version."""
        self.reached: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        """The kernels that this hunt has checked."""
        for model, version, subject, way, line in zip(*earlier.to_pydict().values(), strict=True):
            self._knowledge(model, version).learn([(subject, way)], line)

    def _knowledge(self, model: str, label: str) -> Knowledge:
        version = label.partition("#")[0]
        if (model, version) not in self.known:
            self.known[model, version] = Knowledge(version, self._flags[model])
        return self.known[model, version]

    def lines(self, model: str) -> Iterator[str]:
        info = self._writer.info
        known = [self._knowledge(model, label) for label in info.labels]
        rng = random.Random(f"{info.config.get('seed')} {info.run_id} {info.cases_done}")
        breeder = Breeder(self._operations, known, rng, self._taken[model])
        return breeder.lines(self._writer.case_lines(), self._inheritance(known))

    def _inheritance(self, known: list[Knowledge]) -> list[str]:
        """For a release or a GPU model that is new: the cases of the others, those that taught most first."""
        if all(each.subjects for each in known):
            return []
        subjects = (subject for each in self.known.values() for subject in each.in_order)
        lines = Counter(line for subject in subjects for line in subject.lines.values())
        plans: defaultdict[str, list[str]] = defaultdict(list)
        for line, _ in lines.most_common():
            spec, _, plan = line.partition(" plan=")
            plans[spec].append(plan)
        return [f"{spec} plan={','.join(names)}" for spec, names in plans.items()]

    def news(self, model: str, heard: int) -> list[int]:
        return self._flags[model][heard:].tolist()

    def learn(self, rows: pa.Table) -> None:
        of_case = itertools.groupby(rows.select(COLUMNS).to_pylist(), itemgetter(*COLUMNS[:4]))
        for (model, label, case_id, spec), own in of_case:
            facts, knowledge = CaseFacts(parse_case(spec)), self._knowledge(model, label)
            self._taken[model].add(case_id)
            for row in own:
                if row["plan"] != NO_PLAN and row["status"] not in NOT_RUN:
                    name, rank = parse_plan(row["plan"]), row["heuristic_rank"]
                    plan = Plan(name, tuple(row["notes"]), heuristic_rank=rank, kernels=row["kernels"])
                    self.reached[model, knowledge.version].update(plan.kernels or ())
                    knowledge.learn(facts.of_run(plan), f"{spec} plan={plan.name}")
                    knowledge.count_run(facts.hazards(plan), was_deadly=row["status"] in DEADLY)

    def learned(self) -> pa.Table:
        rows = [
            (*place, name, way, line)
            for place, knowledge in self.known.items()
            for name, subject in knowledge.subjects.items()
            for way, line in subject.lines.items()
        ]
        columns = [list(map(itemgetter(index), rows)) for index in range(len(learned.SCHEMA))]
        return pa.table(columns, schema=learned.SCHEMA)
