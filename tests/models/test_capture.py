"""What `capture` does with the models, inputs and settings that people have."""

import copy
import random
import subprocess
import sys
from collections import OrderedDict, UserDict
from dataclasses import dataclass

import pytest

from sweep.errors import UserError
from sweep.ops.one_line import parse_entry

torch = pytest.importorskip("torch")

from torch import nn  # noqa: E402
from torch.nn import functional as F  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402

from sweep import capture  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error:.*(not covered|cuDNN|captured with)")
no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="PyTorch does this only without a GPU")
SHAPE = "input=2x4x8x8 filter=4x4x3x3 pad=1"
HEADS = "q=2x4x16x8 dtype=bf16"


class Net(nn.Module):
    """Two equal layers, and any forward pass over them."""

    def __init__(self, forward=lambda net, x: net.b(net.a(x))):
        super().__init__()
        self.a, self.b, self.run = nn.Conv2d(4, 4, 3, padding=1), nn.Conv2d(4, 4, 3, padding=1), forward

    def forward(self, *inputs, **keywords):
        return self.run(self, *inputs, **keywords)


def image(**options):
    return torch.randn(2, 4, 8, 8, **options)


def heads():
    return torch.randn(2, 4, 16, 8, dtype=torch.bfloat16, requires_grad=True)


def step(dtype="fp32"):
    return [
        f"fwd {SHAPE} dtype={dtype} calls=2 name=Net/a,Net/b",
        f"dgrad {SHAPE} dtype={dtype} calls=1 name=Net/b",
        f"wgrad {SHAPE} dtype={dtype} calls=2 name=Net/b,Net/a",
    ]


def test_importing_the_package_does_not_import_torch():
    code = "import sys, sweep, sweep.readers.importer; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("device", ["cpu", "meta", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_model_may_be_on_any_device(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    with torch.device(device):
        assert capture(Net(), image()) == step()


def test_a_model_may_move_tensors_to_a_gpu_that_is_not_there():
    net = Net(lambda net, x: net.b(net.a(x.cuda()).to("cuda:1") + torch.ones(1, device="cuda")))
    assert capture(net, image()) == step()


def test_nothing_is_computed():
    with torch.device("meta"):
        model, x = nn.Conv2d(4096, 4096, 7), torch.empty(512, 4096, 512, 512)
    assert [line.split()[0] for line in capture(model, x)] == ["fwd", "wgrad"]


@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode])
def test_without_gradients_only_the_forward_pass_runs(context):
    with context():
        assert capture(Net(), image()) == step()[:1]


def test_a_forward_pass_may_enter_inference_mode_itself():
    def forward(net, x, q):
        return net.b(net.a(x)), F.scaled_dot_product_attention(q, q, q)

    lines = capture(Net(torch.inference_mode()(forward)), image(), heads())
    assert lines == [step()[0], f"sdpa_fwd {HEADS} stats=false calls=1 name=Net"]


def test_a_frozen_layer_has_no_wgrad_and_gives_the_next_no_dgrad():
    net = Net()
    net.a.requires_grad_(False)
    assert capture(net, image())[1:] == [f"wgrad {SHAPE} dtype=fp32 calls=1 name=Net/b"]


def test_autocast_comes_from_the_keyword_or_else_from_the_block():
    with torch.autocast("cpu", torch.bfloat16):
        assert capture(Net(), image()) == step("bf16")
        assert capture(Net(), image(), autocast=torch.float16) == step("fp16")
        assert capture(Net(), image(), autocast=False) == step()
        assert torch.is_autocast_enabled("cpu") and not torch.is_autocast_enabled("cuda")


@no_gpu
@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
@pytest.mark.parametrize(("dtype", "name"), [(torch.bfloat16, "bf16"), (None, "fp16")])
def test_a_cuda_block_counts_without_a_gpu_and_says_what_it_assumes(dtype, name):
    with torch.autocast("cuda", dtype), pytest.warns(UserWarning, match="the same as enabled=False"):
        assert capture(Net(), image()) == step(name)


@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_a_model_may_turn_autocast_off_for_a_layer(device):
    def forward(net, x):
        y = net.a(x)
        with torch.autocast(device, enabled=False):
            return net.b(y.float())

    assert capture(Net(forward), image(), autocast=torch.bfloat16)[:2] == [
        f"fwd {SHAPE} dtype=bf16 calls=1 name=Net/a",
        f"fwd {SHAPE} dtype=fp32 calls=1 name=Net/b",
    ]


@no_gpu
def test_a_model_that_turns_cuda_autocast_on_is_not_captured_in_the_wrong_type():
    with pytest.raises(UserError, match=r"turns on torch\.autocast\('cuda'\) itself"):
        capture(Net(lambda net, x: torch.autocast("cuda")(net.a)(x)), image())


