"""libnfs through QEMU's own driver, iSCSI, NVMe over TCP, and a loop device on NFS.

The truth is knfsd's counts, /proc/diskstats, fio, qemu-img, and the delays that the rig was given.
"""

import re

import pytest

from lab.guest.disks import record
from lab.guest.nfs import NFS_SERIES, SERVER

GUEST_OPTIONS = {"icount": True}
pytestmark = pytest.mark.kernels("6.12", full=NFS_SERIES)

NETWORK_MS, DISK_MS = 10, 20
TARGETS = {"nvme": (3201, "nvme0n1", f"{SERVER}:4420/nqn.2026-01.test:disk"),
           "iscsi": (3202, "sda", f"{SERVER}:3260/iqn.2026-01.test:disk")}
SLAS = "".join(f'[[sla]]\nname = "{name}"\nmatch = {{ tenant = "{tenant}" }}\np90 = "20ms"\nwindow = "5s"\n'
               for name, tenant in (("a", "vm:acme"), ("b", "3201"), ("c", "vm:unseen")))

SCRIPT = rf"""
rig up; rig file acme early boxed image hung 4; rig mount /mnt/a 3
null_disk store 0 64; volume one "$(delayed /dev/store 0 {DISK_MS})"
volume two "$(delayed /dev/store 131072 {DISK_MS})"
nvme_disk /dev/mapper/vg-one; iscsi_disk /dev/mapper/vg-two
losetup /dev/loop0 /mnt/a/image; chmod 666 /dev/loop0
rig network {NETWORK_MS}; rig disk {DISK_MS}
server_counts() {{ in_server_network grep proc3 /proc/net/rpc/nfsd >$OUT/$1.nfsd; cat /proc/diskstats >$OUT/$1; }}

# Beyond that of the mount.
has_connections() {{ (($(grep -c ':0801 01' /proc/net/tcp) > $1)); }}
qemu_load early early -w -c 100000 -d 1 & wait_until has_connections 1; sleep 3
start_agent unasked; sleep 3; stop_agent unasked
printf '[capture]\nlibnfs = true\n' >/tmp/all.toml; start_agent agent --config /tmp/all.toml; sleep 4
echo 1 >'/sys/fs/cgroup/machine.slice/machine-qemu\x2d1\x2dearly.scope/cgroup.kill'; sleep 3

await_tick agent; server_counts before; mark acme
qemu_load acme acme -w -c 150 -d 1 --flush-interval=1
await_tick agent; server_counts after; mark acme.end

user_load nvme 3201 /dev/nvme0n1 --number_ios=300 --rw=randrw --bs=8k
user_load iscsi 3202 /dev/sda --number_ios=300 --rw=randrw --bs=8k
await_tick agent; server_counts last; mark loop
user_load loop_writer 3203 /dev/loop0 --rw=write --size=1m --end_fsync=1
user_load loop_reader 3204 /dev/loop0 --rw=read --offset=2m --size=1m --bs=64k
await_tick agent; mark loop.end

volume one error; as 3206 failing dd if=/dev/zero of=/dev/nvme0n1 oflag=direct bs=4k count=1 2>/dev/null || true
as 3205 four nfs-cat "nfs://{SERVER}//acme?version=4" >/dev/null

rig freeze; qemu_load hung hung -w -c 5 -d 1 & hung=$!
wait_until has_connections 1; sleep 8; mark hung; sleep 8; mark hung.end; rig thaw; wait $hung

# One guest is stopped, beside two others whose connections blame the network.
rig network 40; for name in paused busy1 busy2; do qemu_load $name acme -c 100000 -d 1 & done
wait_until has_connections 3; sleep 3
cgroup_of() {{ echo "machine.slice/machine-qemu\\x2d1\\x2d$1.scope"; }}
echo 1 >"/sys/fs/cgroup/$(cgroup_of paused)/cgroup.freeze"; sleep 3; mark paused; sleep 12; mark paused.end
for name in paused busy1 busy2; do stop "$(cgroup_of $name)"; done; rig network {NETWORK_MS}

# A container has a copy of its own. The other is the same code under a name that the agent does not know.
mkdir /tmp/box /tmp/new; cp -L /usr/lib/*/libnfs.so.13 /tmp/box; cp /tmp/box/libnfs.so.13 /tmp/new/libnfs.so.99.0.0
ln -s libnfs.so.99.0.0 /tmp/new/libnfs.so.13
export -f as qemu_load; export OUT TARGET_ADDRESS
unshare --mount bash -c 'mkdir /tmp/lib; mount -t tmpfs box /tmp/lib; cp /tmp/box/* /tmp/lib
    LD_LIBRARY_PATH=/tmp/lib qemu_load boxed boxed -w -c 200 -d 1'
await_tick agent; mark unseen; LD_LIBRARY_PATH=/tmp/new qemu_load unseen boxed -w -c 200 -d 1; mark unseen.end
sleep 4; mark calm; sleep 3; stop_agent agent
"""


