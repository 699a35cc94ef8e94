"""Seeded networks whose truth is known: lab/tools/situations.cpp and troubled_links.cpp."""

import subprocess
from pathlib import Path

import pytest

from demo.binary import inquest_binary


def test_no_headline_names_the_wrong_user_and_few_name_nobody():
    tool = Path(inquest_binary()).with_name("situations")
    done = subprocess.run([tool, "5000"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[:5000]
    assert "have a visible culprit" in done.stdout


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("links, calm_hours", [(240, 1), pytest.param(4000, 7 * 24, marks=pytest.mark.full)])
def test_no_story_blames_an_innocent_user_and_a_calm_link_raises_no_loss(links, calm_hours):
    tool = Path(inquest_binary()).with_name("troubled_links")
    done = subprocess.run([tool, str(links), str(calm_hours)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[:5000]
    assert f"in {calm_hours * 3600} calm seconds" in done.stdout
