"""`inquest demo storage`, as a newcomer reads it."""

import re
import shutil
import subprocess

import pytest

from demo.binary import inquest_binary


def check_storage_demo(shown):
    print(shown)
    _, alone, together, _, answer = shown.split("\n== ")
    assert "/volumes/shop.img" in alone and "/volumes/archive.img" not in alone
    assert "/volumes/shop.img" in together and "/volumes/archive.img" in together
    assert "is saturated" in answer and re.search(r"archive +connection", answer)


@pytest.mark.full
def test_a_binary_with_no_checkout_near_it_shows_one_tenant_hurting_the_other(tmp_path):
    command = [shutil.copy(inquest_binary(), tmp_path), "demo", "storage"]
    check_storage_demo(subprocess.check_output(command, cwd=tmp_path, text=True))
