"""Jobs that each read for a moment over one connection, so that ticks fall at every point of their calls."""

import pytest

from lab.guest.nfs import record

pytestmark = pytest.mark.kernels(full=["6.12"])

JOBS, MIB = 600, 1 << 20
SCRIPT = rf"""
rig up; rig mount /mnt/a 3; rig file data 1
start_agent agent
wait_until agent_says agent 'watching NFS'
for first in 6000 6001; do
    for uid in $(seq $first 2 {6000 + JOBS - 1}); do
        as $uid jobs /busybox dd if=/mnt/a/data of=/dev/null bs=1M count=1 iflag=direct status=none
    done & loops="${{loops-}} $!"
done
wait $loops; await_tick agent
stop_agent agent
"""


def test_each_job_has_the_bytes_of_its_own_reads_and_their_headers(guest):
    rows = record(guest, "short", SCRIPT).rows("who", "--by", "uid", "--where", "port=2049", "--limit", "0")
    received = {row["uid"]: row["received_bytes"] for row in rows if (row["uid"] or 0) >= 6000}
    assert len(received) == JOBS
    assert {uid: size for uid, size in received.items() if not MIB < size < 1.1 * MIB} == {}
