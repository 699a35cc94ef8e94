"""Instructions a packet, against the first release

Each figure is the number of instructions that the whole kernel and both programs spend on a packet while today's agent
watches, divided by the same while the agent of commit 653ea21 watches. The host has no NAT, tunnel or container. The
workloads and the guest are those of the section above. Linux 6.12 has tcx. On Linux 6.1, the release uses tc filters
and today's agent uses tracepoints, which the packets also pass at the router and at the peer.
"""

import json
import sys

from bench.figures import Figure, interleaved, ratios
from bench.packets import BULK, Rig
from demo.netns.hosts import Lab
from lab.data.releases import release_binary
from lab.guest.qemu import Guest

ROUNDS = 3
RELEASE = "653ea21"


def run_in_guest(release: str) -> None:
    with Lab() as lab:
        rig = Rig(lab, scale=0.02)
        del rig.workloads[BULK]
        argv, sign = rig.tools["inquest"]
        rig.tools = {"today": (argv, sign),
                     "release": ([release, *argv[1:-3], lab.directory / "release", *argv[-2:]], sign)}

        def speeds(tool: str) -> dict[str, float]:
            found = rig.speeds(tool, lambda workload: max(rig.speed(workload) for _ in range(3)))
            # The release leaves its filters and its qdisc behind when it is killed.
            rig.host.run(["tc", "qdisc", "del", "dev", "eth0", "clsact"], check=False)
            return found

        print(json.dumps(interleaved({"today": lambda: speeds("today"), "release": lambda: speeds("release")}, ROUNDS)))


def against(commit: str, kernels: list[str]) -> list[Figure]:
    release = release_binary(commit)
    figures = []
    for series in kernels:
        with Guest(series, icount=True, read_only=[release.parent]) as guest:
            runs = json.loads(guest.check(f"python3 -m bench.packet_growth {release}", timeout=3000))
        figures += [Figure(f"{series}: {workload}",
                           ratios([run[workload] for run in runs["release"]], [run[workload] for run in runs["today"]]),
                           target="1.01 at most") for workload in runs["today"][0]]
    return figures


def measure() -> list[Figure]:
    return against(RELEASE, ["6.12", "6.1"])


if __name__ == "__main__":
    run_in_guest(sys.argv[1])
