"""NFS figures against mountstats, fio and ftrace. One agent watches all the workloads, each on files of its own."""

import csv
import io
import json
import math
import re

import pytest

from lab.guest.nfs import NFS_SERIES, SERVER, SERVER_IPV6, record

GUEST_OPTIONS = {"cpus": 2}
pytestmark = pytest.mark.kernels("newest", full=NFS_SERIES)

MOUNTS = ["v3", "v40", "v41", "v42"]
MIB = 1 << 20
ALICE = 5001

SCRIPT = r"""
printf 'alice:x:5001:5001::/:\nbob:x:5002:5002::/:\n' >>/etc/passwd
start_agent agent
await_tick agent; mark without_nfs
rig up
modprobe -a nfsv3 nfsv4
wait_until agent_says agent 'watching NFS'
rig mount /mnt/v3 3; rig mount /mnt/v40 4.0 proto=tcp6; rig mount /mnt/v41 4.1 nconnect=4; rig mount /mnt/v42 4.2
rig file {v3,v40,v41,v42,timed,cached,mapped,ring,shared,both,again,hung,confined,image,boxed,queued,contended} 2
mkdir /mnt/later; mount --bind /mnt/v42 /mnt/later

await_tick agent; mark counts; cat /proc/self/mountstats >$OUT/before
without_preemption "${FIO[@]}" --rw=randrw --iodepth=4 --io_size=1m --directory=/mnt \
    $(for mount in v3 v40 v41 v42; do echo --name=$mount --filename=$mount/$mount; done) >$OUT/mounts.json
for mount in v3 v40 v41 v42; do
    (cd /mnt/$mount; mkdir $mount.d; : >$mount.d/a; mv $mount.d/{a,b}; chmod 600 $mount.d/b; ls $mount.d
     [[ ! -e missing ]]; stat -f .; rm -r $mount.d) >/dev/null
done
await_tick agent; cat /proc/self/mountstats >$OUT/after; mark counted

rig network 4; rig disk 10; rig forget; cat /proc/self/mountstats >$OUT/untimed; trace_on rpc_stats_latency
load timed /mnt/v3/timed --iodepth=2 --io_size=800k --norandommap
trace_off timed; cat /proc/self/mountstats >$OUT/timed; rig network 0; rig disk 0

# The writers keep their files open and flush nothing, so a kworker has to.
echo 0 >/proc/sys/vm/dirty_writeback_centisecs
cat >/tmp/writer.py <<'END'
import mmap, os, sys, time
fd = os.open(sys.argv[1], os.O_RDWR | os.O_CREAT)
if sys.argv[2] == "map":
    pages = mmap.mmap(fd, 0)
    pages.write(b"m" * len(pages))
else:
    os.lseek(fd, int(sys.argv[3]) << 20 if sys.argv[3:] else 0, os.SEEK_SET)
    for _ in range(int(sys.argv[2]) * 16):
        os.write(fd, b"w" * 65536)
open(f"/tmp/written.{os.getpid()}", "w").close()
while not os.path.exists("/tmp/flushed"):
    time.sleep(0.5)
END
as 5001 slurmstepd.scope/job_7 python3 -S /tmp/writer.py /mnt/v42/alice 6 & writers=$!
as 5002 'machine.slice/machine-qemu\x2d1\x2dacme\x2ddb.scope' python3 -S /tmp/writer.py /mnt/v42/bob 3 & writers+=" $!"
as 5002 mapper.service python3 -S /tmp/writer.py /mnt/v3/mapped map & writers+=" $!"
as 5001 left.service python3 -S /tmp/writer.py /mnt/v41/both 1 0 & writers+=" $!"
as 5002 right.service python3 -S /tmp/writer.py /mnt/v41/both 2 1 & writers+=" $!"
all_written() { set -- /tmp/written.*; (($# == 5)); }
wait_until all_written
trace_on rpc_task_begin; sync; trace_off flush
: >/tmp/flushed; wait $writers; cat /proc/self/mountstats >$OUT/flushed

as 5001 reader.service cat /mnt/v42/cached >/dev/null
as 5002 reader.service cat /mnt/v42/cached >/dev/null
as 5002 ring.service fio --name=ring --filename=/mnt/v41/ring --thread --ioengine=io_uring --iodepth=4 --force_async=1 \
    --direct=1 --bs=64k --rw=write >/dev/null
exec 7<>/mnt/v3/shared
as 5001 heir.service dd if=/dev/zero bs=64k count=4 status=none >&7
exec 7>&-

mkdir -p /mnt/v3/home/deep; echo x >/mnt/v3/home/deep/note
unshare -m bash -ec 'mkdir -p /data; mount --bind /mnt/v3/home /data; umount /mnt/v3
    dd if=/data/deep/note iflag=direct bs=4k status=none; chmod 644 /data/deep/note' >/dev/null
mkdir /mnt/merged /tmp/{upper,work}
mount -t overlay -o lowerdir=/mnt/v3,upperdir=/tmp/upper,workdir=/tmp/work overlay /mnt/merged
as 5001 overlay.service cat /mnt/merged/image >/dev/null
unshare -m bash -ec 'umount /mnt/v3; setpriv --reuid 5002 cat /mnt/merged/boxed' >/dev/null
umount /mnt/merged
printf 1 >/mnt/v3/$'odd\xff\n"name,'
exec 7>/mnt/v3/old_name; printf 12 >&7; sync /mnt/v3/old_name; mv /mnt/v3/{old,new}_name; printf 345 >&7; exec 7>&-

for round in 1 2; do
    rig mount /mnt/auto 3 nosharecache; dd if=/mnt/auto/again of=/dev/null iflag=direct bs=64k status=none
    umount /mnt/auto
done
# Without mount.nfs the kernel itself asks rpcbind and mountd, here over UDP.
mount -i -t nfs -o vers=3,nolock,addr=10.9.2.1,mountproto=udp 10.9.2.1:/srv/export /mnt/auto

mkdir -p /sys/fs/cgroup/inside; start_agent confined --cgroup /sys/fs/cgroup/inside
as 5001 inside/job dd if=/dev/zero of=/mnt/v3/confined conv=notrunc bs=64k count=2 status=none
as 5002 outside dd if=/mnt/v3/confined of=/dev/null iflag=direct bs=64k status=none
stop_agent confined

rig forget; rig freeze; mark frozen
as 5001 stuck.service dd if=/mnt/v3/hung of=/dev/null iflag=direct bs=4k count=1 status=none & stuck=$!
wait_until sleeps_in stuck.service 'nfs_direct\|nfs_file_direct'
mark hanging; hanging=$((EPOCHSECONDS + 1)); sleep 5
"$INQUEST" top --view storage --by uid --config /tmp/storage.toml --count 3 >$OUT/top.txt
"$INQUEST" nfs --live --by uid,file --where op=read --json >$OUT/live.json & live=$!
wait_until test -s $OUT/live.json; kill $live; wait $live
start_agent late --config /tmp/storage.toml --cgroup /sys/fs/cgroup; await_tick late
await_tick agent; mark still_hanging
"$INQUEST" nfs --data $OUT/agent --since $hanging --by user,file --where op=read --json >$OUT/while_hanging.json
rig thaw; wait $stuck; mark thawed
stop_agent late

# Most of these reads wait for a slot: the first transport has 4, and a session at most 64.
echo 4 >/proc/sys/sunrpc/tcp_max_slot_table_entries; rig mount /mnt/few 3 proto=tcp6
has_submitted_all() { grep -qs 'read_events\|io_getevents' /proc/$1/task/*/stack; }
rig forget; rig freeze; await_tick agent; mark queueing; loads=
for mount in few v41; do
    start_load /mnt/$mount/queued --iodepth=90; wait_until has_submitted_all $workload; loads+=" $workload"
done
await_tick agent; mark queued; rig thaw
for workload in $loads; do end_load; done

"${FIO[@]}" --rw=randrw --iodepth=4 --io_size=512k --directory=/mnt --group_reporting \
    $(for mount in v3 v40 v41 v42; do echo --name=$mount --filename=$mount/contended; done) >$OUT/contended.json
stop_agent agent
"""


