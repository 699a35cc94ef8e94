"""A fleet on ClickHouse.

Simulated agents each send 2,000 rows a minute, in the real protocol, to one hub. The hub uses the lab's cluster of
ClickHouse 18.16, with two shards of two replicas, all on this one machine. The hosts are in 10 sites. Each has 1,000
flows to other hosts and 1,000 from them, with 200 users, 40 programs and 36 peers. Every byte count is random.

CPU time is measured while a minute's batches are processed. It is that of the hub's cgroup, and of the four servers
together, including merges. The link is one pair of sites. Its top ten is `who --link --by user --limit 10` over the 10
minutes, timed as a whole HTTP request. An agent's bytes are the bodies of its batches, for a host whose 2,000 flows are
busy in every second.
"""

import functools
import random
import time
from collections.abc import Callable
from pathlib import Path

from bench.figures import Figure
from demo.error import LabError
from demo.netns.hosts import Lab
from lab.fleet.agents import Hub
from lab.fleet.batches import batch, block, frame, number, text
from lab.fleet.cluster import Cluster, wait_for_progress

SITES, FLOWS, PEERS, MINUTES, ROUNDS = 10, 1000, 18, 10, 5
RULES = '[[link]]\nname = "s0:s1"\n[sites]\n' + "".join(f's{n} = ["10.{n}.0.0/16"]\n' for n in range(SITES))


def address(host: int) -> str:
    return f"10.{host % SITES}.{host // SITES // 250}.{host // SITES % 250 + 1}"


