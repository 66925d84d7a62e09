"""Which axes of a failing case matter: change one at a time, and put the answers in words."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from sweep.cases.case import FULL_ALIGNMENT
from sweep.cases.distribution import STANDARD_NORMAL
from sweep.cases.dtypes import DTYPES, default_compute_type
from sweep.cases.strides import LAYOUTS, strides_of
from sweep.errors import UserError
from sweep.rows.outcome import Plan
from sweep.rows.status import NOT_RUN, Status
from sweep.triage.sketch import counts_of
from sweep.triage.target import Target


@dataclass(frozen=True)
class Variation:
    axis: str
    own: str
    """The failing case's value."""
    other: str
    target: Target


@dataclass(frozen=True)
class Answer:
    variation: Variation
    status: Status | None
    """None where there was no time for it."""
    is_same: bool


def variations_of(target: Target) -> list[Variation]:
    case, found = target.case, []

    def vary(axis: str, own: str, other: str, **changes: object) -> None:
        with suppress(UserError):
            changed = replace(case, **changes)  # type: ignore[arg-type]
            found.append(Variation(axis, own, other, replace(target, case=changed)))

    packing = "padded_rows" if counts_of(case)["gaps", 0] else "packed"
    [layout] = set(LAYOUTS) - {case.layout}
    input, output = (strides_of(dims, layout, packing) for dims in (case.input, case.output))
    words = case.layout.replace("_", " "), layout.replace("_", " ")
    vary("layout", *words, layout=layout, input_stride=input, output_stride=output)
    for dtype in DTYPES:
        if dtype != case.dtype:
            vary("dtype", case.dtype, dtype, dtype=dtype, compute_type=default_compute_type(dtype))
    if case.compute_type != (usual := default_compute_type(case.dtype)):
        vary("compute type", f"{case.compute_type} sums", f"{usual} sums", compute_type=usual)
    if target.api == "legacy" and case.tensor_op is not False:  # On the graph API it only bars engines.
        vary("math type", "tensor cores permitted", "tensor cores forbidden", tensor_op=False)
    if case.fusion != "none":
        vary("fusion", case.fusion, "no fusion", fusion="none")
    if target.plan and (name := target.plan.name).knobs:
        bare = replace(target, plan=Plan(replace(name, knobs=())))
        found.append(Variation("knobs", "these knobs", "no knob set", bare))
    return found


def axes_in_words(answers: Sequence[Answer]) -> list[str]:
    """Such as `channels first only (channels last: passed)` and `any dtype`."""
    phrases = []
    for axis in dict.fromkeys(answer.variation.axis for answer in answers):
        ours = [answer for answer in answers if answer.variation.axis == axis]
        failing = [ours[0].variation.own, *(answer.variation.other for answer in ours if answer.is_same)]
        others = [answer for answer in ours if not answer.is_same]
        told = ", ".join(f"{each.variation.other}: {each.status or 'not tried'}" for each in others)
        if not others:
            phrases.append("also with no knob set" if axis == "knobs" else f"any {axis}")
        elif len(failing) > 1 and all(each.status in NOT_RUN for each in others):
            phrases.append(f"any {axis} that the plan takes ({told})")
        else:
            only = " only" if all(each.status for each in others) else ""
            phrases.append(f"{' and '.join(failing)}{only} ({told})")
    return phrases


def needs_of(target: Target) -> Iterator[str]:
    """What a minimal case still has beyond the plainest convolution."""
    case = target.case
    sizes = {"batch": case.input[0], "groups": case.groups, "input channels": case.input[1]}
    yield from (
        f"{name} {size}" for name, size in (sizes | {"output channels": case.filter[0]}).items() if size > 1
    )
    if len(case.pad) > 1:
        yield f"{len(case.pad)}-D"
    window = {
        "extent": case.input[2:],
        "filter": case.filter[2:],
        "stride": case.stride,
        "dilation": case.dilation,
    }
    yield from (f"{name} {'x'.join(map(str, each))}" for name, each in window.items() if max(each) > 1)
    flags = {
        "padding" if case.pad == case.pad_post else "uneven padding": any(case.pad + case.pad_post),
        "gaps in memory": counts_of(case)["gaps", 0],
        f"alignment {case.alignment}": case.alignment != FULL_ALIGNMENT,
        "a flipped filter": case.mode == "convolution",
        f"data {case.data}": case.data != STANDARD_NORMAL,
    }
    yield from (name for name, is_there in flags.items() if is_there)
