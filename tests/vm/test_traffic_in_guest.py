"""The same binary and the same traffic tests on Debian's kernels, with those that need a whole host."""

import shlex
from pathlib import Path

import pytest

pytestmark = [pytest.mark.long_file, pytest.mark.kernels("6.1", "6.12")]

GUEST_OPTIONS = {"cpus": 1}
ROOT = Path(__file__).resolve().parents[2]


def run_tests(guest, *arguments):
    command = ["/usr/bin/python3", "-m", "pytest", "-q", "--tb=short", "--durations=5", "--in-guest", *arguments]
    status, output, errors = guest.run(f"cd {ROOT} && {shlex.join(command)}", timeout=850)
    assert status == 0 and " passed" in output, output + errors


def test_every_way_of_moving_bytes_is_counted(guest):
    run_tests(guest, "tests/netns/test_traffic.py",
              "tests/netns/test_traffic_paths.py::test_the_whole_host_is_watched_without_a_cgroup",
              "tests/netns/test_traffic_paths.py::test_what_the_queue_drops_of_a_stream_is_not_sent_either",
              "tests/netns/test_agent.py::test_the_next_start_replaces_its_own_filters_and_nobody_elses")


@pytest.mark.full
def test_every_path_to_the_uplink_is_counted(guest):
    guest.check("modprobe tun")
    run_tests(guest, "tests/netns/test_traffic_paths.py")
