"""Instructions that an agent adds

Each figure is the number of instructions that an agent for the whole host, or empty programs on one kind of its hooks,
add to one datagram, frame or connection. It is measured in the QEMU guest on Linux 6.12, as the least of five runs, so
that it leaves out the agent's own process.

Datagrams of 64 bytes leave through a dummy device, so only their sending counts. A VM's frames are written to a tap and
routed to that device. A short connection carries 100 bytes each way, and a request 64. Both go over loopback, so both
of their ends count. The empty programs leave out the hook on TCP's writes, which is fentry on this kernel.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench.figures import Figure
from bench.packets import TRACEPOINTS
from demo.binary import inquest_binary
from lab.guest.qemu import Guest

RUNS, COUNT = 5, 10_000
PEER = "10.8.0.2"
TURNS = "a datagram, to two ports in turn"
FLOW, EMPTY = (str(Path(inquest_binary()).with_name(name)) for name in ("flow", "empty_hooks"))
TOOLS = {
    "nothing": ["sh", "-c", "echo ready >&2; exec sleep 1d"],
    "empty programs on the cgroup": [EMPTY, "cgroup:/sys/fs/cgroup"],
    "empty programs on the devices": [EMPTY, "device:sink", "device:vm"],
    "empty programs on the tracepoints": [EMPTY, *(f"tracepoint:{name}" for name in TRACEPOINTS)],
    "inquest": [inquest_binary(), "agent", "--data", "/tmp/data", "--config", "/tmp/agent.toml"],
}
SETUP = """modprobe -a dummy tun; ip link set lo up; echo 1 >/proc/sys/net/ipv4/ip_forward
    ip link add sink type dummy; ip address add 10.8.0.1/24 dev sink; ip link set sink up
    ip tuntap add vm mode tap; ip link set vm address 02:00:00:00:00:01 up; ip address add 10.8.1.1/24 dev vm
    printf '[capture]\\nuplinks = ["sink"]\\n' >/tmp/agent.toml"""


def flow(count: int, *arguments: object) -> float:
    return float(subprocess.check_output([FLOW, "timed", *map(str, arguments)])) / count


def open_tap() -> int:
    tunsetiff, tap_without_header = 0x400454CA, 0x1002
    tap = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tap, tunsetiff, struct.pack("16sH", b"vm", tap_without_header))
    return tap


def write_frames(tap: int) -> float:
    header = struct.pack("!HHIBBH4s4s", 0x4500, 92, 0, 64, 17, 0, socket.inet_aton("10.8.1.2"), socket.inet_aton(PEER))
    checksum = struct.pack("!H", ~(sum(struct.unpack("!10H", header)) % 0xffff) & 0xffff)
    frame = (bytes.fromhex("020000000001 020000000002 0800") + header[:10] + checksum + header[12:]
             + struct.pack("!4H", 4000, 5002, 72, 0) + bytes(64))
    start = time.monotonic()
    for _ in range(COUNT):
        os.write(tap, frame)
    return (time.monotonic() - start) / COUNT


def run_in_guest(tools: list[str]) -> None:
    workloads: dict[str, Callable[[], float]] = {
        "a datagram": partial(flow, COUNT, "udp", PEER, 5002, COUNT, 64),
        TURNS: partial(flow, COUNT, "udp", PEER, 5002, COUNT, 64, "turns"),
        "a datagram, to 10,000 ports in turn": partial(flow, COUNT, "udp", PEER, 10_000, COUNT, 64, "ports"),
        "a datagram, from 100 sockets in turn": partial(flow, COUNT, "pair", PEER, 5002, COUNT, 100),
        "a datagram of 1,400 bytes": partial(flow, COUNT, "udp", PEER, 5002, COUNT, 1400),
        "a VM's frame": partial(write_frames, open_tap()),
        "a request and its reply": partial(flow, 2000, "ask", "127.0.0.1", 5004, 2000),
        "a short connection": partial(flow, 100, "short", "127.0.0.1", 5001, 100, 100),
    }
    for verb, port in (("serve", "5001"), ("echo", "5004")):
        subprocess.Popen([FLOW, verb, port], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    for tool in tools:
        with subprocess.Popen(TOOLS[tool], stderr=subprocess.PIPE, text=True) as process:
            if not any("ready" in line for line in process.stderr or []):
                raise RuntimeError(f"{tool} ended early")
            time.sleep(3)
            for workload, run in workloads.items():
                print(workload, tool, min(run() for _ in range(RUNS)) * 1e9, sep="\t")
            process.terminate()


def measure() -> list[Figure]:
    with Guest("6.12", icount=True) as guest:
        printed = guest.check(f"{SETUP}\npython3 -m bench.hooks", timeout=3000)
    rows = [line.split("\t") for line in printed.splitlines()]
    costs = {(workload, tool): float(cost) for workload, tool, cost in rows}
    return [Figure(f"{workload}: {'all of it, with no tool' if tool == 'nothing' else tool}",
                   [round(costs[workload, tool] - (0 if tool == "nothing" else costs[workload, "nothing"]))], "{:,}",
                   "670" if (workload, tool) == (TURNS, "inquest") else "")
            for workload in dict.fromkeys(workload for workload, _ in costs) for tool in TOOLS]


if __name__ == "__main__":
    run_in_guest(sys.argv[1:] or list(TOOLS))