@pytest.fixture(scope="module")
def run(guest):
    recording = record(guest, "remote", SCRIPT)
    (recording.directory / "slas.toml").write_text(SLAS)
    return recording


def assert_parts_are_the_rigs(row):
    assert row["network_ms"] == pytest.approx(NETWORK_MS, rel=0.15)
    assert row["server_ms"] == pytest.approx(row["mean_ms"] - NETWORK_MS, rel=0.1)
    assert row["server_ms"] >= 0.9 * DISK_MS
    assert row["queue_ms"] < 1 and row["device_ms"] is None


def test_libnfs_calls_equal_the_servers_counts(run):
    before, after = (list(map(int, run.text(f"{name}.nfsd").split()[2:])) for name in ("before", "after"))
    names = {0: "null", 1: "getattr", 3: "lookup", 4: "access", 6: "read", 7: "write", 19: "fsinfo", 21: "commit"}
    served = {names[number]: late - early for number, (early, late) in enumerate(zip(before, after)) if late > early}
    rows = run.rows("io", "--by", "op", "--where", "protocol=libnfs", *run.between("acme", "acme.end"))
    assert {row["op"]: row["ops"] for row in rows} == served and served["write"] == 150


def test_libnfs_has_qemus_latency_its_file_and_the_three_parts(run):
    rows = run.rows("io", "--by", "op,server,mount,file,program", "--where", "tenant=vm:acme")
    write, commit = (next(row for row in rows if row["op"] == op) for op in ("write", "commit"))
    assert (write["server"], write["mount"], write["file"]) == (SERVER, "/srv/export", "/srv/export/acme")
    assert (write["program"], write["bytes"]) == ("qemu-img", 150 * 4096)
    assert write["mean_ms"] + commit["mean_ms"] == pytest.approx(run.qemu_seconds("acme") * 1000 / 150, rel=0.1)
    assert write["network_ms"] == pytest.approx(NETWORK_MS, rel=0.1) and write["server_ms"] < 1
    assert_parts_are_the_rigs(commit)


def test_nfs_keeps_answering_for_the_kernels_client_alone(run):
    assert run.rows("nfs", "--where", "tenant=vm:*") == []


def test_libnfs_is_read_in_version_4_too(run):
    (row,) = run.rows("io", "--by", "protocol", "--where", "uid=3205", "--where", "op=read")
    assert (row["protocol"], row["bytes"]) == ("libnfs", 4 * 2**20)


def test_the_library_is_found_in_a_running_process_and_in_a_container(run):
    writes = {row["tenant"]: row for row in run.rows("io", "--by", "tenant,file", "--where", "op=write")}
    assert writes["vm:early"]["ops"] > 50 and writes["vm:early"]["file"].startswith("(handle)")
    assert 150 < writes["vm:boxed"]["ops"] <= 200


def test_a_server_that_hangs_under_libnfs_is_named(run):
    summary = run.answer("why", "vm:hung", *run.within("hung", "hung.end"))["summary"]
    assert (summary["protocol"], summary["cause"]) == ("libnfs", "server")


