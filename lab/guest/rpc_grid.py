"""Compares the split of RPC latency with the truth, over a grid of injected delays.

    python3 -m lab.guest.rpc_grid [--kernel 6.1] [--version 3] [--write]      makes the tables of docs/method/rpc.md

The server's true time is knfsd's own (svc_stats_latency), the network's is netem's delay, and the queue's is the
backlog of rpc_stats_latency. Two agents watch at once, one with probes and one without.
"""

import argparse
import itertools
import os
import re
import statistics
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from lab.guest.nfs import NFS_SERIES, Recording, record
from lab.guest.qemu import Guest
from lab.paths import REPOSITORY

PAGE = REPOSITORY / "docs/method/rpc.md"
KERNELS = ("6.1", "6.12")
VERSIONS = ("3", "4.2")
NETWORK_MS = (0.1, 1, 20, 50)
SERVER_MS = (0, 10, 30, 100)
AGENTS = ("probing", "passive")
SETTLE_S, MEASURE_S = 3, 2

SET_UP = f"""
rig up; modprobe nfs; rig file disk 24
start_agent probing --config /tmp/storage.toml; start_agent passive --config /tmp/passive.toml
echo 8192 >$TRACING/buffer_size_kb

# cell NAME SERVER_MS
cell() {{
    rig disk "$2"; sleep {SETTLE_S - 1}; next_second
    trace_on svc_stats_latency rpc_stats_latency; mark "$1"; sleep {MEASURE_S}; mark "$1.end"; trace_off "$1"
}}
"""


@dataclass(frozen=True)
class Cell:
    network_ms: float
    server_ms: int
    depth: int
    operation: str

    @property
    def name(self) -> str:
        return f"{self.network_ms}-{self.server_ms}-{self.depth}-{self.operation}"

    @property
    def workload(self) -> str:
        """fio's options. Emulating an unhindered load would take hours, so the quickest cells work in bursts."""
        is_quick = self.network_ms + self.server_ms < (10 if self.depth == 1 else 30)
        bursts = " --thinktime=300ms --thinktime_blocks=16" if is_quick else ""
        return f"--rw=rand{self.operation} --iodepth={self.depth}{bursts}"


@dataclass(frozen=True)
class Outcome:
    cell: Cell
    true_ms: tuple[float, float, float]  # Queue, network, server.
    found_ms: tuple[float, float, float]
    state: str
    at_server_ms: float  # With the wait for a thread and a CPU, which knfsd's own time leaves out.

    @property
    def error_ms(self) -> float:
        return max(abs(found - true) for found, true in zip(self.found_ms, self.true_ms))

    @property
    def holds(self) -> bool:
        return self.error_ms <= max(0.05, 0.1 * sum(self.true_ms))


def whole_grid() -> list[Cell]:
    return [Cell(network_ms, server_ms, depth, operation) for network_ms, depth, operation, server_ms
            in itertools.product(NETWORK_MS, (1, 8), ("read", "write"), SERVER_MS)]


def run_grid(guest: Guest, version: str, cells: Sequence[Cell]) -> Recording:
    lines = [SET_UP]
    for network_ms, same_path in itertools.groupby(cells, lambda cell: cell.network_ms):
        # A new connection for each path, which is then steady.
        lines.append(f"rig network {network_ms}; rig mount /mnt/grid {version}")
        for workload, same_load in itertools.groupby(same_path, lambda cell: cell.workload):
            lines.append(f"rig forget; start_load /mnt/grid/disk {workload}")
            lines += [f"cell {cell.name} {cell.server_ms}" for cell in same_load]
            lines.append("end_load")
        lines.append("umount /mnt/grid; wait_until nothing_is_mounted")
    lines.append("stop_agent probing; stop_agent passive")
    return record(guest, f"grid-{version}", "\n".join(lines), timeout=4 * 3600)


