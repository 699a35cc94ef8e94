"""The rig itself: a wrong status or a lost output here would hide failures in every other file."""

import pytest

pytestmark = pytest.mark.kernels()


def test_a_command_gives_its_status_and_both_outputs(guest):
    assert guest.run("uname -r; echo trouble >&2; exit 7") == (7, guest.kernel.release + "\n", "trouble\n")


def test_only_the_work_directory_reaches_the_host(guest):
    guest.check("echo hello > $WORK/note")
    assert (guest.work / "note").read_text() == "hello\n"
    assert "Read-only" in guest.run("touch lab/stray").stderr
    assert "Read-only" in guest.run("touch /usr/stray").stderr


def test_a_command_that_overruns_is_ended_and_the_guest_goes_on(guest):
    with pytest.raises(TimeoutError):
        guest.run("sleep 1000", timeout=2)
    guest.check("while pgrep -x sleep -r S; do :; done", timeout=60)


def test_the_kernel_loads_modules_on_demand(guest):
    assert "veth" in guest.check("ip netns add far; ip link add near type veth peer far0 netns far; lsmod")