@pytest.fixture(scope="module")
def run(guest):
    return record(guest, "nfs", SCRIPT)


def one(rows):
    assert len(rows) == 1, rows
    return rows[0]


def transfer(run, file, op, by="user,program,job", *options, store="agent"):
    return run.rows("nfs", "--by", by, "--where", f"file={file}", "--where", f"op={op}", *options, store=store)


def mapped_bytes(run):
    """What mountstats says went to the server. A page that is flushed while its writer is in the fault goes twice."""
    before, after = (int(re.search(r"(?s)mounted on /mnt/v3 .*?\bbytes:\s+(?:\d+ ){5}(\d+)", run.text(name))[1])
                     for name in ("timed", "flushed"))
    assert after - before >= 2 * MIB
    return after - before


def test_without_nfs_in_the_kernel_the_answer_says_why_it_is_empty(run):
    answer = run.answer("nfs", *run.between("begin", "without_nfs"))
    assert answer["rows"] == []
    assert any("no NFS client" in gap["reason"] for gap in answer["gaps"])
    assert not any("NFS" in gap["reason"] for gap in run.answer("who", *run.between("begin", "without_nfs"))["gaps"])
    assert run.rows("hosts", *run.between("begin", "without_nfs"))


@pytest.mark.parametrize("mount", MOUNTS)
def test_every_operation_and_error_is_counted_as_mountstats_counts_it(run, mount):
    ops, errors = run.ops_and_errors(f"/mnt/{mount}", "before", "after")
    rows = run.rows("nfs", "--by", "op", "--where", f"mount=/mnt/{mount}", *run.between("counts", "counted"))
    assert {"read", "write", "rename", "setattr", "readdir", "remove", "statfs"} <= set(ops) and errors
    assert {row["op"]: row["ops"] for row in rows if row["ops"]} == ops
    assert {row["op"]: row["errors"] for row in rows if row["errors"]} == errors


