"""The guest counts instructions, so that the emulator adds nothing to a round trip of a millisecond."""

import pytest

from tests.vm.test_traffic_in_guest import run_tests

GUEST_OPTIONS = {"icount": True}
pytestmark = pytest.mark.kernels("6.12")


def test_the_round_trip_is_netems(guest):
    run_tests(guest, "tests/netns/test_round_trip.py")
