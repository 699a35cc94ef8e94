"""The web page on a month of a fleet.

Chromium opens the page of a hub whose SQLite store holds 30 days of a simulated fleet: 200 users, 10,000 jobs, 20
hosts on one link, and 500 tenants with 5,000 files. Every tenant asks in every hour. The hub has stored the link's
ledger, and the browser shares its two cores.

A view's time runs from the change of address until every panel and chart is drawn. Each round asks for another range,
so that no answer is shared. A suggestion's time runs from the key until the list is shown. The first search after a
start reads the month's names, and the page makes it before anybody types. This benchmark needs `fill_store` beside
the binary.
"""

import json
import sqlite3
import subprocess
import time
from contextlib import closing

from bench.figures import Figure
from demo.wait import wait_for
from lab.data import fleet_month
from lab.netns.hosts import Lab
from lab.paths import REPOSITORY

ROUNDS = 5
TARGETS = {"first search": "", "a suggestion": "under 0.2 s"}


def measure() -> list[Figure]:
    subprocess.run([REPOSITORY / "scripts/install-npm"], check=True)
    with Lab() as lab:
        host, now = lab.namespace("hub"), int(time.time()) // 60 * 60
        config = fleet_month.write(lab.directory, now)
        hub = host.start_hub(config=config, data=lab.directory / "data")
        with closing(sqlite3.connect(hub.data / "history.db", timeout=60)) as database:
            stored = "SELECT count(*) FROM summaries WHERE series = 'usage/ny:chi'"
            wait_for(lambda: int(database.execute(stored).fetchone()[0]) >= fleet_month.DAYS * 24 - 2,
                     "the hub to store the ledger", timeout=900, every=2)
        setting = {"url": hub.url().rstrip("/"), "token": fleet_month.READ_TOKEN, "now": now, "rounds": ROUNDS}
        timed = host.run(["node", REPOSITORY / "bench/page.mjs", json.dumps(setting)], timeout=900)
    return [Figure(what, samples, "{:.2f} s", TARGETS.get(what, "under 1 s"))
            for what, samples in json.loads(timed.stdout).items()]