def test_a_guest_that_does_not_read_its_replies_is_not_judged_by_its_neighbours_connections(run):
    stopped = run.within("paused", "paused.end")
    assert [run.answer("why", name, *stopped)["summary"]["cause"] for name in ("vm:paused", "vm:busy1")] == [
        "queue", "network"]


def test_calls_of_a_process_that_was_killed_do_not_stay_in_flight(run):
    assert run.rows("io", *run.within("calm", "end")) == []


def test_a_vm_on_libnfs_or_a_block_device_is_measured(run):
    rows = {row["subject"]: row for row in run.rows("sla", "--config", str(run.directory / "slas.toml"))}
    assert rows["vm:acme"]["breach_minutes"] > 0 < rows["3201"]["breach_minutes"]


def test_by_default_the_use_of_libnfs_is_a_gap_that_says_what_to_do(run):
    answer = run.answer("why", "vm:early", store="unasked")
    assert answer["summary"]["state"] is None and "set [capture] libnfs = true" in answer["title"]


def test_an_unknown_version_is_a_gap_that_names_it_and_its_sla_is_unknown(run):
    span = run.around("unseen", "unseen.end")
    answer = run.answer("why", "vm:unseen", *span)
    assert answer["summary"]["state"] is None
    assert re.search(r"watched: block, libnfs, nfs\..*libnfs\.so\.99\.0\.0", answer["title"])
    assert any("libnfs.so.99.0.0" in gap["reason"] for gap in answer["gaps"])
    answer = run.answer("sla", "--config", str(run.directory / "slas.toml"), "--where", "subject=vm:unseen", *span)
    assert 60 * answer["rows"][0]["unknown_minutes"] >= run.qemu_seconds("unseen")
    assert "libnfs.so.99.0.0" in " ".join(answer["notes"])


@pytest.mark.parametrize("name", TARGETS)
def test_a_remote_disk_has_its_target_its_counts_and_the_three_parts(run, name):
    uid, device, target = TARGETS[name]
    rows = {row["op"]: row for row in run.rows("io", "--by", "op,file,server", "--where", f"uid={uid}")}
    assert tuple(rows[op][measure] for op in ("read", "write") for measure in ("ops", "bytes")) == run.diskstats(
        device.replace("nvme0", "nvme0c0"), "after", "last")
    for op, row in rows.items():
        assert (row["file"], row["server"], row["ops"]) == (f"/dev/{device}", target, run.fio(name, op)["total_ios"])
        assert row["mean_ms"] == pytest.approx(run.fio(name, op)["lat_ns"]["mean"] / 1e6, rel=0.1)
    assert_parts_are_the_rigs(rows["read"])


@pytest.mark.parametrize("name", TARGETS)
def test_a_remote_disks_bytes_on_the_wire_go_to_its_user(run, name):
    (row,) = run.rows("who", "--by", "peer", "--where", f"uid={TARGETS[name][0]}")
    assert row["peer"] == SERVER
    for measure, op in (("sent_bytes", "write"), ("received_bytes", "read")):
        assert 1 <= row[measure] / run.fio(name, op)["io_bytes"] < 1.15


def test_an_error_of_an_nvme_target_is_kept(run):
    (row,) = run.rows("io", "--by", "op", "--where", "uid=3206")
    assert (row["ops"], row["failed"], row["bytes"]) == (1, 1, 0)


def test_a_loop_device_on_nfs_counts_once_and_keeps_its_owners(run):
    rows = run.rows("io", "--by", "uid,protocol,file,op", "--where", "user!=(kernel)", *run.between("loop", "loop.end"))
    moved = {(row["uid"], row["protocol"], row["file"], row["op"]): row["bytes"] for row in rows if row["bytes"]}
    assert moved.keys() == {(3203, "nfs", "/mnt/a/image", "write"), (3204, "nfs", "/mnt/a/image", "read")}
    assert moved[3203, "nfs", "/mnt/a/image", "write"] == 2**20
