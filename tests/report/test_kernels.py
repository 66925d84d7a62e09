"""Kernels and known faults, in every view of a run."""

import io
import time

import pytest

from sweep.analysis.compare.comparison import Side
from sweep.analysis.compare.stored import compare_stored
from sweep.backends.cudnn import kernel_list
from sweep.report.content.stored import report_on
from sweep.report.formats import WRITERS
from sweep.report.terminal import comparison_text
from sweep.report.terminal.summary import Tally, closing_summary
from sweep.rows.kernel_names import readable
from sweep.store.manifest import ENVIRONMENT, save_json
from tests.made_rows import GPU, made_row, made_table, write_run
from tests.real_kernels import AMPERE, CUTLASS, DIRECT, HOPPER, POOLING, TO_NHWC
from tests.report.upgrade import BASE, HOSTILE, NEW, report_of

COMPILED = "cudnn_generated_fort_native_sm90_convFwd_knob_2_128x128x64_5_0"
ROWS = [
    *(made_row(n, BASE, kernels=[AMPERE]) for n in (0, 3, 6)),
    made_row(0, NEW, time_us=200, kernels=[TO_NHWC, AMPERE]),
    made_row(3, NEW, time_us=150, kernels=[CUTLASS]),
    made_row(6, NEW, time_us=140, kernels=[COMPILED]),
    made_row(9, NEW, status="skipped", kernels=[DIRECT]),
]
INT8 = "fwd input={}x64x14x14 filter=64x64x3x3 pad=1 dtype=int8 layout=channels_last out_dtype={}"
INT8_KERNEL = "_Z32convolve_common_engine_int8_NHWCIciiLi128ELi5ELi6ELi3ELi3ELi4ELb1ELb0ELb0EEv"
WRONG = {"status": "wrong", "message": "9 of 9 elements are wrong on integer data: [0] is 1.03e+09, not 5"}
ENTRIES = ("STT_FUNC         STB_GLOBAL STO_ENTRY", "FUNC          GLOBAL  DEFAULT    ENTRY")  # 13.2, 13.5
CUOBJDUMP = """#!/bin/sh
case "$*" in
  *graph*) echo "cuobjdump info    : File does not contain device code" >&2; exit 255;;
  -lelf*) for arch in 80 86 90 90a; do echo "ELF file    1: libcudnn.1.sm_$arch.cubin"; done;;
  *) cat "$4.$3";;
esac
"""


def written(report, format):
    if format == "terminal":
        return "\n".join(comparison_text.lines(report.comparison))
    WRITERS[format](report, out := io.StringIO())
    return out.getvalue()


def summary(store, rows):
    tally = Tally()
    for row in rows:
        tally.add(made_table([row]))
    return closing_summary(tally, store.run("night"), None, "default", 1)


@pytest.mark.parametrize("format", ["terminal", "html", "markdown", "junit", "csv"])
def test_every_format_says_how_the_kernels_of_regressions_differ(tmp_path, format):
    text = written(report_of(tmp_path, ROWS), format)
    assert f"the same kernel: {readable(AMPERE)}; added 1 transpose kernel (nchwToNhwcKernel" in text
    group = "Against the base, 2 run another kernel; 1 runs the same kernel with a helper added."
    assert (group in text) == (format not in ("junit", "csv"))


@pytest.mark.parametrize("format", ["terminal", "markdown", "junit"])
def test_nothing_is_said_of_kernels_where_the_rows_have_none(upgrade, format):
    assert "kernel" not in written(upgrade, format).lower()


def test_a_kernels_name_stays_text(tmp_path):
    report = report_of(tmp_path, [ROWS[0], ROWS[3] | {"kernels": [HOSTILE.replace("\0", "")]}])
    assert "&lt;img src=x" in (page := written(report, "html")) and "<img src=x" not in page
    assert "<img" in (text := written(report, "terminal")) and "\x1b" not in text


def test_the_closing_summary_counts_the_kernels_of_plans_that_ran(tmp_path):
    text = summary(write_run(tmp_path, "night", ROWS), ROWS)
    assert f"{BASE}  3 passed; 1 distinct kernel checked on {GPU}\n" in text
    assert f"{NEW}  3 passed, 1 skipped; 4 distinct kernels checked on {GPU}\n" in text


