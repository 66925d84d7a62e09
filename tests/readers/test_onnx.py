import random
import re
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from sweep.errors import UserError
from sweep.matrix.case_set import CaseSet
from sweep.ops.one_line import parse_case
from sweep.readers.importer import Importer

CONV = "(float[2,4,8,8] x, float[6,4,3,3] w) => (y)"
PLAIN = "fwd input=2x4x8x8 filter=6x4x3x3 dtype=fp32"
HEADS = "float16[2,4,6,8] q, float16[2,4,6,8] k, float16[2,4,6,8] v"
TOKENS = "float16[2,6,32] q, float16[2,6,32] k, float16[2,6,32] v"
SCORES = "t = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, t)"


def model(text, opset=23):
    imports = f'["": {opset}, "com.microsoft": 1, "mine": 1]'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: {imports}> main {text}")


@pytest.fixture
def load(tmp_path):
    """The merged cases of a model without their names, and all that is said about it."""

    def load(source, /, **free_dims):
        source = model(source) if isinstance(source, str) else source
        path, importer = tmp_path / "m.onnx", Importer(free_dims)
        path.write_bytes(source if isinstance(source, bytes) else source.SerializeToString())
        try:
            lines, errors = list(CaseSet(importer.read([str(path)])).lines()), []
        except UserError as error:
            lines, errors = [], [str(error)]
        cases = [re.sub(r" stats=false| calls=1\b| name=.*", "", line) for line in lines]
        return cases, "\n".join(errors + importer.all_notes())

    return load


def random_convolution(rng):
    """Of the forms that ONNX's reference evaluator computes."""
    rank, is_transposed = rng.choice((1, 2)), rng.random() < 0.5
    groups = 1 if is_transposed else rng.choice((1, 2))

    def some(low, high, count=rank):
        return [rng.randint(low, high) for _ in range(count)]

    options = {"strides": some(1, 3), "dilations": some(1, 2), "group": groups}
    if rng.random() < 0.6:
        options["pads"] = some(0, 2, 2 * rank)
        if is_transposed:
            options["output_padding"] = [rng.randrange(step) for step in options["strides"]]
    else:
        options["auto_pad"] = rng.choice(("SAME_UPPER", "SAME_LOWER"))
    filter = [2 * groups, 2, *some(3, 4)]
    node = helper.make_node("ConvTranspose" if is_transposed else "Conv", ["x", "w"], ["y"], **options)
    return node, [1, 2 * groups, *some(7, 9)], filter


def compute(case, data, filter):
    """A case's result, from its own fields."""
    filter, sizes = filter.reshape(case.filter), zip(case.input[2:], case.pad, case.pad_post, strict=True)
    padded, output = np.zeros((*case.input[:2], *map(sum, sizes))), np.zeros(case.output)
    inner = (..., *(slice(pad, pad + size) for pad, size in zip(case.pad, case.input[2:], strict=True)))
    is_forward = case.function == "fwd"
    (padded[inner] if is_forward else output)[...] = data.reshape(case.input if is_forward else case.output)
    for k, c, *taps in np.ndindex(*case.filter):
        axes = zip(taps, case.dilation, case.stride, case.output[2:], strict=True)
        channel = k // (case.filter[0] // case.groups) * case.filter[1] + c
        window = padded[0, channel, *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, d, s, n in axes)]
        if is_forward:
            output[0, k] += window * filter[k, c, *taps]
        else:
            window += output[0, k] * filter[k, c, *taps]
    return output if is_forward else padded[inner]


