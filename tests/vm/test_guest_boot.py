"""A boot that uses too much CPU time counts as hung."""

import pytest

from demo.guest import qemu
from lab.guest.qemu import Guest


@pytest.mark.full
def test_a_guest_that_hangs_in_its_boot_is_started_again(monkeypatch):
    monkeypatch.setattr(qemu, "BOOT_CPU_LIMITS_S", (0, 600))
    with Guest("6.1", cpus=2) as guest:
        assert guest.check("nproc") == "2\n"
