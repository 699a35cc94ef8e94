"""The incident of demo/incident.py beside the routers' own counters, for a minute of a lossy bottleneck."""

import json
import math
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from demo.error import LabError
from demo.incident import (CACHED, FLOOD_PORT, LINK, ORIGIN_PORT, REPLICATED, RSYNC_PORT, USERS, Incident,
                           wait_until_counted)
from demo.netns.hosts import ETHERNET_HEADER_BYTES, Counter, Lab
from lab.netns.priority import give_priority

CALM_SECONDS, INCIDENT_SECONDS = 10, 60
CONTAINER = "docker/" + "c0ffee" * 10 + "abcd"

# What tells each user's packets apart as they enter Chicago.
TRUTH = {
    **{user: f"tcp sport {port}" for user, (_, port) in REPLICATED.items()},
    **{user: f"tcp dport {port}" for user, (_, port) in CACHED.items()},
    "erin": f"tcp dport {RSYNC_PORT}",
    "frank": f"meta nfproto ipv6 tcp sport {ORIGIN_PORT}",
    "mallory": f"ip saddr 10.5.2.11 udp dport {FLOOD_PORT}",
    "grace": f"ip saddr 10.5.2.11 udp dport {FLOOD_PORT + 1}",
    "strangers": "ip saddr 10.5.2.12",
}


def _count_by_user(incident: Incident) -> None:
    rules = "".join(f'iifname wan0 {match} counter comment "{user}"\n' for user, match in TRUTH.items())
    incident.net.edges["chi"].run(["nft", "-f", "-"], input="table inet truth {\nchain entering {\n"
                                  f"type filter hook forward priority 0\n{rules}}}\n}}\n")


def _send_from_a_container_behind_nat(incident: Incident) -> None:
    """grace's UDP leaves ny-2 under the host's address, and no socket receives it."""
    host, container = incident.net["ny-2"], incident.lab.namespace("container")
    container.cgroup = host.cgroup
    host.ip(f"link add docker0 type veth peer name eth0 netns {container.netns}",
            "address add 172.17.0.1/16 dev docker0", "link set docker0 up")
    container.ip("address add 172.17.0.2/16 dev eth0", "link set eth0 up", "route add default via 172.17.0.1")
    host.sysctl({"net.ipv4.ip_forward": 1})
    host.run(["nft", "-f", "-"], input="table ip docker {\nchain leaving {\ntype nat hook postrouting priority 100\n"
                                       "ip saddr 172.17.0.0/16 masquerade\n}\n}\n")
    container.spawn([sys.executable, "blast.py", incident.net["chi-1"].address, FLOOD_PORT + 1, 2], 5004, CONTAINER)


class _Reading(NamedTuple):
    second: int
    wire: Counter
    counters: dict[str, dict[str, int]]


def _read_routers(incident: Incident) -> _Reading:
    """The counters as a second begins. A reading that the machine delayed is taken again."""
    for attempt in range(1, 100):
        second = math.ceil(time.time())
        time.sleep(max(0, second - time.time()))
        wire = incident.net.edges["ny"].sent("wan0")
        with incident.net.edges["chi"].inside():
            listing = subprocess.check_output(["nft", "--json", "list", "table", "inet", "truth"])
        if time.time() - second < 0.04 + 0.01 * attempt:
            rules = [item["rule"] for item in json.loads(listing)["nftables"] if "rule" in item]
            return _Reading(second, wire, {rule["comment"]: rule["expr"][-1]["counter"] for rule in rules})
    raise LabError("the machine is too busy to read counters on time")


class Measured:
    """`bytes` and `packets` are the truth of each key of TRUTH, and `wire` that of the link."""

    def __init__(self, incident: Incident, flood_since: int, first: _Reading, last: _Reading) -> None:
        self.incident, self.hub, self.flood_since = incident, incident.hub, flood_since
        self.since, self.until = first.second, last.second
        self.wire = last.wire - first.wire
        self.bytes, self.packets = ({user: last.counters[user][unit] - first.counters[user][unit] for user in TRUTH}
                                    for unit in ("bytes", "packets"))

    def query(self, *arguments: object) -> Any:
        return self.hub.query(*arguments, "--since", self.since, "--until", self.until, "--limit", 0)

    def unseen_bytes(self) -> int:
        """The frames between the hosts that have no agent."""
        return self.bytes["strangers"] + ETHERNET_HEADER_BYTES * self.packets["strangers"]

    def errors_by_user(self) -> dict[str, float]:
        charged = {row["user"]: row["bytes"] for row in self.query("who", "--link", LINK, "--by", "user")["rows"]}
        return {user: charged[user] / self.bytes[user] - 1 for user in TRUTH if user != "strangers"}


@contextmanager
def measured_incidents() -> Iterator[list[Measured]]:
    """Two labs side by side, still running: one with an agent on every sender, and one with two hosts without."""
    with ExitStack() as labs:
        incidents = [Incident(labs.enter_context(Lab(users={**USERS, "grace": 5004}))) for _ in range(2)]
        for incident in incidents:
            _count_by_user(incident)
            incident.start_watching()
            for daemon in (incident.hub, *incident.agents.values()):
                give_priority(daemon.process)
        for incident in incidents:
            incident.start_usual_work()
        incidents[1].start_strangers()
        time.sleep(math.ceil(time.time()) + CALM_SECONDS - time.time())
        flood_since = int(time.time())
        for incident in incidents:
            incident.start_flood()
        for incident in incidents:
            _send_from_a_container_behind_nat(incident)
        firsts = [_read_routers(incident) for incident in incidents]
        lasts = []
        for incident, first in zip(incidents, firsts):
            time.sleep(max(0, first.second + INCIDENT_SECONDS - 0.5 - time.time()))
            lasts.append(_read_routers(incident))
        for incident, last in zip(incidents, lasts):
            wait_until_counted(incident.hub, last.second + 1)
        yield [Measured(incident, flood_since, first, last) for incident, first, last in zip(incidents, firsts, lasts)]
