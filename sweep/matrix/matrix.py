"""Validate a matrix, and resolve the shape sets and files that its `dims` name."""

import os
import re
import reprlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sweep.cases.values import as_list, integer, key_name, known_keys, unknown
from sweep.errors import UserError, within
from sweep.matrix.axes import Axes, Exclusion, axis_values, parse_exclusion
from sweep.matrix.case_set import MAX_CASES, CaseSet
from sweep.matrix.conf_folder import SHIPPED, named_files
from sweep.matrix.dims_entry import EXAMPLE, DimsEntry, parse_dims_entry
from sweep.matrix.fuzz import Fuzz
from sweep.matrix.model_scaling import SCALED_NOTE, in_proportion
from sweep.matrix.pace import Pace
from sweep.matrix.yaml_file import MAX_DEPTH, read_yaml
from sweep.ops.registry import all_keys, operation_for, operation_named
from sweep.readers.importer import Importer
from sweep.readers.sources import is_several
from sweep.wording import either

AXES = all_keys("axes")
_ONE_LINE = re.compile(rf"(?i)\s({'|'.join(all_keys('shape_keys'))})\s*=")
GROUP_KEYS = ("dims", *AXES, "exclude")
MATRIX_KEYS = (*GROUP_KEYS, "sample", "fuzz", "union")
MAX_ENTRIES = 200_000
MAX_EXCLUSIONS = 1000
MAX_SEED = 2**63 - 1
KNOWN_FAULTS = "known_faults"
"""The one shape set that is no file: the cases of the catalogue."""


@dataclass(frozen=True)
class Matrix:
    parts: tuple[DimsEntry | Fuzz, ...]
    sample: int | None
    seed: int
    notes: tuple[str, ...]
    importer: Importer
    """It has read the files that `dims` names, those of the members too."""
    pace: Pace
    axes: tuple[str, ...] = ()
    members: tuple["Matrix", ...] = ()
    """The matrices of its `union`."""


def parse_matrix(
    value: object,
    seed: int = 0,
    folders: Sequence[Path] = (SHIPPED,),
    importer: Importer | None = None,
    pace: Pace | None = None,
) -> Matrix:
    """A matrix from the plain data of its file. Shape sets are looked up in `folders`."""
    keys = known_keys(value, MATRIX_KEYS, f"dims: [{EXAMPLE}]", unset=True)
    axes, exclusions = _crossing(keys)
    sample = integer("sample", keys["sample"], 1, MAX_CASES) if "sample" in keys else None
    importer, pace = importer or Importer(), pace or Pace()
    members = [*_members(keys, seed, folders, importer, pace)]
    if not keys.keys() & {"dims", "fuzz", "union"}:
        raise UserError(f"dims is missing: list shapes such as {EXAMPLE}, shape sets or files under it")
    resolver = _Resolver(named_files(folders, "shapes"), importer, pace)
    shapes = resolver.shapes(keys["dims"], axes, ()) if "dims" in keys else ()
    entries = _crossed(shapes, axes, exclusions)
    if any(entry.proportion and entry.proportion.own != entry.proportion.largest for entry in entries):
        resolver.notes.append(SCALED_NOTE)
    parts: list[DimsEntry | Fuzz] = [*entries]
    for fixed, number in Counter(shape.operation.fixed_axes(shape.fields) for shape in shapes).items():
        if crossed := [key for key in fixed if key in axes]:
            resolver.notes.append(
                f"entries with strides of their own, not crossed with {either(crossed)}: {number}"
            )
    if "fuzz" in keys and not any(isinstance(part, Fuzz) for each in members for part in each.parts):
        with within("fuzz"):
            fuzz = known_keys(keys["fuzz"], ("count", "seed", "op"), "{count: 600}", unset=True)
            count = integer("count", fuzz.get("count"), 1, MAX_CASES)
            own_seed = integer("seed", fuzz.get("seed", seed), 0, MAX_SEED)
            operation = operation_named(fuzz["op"]) if "op" in fuzz else operation_for(axes)
            parts.append(Fuzz(operation, count, own_seed, axes, exclusions))
    notes = tuple(resolver.notes)
    return Matrix(tuple(parts), sample, seed, notes, importer, pace, tuple(axes), tuple(members))


def _members(
    keys: Mapping[str, Any], seed: int, folders: Sequence[Path], importer: Importer, pace: Pace
) -> Iterator[Matrix]:
    """Each with the union's axes, exclusions and `fuzz` laid over its own. Composing has read them in."""
    for name, member in keys.get("union", {}).items():
        with within(f"matrix {name}"):
            own = known_keys(member, MATRIX_KEYS, f"dims: [{EXAMPLE}]", unset=True)
            own |= {key: keys[key] for key in AXES if key in keys}
            own["exclude"] = as_list(own.get("exclude", [])) + as_list(keys.get("exclude", []))
            if isinstance(own.get("fuzz"), dict) and isinstance(keys.get("fuzz"), dict):
                own["fuzz"] = own["fuzz"] | keys["fuzz"]
            yield parse_matrix(own, seed, folders, importer, pace)


