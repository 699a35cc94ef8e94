"""Far more files in one tick than the kernel's tables can name. The agent is paused meanwhile, so any speed will do.

To the agent a file is a path, so a million are made of 20,000 real ones by renaming a directory above them 50 times.
That is more than the probe remembers, so each is new to it when it comes again.
"""

import pytest

from lab.guest.nfs import record

GUEST_OPTIONS = {"cpus": 2}
pytestmark = pytest.mark.parametrize(
    "guest, crowd",
    [("6.1", (1500, 2)), pytest.param("6.18", (1400, 12), marks=pytest.mark.full),
     pytest.param("6.12", (20_000, 50), marks=[pytest.mark.full, pytest.mark.timeout(7200)])],
    indirect=True, scope="module", ids=["thousands", "the-same-again", "million"])

SCRIPT = r"""
rig up; rig file first second 1; rig mount /mnt/a 3 actimeo=3600
mkdir -p /srv/export/0/files; (cd /srv/export/0/files; seq $files | xargs touch)
mkdir /srv/export/varied; for size in {1..256}; do printf "%${size}s" >/srv/export/varied/$size; done
ls -lU /mnt/a/0/files /mnt/a/varied >/dev/null
start_agent agent --config /tmp/storage.toml

cat /proc/self/mountstats >$OUT/before
for round in $(seq $rounds); do
    mv /mnt/a/{$((round - 1)),$round}
    kill -STOP "$(</tmp/agent.pid)"
    (cd /mnt/a/$round/files; seq $files | xargs -P 2 -n $((files / 2)) stat --cached=never --printf %s >/dev/null)
    for file in first second; do dd if=/mnt/a/$file of=/dev/null iflag=direct bs=4k count=256 status=none; done
    kill -CONT "$(</tmp/agent.pid)"; await_tick agent; mark round$round
    grep VmRSS /proc/$(</tmp/agent.pid)/status >>$OUT/memory
done
cat /proc/self/mountstats >$OUT/after

await_tick agent; mark varied; kill -STOP "$(</tmp/agent.pid)"
cat /mnt/a/varied/* >/dev/null; chmod 600 /mnt/a/varied/*
kill -CONT "$(</tmp/agent.pid)"; await_tick agent; mark varied_end
cat /proc/self/mountstats >$OUT/after_varied
stop_agent agent
"""


@pytest.fixture(scope="module")
def crowd(request):
    return request.param


@pytest.fixture(scope="module")
def run(guest, crowd):
    return record(guest, "crowd", f"files={crowd[0]} rounds={crowd[1]}\n{SCRIPT}", timeout=7000)


def test_totals_stay_exact_and_keep_their_owner(run, crowd):
    truth, _ = run.ops_and_errors("/mnt/a", "before", "after_varied")
    assert truth["getattr"] >= crowd[0] * crowd[1]
    rows = run.rows("nfs", "--by", "op,user,mount")
    counted = {(row["op"], row["user"], row["mount"]): row["ops"] for row in rows if row["ops"]}
    assert counted == {(op, "root", "/mnt/a"): ops for op, ops in truth.items()}


def test_many_files_with_several_operations_each_in_one_tick_are_kept_apart(run):
    during = run.between("varied", "varied_end")
    truth, _ = run.ops_and_errors("/mnt/a", "after", "after_varied")
    rows = run.rows("nfs", "--by", "op", *during)
    assert {row["op"]: row["ops"] for row in rows if row["ops"]} == truth
    rows = run.rows("nfs", "--by", "file", "--where", "op=read", *during)
    read = {row["file"]: row["bytes"] for row in rows if row["file"] != "(overflow)"}
    assert len(read) >= 250
    assert read == {file: int(file.rpartition("/")[2]) for file in read}


def test_the_busiest_files_are_still_named_and_the_answer_says_what_is_not(run, crowd):
    answer = run.answer("nfs", "--by", "file", "--limit", "5")
    ops = {row["file"]: row["ops"] for row in answer["rows"]}
    for file in ("/mnt/a/first", "/mnt/a/second"):
        assert ops[file] == pytest.approx(256 * crowd[1], rel=0.05)
    assert ops["(overflow)"] > 0 and any("(overflow)" in note for note in answer["notes"])


def test_memory_stays_bounded(run):
    resident_kib = [int(line.split()[1]) for line in run.text("memory").splitlines()]
    assert max(resident_kib) < 64 * 1024
    assert resident_kib[-1] < resident_kib[len(resident_kib) // 2] + 8 * 1024
