import json
import random
import re
import runpy
import tomllib
from pathlib import Path

import pytest

from sweep.catalogue.fault import OR
from sweep.catalogue.reading import SHIPPED, catalogue, parse_catalogue
from sweep.catalogue.traits import traits_of_each
from sweep.cli.config.reading import read_request
from sweep.errors import UserError
from sweep.ops.one_line import parse_case
from tests.real_findings import REAL

ENTRIES = tomllib.loads(SHIPPED.read_text())
ID = "wgrad-70-unwritten-workspace"


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(each)}" for key, each in value.items()) + "}"
    return "[" + ", ".join(map(toml, value)) + "]" if isinstance(value, list) else json.dumps(value)


def text_of(name=ID, like=ID, **changes):
    entry = {key: value for key, value in (ENTRIES[like] | changes).items() if value is not None}
    return f'"{name}" = {toml(entry)}\n'


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("[a", "not TOML"),
        (text_of() * 2, "not TOML"),
        (text_of() + text_of("twin"), "is listed twice"),
        (text_of() + text_of("twin", plan="eng3"), "each fault needs cases of its own"),
        (text_of("Wgrad 70"), "an id is lower-case words"),
        (text_of(gpu=None, title=None), "it lacks title, gpu"),
        (text_of(workround="x"), "Did you mean workaround?"),
        (text_of(statuses=["passed"]), "statuses: unknown status of a finding"),
        (text_of(message="("), "message: not a regular expression"),
        (text_of(kernel="a{99999999999}"), "kernel: not a regular expression"),
        (text_of(plan="70"), "plan: '70' is no plan name"),
        (text_of(absent_on=["9.14"]), "absent_on: a version has three numbers"),
        (text_of(absent_on=["9.19.0"]), "9.19.0 is in both"),
        (text_of(other_case_on=["9.19.0"]), "must leave one for the case itself"),
        (text_of(case=ENTRIES[ID]["case"] + " engine=70"), "with no pin or name"),
        (text_of(shrunk_from="fwd input=1x8x2 filter=1x8x2 dtype=fp16"), "no case of wgrad"),
        (text_of(needs=["dilated"]), "lacks 'dilated', against the condition. It has: 1-D;"),
        (text_of(unless=["batch 1"]), "has 'batch 1'"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_a_bad_entry_is_refused_with_its_cause(text, error):
    with pytest.raises(UserError, match=re.escape(error)):
        parse_catalogue(text)


def test_any_damage_gives_an_error_that_names_the_entry_or_an_entry_that_works():
    rng, refused = random.Random(0), 0
    keys = sorted({key for entry in ENTRIES.values() for key in entry})
    odd = [
        None,
        0,
        1.5,
        True,
        "",
        " ",
        "(",
        "é\n",
        "a{99999999999}",
        [],
        [[]],
        [1],
        {},
        {"9.19.0": []},
        {"": 1},
    ]
    for _ in range(400):
        name, key = rng.choice(list(ENTRIES)), rng.choice(keys)
        borrowed = ENTRIES[rng.choice(list(ENTRIES))].get(rng.choice([key, rng.choice(keys)]))
        try:
            [fault] = parse_catalogue(text_of(name, name, **{key: rng.choice([borrowed, rng.choice(odd)])}))
        except UserError as error:
            assert str(error).startswith(f"[{name}]: ") or "listed twice" in str(error)
            refused += 1
        else:
            assert all(map(fault.holds_for, traits_of_each([parse_case(line) for line in fault.lines])))
            assert fault.seen_on.keys().isdisjoint(fault.absent_on) and fault.statuses
    assert 100 < refused < 350


def test_every_word_of_a_condition_is_a_trait():
    """The loader cannot tell a misspelt alternative or `unless` from a trait that the entry's case lacks."""
    entries = read_request(["+matrix=[known_faults,fuzz,attention_fuzz]"]).expand().cases
    seen = [parse_case(row["case_spec"]) for row in REAL]
    traits = set().union(*traits_of_each([*(entry.case for entry in entries), *seen]))
    conditions = [each for fault in catalogue() for each in (*fault.needs, *fault.unless)]
    assert {word for each in conditions for word in each.split(OR)} - traits == set()


def test_the_page_of_faults_is_what_the_catalogue_gives():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/faults_page.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run python scripts/faults_page.py"
