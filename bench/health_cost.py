"""Peaks, round trips and DSCP

These figures compare today's agent with that of commit e326012, which measures none of the three. The instructions are
counted as in `bench/run packet_growth`. For the stored row, both agents watch one host for 20 s. It has 200 flows that
send a random amount every second, half of them by TCP. The figure is the size of their stored blocks, which have the
same rows.
"""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from bench.figures import Figure
from bench.packet_growth import against
from demo.binary import inquest_binary
from lab.data.releases import release_binary
from lab.netns.hosts import Lab
from lab.netns.one_router import OneRouter

EARLIER = "e326012"
FLOWS = """
import random, socket, sys, time
streams = [socket.create_connection((sys.argv[1], port)) for port in range(6000, 6100)]
datagrams = socket.socket(type=socket.SOCK_DGRAM)
for _ in range(20):
    began = time.monotonic()
    for port, stream in enumerate(streams, 6000):
        stream.sendall(bytes(int(random.lognormvariate(9, 1.5)) + 1))
        for _ in range(int(random.lognormvariate(1, 1)) + 1):
            datagrams.sendto(bytes(random.randrange(1400)), (sys.argv[1], port))
    time.sleep(max(0, began + 1 - time.monotonic()))
"""
SINK = """
import selectors, socket
ready = selectors.DefaultSelector()
for port in range(6000, 6100):
    datagrams = socket.socket(type=socket.SOCK_DGRAM)
    datagrams.bind(("", port))
    ready.register(datagrams, selectors.EVENT_READ)
    ready.register(socket.create_server(("", port)), selectors.EVENT_READ, "listens")
while True:
    for key, _ in ready.select():
        if key.data:
            ready.register(key.fileobj.accept()[0], selectors.EVENT_READ)
        elif not key.fileobj.recv(1 << 20) and key.fileobj.type == socket.SOCK_STREAM:
            ready.unregister(key.fileobj)
"""


def block_bytes(store: Path) -> int:
    with closing(sqlite3.connect(store / "history.db")) as database:
        return int(database.execute("SELECT sum(length(data)) FROM blocks WHERE dataset = 'traffic'").fetchone()[0])


def row_growth() -> float:
    with Lab() as lab:
        host, peer = OneRouter(lab, ["chi-1", "ny-1"]).hosts.values()
        peer.spawn(["/usr/bin/python3", "-c", SINK])
        peer.wait_for_port(6099)
        stores = [lab.directory / name for name in ("today", "earlier")]
        agents = [host.spawn([binary, "agent", "--config", lab.config, "--cgroup", host.cgroup, "--data", store])
                  for binary, store in zip((inquest_binary(), release_binary(EARLIER)), stores)]
        time.sleep(3)
        host.run(["/usr/bin/python3", "-c", FLOWS, peer.address], uid=5001)
        for agent in agents:
            agent.terminate()
            agent.wait()
        return block_bytes(stores[0]) / block_bytes(stores[1])


def measure() -> list[Figure]:
    return [*against(EARLIER, ["6.12"]), Figure("a stored row", [row_growth() for _ in range(3)], target="1.2 at most")]
