"""The steps that benchdnn's bias, scales and post-ops put after a convolution."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from sweep.cases.values import real
from sweep.errors import UserError
from sweep.ops.conv.imported.nearest import WITHOUT_ZERO_POINTS
from sweep.ops.conv.imported.operands import dtype_of
from sweep.ops.conv.imported.steps import FACTOR, TANH_GELU, Step, division, rectifier, swish, whole_tensor
from sweep.wording import one_line

_COMMON = ("common", "host_scalar", "0")
_PER_CHANNEL = ("per_oc", "per_dim_1", "2")
_PLAIN_ACTIVATIONS = {
    "tanh": Step("tanh"),
    "logistic": Step("sigmoid"),
    "gelu_erf": Step("gelu"),
    "gelu_tanh": TANH_GELU,
}


def steps_of(options: Mapping[str, str], rank: int, groups: int) -> list[Step]:
    """oneDNN scales the sum, adds the bias, runs the post-ops, and divides by the scale of `dst`."""
    scales = {name: rest for name, *rest in _items(options["attr-scales"])}
    if unknown := scales.keys() - {"src", "src0", "wei", "dst"}:
        raise UserError(f"a case has no scale for {one_line(min(unknown), 40)}")
    per_channel = {"wei": ("per_oc", *(("per_dim_0", "1") if groups == 1 else ("per_dim_01", "3")))}
    steps = [
        _scale(name, scales[name], per_channel.get(name, ())) for name in sorted(scales.keys() - {"dst"})
    ]
    direction, bias_type = options["dir"].upper(), options["bia-dt"]
    if direction == "FWD_B" or (direction.startswith("FWD") and bias_type != "undef"):
        steps.append(Step("bias", "" if bias_type == "undef" else dtype_of(bias_type)))
    output_scales = (item for item in _items(options["attr-oscale"]) if item[0] != "none")
    steps += (_scale("the output", item, _PER_CHANNEL) for item in output_scales)
    for name, *arguments in _items(options["attr-post-ops"]):
        steps += _post_op(name.removeprefix("eltwise_").removeprefix("binary_"), arguments, rank)
    if "dst" in scales:
        last = _scale("dst", scales["dst"], _PER_CHANNEL)
        is_number = last.name == FACTOR
        steps.append(
            Step(FACTOR, weight=1 / last.weight if last.weight else math.inf) if is_number else division(last)
        )
    return steps


def _items(option: str) -> list[list[str]]:
    """Older versions part them with semicolons. A `*` says that a number is given at run time."""
    parts = option.lower().replace("*", "").replace(";", "+").strip("'\"").split("+")
    return [part.split(":") for part in parts if part]


def _numbers(name: str, arguments: list[str], *defaults: float) -> list[float]:
    given = [real(f"an argument of {name}", text, math.inf) for text in arguments[: len(defaults)]]
    return [*given, *defaults[len(given) :]]


def _scale(name: str, arguments: list[str], per_channel: tuple[str, ...]) -> Step:
    """`arguments` are the policy, and then a number, a type or both."""
    policy, *rest = arguments or ["common"]
    if policy in _COMMON:
        return Step(FACTOR, weight=_numbers("a scale", rest, 1)[0]) if rest else whole_tensor("scale")
    if policy not in per_channel:
        raise UserError(f"the scale of {name} is {one_line(policy, 40)}, not one for each output channel")
    return Step("scale", next((dtype_of(word) for word in rest if word[:1].isalpha()), "fp32"))


def _post_op(name: str, arguments: list[str], rank: int) -> Iterator[Step]:
    if name == "sum":
        weight, zero_point = _numbers(name, arguments, 1, 0)
        dtype = dtype_of(arguments[2]) if arguments[2:] else ""
        yield Step("add", dtype, side_weight=weight, difference=WITHOUT_ZERO_POINTS * bool(zero_point))
    elif name in ("add", "mul", "div"):
        yield _binary(name, arguments, rank)
    else:
        yield from _eltwise(name.removesuffix("_dst"), arguments)


def _binary(name: str, arguments: list[str], rank: int) -> Step:
    if not arguments:
        raise UserError(f"the post-op {name} needs a type")
    dtype, policy = dtype_of(arguments[0]), (*arguments, "common")[1]
    kind = "bias" if name == "add" else "scale"
    if policy in (*_COMMON, *_PER_CHANNEL):
        step = whole_tensor(kind, dtype) if policy in _COMMON else Step(kind, dtype)
        return division(step) if name == "div" else step
    if name != "add" or policy not in ("per_tensor", str(2**rank - 1)):
        raise UserError(
            f"its post-op is {name} with the mask {one_line(policy, 40)}, which no step of a case is"
        )
    step = Step("add", dtype)
    if arguments[2:] not in ([], ["any"]):
        step = replace(step, difference="kept with a residual that lies like the output, whatever its tag")
    return step


def _eltwise(name: str, arguments: list[str]) -> Iterator[Step]:
    if name not in (*_PLAIN_ACTIVATIONS, "relu", "bounded_relu", "clip", "clip_v2", "swish", "linear"):
        raise UserError(f"its post-op is {one_line(name, 40)}, which no step of a case is")
    alpha, beta, factor = _numbers(name, arguments, 0, 0, 1)
    if name == "relu":
        yield rectifier(slope=alpha)
    elif name == "bounded_relu":
        yield rectifier(upper=alpha)
    elif name.startswith("clip"):
        yield rectifier(alpha, beta)
    elif name == "swish":
        yield swish(alpha)
    elif name == "linear":
        yield Step(FACTOR, weight=alpha)
        yield from [whole_tensor("bias")] * bool(beta)
    else:
        yield _PLAIN_ACTIVATIONS[name]
    yield Step(FACTOR, weight=factor)
