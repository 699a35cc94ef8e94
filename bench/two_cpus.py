"""Two busy CPUs

Two processes, each on a CPU of its own, send datagrams of 64 bytes as fast as they can. They share one socket, or use
the same 100 in turn. The router discards the datagrams, so sending is most of the work. Each figure is the share of the
rate that is kept, measured as in `bench/run packets`. A tool's own process has no CPU to itself here.
"""

from bench.figures import Figure, interleaved, ratios
from bench.packets import ROUNDS, Rig
from demo.netns.hosts import Lab

DISCARDED, COUNT = "10.5.9.9", 40_000


def measure() -> list[Figure]:
    with Lab() as lab:
        rig = Rig(lab, scale=1)
        rig.router.ip(f"route add blackhole {DISCARDED}")
        rig.workloads = {"one socket": ["pair", DISCARDED, 5002, COUNT, 1],
                         "100 sockets": ["pair", DISCARDED, 5002, COUNT, 100]}
        runs = interleaved(rig.variants(rig.speed_against_twin), ROUNDS)
        return [Figure(f"{workload}: {tool}",
                       ratios([run[workload] for run in runs[tool]], [run[workload] for run in runs["nothing"]]))
                for workload in rig.workloads for tool in runs if tool != "nothing"]