@pytest.fixture
def library(tmp_path, monkeypatch):
    """A folder with cuDNN 9.19.0, and with a cuobjdump that answers as the real one does."""
    (folder := tmp_path / "lib").mkdir()
    for name in ("libcudnn.so.9.19.0", "libcudnn_graph.so.9", "libcudnn_ops.so.9"):
        (folder / name).touch()
    held = {
        "90": [AMPERE, CUTLASS, TO_NHWC],
        "90a": [HOPPER, POOLING, AMPERE],
        "80": [AMPERE],
        "86": [DIRECT],
    }
    for arch, kernels in held.items():
        entries = "".join(f"{ENTRIES[arch == '90']}      {each}\n" for each in kernels)
        with (folder / f"libcudnn_ops.so.9.sm_{arch[:2]}").open("a") as file:
            file.write(f"\narch = sm_{arch}\n\nsymbols:\nSTT_OBJECT STB_WEAK STV_DEFAULT U .nv.x\n{entries}")
    (folder / "cuobjdump").write_text(CUOBJDUMP)
    (folder / "cuobjdump").chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=":")
    monkeypatch.setenv("SWEEP_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(kernel_list, "on_node", lambda cuda_major: ())
    yield folder
    kernel_list.held_kernels.cache_clear()


def report_with(library, run_id="night", **changes):
    kernel_list.held_kernels.cache_clear()
    store = write_run(library.parent / "store", run_id, ROWS)
    worker = {"cudnn_version": NEW, "cudnn_path": str(library), "gpu_name": GPU, "cuda_version": "13.0"}
    workers = [7, {}, worker | {"compute_capability": "9.0"} | changes]
    save_json(store.volume, run_id, ENVIRONMENT, {"workers": workers})
    return report_on(store, compare_stored(store, run_id, None))


def test_reports_say_how_much_of_the_library_was_checked_even_once_it_is_gone(library):
    line = (
        f"{NEW} on {GPU}: 4 distinct kernels, among them 3 of the 5 that the library holds for this GPU, "
        "and 2 of its 3 convolution kernels"
    )
    report = report_with(library)
    assert all(line in written(report, format) for format in ("html", "markdown", "junit"))
    library.rename(library.with_name("gone"))
    assert report_with(library, "later").kernels == [f"{BASE} on {GPU}: 1 distinct kernel", line]


def test_a_gpu_has_the_kernels_of_its_own_generation_up_to_itself(library):
    held = [kernel_list.held_kernels(NEW, "13.0", each, str(library)) for each in ("8.0", "8.9", "12.0")]
    assert held == [{AMPERE}, {AMPERE, DIRECT}, None]


@pytest.mark.parametrize("trouble", ["hangs", "fails", "upgraded", "older run", "path"])
def test_without_the_librarys_list_a_report_gives_the_plain_count(library, monkeypatch, trouble):
    monkeypatch.setattr(kernel_list, "LIMIT_S", 0.2 if trouble == "hangs" else 20)
    if script := {"hangs": "exec sleep 60", "fails": "exit 1"}.get(trouble):
        (library / "cuobjdump").write_text(f"#!/bin/sh\n{script}\n")
    if trouble == "upgraded":
        (library / "libcudnn.so.9.19.0").rename(library / "libcudnn.so.9.20.0")
    capability, start = {"older run": None, "path": "../9.0"}.get(trouble, "9.0"), time.monotonic()
    assert report_with(library, compute_capability=capability).kernels[1].endswith(": 4 distinct kernels")
    assert time.monotonic() - start < 30 and not (library.parent / "cache").exists()


def test_a_known_fault_says_so_and_does_not_hide_a_new_one_of_its_engine(tmp_path):
    specs = [INT8.format(2, "int32"), INT8.format(3, "int32"), INT8.format(2, "fp32")]
    rows = [made_row(spec, BASE, plan="eng28") for spec in specs]
    rows += [made_row(spec, NEW, plan="eng28", kernels=[INT8_KERNEL], **WRONG) for spec in specs]
    store, known = write_run(tmp_path, "night", rows), "Known fault fwd-int8-to-int32: int8 convolutions"
    comparison = compare_stored(store, "night", None)
    ids = dict(zip(*comparison.table.select(["case_spec", "known_fault"]).to_pydict().values(), strict=True))
    assert [ids[spec] for spec in specs] == ["fwd-int8-to-int32", "fwd-int8-to-int32", None]
    assert comparison.exit_code == 1
    for report in (report_on(store, comparison), report_on(store, Side("night", NEW))):
        cards = report.sections[0].cards
        assert [(card.size, "Workaround" in card.known) for card in cards] == [
            ("2 cases", True),
            ("1 case", False),
        ]
        assert all(known in written(report, format) for format in ("html", "markdown", "junit"))
    assert "runs convolve_common_engine_int8_NHWC<char,int,int,128," in written(report, "markdown")
    for text in (written(report_on(store, comparison), "terminal"), closing := summary(store, rows)):
        assert text.count(known) == 1 and specs[2] in text
    assert "3 findings, 2 of them known:" in closing


def test_a_fixed_row_names_the_fault_that_the_base_had(tmp_path):
    spec = INT8.format(2, "int32")
    report = report_of(
        tmp_path, [made_row(spec, BASE, plan="eng28", **WRONG), made_row(spec, NEW, plan="eng28")]
    )
    assert report.comparison.table.select(["verdict", "known_fault"]).to_pylist() == [
        {"verdict": "fixed", "known_fault": "fwd-int8-to-int32"}
    ]
