"""The account of the time, against each workload's own clock, with one known delay at a time."""

import re
from collections import Counter

import pytest

from lab.guest.trace_rig import NFS_FILE, WAITS, TraceRig

pytestmark = [pytest.mark.long_file, pytest.mark.kernels("6.12")]

GUEST_OPTIONS = {"icount": True}
RIG = "lab/guest/nfs_rig.sh"
JOURNALLED = "/mnt/journalled/log"
SERVING = """rm -f /tmp/up; python3 -IS lab/guest/wait_workloads.py answer 9000 >/tmp/up &
    until [ -s /tmp/up ]; do sleep 0.1; done; {}; wait"""
LOCKED = """rm -f /tmp/up; flock /tmp/queue.lock sh -c 'touch /tmp/up; read -r _ </tmp/asked; /busybox sleep 3' &
    until [ -e /tmp/up ]; do sleep 0.1; done; {}; wait"""
ONCE_ASKED = "sh -c 'echo >/tmp/asked; exec $0 \"$@\"'"

# A name: the arguments, the script around the trace, the kind of wait, and the words for it.
DELAYS = {
    "disk": (f"-- {WAITS} fsync /srv/export/log", f"{RIG} disk 50; {{}}; {RIG} disk 0", "disk",
             r"the disk nfs-disk \(dm-0\) \(write requests, in fsync\(\)\)"),
    "journal": (f"-- {WAITS} fsync {JOURNALLED}", "{}", "disk",
                r"the disk slow \(dm-1\) \(write requests, through jbd2/dm-1-8, in fsync\(\)\)"),
    "journal, with another subsystem traced": (f"vfs_fsync_range -- {WAITS} fsync {JOURNALLED}", "{}", "disk",
                                               "the disk slow"),
    "another thread's disk": (f"-- {WAITS} relay {JOURNALLED}", "{}", "disk", "the disk slow"),
    "NFS server": (f"-- {WAITS} read {NFS_FILE}", f"{RIG} network 200; {{}}; {RIG} network 0", "rpc",
                   r"the RPC server 10\.9\.2\.1 \(READ"),
    "peer": (f"-- {WAITS} ask 9000 recv", SERVING, "network", r"the network peer 127\.0\.0\.1:9000"),
    "polled peer": (f"-- {WAITS} ask 9000 poll", SERVING, "network", r"the network peer 127\.0\.0\.1:9000"),
    "lock": (f"-- {ONCE_ASKED} {WAITS} lock /tmp/queue.lock", LOCKED, "lock",
             r"the lock on queue\.lock, released by flock/\d+"),
    "pipe": (f"-- {ONCE_ASKED} {WAITS} drain", "sh -c 'read -r _ </tmp/asked; /busybox sleep 3; echo' | {}", "pipe",
             r"a pipe, with sh/\d+ at its other end"),
    "CPU": (f"-- nice -n 5 {WAITS} compute", "sh -c 'while :; do :; done' & {}; kill $!", "cpu", "a CPU"),
}


@pytest.fixture(scope="module")
def rig(guest):
    rig = TraceRig(guest)
    guest.check("""mkfifo /tmp/asked; modprobe loop; truncate -s 64M /tmp/disk; loop=$(losetup -f --show /tmp/disk)
        mkfs.ext4 -q -E lazy_itable_init=0,lazy_journal_init=0 $loop
        DM_DISABLE_UDEV=1 dmsetup --noudevsync create slow --table "0 131072 delay $loop 0 0 $loop 0 50"
        mkdir /mnt/journalled; mount /dev/dm-1 /mnt/journalled""")
    rig.run_from_memory()
    return rig


def assert_adds_up(summary):
    for account in (summary["account"], *summary["threads"]):
        assert sum(part["total_ns"] for part in account["parts"]) == account["wall_ns"]
    by_threads, by_waits = Counter(), Counter()
    for thread in summary["threads"]:
        for part in thread["parts"]:
            if part["for"] not in ("user", "kernel", "running"):
                by_threads[part["for"]] += part["total_ns"]
    for wait in summary["waits"]:
        by_waits[wait["for"]] += wait["total_ns"]
    assert by_waits == by_threads


@pytest.mark.parametrize("delay", DELAYS)
def test_the_first_sentence_names_the_delay_and_its_time(rig, delay):
    arguments, script, kind, words = DELAYS[delay]
    trace = rig.trace(arguments, script)
    true_s, summary = float(trace.stdout), trace.summary
    said = re.search(rf"took [\d.]+ s, and spent ([\d.]+) s \([\d.]+%\) waiting for {words}", summary["headline"])
    print(f"{delay}: {true_s:.3f} s; {summary['headline']}")

    assert said, trace.stderr
    assert f"\n{summary['headline']}\n" in trace.stderr
    assert float(said[1]) == pytest.approx(true_s, rel=0.1)
    assert summary["account"]["parts"][0]["for"] == kind
    assert summary["account"]["wall_ns"] == pytest.approx(summary["duration_ns"], rel=0.03)
    assert_adds_up(summary)


def test_the_child_that_ends_last_has_the_whole_path(rig):
    trace = rig.trace(f"-- sh -c 'sleep 4 & {WAITS} fsync {JOURNALLED} & wait'")

    assert float(trace.stdout) > 4
    assert trace.summary["account"]["parts"][0]["total_ns"] / 1e9 == pytest.approx(float(trace.stdout), rel=0.1)
    assert "the disk slow" in trace.summary["headline"]
    assert {"child", "timer", "disk"} <= {wait["for"] for wait in trace.summary["waits"]}
    assert {"ext4", "jbd2", "block"} <= set(trace.summary["subsystems_to_trace"])


def test_a_process_that_never_wakes_has_an_account_too(rig):
    trace = rig.trace("--pid $! --duration 2s", "/busybox sleep 1000 & sleep 1; {}; kill $!")

    assert re.match(r"\nOf 2.0\d s, process \d+ spent 2.0\d s .* waiting for a timer", trace.stdout)


@pytest.mark.kernels("6.12")
def test_the_workflow_shows_the_wait_where_it_began(rig):
    trace = rig.trace(f"vfs,ext4,block -- {WAITS} fsync {JOURNALLED}")
    sums = {row["subsystem"]: row for row in trace.summary["by_subsystem"]}

    assert re.search(r"20 +[|` ]*-\(waiting for the disk slow \(dm-1\)\)", trace.stderr)
    assert sums["ext4"]["waited_ns"] / 1e9 == pytest.approx(float(trace.stdout), rel=0.1)
    assert sums["ext4"]["ran_ns"] + sums["vfs"]["ran_ns"] < 0.1e9
