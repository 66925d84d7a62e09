import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from sweep.analysis.speed import Rounds, judge, needs_more_rounds
from sweep.analysis.verdict import Verdict
from tests.analysis.simulated_gpu import MOST_ROUNDS, simulated_rounds


def verdicts(base, new, comparisons=2000, **options):
    codes = judge(Rounds.of(base), Rounds.of(new), comparisons, **options).verdict
    return [list(Verdict)[code] for code in codes]


def verdict(base, new, **options):
    return verdicts([base], [new], **options)[0]


def tight(time_us, count=4):
    return [time_us * (1 + 0.001 * (place % 3 - 1)) for place in range(count)]


def remeasured(base, new):
    """As workers do it: three rounds, then two more at a time."""
    kept = []
    for before, after in zip(base.tolist(), new.tolist(), strict=True):
        count = 3
        while count + 2 <= MOST_ROUNDS and needs_more_rounds(before[:count], after[:count], 2000):
            count += 2
        kept.append((before[:count], after[:count]))
    return zip(*kept, strict=True)


def test_the_simulated_noise_is_as_large_as_a_real_gpus():
    base, new = simulated_rounds(0, 5000)
    between_rounds = np.abs(base[:, 0] / base[:, 1] - 1)
    between_processes = np.abs(np.median(base, axis=1) / np.median(new, axis=1) - 1)
    assert np.percentile(between_rounds, 95) > 0.03 and between_rounds.max() > 0.12
    assert np.median(between_processes) > 0.003 and np.percentile(between_processes, 95) > 0.02


@pytest.mark.parametrize("seed", range(5))
def test_a_version_against_itself_raises_no_alarm_and_is_seldom_unclear(seed):
    base, new = remeasured(*simulated_rounds(seed, 2000))
    seen = Counter(verdicts(base, new))
    assert seen["slower"] == seen["faster"] == 0
    assert seen["unclear"] < 0.02 * 2000
    assert np.mean([len(rounds) for rounds in base]) < 3.5


def test_planted_slowdowns_of_ten_per_cent_are_called():
    base, new = remeasured(*simulated_rounds(1, 400, slowdown=1.1))
    assert Counter(verdicts(base, new))["slower"] >= 0.95 * 400


@pytest.mark.parametrize("count", [3, 4])
def test_two_separate_runs_with_few_rounds_are_mostly_same_and_seldom_raise_any_alarm(count):
    alarmed = 0
    for seed in range(40):
        base, new = simulated_rounds(seed, 2000)
        seen = Counter(verdicts(base[:, :count], new[:, :count]))
        assert seen["same"] > 0.93 * 2000
        alarmed += bool(seen["slower"] or seen["faster"])
    assert alarmed <= 0.05 * 40


@pytest.mark.parametrize("count", [3, 4])
@pytest.mark.parametrize("slowdown", [1.1, 1.15])
def test_few_tight_rounds_call_a_slowdown_and_its_reverse(count, slowdown):
    base, new = tight(100, count), tight(100 * slowdown, count)
    assert (verdict(base, new), verdict(new, base)) == ("slower", "faster")


def test_a_very_noisy_machine_gives_unclear_and_no_alarm():
    base, new = 100 * np.random.default_rng(0).lognormal(0, 0.2, (2, 2000, 3))
    seen = Counter(verdicts(base, new))
    assert seen["unclear"] > 1900
    assert seen["slower"] == seen["faster"] == 0


def test_the_interval_holds_the_true_ratio_nine_times_in_ten():
    base, new = simulated_rounds(0, 5000, slowdown=1.2)
    judged = judge(Rounds.of(base[:, :4]), Rounds.of(new[:, :4]), 1)
    assert np.mean((judged.low < 1.2) & (judged.high > 1.2)) > 0.9
    assert np.allclose(judged.ratio, np.median(new[:, :4], 1) / np.median(base[:, :4], 1), rtol=0.005)


def test_one_stray_round_neither_makes_nor_hides_a_change():
    assert verdict([100, 100.1, 99.9], [100, 130, 100.1]) == "same"
    assert verdict([100, 100.1, 99.9, 130], tight(115)) == "slower"


