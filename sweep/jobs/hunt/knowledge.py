"""What is known of one cuDNN version on one GPU model, from this hunt and from earlier ones."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from sweep.measure.plans.sightings import Fact, is_kernel, is_of_knobs
from sweep.rows.kernel_names import is_helper

_CASE, _FAILURE = "a case", "a failure"
"""In place of a subject, among what is stored."""


@dataclass
class Subject:
    lines: dict[str, str] = field(default_factory=dict)
    """By way: the case, with its plan, that first ran it so."""
    tries: int = 0
    """How often this hunt has varied one of them."""


class Knowledge:
    def __init__(self) -> None:
        self.subjects: dict[str, Subject] = {}
        self.worth_varying: list[Subject] = []
        self.case_ids: set[str] = set()
        """Of the cases that have run here, and that taught something here or elsewhere."""
        self.failures: dict[str, str] = {}
        """A case, with its plan, for each kind of finding."""

    @property
    def kernels(self) -> set[str]:
        return set(filter(is_kernel, self.subjects))

    @property
    def facts(self) -> Iterator[Fact]:
        return ((name, way) for name, subject in self.subjects.items() for way in subject.lines)

    def learn(self, facts: Iterable[Fact], line: str) -> list[Fact]:
        """Gives those that are new."""
        new = []
        for name, way in facts:
            if (subject := self.subjects.get(name)) is None:
                subject = self.subjects[name] = Subject()
                if not (is_helper(name) if is_kernel(name) else is_of_knobs(name)):
                    self.worth_varying.append(subject)
            if way not in subject.lines:
                subject.lines[way] = line
                new.append((name, way))
        return new

    def stored(self) -> Iterator[tuple[str, str, str]]:
        yield from ((name, way, self.subjects[name].lines[way]) for name, way in self.facts)
        yield from ((_CASE, case_id, "") for case_id in self.case_ids)
        yield from ((_FAILURE, kind, line) for kind, line in self.failures.items())

    def restore(self, subject: str, way: str, line: str) -> None:
        """One item of `stored`."""
        if subject == _CASE:
            self.case_ids.add(way)
        elif subject == _FAILURE:
            self.failures[way] = line
        else:
            self.learn([(subject, way)], line)