def test_a_case_computes_what_onnxs_reference_computes(load):
    rng, numbers = random.Random(1), np.random.default_rng(1)
    for _ in range(60):
        node, *dims = random_convolution(rng)
        feeds = dict(zip("xw", map(numbers.standard_normal, dims), strict=True))
        inputs = [helper.make_tensor_value_info(n, TensorProto.DOUBLE, a.shape) for n, a in feeds.items()]
        made = helper.make_model(helper.make_graph([node], "g", inputs, [onnx.ValueInfoProto(name="y")]))
        [expected], ([line], said) = ReferenceEvaluator(made).run(None, feeds), load(made)
        result = compute(parse_case(line), *feeds.values())
        assert said == ""
        np.testing.assert_allclose(result.squeeze(), expected.squeeze(), atol=1e-9, err_msg=str(node))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("output_shape=[16,16]", "input=2x6x16x16 filter=4x6x3x3 pad=1 pad_post=0 stride=2"),
        ("output_shape=[2,6,15,15]", "input=2x6x15x15 filter=4x6x3x3 pad=1 stride=2"),
        ('output_shape=[16,16], auto_pad="SAME_UPPER"', "input=2x6x16x16 filter=4x6x3x3 pad_post=1 stride=2"),
        ("output_shape=[18,18]", "input=2x6x18x18 filter=4x6x3x3 stride=2"),
        ("group=2", "input=2x12x17x17 filter=4x6x3x3 stride=2"),
        (
            "dilations=[3,3], output_padding=[2,2], pads=[1,1,1,1]",
            "input=2x6x21x21 filter=4x6x3x3 pad=1 pad_post=0 stride=2 dilation=3",
        ),
    ],
)
def test_a_transposed_layer_is_a_dgrad(load, options, expected):
    nodes = f"y = ConvTranspose<strides=[2,2], {options}>(x, w)"
    [line], said = load(f"(float[2,4,8,8] x, float[4,6,3,3] w) => (y) {{ {nodes} }}")
    assert (parse_case(line), said) == (parse_case(f"dgrad {expected}"), "")


def test_onnx_runtimes_convolutions_keep_their_fusion_and_layout(load):
    cases, said = load("""(float[2,4,8,8] x, float[4,4,1,1] w, float[4] b, float[6,3,3,4] last) => (y) {
        a = com.microsoft.FusedConv<activation="Relu">(x, w, b, x)
        c = com.microsoft.FusedConv<activation="HardSigmoid">(a, w, b)
        d = Transpose<perm=[0,2,3,1]>(c)
        y = com.microsoft.NhwcConv(d, last) }""")
    assert cases == [
        "fwd input=2x4x8x8 filter=4x4x1x1 dtype=fp32 fusion=bias_add_relu",
        "fwd input=2x4x8x8 filter=4x4x1x1 dtype=fp32 fusion=bias",
        f"{PLAIN} layout=channels_last",
    ]
    assert "1 layer (c) kept without the fused HardSigmoid" in said


def test_bf16_is_followed_under_an_opset_that_lacks_it(load):
    text = "(bfloat16[2,4,8,8] x, bfloat16[4,4,1,1] w) => (y) { a = Conv(x, w)  y = Conv(a, w) }"
    assert load(model(text, 17)) == (["fwd input=2x4x8x8 filter=4x4x1x1 dtype=bf16 calls=2"], "")


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Conv<flipped=1>(x, w)", "unknown attribute flipped"),
        ('y = Conv<group="one">(x, w)', "group of Conv has the wrong type"),
        ("y = Conv(x, w, w, x)", "unknown input"),
        ('y = Conv<auto_pad="SAME">(x, w)', "auto_pad is SAME"),
        ('y = Conv<auto_pad="VALID", pads=[1,1,1,1]>(x, w)', "both pads"),
        ("y = Conv<kernel_shape=[5,5]>(x, w)", "contradicts the filter"),
        ("y = Conv<group=2>(x, w)", "groups 2 contradicts"),
        ("y = Conv<pads=[1,1]>(x, w)", "needs 4 values"),
        ("a = mine.Warp(x)  y = Conv(a, w)", "the mine.Warp node a is of an unknown kind"),
        ("a = Add(x, w)  y = Conv(a, w)", "the Add node a does not accept its inputs"),
        ("s = Constant<value_ints=[1,4,8,8]>()  a = Reshape(x, s)  y = Conv(a, w)", "cannot become"),
        ("y = Conv(a, w)  a = Relu(x)", "must be in order"),
        ("y = Relu(x)", "no convolution or attention among its 1 node"),
        ("y = ConvInteger(x, w)", "1 call of quantized convolution"),
        ("a = DequantizeLinear(x, x)  b = DequantizeLinear(w, w)  y = Conv(a, b)", "quantized convolution"),
        ("y = DeformConv(x, w, x)", "1 call of DeformConv"),
        ("y = com.microsoft.PagedAttention(x)", "1 call of com.microsoft.PagedAttention"),
    ],
)
def test_a_layer_that_gives_no_case_is_told_of(load, nodes, message):
    cases, said = load(f"{CONV} {{ {nodes} }}")
    assert cases == []
    assert message in said


