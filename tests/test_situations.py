"""Seeded networks whose truth is known: lab/tools/situations.cpp."""

import subprocess
from pathlib import Path

from demo.binary import inquest_binary


def test_no_headline_names_the_wrong_user_and_few_name_nobody():
    tool = Path(inquest_binary()).with_name("situations")
    done = subprocess.run([tool, "5000"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[:5000]
    assert "have a visible culprit" in done.stdout
