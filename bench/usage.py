"""A month's usage of a large fleet.

1,000 hosts send over one link for 2,000 users in 50 teams, each user in one Slurm job at a time. A month of that
is 86 million rows of minutes, more than the benchmark can write. So a real hub stores the usage of the last six hours,
and its summaries are copied to the other hours of 30 days, with their stamps unchanged, since every host watched all of
each hour. A query reads only those summaries and the hosts' coverage and addresses, which the store has for every day.
"""

import json
import random
import sqlite3
import subprocess
import time
from contextlib import closing
from functools import partial
from itertools import product
from pathlib import Path

from bench.figures import Figure, interleaved, ratios
from demo.binary import inquest_binary
from demo.wait import wait_for
from lab.data.history import SWITCH_SOURCE, link_toml, made_up_store
from lab.netns.hosts import Lab

HOSTS, USERS, TEAMS = 1000, 2000, 50
HOUR, DAY = 3600, 86400
REAL_HOURS, HOURS = 6, 720
ROUNDS = 5


def address(host: int) -> str:
    return f"fd00:5:2::{host + 2:x}"


def fill_last_hours(directory: Path, until: int) -> None:
    draw = random.Random(1)
    packets = dict.fromkeys(range(until - REAL_HOURS * HOUR, until, 300), 0)
    with made_up_store(directory) as store:
        for host, start in product(range(HOSTS), packets):
            store.frame(f"ny-{host}", start, ["traffic"], 300)
            store.row("addresses", address=address(host), site="ny")
            for user in range(host, USERS, HOSTS):
                owner = {"user": f"user{user}", "uid": 10_000 + user, "job": f"slurm:{100_000 + user}"}
                sent = draw.randrange(1, 200_000)
                packets[start] += sent
                store.transfer("sent", sent, address(host), "10.5.1.1", program="rsync", port=873, **owner)
                if start % HOUR == 0:
                    store.row("jobs", None, job_name="sync", account=f"team{user % TEAMS}-a", count=1, **owner)
        for start, count in packets.items():
            store.switch(start, count, 300)


def cover_earlier_hours(directory: Path, until: int) -> None:
    since, real_since = until - HOURS * HOUR, until - REAL_HOURS * HOUR
    with made_up_store(directory) as store:
        for host, start in product(range(HOSTS), range(since, real_since, DAY)):
            store.frame(f"ny-{host}", start, ["traffic"], min(DAY, real_since - start))
            store.row("addresses", address=address(host), site="ny")
        store.frame("hub", since, [SWITCH_SOURCE], real_since - since)


def copy_summaries(database: sqlite3.Connection, until: int) -> None:
    for shift in range(REAL_HOURS, HOURS, REAL_HOURS):
        database.execute("INSERT OR REPLACE INTO summaries SELECT unit, start - ?, series, head, brief, full "
                         "FROM summaries WHERE series = 'usage/ny:chi' AND start >= ?",
                         (shift * HOUR, until - REAL_HOURS * HOUR))
    database.commit()


def measure() -> list[Figure]:
    until = int(time.time()) // HOUR * HOUR - HOUR
    with Lab() as lab:
        teams = "".join(f'[[team]]\nname = "team{team}"\nmatch = {{ account = "team{team}-*" }}\n'
                        for team in range(TEAMS))
        config = lab.write("hub.toml", link_toml(lab.directory, "100 Gbit/s") + teams)
        data = lab.directory / "history"
        fill_last_hours(data, until)
        hub = lab.namespace("hub").start_hub(config=config, data=data)
        with closing(sqlite3.connect(data / "history.db", timeout=60)) as database:
            stored = "SELECT count(*) FROM summaries WHERE series = 'usage/ny:chi' AND start >= ?"
            wait_for(lambda: int(database.execute(stored, (until - REAL_HOURS * HOUR,)).fetchone()[0]) >= REAL_HOURS,
                     "the hub to store the usage", timeout=3000)
            hub.stop()
            copy_summaries(database, until)
        cover_earlier_hours(data, until)

        def seconds(*options: str) -> float:
            began = time.monotonic()
            line = [inquest_binary(), "usage", "--config", str(config), "--data", str(data), "--json", "--since",
                    str(until - HOURS * HOUR), "--until", str(until), *options]
            answer = json.loads(subprocess.run(line, capture_output=True, check=True).stdout)
            took = time.monotonic() - began
            assert answer["rows"][0]["p95_bits_per_second"] > 0 and not answer["notes"], answer["notes"]
            return took

        runs = interleaved({"team": partial(seconds, "--limit", "0"),
                            "user": partial(seconds, "--by", "user", "--limit", "0")}, ROUNDS)
    return [Figure("a month by team", runs["team"], "{:.2f} s", "under 2 s"),
            Figure("a month by user, all 2,000", runs["user"], "{:.2f} s", "under 2 s"),
            Figure("by user against by team", ratios(runs["user"], runs["team"]), "{:.2f}")]
