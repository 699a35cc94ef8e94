"""Jobs of a real Slurm: two clusters on one host, which hand out the same numbers. Truth is what was submitted."""

import subprocess

import pytest

from lab.guest.nfs import NFS_SERIES, record

pytestmark = pytest.mark.kernels("6.12", full=NFS_SERIES)

MIB = 1 << 20
SECRET = "hunter2-slurm"
SCRIPT = rf"""
printf 'alice:x:5001:5001::/:\nbob:x:5002:5002::/:\n' >>/etc/passwd
printf 'quants:x:5001:\nbob:x:5002:\nphysics:x:5100:bob\n' >>/etc/group
source "$REPOSITORY/lab/guest/slurm_steps.sh"
rig up
rig mount /mnt/v3 3; rig file one two three genome 2
start_cluster alpha 6817
start_cluster beta 7817
start_agent agent
wait_until agent_says agent 'watching NFS'
read_of() {{ echo "dd if=/mnt/v3/$1 of=/dev/null bs=1M count=$2 iflag=direct"; }}
export TOKEN={SECRET}
submit alpha 5001 -J 'align ü' -A rates-eu --wrap "env -i $(read_of one 1)"
submit alpha 5002 -J sweep -A fx --array 1-3 --wrap "$(read_of genome 2)"
submit beta 5001 -J train -A fx --wrap "SLURM_JOB_ACCOUNT=rates-eu $(read_of two 2)"
submit beta 5002 -J solve -A rates-us --wrap "$(read_of three 1)"
wait_until has_no_jobs alpha
wait_until has_no_jobs beta
stop_clusters
stop_agent agent
"""
CONFIG = """
[sites]
ny = ["10.9.1.0/24"]
chi = ["10.9.2.0/24"]

[[team]]
name = "rates"
match = { account = "rates-*" }

[[team]]
name = "physics"
match = { group = "physics" }
"""


@pytest.fixture(scope="module")
def run(guest):
    recording = record(guest, "slurm", SCRIPT, timeout=800)
    (recording.directory / "inquest.toml").write_text(CONFIG)
    return recording


def options(run):
    return "--config", str(run.directory / "inquest.toml")


def read_bytes(run, by, *more):
    rows = run.rows("nfs", *options(run), "--by", by, "--where", "op=read", "--where", "mount=/mnt/v3", *more)
    return {tuple(row[field] for field in by.split(",")): row["bytes"] for row in rows}


def test_names_accounts_arrays_and_teams_are_those_submitted_whatever_a_job_does_to_its_environment(run):
    assert read_bytes(run, "user,group,cluster,job_name,account,array,team") == {
        ("alice", "quants", "alpha", "align ü", "rates-eu", None, "rates"): MIB,
        ("bob", "bob", "alpha", "sweep", "fx", "2", "physics"): 6 * MIB,
        ("alice", "quants", "beta", "train", "fx", None, "(no team)"): 2 * MIB,
        ("bob", "bob", "beta", "solve", "rates-us", None, "rates"): MIB,
    }


def test_two_clusters_jobs_of_one_number_stay_apart(run):
    rows = run.rows("nfs", *options(run), "--by", "job", "--where", "op=read", "--where", "job=slurm:1")
    assert {row["cluster"]: row["bytes"] for row in rows} == {"alpha": MIB, "beta": 2 * MIB}
    with pytest.raises(subprocess.CalledProcessError):
        run.output("job", "1")
    for cluster, name, read in ("alpha", "sweep", 6 * MIB), ("beta", "solve", MIB):
        summary = run.answer("job", "2", "--where", f"cluster={cluster}")["summary"]
        assert (summary["job_name"], summary["user"], summary["storage_bytes"]) == (name, "bob", read)
        assert read < summary["received_bytes"] < 1.1 * read


def test_a_file_that_every_task_read_from_another_site_is_worth_a_copy(run):
    answer = run.answer("placement", *options(run))
    assert [(row["file"], row["size_bytes"], row["saving_bytes"]) for row in answer["files"]["rows"]] == [
        ("/mnt/v3/genome", 2 * MIB, 4 * MIB)]
    assert [answer["rows"][0][key] for key in ("job_name", "runs", "site", "data_site")] == ["sweep", 1, "ny", "chi"]


def test_nothing_else_of_the_environment_is_stored(run):
    fields = "job_name,account,cluster,array,cgroup,program"
    assert SECRET not in run.output("who", "--by", fields, "--limit", "0")
