"""The state of a connection under injected faults. The guest counts instructions, so the host's load does not show."""

import itertools
import statistics

import pytest

from lab.guest.nfs import NFS_SERIES, SERVER, record
from lab.guest.qemu import Guest

RIGS = [pytest.param(pair, id="-".join(pair), marks=() if pair == ("6.12", "4.2") else pytest.mark.full)
        for pair in itertools.product(NFS_SERIES, ["3", "4.2"])]

SCRIPT = r"""
# Every packet is costly to emulate, so frames are large except where some are to be lost.
rig up wire; rig mtu 4500; rig file disk 8; rig file bulk 2; rig network 5; rig mount /mnt/a $version
start_agent agent --config /tmp/storage.toml; start_agent passive --config /tmp/passive.toml

# The figures of the last two seconds are compared with knfsd's.
phase() {
    mark $1; sleep 7; next_second
    trace_on svc_stats_latency; mark $1.settled; sleep 2; mark $1.end; trace_off $1
}
busy() { rig forget; start_load "$@"; }

busy /mnt/a/disk --rate_iops=20
phase calm
rig network 50; phase far
rig network 5; phase near_again
rig disk 30; phase slow_disk
rig disk 0; phase quick_again
end_load

rig mtu 1500; busy /mnt/a/disk --rate_iops=80; rig network 5 loss 2%; phase lossy; rig network 5; end_load
rig mtu 4500

busy /mnt/a/disk --rate_iops=20; sleep 6
rig forget; rig freeze; phase frozen
ip -netns nfs-server address flush dev to-client; phase cut_off
ip -netns nfs-server address add 10.9.2.1/16 dev to-client; rig thaw; end_load; sleep 5

rig network 5 rate 10mbit
for operation in read write; do
    busy /mnt/a/bulk --bs=256k --rw=$operation --iodepth=4; phase saturated_$operation; end_load
done
busy /mnt/a/bulk --bs=256k --rw=read; phase one_transfer_at_a_time; end_load
rig network 5; umount /mnt/a; wait_until nothing_is_mounted

rig network 20; rig lock_managers; rig mount /mnt/a 3 lock; flock /mnt/a/disk true; sleep 2; next_second
mark locking; for _ in {1..10}; do flock /mnt/a/disk true; done; mark locked; sleep 2
rig network 5; umount /mnt/a; wait_until nothing_is_mounted

# From v4.1 on, the session's slots count, and not the transport's.
echo 2 >/proc/sys/sunrpc/tcp_max_slot_table_entries; echo 2 >/sys/module/nfs/parameters/max_session_slots
rig mount /mnt/a $version_with_few_slots
busy /mnt/a/disk --iodepth=16; phase few_slots
rig stop; phase stopped
rig start; end_load; await_tick agent; mark restarted
stop_agent agent; stop_agent passive
"""

STATES = {
    "calm": "ok",
    "far": "network-delay",
    "near_again": "ok",
    "slow_disk": "server-slow",
    "quick_again": "ok",
    "lossy": "network-loss",
    "frozen": "server-slow",
    "cut_off": "unreachable",
    "saturated_read": "network-saturated",
    "saturated_write": "network-saturated",
    "one_transfer_at_a_time": "network-saturated",
    "few_slots": "client-queue",
    "stopped": "unreachable",
}


@pytest.fixture(scope="module", params=RIGS)
def run(request):
    """Each boots anew, because the script leaves its server running and its slots few."""
    series, version = request.param
    # From 6.14 on, knfsd adds slots to a busy session, and the client takes them whatever its own limit is.
    limited = version if series in ("6.1", "6.12") else "3"
    with Guest(series, icount=True) as guest:
        yield record(guest, f"states-{version}", f"version={version} version_with_few_slots={limited}\n{SCRIPT}")


def calls(run, first, last, *options, store="agent"):
    return run.rows("rpc", "--by", "server", "--where", "program=nfs", *run.within(first, last), *options, store=store)