def test_shapes_follow_computations_and_not_stale_declarations(load):
    text = """(float[n,4,h,w] x, float[6,4,3,3] f) => (y)
        <int64[1] two = {2}, int64[1] zero = {0}, int64[1] open = {-1}, float[1,4,9,9] big> {
        shape = Shape(x)  front = Slice(shape, zero, two)  sizes = Shape<start=2>(x)  twice = Mul(sizes, two)
        target = Concat<axis=0>(front, twice)
        is_open = Equal(target, open)  same = Where(is_open, shape, target)
        big = Resize(x, "", "", same)  y = Conv(big, f) }"""
    assert load(text, n=3, h=5, w=7) == (["fwd input=3x4x10x14 filter=6x4x3x3 dtype=fp32"], "")


def test_the_shape_after_an_unknown_operator_is_as_declared_and_that_is_said(load):
    text = "(float[n,4] x, float[6,4,3,3] w) => (y) <float[n,4,8,8] a> { a = mine.Warp(x)  y = Conv(a, w) }"
    cases, said = load(text, n=2)
    assert cases == [PLAIN]
    assert "as it declares them: mine.Warp" in said


def test_missing_free_dims_are_listed_with_a_setting_that_works(load):
    text = '(float[batch,4,?,"2*half + 2"] x, float[6,4,3,3] w) => (y) { y = Conv(x, w) }'
    _, said = load(text, bacth=2, half=3)
    assert "batch (axis 0 of x), x.2 (axis 2 of x). It has no bacth. Did you mean batch?" in said
    assert said.endswith("free_dims=half:3,batch:SIZE,x.2:SIZE")
    cases, said = load(text, batch=2, half=3, length=9, **{"x.2": 8})
    assert cases == [PLAIN]
    assert said.endswith("it has no free dim named length")


def test_a_size_that_depends_on_the_data_can_be_given(load):
    text = """(float[2,4,8,20] x, float[6,4,3,3] w, bool[20] keep) => (y) {
        kept = Compress<axis=3>(x, keep)  a = Relu(kept)  y = Conv(a, w) }"""
    assert "at the Compress node kept. Give the size yourself: add kept.3:SIZE" in load(text)[1]
    assert load(text, **{"kept.3": 8}) == ([PLAIN], "")


def test_external_data_is_needed_only_for_shapes(load, tmp_path):
    made = model("(float[2,256] x) => (y) { a = Reshape(x, shape)  y = Conv(a, w) }")
    arrays = {"shape": np.array([2, 4, 8, 8]), "w": np.ones((6, 4, 3, 3), np.float32)}
    made.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    apart = {"save_as_external_data": True, "all_tensors_to_one_file": False, "size_threshold": 0}
    onnx.save(made, tmp_path / "saved.onnx", **apart)
    (tmp_path / "w").unlink()
    assert load(made) == ([PLAIN], "")
    (tmp_path / "shape").unlink()
    assert "the values of shape are in shape, which is missing" in load(made)[1]


FUNCTION = '<domain: "mine", opset_import: ["": 23, "mine": 1]>'


