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

# The guest's clock leaps while a program is read from the host. So a user who is timed starts first, and times itself.
cat >/tmp/user.py <<'END'
import fcntl, os, sys, time
name, uid, action, path = sys.argv[1:]
marks, go = open("/tmp/out/marks", "a", buffering=1), open("/tmp/go")
open(f"/tmp/{name}.ready", "w")
os.setresuid(*[int(uid)] * 3)
go.read()
print(name, time.time(), file=marks)
with open(path, "a") as file:
    fcntl.flock(file, fcntl.LOCK_EX) if action == "lock" else file.write("x")
print(name + ".end", time.time(), file=marks)
END
mkfifo /tmp/go
# user NAME UID write|lock FILE: they all begin at `go`. One that opened the pipe after that would wait for ever.
user() { python3 -IS /tmp/user.py "$@" 8>&- & users+=($!); wait_until test -e /tmp/$1.ready; mark $1.ready; }
prepare() { users=(); exec 8<>/tmp/go; }
go() { exec 8>&-; wait "${users[@]}"; sleep 3; }

echo 1 >/proc/sys/fs/leases-enable
prepare; user later3 2001 write /mnt/v3/later3; rig hold lease later3 12 8>&-; go
prepare; user later4 2002 write /mnt/v4/later4; rig hold lease later4 12 8>&-; go
echo 0 >/proc/sys/fs/leases-enable

prepare; user lock3 2003 lock /mnt/v3/locked; rig hold lock locked 12 8>&-; go
prepare; user lock4 2004 lock /mnt/v4/locked; rig hold lock locked 12 8>&-; go
prepare; user lock_here 2005 lock /mnt/v4/locked
exec 9<>/mnt/v4/locked; flock 9; (sleep 12) 8>&- & exec 9>&-; go
rig hold lock locked 40; timed no_wait 2006 bash -c 'flock -n /mnt/v4/locked true; sleep 5'; sleep 40

timed misses 2007 bash -c 'for n in 1 2 3 4; do ls /mnt/v3/missing$n; sleep 1; done 2>/dev/null'
exec 7<>/mnt/v3/gone; rm /srv/export/gone
timed stale 2008 bash -c "for n in {1..4}; do dd if=/dev/zero oflag=direct bs=4k count=1 >&7; sleep 1; done 2>/dev/null"
exec 7>&-
timed sizes 2009 bash -c "$(write /mnt/v3/sized 4k 3); $(write /mnt/v3/sized 12k 2); $(write /mnt/v3/sized 128k 1)"
timed small_files 2010 bash -c 'mkdir -p /mnt/v3/tree/{a,b}
    for n in {1..250}; do echo >/mnt/v3/tree/a/$n; echo >/mnt/v3/tree/b/$n; done'

# A second client that does not come back makes the grace period run its whole length.
rig mount /mnt/absent 4.0; echo >/mnt/absent/file
prepare; user grace 2011 write /mnt/v4/new; user lock_in_grace 2012 lock /mnt/v3/locked
rig stop; rig start; go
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
    assert took(run, name) > 4
    assert row["ops"] * row["mean_ms"] / 1000 == pytest.approx(took(run, name), abs=0.5)
    assert row["server_ms"] > 0.95 * row["mean_ms"] and row["failed"] == 0
    summary = why(run, uid, name)["summary"]
    assert (summary["state"], summary["cause"]) == (state, "server") and error in summary["verdict"]


def test_a_lock_that_waits_for_the_grace_period_is_the_servers_doing(run):
    assert why(run, 2012, "lock_in_grace")["summary"]["state"] == "server-restarting"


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
