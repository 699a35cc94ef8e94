"""Failures, and waits in which no call is on its way. The truth is the time that the user's own command took."""

import pytest

from lab.guest.nfs import NFS_SERIES, SERVER, record

GUEST_OPTIONS = {"icount": True}
pytestmark = pytest.mark.kernels("6.12", full=NFS_SERIES)

SCRIPT = r"""
rig up; rig lock_managers; rig file later3 later4 locked gone sized 1; rig network 2
rig mount /mnt/v3 3 lock; rig mount /mnt/v4 4.2
start_agent agent --config /tmp/storage.toml
# timed NAME UID COMMAND...
timed() { next_second; mark $1; as $2 $1 "${@:3}" || true; mark $1.end; sleep 2; }
write() { echo "dd if=/dev/zero of=$1 oflag=direct conv=notrunc status=none bs=${2:-4k} count=${3:-1}"; }

# A program is slow to start for the first time.
as 2000 first $(write /mnt/v3/sized); as 2000 first flock /dev/null true
echo 1 >/proc/sys/fs/leases-enable
rig hold lease later3 12; timed later3 2001 $(write /mnt/v3/later3)
rig hold lease later4 12; timed later4 2002 $(write /mnt/v4/later4)
echo 0 >/proc/sys/fs/leases-enable

rig hold lock locked 12; timed lock3 2003 flock /mnt/v3/locked true
rig hold lock locked 12; timed lock4 2004 flock /mnt/v4/locked true
flock /mnt/v4/locked sleep 12 & sleep 1; timed lock_here 2005 flock /mnt/v4/locked true
rig hold lock locked 6; timed no_wait 2006 bash -c 'flock -n /mnt/v4/locked true; sleep 5'

timed misses 2007 bash -c 'for n in 1 2 3 4; do ls /mnt/v3/missing$n; sleep 1; done 2>/dev/null'
exec 7<>/mnt/v3/gone; rm /srv/export/gone
timed stale 2008 bash -c "for n in {1..4}; do dd if=/dev/zero oflag=direct bs=4k count=1 >&7; sleep 1; done 2>/dev/null"
exec 7>&-
timed sizes 2009 bash -c "$(write /mnt/v3/sized 4k 3); $(write /mnt/v3/sized 12k 2); $(write /mnt/v3/sized 128k 1)"
timed small_files 2010 bash -c 'mkdir -p /mnt/v3/tree/{a,b}
    for n in {1..250}; do echo >/mnt/v3/tree/a/$n; echo >/mnt/v3/tree/b/$n; done'

# A second client that does not come back makes the grace period run its whole length.
rig mount /mnt/absent 4.0; echo >/mnt/absent/file
rig stop; rig start
as 2012 locking flock /mnt/v3/locked true & locking=$!
timed grace 2011 bash -c 'echo >/mnt/v4/new'; wait $locking; mark locked_after_grace; sleep 2
stop_agent agent
"""


@pytest.fixture(scope="module")
def run(guest):
    return record(guest, "waits", SCRIPT)


def took(run, name):
    return run.time(f"{name}.end") - run.time(name)


def why(run, uid, name):
    return run.answer("why", str(uid), *run.around(name, f"{name}.end"))


@pytest.mark.parametrize("name, uid, state, error", [("later3", 2001, "server-slow", "NFS3ERR_JUKEBOX"),
                                                     ("later4", 2002, "server-slow", "NFS4ERR_DELAY"),
                                                     ("grace", 2011, "server-restarting", "NFS4ERR_GRACE")])
def test_the_whole_wait_after_try_later_is_latency_and_the_servers(run, name, uid, state, error):
    (row,) = run.rows("nfs", "--by", "none", "--where", f"uid={uid}")
    assert took(run, name) > 8
    assert row["ops"] * row["mean_ms"] / 1000 == pytest.approx(took(run, name), abs=0.5)
    assert row["server_ms"] > 0.95 * row["mean_ms"] and row["failed"] == 0
    summary = why(run, uid, name)["summary"]
    assert (summary["state"], summary["cause"]) == (state, "server") and error in summary["verdict"]


def test_a_lock_that_waits_for_the_grace_period_is_the_servers_doing(run):
    answer = run.answer("why", "2012", *run.around("grace", "locked_after_grace"))
    assert answer["summary"]["state"] == "server-restarting"


@pytest.mark.parametrize("name, uid, mount", [("lock3", 2003, "v3"), ("lock4", 2004, "v4"), ("lock_here", 2005, "v4")])
def test_a_wait_for_a_lock_is_named_with_its_file_and_blames_no_part(run, name, uid, mount):
    answer = why(run, uid, name)
    assert (answer["summary"]["state"], answer["summary"]["cause"]) == ("lock-wait", None)
    assert f"/mnt/{mount}/locked" in answer["summary"]["verdict"]
    assert answer["episodes"]["rows"][0]["oldest_ms"] / 1000 == pytest.approx(took(run, name), abs=1.5)


@pytest.mark.parametrize("name, uid, error", [("no_wait", 2006, "NFS4ERR_DENIED"), ("misses", 2007, "ENOENT")])
def test_the_misses_of_normal_work_are_no_trouble(run, name, uid, error):
    (row,) = run.rows("nfs", "--by", "error", "--where", f"uid={uid}", "--where", f"error={error}")
    assert row["errors"] > 0 and row["failed"] == 0
    assert why(run, uid, name)["summary"]["state"] == "ok"


def test_an_outage_is_named_and_pages(run):
    summary = why(run, 2008, "stale")["summary"]
    assert (summary["state"], summary["error"]) == ("errors", "ESTALE") and summary["failed"] >= 4
    (finding,) = run.rows("findings", "--where", "kind=errors")
    assert (finding["severity"], finding["subject"]) == ("page", f"2008 on {SERVER}")
    assert "ESTALE" in finding["evidence"]["text"]


def test_reads_and_writes_are_kept_by_size(run):
    rows = run.rows("nfs", "--by", "size", "--where", "uid=2009", "--where", "op=write")
    assert {row["size"]: row["ops"] for row in rows} == {"4096": 3, "16384": 2, "131072": 1}


def test_many_small_files_are_round_trips_by_folder(run):
    answer = why(run, 2010, "small_files")
    assert "round trips" in answer["summary"]["verdict"] and "mostly in /mnt/v3/tree." in answer["summary"]["verdict"]
    assert {row["folder"] for row in answer["folders"]["rows"][:2]} == {"/mnt/v3/tree/a", "/mnt/v3/tree/b"}
