"""Compares the split of RPC latency with the truth, over a grid of injected delays.

    python3 -m lab.rpc_grid [--kernel 6.1] [--version 3]      prints the tables of docs/rpc.md

The server's true time is knfsd's own (svc_stats_latency), the network's is netem's delay, and the queue's is the
backlog of rpc_stats_latency. Two agents watch at once, one with probes and one without.
"""

import argparse
import itertools
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from lab.guest import Guest
from lab.kernels import SERIES
from lab.nfs import Recording, record

NETWORK_MS = (0, 5, 20, 50)
SERVER_MS = (0, 10, 30, 100)
AGENTS = ("probing", "passive")
SETTLE_S, MEASURE_S = 5, 2

SET_UP = f"""
rig up; modprobe -a nfsv3 nfsv4; rig file disk 32
start_agent probing --config /tmp/storage.toml; start_agent passive --config /tmp/passive.toml
echo 8192 >$TRACING/buffer_size_kb

# cell NAME [FIO OPTION...]
cell() {{
    rig forget
    start_load /mnt/grid/disk "${{@:2}}"; sleep {SETTLE_S - 1}; next_second
    trace_on svc_stats_latency rpc_stats_latency; mark "$1"; sleep {MEASURE_S}; mark "$1.end"; trace_off "$1"
    end_load
}}
"""


@dataclass(frozen=True)
class Cell:
    network_ms: int
    server_ms: int
    depth: int
    operation: str

    @property
    def name(self) -> str:
        return f"{self.network_ms}-{self.server_ms}-{self.depth}-{self.operation}"


@dataclass(frozen=True)
class Outcome:
    cell: Cell
    true_ms: tuple[float, float, float]  # Queue, network, server.
    found_ms: tuple[float, float, float]
    state: str

    @property
    def error_ms(self) -> float:
        return max(abs(found - true) for found, true in zip(self.found_ms, self.true_ms))

    @property
    def holds(self) -> bool:
        return self.error_ms <= max(2, 0.1 * sum(self.true_ms))


def whole_grid() -> list[Cell]:
    return [Cell(*values) for values in itertools.product(NETWORK_MS, SERVER_MS, (1, 8), ("read", "write"))]


def run_grid(guest: Guest, version: str, cells: Sequence[Cell]) -> Recording:
    lines = [SET_UP]
    for network_ms, same_path in itertools.groupby(cells, lambda cell: cell.network_ms):
        # A new connection for each path, which is then steady.
        lines.append(f"rig disk 0; rig network {network_ms}; rig mount /mnt/grid {version}")
        for cell in same_path:
            # Emulating every instruction of an unhindered load would take minutes.
            pause = f"--thinktime=40ms --thinktime_blocks={2 * cell.depth}" if network_ms + cell.server_ms < 10 else ""
            lines.append(f"rig disk {cell.server_ms}; cell {cell.name} --rw=rand{cell.operation} "
                         f"--iodepth={cell.depth} {pause}")
        lines.append("umount /mnt/grid; wait_until nothing_is_mounted")
    lines.append("stop_agent probing; stop_agent passive")
    return record(guest, f"grid-{version}", "\n".join(lines), timeout=4 * 3600)


def outcome(recording: Recording, cell: Cell, agent: str) -> Outcome:
    (row,) = recording.rows("rpc", "--by", "server", "--where", "program=nfs",
                            *recording.within(cell.name, cell.name + ".end"), store=agent)
    queue_ms = statistics.mean(recording.traced_ms(cell.name, "rpc_stats_latency", "backlog"))
    server_ms = statistics.mean(recording.traced_ms(cell.name, "svc_stats_latency", "execute-us"))
    return Outcome(cell, (queue_ms, cell.network_ms, server_ms),
                   (row["queue_ms"], row["network_ms"], row["server_ms"]), row["state"])


def table(outcomes: Sequence[Outcome]) -> str:
    """The worst error of any part, in milliseconds, at each depth. An asterisk marks one beyond the bound."""
    lines = ["| network \\ server | " + " | ".join(f"{ms} ms" for ms in SERVER_MS) + " |", "|---" * 5 + "|"]
    for network_ms in NETWORK_MS:
        texts = []
        for server_ms in SERVER_MS:
            here = [one for one in outcomes if (one.cell.network_ms, one.cell.server_ms) == (network_ms, server_ms)]
            depths = [[one for one in here if one.cell.depth == depth] for depth in (1, 8)]
            texts.append(" / ".join(f"{max(one.error_ms for one in same):.1f}" + "*" * any(not o.holds for o in same)
                                    for same in depths))
        lines.append(f"| {network_ms} ms | " + " | ".join(texts) + " |")
    return "\n".join(lines) + f"\n\n{sum(one.holds for one in outcomes)} of {len(outcomes)} within the bound."


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m lab.rpc_grid", description=__doc__.splitlines()[0])
    parser.add_argument("--kernel", choices=SERIES, action="append", help="default: each")
    parser.add_argument("--version", choices=("3", "4.2"), action="append", help="default: each")
    options = parser.parse_args()
    outcomes: dict[str, list[Outcome]] = {agent: [] for agent in AGENTS}
    for kernel, version in itertools.product(options.kernel or SERIES, options.version or ("3", "4.2")):
        with Guest(kernel, icount=True) as guest:
            recording = run_grid(guest, version, whole_grid())
            for agent in AGENTS:
                outcomes[agent] += [outcome(recording, cell, agent) for cell in whole_grid()]
    for agent in AGENTS:
        print(f"{agent}:\n\n{table(outcomes[agent])}\n")


if __name__ == "__main__":
    main()