@pytest.mark.parametrize("phase", STATES)
def test_each_fault_gets_its_state_within_ten_seconds(run, phase):
    (row,) = calls(run, f"{phase}.settled", f"{phase}.end")
    assert (row["server"], row["state"]) == (SERVER, STATES[phase]), row


@pytest.mark.parametrize("phase, path_ms", [("calm", 5), ("far", 50), ("near_again", 5), ("slow_disk", 5),
                                            ("quick_again", 5)])
@pytest.mark.parametrize("command", ["rpc", "nfs"])
def test_the_figures_follow_a_change_on_a_live_connection(run, command, phase, path_ms):
    (row,) = run.rows(command, "--by", "server", *run.within(f"{phase}.settled", f"{phase}.end"))
    server_ms = statistics.mean(run.traced_ms(phase, "svc_stats_latency", "execute-us"))
    bound = max(0.05, 0.1 * (path_ms + server_ms))
    assert [row["queue_ms"], row["network_ms"], row["server_ms"]] == pytest.approx([0, path_ms, server_ms], abs=bound)


@pytest.mark.parametrize("store", ["agent", "passive"])
@pytest.mark.parametrize("phase", ["far", "saturated_read", "saturated_write", "one_transfer_at_a_time"])
def test_a_slow_or_saturated_network_is_never_called_a_slow_server(run, phase, store):
    seconds = calls(run, phase, f"{phase}.end", "--every", "1s", store=store)
    assert len(seconds) >= 8 and "server-slow" not in {second["state"] for second in seconds}


@pytest.mark.parametrize("store", ["agent", "passive"])
def test_a_slow_server_is_never_called_a_slow_network(run, store):
    seconds = calls(run, "slow_disk", "slow_disk.end", "--every", "1s", store=store)
    assert len(seconds) >= 8 and not any(second["state"].startswith("network") for second in seconds)


def test_without_probes_a_path_that_slowed_is_uncertain_and_says_why(run):
    (row,) = calls(run, "far.settled", "far.end", store="passive")
    assert (row["state"], row["method"]) == ("uncertain", "passive") and "path" in row["reason"]
    assert calls(run, "far.settled", "far.end")[0]["method"] == "probe"


def test_a_calm_connection_needs_no_probe(run):
    assert calls(run, "calm", "calm.end")[0]["method"] == "passive"


def test_the_lock_manager_is_split_like_nfs(run):
    (row,) = run.rows("rpc", "--where", "program=lockd", *run.around("locking", "locked"))
    assert (row["server"], row["calls"], row["state"]) == (SERVER, 2 * 10, "network-delay")
    assert [row["queue_ms"], row["network_ms"], row["server_ms"]] == pytest.approx([0, 20, 0], abs=2)


def test_probes_are_left_out_of_the_counts(run):
    with_probes, without = (calls(run, "begin", "stopped.end", store=store)[0] for store in ("agent", "passive"))
    assert with_probes["method"] == "probe" and with_probes["calls"] == without["calls"]


def test_retransmissions_and_stalls_are_counted(run):
    assert calls(run, "lossy", "lossy.end")[0]["tcp_retransmits"] > 0
    assert [calls(run, "calm", "calm.end")[0][count] for count in ("retransmits", "reconnects")] == [0, 0]
    assert calls(run, "stopped", "restarted")[0]["reconnects"] >= 1
    assert calls(run, "few_slots.settled", "few_slots.end")[0]["slot_stalls"] >= 8


@pytest.mark.parametrize("phase", ["calm", "far", "slow_disk", "few_slots", "stopped"])
def test_why_gives_the_verdict_for_a_file(run, phase):
    answer = run.answer("why", "/mnt/a/disk", *run.within(phase, f"{phase}.end"))
    assert answer["summary"]["state"] == STATES[phase] and SERVER in answer["summary"]["verdict"]
    assert [(row["tenant"], row["shares"]) for row in answer["rows"]][0] == ("root", "connection")