def test_each_call_of_a_local_function_has_its_own_shapes_and_attributes(load):
    text = f"""(float[2,4,8,8] x, float[4,4,3,3] w) => (y) {{
        a = mine.Block(x, w)  y = mine.Block<step=[2,2]>(a, w) }}
        {FUNCTION} Block<step>(x, w, b) => (y) {{ y = Conv<strides: ints = @step>(x, w, b) }}"""
    assert load(text)[0] == [
        "fwd input=2x4x8x8 filter=4x4x3x3 dtype=fp32",
        "fwd input=2x4x6x6 filter=4x4x3x3 stride=2 dtype=fp32",
    ]


def test_functions_without_end_are_refused(load):
    main = f"{CONV} {{ y = mine.F0(x) }}"
    assert "nested more than 64 deep" in load(f"{main} {FUNCTION} F0(x) => (y) {{ y = mine.F0(x) }}")[1]
    doubling = (
        f"{FUNCTION} F{n}(x) => (y) {{ a = mine.F{n + 1}(x)  y = mine.F{n + 1}(a) }}" for n in range(40)
    )
    assert "more than 1,000,000 nodes" in load(main + " ".join(doubling))[1]


def test_only_the_branch_that_the_shapes_choose_is_read(load):
    text = """(float[n,4,8,8] x, float[6,4,3,3] w, bool flag) => (y) <int64[1] one = {1}> {
        batch = Shape<end=1>(x)  single = Equal(batch, one)
        y = If<then_branch = a() => (p) { p = Conv<pads=[1,1,1,1]>(x, w) },
               else_branch = b() => (r) { r = Conv(x, w) }>(single) }"""
    assert load(text, n=2) == ([PLAIN], "")
    cases, said = load(text.replace("(single)", "(flag)"), n=2)
    assert len(cases) == 2
    assert "2 layers (r, p) counted, though only one branch" in said


def test_a_loop_multiplies_the_calls(load):
    text = """(float[2,4,8,8] x, float[4,4,1,1] f, float[6,4,3,3] w, int64 asked) => (y) <int64 five = {5}> {
        a = Loop<body = b(i, go, h) => (more, next) { more = Identity(go)  next = Conv(h, f) }>(five, "", x)
        y = Conv(a, w) }"""
    assert load(text) == (["fwd input=2x4x8x8 filter=4x4x1x1 dtype=fp32 calls=5", PLAIN], "")
    assert "1 layer (next) counted once" in load(text.replace("(five,", "(asked,"))[1]
    said = load(text.replace("Conv(h, f)", "Conv<strides=[2,2]>(h, f)"))[1]
    assert "shapes of the first round" in said
    assert "1 layer (y) skipped: a size depends on the rounds" in said


SELF = "q=2x4x6x8 dtype=fp16"
CACHE = "float16[2,4,10,8] pk, float16[2,4,10,8] pv"
GROUPED = "com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2"


@pytest.mark.parametrize(
    ("inputs", "node", "expected"),
    [
        (HEADS, "Attention<scale=0.5>(q, k, v)", f"{SELF} scale=0.5"),
        (f"{HEADS}, bool[6,6] m", "Attention(q, k, v, m)", f"{SELF} bias=1x1x6x6"),
        (TOKENS, "Attention<q_num_heads=4, kv_num_heads=4>(q, k, v)", f"{SELF} layout=bshd"),
        (HEADS, "Attention<is_causal=1, left_window_size=2>(q, k, v)", f"{SELF} mask=causal window=3"),
        (
            f"{HEADS}, {CACHE}",
            'Attention<is_causal=1>(q, k, v, "", pk, pv)',
            f"{SELF} kv=2x4x16x8 mask=causal_bottom_right",
        ),
        (
            f"{TOKENS}, int32[2,6] m",
            'com.microsoft.MultiHeadAttention<num_heads=4, unidirectional=1>(q, k, v, "", m)',
            f"{SELF} mask=causal bias=2x1x1x6 layout=bshd",
        ),
        (
            "float16[2,6,32] x, float16[32,128] w",
            "com.microsoft.Attention<num_heads=4, qkv_hidden_sizes=[32,32,64]>(x, w)",
            f"{SELF} d_v=16 layout=bs3hd",
        ),
        (
            "float16[2,6,64] x",
            f"{GROUPED}, local_window_size=3>(x)",
            f"{SELF} kv=2x2x6x8 mask=causal window=3 layout=bs3hd",
        ),
        (
            "float16[2,6,64] x, float16[2,2,99,8] p, int32[2] lengths",
            f'{GROUPED}>(x, "", "", p, p, lengths, total)',
            f"{SELF} kv=2x2x20x8 mask=causal_bottom_right",
        ),
    ],
)
def test_attention_operators(load, inputs, node, expected):
    [line], said = load(model(f"({inputs}) => (y) <int32 total = {{20}}> {{ y = {node} }}", 25))
    assert (parse_case(line), said) == (parse_case(f"sdpa_fwd {expected}"), "")


