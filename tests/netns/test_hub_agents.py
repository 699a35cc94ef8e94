"""Real agents and a hub, through outages and crashes. The truth is each agent's own store."""

import http.server
import json
import shutil
import signal
import subprocess
import sys
import threading
import time

import pytest

from demo.binary import inquest_binary
from demo.netns.daemon import Daemon
from demo.netns.sites import SITES_TOML
from demo.wait import wait_for
from lab.fleet.hubs import HubClient, make_certificate, reload
from lab.netns.hosts import Lab
from lab.netns.one_router import OneRouter

EVERY_FIELD = "host,user,uid,program,job,site,peer,protocol,port"
LOCAL_HUB = "http://127.0.0.1:9470"
PING = ["ping", "-q", "-i", "0.05", "-s", "1000", "-w", "600"]


@pytest.fixture
def net():
    with Lab() as lab:
        yield OneRouter(lab, ["chi-1", "ny-1"])


def configure(net, hub="", rest=""):
    return net.lab.write("inquest.toml", f"{SITES_TOML}[hub]\n{hub}\n{rest}")


def keep_pinging(net):
    net["ny-1"].spawn([*PING, net["chi-1"].address], stdout=subprocess.DEVNULL)


def totals(daemon, host="ny-1"):
    answer = daemon.query("who", "--by", EVERY_FIELD, "--limit", "0", "--since", "1h",
                          "--until", int(time.time()) + 120, "--where", f"host={host}")
    return sorted(answer["rows"], key=str)


def sent(daemon, host="ny-1"):
    return sum(row["sent_bytes"] for row in totals(daemon, host))


def wait_for_more(daemon, host="ny-1"):
    before = sent(daemon, host)
    wait_for(lambda: sent(daemon, host) > before, f"more bytes of {host}", every=0.3)


class Middleman(http.server.ThreadingHTTPServer):
    """Passes batches on to the hub. While `withholding`, it keeps the receipts of those that changed the hub's sum."""

    def __init__(self, host, hub):
        with host.inside():
            super().__init__(("127.0.0.1", 9471), Relay)
        self.hub, self.client = hub, HubClient(host, LOCAL_HUB)
        self.withholding = True
        self.withheld, self.released = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()