@pytest.mark.parametrize("mount", MOUNTS)
@pytest.mark.parametrize("op", ["read", "write"])
def test_the_bytes_and_requests_of_a_file_are_those_of_fio(run, mount, op):
    row = one(transfer(run, f"/mnt/{mount}/{mount}", op, "program,server"))
    truth = run.fio("mounts", op, job=MOUNTS.index(mount))
    assert (row["program"], row["server"]) == ("fio", SERVER_IPV6 if mount == "v40" else SERVER)
    assert (row["bytes"], row["ops"]) == (truth["io_bytes"], truth["total_ios"])


def test_tasks_that_preempt_each_other_are_counted_exactly_but_for_the_skips_that_the_answer_names(run):
    answer = run.answer("nfs", "--by", "op", "--where", "file=*/contended")
    counted = sum(row["ops"] for row in answer["rows"] if row["op"] in ("read", "write"))
    skipped = sum(int(note.split()[0]) for note in answer["notes"] if "the kernel skipped the probe" in note)
    truth = sum(run.fio("contended", op)["total_ios"] for op in ("read", "write"))
    assert truth >= 4 * 128 and abs(counted - truth) <= skipped


def test_each_connection_of_nconnect_has_a_row(run):
    rows = run.rows("rpc", "--where", "program=nfs", *run.between("counts", "counted"))
    assert len([row for row in rows if row["calls"] > 30]) == 3 + 4


def test_the_mean_is_that_of_mountstats_and_percentiles_are_those_of_the_trace(run):
    row = one(transfer(run, "/mnt/v3/timed", "read"))
    before, after = (run.mountstats(name)["/mnt/v3"]["READ"] for name in ("untimed", "timed"))
    assert row["mean_ms"] == pytest.approx((after.total_ms - before.total_ms) / (after.ops - before.ops), rel=0.05)
    exact = sorted(run.traced_ms("timed", "rpc_stats_latency", "execute", having="nfsv3 READ "))
    assert len(exact) == row["ops"] == 200
    for column, quantile in (("p50_ms", 0.5), ("p99_ms", 0.99)):
        assert row[column] == pytest.approx(exact[math.ceil(quantile * len(exact)) - 1], rel=0.1)


