"""Two hubs on one cluster, with a real agent, a real snmpd and a webhook."""

import http.server
import json
import math
import subprocess
import threading
import time

import pytest

from demo.netns.sites import SITES_TOML
from demo.netns.snmpd import COMMUNITY, start_snmpd
from demo.wait import wait_for
from lab.fleet.agents import Hub, host_batch
from lab.fleet.cluster import Cluster
from lab.netns.hosts import Lab
from lab.netns.one_router import OneRouter

PORTS = (9470, 9471)
SETTINGS = SITES_TOML + f"""
[hub]
url = ["http://127.0.0.1:{PORTS[0]}", "http://127.0.0.1:{PORTS[1]}"]

[[switch]]
name = "edge"
address = "10.5.2.1:161"
community_file = "community"
poll = "250ms"

[[link]]
name = "ny:chi"
switch = "edge"
interface = "chi-1"
direction = "out"
framing_bytes = 14

[[alert]]
webhook = "http://127.0.0.1:9480/"
"""


def start_webhook(host):
    alerts = []

    class Webhook(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            alerts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with host.inside():
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 9480), Webhook)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return alerts


@pytest.mark.full
def test_a_switch_counts_once_an_alert_fires_once_and_an_agent_fails_over():
    with Lab() as lab:
        net = OneRouter(lab, ["ny-1", "chi-1"])
        host, ping = net["ny-1"], ["ping", "-q", net["chi-1"].address]
        lab.write("community", COMMUNITY, 0o600)
        start_snmpd(net.router)
        alerts = start_webhook(host)
        cluster = Cluster(host)
        config = SETTINGS + cluster.toml()
        first, second = (Hub(host, config, f"hub-{port}", port=port) for port in PORTS)
        agent = host.start_agent(config=first.config)

        def states():
            return [each["status"] for each in alerts if each["kind"] == "silent-agent" and each["host"] == "host-2"]

        def switch_bytes(hub, since, until):
            return hub.ask("links", {"since": since, "until": until})["rows"][0]["switch_bytes"]

        def wait_until_counted(until):
            wait_for(lambda: switch_bytes(second, until - 1, until), "the switch's count", every=1)

        # It is heard once and never again, which both hubs could page for. With ny-1's address, it would be renamed.
        first.deliver([host_batch(2, [int(time.time())])])

        host.spawn([*ping, "-i", "0.2", "-w", "900"], stdout=subprocess.DEVNULL)  # So that pollers see snmpd refresh.
        for port in PORTS:
            polled = f"SELECT host FROM inquest.coverage WHERE host LIKE '%:{port}' AND problem = ''"
            wait_for(lambda: cluster.servers[0].sql(polled), f"the polls of hub {port}", every=0.5)
        since = math.ceil(time.time())
        wait_until_counted(since + 1)
        before = net.delivered_to("chi-1")
        host.run([*ping, "-f", "-s", "1400", "-c", "5000"])
        flood = (net.delivered_to("chi-1") - before).frame_bytes
        until = math.ceil(time.time()) + 8
        wait_until_counted(until)
        for hub in (first, second):
            assert 0.9 * flood < switch_bytes(hub, since, until) < 1.1 * flood

        wait_for(states, "the alert", 240, every=0.5)
        first.daemon.stop()
        host.run([*ping, "-f", "-c", "100"], cgroup="afterwards")
        wait_for(lambda: second.deliver([host_batch(2, [int(time.time())])]) or "resolved" in states(),
                 "the second hub to take over and resolve the alert", 240, every=2)
        assert states() == ["firing", "resolved"]

        agent.stop()
        question = {"since": "1h", "until": int(time.time()) + 60, "by": "cgroup,peer,protocol", "limit": 0}
        own = agent.query("who", *(f"--{name}={value}" for name, value in question.items()))["rows"]
        assert second.ask("who", {**question, "where": "host=ny-1"})["rows"] == own
        assert any("afterwards" in (row["cgroup"] or "") for row in own)
