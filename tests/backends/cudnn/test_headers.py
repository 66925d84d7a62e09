"""The binding against the headers of real wheels, as a C compiler reads them."""

import ctypes
import re
import subprocess
from ctypes import POINTER, c_double, c_int, c_int64, c_size_t, c_void_p

import pytest

from sweep.backends.cudnn import constants
from sweep.backends.cudnn.descriptor import _C_TYPES
from sweep.backends.cudnn.library import SIGNATURES, AlgoPerf, version_text

# All that cuDNN's headers need of CUDA's.
CUDA_TYPES = """
#pragma once
#include <stddef.h>
#include <stdint.h>
typedef struct CUstream_st *cudaStream_t;
typedef struct CUgraph_st *cudaGraph_t;
#define __LIBRARY_TYPES_H__
typedef int libraryPropertyType;
"""
PERFS = [f"cudnnConvolution{name}AlgoPerf_t" for name in ("Fwd", "BwdData", "BwdFilter")]


class Headers:
    def __init__(self, compiler, include, work):
        for name in ("cuda_runtime.h", "cuda_runtime_api.h", "library_types.h"):
            (work / name).write_text('#include "cuda_types.h"\n')
        (work / "cuda_types.h").write_text(CUDA_TYPES)
        self._command = [compiler, "-w", f"-I{work}", f"-I{include}", "-include", "cudnn.h", "-xc", "-"]
        self._program = work / "values"
        text = subprocess.check_output([*self._command, "-E", "-P"], input="", text=True)
        self.text = re.sub(r"__attribute__\s*\(\(.*?\)\)", "", text)
        self.enums = {
            name: re.findall(r"\bCUDNN_\w+(?=\s*(?:=|,|$))", body.strip())
            for body, name in re.findall(r"typedef enum\s*\w*\s*\{([^}]*)\}\s*(\w+)", self.text)
        }

    def values(self, expressions):
        body = "".join(f'printf("%ld\\n", (long)({expression}));' for expression in expressions)
        source = f"#include <stdio.h>\nint main(void) {{ {body} }}"
        subprocess.run([*self._command, "-o", self._program], input=source, text=True, check=True)
        return dict(zip(expressions, map(int, subprocess.check_output(self._program).split()), strict=True))

    def prototype(self, function):
        result, parameters = re.search(rf"(\w+[\s*]+){function}\s*\(([^)]*)\)\s*;", self.text).groups()
        return result.strip(), tuple(self._ctype(one) for one in parameters.split(",") if one != "void")

    def _ctype(self, parameter):
        base = re.sub(r"\bconst\b", "", parameter).replace("*", " ").split()[0]
        depth = parameter.count("*") + parameter.count("[")
        if base == "void":
            ctype, depth = c_void_p, depth - 1
        elif base in self.enums:
            ctype = c_int
        elif base in PERFS:
            ctype = AlgoPerf
        elif re.search(rf"typedef [\w ]+\*\s*{base}\b", self.text):
            ctype = c_void_p
        else:
            ctype = {"int": c_int, "int64_t": c_int64, "size_t": c_size_t, "double": c_double}[base]
        return POINTER(ctype) if depth else ctype


@pytest.fixture(scope="module")
def headers(compiler, real_cudnn, tmp_path_factory):
    return Headers(compiler, real_cudnn.library.parents[1] / "include", tmp_path_factory.mktemp("headers"))


def test_every_constant_has_the_headers_value(headers):
    enums = [
        value
        for value in vars(constants).values()
        if isinstance(value, type) and value.__module__ == constants.__name__
    ]
    ours = {
        constants.PREFIXES[enum] + name: member.value
        for enum in enums
        for name, member in enum.__members__.items()
    }
    assert len(ours) > 100
    assert headers.values(list(ours)) == ours


@pytest.mark.parametrize(
    ("names", "enum", "prefix"),
    [
        (constants.KNOBS, "cudnnBackendKnobType_t", "CUDNN_KNOB_TYPE_"),
        (constants.NUMERICAL_NOTES, "cudnnBackendNumericalNote_t", "CUDNN_NUMERICAL_NOTE_"),
        (constants.BEHAVIOR_NOTES, "cudnnBackendBehaviorNote_t", "CUDNN_BEHAVIOR_NOTE_"),
    ],
    ids=["knobs", "numerical", "behavior"],
)
def test_every_knob_and_note_has_the_headers_name(headers, names, enum, prefix):
    members = [member for member in headers.enums[enum] if not re.search("TYPE_COUNTS?$", member)]
    theirs = {value: member.removeprefix(prefix).lower() for member, value in headers.values(members).items()}
    assert theirs
    assert {number: constants.name_of(names, number, "?") for number in theirs} == theirs


def test_every_signature_is_the_headers(headers):
    theirs = {function: headers.prototype(function) for function in SIGNATURES}
    assert theirs == {function: ("cudnnStatus_t", arguments) for function, arguments in SIGNATURES.items()}
    assert headers.prototype("cudnnGetVersion") == ("size_t", ())
    assert headers.prototype("cudnnGetErrorString") == ("char *", (c_int,))


@pytest.mark.parametrize("struct", PERFS)
def test_the_algorithm_record_is_laid_out_as_in_c(headers, struct):
    ours = {f"sizeof({struct})": ctypes.sizeof(AlgoPerf)}
    for name, ctype in AlgoPerf._fields_:
        ours[f"offsetof({struct}, {name})"] = getattr(AlgoPerf, name).offset
        ours[f"sizeof((({struct} *)0)->{name})"] = ctypes.sizeof(ctype)
    assert headers.values(list(ours)) == ours


def test_attributes_that_travel_as_int_are_enumerations_of_that_size(headers):
    enum_of = {
        "DATA_TYPE": "cudnnDataType_t",
        "CONVOLUTION_MODE": "cudnnConvolutionMode_t",
        "HEUR_MODE": "cudnnBackendHeurMode_t",
        "KNOB_TYPE": "cudnnBackendKnobType_t",
        "NUMERICAL_NOTE": "cudnnBackendNumericalNote_t",
        "POINTWISE_MODE": "cudnnPointwiseMode_t",
        "BEHAVIOR_NOTE": "cudnnBackendBehaviorNote_t",
    }
    sizes = headers.values(
        [f"sizeof({enum_of[kind.name]})" for kind in constants.Type if kind not in _C_TYPES]
    )
    assert set(sizes.values()) == {ctypes.sizeof(c_int)}


def test_the_version_number_reads_as_the_release(headers, real_cudnn):
    assert version_text(headers.values(["CUDNN_VERSION"])["CUDNN_VERSION"]) == real_cudnn.version
