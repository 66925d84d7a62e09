import json
import random
from datetime import UTC, date, datetime, timedelta

import pytest

from sweep.analysis.compare.accepted import read_accepted
from sweep.analysis.compare.rows import compare_rows
from sweep.analysis.compare.stored import compare_stored
from sweep.errors import UserError
from tests.made_rows import made_row, made_spec, made_table, write_run

BASE = made_table([made_row(0, plan="eng7_k2=1"), made_row(1), made_row(2)])
NEW = made_table([made_row(0, plan="eng7_k2=1", status="wrong"), made_row(1, time_us=200), made_row(2)])
CASE = made_row(0)["case_id"]


@pytest.fixture
def under(tmp_path):
    def compared(text, new=NEW, encoding="utf-8"):
        (tmp_path / "known.txt").write_text(text, encoding=encoding)
        return compare_rows(BASE, new, accepted=read_accepted(tmp_path / "known.txt"))

    return compared


@pytest.mark.parametrize(
    "line",
    [
        f"case_id={CASE[:6]}",
        "plan=eng7",
        "plan=eng7_k2=1",
        "engine=7 function=FWD cudnn=9.19 gpu=h100",
        "engine=7 out_dtype=half fusion=none",
    ],
)
def test_a_line_accepts_the_findings_that_fit_it(under, line):
    comparison = under(f"# Known faults\n\n{line}  # reported\n")
    assert comparison.counts() == {"accepted": 1, "slower": 1, "same": 1}
    assert comparison.having("accepted")["reason"][0].as_py().startswith("broke, accepted in ")


@pytest.mark.parametrize(
    "line",
    [
        "",
        "plan=eng7_k2=11",
        "engine=7 cudnn=9.1",
        "engine=7 verdict=slower",
        "out_dtype=int32",
        "fusion=BiasReLU",
    ],
)
def test_a_line_must_fit_in_every_key(under, line):
    assert under(line).counts() == {"broke": 1, "slower": 1, "same": 1}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_saved_output_accepts_its_findings_and_no_worse_ones(under, encoding):
    saved = "\r\n".join(map(json.dumps, compare_rows(BASE, NEW).table.to_pylist()))
    assert not under(saved, encoding=encoding).regressed
    assert under(saved, made_table([made_row(1, status="wrong")])).counts()["broke"] == 1


@pytest.mark.parametrize(
    "line",
    [
        *(
            "eng7",
            "engin=7",
            "plan=",
            "case_id=a",
            "verdict=same",
            "cudnn=new",
            "engine=1 engine=2",
            "{",
            "{}",
        ),
        *("expires=2099-01-01", "engine=1 expires=01/02/2027", "engine=1 expires=2027-02-30", "exposure=all"),
        *("max_ratio=1", "max_ratio=20%", "max_ratio=1,2", "max_ratio=nan", "max_ratio=2 verdict=broke"),
    ],
)
def test_a_bad_line_is_named(under, line):
    with pytest.raises(UserError, match=r"known\.txt:2: "):
        under(f"engine=7\n{line}")


def test_spaces_that_a_copy_left_in_a_line_of_json_do_not_matter(under):
    gpu = made_row(0)["gpu_name"].replace(" ", "\N{NO-BREAK SPACE}")
    line = json.dumps({"case_id": CASE, "verdict": "broke", "api": " graph ", "gpu_name": gpu})
    assert under(line).counts()["accepted"] == 1


def test_a_line_that_matches_nothing_is_warned_of_and_one_that_another_precedes_is_not(under):
    (warning,) = under("engine=7\nplan=eng7\nengine=8").warnings
    assert warning.startswith("1 acceptance matched nothing") and warning.endswith("known.txt:3.")


def test_a_line_is_still_of_use_once_the_base_has_the_fault_too(tmp_path):
    (tmp_path / "known").write_text("engine=7 verdict=broke # bug 12")
    comparison = compare_rows(NEW, NEW, accepted=read_accepted(tmp_path / "known"))
    assert comparison.warnings == ()
    assert "(bug 12)" in comparison.having("still_failing")["reason"][0].as_py()


@pytest.mark.parametrize(("days", "verdict"), [(1, "accepted"), (0, "accepted"), (-1, "broke")])
def test_a_line_holds_through_the_day_on_which_it_expires(under, days, verdict):
    day = datetime.now(UTC).date() + timedelta(days)
    comparison = under(f"engine=7 expires={day}")
    assert comparison.counts()[verdict] == 1
    assert ["expired" in text and str(day) in text for text in comparison.warnings] == [True] * (days < 0)