def test_attention_in_fp32_is_kept_in_bf16(load):
    cases, said = load("(float[2,4,6,8] q) => (y) { y = Attention(q, q, q) }")
    assert cases == ["sdpa_fwd q=2x4x6x8 dtype=bf16"]
    assert "1 layer (y) kept in bf16" in said


def written(steps, inputs=HEADS, **constants):
    made = model(f"({inputs}) => (y) {{ {steps}  p = Softmax(z)  y = MatMul(p, v) }}")
    made.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in constants.items())
    return made


def test_a_constant_mask_becomes_the_mask_that_hides_the_same_keys(load):
    rng, names = random.Random(2), set()
    for _ in range(60):
        queries = rng.randint(2, 6)
        keys, window = queries + rng.randint(0, 3), rng.randint(1, 9)
        behind = np.arange(queries)[:, None] + rng.choice((0, keys - queries)) - np.arange(keys)
        seen = (behind >= 0) & (behind < window)
        if is_spoiled := rng.random() < 0.25:
            seen[0, 0], seen[0, -1] = False, True
        floor = np.float16(rng.choice((-np.inf, -65504, -1e4)))
        step, mask = rng.choice(
            [("Add(s, m)", np.where(seen, 0, floor)), ("Where(m, s, f)", seen), ("Where(m, f, s)", ~seen)]
        )
        inputs = f"float16[1,2,{queries},8] q, float16[1,2,{keys},8] k, float16[1,2,{keys},8] v"
        [line], _ = load(written(f"{SCORES}  z = {step}", inputs, m=mask, f=floor))
        case = parse_case(line)
        names.add(case.mask)
        assert bool(case.bias) == is_spoiled
        behind = np.arange(queries)[:, None] + (keys - queries) * (case.mask != "causal") - np.arange(keys)
        assert is_spoiled or ((behind >= 0) & (behind < (case.window or 99)) == seen).all()
    assert names == {"none", "causal", "causal_bottom_right"}


