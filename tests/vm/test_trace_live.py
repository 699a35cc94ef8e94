"""`inquest trace` on two CPUs and the host's own clock, with all of the host's noise."""

import pytest

from lab.guest.trace_rig import LOCAL_FILE, NFS_FILE, WORKLOAD, TraceRig

pytestmark = pytest.mark.kernels()
GUEST_OPTIONS = {"cpus": 2}
both_file_systems = pytest.mark.parametrize("subsystems, file, reads", [
    ("ext4", LOCAL_FILE, 20_000), ("nfs,sunrpc", NFS_FILE, 1500)], ids=["ext4", "nfs"])


@pytest.fixture(scope="module")
def rig(guest):
    return TraceRig(guest)


@both_file_systems
def test_a_calm_run_flags_fewer_than_one_call_in_ten_thousand(rig, subsystems, file, reads):
    trace = rig.trace(f"{subsystems} -- {WORKLOAD} read {file} {reads}")
    print(f"{trace.summary['anomaly_count']} of {trace.all_calls()} calls flagged")

    assert trace.calls("ext4_file_read_iter") + trace.calls("nfs_readpage_done") == reads
    assert (trace.summary["lost_events"], trace.summary["missed_exits"]) == (0, 0)
    assert trace.summary["anomaly_count"] * 10_000 < trace.all_calls()


@both_file_systems
def test_injected_delays_are_flagged_through_the_noise(rig, subsystems, file, reads):
    rig.slow_part(100)
    trace = rig.trace(f"{subsystems} -- {WORKLOAD} read {file} {min(reads, 1000)} 40")
    right = [one for one in trace.summary["anomalies"] if one["state"] == "waited" and one["duration_ns"] >= 95e6
             and one["function"] in ("ext4_file_read_iter", "ext4_dio_read_iter", "nfs_file_direct_read",
                                     "nfs_direct_wait")]
    print(f"{len(right)} of 40 delays flagged")

    assert len(right) >= 38