def test_a_series_adds_up_to_the_whole(run):
    steps = transfer(run, "/mnt/v3/timed", "read", "file", "--every", "1s")
    assert len(steps) > 1 and sum(step["ops"] for step in steps) == 200


def test_pages_flushed_by_a_kworker_belong_to_their_writers(run):
    assert "kworker" in run.text("flush.trace")
    found = [one(transfer(run, file, "write", "tenant,user,program,job"))
             for file in ("/mnt/v42/alice", "/mnt/v42/bob", "/mnt/v3/mapped")]
    assert [(row["tenant"], row["user"], row["program"], row["job"], row["bytes"]) for row in found] == [
        ("alice", "alice", "writer.py", "slurm:7", 6 * MIB),
        ("vm:acme-db", "bob", "writer.py", "vm:acme-db", 3 * MIB),
        ("bob", "bob", "writer.py", "unit:mapper.service", mapped_bytes(run)),
    ]


def test_two_writers_of_one_file_each_get_their_own_bytes(run):
    assert [(row["user"], row["job"], row["bytes"]) for row in
            sorted(transfer(run, "/mnt/v41/both", "write"), key=lambda row: row["user"])] == [
        ("alice", "unit:left.service", MIB), ("bob", "unit:right.service", 2 * MIB)]


def test_a_commit_in_the_background_belongs_to_the_writer(run):
    assert one(transfer(run, "/mnt/v42/alice", "commit"))["job"] == "slurm:7"


def test_a_file_closed_by_the_exit_of_its_process_keeps_its_path(run):
    assert one(transfer(run, "/mnt/v42/alice", "close"))["program"] == "writer.py"


def test_tenant_rules_apply_to_history(run, tmp_path):
    (tmp_path / "rules.toml").write_text('[[tenant]]\nname = "acme"\nmatch = { job = "vm:acme-*" }\n'
                                         '[[tenant]]\nname = "maps"\nmatch = { path = "/mnt/*/mapped" }\n')
    rows = run.rows("nfs", "--config", str(tmp_path / "rules.toml"), "--by", "tenant", "--where", "op=write")
    written = {row["tenant"]: row["bytes"] for row in rows}
    assert (written["acme"], written["maps"]) == (3 * MIB, mapped_bytes(run))


def test_readahead_belongs_to_the_reader_and_a_cached_read_adds_nothing(run):
    row = one(transfer(run, "/mnt/v42/cached", "read"))
    assert (row["user"], row["program"], row["bytes"]) == ("alice", "cat", 2 * MIB)


def test_io_uring_workers_count_as_their_process(run):
    row = one(transfer(run, "/mnt/v41/ring", "write"))
    assert (row["user"], row["program"], row["job"], row["bytes"]) == ("bob", "fio", "unit:ring.service", 2 * MIB)


def test_an_inherited_descriptor_is_charged_to_the_writer_and_not_to_the_opener(run):
    row = one(transfer(run, "/mnt/v3/shared", "write"))
    assert (row["user"], row["program"], row["bytes"]) == ("alice", "dd", 4 * 65536)


def test_a_path_is_the_one_in_its_users_own_namespace(run):
    rows = run.rows("nfs", "--by", "mount,op", "--where", "file=/data/deep/note")
    assert {("/data", "read"), ("/data", "setattr")} <= {(row["mount"], row["op"]) for row in rows}


def test_a_read_through_an_overlay_is_its_users_and_has_the_path_below(run):
    row = one(transfer(run, "*/image", "read", "user,program,mount,file"))
    assert (row["user"], row["program"], row["bytes"]) == ("alice", "cat", 2 * MIB)
    assert (row["mount"], row["file"]) == ("/mnt/v3", "/mnt/v3/image")
    assert {row["user"] for row in run.rows("nfs", "--by", "user", "--where", "file=*/image")} == {"alice"}


def test_in_a_container_that_sees_only_the_overlay_the_path_is_that_in_the_export(run):
    row = one(transfer(run, "*/boxed", "read", "user,file"))
    assert (row["user"], row["file"], row["bytes"]) == ("bob", "(export)/boxed", 2 * MIB)