def test_a_largest_ratio_accepts_slowdowns_up_to_it_and_no_failure(under):
    assert under("max_ratio=2.1").counts() == {"broke": 1, "accepted": 1, "same": 1}
    beyond = under("engine=1 max_ratio=1.5")
    assert beyond.having("slower")["reason"][0].as_py().startswith("beyond the 1.500× accepted in ")
    assert beyond.warnings == ()


@pytest.mark.parametrize(
    ("text", "comment"),
    [
        ("engine=7  # Bug #12, Jo's", "Bug #12, Jo's"),
        ("# Reported\n## upstream\nengine=8\nengine=7", "Reported upstream"),
        ("# Of another\nengine=8\n# Of this\nengine=7", "Of this"),
        ("# A title\n\nengine=7 cudnn=9.19.0#2", ""),
        ('{"case_id": "abcd", "verdict": "slower", "comment": "a\\nb", "max_ratio": 1.5}', "a b"),
    ],
)
def test_a_comment_is_that_of_the_line_or_the_one_above(tmp_path, text, comment):
    (tmp_path / "known").write_text(text)
    assert read_accepted(tmp_path / "known")[-1].comment == comment


@pytest.mark.parametrize("seed", range(5))
def test_any_line_reads_back_as_written_and_any_slip_is_read_or_refused_by_line(tmp_path, seed):
    rng, file = random.Random(seed), tmp_path / "known"
    for _ in range(60):
        day, ratio = date(2030, 1, 1) + timedelta(rng.randrange(999)), round(rng.uniform(1.01, 9), 2)
        comment = "".join(rng.choices("aB#=é{`<", k=rng.randrange(8))).lstrip("#")
        words = rng.sample(["case_id=abcd", f"expires={day}", f"MAX_RATIO={ratio}", "exposure=forced"], 4)
        fields = {"case_id": "abcd", "verdict": "slower", "expires": str(day), "max_ratio": ratio}
        line = rng.choice([f"{' '.join(words)}\t#{comment}", json.dumps(fields | {"comment": comment})])
        file.write_text(line, encoding="utf-8")
        (read,) = read_accepted(file)
        assert (read.expires, read.max_ratio, read.comment) == (day, ratio, comment)
        place = rng.randrange(len(line))
        slip = rng.choice(["", " ", "=", "#", "-", '"', "[", "\0", "9" * 400, "\u2028"])
        file.write_text(line[:place] + slip + line[place + rng.randrange(4) :], encoding="utf-8")
        try:
            assert all(each.wanted for each in read_accepted(file))
        except UserError as error:
            assert str(error).startswith(f"{file}:1: ")


@pytest.fixture
def named(tmp_path):
    lines = [f"{made_spec(0)} name=UNet/up1,UNet/up2", f"{made_spec(1)} name=UNet/mid,res/a"]
    lines.append("sdpa_fwd q=1x2x64x64 name=vit/attn")
    rows = [made_row(line, "9.14.0") for line in lines] + [made_row(line, status="wrong") for line in lines]
    store = write_run(tmp_path / "results", "night", rows)

    def compared(text, **options):
        (tmp_path / "known.txt").write_text(text)
        return compare_stored(store, "night", None, accepted=read_accepted(tmp_path / "known.txt"), **options)

    return compared


@pytest.mark.parametrize(
    ("text", "functions"),
    [
        ("model=UNet", ["fwd"]),
        ("name=*/up1", ["fwd"]),
        ("model=UNet,res", ["dgrad", "fwd"]),
        ("name=UNet/mid\nmodel=r*", ["dgrad"]),
        ("op=attention", ["sdpa_fwd"]),
        ("op=attention model=UNet", []),
    ],
)
def test_a_line_may_name_models_layers_and_operations(named, text, functions):
    assert sorted(named(text).having("accepted")["function"].to_pylist()) == functions


def test_a_shared_case_says_for_which_model_it_is_not_accepted(named):
    comparison = named("model=res")
    assert not comparison.warnings and "but not for UNet;" in "".join(comparison.table["reason"].to_pylist())


@pytest.mark.parametrize("text", ["op=pooling", "model=a,,b"])
def test_a_bad_model_or_operation_is_refused_with_its_line(named, text):
    with pytest.raises(UserError, match=r"known\.txt:1"):
        named(text)


def test_a_line_for_cases_outside_a_narrowing_is_not_warned_of(named):
    assert not named("function=sdpa_fwd", where=["model=res"]).warnings
