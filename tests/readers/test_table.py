import random

import pytest

from sweep.ops.one_line import parse_case
from tests.readers.samples import CSV, LAYER

SMALL = "input=1x2x8x8 filter=4x2x3x3 dtype=fp32"


@pytest.mark.parametrize(
    "text",
    [
        CSV.replace(",", ";"),
        CSV.replace(",", "\t"),
        "My layers,,\n\n" + CSV.replace("\n", "\n,,,,,,\n"),
        'Function, INPUT , Filter,Pad,Stride,Data Type,Layout,Notes\nForward,"[2, 8, 10, 12]",16X4X3X5,'
        '1 2,2.0,Half,NHWC,"two\nlines"\n',
        "| function | input | filter | pad | stride | dtype | layout |\n|---|---|---|---|---|---|---|\n"
        "| fwd | 2x8x10x12 | 16x4x3x5 | 1x2 | 2 | FP16 | nhwc |\n",
        "function,N,C,H,W,K,R,S,pad_h,pad_w,stride,groups,dtype,layout\nfwd,2,8,10,12,16,3,5,1,2,2,2,f16,NHWC",
    ],
)
def test_tables_as_people_save_them_give_the_same_case(read, text):
    assert read(text) == [f"fwd {LAYER}"]


def test_a_row_without_a_function_means_all_three(read):
    text = "set,n,c,h,w,k,r,s,pad_h,pad_w,stride_h,stride_w\ntraining,4,1,16,70,32,5,20,0,1,2,3\n"
    shape = "input=4x1x16x70 filter=32x1x5x20 pad=0x1 stride=2x3 dtype=fp32"
    assert read(text) == [f"{function} {shape}" for function in ("fwd", "dgrad", "wgrad")]


def test_pins_and_calls_are_columns_and_an_empty_cell_is_the_default(read):
    text = "function,input,filter,algo,calls,dtype\nfwd dgrad,1x2x8x8,4x2x3x3,1,5,\n"
    assert read(text) == [f"{function} {SMALL} plan=algo1 calls=5" for function in ("fwd", "dgrad")]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("fwd,1x2x8x8,4x3x3x3,0", "does not fit"),
        ("fwd,1x2x8x8,4x2x3x3,1,0", "5 cells"),
        ("fwd,1x2x8x8,4x2x3x3", "3 cells"),
        ('fwd,"1x2x8x8,4x2x3x3,0', "never closed"),
    ],
)
def test_a_bad_row_is_named_and_the_next_is_still_read(scan, row, cause):
    lines, [message] = scan(f"function,input,filter,pad\n{row}\nfwd,1x2x8x8,4x2x3x3,0\n")
    assert lines == [f"fwd {SMALL}"]
    assert "line 2: row skipped" in message
    assert cause in message


def test_a_misspelt_column_is_pointed_out(scan):
    _, [message] = scan(CSV.replace("dtype", "dtpye"))
    assert "'dtpye' is ignored. Did you mean dtype?" in message


def test_a_column_given_twice_is_refused(refusal):
    assert "two columns for pad" in refusal(CSV.replace("stride", "padding"))


def test_a_query_result_gives_its_cases_unpinned(read):
    assert read(f"case_spec,plan,calls\nfwd {SMALL},eng3,4\n") == [f"fwd {SMALL} calls=4"]


def test_a_row_of_totals_is_no_case(scan):
    lines, [message] = scan("layer,function,n,c,h,w,k,r,s\nconv1,fwd,1,2,8,8,4,3,3\nTotal,,1,2,8,8,4,3,3\n")
    assert lines == [f"fwd {SMALL} name=cases/conv1"]
    assert "line 3: row skipped: it holds totals" in message


def test_a_point_that_may_separate_thousands_is_not_guessed_at(scan):
    rows = [f"fwd;1x2x8x8;4x2x3x3;{calls}" for calls in ("3.000", "3.00", "3000.000")]
    lines, [message] = scan("\n".join(["function;input;filter;calls", *rows]))
    assert lines == [f"fwd {SMALL} calls=3003"]
    assert "line 2: row skipped: calls is 3.000, which may mean 3 or 3000" in message


