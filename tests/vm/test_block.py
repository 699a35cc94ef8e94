"""Block devices. The truth is /proc/diskstats, and each user's fio."""

import pytest

from lab.guest.disks import record
from lab.guest.nfs import NFS_SERIES

GUEST_OPTIONS = {"icount": True}
pytestmark = pytest.mark.kernels("6.1", full=NFS_SERIES)

# name: the device as its user opens it, its name in /proc/diskstats, the disk below it, and fio's options.
LOADS = {
    "plain": ("/dev/plain", "plain", "/dev/plain", "--ioengine=psync"),
    "uring": ("/dev/ring", "ring", "/dev/ring", "--ioengine=io_uring --iodepth=4 --rw=randrw"),
    "merged": ("/dev/merge", "merge", "/dev/merge", "--rw=write --iodepth=16 --iodepth_batch=16"),
    "deep": ("/dev/vg/deep", "dm-0", "/dev/narrow", "--iodepth=4 --ioengine=psync --numjobs=6 --group_reporting"),
    "delayed": ("/dev/vg/delayed", "dm-1", "/dev/quick", "--rw=randrw"),
    "paths": ("/dev/vg/paths", "dm-2", "/dev/path", "--iodepth=2"),
    "mirror": ("/dev/md0", "md0", "/dev/md0", "--rw=randwrite"),
    "crypt": ("/dev/vg/crypt", "dm-6", "/dev/secret", "--rw=randwrite --ioengine=psync --numjobs=6 --group_reporting"),
    "stripe": ("/dev/vg/stripe", "dm-7", "/dev/odd+/dev/one", "--bs=256k"),
    "part": ("/dev/parted1", "parted1", "/dev/parted", "--rw=randrw"),
}
UIDS = {name: 3000 + number for number, name in enumerate(LOADS)}

SCRIPT = r"""
modprobe -a raid1 dm-round-robin dm-crypt
for name in plain ring merge path left right parted; do null_disk $name 2 64; done
null_disk narrow 10 2; null_disk quick 0 64; null_disk instant 0 64 irqmode=0
null_disk store 1 64 memory_backed=1
echo mq-deadline >/sys/block/merge/queue/scheduler
volume deep "linear /dev/narrow 0"; volume delayed "$(delayed /dev/quick 0 20)"
volume paths "multipath 0 0 1 1 round-robin 0 1 1 /dev/path 1"
volume home "linear /dev/store 0"; volume broken "linear /dev/quick 131072"; volume frozen "linear /dev/quick 262144"
null_disk secret 10 2; null_disk one 10 1; null_disk odd 10 1
volume crypt "crypt cipher_null-ecb - 0 /dev/secret 0"; volume stripe "striped 2 64 /dev/one 0 /dev/odd 0"
MDADM_NO_UDEV=1 mdadm --quiet --build /dev/md0 --level 1 -n 2 --assume-clean /dev/left /dev/right
addpart /dev/parted 1 2048 131072; chmod 666 /dev/md0 /dev/parted1
mkdir /dev/vg; for name in deep delayed paths crypt stripe; do ln -s /dev/mapper/vg-$name /dev/vg/$name; done
file_system /dev/mapper/vg-home /mnt/home
head -c 8M /dev/zero >/mnt/home/image; losetup /dev/loop0 /mnt/home/image; chmod 666 /dev/loop0; sync

start_agent agent --config /tmp/block.toml
# Each kind of queue is used once, so that the agent knows whether it has to time them.
for name in plain merge narrow vg/paths md0; do
    dd if=/dev/$name of=/dev/null iflag=direct bs=4k count=1 status=none
done
await_tick agent; cat /proc/diskstats >$OUT/before; mark loads
LOADS
await_tick agent; cat /proc/diskstats >$OUT/after; mark loads.end

dirty() { as $1 dirty$1 dd if=/dev/zero of=/mnt/home/shared bs=1M seek=$2 count=$3 conv=notrunc status=none; }
install -m 666 /dev/null /mnt/home/shared; dirty 3101 0 3; dirty 3102 8 5; as 3103 syncer sync
await_tick agent; mark loop
user_load loop 3104 /dev/loop0 --rw=write --size=2m --end_fsync=1; sync
await_tick agent; cat /proc/diskstats >$OUT/last; mark loop.end

dd if=/dev/vg/stripe of=/dev/null iflag=direct bs=4k count=1 status=none; await_tick agent
dm remove vg-stripe; volume fresh "linear /dev/plain 0"; user_load fresh 3110 /dev/mapper/vg-fresh --number_ios=5

echo +io >/sys/fs/cgroup/cgroup.subtree_control; mkdir /sys/fs/cgroup/limited
echo "$(</sys/block/plain/dev) riops=20" >/sys/fs/cgroup/limited/io.max
user_load limited 3105 /dev/plain --number_ios=120

volume broken error; mark broken
user_load broken 3106 /dev/mapper/vg-broken --rw=randwrite --continue_on_error=all --time_based --runtime=6 \
    --thinktime=100ms 2>/dev/null || true
mark broken.end

dm suspend --nolockfs vg-frozen
as 3107 frozen dd if=/dev/mapper/vg-frozen of=/dev/null iflag=direct bs=4k count=1 status=none & frozen=$!
wait_until sleeps_in frozen blkdev_read_iter
sleep 3; mark frozen; sleep 14; mark frozen.end; dm resume vg-frozen; wait $frozen
await_tick agent; cat /proc/diskstats >$OUT/crowd; mark crowd
python3 -IS -c '
import mmap, os
disk, page = os.open("/dev/instant", os.O_DIRECT), mmap.mmap(-1, 4096)
for uid in range(10000, 16000):
    os.setresuid(uid, uid, 0); os.preadv(disk, [page], 0); os.setresuid(0, 0, 0)'
dm suspend --nolockfs vg-frozen; echo 100000 >/proc/sys/fs/aio-max-nr
user_load flood 3108 /dev/mapper/vg-frozen --bs=512 --iodepth=34000 --number_ios=34000 --iodepth_batch=1000 \
    --norandommap & flood=$!
wait_until sleeps_in flood io_getevents; sleep 15; dm resume vg-frozen; wait $flood
await_tick agent; cat /proc/diskstats >$OUT/crowd.end; mark crowd.end
sleep 5; user_load after_crowd 3109 /dev/plain --number_ios=10
sleep 3; mark calm; sleep 3; mark calm.end; stop_agent agent

printf '[capture]\ntraffic = false\nblock = true\n' >/tmp/asked.toml; mkdir /sys/fs/cgroup/inside
start_agent confined --config /tmp/asked.toml --cgroup /sys/fs/cgroup/inside
user_load inside 3111 /dev/vg/deep --number_ios=7; user_load outside 3112 /dev/vg/deep --number_ios=9
as 3111 inside dd if=/dev/zero of=/mnt/home/in bs=1M count=1 status=none
as 3112 outside dd if=/dev/zero of=/mnt/home/out bs=1M count=2 status=none
echo 1 >/proc/sys/vm/dirty_expire_centisecs; sleep 12; stop_agent confined
"""


