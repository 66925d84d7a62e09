"""A file replaces PyTorch's built-in rules and any other file, so it must carry their rules along."""

import json
import sys

import pytest

from tests.made_rows import made_row, write_run
from tests.triage.commands import run

NEWER = {"rule_id": "1", "operation": "ConvBwdFilter", "engine": 9, "cudnn_version_start": 91000}
FUSED = {"rule_id": "2", "operation": "ConvFwd_Add", "engine": 3}
BEYOND_OUR_READER = {"rule_id": "3", "operation": "ConvFwd", "engine": 4, "knob": {"k2": "2"}}
LISTED = {
    "rule_id": "163539",
    "operation": "ConvFwd",
    "engine": 23,
    "cudnn_version_start": 90800,
    "cudnn_version_end": 91500,
}


@pytest.fixture
def errata(tmp_path, capsys):
    write_run(tmp_path, "night", [made_row(0, status="wrong"), made_row(2, plan="eng9")])
    return lambda *flags: run(capsys, "errata", "night", "--results", tmp_path, *flags)


def installed(environment, *texts):
    """A PyTorch whose library holds these C strings, and which must not be imported."""
    library = environment / "lib/python3.12/site-packages/torch/lib/libtorch_cuda.so"
    library.parent.mkdir(parents=True)
    library.parents[1].joinpath("__init__.py").write_text("raise SystemExit('imported')")
    strings = ["\x7fELF", "CUDNN_ERRATA_JSON_FILE", 'other "rules" of no concern', *texts, ""]
    library.write_bytes("\0".join(strings).encode())
    return library


def as_text(*rules):
    return "\n  " + json.dumps({"version": 1, "rules": rules}, indent=2)


def without_comments(out):
    return [{k: v for k, v in rule.items() if k != "comment"} for rule in json.loads(out)["rules"]]


def test_the_six_rules_of_pytorch_2_14_come_along_and_the_output_says_how_far_the_list_goes(errata):
    _, out, err = errata("--for", "pytorch")
    keys = "operation", "engine", "cudnn_version_start", "cudnn_version_end"
    assert {tuple(map(rule.get, keys)) for rule in json.loads(out)["rules"]} >= {
        ("ConvFwd", 23, 90800, 91500),
        ("ConvBwdData", 23, 8000, -1),
        ("ConvFwd", 5, 92301, 92400),
        ("ConvFwd", 58, 92300, -1),
        ("ConvBwdData", 63, 92300, -1),
        ("ConvBwdFilter", 63, 92300, -1),
    }
    assert "of the releases up to 2." in err


@pytest.mark.parametrize("levels_up", [None, 1, 2, 5])
def test_a_newer_pytorchs_rules_are_read_from_its_library_and_kept_as_they_are(levels_up, errata, tmp_path):
    library = installed(tmp_path / "venv", as_text(LISTED, NEWER), as_text(FUSED, BEYOND_OUR_READER))
    place = library.parents[levels_up] if levels_up else library
    code, out, err = errata("--for", "pytorch", "--pytorch", place)
    assert (code, without_comments(out)[-3:]) == (0, [NEWER, FUSED, BEYOND_OUR_READER])
    assert "has 4 rules, which adds 3" in err
    assert "1 (9.10.0 and later, the whole engine): blocks no finding of this run, and 1 that passed" in err
    assert "3: its cost is not known" in err


def test_the_pytorch_of_this_environment_is_found_and_not_imported(errata, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    monkeypatch.syspath_prepend(installed(tmp_path / "venv", as_text(NEWER)).parents[2])
    assert without_comments(errata("--for", "pytorch")[1])[-1] == NEWER


def test_another_files_rules_are_kept_once(errata, tmp_path):
    (file := tmp_path / "ours.json").write_text(as_text(NEWER, FUSED))
    assert without_comments(errata("--keep", file, "--keep", file)[1])[1:] == [NEWER, FUSED]


def test_bad_input_writes_no_file(errata, tmp_path):
    (empty := tmp_path / "empty.so").touch()
    (text := tmp_path / "text.json").write_text(as_text({"operation": "ConvFwd", "engine": "9"}))
    garbled = installed(tmp_path / "venv", as_text(NEWER)[:-9])
    for flags, words in [
        (("--pytorch", garbled), "goes with --for pytorch"),
        (("--for", "pytorch", "--pytorch", tmp_path / "none"), "holds no libtorch_cuda.so"),
        (("--for", "pytorch", "--pytorch", empty), "is empty"),
        (("--for", "pytorch", "--pytorch", text), "no library that reads errata"),
        (("--for", "pytorch", "--pytorch", garbled), "a file would turn them off"),
        (("--keep", text), 'a number as "engine"'),
        (("--keep", garbled.parents[1] / "__init__.py"), "is not JSON"),
    ]:
        code, out, err = errata(*flags)
        assert (code, out, words in err) == (2, "", True), err
