import random

import pytest

from sweep.cases.entry import Entry
from sweep.cases.plan import parse_plan
from sweep.errors import UserError
from sweep.matrix.expansion import expand
from sweep.matrix.matrix import parse_matrix
from sweep.matrix.matrix_text import matrix_text
from sweep.matrix.yaml_file import parse_yaml
from sweep.ops.conv.fusion import PLAIN_FUSIONS
from sweep.ops.conv.fuzz import draw_fields
from sweep.ops.one_line import format_entry, parse_entry, spec_of_line
from sweep.ops.registry import make_case

PINS = [(), (), ("algo1",), ("eng5", "default"), ("eng62_k2=5_k13=-1", "algo0")]
DATA = ["normal", "bernoulli:0.25", "uniform:-1e-05:3", "normal:0.1:2"]
PIECES = [*"x=,:[]{}-&*#'\" \n\t09", "", "é", "\0", "1e9", "9" * 30, "null", "dims", "<<", "²", "${"]


def entries(count):
    rng = random.Random(7)
    for _ in range(count):
        fields = draw_fields(rng) | {
            "data": rng.choice(DATA),
            "tensor_op": rng.choice([True, False, None]),
            "packing": rng.choice(["packed", "padded_rows", "channel_slice"]),
            "compute_type": rng.choice(["fp16", "fp32", "fp64"]),
        }
        fields["fusion"] = rng.choice(PLAIN_FUSIONS) if fields["function"] == "fwd" else "none"
        yield Entry(make_case(**fields), frozenset(rng.choice(PINS)), rng.choice([None, 1, 2**40]))


def mutated(text, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(PIECES) + text[at + rng.choice([0, 1, 1, 4]) :]
    return text


def read_matrix(text):
    return list(expand(parse_matrix(parse_yaml(text, "m.yaml"))).cases)


def test_a_line_reads_back_as_the_same_entry():
    for entry in entries(1000):
        line = format_entry(entry)
        assert parse_entry(line) == entry
        assert spec_of_line(line) == entry.case.spec


def test_a_written_matrix_reads_back_as_the_same_entries():
    written = list(entries(500))
    assert read_matrix(matrix_text(map(format_entry, written))) == written


def test_a_matrix_too_large_to_read_back_is_not_written(monkeypatch):
    monkeypatch.setattr("sweep.matrix.matrix_text.MAX_VALUES", 100)
    with pytest.raises(UserError, match="--format text"):
        matrix_text(map(format_entry, entries(10)))


@pytest.mark.parametrize(
    ("write", "read"), [(str, lambda line: [parse_entry(line)]), (lambda x: matrix_text([x]), read_matrix)]
)
def test_mutated_text_gives_a_clear_error_or_valid_cases(write, read):
    rng, refused, accepted = random.Random(1), 0, 0
    for text in [write(format_entry(entry)) for entry in entries(100)] * 12:
        try:
            found = read(mutated(text, rng))
        except UserError:
            refused += 1
        else:
            accepted += 1
            assert [parse_entry(format_entry(entry)) for entry in found] == found
    assert refused > 100 and accepted > 10


def test_a_line_may_be_typed_loosely():
    loose = parse_entry(
        " Forward  INPUT = 8,64,56,56 filter=64×64×3×3 pad=(1, 1) dtype=Half layout=NHWC algo=1"
    )
    exact = "fwd input=8x64x56x56 filter=64x64x3x3 pad=1 dtype=fp16 layout=channels_last plan=algo1"
    assert format_entry(loose) == exact


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("input=1x1x1 filter=1x1x1", "starts with fwd"),
        ("fwd input=1x1x1", "filter is missing"),
        ("fwd input=1x1x1 filter=1x1x1 fp16", "not KEY=VALUE"),
        ("fwd input=1x1x1 filter=1x1x1 pad=1 pad=2", "pad is given twice"),
        ("fwd input=1x1x1 filter=1x1x1 plan=eng1_k2=1_k2=3", "sets a knob twice"),
        ("fwd input=1x1x1 filter=1x1x1 calls=0", "calls takes"),
    ],
)
def test_a_bad_line_says_what_is_wrong(line, message):
    with pytest.raises(UserError, match=message):
        parse_entry(line)


def test_a_plan_has_one_name_whatever_the_order_of_its_knobs():
    assert str(parse_plan("ENG62_k13=1_k2=5")) == "eng62_k2=5_k13=1"
    assert (parse_plan("eng0").api, parse_plan("algo0").api) == ("graph", "legacy")
