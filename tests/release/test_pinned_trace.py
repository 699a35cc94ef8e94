"""A release's summary.json serves as a baseline, and today's has all its members."""

import shutil

import pytest

from lab.data.pinned import trace_of_reads
from lab.guest.qemu import Guest
from lab.guest.trace_rig import TraceRig
from tests.release.comparison import differences

pytestmark = [pytest.mark.full, pytest.mark.boots_guest]


def shape(value):
    """Names and types. Times differ from run to run, and functions from kernel to kernel."""
    if isinstance(value, dict):
        return {name: shape(member) for name, member in value.items()}
    if isinstance(value, list):
        return [shape(item) for item in value[:1]]
    return type(value).__name__


def test_a_trace_is_judged_by_the_releases_baseline(pinned):
    with Guest("6.12", icount=True) as guest:
        baseline = shutil.copytree(pinned.directory / "trace-quick", guest.work / "baseline")
        trace = trace_of_reads(TraceRig(guest), 20, baseline)
    then = pinned.json("trace-slow/summary.json")
    assert differences(shape(then), shape(trace.summary)) == []
    assert trace.summary["version"] == then["version"]
    assert len(trace.summary["anomalies"]) == len(then["anomalies"]) == 50
    assert trace.summary["changes"][0]["function"] == then["changes"][0]["function"]
