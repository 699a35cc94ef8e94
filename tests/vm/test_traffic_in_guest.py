"""The same binary and the same traffic tests on Debian's kernels, with those that need a whole host."""

import shlex

import pytest

from lab.paths import REPOSITORY

pytestmark = [pytest.mark.long_file, pytest.mark.kernels()]

PATHS, NETWORKS = "tests/netns/test_traffic_paths.py", "tests/netns/test_host_networks.py"


def run_tests(guest, *arguments):
    command = ["/usr/bin/python3", "-m", "pytest", "-q", "--tb=short", "--durations=5", "--in-guest", *arguments]
    status, output, errors = guest.run(f"cd {REPOSITORY} && modprobe tun && {shlex.join(command)}", timeout=850)
    assert status == 0 and " passed" in output, output + errors


@pytest.mark.kernels("5.10", "newest")
def test_every_way_of_moving_bytes_is_counted(guest):
    run_tests(guest, "tests/netns/test_traffic.py",
              f"{PATHS}::test_the_whole_host_is_watched_without_a_cgroup",
              f"{PATHS}::test_what_the_queue_drops_of_a_stream_is_not_sent_either")


@pytest.mark.kernels("newest")
def test_a_change_in_the_middle_of_a_flood_shows_at_once(guest):
    run_tests(guest, "tests/netns/test_repeated_datagrams.py")


# Debian built its 5.10 without Multipath TCP.
@pytest.mark.kernels("newest", full=("6.1", "6.12", "6.18"))
def test_multipath_tcp_has_its_owner(guest):
    run_tests(guest, PATHS, "-k", "multipath")


def test_other_users_of_tc_lose_nothing_and_hide_nothing(guest):
    run_tests(guest, "tests/netns/test_neighbours.py", "-k", "not somebody_removes")


def test_every_path_to_the_uplink_is_counted(guest):
    run_tests(guest, PATHS, "-k", "not multipath")


@pytest.mark.kernels("newest")
def test_encrypted_tunnels_count_once(guest):
    run_tests(guest, NETWORKS, "-k", "encrypted")


@pytest.mark.parametrize("which", ["ipvs or ovs or ipvlan", "cbc or transport or routed or xfrm"])
def test_the_networks_that_need_modules_count_once(guest, which):
    run_tests(guest, NETWORKS, "-k", which)


def test_the_other_networks_count_once(guest):
    run_tests(guest, NETWORKS, "-m", "not guest_only")