@pytest.fixture(scope="module")
def run(guest):
    loads = (f"user_load {name} {UIDS[name]} {device} --number_ios=208 {options}"
             for name, (device, _, _, options) in LOADS.items())
    return record(guest, "block", SCRIPT.replace("LOADS", "\n".join(loads)))


def by_op(run, *options):
    return {row["op"]: row for row in run.rows("io", "--by", "op", *options)}


def counts(rows):
    return tuple(rows.get(op, {}).get(measure, 0) for op in ("read", "write") for measure in ("ops", "bytes"))


@pytest.mark.parametrize("name", LOADS)
def test_requests_and_bytes_equal_diskstats_and_the_users_fio(run, name):
    device, kernel_name, _, _ = LOADS[name]
    by_fio = tuple(run.fio(name, op)[measure] for op in ("read", "write") for measure in ("total_ios", "io_bytes"))
    on_device = by_op(run, "--where", f"file={device}", *run.between("loads", "loads.end"))
    assert counts(on_device) == by_fio
    # A stripe counts each of a request's chunks.
    compared = slice(1, None, 2) if name == "stripe" else slice(None)
    assert run.diskstats(kernel_name, "before", "after")[compared] == by_fio[compared]
    assert counts(by_op(run, "--where", f"uid={UIDS[name]}")) == by_fio


def test_a_stack_counts_once_under_the_names_that_people_know(run):
    rows = run.rows("io", "--by", "file,server,program,protocol", *run.between("loads", "loads.end"))
    assert {tuple(row[key] for key in ("file", "server", "program", "protocol")) for row in rows} == {
        (device, disk, "fio", "block") for device, _, disk, _ in LOADS.values()}


@pytest.mark.parametrize("name", LOADS)
def test_the_mean_latency_is_fios(run, name):
    for op, row in by_op(run, "--where", f"uid={UIDS[name]}").items():
        assert row["mean_ms"] == pytest.approx(run.fio(name, op)["lat_ns"]["mean"] / 1e6, rel=0.1)


@pytest.mark.parametrize("name, device_ms", [("plain", 2), ("deep", 10), ("delayed", 20), ("paths", 2), ("mirror", 2),
                                             ("crypt", 10), ("stripe", 10)])
