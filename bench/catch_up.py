"""Catching up after an outage.

200 simulated agents return to a SQLite hub with default settings after three days. Each has two days of minutes and one
day of seconds to send, beside its live data. A second has 10 rows, and a minute has 40. The agents behave like real
ones: each has one connection, sends live data first, puts 300 frames in a batch, and pauses when the hub is busy. A
second's delay is the time from its end to its receipt. The agents and the hub share the machine's CPUs. At the end, the
hub's total must equal what it confirmed. Set `CATCH_UP_MINUTES` to stop the agents early.
"""

import http.client
import os
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from bench.figures import Figure
from demo.error import LabError
from demo.netns.hosts import Lab
from lab.fleet.agents import Hub
from lab.fleet.batches import PUSH_PATH, Receipt, block, piece, run_batch, traffic_row

HOSTS, DAY, PIECES_IN_A_BATCH, LONGEST_PAUSE = 200, 86400, 300, 20
ATTEMPTS = 3
ROWS = {1: 10, 60: 40}
BYTES_A_SECOND = 1_200_000


def traffic(span: int) -> dict[str, bytes]:
    size = BYTES_A_SECOND * span // ROWS[span]
    return {"traffic": block([traffic_row(size, user=f"user{row % 7}", job=f"slurm:{row}", program="rsync", site="chi",
                                          peer=f"10.5.1.{row}", port="873") for row in range(ROWS[span])])}


BLOCKS = {span: traffic(span) for span in ROWS}


@cache
def backlog(until: int) -> list[tuple[int, list[bytes]]]:
    """The pieces of each batch, and the seconds that they stand for."""
    since, batches = until - 3 * DAY, []
    for span, starts in ((60, range(since, until - DAY, 60)), (1, range(until - DAY, until))):
        for first in range(0, len(starts), PIECES_IN_A_BATCH):
            pieces = [piece([range(start - since + 1, start - since + 1 + span)], start, BLOCKS[span], span,
                            complete=span > 1) for start in starts[first:first + PIECES_IN_A_BATCH]]
            batches.append((span * len(pieces), pieces))
    return batches


class Agent:
    def __init__(self, hub: Hub, number: int, outage_ended: int) -> None:
        self.host, self.noise = f"host-{number}", random.Random(number)
        self.hub, self.connection = hub, http.client.HTTPConnection(*hub.address)
        self.backlog = iter(backlog(outage_ended))
        self.first = self.sent_until = int(time.time())
        self.delays: list[float] = []
        self.caught_up_seconds = 0

    def post(self, batch: bytes) -> bool:
        for _ in range(ATTEMPTS):
            try:
                self.connection.sock = self.connection.sock or self.hub.connect()
                self.connection.request("POST", PUSH_PATH, batch)
                answer = self.connection.getresponse()
                body = answer.read()
            except ConnectionError:
                self.connection.close()
                continue
            if answer.status != 200:
                raise LabError(f"{answer.status} {body!r}")
            return Receipt.of(body).verdict == "stored"
        raise LabError(f"the hub hung up {ATTEMPTS} times in a row")

    def send_live(self) -> None:
        if starts := range(self.sent_until, int(time.time())):
            pieces = [piece([range(start - self.first + 1, start - self.first + 2)], start, BLOCKS[1])
                      for start in starts]
            if self.post(run_batch(self.host, "rlive", pieces, live=True)):
                self.delays += [time.time() - start - 1 for start in starts]
                self.sent_until = starts.stop

    def run(self, unfinished: set["Agent"], deadline: float) -> None:
        waiting, pause_until = next(self.backlog, None), 0.0
        try:
            while unfinished and time.monotonic() < deadline:
                self.send_live()
                if waiting is None or time.time() < pause_until:
                    time.sleep(1 - time.time() % 1)
                elif not self.post(run_batch(self.host, "rbacklog", waiting[1])):
                    pause_until = time.time() + self.noise.randint(1, LONGEST_PAUSE)
                else:
                    self.caught_up_seconds += waiting[0]
                    if (waiting := next(self.backlog, None)) is None:
                        unfinished.discard(self)
        finally:
            unfinished.clear()


def measure() -> list[Figure]:
    with Lab() as lab:
        hub = Hub(lab.namespace("fleet"), "")
        outage_ended, began = int(time.time()) // 60 * 60, time.monotonic()
        agents = [Agent(hub, number, outage_ended) for number in range(HOSTS)]
        unfinished, deadline = set(agents), began + 60 * float(os.environ.get("CATCH_UP_MINUTES", "inf"))
        with ThreadPoolExecutor(HOSTS) as pool:
            list(pool.map(Agent.run, agents, [unfinished] * HOSTS, [deadline] * HOSTS))
        minutes = (time.monotonic() - began) / 60
        status = Path(f"/proc/{hub.daemon.process.pid}/status").read_text()
        stored = hub.ask("who", {"since": "4d", "by": "none"})["summary"]["sent_bytes"]
        if stored != (sent := sum(agent.caught_up_seconds + len(agent.delays) for agent in agents) * BYTES_A_SECOND):
            raise LabError(f"the hub has {stored} of {sent} bytes")
        hub.daemon.stop()
    delays = [delay for agent in agents for delay in agent.delays]
    return [Figure("live data: the latest second", [max(delays)], "{:.1f} s late", "under 5 s"),
            Figure("live data: the median second", [statistics.median(delays)], "{:.1f} s late"),
            Figure("the hub's peak memory", [int(status.partition("VmHWM:")[2].split()[0]) / 1000], "{:.0f} MB",
                   "under 1,000 MB"),
            Figure("length of the run", [minutes], "{:.0f} minutes"),
            Figure("share of the outage that the hub has by then",
                   [sum(agent.caught_up_seconds for agent in agents) / (HOSTS * 3 * DAY)], "{:.0%}")]
