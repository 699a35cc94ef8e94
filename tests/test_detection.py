"""How often the detectors and `compare` are right: on NAB's labelled series, and on simulated latency.

Time is counted in samples, one a second. The recorded runs are replayed in src/io/rules/rules_test.cpp.
"""

import json
import os
import subprocess
import sys

import pytest

from lab.data.nab import cross_validate
from lab.data.simulated import DAY, SHAPES, simulate

pytestmark = pytest.mark.long_file

SEEDS = (1, 2, 3)


@pytest.mark.full
def test_the_built_in_detector_is_the_choice_of_a_procedure_that_scores_70_on_held_out_series(public_data):
    outcome = cross_validate(public_data.parent)
    assert outcome.best == outcome.built_in and outcome.held_out >= 70, outcome


def test_the_score_on_the_series_that_the_detector_was_chosen_on_has_not_fallen(public_data):
    scorer = public_data.parent / "tools" / "nab_score.py"
    assert float(subprocess.check_output([sys.executable, scorer, os.environ["INQUEST"]])) >= 76


@pytest.mark.parametrize("series", [7, pytest.param(48, marks=pytest.mark.full)])
def test_a_calm_day_pages_at_most_once_for_a_series_and_five_times_for_a_thousand(series):
    pages = [count for shape in SHAPES for seed in SEEDS for count in simulate("calm", shape, seed, series, DAY)[0]]
    print(f"{sum(pages)} false pages in {len(pages)} days")
    assert len(pages) == len(SHAPES) * len(SEEDS) * series
    assert max(pages) <= 1
    assert 1000 * sum(pages) <= 5 * len(pages)


@pytest.mark.parametrize("seconds", [1800, pytest.param(DAY, marks=pytest.mark.full)])
def test_no_other_rule_of_an_agent_pages_for_calm_tenants(seconds):
    counts = {shape: simulate("agent", shape, 1, 2, seconds) for shape in SHAPES}
    print(f"pages and notices: {counts}")
    assert all(pages <= seconds // DAY for (pages,), _ in counts.values())


def test_the_detector_that_is_so_quiet_finds_a_slow_down_of_three_times():
    # An agent takes up to three more seconds to look.
    in_time = {shape: [0 < samples <= 12 for samples in simulate("slowed", shape, 1, 500, 600)[0]] for shape in SHAPES}
    print({shape: sum(found) / len(found) for shape, found in in_time.items()})
    assert sum(map(sum, in_time.values())) >= 0.95 * sum(map(len, in_time.values()))


def test_compare_takes_no_drift_for_a_change_in_two_minutes_and_still_finds_a_doubling():
    false_changes, _ = simulate("compare", "drifting", 1, 300, 120)
    _, found = simulate("compare", "drifting", 2, 300, 120, percent=100)
    print(f"{sum(false_changes)} false changes and {sum(found)} doublings found, in 300 each")
    assert sum(false_changes) <= 0.05 * 300 and sum(found) >= 0.95 * 300


@pytest.mark.parametrize("shape, seconds, trials", [
    *((shape, 300, 200) for shape in ("steady", "noisy", "spiky", "bursty")),
    ("wandering", 900, 100),
    pytest.param("drifting", 3 * 3600, 200, marks=pytest.mark.full),
])
def test_compare_finds_a_fifth_more_latency_and_seldom_a_change_that_is_none(shape, seconds, trials):
    false_changes, _ = simulate("compare", shape, 1, trials, seconds)
    _, found = simulate("compare", shape, 2, 20, 4 * seconds, percent=20)
    print(f"{sum(false_changes)} false changes in {trials}; {sum(found)} of {len(found)} found")
    assert (len(false_changes), len(found)) == (trials, 20)
    assert sum(false_changes) <= 0.05 * trials
    assert sum(found) >= 0.95 * len(found)


def test_detect_reads_a_spreadsheets_export_across_a_clock_change(inquest, tmp_path):
    minutes = [*range(120, 180), *range(120, 240)]
    rows = [f"25.10.2026 {minute // 60}:{minute % 60:02};{'9,5' if row >= 150 else '2,5'}\r\n"
            for row, minute in enumerate(minutes)]
    (tmp_path / "latency.csv").write_text("Latenz im Oktober\r\n\r\nZeit;ms\r\n" + "".join(rows), "utf-8-sig")
    done = inquest("detect", tmp_path / "latency.csv", "--json")
    assert "line 64: the time repeats or goes backward" in done.stderr
    (finding,) = json.loads(done.stdout)["rows"]
    assert (finding["severity"], finding["subject"], finding["ended_at"]) == ("page", "ms", None)
    assert (finding["started_at"], finding["detected_at"]) == ("2026-10-25T03:30:00Z", "2026-10-25T03:37:00Z")
    assert finding["evidence"]["value"] == 9.5


def test_detect_refuses_to_guess(inquest):
    done = inquest("detect", "-", input="time,value\n01/02/2026,1\n02/02/2026,1\n")
    assert done.returncode == 2
    assert "line 2: '01/02/2026' may have the day or the month first" in done.stderr


def test_detect_says_that_the_last_row_stands_out(inquest):
    rows = "".join(f"{1_800_000_000 + row},{1000 if row == 399 else 10 + row % 3 / 10}\n" for row in range(400))
    answer = json.loads(inquest("detect", "-", "--json", input="time,ms\n" + rows).stdout)
    assert answer["rows"] == []
    assert [note for note in answer["notes"] if note.startswith("ms: the last samples stand out")]