def test_a_table_of_attention_gives_each_function_that_a_row_allows(read):
    rows = "q,kv,batch,mask,stats\n1x2x9x8,1x1x9x8,3,causal,\n1x1x1x8,,,,no\n"
    assert read(rows) == [
        "sdpa_fwd q=3x2x9x8 kv=3x1x9x8 dtype=bf16 mask=causal",
        "sdpa_bwd q=3x2x9x8 kv=3x1x9x8 dtype=bf16 mask=causal",
        "sdpa_fwd q=1x1x1x8 dtype=bf16 stats=false",
    ]


def test_a_slip_in_a_table_of_attention_is_told(scan):
    _, [refusal, slip] = scan("function,q,windw,dropout\nsdpa,1x1x9x8,4,0.1\n")
    assert "Did you mean window?" in slip and "dropout is not supported" in refusal


def test_the_q_and_bias_of_a_convolution_are_not_attentions(read):
    rows = "function,n,c,h,w,k,r,s,p,q,bias\nfwd,1,2,5,5,2,3,3,3,3,yes\n"
    assert read(rows) == ["fwd input=1x2x5x5 filter=2x2x3x3 dtype=fp32"]


@pytest.mark.parametrize(
    "text",
    [
        "function,input,filter,stride,pad,transposed,output_padding\nfwd,2x8x5x6,8x3x3x3,2,1,True,1x0",
        "function,n,c,h,w,k,r,s,stride,pad,transposed,output_padding_h\nfwd,2,8,5,6,3,3,3,2,1,yes,1",
        "function,type,batch,in_channels,out_channels,resolution,kernel_size,stride,padding,output_padding,p\n"
        "fwd,ConvTranspose2d,2,8,3,5x6,3,2,1,1x0,10",
    ],
)
def test_a_transposed_layer_becomes_the_case_that_cudnn_runs(read, text):
    assert read(text) == ["dgrad input=2x3x10x11 filter=8x3x3x3 pad=1 stride=2 dtype=fp32"]


def test_padding_may_have_a_name_in_either_form(read):
    causal = ["fwd input=1x2x8 filter=4x2x3 pad=2 pad_post=0 dtype=fp16"]
    assert read("function,input,filter,pad,dtype\nfwd,1x2x8,4x2x3,causal,torch.float16") == causal
    assert read("function,n,c,w,k,s,pad_w,dtype\nfwd,1,2,8,4,3,causal,torch.float16") == causal


@pytest.mark.parametrize(
    ("header", "cells", "rest"),
    [
        ("input_format,filter_format,output_format", "NHWC,KRSC,NHWC", "layout=channels_last"),
        ("memory_format", "torch.channels_last", "layout=channels_last"),
        ("input_format,output_format", "NHWC,NCHW", "layout=channels_last output_stride=144x36x6x1"),
        (
            "layout,filter_format",
            "NHWC,NCHW",
            "layout=channels_first input_stride=128x1x16x2 output_stride=144x1x24x4",
        ),
    ],
)
def test_each_tensor_may_have_a_format(read, header, cells, rest):
    assert read(f"function,input,filter,{header}\nfwd,1x2x8x8,4x2x3x3,{cells}") == [f"fwd {SMALL} {rest}"]


@pytest.mark.parametrize(
    ("header", "cells", "rest"),
    [
        ("model,layer", "unet,up 1", "name=unet/up%201"),
        ("Model,Name,Count", "org/unet,up1,3", "calls=3 name=org.unet/up1"),
        ("model,name", "unet,unet/up1", "name=unet/up1"),
        ("name", "unet/up1", "name=unet/up1"),
        ("name", '"a,b*2"', "name=cases/a%2Cb%2A2"),
        ("Layer name", "block/conv", "name=cases/block/conv"),
        ("model,layer", "unet", "name=unet"),
        ("# of Calls,param_count,calls_per_sample,group_count", "5,72,12,1", "calls=5"),
    ],
)
def test_names_and_counts_are_kept(read, header, cells, rest):
    assert read(f"function,input,filter,{header}\nfwd,1x2x8x8,4x2x3x3,{cells}") == [f"fwd {SMALL} {rest}"]


