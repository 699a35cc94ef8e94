"""The table of built-in subsystems comes from 6.1, so it is measured on 6.12. The truth is a download of about 1 GB."""

import pytest

from lab.guest import kernel_sources
from lab.guest.trace_rig import TRACING

pytestmark = pytest.mark.kernels(full=["6.12"])


def test_selection_finds_each_subsystem_as_the_debug_information_has_it(guest):
    guest.check(f"cp {TRACING}/available_filter_functions $WORK/traceable")
    lines = (guest.work / "traceable").read_text().splitlines()
    traceable = {line for line in lines if " " not in line and not line.startswith("__traceiter_")}
    homes = [(name, kernel_sources.subsystem_of(source))
             for _, name, source in kernel_sources.built_in_functions(guest.kernel) if name in traceable]
    scores = {}
    for subsystem in "vfs block mm sched net tcp udp proc".split():
        listed = guest.run(f"$INQUEST trace {subsystem} --dry-run")
        left_out = {line.split()[-1] for line in listed.stderr.splitlines()}
        found = (set(listed.stdout.split()) | left_out) & traceable
        true = {name for name, home in homes if home == subsystem}
        scores[subsystem] = (len(found & true) / len(true), len(found & true) / len(found))
        print(subsystem, len(true), "recall %.4f precision %.4f" % scores[subsystem], "left out", len(left_out))

    assert {name: score for name, score in scores.items() if score[0] < 0.98 or score[1] < 0.99} == {}
