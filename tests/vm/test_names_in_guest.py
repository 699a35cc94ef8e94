"""Names on Debian's kernels, and those of the programs that use NFS."""

import pytest

from lab.guest.nfs import NFS_SERIES, record
from lab.guest.qemu import Guest
from lab.paths import REPOSITORY

SCRIPT = r"""
printf 'alice:x:5001:5001::/:\n' >>/etc/passwd
echo alice:100000:65536 >/etc/subuid
cat >/tmp/loader.py <<'END'
import multiprocessing, os, setproctitle, sys, time
def load(name):
    setproctitle.setproctitle("worker")
    open(f"/tmp/started.{name}", "w").close()
    while not os.path.exists("/tmp/mounted"):
        time.sleep(0.5)
    open(f"/mnt/v3/{name}", "rb").read()
if __name__ == "__main__":
    multiprocessing.get_context("spawn").Process(target=load, args=sys.argv[1:]).start()
END
start_agent agent
# This worker has lost its arguments before there is an NFS probe.
as 5001 lxc.payload.files1/smbd.service python3 /tmp/loader.py early & early=$!
wait_until test -e /tmp/started.early
rig up
modprobe nfsv3
wait_until agent_says agent 'watching NFS'
rig mount /mnt/v3 3; rig file early late deleted shared 1
: >/tmp/mounted; wait $early
as 100999 pbs_jobs.service/jobid/7.head python3 /tmp/loader.py late
cp /usr/bin/bash /mnt/v3/tool
as 5001 tool.service /mnt/v3/tool -c 'rm /mnt/v3/tool; read -r _ </mnt/v3/deleted || :'
# The kernel reads this interpreter from the server before the process has its arguments.
cp /usr/bin/perl /mnt/v3/perl; sync; echo 1 >/proc/sys/vm/drop_caches
echo 'open F, "/mnt/v3/shared"; <F>' >/tmp/job.pl
as 5001 job.service /mnt/v3/perl /tmp/job.pl
stop_agent agent
"""


def run_tests(guest, selection):
    status, output, errors = guest.run(f"cd {REPOSITORY} && /usr/bin/python3 -m pytest -q --tb=short --in-guest "
                                       f"tests/netns/test_names.py -k '{selection}'", timeout=850)
    assert status == 0 and " passed" in output, output + errors


@pytest.mark.kernels()
def test_the_tests_of_names_hold_on_this_kernel(guest):
    guest.check("touch /etc/subuid")
    run_tests(guest, "not (java or jvm or ssh or shared or cgroup_v1)")


# Debian builds newer kernels without most controllers of cgroup v1.
@pytest.mark.kernels(full=("5.10", "6.1"))
def test_pbs_is_found_on_cgroup_v1(guest):
    run_tests(guest, "cgroup_v1")


V1_SCRIPT = r"""
rig up; rig mount /mnt/v3 3; rig file data 1
start_agent agent
mkdir /tmp/v1; mount -t cgroup -o freezer none /tmp/v1; mkdir -p /tmp/v1/slurm/uid_0/job_{1..20}/step_0
python3 -S -c '
import mmap, os, time
file, disk = (os.open(path, os.O_DIRECT) for path in ("/mnt/v3/data", "/dev/mapper/nfs-disk"))
page = mmap.mmap(-1, 4096)
for job in range(1, 21):
    with open(f"/tmp/v1/slurm/uid_0/job_{job}/step_0/cgroup.procs", "w") as procs:
        procs.write("0")
    os.readv(file, [page])
    os.readv(disk, [page])
    time.sleep(0.2)'
stop_agent agent
"""


@pytest.mark.full
@pytest.mark.parametrize("series", ["6.1", "newest"])
def test_requests_follow_a_process_through_jobs_on_cgroup_v1(series):
    with Guest(series) as guest:
        run = record(guest, "v1", V1_SCRIPT)
        for protocol in ("nfs", "block"):
            rows = run.rows("io", "--since", "2h", "--by", "job", "--where", "op=read", "--where", "job=slurm:*",
                            "--where", f"protocol={protocol}", "--limit", "0")
            assert {row["job"]: row["ops"] for row in rows} == {f"slurm:{job}": 1 for job in range(1, 21)}


@pytest.mark.kernels(full=NFS_SERIES)
def test_nfs_requests_have_the_same_names_as_traffic(guest):
    rows = record(guest, "names", SCRIPT).rows("nfs", "--since", "2h", "--by", "file,user,program,job", "--where",
                                               "op=read", "--where", "file!=*tool", "--where", "file!=*perl")
    assert {row["file"]: (row["user"], row["program"], row["job"]) for row in rows} == {
        "/mnt/v3/early": ("alice", "loader.py", "container:files1"),
        "/mnt/v3/late": ("alice", "loader.py", "pbs:7.head"),
        "/mnt/v3/deleted": ("alice", "tool", "unit:tool.service"),
        "/mnt/v3/shared": ("alice", "job.pl", "unit:job.service"),
    }