@pytest.mark.parametrize(
    ("header", "cells", "rest"),
    [
        ("pad_top", "1", "'pad_top' is ignored"),
        ("time_steps", "4", "'time_steps' is ignored"),
        ("format_tag", "nhwc", "'format_tag' is ignored"),
        ("步长", "2", "'步长' is ignored"),
        ("relu", "true", "Did you mean fusion?"),
        ("activation", "hardswish", "'activation' is ignored"),
        ("padding_mode", "reflect", "'padding_mode' is ignored"),
        ("type", "Bottleneck", "'type' is ignored"),
        ("stride_d", "2", "'stride_d' is ignored"),
        ("count,calls", "2,", "'count' is ignored"),
        ("k", "8", "it says '8', but the rest of the record gives 4"),
        ("output", "1x4x8x8", "the rest of the record gives 1x4x6x6"),
    ],
)
def test_a_column_that_could_change_the_case_is_told_once(scan, header, cells, rest):
    lines, [message] = scan(f"function,input,filter,{header}\n" + f"fwd,1x2x8x8,4x2x3x3,{cells}\n" * 2)
    assert lines == [f"fwd {SMALL}"]
    assert rest in message


def test_harmless_columns_and_empty_ones_pass_in_silence(read):
    header = ",function,input,filter,Time (ms),TFLOPs,GPU,comment,activation,padding_mode,op,output,mystery"
    assert read(f"{header}\n0,fwd,1x2x8x8,4x2x3x3,1.5,9,H100,hi,none,zeros,Conv2d,1x4x6x6,") == [
        f"fwd {SMALL}"
    ]


def test_a_column_of_the_other_operation_is_told(scan):
    _, messages = scan("q,kv,input,filter,stride,mask\n1x1x9x8,,,,2,\n,,1x2x8,4x2x3,,causal\n")
    assert ["'stride' is ignored" in messages[0], "'mask' is ignored" in messages[1]] == [True, True]


def test_sizes_may_have_other_programs_names_and_no_batch(scan):
    header = "//function,Channels (C),Num Filter,IFMAP Height,width,R(filter_H),kw,kernel"
    lines, [batch, kernel] = scan(f"{header}\nfwd,2,4,8,8,3,3,sm90_xmma")
    assert lines == [f"fwd {SMALL}"]
    assert "no batch size is given, so it is 1" in batch and "'kernel' is ignored" in kernel


def test_random_layers_read_the_same_in_both_forms(read):
    rng = random.Random(0)
    for _ in range(60):
        n, c, k, groups, r, s, stride = (rng.randint(1, 3) for _ in range(7))
        h, w, transposed = rng.randint(5, 9), rng.randint(5, 9), rng.random() < 0.5
        rest = {"function": rng.choice(["fwd", "dgrad"]), "groups": groups, "stride": stride}
        rest |= {"pad": rng.choice([0, 1, "same", "valid"]), "transposed": transposed}
        channels = f"{c * groups}x{k}" if transposed else f"{k * groups}x{c}"
        dims = {"input": f"{n}x{c * groups}x{h}x{w}", "filter": f"{channels}x{r}x{s}"}
        sizes = {"n": n, "c": c * groups, "k": k * groups, "h": h, "w": w, "r": r, "s": s}
        expected = parse_case(" ".join(f"{key}={value}" for key, value in (dims | rest).items())).spec
        for row in (dims | rest, sizes | rest):
            names = rng.sample(list(row), len(row))
            assert read(",".join(names) + "\n" + ",".join(str(row[name]) for name in names)) == [expected]