def test_a_model_that_turns_autocast_on_for_its_inputs_device_gets_cudas_default_type():
    net = Net(lambda net, x: torch.autocast(x.device.type)(lambda: net.b(net.a(x)))())
    assert capture(net, image()) == step("fp16")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_torchscript_is_refused():
    with pytest.raises(UserError, match="TorchScript module cannot be captured"):
        capture(nn.Sequential(torch.jit.script(nn.Conv2d(4, 4, 3))), image())


def test_forbidding_tf32_forbids_tensor_ops_for_fp32_only():
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        assert capture(Net(), image()) == step("fp32 tensor_op=false")
        assert capture(Net(), image(), autocast=torch.float16) == step("fp16")


def test_with_cudnn_turned_off_there_is_no_case():
    with torch.backends.cudnn.flags(enabled=False), pytest.warns(UserWarning) as caught:
        assert capture(Net(), image()) == []
    assert "5 calls of convolution with cuDNN turned off" in str(caught[0].message)
    assert str(caught[1].message).startswith("Net: no case")
    assert caught[0].filename == __file__


def test_channels_last_passes_from_layer_to_layer_until_a_group_norm():
    x = image().to(memory_format=torch.channels_last)
    assert capture(Net(), x) == step("fp32 layout=channels_last")
    lines = capture(Net(lambda net, x: net.b(F.group_norm(net.a(x), 2))), x)
    assert ["channels_last" in line for line in lines[:2]] == [True, False]


@dataclass
class Box:
    content: object


@pytest.mark.parametrize(
    "pack", [lambda y: (None, [y]), lambda y: OrderedDict(y=y, n=3), lambda y: Box({"y": y})]
)
def test_the_backward_pass_starts_from_any_nesting_of_results(pack):
    assert capture(Net(lambda net, x: pack(net.b(net.a(x)))), image()) == step()


def test_a_result_with_a_loss_is_followed_from_the_loss_alone():
    lines = capture(Net(lambda net, x: {"loss": net.a(x).sum(), "unused": net.b(x)}), image())
    assert lines[1:] == [f"wgrad {SHAPE} dtype=fp32 calls=1 name=Net/a"]


def test_inputs_may_be_keywords_and_nested_and_the_model_may_be_named():
    net = Net(lambda net, *, model: net.b(net.a(model["x"].content)))
    lines = capture(net, model=UserDict(x=Box(image(device="meta"))), name="my net")
    assert lines == [line.replace("Net", "my%20net") for line in step()]


def test_a_model_may_branch_on_its_inputs_and_index_by_them():
    def forward(net, x, keep):
        y = net.a(x)
        return net.b(y) if keep.all() else net.b(y[keep])

    assert capture(Net(forward), image(), torch.tensor([True, True])) == step()
    assert "fwd input=1x4x8x8" in capture(Net(forward), image(), torch.tensor([True, False]))[1]


def test_the_model_its_inputs_and_the_random_state_are_left_alone():
    hidden = torch.ones(1, requires_grad=True)

    def forward(net, x, y):
        net.cache = net.norm(net.a(x.add_(torch.rand(1)))) * hidden + y.relu_()
        net.history.append(net.cache)
        return net.cache

    net, x, leaf = Net(forward), image(), image(requires_grad=True)
    net.norm, net.history = nn.BatchNorm2d(4), []
    before = copy.deepcopy((net.state_dict(), x, torch.get_rng_state()))
    weight = net.a.weight
    with pytest.warns(UserWarning, match="Net: not covered: 2 calls of batch normalization"):
        capture(net, x, leaf * 2)
    torch.testing.assert_close((net.state_dict(), x, torch.get_rng_state()), before, rtol=0, atol=0)
    assert net.a.weight is weight and net.history == [] and not hasattr(net, "cache")
    assert all(each.grad is None for each in (*net.parameters(), hidden, leaf))
    assert type(net(x, image())) is torch.Tensor


@pytest.mark.parametrize("reentrant", [True, False])
def test_a_checkpointed_layer_runs_its_forward_pass_twice(reentrant):
    def forward(net, q):
        return checkpoint(net.attend, q, use_reentrant=reentrant)

    net = Net(forward)
    net.attend = Net(lambda _, q: F.scaled_dot_product_attention(q, q, q).relu())
    entries = [parse_entry(line) for line in capture(net, heads())]
    assert sum(entry.calls for entry in entries if entry.case.function == "sdpa_fwd") == 2
    assert (entries[-1].case.function, entries[-1].names) == ("sdpa_bwd", (("Net/attend", 1),))


@pytest.mark.parametrize("wrap", [lambda net: torch.compile(net, backend="eager"), nn.DataParallel])
def test_a_wrapped_model_keeps_its_names(wrap):
    assert capture(wrap(Net()), image()) == step()