def test_a_plan_with_two_speeds_is_no_change_when_the_medians_differ_by_luck():
    assert verdict([100, 100, 112], [100, 112, 112]) == "unclear"


def test_a_speed_that_the_base_has_shown_once_is_slower_only_when_it_was_measured_again():
    """The rounds of `fwd` engine 67 on an unchanged H200."""
    base, new = [80.2, 73.25, 73.05, 72.95, 73.1], [81.3, 81.6, 80.3, 80.05, 79.0, 79.15, 79.9]
    assert verdict(base, new, comparisons=540) == verdict([*base, 400], new, comparisons=540) == "unclear"
    assert verdict(base, 2 * new, comparisons=540) == "slower"


def test_more_comparisons_ask_for_more_evidence():
    assert verdict(tight(100), tight(106), comparisons=1) == "slower"
    assert verdict(tight(100), tight(106), comparisons=100_000) == "unclear"


def test_a_change_below_the_smallest_effect_is_same_however_certain():
    assert verdict(tight(100, 24), tight(103, 24)) == "same"
    assert verdict(tight(100), tight(115), effect=0.2) == "same"


def test_a_seventh_of_a_microsecond_is_no_change():
    assert verdict(tight(2.0, 9), tight(2.14, 9)) == "same"
    assert verdict(tight(2.5), tight(3.5)) == "slower"


@pytest.mark.parametrize("rounds", [[], [200], [0, float("nan"), -1, float("inf")]])
def test_no_change_is_called_on_one_round_or_none(rounds):
    assert verdict(tight(100), rounds) == "unclear"
    assert needs_more_rounds(tight(100), rounds, 1)


def test_an_apparent_change_is_measured_until_it_has_eight_rounds_a_side():
    assert needs_more_rounds(tight(100, 7), tight(150, 8), 2000)
    assert not needs_more_rounds(tight(100, 8), tight(150, 8), 2000)


def test_workers_stop_exactly_when_the_verdict_is_same():
    base, new = (rounds[:, :4].tolist() for rounds in simulated_rounds(3, 1000, slowdown=1.025))
    more = [needs_more_rounds(*pair, 2000) for pair in zip(base, new, strict=True)]
    assert more == [one != "same" for one in verdicts(base, new)]
    assert 100 < sum(more) < 900


def test_workers_need_neither_arrow_nor_duckdb_for_it():
    code = "import sys, sweep.analysis.speed; assert not {'pyarrow', 'duckdb', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def sampled_verdict(base, new):
    """Two samples a round."""
    sides = [Rounds.of([np.median(np.reshape(each, (-1, 2)), 1)]) for each in (base, new)]
    sides = [side.with_fastest(np.array([min(each)])) for side, each in zip(sides, (base, new), strict=True)]
    return list(Verdict)[judge(*sides, 540).verdict[0]]


@pytest.mark.parametrize(
    ("base", "new"),
    [
        ([6.1] * 6, [6.8, 6.8, 6.7, 6.8, 6.8, 6.8]),
        (
            [136.1, 136.6, 135.7, 136.6, 135.1, 134.9],
            [135.3, 135.5, 174.2, 173.7, 172.5, 174.3, 173, 174.6, 172.1, 173.9],
        ),
        (
            [85.6, 86.2, 85.9, 86.2, 87.2, 86.9],
            [92.8, 92.7, 99.2, 99.3, 103.1, 99.2, 95.2, 93.1, 102.4, 99.3, 102.8, 87.7, 99.8, 99.3],
        ),
    ],
)
def test_samples_of_one_plan_on_an_unchanged_h100_are_no_change(base, new):
    assert sampled_verdict(base, new) == sampled_verdict(new, base) == "unclear"


def test_a_short_kernels_slowdown_counts_once_it_was_measured_again():
    assert verdict(tight(6.1, 3), tight(6.8, 7)) == "unclear"
    assert verdict(tight(6.1, 3), tight(6.8, 12)) == "slower"


def test_one_fast_round_among_many_hides_no_slowdown_from_a_base_that_was_measured_as_often():
    new = [*tight(115, 10), 101]
    assert (verdict(tight(100, 9), new), verdict(tight(100, 3), new)) == ("slower", "unclear")
