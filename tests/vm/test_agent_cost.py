"""`doctor` says what the agent costs, by the kernel's own statistics."""

import re

import pytest

pytestmark = pytest.mark.kernels("6.12")

GUEST_OPTIONS = {"icount": True}


def test_doctor_gives_the_cost_that_bpftool_sees_and_leaves_the_timing_off(guest):
    said = guest.check("""cd /tmp; ip link set lo up; cp $INQUEST ${INQUEST%/*}/flow .; touch log
        ./inquest agent --data data 2>log & until grep -q ready log; do kill -0 $!; sleep 1; done
        ./flow keys 127.0.0.1 10000 500 1000000 &
        sums() { bpftool prog show | awk '/run_cnt/ { for (i = 1; i < NF; i++) sum[$i] += $(i + 1) }
                                          END { print "sums", sum["run_cnt"] + 0, sum["run_time_ns"] + 0 }'; }
        ./inquest doctor | grep cost; sums; sleep 3; sums; kill $(jobs -p)""")
    percent, runs = re.search(r"its programs in the kernel ([\d.]+)% in (\d+) runs", said).groups()
    first, later = re.findall(r"sums (\S+) (\S+)", said)

    assert first == later
    assert int(runs) >= 500
    # The timing begins a little before doctor's two seconds, and may take in one more burst.
    assert 0.5 <= int(runs) / float(first[0]) <= 1
    assert float(percent) / 100 * 2e9 / int(runs) == pytest.approx(float(first[1]) / float(first[0]), rel=0.3)