@pytest.mark.parametrize(
    ("inputs", "steps", "expected"),
    [
        (HEADS, f"{SCORES}  z = Div(s, root)", SELF),
        (HEADS, 'a = Mul(half, q)  z = Einsum<equation="bhid,bhjd->bhij">(a, k)', f"{SELF} scale=0.5"),
        (f"{HEADS}, float16[2,1,1,6] m", f"{SCORES}  z = Add(m, s)", f"{SELF} bias=2x1x1x6 scale=1"),
        (HEADS, "z = com.microsoft.FusedMatMul<transB=1, alpha=0.25>(q, k)", f"{SELF} scale=0.25"),
        (
            "float16[2,4,6,8] q, float16[2,1,6,8] k, float16[2,1,6,8] v",
            f"{SCORES}  z = Div(s, root)",
            f"{SELF} kv=2x1x6x8",
        ),
        (
            "float16[2,4,6,8] x, float16[8,8,6] k, float16[8,6,8] v",
            "n = Constant<value_ints=[8,6,8]>()  q = Reshape(x, n)  s = MatMul(q, k)  z = Div(s, root)",
            SELF,
        ),
        (
            "float16[2,6,3,4,8] x",
            """u = Transpose<perm=[2,0,3,1,4]>(x)  n = Constant<value_ints=[0]>()
            a, b, c = Split<num_outputs=3>(u)
            q = Squeeze(a, n)  k = Squeeze(b, n)  v = Squeeze(c, n) """
            f"{SCORES}  z = Div(s, root)",
            f"{SELF} layout=bs3hd",
        ),
    ],
)
def test_attention_that_is_written_out(load, inputs, steps, expected):
    [line], said = load(written(steps, inputs, root=np.float16(8**0.5), half=np.float16(0.5)))
    assert (parse_case(line), said) == (parse_case(f"sdpa_fwd {expected}"), "")


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Attention<softcap=30.0>(q, k, v)", "1 call of attention with a soft cap"),
        ("y = Attention<right_window_size=2>(q, k, v)", "a window that reaches ahead"),
        ("y = Attention<sparsity=2>(q, k, v)", "unknown attribute sparsity"),
        (f"{SCORES}  z = Tanh(s)  p = Softmax(z)  y = MatMul(p, v)", "1 call of attention with a soft cap"),
        (f"{SCORES}  z = Relu(s)  p = Softmax(z)  y = MatMul(p, v)", "cannot place its Relu"),
        (f"{SCORES}  p = Softmax(s)  r = Mul(p, s)  y = MatMul(r, v)", "cannot place its Mul"),
        (
            f"{SCORES}  p = Softmax(s)  on = Constant<value = bool {{1}}>() "
            'd = Dropout(p, "", on)  y = MatMul(d, v)',
            "1 call of attention with dropout",
        ),
        (f"{SCORES}  p = Softmax<axis=2>(s)  y = MatMul(p, v)", "softmax is not over the keys"),
        (
            "a = mine.Warp(q)  s = MatMul(a, k)  p = Softmax(s)  y = MatMul(p, v)",
            "(p) skipped: the mine.Warp",
        ),
        ("s = MatMul(q, w)  p = Softmax(s)  y = MatMul(p, v)", "no convolution or attention"),
    ],
)
def test_attention_that_gives_no_case_is_told_of(load, nodes, message):
    cases, said = load(f"({HEADS}, float16[8,6] w) => (y) {{ {nodes} }}")
    assert cases == []
    assert message in said


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "a Git LFS pointer"),
        (b"PK\3\4 weights", "a zip archive"),
        (b"fwd input=2x4x8x8 filter=6x4x3x3\n", "it is not an ONNX file"),
    ],
)
def test_another_kind_of_file_is_named(load, content, message):
    assert message in load(content)[1]


def test_a_file_that_is_cut_anywhere_is_said_to_be(load):
    whole = model(f"{CONV} {{ y = Conv(x, w) }}")
    del whole.opset_import[1:]
    content = whole.SerializeToString()
    assert all("cut off" in load(content[:end])[1] for end in range(1, len(content)))


def test_damaged_files_give_cases_or_a_message(load):
    rng = random.Random(3)
    texts = (
        f"{CONV} {{ s = Shape(x)  a = Reshape(x, s)  y = Conv<pads=[1,1,1,1], group=1>(a, w) }}",
        f'{CONV} {{ y = ConvTranspose<auto_pad="SAME_UPPER", output_shape=[9,9]>(x, w) }}',
        f"(float16[2,6,64] x) => (y) {{ y = {GROUPED}, local_window_size=3, scale=0.5>(x) }}",
    )
    masked = written(
        f"{SCORES}  u = Div(s, r)  z = Where(m, u, f)",
        r=np.float16(2),
        m=np.tri(6, dtype=bool),
        f=np.float16(-6e4),
    )
    for made in (*map(model, texts), masked):
        for _ in range(150):
            content = bytearray(made.SerializeToString())
            content[rng.randrange(len(content))] = rng.choice((0, 1, 2, 3, 7, rng.randrange(256)))
            assert any(load(bytes(content)))


def test_the_missing_package_is_named_with_its_extra(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "pip install 'cudnn-sweep[onnx]'" in load(b"")[1]