def anchored(dims: Any, folder: Path) -> Any:
    """`dims` with the names of files in `folder` made absolute, so that a matrix runs from anywhere."""
    if isinstance(dims, list):
        return [anchored(entry, folder) for entry in dims]
    if isinstance(dims, dict):
        return {key: anchored(v, folder) if key_name(key) == "dims" else v for key, v in dims.items()}
    if not isinstance(dims, str) or _ONE_LINE.search(f" {dims}"):
        return dims
    # A bare word is a shape set's name, even where a folder has it too.
    is_path = os.path.isfile(folder / dims) or (re.search(r"[/*?]", dims) and is_several(str(folder / dims)))  # noqa: PTH113
    return str(folder / dims) if is_path else dims


def _crossing(keys: Mapping[str, Any]) -> tuple[Axes, tuple[Exclusion, ...]]:
    axes = {key: axis_values(key, keys[key]) for key in AXES if key in keys}
    rules = as_list(keys.get("exclude", []))
    with within("exclude"):
        if len(rules) > MAX_EXCLUSIONS:
            raise UserError(f"more than {MAX_EXCLUSIONS:,} rules")
        return axes, tuple(map(parse_exclusion, rules))


def _crossed(shapes: Sequence[DimsEntry], axes: Axes, exclusions: tuple[Exclusion, ...]) -> list[DimsEntry]:
    scaled = in_proportion(shapes) if "resolution" in axes else shapes
    return [shape.under(axes, exclusions) for shape in scaled]


@dataclass
class _Resolver:
    sets: Mapping[str, Path]
    importer: Importer
    pace: Pace
    notes: list[str] = field(default_factory=list)
    _named: dict[str, list[DimsEntry]] = field(default_factory=dict)

    def shapes(self, dims: object, axes: Axes, inside: tuple[str, ...]) -> list[DimsEntry]:
        """`axes` are those that will be laid over the shapes; `inside` names the sets being read."""
        if not (entries := as_list(dims)):
            raise UserError(f"dims is empty: list shapes such as {EXAMPLE}, shape sets or files under it")
        _require_few(len(entries))
        shapes: list[DimsEntry] = []
        for number, entry in enumerate(self.pace.watch(entries, "dims entries read", len(entries)), 1):
            with within(f"dims entry {number}"):
                shapes.extend(self._entry(entry, axes, inside))
            _require_few(len(shapes))
        return shapes

    def _entry(self, entry: object, axes: Axes, inside: tuple[str, ...]) -> Iterator[DimsEntry]:
        if isinstance(entry, Mapping) and "dims" in map(key_name, entry):
            keys = known_keys(entry, GROUP_KEYS, "")
            own, exclusions = _crossing(keys)
            yield from _crossed(self.shapes(keys["dims"], {**own, **axes}, inside), own, exclusions)
        elif isinstance(entry, str) and not _ONE_LINE.search(f" {entry}"):
            if entry not in self._named:
                self._named[entry] = self._read(entry, axes, inside)
            yield from self._named[entry]
        else:
            shape = parse_dims_entry(entry)
            shape.require_possible(axes)
            yield shape

    def _read(self, name: str, axes: Axes, inside: tuple[str, ...]) -> list[DimsEntry]:
        if name in inside or len(inside) == MAX_DEPTH:
            raise UserError(f"the shape set {name} includes itself, or sets nest over {MAX_DEPTH} deep")
        if path := self.sets.get(name) or self.sets.get(name.strip().lower()):
            with within(str(path)):
                return self.shapes(anchored(read_yaml(str(path)), path.parent), axes, (*inside, name))
        if name.strip().lower() == KNOWN_FAULTS:
            from sweep.catalogue.reading import catalogue  # It imports PyArrow, which `list` seldom needs.

            # A worker that dies loses the plans that it is compiling, so those that kill it come last.
            # Hangs lead them: they need the GPU longest, and the slowest compilers are still at work.
            faults = sorted(catalogue(), key=lambda fault: (fault.kills, not fault.hangs))
            return [parse_dims_entry(line) for fault in faults for line in fault.lines]
        source = os.path.expanduser(name)  # noqa: PTH111
        if name != "-" and not os.path.exists(source) and not is_several(source):  # noqa: PTH110
            no_set = unknown("shape set", name, sorted({*self.sets, KNOWN_FAULTS}))
            raise UserError(f"no file is named {reprlib.repr(name)}, and {no_set}")
        cases = CaseSet(self.pace.watch(self.importer.read([source]), "records read"))
        _require_few(len(cases))
        return [parse_dims_entry(line) for line in self.pace.watch(cases.lines(), "shapes read", len(cases))]


def _require_few(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise UserError(f"more than {MAX_ENTRIES:,} dims entries: run a longer list with cases=FILE alone")
