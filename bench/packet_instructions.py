"""Packets, counted in instructions

These are the same workloads in the QEMU guest on Linux 6.12, where a nanosecond is one instruction. The guest's one CPU
also runs each tool's own process. Bulk TCP is left out, because a run that is short enough for the emulator varies by a
third.

tcptop and bpftrace watch the whole kernel, so they appear only here. tcptop is from libbpf-tools. bpftrace sums
`tcp_sendmsg`, `tcp_cleanup_rbuf` and `udp_sendmsg` by user and program. Neither counts bytes on the wire, and tcptop
sees no UDP.
"""

import json

from bench.figures import Figure, interleaved
from bench.packets import BULK, Rig, shares_kept
from demo.netns.hosts import Lab
from lab.guest.qemu import Guest

ROUNDS = 3
BPFTRACE = ("BEGIN { printf(\"ready\\n\"); } "
            "kprobe:tcp_sendmsg, kprobe:udp_sendmsg { @sent[uid, comm] = sum(arg2); } "
            "kprobe:tcp_cleanup_rbuf { @received[uid, comm] = sum(arg1); }")


def run_in_guest() -> None:
    with Lab() as lab:
        rig = Rig(lab, scale=0.02)
        del rig.workloads[BULK]
        rig.tools["tcptop"] = (["stdbuf", "-oL", "tcptop", "-C"], "PID")
        rig.tools["bpftrace"] = (["bpftrace", "-B", "line", "-e", BPFTRACE], "ready")
        print(json.dumps(interleaved(rig.variants(rig.speed), ROUNDS)))


def measure() -> list[Figure]:
    with Guest("6.12", icount=True) as guest:
        return shares_kept(json.loads(guest.check("python3 -m bench.packet_instructions", timeout=3000)))


if __name__ == "__main__":
    run_in_guest()