class Relay(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        answer = self.server.client.push(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.withholding and sent(self.server.hub) > 0:
            self.server.withheld.set()
            self.server.released.wait()
            return
        self.send_response(answer.status)
        self.end_headers()
        self.wfile.write(answer.body)

    def log_message(self, *_):
        pass


@pytest.mark.parametrize("outage_seconds", [3, pytest.param(120, marks=pytest.mark.full)])
def test_after_an_outage_the_hub_equals_the_agents_exactly(net, outage_seconds):
    make_certificate(net.lab.directory, "hub", net["chi-1"].address)
    net.lab.write("write", "write-token", 0o600)
    net.lab.write("read", "read-token", 0o600)
    configure(net, f'url = "https://{net["chi-1"].address}:9470"\nlisten = "0.0.0.0:9470"\ntoken_file = "write"\n'
                   'read_token_file = "read"\ncertificate_file = "hub.pem"\nkey_file = "hub.key"\nca_file = "hub.pem"')
    hub = net["chi-1"].start_hub()
    agents = {name: host.start_agent() for name, host in net.hosts.items()}
    began = int(time.time()) + 1
    keep_pinging(net)
    wait_for_more(hub)
    hub.kill()
    agents["ny-1"].wait_for_log("no answer from")
    time.sleep(outage_seconds)
    hub = net["chi-1"].start_hub()
    agents["ny-1"].wait_for_log("works again")
    ended = int(time.time())
    for name, agent in agents.items():
        agent.stop()
        assert totals(hub, name) == totals(agent, name) != []
        span = ["--since", began, "--until", ended, "--where", f"host={name}", "--every", "1s"]
        series = agent.query("who", *span)
        assert series["rows"] and hub.query("who", *span) == series
        assert "write-token" not in agent.log() + hub.log()


@pytest.mark.parametrize("before, after", [("1s", "1s"), pytest.param("2s", "10s", marks=pytest.mark.full)])
def test_an_agent_killed_during_a_push_counts_nothing_twice(net, before, after):
    host = net["ny-1"]
    hub = host.start_hub()
    keep_pinging(net)
    with Middleman(host, hub) as middleman:
        agent = host.start_agent("--hub", "http://127.0.0.1:9471", config=configure(net, f'resolution = "{before}"'))
        assert middleman.withheld.wait(120)
        wait_for_more(agent)
        agent.kill()
        middleman.withholding = False
        agent = host.start_agent("--hub", "http://127.0.0.1:9471", config=configure(net, f'resolution = "{after}"'))
        agent.stop()
    assert totals(hub) == totals(agent) != []


def test_at_a_minute_the_seconds_stay_on_the_host_and_sigterm_hands_over_the_rest(net):
    host = net["ny-1"]
    hub = host.start_hub()
    agent = host.start_agent("--hub", LOCAL_HUB, config=configure(net, 'resolution = "1m"'))
    keep_pinging(net)
    wait_for_more(agent)
    agent.stop()
    assert totals(hub) == totals(agent) != []
    series = hub.query("who", "--every", "1s")
    assert {row["time"][-3:] for row in series["rows"]} == {"00Z"}
    row = wait_for(lambda: [row for row in hub.query("hosts")["rows"] if row["state"] == "stopped"], "its report")[0]
    assert (row["host"], row["resolution_seconds"], row["address"]) == ("ny-1", 60, "127.0.0.1")
    version = host.run([inquest_binary(), "--version"]).stdout
    assert version.split()[1] == row["version"] and row["commit"] in version and row["commit"] in hub.ask("hosts")


def test_hubs_with_stores_of_their_own_each_get_everything(net):
    host = net["ny-1"]
    first = host.start_hub()
    second = host.start_hub("--listen", "127.0.0.1:9472", data=net.lab.directory / "second")
    agent = host.start_agent("--hub", LOCAL_HUB, "--hub", "http://127.0.0.1:9472")
    keep_pinging(net)
    wait_for_more(first)
    first.stop()
    for _ in range(2):
        wait_for_more(second)
    first = host.start_hub()
    agent.stop()
    assert totals(first) == totals(second) == totals(agent) != []


@pytest.mark.full
def test_an_agent_whose_store_was_restored_from_a_backup_is_still_heard(net):
    host = net["ny-1"]
    hub = host.start_hub()
    keep_pinging(net)
    host.start_agent("--hub", LOCAL_HUB).stop()
    shutil.copytree(host.data, net.lab.directory / "backup")
    agent = host.start_agent("--hub", LOCAL_HUB)
    wait_for_more(hub)
    agent.stop()
    restored = Daemon(agent.process, net.lab.config, ["--data", str(net.lab.directory / "backup")], host.data)
    at_hub, in_backup = sent(hub), sent(restored)
    agent = host.start_agent("--hub", LOCAL_HUB, data=net.lab.directory / "backup")
    wait_for_more(agent)
    agent.stop()
    assert sent(hub) - at_hub == sent(agent) - in_backup


@pytest.mark.full
def test_an_agent_stops_although_its_hub_hangs_and_sends_the_rest_next_time(net):
    host = net["ny-1"]
    hub = host.start_hub()
    agent = host.start_agent("--hub", LOCAL_HUB)
    keep_pinging(net)
    wait_for_more(hub)
    hub.process.send_signal(signal.SIGSTOP)
    wait_for_more(agent)
    agent.stop()
    assert "the hub gets the rest at the next start" in agent.log()
    hub.process.send_signal(signal.SIGCONT)
    host.start_agent("--hub", LOCAL_HUB).stop()
    assert totals(hub) == totals(agent) != []


def test_a_skewed_clock_is_measured_and_shown(net):
    host = net["ny-1"]
    log = net.lab.directory / "hub.log"
    where = ["--data", str(net.lab.directory / "hub")]
    with open(log, "w") as output:
        late = ["env", "DONT_FAKE_MONOTONIC=1", "faketime", "-m", "-f", "-4.5", inquest_binary(), "hub", *where]
        hub = Daemon(host.spawn(late, stderr=output), log, where, net.lab.directory / "hub")
    hub.wait_until_ready()
    host.start_agent("--hub", LOCAL_HUB)
    row = wait_for(lambda: [row for row in hub.query("hosts")["rows"] if (row["skew_error_ms"] or 999) < 200],
                   "a measured skew", every=0.3)[0]
    assert abs(row["skew_ms"] - 4500) <= row["skew_error_ms"] + 0.01
    checks = json.loads(HubClient(host, LOCAL_HUB).run("doctor", "--json").stdout)["rows"]
    check = next(check for check in checks if check["subject"] == f"hub {LOCAL_HUB}")
    assert check["status"] == "limited" and "ahead of the hub's" in check["detail"]


def test_sighup_loses_no_packet_and_renames_a_site(net):
    host = net["ny-1"]
    hub = host.start_hub()
    agent = host.start_agent()
    flood = "import socket, sys, time; s = socket.socket(2, 2)\n" \
            "for _ in range(1500): s.sendto(bytes(72), (sys.argv[1], 9)); time.sleep(0.002)"
    sender = host.spawn([sys.executable, "-c", flood, net["chi-1"].address])
    wait_for_more(agent)
    configure(net, "url = 5")
    reload(agent, "keeping the old configuration")
    configure(net, f'url = "{LOCAL_HUB}"', '[[link]]\nname = "ny:chi"')
    reload(agent)
    sender.wait()
    udp = ["who", "--by", "site", "--where", "protocol=udp"]
    wait_for(lambda: hub.query(*udp)["summary"]["sent_bytes"] == 1500 * 100, "every datagram at the hub", every=0.3)
    assert "reloaded" not in str(agent.query("who")["gaps"])

    net.lab.write("inquest.toml", SITES_TOML.replace("chi", "chicago"))
    reload(agent)
    host.run([sys.executable, "-c", flood.replace("1500", "10"), net["chi-1"].address])
    agent.stop()
    answer = agent.query(*udp)
    assert {row["site"]: row["sent_bytes"] for row in answer["rows"]} == {"chi": 1500 * 100, "chicago": 10 * 100}
