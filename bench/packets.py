"""Packets

Each figure is the share of a workload's speed that is kept while a tool watches, compared with the same round without
a tool. A watched host talks to a peer through a router, all in network namespaces, with offloads on. Both ends and the
router run on one CPU, so every instruction that a tool adds to a packet's path shows. A tool's own process may use the
other CPUs. "Empty programs" are BPF programs that do nothing, on inquest's hooks.

There is no network card. A card would make each packet more expensive, and every tool's share of the cost smaller.
A tool may be cheaper when packets of one flow follow each other, so one flood alternates between two ports.

The speed of a shared machine varies by a third within seconds. So bursts of about 50 ms alternate between the watched
host and an identical unwatched host, and a run is the median of 10 such pairs. The unwatched host shares the kernel, so
it also enters the programs on tracepoints, which return at once. That cost is missing here, but the instruction counts
include it.
"""

import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from bench.figures import Figure, interleaved, ratios
from demo.binary import inquest_binary
from demo.netns.hosts import Host, Lab
from demo.wait import wait_for
from lab.netns.flow import flow_program
from lab.netns.one_router import OneRouter

ROUNDS, PAIRS, BURST_SCALE = 10, 10, 0.04
TRACEPOINTS = ("tcp_sendmsg_locked", "tcp_rcv_space_adjust", "sock_recv_length", "inet_sock_set_state", "kfree_skb")
PINNED = ["taskset", "-c", "0"]
BULK, FLOOD, REQUESTS = "bulk TCP", "64-byte UDP flood", "small TCP requests and replies"
TURNS = "the flood, to two ports in turn"
TARGETS = {BULK: "0.99", FLOOD: "0.96", TURNS: "0.95", REQUESTS: "0.97"}
FLOOR = "empty programs"

Speeds = dict[str, float]


class Rig:
    """`scale` is the part of each workload that runs."""

    def __init__(self, lab: Lab, scale: float) -> None:
        net = OneRouter(lab, ["chi-1", "chi-2", "ny-1"])
        self.host, self.twin, peer = net.hosts.values()
        self.router, self._flow = net.router, flow_program(lab)
        for device in net.hosts:
            net.router.offloads(device, checksum=True, tso=True, gso=True)
        for verb, port in (("serve", 5001), ("drain", 5002), ("drain", 5003), ("echo", 5004)):
            # As a batch job, a drain reads every packet but does not interrupt the sender for each.
            peer.spawn([*PINNED, *(["chrt", "--batch", 0] if verb == "drain" else []), self._flow, verb, port])
            peer.wait_for_port(port, "udp" if verb == "drain" else "tcp")
        self.workloads = {
            BULK: ["tcp", peer.address, 5001, int(2e9 * scale), 0],
            FLOOD: ["udp", peer.address, 5002, int(150_000 * scale), 64],
            TURNS: ["udp", peer.address, 5002, int(150_000 * scale), 64, "turns"],
            REQUESTS: ["ask", peer.address, 5004, int(50_000 * scale)],
        }
        # The tool, and what it prints once it is at work.
        self.tools: dict[str, tuple[list[object], str]] = {
            "nothing": (["sh", "-c", "echo ready; exec sleep 3600"], "ready"),
            FLOOR: ([Path(inquest_binary()).with_name("empty_hooks"), f"cgroup:{self.host.cgroup}", "device:eth0",
                     *(f"tracepoint:{name}" for name in TRACEPOINTS)], "ready"),
            "inquest": ([inquest_binary(), "agent", "--config", lab.config, "--data", self.host.data, "--cgroup",
                         self.host.cgroup], "ready"),
            "nethogs": (["stdbuf", "-oL", "nethogs", "-t", "-C", "eth0"], "Refreshing"),
            "pmacctd": (["pmacctd", "-i", "eth0", "-P", "memory", "-p", lab.directory / "pmacct.pipe", "-c",
                         "src_host,dst_host,proto,dst_port"], "link type"),
        }

    @contextmanager
    def watched_by(self, tool: str) -> Iterator[None]:
        argv, sign = self.tools[tool]
        log = self.host.lab.directory / "tool.log"
        with open(log, "w") as output:
            process = self.host.spawn(argv, cgroup="tool", stdout=output, stderr=subprocess.STDOUT)
        wait_for(lambda: sign in log.read_text() or process.poll() is not None, f"{tool} to start", timeout=600)
        yield
        if process.poll() is not None:
            raise RuntimeError(f"{tool} ended early: {log.read_text()}")
        # pmacctd leaves its plug-in behind.
        (self.host.cgroup / "tool" / "cgroup.kill").write_text("1")
        process.wait()
        wait_for(lambda: "populated 0" in (self.host.cgroup / "tool" / "cgroup.events").read_text(), f"{tool} to end")

    def speed(self, workload: str, host: Host | None = None) -> float:
        argv = [*PINNED, self._flow, "timed", *self.workloads[workload]]
        return 1 / float((host or self.host).run(argv, uid=5001).stdout)

    def speed_against_twin(self, workload: str) -> float:
        return statistics.median(self.speed(workload) / self.speed(workload, self.twin) for _ in range(PAIRS))

    def speeds(self, tool: str, speed: Callable[[str], float]) -> Speeds:
        with self.watched_by(tool):
            # Kernels free a detached program's maps in the background.
            time.sleep(0.3)
            return {workload: speed(workload) for workload in self.workloads}

    def variants(self, speed: Callable[[str], float]) -> dict[str, Callable[[], Speeds]]:
        return {tool: partial(self.speeds, tool, speed) for tool in self.tools}


def shares_kept(runs: dict[str, list[Speeds]]) -> list[Figure]:
    return [Figure(f"{workload}: {tool}",
                   ratios([run[workload] for run in runs[tool]], [run[workload] for run in runs["nothing"]]),
                   target=target if tool == "inquest" else "")
            for workload, target in TARGETS.items() if workload in runs["nothing"][0]
            for tool in runs if tool != "nothing"]


def measure() -> list[Figure]:
    with Lab() as lab:
        rig = Rig(lab, BURST_SCALE)
        return shares_kept(interleaved(rig.variants(rig.speed_against_twin), ROUNDS))
