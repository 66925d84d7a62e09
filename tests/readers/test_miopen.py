import pytest

from tests.readers.samples import COUNTED, LAYER, MIOPEN


@pytest.mark.parametrize(
    ("mask", "functions"), [(0, "fwd dgrad wgrad"), (2, "dgrad"), (4, "wgrad"), (5, "fwd wgrad")]
)
def test_forw_is_a_mask(read, mask, functions):
    assert read(MIOPEN.replace("-F 1", f"-F {mask}")) == [f"{f} {LAYER} calls=1" for f in functions.split()]


def test_depth_counts_only_in_three_dimensions(read):
    text = '"MIOpenDriver convbfp16 --batchsize 2 --in_d 6 --fil_d 1 --dilation_d {} -_ {} --forw 1"\n'
    assert read(text.format(0, 2) + text.format(2, 3)) == [
        "fwd input=2x3x32x32 filter=32x3x3x3 dtype=bf16 calls=1",
        "fwd input=2x3x6x32x32 filter=32x3x1x3x3 dilation=2x1x1 dtype=bf16 calls=1",
    ]


def test_a_transposed_forward_pass_is_a_dgrad(read):
    text = "MIOpenDriver conv -m trans -n 1 -c 8 -H 4 -W 5 -k 6 -u 2 -v 2 -p 1 -q 1 -Y 1 -g 2 -F 1"
    assert read(text) == ["dgrad input=1x6x8x9 filter=8x3x3x3 pad=1 stride=2 dtype=fp32 calls=1"]


def test_same_padding_is_worked_out(read):
    assert read(MIOPEN.replace("-p 1 -q 2 -u 2 -v 2", "-z same")) == [COUNTED.replace(" stride=2", "")]


def test_a_search_is_no_execution(read):
    assert read(MIOPEN.replace("LogCmd", "LogCmdFind") + MIOPEN) == [COUNTED]


def test_a_command_may_lack_its_program_or_go_on_after_a_backslash(read):
    assert read(MIOPEN.partition("MIOpenDriver ")[2] + MIOPEN.replace(" -y", " \\\n -y")) == [
        f"fwd {LAYER} calls=2"
    ]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("convfp16", "CBAInfer", "CBAInfer"),
        ("-n 2", "-n two", "--batchsize"),
        ("-g 2", "-g 3", "divide"),
        ("-t 1", "-r 1", "--pad_val 1"),
        ("-t 1", "--wei_cast_type fp8", "--wei_cast_type fp8"),
    ],
)
def test_a_command_that_cannot_be_a_case_says_why(refusal, old, new, cause):
    assert cause in refusal(MIOPEN.replace(old, new))


@pytest.mark.parametrize(
    ("prefix", "calls"),
    [
        ("     12 [rank0] ", 12),
        ("12\t", 12),
        ("  12  ", 12),
        ("    12\t", 1),
        ("25 Dec ", 1),
        ("1700000000 ", 1),
    ],
)
def test_a_count_in_front_is_calls_and_a_line_number_or_a_time_is_not(read, read_counted, prefix, calls):
    assert (read_counted if calls > 1 else read)(prefix + MIOPEN) == [f"fwd {LAYER} calls={calls}"]


def test_a_counted_command_may_lack_its_program(read_counted):
    assert read_counted("      4 " + MIOPEN.partition("MIOpenDriver ")[2]) == [f"fwd {LAYER} calls=4"]


@pytest.mark.parametrize(("flag", "told"), [("--math_type 1", "--math_type is ignored"), ("-b 1", "--bias")])
def test_a_flag_that_the_case_leaves_out_is_told_once(scan, flag, told):
    lines, [message] = scan(MIOPEN.replace("-t 1", flag) * 2)
    assert lines == [f"fwd {LAYER} calls=2"]
    assert told in message


def test_flags_about_the_run_pass_in_silence_and_values_may_be_quoted(read):
    assert read(MIOPEN.replace("-I NHWC", '-S -1 -V "0" --iter=5 -I "NHWC"')) == [COUNTED]


def test_commands_that_share_a_line_are_all_read(read):
    assert read(f"{MIOPEN.strip()} && {MIOPEN.replace('-F 1', '-F 2')}") == [
        COUNTED,
        f"dgrad {LAYER} calls=1",
    ]


def test_comments_are_read_only_where_there_is_nothing_else(scan, read):
    commented = "#" + MIOPEN.partition("MIOpenDriver ")[2]
    lines, [message] = scan(commented)
    assert lines == [COUNTED] and "nothing but comments" in message
    assert read(commented + MIOPEN) == [COUNTED]