class SimulatedHost:
    """Flow F of every host goes to the host that is `step(F)` further on, so both ends of each flow have an agent."""

    def __init__(self, host: int, hosts: int, counts: list[list[bytes]]) -> None:
        self.host, self.counts = host, counts
        rows = []
        for sends in (True, False):
            for flow in range(FLOWS):
                step = flow % PEERS + flow % PEERS // (SITES - 1) + 1
                peer = (host + (step if sends else -step)) % hosts
                user = (host * 7 + flow // 50) % 200 if sends else 0
                job = host * 20 + flow // 50 if sends else 0
                rows.append(([f"user{user}", str(5000 + user), f"program{flow % 40}", f"slurm:{job}",
                              f"/system.slice/slurmstepd.scope/job_{job}", f"s{peer % SITES}", f"s{host % SITES}",
                              address(host), address(peer), "tcp", str(1000 + flow), "yes" if sends else "no"], ()))
        self.keys = block(rows).removesuffix(number(0) + text(b""))

    def batch(self, start: int, span: int = 60) -> bytes:
        measures = self.counts[start // span % len(self.counts)]
        traffic = self.keys + number(len(measures)) + b"".join(map(text, measures)) + text(b"")
        addresses = block([([address(self.host), f"s{self.host % SITES}"], [span])])
        return batch(f"host-{self.host}", [frame(start, start, {"traffic": traffic, "addresses": addresses}, span)],
                     resolution=span)


def draw_counts(seed: int, span: int = 60, ends_agree: bool = True) -> list[bytes]:
    """The encoded measures of a block: the flows that a host opened, then those that it answers.

    Hosts share them, so for the two ends of a flow to agree the halves must mirror each other, which packs too well.
    """
    noise = random.Random(seed)
    opened, answered = ([round(noise.lognormvariate(8, 2) * span) + 60 for _ in range(FLOWS)] for _ in range(2))
    answered = opened if ends_agree else answered
    sent = opened + [size // 40 + 52 for size in answered]
    received = [size // 40 + 52 for size in opened] + answered
    return [b"".join(map(number, column))
            for column in (sent, received, *([size // 1400 + 1 for size in each] for each in (sent, received)))]


def cpu_seconds(cgroups: list[Path]) -> float:
    return sum(int((cgroup / "cpu.stat").read_text().split()[1]) for cgroup in cgroups) / 1e6


def seconds_of(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began


def run_fleet(cluster: Cluster, size: int) -> dict[str, list[float]]:
    counts = [draw_counts(seed) for seed in range(MINUTES)]
    hosts = [SimulatedHost(host, size, counts) for host in range(size)]
    database = f"fleet{size}"
    hub = Hub(cluster.host, RULES + cluster.toml(database=database), database)
    cgroups = {"hub": [cluster.host.cgroup / database],
               "servers": [cluster.host.cgroup / server.name for server in cluster.servers]}
    since = int(time.time()) // 60 * 60 - 3600
    samples: dict[str, list[float]] = {name: [] for name in cgroups}
    for start in range(since, since + MINUTES * 60, 60):
        batches = [host.batch(start) for host in hosts]
        before = {name: cpu_seconds(each) for name, each in cgroups.items()}
        hub.deliver(batches, at_once=100)
        for name, each in cgroups.items():
            samples[name].append(cpu_seconds(each) - before[name])
    status = Path(f"/proc/{hub.daemon.process.pid}/status").read_text()
    samples["memory"] = [int(status.partition("VmHWM:")[2].split()[0]) / 1000]

    period: dict[str, object] = {"since": since, "until": since + MINUTES * 60, "by": "user", "limit": 10}
    on_link: dict[str, object] = {**period, "link": "s0:s1"}
    rows = size * MINUTES * 2 * FLOWS
    stored = cluster.servers[0].sql(f"SELECT sum(size) FROM {database}.blocks FINAL WHERE dataset = 'traffic'")
    if stored != [[str(rows)]] or len(hub.ask("who", on_link)["rows"]) != 11:
        raise LabError(f"{stored} of {rows} rows are stored, or the link has no top ten")
    for name, question in (("link", on_link), ("fleet", period)):
        samples[name] = [seconds_of(functools.partial(hub.ask, "who", question)) for _ in range(ROUNDS)]
    on_disk = f"SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = '{database}'"
    samples["disk"] = [sum(int(server.sql(on_disk)[0][0]) for server in cluster.servers[::2]) / rows]
    hub.daemon.stop()
    return samples


def roll_up_seconds_a_row(cluster: Cluster) -> float:
    """An hour of 20 hosts, stored by a hub whose clock is hours back, and rolled up by one whose clock is right."""
    counts = [draw_counts(seed) for seed in range(MINUTES)]
    hosts = [SimulatedHost(host, 1000, counts) for host in range(20)]
    config, since = cluster.toml(database="hour"), int(time.time()) // 3600 * 3600 - 4 * 3600
    hub = Hub(cluster.host, config, "hour", behind=int(time.time()) - since - 3900)
    hub.deliver([host.batch(start) for start in range(since, since + 3600, 60) for host in hosts], at_once=100)
    hub.daemon.stop()
    servers = [cluster.host.cgroup / server.name for server in cluster.servers]
    before = cpu_seconds(servers)
    hub = Hub(cluster.host, config, "hour")
    wait_for_progress(cluster.servers[:1], "minutes_rolled", since + 2 * 3600, "hour")
    hub.daemon.stop()
    return (cpu_seconds(servers) - before) / (len(hosts) * 60 * 2 * FLOWS)


def agent_bytes_a_minute(span: int) -> float:
    host = SimulatedHost(0, 1000, [draw_counts(seed, span, ends_agree=False) for seed in range(60 // span)])
    return sum(len(host.batch(start, span)) for start in range(1_800_000_000, 1_800_000_060, span))


def measure() -> list[Figure]:
    with Lab() as lab:
        cluster = Cluster(lab.namespace("fleet"), on_disk=True)
        roll_up = roll_up_seconds_a_row(cluster)
        small, large = run_fleet(cluster, 100), run_fleet(cluster, 1000)

    def growth(name: str) -> list[float]:
        return [sum(large[name]) / sum(small[name])]

    return [
        Figure("1,000 hosts: the hub's share of one core", [each / 60 for each in large["hub"]], "{:.1%}", "under 50%"),
        Figure("1,000 hosts: the hub's peak memory", large["memory"], "{:.0f} MB"),
        Figure("1,000 hosts: ClickHouse's share of one core", [each / 60 for each in large["servers"]], "{:.1%}"),
        Figure("1,000 hosts: its share for hourly roll-ups, from an hour of 20 hosts",
               [roll_up * 1000 * 2 * FLOWS / 60], "{:.1%}"),
        Figure("a row on disk, in each replica", large["disk"], "{:.1f} bytes"),
        Figure("20 million rows: a link's top ten", large["link"], "{:.2f} s", "under 1 s"),
        Figure("20 million rows: the whole fleet's top ten", large["fleet"], "{:.2f} s"),
        Figure("1,000 hosts against 100: the hub's CPU time", growth("hub"), "{:.1f} times", "10 at most"),
        Figure("1,000 hosts against 100: ClickHouse's", growth("servers"), "{:.1f} times", "10 at most"),
        Figure("1,000 hosts against 100: a link's top ten", growth("link"), "{:.1f} times", "10 at most"),
        *(Figure(f"an agent sends, at a resolution of {span} s", [agent_bytes_a_minute(span) * 8 / 60 / 1000],
                 "{:.1f} kbit/s") for span in (1, 10, 60)),
    ]
