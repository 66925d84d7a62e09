"""The case of one benchdnn descriptor, under one value of each option."""

import re
from collections.abc import Mapping

from sweep.cases.dtypes import WIDE_FLOATS
from sweep.cases.tensor import MAX_SPAN, Dims
from sweep.cases.values import integer, integers
from sweep.errors import UserError
from sweep.ops.conv.imported.nearest import WITHOUT_ZERO_POINTS, nearest_convolution, signed
from sweep.ops.conv.imported.operands import dtype_of, operand
from sweep.ops.conv.layouts import LANES, layout_of, result_layout
from sweep.readers.formats.benchdnn_attributes import steps_of
from sweep.readers.formats.row_names import named
from sweep.readers.records import Reading, required

DEFAULTS = {
    **{"dir": "FWD_D", "mb": "0", "dt": "f32", "bia-dt": "undef", "attr-acc-mode": "strict"},
    **{"stag": "any", "wtag": "any", "dtag": "any", "strides": "::", "attr-post-ops": ""},
    **{"attr-scales": "", "attr-oscale": "", "attr-zero-points": ""},
}
"""The options that shape a case. Each takes a list, and they are crossed."""
_SIZE = r"(g|mb|[io]c|[iokspd][dhw])(-?\d+)"
_PLAIN_WINDOW = {"s": 1, "p": 0, "d": 0}
_DIRECTIONS = {
    **dict.fromkeys(["FWD_D", "FWD_I", "FWD_B"], "fwd"),
    "BWD_D": "dgrad",
    **dict.fromkeys(["BWD_W", "BWD_WB"], "wgrad"),
}
_TAGS = {
    **dict.fromkeys(["abx", "abc", "abcd", "abcde", "ncw", "nchw", "ncdhw"], "channels_first"),
    **dict.fromkeys(["axb", "acb", "acdb", "acdeb", "nwc", "nhwc", "ndhwc"], "channels_last"),
    **{
        tag: layout
        for layout, lanes in LANES.items()
        for tag in (f"aBx{lanes}b", f"aBc{lanes}b", f"aBcd{lanes}b", f"nCw{lanes}c", f"nChw{lanes}c")
    },
}
_WEIGHT_TAGS = {
    "channels_first": r"abx|abc(d(ef?)?)?|g?oi(d?h)?w",
    "channels_last": r"g?o(d?h)?wi|abdc|abdec|abdefc",
}
_ACCUMULATORS = {"strict": None, "relaxed": None, "any": None, "f32": "fp32", "f16": "fp16", "s32": "int32"}


def _sizes(descriptor: str) -> tuple[dict[str, int], str]:
    """The numbers by key, and the name."""
    match = re.fullmatch(rf"((?:{_SIZE}_?)+)(?:n(?P<name>.*))?", descriptor)
    if not match:
        raise UserError("it is not a row of sizes, such as mb2ic8ih14oc16kh3ph1")
    return {key: integer(key, value) for key, value in re.findall(_SIZE, match[1])}, match["name"] or ""


