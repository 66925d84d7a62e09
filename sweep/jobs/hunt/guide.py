"""Learn from a hunt's rows, and give the scheduler the cases and the news that follow from them."""

import itertools
import random
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

import pyarrow as pa

from sweep.cases.case import id_of
from sweep.cases.operation import Operation
from sweep.cases.plan import NO_PLAN, parse_plan
from sweep.jobs.hunt.breeder import Breeder
from sweep.jobs.hunt.hazards import Hazards
from sweep.jobs.hunt.knowledge import Knowledge
from sweep.measure.plans.sightings import CaseFacts, Fact, flag_of
from sweep.ops.one_line import parse_case, spec_of_line
from sweep.rows.outcome import Plan
from sweep.rows.row import Row
from sweep.rows.status import DEADLY, FINDINGS, NOT_RUN
from sweep.store import learned
from sweep.store.writer import RunWriter

_OF_A_CASE = ("gpu_name", "case_id", "case_spec")
COLUMNS = (*_OF_A_CASE, "cudnn_label", "plan", "status", "notes", "knobs", "kernels", "heuristic_rank")
ENDLESS = 1 << 40

Place = tuple[str, str]
"""A GPU model and a version's label."""


class Guide:
    count = ENDLESS

    def __init__(self, writer: RunWriter, earlier: pa.Table, operations: Sequence[Operation[Any]]) -> None:
        self._writer, self._operations = writer, operations
        self.known: defaultdict[Place, Knowledge] = defaultdict(Knowledge)
        self.reached: defaultdict[Place, set[str]] = defaultdict(set)
        """The kernels that this hunt has checked."""
        self._hazards: defaultdict[Place, Hazards] = defaultdict(Hazards)
        self._flags: dict[str, array[int]] = {}
        """Those for the workers, by GPU model, from when it is given cases."""
        self._taken: defaultdict[str, set[str]] = defaultdict(set)
        self._inherited: set[str] = set()
        for model, label, subject, way, line in zip(*earlier.to_pydict().values(), strict=True):
            self.known[model, label].restore(subject, way, line)

    def lines(self, model: str) -> Iterator[str]:
        """The given cases, those that failed in earlier hunts, and then others without end."""
        info, self._flags[model] = self._writer.info, array("I")
        places = [(model, label) for label in info.labels]
        for place in places:
            self._tell(place, [*self.known[place].facts, *self._hazards[place].shunned])
        known = [self.known[place] for place in places]
        rng = random.Random(f"{info.config.get('seed')} {info.run_id} {info.cases_done}")
        failures = _one_for_each_case(line for each in known for line in each.failures.values())
        breeder = Breeder(self._operations, known, rng, self._taken[model])
        return breeder.lines(self._writer.case_lines(), failures, self._inheritance(known))

    def _inheritance(self, known: list[Knowledge]) -> list[str]:
        """The cases of other releases and GPU models that have not run here, the most telling first."""
        failures = [line for each in self.known.values() for line in each.failures.values()]
        subjects = (subject for each in self.known.values() for subject in each.subjects.values())
        lessons = Counter(line for subject in subjects for line in subject.lines.values())
        lines = _one_for_each_case([*failures, *(line for line, _ in lessons.most_common())])
        done = set.intersection(*(each.case_ids for each in known))
        left = {case_id: line for line in lines if (case_id := id_of(spec_of_line(line))) not in done}
        self._inherited.update(left)
        return list(left.values())

    def _tell(self, place: Place, facts: Iterable[Fact]) -> None:
        if (flags := self._flags.get(place[0])) is not None:
            version = self._writer.info.labels.index(place[1])
            flags.extend(flag_of(version, fact) for fact in facts)

    def news(self, model: str, heard: int) -> list[int]:
        return self._flags[model][heard:].tolist()

    def learn(self, rows: pa.Table) -> None:
        for (model, case_id, spec), own in itertools.groupby(
            rows.select(COLUMNS).to_pylist(), itemgetter(*_OF_A_CASE)
        ):
            self._taken[model].add(case_id)
            facts = CaseFacts(parse_case(spec))
            ran = [row for row in own if row["plan"] != NO_PLAN and row["status"] not in NOT_RUN]
            if sum(self._learn_from(row, facts) for row in ran) or case_id in self._inherited:
                for label in self._writer.info.labels:
                    self.known[model, label].case_ids.add(case_id)

    def _learn_from(self, row: Row, facts: CaseFacts) -> bool:
        """Whether it taught anything."""
        place, name, status = (row["gpu_name"], row["cudnn_label"]), parse_plan(row["plan"]), row["status"]
        plan = Plan(
            name, tuple(row["notes"]), tuple(dict(row["knobs"])), heuristic_rank=row["heuristic_rank"]
        )
        knowledge, line = self.known[place], f"{row['case_spec']} plan={name}"
        self.reached[place].update(row["kernels"] or ())
        new = knowledge.learn(facts.of_run(replace(plan, kernels=row["kernels"])), line)
        self._tell(place, new + self._hazards[place].count(facts.hazards(plan), status in DEADLY))
        if status not in FINDINGS:
            return bool(new)
        kind = facts.case.function if status in DEADLY else facts.kind  # Each death costs seconds.
        knowledge.failures[f"{kind} {replace(name, knobs=())} {status}"] = line
        return True

    def learned(self) -> pa.Table:
        rows = [(*place, *item) for place, knowledge in self.known.items() for item in knowledge.stored()]
        columns = [list(map(itemgetter(index), rows)) for index in range(len(learned.SCHEMA))]
        return pa.table(columns, schema=learned.SCHEMA)


def _one_for_each_case(lines: Iterable[str]) -> list[str]:
    """With the plans of all its lines."""
    plans: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for line in lines:
        spec, _, plan = line.partition(" plan=")
        plans[spec][plan] = None
    return [f"{spec} plan={','.join(names)}" for spec, names in plans.items()]
