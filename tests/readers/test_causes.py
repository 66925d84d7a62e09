"""A text file that gives no case says why."""

import pytest

from sweep.errors import UserError
from sweep.readers.importer import Importer
from tests.readers.samples import LAYER, MIOPEN


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mystery,input,filter,dtype\n1,1x2x8,4x2x3,int4\n", "Line 2: row skipped: unknown dtype 'int4'"),
        ("input,filter\n", "header is line 1 has no rows"),
        ("title\ninput,weight,stride\n1x2x8,4x2x3,1\n", "Line 2 looks like the header of a table"),
        (f"# fwd {LAYER}\n", "all commented out"),
        (f"set -e\n# {MIOPEN}", "all commented out"),
        ("MIOpenDriver bnormfp16 -n 2 -c 8\n", "None of its MIOpenDriver commands is a convolution"),
        ("--new\n--dt=u4 ic3iw9oc4kw3\n", "Line 2: benchdnn descriptor skipped"),
        ("--conv --dt=f16\n", "no convolution's descriptor"),
        ("# ic3iw9oc4kw3\n", "all commented out"),
        ("--pool ic3iw9ow7kw3\n", "for --pool"),
        ("ConvolutionParams\n", "have no values"),
        ('{"cudnn-function/return_code:0": 33}\n', "SuperBench's results"),
    ],
)
def test_the_error_begins_with_the_real_cause(tmp_path, text, cause):
    (tmp_path / "cases").write_text(text)
    with pytest.raises(UserError, match=cause):
        list(Importer().read([str(tmp_path / "cases")]))