def test_the_devices_part_is_what_it_was_told_to_take_and_the_rest_is_the_queue(run, name, device_ms):
    (row,) = run.rows("io", "--by", "none", "--where", f"uid={UIDS[name]}")
    assert row["device_ms"] == pytest.approx(device_ms, rel=0.25 if name == "delayed" else 0.05)
    assert row["queue_ms"] + row["device_ms"] == pytest.approx(row["mean_ms"], rel=0.01)
    assert (row["network_ms"], row["server_ms"]) == (None, None)


def test_writeback_belongs_to_who_dirtied_the_pages_and_not_to_who_synced(run):
    rows = run.rows("io", "--by", "uid,file,mount", "--where", "uid=310?", "--where", "op=write",
                    *run.between("loads.end", "loop"))
    assert {(row["file"], row["mount"]) for row in rows} == {("/dev/vg/home", "/mnt/home")}
    assert {row["uid"]: row["bytes"] for row in rows if row["bytes"] > 2**16} == pytest.approx(
        {3101: 3 * 2**20, 3102: 5 * 2**20}, abs=2**17)


def test_a_loop_device_counts_once_and_shares_the_disk_below_its_file(run):
    rows = run.rows("io", "--by", "uid,file,server", *run.between("loop", "loop.end"))
    assert run.diskstats("store", "after", "last").written_bytes >= 10 * 2**20
    assert [(row["uid"], row["file"], row["server"], row["bytes"]) for row in rows if row["bytes"] > 2**17] == [
        (3104, "/dev/loop0", "/dev/store", 2 * 2**20)]


def test_a_volume_that_takes_anothers_number_has_its_own_name(run):
    assert [(row["file"], row["server"]) for row in run.rows("io", "--by", "file,server", "--where", "uid=3110")] == [
        ("/dev/vg/fresh", "/dev/plain")]


@pytest.mark.parametrize("subject, tenant", [("/dev/odd", UIDS["stripe"]), ("/dev/mapper/vg-deep", UIDS["deep"])])
def test_why_finds_a_volume_by_one_of_its_disks_and_by_the_name_that_df_shows(run, subject, tenant):
    assert run.rows("why", subject)[0]["tenant"] == str(tenant)


def test_the_wait_for_a_cgroups_limit_is_its_queue(run):
    (row,) = run.rows("io", "--by", "program", "--where", "uid=3105")
    assert row["ops"] == 120 and row["device_ms"] == pytest.approx(2, rel=0.1)
    assert row["mean_ms"] == pytest.approx(run.fio("limited", "read")["lat_ns"]["mean"] / 1e6, rel=0.1)
    assert run.answer("why", "3105")["summary"]["cause"] == "queue"


def test_failing_writes_are_named_and_page(run):
    summary = run.answer("why", "3106")["summary"]
    assert (summary["state"], summary["error"]) == ("errors", "EIO")
    assert summary["failed"] == run.fio("broken", "write")["total_ios"] > 30
    (finding,) = run.rows("findings", "--where", "kind=errors")
    assert finding["severity"] == "page"


def test_a_hung_device_shows_while_it_hangs(run):
    hung = run.within("frozen", "frozen.end")
    (row,) = run.rows("io", "--by", "uid,file", *hung)
    assert (row["uid"], row["file"], row["ops"]) == (3107, "/dev/vg/frozen", 0) and row["oldest_ms"] > 12_000
    summary = run.answer("why", "3107", *hung)["summary"]
    assert (summary["state"], summary["cause"]) == ("device-slow", "device") and "/dev/vg/frozen" in summary["verdict"]
    assert len(run.rows("findings", "--where", "kind=stuck", *hung)) == 1
    (slow,) = run.rows("io", "--slow", "10s", *run.between("frozen", "crowd"))
    assert slow["uid"] == 3107


def test_nothing_stays_in_flight_and_nothing_was_missed(run):
    assert run.rows("io", *run.within("calm", "calm.end")) == []
    assert [note for note in run.answer("io", *run.between("begin", "crowd"))["notes"] if "not timed" in note] == []


def test_an_agent_for_one_cgroup_counts_its_requests_and_writeback_and_no_others(run):
    rows = run.rows("io", "--by", "uid,op", store="confined")
    assert {(row["uid"], row["op"]): row["bytes"] for row in rows} == {(3111, "read"): 7 * 4096, (3111, "write"): 2**20}


def test_totals_stay_exact_when_the_tables_are_full_and_they_then_have_room_again(run):
    crowded = run.between("crowd", "crowd.end")
    for device, kernel_name, ops in (("/dev/instant", "instant", 6000), ("/dev/vg/frozen", "dm-5", 34000)):
        rows = by_op(run, "--where", f"file={device}", *crowded)
        assert counts(rows) == run.diskstats(kernel_name, "crowd", "crowd.end") and rows["read"]["ops"] == ops
    notes = " ".join(run.answer("io", *crowded)["notes"])
    assert "(overflow)" in notes and "not timed" in notes
    assert by_op(run, "--where", "uid=3109")["read"]["ops"] == 10
