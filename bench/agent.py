"""Agent

A sender sends to 2,000 or 20,000 ports every second, and each port is a separate key, or row. CPU time is that of the
agent's whole cgroup over a minute, including storing and one roll-up. Memory is the peak resident memory in that
minute.

The query for a day's top ten reads a store with 2,000 rows in every interval. It is timed from the start of the process
to its exit. `top` is timed from its start to its first table.
"""

import re
import subprocess
import time
from pathlib import Path

from bench.figures import Figure, ratios
from demo.binary import inquest_binary
from demo.netns.daemon import Daemon
from demo.netns.hosts import Host, Lab
from lab.data.history import made_up_store
from lab.netns.flow import flow_program
from lab.netns.one_router import OneRouter

KEYS = {"chi-1": 2000, "chi-2": 20_000, "chi-3": 0}
MINUTES = 2
MINUTE, HOUR, DAY = 60, 3600, 86400


def cpu_seconds(host: Host) -> float:
    return int((host.cgroup / "system.slice/inquest-agent.service/cpu.stat").read_text().split()[1]) / 1e6


def resident_mb(agent: Daemon) -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{agent.process.pid}/status").read_text())[0]) * 1024 / 1e6


def under_load(net: OneRouter) -> list[Figure]:
    agents = {name: net[name].start_agent() for name in KEYS}
    few, many, idle = KEYS
    for name in (few, many):
        net[name].spawn([flow_program(net.lab), "keys", net["ny-1"].address, 10_000, KEYS[name], MINUTES * MINUTE + 10],
                        uid=5001)
    time.sleep(5)
    cpu: dict[str, list[float]] = {name: [] for name in KEYS}
    memory: dict[str, list[float]] = {name: [] for name in KEYS}
    for _ in range(MINUTES):
        began, before = time.monotonic(), {name: cpu_seconds(net[name]) for name in KEYS}
        most = dict.fromkeys(KEYS, 0.0)
        while time.monotonic() < began + MINUTE:
            most = {name: max(most[name], resident_mb(agents[name])) for name in KEYS}
            time.sleep(0.03)
        for name in KEYS:
            cpu[name].append((cpu_seconds(net[name]) - before[name]) / (time.monotonic() - began))
            memory[name].append(most[name])
    for agent in agents.values():
        agent.stop()
    for name in (few, many):
        (row,) = agents[name].query("who", "--by", "uid", "--where", "uid=5001")["rows"]
        if row["sent_packets"] < KEYS[name] * MINUTES * MINUTE:
            raise RuntimeError(f"the agent of {name} counted only {row['sent_packets']} packets")
    return [Figure("idle: share of a core", cpu[idle], "{:.2%}", "0.02%"),
            Figure("2,000 keys a second: share of a core", cpu[few], "{:.2%}", "0.2%"),
            Figure("2,000 keys a second: memory", memory[few], "{:.1f} MB", "30 MB"),
            Figure("20,000 keys a second: CPU against 2,000", ratios(cpu[many], cpu[few]), "{:.1f} times", "10 times"),
            Figure("20,000 keys a second: memory", memory[many], "{:.1f} MB")]


def first_screen_seconds(host: Host) -> float:
    began = time.monotonic()
    top = host.spawn([inquest_binary(), "top", "--cgroup", host.cgroup, "--count", 1], stdout=subprocess.PIPE)
    assert top.stdout
    top.stdout.readline()
    took = time.monotonic() - began
    top.communicate()
    # The first table waits for a second to end, so each run starts at another moment of one.
    time.sleep(time.time_ns() % 997 / 1000)
    return took


def intervals_of_a_day(until: int) -> list[tuple[int, int]]:
    """As the store reads it: whole hours, and minutes and seconds at its ends."""
    start, intervals = until - DAY, []
    while start < until:
        length = next(unit for unit in (HOUR, MINUTE, 1) if start % unit == 0 and start + unit <= until)
        intervals.append((start, length))
        start += length
    return intervals


def top_ten_ms(directory: Path) -> list[float]:
    # A day that ends in the near future keeps its first seconds from retention.
    until = int(time.time()) + 10 * MINUTE
    with made_up_store(directory) as store:
        for start, length in intervals_of_a_day(until):
            store.frame("chi-1", start, ["traffic"], length)
            for row in range(2000):
                store.transfer("sent", 1 + (row * start) % 977, "10.5.1.10", f"10.5.2.{row % 250}", port=row,
                               user=f"user{row % 200}", program=f"program{row % 30}", job=f"slurm:{row % 400}")
    command = [inquest_binary(), "who", "--data", str(directory), "--since", str(until - DAY), "--until", str(until),
               "--limit", "10"]
    samples = []
    for _ in range(10):
        began = time.monotonic()
        subprocess.run(command, check=True, capture_output=True)
        samples.append((time.monotonic() - began) * 1000)
    return samples


def measure() -> list[Figure]:
    with Lab() as lab:
        net = OneRouter(lab, [*KEYS, "ny-1"])
        return [Figure("from the start to the first screen of `top`",
                       [first_screen_seconds(net["chi-1"]) for _ in range(10)], "{:.2f} s", "1.5 s"),
                Figure("a day's top ten", top_ten_ms(lab.directory / "day"), "{:.0f} ms", "100 ms"),
                *under_load(net)]
