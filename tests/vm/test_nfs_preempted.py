"""From Linux 7.0 on, a task can be preempted inside the probe, which the kernel then skips for the task that runs."""

import json

import pytest

from lab.guest.nfs import record

pytestmark = pytest.mark.kernels(full=["newest"])

# The real-time reader wakes wherever the other one is, and at once sends a request of its own.
SCRIPT = r"""
rig up; rig file steady urgent 2; rig mount /mnt/a 3
start_agent agent --config /tmp/storage.toml
as 5001 steady.service "${FIO[@]}" --name=steady --filename=/mnt/a/steady --iodepth=8 --time_based --runtime=3600 \
    >$OUT/steady.json & steady=$!
chrt --fifo 1 setpriv --reuid 5002 "${FIO[@]}" --name=urgent --filename=/mnt/a/urgent --ioengine=psync \
    --thinktime=5ms --io_size=6m --norandommap >$OUT/urgent.json
pkill -INT -P $steady; wait $steady || true
await_tick agent; cat /proc/self/mountstats >$OUT/after; bpftool -j prog show >$OUT/programs.json
stop_agent agent
"""


def test_requests_that_meet_a_preempted_probe_are_counted_for_their_users(guest):
    run = record(guest, "preempted", SCRIPT)

    skipped = {one["name"]: one.get("recursion_misses", 0) for one in json.loads(run.text("programs.json"))}
    print(skipped)
    assert skipped["begin_read"] + skipped["begin_call"] + skipped["end_call"] > 0, "nothing was preempted"
    answer = run.answer("nfs", "--by", "uid,file", "--where", "op=read")
    urgent = run.fio("urgent", "read")["total_ios"]
    assert {(row["uid"], row["file"]): row["ops"] for row in answer["rows"]} == {
        (5001, "/mnt/a/steady"): run.mountstats("after")["/mnt/a"]["READ"].ops - urgent,
        (5002, "/mnt/a/urgent"): urgent}
    assert not any("skipped" in note for note in answer["notes"])