def test_a_path_is_the_one_at_the_time_of_the_request(run):
    assert one(transfer(run, "/mnt/v3/old_name", "write", "file"))["bytes"] == 2
    assert one(transfer(run, "/mnt/v3/new_name", "write", "file"))["ops"] == 1


def test_a_hostile_name_is_escaped_in_every_output(run):
    shown = '/mnt/v3/odd\\xff\\x0a"name,'
    options = ["--by", "file", "--where", "file=/mnt/v3/odd*"]
    assert one(run.rows("nfs", *options))["file"] == shown
    assert one(list(csv.DictReader(io.StringIO(run.output("nfs", *options, "--csv")))))["file"] == shown
    assert shown in run.output("nfs", *options)


def test_history_goes_on_when_a_mount_comes_again(run):
    row = one(transfer(run, "/mnt/auto/again", "read"))
    assert (row["bytes"], row["ops"]) == (4 * MIB, 2 * (32 + 1))  # The last read finds the end.


def test_other_rpc_programs_are_counted_over_udp_and_tcp(run):
    # A call that is still in flight when a second ends has a row too.
    rows = [row for row in run.rows("rpc", "--where", f"server={SERVER}", "--where", "program!=nfs*") if row["calls"]]
    assert {("mount", "udp"), ("rpcbind", "tcp")} <= {(row["program"], row["connection"][:3]) for row in rows}
    assert [row for row in rows if not row["network_ms"] + row["server_ms"] > 0] == []


def test_an_agent_confined_to_a_cgroup_sees_only_that(run):
    rows = run.rows("nfs", "--by", "user", store="confined")
    assert [(row["user"], row["bytes"]) for row in rows] == [("alice", 2 * 65536)]


def test_a_hung_request_shows_while_it_hangs(run):
    row = one(json.loads(run.text("while_hanging.json"))["rows"])
    assert (row["user"], row["file"], row["ops"], row["mean_ms"]) == ("alice", "/mnt/v3/hung", 0, None)
    assert row["in_flight"] > 0 and row["oldest_ms"] > 5000
    seconds = transfer(run, "/mnt/v3/hung", "read", "file", "--every", "1s", *run.within("hanging", "still_hanging"))
    ages_ms = [second["oldest_ms"] for second in seconds if second["oldest_ms"]]
    assert len(ages_ms) >= 3 and ages_ms == sorted(ages_ms)


@pytest.mark.parametrize("mount", ["few", "v41"])
def test_requests_that_wait_for_a_slot_are_in_flight_too(run, mount):
    seconds = transfer(run, f"/mnt/{mount}/queued", "read", "program", "--every", "1s",
                       *run.between("queueing", "queued"))
    assert {second["program"] for second in seconds} == {"fio"}
    assert max(second["in_flight"] for second in seconds) == 90


def test_live_and_top_need_no_agent(run):
    row = json.loads(run.text("live.json").splitlines()[0])["rows"][0]
    assert row["uid"] == ALICE and row["file"].endswith("/hung") and row["oldest_ms"] > 5000
    assert all(word in run.text("top.txt").lower() for word in (str(ALICE), "queue", "network", "server", "oldest"))


def test_a_request_older_than_the_agent_has_its_true_age(run):
    """That agent was given the root cgroup, as a DaemonSet's is, which must hide nothing."""
    assert one(transfer(run, "*/hung", "read", "user", *run.between("hanging", "still_hanging"),
                        store="late"))["oldest_ms"] > 5000
    row = one(transfer(run, "*/hung", "read", "user", store="late"))
    assert (row["user"], row["ops"]) == ("alice", 1)
    least_s, most_s = run.time("still_hanging") - run.time("hanging"), run.time("thawed") - run.time("frozen")
    assert least_s < row["mean_ms"] / 1000 < most_s


def test_single_slow_requests_come_with_owner_and_file(run):
    row = one(run.rows("nfs", "--slow", "5s", *run.around("hanging", "thawed")))
    assert (row["user"], row["program"], row["file"], row["op"], row["bytes"]) == ("alice", "dd", "/mnt/v3/hung",
                                                                                   "read", 4096)
    assert row["latency_ms"] == pytest.approx(one(transfer(run, "/mnt/v3/hung", "read"))["mean_ms"])
