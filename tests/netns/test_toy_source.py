"""tests/toy is one directory and one line in the list of modules. That must be enough for all of this."""

import json
from pathlib import Path

from demo.binary import inquest_binary
from demo.wait import wait_for
from lab.fleet.agents import Hub
from lab.netns.hosts import Lab

PICKED = [{"kind": "pear", "picked": 5}, {"kind": "apple", "picked": 3}]


def test_a_new_source_is_stored_pushed_queried_routed_and_scraped(monkeypatch):
    monkeypatch.setenv("INQUEST", str(Path(inquest_binary()).with_name("inquest_toy")))
    with Lab() as lab:
        host = lab.namespace("farm")
        hub = Hub(host, "")
        agent = host.start_agent("--hub", hub.url, config=lab.write("agent.toml", ""))
        wait_for(lambda: hub.ask("fruit", {})["rows"], "the fruit", every=0.2)
        agent.stop()

        assert agent.query("fruit")["rows"] == PICKED
        assert hub.ask("fruit", {})["rows"] == PICKED
        assert json.loads(hub.run("fruit", "--by", "host", "--json").stdout)["rows"] == [{"host": "farm", "picked": 8}]
        assert 'inquest_fruit_total{kind="pear"} 5\n' in hub.request("/metrics").body.decode()
