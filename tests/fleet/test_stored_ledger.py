"""A real hub stores a link's ledger, and its answers stay equal to what the simulated agents sent."""

import sqlite3
import time
from contextlib import closing

import pytest

from demo.wait import wait_for
from lab.fleet.agents import Hub
from lab.fleet.hubs import reload
from lab.fleet.many_flows import LINK, Fleet


@pytest.mark.parametrize("store", ["sqlite", "clickhouse"])
def test_answers_are_exact_before_and_after_late_data_and_a_new_configuration_are_joined(cluster, store):
    fleet, since = Fleet(2, 4, 1000), int(time.time()) // 60 * 60 - 1800
    minutes = range(since, since + 600, 60)
    store_toml = cluster.toml(database="ledger") if store == "clickhouse" else ""
    hub = Hub(cluster.host, fleet.toml() + store_toml, f"ledger-{store}")

    def stored_minutes():
        if store == "clickhouse":
            return int(cluster.servers[0].sql("SELECT uniqExact(start) FROM ledger.summaries WHERE unit = 60")[0][0])
        with closing(sqlite3.connect(f"file:{hub.data}/history.db?mode=ro", uri=True)) as database:
            return database.execute("SELECT count(*) FROM summaries WHERE unit = 60").fetchone()[0]

    def is_joined(senders, service):
        answer = hub.ask("explain", {"subject": LINK, "by": "service", "since": since, "until": since + 600})
        [charged] = [row["bytes"] for row in answer["rows"] if row["service"] == service]
        assert charged == senders * 1500 * sum(fleet.packets(start, 60)[0] for start in minutes)
        return not any("still joining" in note for note in answer["notes"])

    try:
        hub.deliver(fleet.batch(host, minutes) for host in range(1, fleet.hosts))
        wait_for(lambda: stored_minutes() == len(minutes), "the ledger", timeout=120)
        wait_for(lambda: is_joined(3, "replicator"), "the first data to be joined", timeout=120)
        hub.deliver([fleet.batch(0, minutes)])
        wait_for(lambda: is_joined(4, "replicator"), "the late data to be joined", timeout=120)
        hub.config.write_text(fleet.toml().replace('name = "replicator"', 'name = "copies"') + store_toml)
        reload(hub.daemon)
        wait_for(lambda: is_joined(4, "copies"), "the new configuration to be joined", timeout=120)
    finally:
        hub.daemon.stop()
