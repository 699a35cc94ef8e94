"""`inquest demo storage`, as a newcomer reads it."""

import re
import subprocess

import pytest

from demo.guest.qemu import binary_under_test


@pytest.mark.full
def test_the_demo_shows_one_tenant_hurting_the_other():
    command = [binary_under_test(), "demo", "storage"]
    shown = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    print(shown)
    _, alone, together, _, answer = shown.split("\n== ")
    assert "/volumes/shop.img" in alone and "/volumes/archive.img" not in alone
    assert "/volumes/shop.img" in together and "/volumes/archive.img" in together
    assert "is saturated" in answer and re.search(r"archive +connection", answer)