def _axis(sizes: Mapping[str, int], axis: str) -> tuple[int, ...]:
    """Input, filter and output size, stride, dilation, and the padding before and after."""
    i, k = (integer(key, required(sizes, key), 1) for key in (f"i{axis}", f"k{axis}"))
    s, d = integer(f"s{axis}", sizes.get(f"s{axis}", 1), 1), sizes.get(f"d{axis}", 0) + 1
    reach = (k - 1) * d + 1
    o = sizes.get(f"o{axis}") or (i + 2 * sizes.get(f"p{axis}", 0) - reach) // s + 1
    needed = (o - 1) * s + reach - i
    before = sizes.get(f"p{axis}", max(needed, 0) // 2 if sizes.get(f"o{axis}") else 0)
    # Padding that no tap reaches changes nothing, and equal sides also run on the legacy API.
    after = before if (i + 2 * before - reach) // s + 1 == o else max(needed - before, 0)
    return i, k, o, s, d, before, after


def _axes(sizes: Mapping[str, int]) -> str:
    given = "".join(
        axis
        for axis in "dhw"
        if any(key + axis in sizes for key in "iko")
        or any(sizes.get(key + axis, plain) != plain for key, plain in _PLAIN_WINDOW.items())
    )
    if not (axes := {"d": "ddd", "h": "hh", "w": "w", "hw": "hw", "dhw": "dhw"}.get(given)):
        raise UserError("it needs sizes for w, h, h and w, d, or all three")
    return axes


def _layout(tag: str) -> str | None:
    if tag not in (*_TAGS, "any"):
        raise UserError(f"a case is abx, axb, aBx4b or aBx32b, not {tag}")
    return _TAGS.get(tag)


def _weight_layout(tag: str, groups: int) -> str | None:
    """With groups the weights have one more axis in front, and `axb` no longer puts the channels last."""
    by_pattern = (layout for layout, pattern in _WEIGHT_TAGS.items() if re.fullmatch(pattern, tag))
    return next(by_pattern, _TAGS.get(tag) if groups == 1 else None)


def _strides(option: str, shapes: list[Dims]) -> list[Dims]:
    """Of the source, the weights and the destination; empty where they are not given."""
    if len(parts := option.split(":")) != len(shapes):
        raise UserError(f"--strides takes SRC:WEI:DST, not {option}")
    x, w, y = (integers("--strides", part, 0, MAX_SPAN) if part else () for part in parts)
    if len(w) == len(shapes[1]) + 1:  # the first is from one group to the next
        w = w[1:]
    for strides, dims in zip((x, w, y), shapes, strict=True):
        if len(strides) not in (0, len(dims)):
            raise UserError(f"--strides gives {len(strides)} strides for a tensor of {len(dims)} dims")
    return [x, w, y]


def _types(option: str) -> list[str]:
    types = option.split(":")
    if joined := re.fullmatch(r"(b?f[0-9]+|[su]8|s32)" * 3, option):  # as --cfg has them
        types = list(joined.groups())
    if len(types) not in (1, 3):
        raise UserError(f"--dt takes one type or three, not {option}")
    return [dtype_of(name) for name in (types * 3)[:3]]


def read_problem(descriptor: str, driver: str, options: Mapping[str, str]) -> Reading:
    if driver == "deconv":
        raise UserError("it is a deconvolution; describe it as the BWD_D of a convolution")
    sizes, name = _sizes(descriptor)
    i, k, o, stride, dilation, pad, pad_post = zip(*(_axis(sizes, a) for a in _axes(sizes)), strict=True)
    n = integer("--mb", options["mb"]) or sizes.get("mb", 2)
    ic, oc, groups = required(sizes, "ic"), required(sizes, "oc"), integer("g", sizes.get("g", 1), 1)
    if ic % groups:
        raise UserError(f"g{groups} does not divide ic{ic}")
    if options["attr-acc-mode"] not in _ACCUMULATORS:
        raise UserError(f"a case cannot have --attr-acc-mode={options['attr-acc-mode']}")
    if (direction := options["dir"].upper()) not in _DIRECTIONS:
        raise UserError(f"--dir takes {', '.join(_DIRECTIONS)}, not {options['dir']}")
    types, accumulator = _types(options["dt"]), _ACCUMULATORS[options["attr-acc-mode"]]

    shapes: list[Dims] = [(n, ic, *i), (oc, ic // groups, *k), (n, oc, *o)]
    strides = _strides(options["strides"], shapes)
    tagged = _layout(options["stag"]), _weight_layout(options["wtag"], groups), _layout(options["dtag"])
    implied = (layout_of(dims, steps) for dims, steps in zip(shapes, strides, strict=True) if steps)
    # Where oneDNN may choose, 8-bit data gets the layout that cuDNN has kernels for.
    free = "channels_first" if types[1] in WIDE_FLOATS else "channels_last"
    usual = tagged[0] or next(filter(None, implied), tagged[1] or free)
    layouts = tagged[0] or usual, tagged[1] or usual, tagged[2] or result_layout(usual, signed(types[2]))
    parts = zip(("src", "weights", "dst"), shapes, strides, layouts, types, strict=True)
    x, w, y = (operand(role, dims, steps or tag, dtype) for role, dims, steps, tag, dtype in parts)

    label = re.fullmatch(r'"?(?:([^:]*):)?(.*?)(?:\*([1-9][0-9]{0,8}))?"?', name, re.DOTALL)
    assert label
    entry, unkept = nearest_convolution(
        x,
        w,
        y,
        steps_of(options, len(y.dims), groups),
        derived=True,
        function=_DIRECTIONS[direction],
        layout=None if strides[1] else tagged[1] or usual,
        pad=pad,
        pad_post=pad_post,
        stride=stride,
        dilation=dilation,
        calls=int(label[3] or 1),
        compute_type=accumulator,
    )
    if options["wtag"] != "any" and not tagged[1]:
        unkept.append(f"kept without --wtag={options['wtag']}: a case's filter is channels first or last")
    if options["attr-zero-points"]:
        unkept.append(WITHOUT_ZERO_POINTS)
    return [named(entry, label[1] or "", label[2]), *unkept]
