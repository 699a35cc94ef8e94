"""Alerts at fleet size.

1,001 simulated agents in 11 sites send to one hub, in real time and in the real protocol. The hub has 100 links, and
five readers keep the view of one of them open. Each agent sends either 100 rows every second, or 2,000 rows every
minute. Both ends of each flow have an agent. ClickHouse is one server of version 18.16. The agents, the hub and that
server share the machine's CPUs.

After a calm minute or more, a user fills one link, and a service on it keeps a quarter of its rate. The alert's delay
is the time until a webhook has the page. With seconds, it counts from the start of the squeeze. With minutes, it counts
from the moment when the last batch of the first squeezed minute was sent. CPU time is measured in the calm minute
before. A delay of `inf` means that no alert came within 90 s.
"""

import http.client
import json
import math
import threading
import time

from bench.busy_hubs import STORES, Hubs, MeasuredHub, readers
from bench.figures import Figure
from demo.netns.hosts import Lab
from lab.data.pinned import Inbox
from lab.fleet.batches import PUSH_PATH, batch
from lab.fleet.many_flows import LINK, Fleet

MINUTE, PATIENCE, WEBHOOK_PORT = 60, 90, 9480


class Agents(threading.Thread):
    """Each has its own connection, and sends again with its next frame what the hub has not confirmed."""

    def __init__(self, hub: MeasuredHub, fleet: Fleet, since: int, span: int) -> None:
        super().__init__(daemon=True)
        self.hub, self.fleet, self.start_of_next, self.span = hub, fleet, since, span
        self.squeezed_from = math.inf
        self.sent_at: dict[int, float] = {}
        self.done = threading.Event()

    def send(self, host: int, frames: list[bytes], connection: http.client.HTTPConnection) -> None:
        if connection.sock is None:
            connection.sock = self.hub.connect()
        connection.request("POST", PUSH_PATH, batch(f"host-{host}", frames, resolution=self.span))

    @staticmethod
    def is_confirmed(connection: http.client.HTTPConnection) -> bool:
        try:
            answer = connection.getresponse()
            answer.read()
            return answer.status == 200
        except (OSError, http.client.HTTPException):
            connection.close()
            return False

    def run(self) -> None:
        connections = [http.client.HTTPConnection(*self.hub.address) for _ in range(self.fleet.hosts)]
        unconfirmed: list[list[bytes]] = [[] for _ in connections]
        while not self.done.wait(max(0, self.start_of_next + self.span - time.time())):
            starts = range(self.start_of_next, int(time.time()) - self.span + 1, self.span)
            for host, frames in enumerate(unconfirmed):
                frames += [self.fleet.frame(host, start, self.span, start >= self.squeezed_from) for start in starts]
            while any(unconfirmed):
                waiting = [host for host, frames in enumerate(unconfirmed) if frames]
                for host in waiting:
                    self.send(host, unconfirmed[host], connections[host])
                self.sent_at.update(dict.fromkeys(starts, time.time()))
                for host in waiting:
                    if self.is_confirmed(connections[host]):
                        unconfirmed[host] = []
                    if self.span > 1:
                        connections[host].close()
                if self.span == 1 or self.done.wait(1 if any(unconfirmed) else 0):
                    break
            self.start_of_next += len(starts) * self.span


def has_paged(webhook: Inbox) -> bool:
    return any((alert["kind"], alert["link"]) == ("congestion", LINK) for alert in map(json.loads, webhook.bodies[:]))


def squeeze(hubs: Hubs, fleet: Fleet, span: int) -> list[Figure]:
    hub = hubs.start(f"every{span}", f'[[alert]]\nwebhook = "http://127.0.0.1:{WEBHOOK_PORT + span}/"\n' + fleet.toml())
    for host in range(fleet.hosts):
        fleet.frame(host, 0, span)
    since = int(time.time()) // span * span
    agents = Agents(hub, fleet, since, span)
    agents.start()
    with Inbox(hubs.host, WEBHOOK_PORT + span) as webhook, readers(hub, 5, {"since": "10m"}) as answers:
        squeezed_from = agents.squeezed_from = since + (80 if span == 1 else 3 * MINUTE)
        time.sleep(max(0, squeezed_from + span - 1 - MINUTE - time.time()))
        before, scrapes = hub.cpu_seconds(), []
        for _ in range(6):
            began = time.monotonic()
            hub.request("/metrics")
            scrapes.append(time.monotonic() - began)
            time.sleep(max(0, 10 - scrapes[-1]))
        shares = [(after - earlier) / MINUTE for earlier, after in zip(before, hub.cpu_seconds())]
        while not has_paged(webhook) and time.time() < squeezed_from + span + PATIENCE:
            time.sleep(0.5)
        shown_at = squeezed_from if span == 1 else agents.sent_at[squeezed_from]
        delay = time.time() - shown_at if has_paged(webhook) else math.inf
    agents.done.set()
    agents.join()
    peak = hub.peak_mb()
    hub.daemon.stop()
    return [Figure("the alert's delay", [delay], "{:.1f} s", "15 s"),
            Figure("the hub's share of a core", shares[:1], "{:.0%}", "under 100%"),
            *([Figure("ClickHouse's share", shares[1:], "{:.0%}")] if hubs.servers else []),
            Figure("the hub's peak memory", [peak], "{:.0f} MB"),
            Figure("a scrape of `/metrics`", scrapes, "{:.3f} s", "0.1 s"),
            Figure("a reader's request", [seconds for _, seconds in answers], "{:.2f} s"),
            Figure("requests answered", [sum(status == 200 for status, _ in answers) / len(answers)], "{:.0%}")]


def measure() -> list[Figure]:
    figures = []
    for store in STORES:
        with Lab() as lab:
            hubs = Hubs(lab, store)
            for name, flows, span in (("seconds", 50, 1), ("minutes", 1000, MINUTE)):
                figures += [figure._replace(what=f"{store}, {name}: {figure.what}")
                            for figure in squeeze(hubs, Fleet(11, 91, flows, links=100), span)]
    return figures
