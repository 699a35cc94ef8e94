"""Simulated agents that speak the real protocol, and hubs whose clock can be set back."""

import random
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from demo.binary import inquest_binary
from demo.error import LabError
from demo.netns.daemon import Daemon
from demo.netns.hosts import Host
from demo.wait import wait_for
from lab.data.history import SWITCH_SOURCE
from lab.fleet.batches import Row, batch, block, frame, traffic_row
from lab.fleet.hubs import HubClient
from lab.netns.clocks import clock_behind

ODD_NAMES = ["o'brien", "back\\slash\\", "'); DROP TABLE blocks; --", "björn 日本", "{shard}", "%_", ""]
ODD_FILE = "/vol/it's björn\\"


class Hub(HubClient):
    """A hub on loopback. `behind` sets its wall clock back by so many seconds."""

    def __init__(self, host: Host, config: str, name: str = "hub", behind: int = 0, port: int = 0) -> None:
        directory = host.lab.directory
        self.config, self.data = host.lab.write(f"{name}.toml", config), directory / f"{name}.data"
        argv = [inquest_binary(), "hub", "--config", self.config, "--data", self.data, "--listen", f"127.0.0.1:{port}"]
        with open(directory / f"{name}.log", "w") as log:
            process = host.spawn([*clock_behind(behind), *argv], cgroup=name, stdout=log, stderr=log)
        self.daemon = Daemon(process, Path(log.name), [], self.data)
        self.daemon.wait_until_ready()
        super().__init__(host, self.daemon.url())

    def deliver(self, batches: Iterable[bytes], at_once: int = 16) -> None:
        """Sends each batch until it is confirmed, as an agent does."""
        def until_taken(one: bytes) -> None:
            try:
                wait_for(lambda: self.push(one).status == 200, "a receipt", timeout=240, every=0.5)
            except LabError as error:
                raise LabError(f"{error}\n{self.daemon.log()}") from error

        with ThreadPoolExecutor(at_once) as pool:
            list(pool.map(until_taken, batches))

    def ask(self, command: str, parameters: Mapping[str, object]) -> Any:
        answer = self.request(f"/api/v1/{command}?{urlencode(parameters, doseq=True)}")
        if answer.status != 200:
            raise LabError(f"{command} {parameters}: {answer.status} {answer.body.decode()}")
        return answer.json()


def _traffic(number: int, start: int, span: int) -> list[Row]:
    """Hosts come in pairs: the even one, in ny, sends to the odd one, in chi. Both see the same bytes."""
    sends = number % 2 == 0
    ends = [f"10.5.{network}.{10 + number // 2}" for network in ((2, 1) if sends else (1, 2))]
    noise = random.Random(f"{number // 2} {start}")
    rows: list[Row] = []
    for port, user in enumerate(["alice", "repl", "5002", *ODD_NAMES], 1000):
        packets = noise.randrange(1, 900) * span
        keys, _ = traffic_row(0, user=user, uid=str(4000 + port), program=f"p{port % 3}", job=f"slurm:{port % 4}",
                              site="chi" if sends else "ny", local_site="ny" if sends else "chi", local=ends[0],
                              peer=ends[1], protocol="tcp", port=str(port), opened="yes" if sends else "no")
        size = packets * 1500
        rows.append((keys, [size, 0, packets, 0, 0, port % 2] if sends else [0, size, 0, packets, 0, 0]))
    rows.append((traffic_row(0, user="backup", site="oslo", peer="10.5.3.9")[0], [2**40 + start % 97, 7, 1, 1, 5, 0]))
    return rows


def _storage(noise: random.Random, span: int) -> dict[str, bytes]:
    requests: list[Row] = []
    latencies = []
    for job, file, op in [("vm:acme", "/vol/a.img", "read"), ("vm:acme", "/vol/a.img", "write"),
                          ("vm:globex", ODD_FILE, "read")]:
        latencies.append({noise.randrange(130, 175): noise.randrange(1, 40) * span for _ in range(6)})
        ops = sum(latencies[-1].values())
        requests.append((["qemu", "107", "qemu", job, "/", "10.5.1.20", "/vol", file, op],
                         [ops, ops * 4096, noise.randrange(2), 0, ops * 3_000_000, ops, ops * 100_000, ops * 900_000,
                          ops * 2_000_000, 1, noise.randrange(10**7)]))
    calls = sum(values[0] for _, values in requests)
    connection = (["10.5.1.20", "nfs", "c1", "healthy", "", "socket"],
                  [calls, span, calls, calls * 100_000, calls * 900_000, calls * 2_000_000, calls * 800_000,
                   calls * 200, calls * 4200, 0, 1, 0, 0, 0, 0, 2, noise.randrange(10**7)])
    return {"nfs": block(requests, latencies), "rpc": block([connection])}


def host_frame(number: int, start: int, span: int = 1) -> bytes:
    """Always the same frame for the same arguments, with every kind of history. Its number is its start."""
    noise = random.Random(f"{number} {start}")
    traffic = _traffic(number, start, span)
    site, address = traffic[0][0][6:8]
    blocks = {"traffic": block(traffic), "addresses": block([([address, site], [span])]),
              "interfaces": block([(["eth0"], [sum(values[place] for _, values in traffic) for place in range(5)])]),
              "aliases": block([(["user", "5002", "bob"], [1])]), **_storage(noise, span)}
    sources = ["traffic", "nfs"]
    if number == 0:
        sources.append("service:replicator")
        third = traffic[1][1][0] // 3
        blocks["services"] = block([(["replicator", user, "chi"], [third, 0]) for user in ("dan", "eve")])
    if start % 50 == 0:
        blocks["losses"] = block([(["traffic", "packets lost detail"], [3])])
    problem = "the probe's map is full" if number == 1 and start % 3600 < 10 else ""
    return frame(start, start, blocks, span, [(source, start, start + span, problem) for source in sources])


def sent_in_frame(number: int, start: int, span: int = 1) -> int:
    return sum(values[0] for _, values in _traffic(number, start, span))


def host_batch(number: int, starts: Iterable[int], span: int = 1) -> bytes:
    return batch(f"host-{number}", (host_frame(number, start, span) for start in starts), resolution=span)


def switch_batch(poller: str, starts: Iterable[int], bytes_a_second: int) -> bytes:
    def counts(start: int) -> bytes:
        return block([(["ny-edge", "wan0", "out"], [bytes_a_second, 9000, 0, start % 3, 1, start % 1000, 10**9])])

    return batch(poller, (frame(start, start, {"switches": counts(start)},
                                coverage=[(SWITCH_SOURCE, start, start + 1, "")]) for start in starts))
