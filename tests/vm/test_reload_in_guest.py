"""Reloads on Debian's kernels: NFS requests against mountstats, and packets where tc has no links."""

import pytest

from lab.guest.nfs import NFS_SERIES, record

GUEST_OPTIONS = {"cpus": 1}
pytestmark = pytest.mark.kernels("6.1", full=NFS_SERIES)

SCRIPT = r"""
rig up; rig file data 2; rig mount /mnt/v3 3; rig disk 2; rig forget
configure() { printf '[capture]\ntraffic = false\n%b\n' "$1" >/tmp/reload.toml; }
reload() {
    configure "$1"
    : >$OUT/agent.log
    kill -HUP "$(</tmp/agent.pid)"
    wait_until agent_says agent "$2"
}
configure '[nfs]\nslow = "1h"'
start_agent agent --config /tmp/reload.toml
await_tick agent; await_tick agent; mark counts; cat /proc/self/mountstats >$OUT/before
start_load /mnt/v3/data --iodepth=4
reload '[nfs]\nslow = "2h"\n[rpc]\nslow = "1ms"\nprobe = false' reloaded
reload '[[switch]]\nname = "a"\naddress = "127.0.0.1:9"\ncommunity_file = "absent"' keeping
await_tick agent; mark lowered
reload '[nfs]\nslow = "1us"' reloaded
await_tick agent
end_load
await_tick agent; cat /proc/self/mountstats >$OUT/after; mark counted
stop_agent agent
"""


def test_no_nfs_request_is_lost_or_doubled_and_the_new_settings_apply(guest):
    run = record(guest, "reload", SCRIPT)
    ops, _ = run.ops_and_errors("/mnt/v3", "before", "after")
    reads = run.answer("nfs", "--by", "op", "--where", "op=read", *run.between("counts", "counted"))
    assert [row["ops"] for row in reads["rows"]] == [ops["read"]]
    # The emulated CPU may fall behind.
    assert [gap for gap in reads["gaps"] if "held up" not in gap["reason"]] == []
    assert run.rows("nfs", "--slow", "1us", *run.between("counts", "lowered")) == []
    assert run.rows("nfs", "--slow", "1us", *run.between("lowered", "counted")) != []


@pytest.mark.full
def test_no_packet_is_lost_or_doubled_while_the_probes_change(guest):
    test = "tests/netns/test_reload.py::test_no_packet_is_lost_or_doubled_and_sockets_keep_their_owners"
    assert "1 passed" in guest.check(f"/usr/bin/python3 -m pytest -q --tb=short --in-guest {test}", timeout=850)
