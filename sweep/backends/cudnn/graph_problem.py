"""The graph API: heuristics, engines, knobs and execution plans."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from sweep.backends.cudnn.constants import Attr, Heuristic, Kind, Type, knob_name, note_names
from sweep.backends.cudnn.descriptor import Descriptor
from sweep.backends.cudnn.graph_description import GraphDescription
from sweep.backends.cudnn.handles import Handles
from sweep.backends.cudnn.library import Library
from sweep.backends.protocol import Addresses, Declined, Executable, Launch, PlainExecutable, Problem
from sweep.cases.plan import PlanName
from sweep.rows.outcome import KnobRange, Plan

MOST_NOTES = 32
MOST_KNOBS = 24
FIRST_FEW = 4


def descriptors_of(library: Library, description: GraphDescription) -> dict[str, Descriptor]:
    made: dict[str, Descriptor] = {}
    for name, (kind, attributes) in description.parts.items():
        descriptor = made[name] = Descriptor(library, kind)
        for attribute, type, *values in attributes:
            if type is Type.BACKEND_DESCRIPTOR:
                descriptor.link(attribute, *(made[value] for value in values))
            else:
                descriptor.set(attribute, type, *values)
        descriptor.finalize()
    return made


def _knob_choices(config: Descriptor) -> Iterator[tuple[int, int]]:
    for choice in config.descriptors(Attr.ENGINECFG_KNOB_CHOICES, Kind.KNOB_CHOICE_DESCRIPTOR, MOST_KNOBS):
        knob = choice.number(Attr.KNOB_CHOICE_KNOB_TYPE, Type.KNOB_TYPE)
        yield knob, choice.number(Attr.KNOB_CHOICE_KNOB_VALUE)


class GraphProblem(Problem):
    def __init__(self, handles: Handles, description: GraphDescription) -> None:
        self._handles, self._library, self._roles = handles, handles.library, description.roles
        parts = descriptors_of(self._library, description)
        self._graph = (
            Descriptor(self._library, Kind.OPERATIONGRAPH_DESCRIPTOR)
            .link(Attr.OPERATIONGRAPH_OPS, *(parts[name] for name in description.operations))
            .set(Attr.OPERATIONGRAPH_HANDLE, Type.HANDLE, handles.get())
            .finalize()
        )
        self._configs: dict[PlanName, Descriptor] = {}
        self._engines: dict[int, Descriptor] = {}
        self._notes: dict[int | None, tuple[str, ...]] = {}

    def suggested(self) -> Iterator[Plan]:
        for mode in (Heuristic.A, Heuristic.FALLBACK):
            for config in self._heuristic(mode):
                [engine] = config.descriptors(Attr.ENGINECFG_ENGINE, Kind.ENGINE_DESCRIPTOR, 1)
                index = engine.number(Attr.ENGINE_GLOBAL_INDEX)
                name = PlanName(engine=index, knobs=tuple(sorted(_knob_choices(config))))
                self._engines.setdefault(index, engine)
                self._configs.setdefault(name, config)
                yield self.describe(name)

    def _heuristic(self, mode: Heuristic) -> Iterator[Descriptor]:
        """Each reading runs the heuristic anew, counting included, and the first few mostly suffice."""
        with suppress(Declined):
            heuristic = (
                Descriptor(self._library, Kind.ENGINEHEUR_DESCRIPTOR)
                .link(Attr.ENGINEHEUR_OPERATION_GRAPH, self._graph)
                .set(Attr.ENGINEHEUR_MODE, Type.HEUR_MODE, mode)
                .finalize()
            )
            results = Attr.ENGINEHEUR_RESULTS, Kind.ENGINECFG_DESCRIPTOR
            yield from heuristic.descriptors(*results, FIRST_FEW)
            yield from heuristic.descriptors(*results, heuristic.count(Attr.ENGINEHEUR_RESULTS))

    def engines(self) -> list[PlanName]:
        count = self._graph.number(Attr.OPERATIONGRAPH_ENGINE_GLOBAL_COUNT)
        return [PlanName(engine=index) for index in range(count)]

    def _engine(self, name: PlanName) -> Descriptor:
        if name.engine is None:
            raise Declined(f"{name} belongs to the legacy API")
        if name.engine not in self._engines:
            self._engines[name.engine] = (
                Descriptor(self._library, Kind.ENGINE_DESCRIPTOR)
                .link(Attr.ENGINE_OPERATION_GRAPH, self._graph)
                .set(Attr.ENGINE_GLOBAL_INDEX, Type.INT64, name.engine)
                .finalize()
            )
        return self._engines[name.engine]

    def knobs(self, engine: PlanName) -> tuple[KnobRange, ...]:
        ranges = []
        infos = self._engine(engine).descriptors(Attr.ENGINE_KNOB_INFO, Kind.KNOB_INFO_DESCRIPTOR, MOST_KNOBS)
        for info in infos:
            number = info.number(Attr.KNOB_INFO_TYPE, Type.KNOB_TYPE)
            limits = Attr.KNOB_INFO_MINIMUM_VALUE, Attr.KNOB_INFO_MAXIMUM_VALUE, Attr.KNOB_INFO_STRIDE
            ranges.append(KnobRange(number, knob_name(number), *map(info.number, limits)))
        return tuple(sorted(ranges, key=lambda knob: knob.number))

    def describe(self, name: PlanName) -> Plan:
        if name.engine not in self._notes:
            engine = self._engine(name)
            numerical = engine.numbers(Attr.ENGINE_NUMERICAL_NOTE, Type.NUMERICAL_NOTE, MOST_NOTES)
            behavior = engine.numbers(Attr.ENGINE_BEHAVIOR_NOTE, Type.BEHAVIOR_NOTE, MOST_NOTES)
            self._notes[name.engine] = note_names(numerical, behavior)
        return Plan(name, self._notes[name.engine], tuple(knob_name(knob) for knob, _ in name.knobs))

    def build(self, name: PlanName) -> Executable:
        plan = (
            Descriptor(self._library, Kind.EXECUTION_PLAN_DESCRIPTOR)
            .set(Attr.EXECUTION_PLAN_HANDLE, Type.HANDLE, self._handles.get())
            .link(Attr.EXECUTION_PLAN_ENGINE_CONFIG, self._configs.get(name) or self._configure(name))
            .finalize()
        )
        return PlainExecutable(plan.number(Attr.EXECUTION_PLAN_WORKSPACE_SIZE), partial(self._bind, plan))

    def _configure(self, name: PlanName) -> Descriptor:
        config = Descriptor(self._library, Kind.ENGINECFG_DESCRIPTOR)
        config.link(Attr.ENGINECFG_ENGINE, self._engine(name))
        choices = [
            Descriptor(self._library, Kind.KNOB_CHOICE_DESCRIPTOR)
            .set(Attr.KNOB_CHOICE_KNOB_TYPE, Type.KNOB_TYPE, knob)
            .set(Attr.KNOB_CHOICE_KNOB_VALUE, Type.INT64, value)
            .finalize()
            for knob, value in name.knobs
        ]
        return (config.link(Attr.ENGINECFG_KNOB_CHOICES, *choices) if choices else config).finalize()

    def _bind(self, plan: Descriptor, addresses: Addresses, stream: int) -> Launch:
        library, handle = self._library, self._handles.on(stream)
        pack = (
            Descriptor(library, Kind.VARIANT_PACK_DESCRIPTOR)
            .set(Attr.VARIANT_PACK_UNIQUE_IDS, Type.INT64, *self._roles)
            .set(
                Attr.VARIANT_PACK_DATA_POINTERS,
                Type.VOID_PTR,
                *(addresses[role] for role in self._roles.values()),
            )
            .set(Attr.VARIANT_PACK_WORKSPACE, Type.VOID_PTR, addresses["workspace"])
            .finalize()
        )
        return lambda: library.call("cudnnBackendExecute", handle, plan.pointer, pack.pointer)
