"""Collecting flow records

IPFIX comes over loopback at 200,000 records a second for 20 s, first to a hub and then to nfdump's nfcapd. It is the
hardest case for the hub: half a million different pairs of addresses, in flows of up to a minute. The hub spreads each
record over its seconds, and stores the heaviest pairs in SQLite. nfcapd writes each record to a file as it is.
The CPU time is that of the whole process.
"""

import ipaddress
import os
import random
import re
import socket
import struct
import subprocess
import time
from pathlib import Path

from bench.figures import Figure
from demo.binary import inquest_binary
from demo.netns.hosts import Host
from lab.netns.hosts import Lab

RECORDS_PER_SECOND, SECONDS, PER_DATAGRAM, PORT = 200_000, 20, 25, 4739
PAIRS = 500_000
EXPORT_TIME = 1_800_000_000

# Addresses, ports, protocol, interfaces, bytes, packets, start and end.
FIELDS = [(8, 4), (12, 4), (7, 2), (11, 2), (4, 1), (10, 4), (14, 4), (1, 8), (2, 8), (152, 8), (153, 8)]

CONFIGURATION = f"""
[sites]
chi = "10.1.0.0/16"
ny = "10.2.0.0/16"

[flows]
listen = "127.0.0.1:{PORT}"

[[switch]]
name = "edge"
flows_from = "127.0.0.1"
"""


def ipfix_set(number: int, content: bytes) -> bytes:
    return struct.pack("!HH", number, 4 + len(content)) + content


def data_sets() -> list[bytes]:
    draw = random.Random(1).randrange
    ny, chi = (int(ipaddress.ip_address(first)) for first in ("10.2.0.0", "10.1.0.0"))

    def record() -> bytes:
        packets, end_ms = 1_000_000 // draw(1, 1_000_000), EXPORT_TIME * 1000 - draw(2000)
        return struct.pack("!IIHHBIIQQQQ", ny + draw(65536), chi + draw(65536), draw(32768, 61000), 443, 6,
                           draw(1, 9), 9, 1400 * packets, packets, end_ms - draw(60_000), end_ms)

    return [ipfix_set(256, b"".join(record() for _ in range(PER_DATAGRAM))) for _ in range(PAIRS // PER_DATAGRAM)]


def send(host: Host, sets: list[bytes]) -> None:
    with host.inside():
        sender = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)

    def export(sequence: int, content: bytes) -> None:
        header = struct.pack("!HHIII", 10, 16 + len(content), EXPORT_TIME, sequence, 1)
        sender.sendto(header + content, ("127.0.0.1", PORT))

    with sender:
        export(0, ipfix_set(2, b"".join(struct.pack("!HH", *pair) for pair in [(256, len(FIELDS)), *FIELDS])))
        began = time.monotonic()
        for number in range(RECORDS_PER_SECOND * SECONDS // PER_DATAGRAM):
            export(number * PER_DATAGRAM, sets[number % len(sets)])
            if number % 50 == 0:
                time.sleep(max(0, began + number * PER_DATAGRAM / RECORDS_PER_SECOND - time.monotonic()))
    time.sleep(4)


def cost(process: "subprocess.Popen[str]") -> tuple[float, float]:
    """CPU seconds, and the most memory in MB."""
    times = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    peak_kb, = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return sum(map(int, times)) / os.sysconf("SC_CLK_TCK"), int(peak_kb) / 1000


def figures(name: str, records: int, cpu_seconds: float, peak_mb: float, target: str = "") -> list[Figure]:
    return [Figure(f"{name}: records for each second of CPU", [records / cpu_seconds], "{:,.0f}", target),
            Figure(f"{name}: records lost", [1 - records / (RECORDS_PER_SECOND * SECONDS)], "{:.1%}"),
            Figure(f"{name}: peak memory", [peak_mb], "{:.0f} MB")]


def measure() -> list[Figure]:
    sets = data_sets()
    with Lab() as lab:
        host, config = lab.namespace("hub"), lab.write("flows.toml", CONFIGURATION)
        hub = host.start_hub(config=config)
        send(host, sets)
        checks = host.run([inquest_binary(), "doctor", "--config", config, "--cgroup", host.cgroup], check=False).stdout
        ours = figures("hub", int(re.findall(r"(\d+) records of IPFIX", checks)[0]), *cost(hub.process), "200,000")
        hub.stop()

        directory = lab.write("nfcapd/.keep", "").parent
        nfcapd = host.spawn(["nfcapd", "-b", "127.0.0.1", "-p", PORT, "-w", directory, "-B", 1 << 24],
                            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        host.wait_for_port(PORT, "udp")
        send(host, sets)
        spent = cost(nfcapd)
        nfcapd.terminate()
        nfcapd.wait()
        stored = sum(int(re.findall(r"Flows: (\d+)", host.run(["nfdump", "-I", "-r", file]).stdout)[0])
                     for file in directory.glob("nfcapd.2*"))
        return ours + figures("nfcapd", stored, *spent)
