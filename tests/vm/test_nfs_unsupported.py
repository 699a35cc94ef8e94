"""A kernel that has no BTF for its modules cannot run the NFS probe, and every answer must say so."""

import json

import pytest

from lab.guest.nfs import record

pytestmark = pytest.mark.kernels(full=["5.10"])

SCRIPT = r"""
start_agent agent --config /tmp/storage.toml
modprobe nfs
wait_until agent_says agent BTF
await_tick agent; mark loaded; await_tick agent; mark later
stop_agent agent
"$INQUEST" doctor --config /tmp/storage.toml --json >$OUT/doctor.json || true
"""


@pytest.fixture(scope="module")
def run(guest):
    return record(guest, "unsupported", SCRIPT)


@pytest.mark.parametrize("command", ["nfs", "rpc"])
def test_the_gap_has_the_true_reason(run, command):
    gaps = run.answer(command, *run.between("loaded", "later"))["gaps"]
    assert gaps and all("no BTF for its module sunrpc" in gap["reason"] for gap in gaps)


def test_doctor_says_which_kernel_would_do(run):
    check, = (row for row in json.loads(run.text("doctor.json"))["rows"] if row["subject"] == "NFS and RPC")
    assert check["status"] == "failed" and "no BTF for its module sunrpc" in check["detail"]
    assert "CONFIG_DEBUG_INFO_BTF_MODULES" in check["advice"]
