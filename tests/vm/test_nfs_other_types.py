"""The NFS probe on kernels that Debian does not have. A real kernel runs, but describes its types differently."""

import pytest

from lab.guest.kernel_types import described_as, read_types
from lab.guest.nfs import NFS_SERIES, record

pytestmark = pytest.mark.kernels(full=NFS_SERIES)

READS = 32
SCRIPT = rf"""
start_agent agent --config /tmp/storage.toml; await_tick agent; mark idle; await_tick agent; mark reading
as 5001 reader.service dd if=/mnt/a/data of=/dev/null iflag=direct bs=64k count={READS} status=none
chmod 666 /mnt/a/data
await_tick agent; mark read
stop_agent agent
"""


@pytest.fixture(scope="module")
def mounted(guest):
    record(guest, "rig", "rig up; rig file data 2; rig mount /mnt/a 3")
    return guest


def places(run, op):
    return [(row["mount"], row["file"]) for row in run.rows("nfs", "--by", "mount,file", "--where", f"op={op}")]


@pytest.mark.parametrize("members, effect, of_read, of_metadata", [
    (["rpc_xprt.id"], None, ("/mnt/a", "/mnt/a/data"), ("/mnt/a", "/mnt/a/data")),
    (["mount.mnt_mountpoint"], "paths begin at the export", (None, "(export)/data"), (None, "(export)/data")),
    (["super_block.s_mounts"], "metadata requests have no mount", ("/mnt/a", "/mnt/a/data"), (None, "(export)/data")),
    ([".d_alias", "tcp_sock.rtt_min", "rpc_clnt.cl_tasks"], "requests in flight are not seen",
     ("/mnt/a", "/mnt/a/data"), (None, None)),
    (["rpc_xprt.backlog", "sock.sk_user_data"], "wait for a slot", ("/mnt/a", "/mnt/a/data"),
     ("/mnt/a", "/mnt/a/data")),
], ids=["id", "mounts", "list-of-mounts", "several", "queues"])
def test_a_moved_field_costs_one_detail_and_the_answer_says_which(mounted, members, effect, of_read, of_metadata):
    types = read_types(mounted)
    for member in members:
        types.hide(member)
    with described_as(mounted, types):
        run = record(mounted, members[0].strip("."), SCRIPT)

    answer = run.answer("nfs", "--by", "uid,program", "--where", "op=read")
    assert [(row["uid"], row["program"], row["ops"]) for row in answer["rows"]] == [(5001, "dd", READS)]
    assert (places(run, "read"), places(run, "setattr")) == ([of_read], [of_metadata])
    assert sum(row["calls"] for row in run.rows("rpc")) > READS
    notes = [note for note in answer["notes"] if "has moved" in note]
    assert len(notes) == (len(members) if effect else 0)
    assert effect is None or any(effect in note for note in notes)


def test_seconds_in_which_reads_may_bypass_rpc_are_a_gap(mounted):
    """Debian builds no LOCALIO. Its mark on a client is the server's namespace, for which the client's own stands."""
    types = read_types(mounted)
    assert "nfs_client.cl_uuid" not in types
    types.replace("nfs_client.cl_ipaddr", "cl_uuid", type_of="sock_common.skc_net", place_of="nfs_client.cl_net")
    with described_as(mounted, types):
        run = record(mounted, "localio", SCRIPT)

    def has_gap(first, last):
        return any("LOCALIO" in gap["reason"] for gap in run.answer("nfs", *run.between(first, last))["gaps"])

    assert (has_gap("idle", "reading"), has_gap("reading", "read")) == (False, True)


def test_a_hung_read_through_an_overlay_that_began_before_the_agent_is_not_the_mounters(mounted):
    run = record(mounted, "overlay", r"""
        mkdir /mnt/merged /tmp/{upper,work}
        mount -t overlay -o lowerdir=/mnt/a,upperdir=/tmp/upper,workdir=/tmp/work overlay /mnt/merged
        rig forget; rig freeze
        as 5001 reader.service dd if=/mnt/merged/data of=/dev/null iflag=direct bs=4k count=1 status=none & stuck=$!
        wait_until sleeps_in reader.service 'nfs_direct\|nfs_file_direct'
        start_agent agent --config /tmp/storage.toml; await_tick agent
        rig thaw; wait $stuck; stop_agent agent""")

    assert [(row["user"], row["ops"]) for row in run.rows("nfs", "--by", "user", "--where", "op=read")] == [
        ("(unattributed)", 1)]