def test_attention_inside_pytorchs_own_layers_is_found():
    layer, tokens = nn.TransformerEncoderLayer(32, 4, 16, dropout=0, batch_first=True), torch.randn(2, 16, 32)
    with pytest.warns(UserWarning, match="2 calls of attention kept with layout=bshd"):
        lines = capture(layer, tokens, autocast=torch.bfloat16, name="net")
    assert lines == [f"sdpa_{way} {HEADS} layout=bshd calls=1 name=net/self_attn" for way in ("fwd", "bwd")]
    with torch.no_grad(), pytest.warns(UserWarning) as caught:
        capture(layer.eval().bfloat16(), tokens.bfloat16())
    assert "may take a fused path" in str(caught[0].message)


def test_a_failure_names_its_layer_and_leaves_pytorch_as_it_was():
    net, q = Net(lambda net, x: net.inner(x)), heads()
    net.inner = Net(lambda net, x: x if net.a(x).sum() > 0 else -x)
    weight, expected = net.a.weight, F.scaled_dot_product_attention(q, q, q)
    with pytest.raises(UserError, match=r"in the layer inner: .* needs a tensor's values.* trace"):
        capture(net, image(), autocast=torch.float16)
    assert net.a.weight is weight and not torch.is_autocast_enabled("cpu")
    assert torch.equal(F.scaled_dot_product_attention(q, q, q), expected)


@pytest.mark.parametrize(
    ("arguments", "keywords", "words"),
    [
        ((F.relu, image()), {}, "takes a torch.nn.Module, not function"),
        ((nn.LazyConv2d(4, 3), image()), {}, "call it once first"),
        ((Net(), image()), {"autocast": True}, "autocast takes torch.float16"),
        ((Net(), image()), {"name": "a/b"}, "without a slash"),
        ((Net(), image()[:, :3]), {}, "in the layer a: RuntimeError"),
        ((Net(), image().half()), {}, "in the layer a: RuntimeError"),
        ((Net(lambda net, x: object()), image()), {}, "has no tensor to start the backward pass from"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, keywords, words):
    with pytest.raises(UserError, match=words):
        capture(*arguments, **keywords)


@pytest.mark.parametrize("seed", range(25))
def test_a_random_layer_has_the_sizes_and_the_layout_that_it_really_computes(seed):
    rng = random.Random(seed)
    axes, groups, transposed = rng.randint(1, 3), rng.randint(1, 2), rng.random() < 0.5
    taps, stride, pad, dilation = ([rng.randint(low, 2) for _ in range(axes)] for low in (1, 1, 0, 1))
    extra = {"output_padding": [rng.randrange(step) for step in stride]} if transposed else {}
    kind = getattr(nn, f"Conv{'Transpose' * transposed}{axes}d")
    layer = kind(2 * groups, 3 * groups, taps, stride, pad, dilation=dilation, groups=groups, **extra)
    x = torch.randn(2, 2 * groups, *(rng.randint(6, 9) for _ in range(axes)))
    is_last = axes > 1 and rng.random() < 0.5
    x = x.movedim(1, -1).contiguous().movedim(-1, 1) if is_last else x
    sizes = [(*t.shape[:2], *[1] * (axes == 1), *t.shape[2:]) for t in (x, layer(x))]
    cases = [parse_entry(line).case for line in capture(layer, x.requires_grad_())]
    assert [case.function for case in cases[:2]] == ["fwd", "dgrad"][:: -1 if transposed else 1]
    assert {(case.input, case.output, case.groups, case.layout == "channels_last") for case in cases} == {
        (*sizes[:: -1 if transposed else 1], groups, is_last)
    }


def test_a_capture_saves_the_calls_that_gave_no_case(tmp_path):
    class Attends(nn.Module):
        def forward(self, x):
            return F.scaled_dot_product_attention(x, x, x, dropout_p=0.1) + F.scaled_dot_product_attention(
                x, x, x, scale=1e-9
            )

    with pytest.warns(UserWarning):
        capture(Attends(), torch.zeros(2, 4, 16, 8, dtype=torch.bfloat16), name="m").save(tmp_path / "m.txt")
    assert set((tmp_path / "m.txt").read_text().splitlines()) == {
        "# not covered: 1 call of layers that could not be read in m",
        "# not covered: 1 call of attention with dropout in m",
    }


def test_fused_operators_keep_their_steps_and_the_weight_of_the_residual():
    def forward(net, x):
        window = (1, 1), (1, 1), (1, 1), 1
        y = torch.cudnn_convolution_relu(x, net.a.weight, net.a.bias, *window)
        y = torch.cudnn_convolution_add_relu(y, net.a.weight, x, None, None, *window)
        return torch.cudnn_convolution_add_relu(y, net.b.weight, x, 0.5, net.b.bias, *window)

    with torch.no_grad():
        lines = capture(Net(forward), image().to(memory_format=torch.channels_last))
    assert lines == [
        f"fwd {SHAPE} dtype=fp32 layout=channels_last fusion={fusion} calls=1 name=Net"
        for fusion in ("bias_relu", "bias_add_relu", "bias_relu beta=0.5")
    ]