def transmit_to_reply_ms(trace: str) -> float:
    """The mean time from the client's sending of a call until knfsd has answered it."""
    sent = {xid: float(now) * 1000 - (int(total_us) - int(backlog_us)) / 1000 for now, xid, backlog_us, total_us
            in re.findall(r"([\d.]+): rpc_stats_latency: .*xid=(\w+) .*backlog=(\d+) .*execute=(\d+)", trace)}
    answered = re.findall(r"([\d.]+): svc_stats_latency: xid=(\w+)", trace)
    return statistics.mean(float(now) * 1000 - sent[xid] for now, xid in answered if xid in sent)


def outcome(recording: Recording, cell: Cell, agent: str) -> Outcome:
    (row,) = recording.rows("rpc", "--by", "server", "--where", "program=nfs",
                            *recording.within(cell.name, cell.name + ".end"), store=agent)
    queue_ms = statistics.mean(recording.traced_ms(cell.name, "rpc_stats_latency", "backlog"))
    server_ms = statistics.mean(recording.traced_ms(cell.name, "svc_stats_latency", "execute-us"))
    return Outcome(cell, (queue_ms, cell.network_ms, server_ms),
                   (row["queue_ms"], row["network_ms"], row["server_ms"]), row["state"],
                   transmit_to_reply_ms(recording.text(f"{cell.name}.trace")) - cell.network_ms / 2)


def table(outcomes: Sequence[Outcome]) -> str:
    """The worst error of any part, in milliseconds, at each depth. An asterisk marks one beyond the bound."""
    lines = ["| network \\ server | " + " | ".join(f"{ms} ms" for ms in SERVER_MS) + " |", "|---" * 5 + "|"]
    for network_ms in NETWORK_MS:
        texts = []
        for server_ms in SERVER_MS:
            here = [one for one in outcomes if (one.cell.network_ms, one.cell.server_ms) == (network_ms, server_ms)]
            depths = [[one for one in here if one.cell.depth == depth] for depth in (1, 8)]
            texts.append(" / ".join(f"{max(one.error_ms for one in same):.2f}" + "*" * any(not o.holds for o in same)
                                    for same in depths))
        lines.append(f"| {network_ms} ms | " + " | ".join(texts) + " |")
    held = {depth: [one.holds for one in outcomes if one.cell.depth == depth] for depth in (1, 8)}
    return "\n".join(lines) + "\n\nWithin the bound: " + ", ".join(
        f"{sum(each)} of {len(each)} at depth {depth}" for depth, each in held.items()) + "."


def measure(kernel: str, version: str) -> dict[str, list[Outcome]]:
    with Guest(kernel, icount=True) as guest:
        recording = run_grid(guest, version, whole_grid())
        return {agent: [outcome(recording, cell, agent) for cell in whole_grid()] for agent in AGENTS}


def tables(results: dict[tuple[str, str], dict[str, list[Outcome]]]) -> str:
    runs = ", ".join(f"Linux {kernel} with v{version}" for kernel, version in results)
    return "".join(
        f"### {title}\n\n{table([one for result in results.values() for one in result[agent]])}\n\n"
        for agent, title in zip(AGENTS, ("With default settings", "With probes off"))) + f"Runs: {runs}.\n"


def publish(text: str) -> None:
    before, after = re.split(r"(?s)### With default settings.*?(?=\n## )", PAGE.read_text())
    PAGE.write_text(before + text + after)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m lab.guest.rpc_grid", description=__doc__.splitlines()[0])
    parser.add_argument("--kernel", choices=NFS_SERIES, action="append", help=f"default: {' and '.join(KERNELS)}")
    parser.add_argument("--version", choices=VERSIONS, action="append", help="default: each")
    parser.add_argument("--write", action="store_true", help="also put the tables into docs/method/rpc.md")
    options = parser.parse_args()
    runs = list(itertools.product(options.kernel or KERNELS, options.version or VERSIONS))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        text = tables(dict(zip(runs, pool.map(lambda run: measure(*run), runs))))
    print(text)
    if options.write:
        publish(text)


if __name__ == "__main__":
    main()
