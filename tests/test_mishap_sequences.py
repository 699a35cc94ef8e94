"""Seeded sequences of kills, clones, roll-backs, restores, full disks, clock steps and outages: lab/tools/mishaps."""

import subprocess
from pathlib import Path

import pytest

from demo.binary import inquest_binary

STAGED = ["kill", "clone", "roll back", "restore", "full disk", "clock step", "outage", "complete pieces",
          "counts in gaps"]


@pytest.mark.long_file
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("first, count", [(1, 1000), pytest.param(1001, 5000, marks=pytest.mark.full)])
def test_what_any_agent_still_holds_is_at_each_hub_once_and_the_rest_is_a_gap(first, count):
    tool = Path(inquest_binary()).with_name("mishaps")
    done = subprocess.run([tool, str(first), str(count)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    tally = {what: int(times) for what, times in (line.split(": ") for line in done.stdout.splitlines())}
    assert tally["sequences that hold"] == count
    assert [what for what in STAGED if tally[what] < count / 2] == []


@pytest.mark.parametrize("seed", [2415, 5640])
def test_a_clock_that_steps_years_ahead_while_the_disk_is_full_expires_nothing(seed):
    done = subprocess.run([Path(inquest_binary()).with_name("mishaps"), str(seed), "1"], capture_output=True, text=True,
                          check=False)
    assert done.returncode == 0, done.stderr
    assert "full disk" in done.stdout and "clock step" in done.stdout
