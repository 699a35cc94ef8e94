"""A hub's alerts, through a real Alertmanager and to a webhook. The NFS requests are made up."""

import http.server
import json
import shlex
import threading
import time
from subprocess import DEVNULL

import pytest

from demo.wait import wait_for
from lab.data.history import made_up_store
from lab.fleet.batches import batch, block, frame, latency_bucket
from lab.fleet.hubs import HubClient
from lab.netns.hosts import Lab

HUB, ALERTMANAGER, HOOKS = "127.0.0.1:9470", "127.0.0.1:9093", ("127.0.0.1", 9100)
TENANT = 'ac"me \\ ø'

HUB_TOML = f"""
[[sla]]
name = "gold"
match = {{ tenant = "*" }}
p99 = "10ms"
window = "1s"

[[alert]]
alertmanager = "http://{ALERTMANAGER}"
hold = "1s"

[[alert]]
webhook = "http://{HOOKS[0]}:{HOOKS[1]}/direct/s3cret"
token_file = "hook-token"
"""

ALERTMANAGER_YAML = f"""
route: {{receiver: pager, group_by: [finding], group_wait: 0s, group_interval: 1s}}
receivers: [{{name: pager, webhook_configs: [{{url: "http://{HOOKS[0]}:{HOOKS[1]}/pager"}}]}}]
"""


class Site:
    """A hub, and what it tells: `paged` is Alertmanager's word, and `hooked` its own."""

    def __init__(self, lab):
        self.host = lab.namespace("hub")
        lab.write("hook-token", "hook-7c1e55d09a", 0o600)
        lab.write("alertmanager.yml", ALERTMANAGER_YAML)
        self.settings = HUB_TOML
        self.paged, self.hooked, self.tokens = [], [], set()
        self.hook_status = 200
        self.serial = self.sent_until = 0
        self.client = HubClient(self.host, f"http://{HUB}")
        site = self

        class Hooks(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status = 200 if self.path == "/pager" else site.hook_status
                if self.path == "/pager":
                    site.paged += body["alerts"]
                elif status == 200:
                    site.hooked.append(body)
                    site.tokens.add(self.headers["Authorization"])
                self.send_response(status)
                self.end_headers()

        with self.host.inside():
            self.hooks = http.server.HTTPServer(HOOKS, Hooks)
        threading.Thread(target=self.hooks.serve_forever, daemon=True).start()

    def start_hub(self):
        self.hub = self.host.start_hub("--listen", HUB, config=self.host.lab.write("hub.toml", self.settings))

    def start_alertmanager(self):
        self.host.spawn(["prometheus-alertmanager", "--config.file=alertmanager.yml", "--storage.path=alertmanager",
                         f"--web.listen-address={ALERTMANAGER}", "--cluster.listen-address="], stderr=DEVNULL)
        self.host.wait_for_port(9093)

    def push(self, start, blocks, coverage=()):
        self.serial += 1
        assert self.client.push(batch("ny-1", [frame(self.serial, start, blocks, coverage=coverage)])).status == 200

    def serve_until(self, latency_ms, condition, what):
        """Sends each second's hundred reads, all of them slow in the server or not."""
        def serve():
            if (second := int(time.time())) > self.sent_until:
                self.sent_until, total_ns = second, 100 * latency_ms * 10**6
                row = ([TENANT, "5001", "fio", "", "/", "10.0.0.9", "/mnt", "/mnt/f", "read"],
                       [100, 409600, 0, 0, total_ns, 100, 0, 0, total_ns])
                requests = block([row], [{latency_bucket(latency_ms * 10**6): 100}])
                self.push(second, {"nfs": requests}, [("nfs", second, second + 1, "")])
            return condition()

        return wait_for(serve, what)

    def report(self, server, ended):
        """An agent's own finding."""
        now = int(time.time())
        body = {"format": 1, "id": server, "key": server, "kind": "stuck", "severity": "page", "subject": server,
                "started_at": now - 20, "detected_at": now - 10, "revision": 1 + ended, "about": {"server": [server]},
                "evidence": {"text": "Stuck."}, "witnesses": [], **({"ended_at": now} if ended else {})}
        self.push(now, {"findings": block([([json.dumps(body)], [1])])})

    def findings(self, *options):
        return self.hub.query("findings", "--since", "1h", *options)["rows"]

    def pages(self, status, kind):
        return [alert for alert in self.paged if alert["status"] == status and alert["labels"]["kind"] == kind]

    def hooks_about(self, server):
        return [body["status"] for body in self.hooked if body["server"] == server]


@pytest.fixture
def site():
    with Lab() as lab:
        made = Site(lab)
        with made.hooks:
            yield made
            made.hooks.shutdown()


def test_alertmanager_pages_for_a_breach_and_resolves_it(site):
    site.start_alertmanager()
    site.start_hub()
    alert = site.serve_until(50, lambda: site.pages("firing", "sla"), "the page")[0]
    name = alert["labels"].pop("finding")
    assert alert["labels"] == {"alertname": "InquestSla", "severity": "page", "kind": "sla", "sla": "gold",
                               "tenant": TENANT, "server": "10.0.0.9", "cause": "server"}
    assert "the objective is 10.0 ms" in alert["annotations"]["description"]
    assert site.hub.query(*shlex.split(alert["annotations"]["command"])[1:])["summary"]["server_ms"] == 50

    site.serve_until(1, lambda: name in [each["labels"]["finding"] for each in site.pages("resolved", "sla")], "an end")
    wait_for(lambda: [body["status"] for body in site.hooked if body["id"] == name] == ["firing", "resolved"], "hooks")
    assert site.findings("--where", f"id={name}")[0]["ended_at"] is not None
    assert site.tokens == {"Bearer hook-7c1e55d09a"}


def test_receivers_that_are_down_lose_nothing_though_the_hub_crashes_meanwhile(site):
    site.hook_status = 503
    # An alert that is already over stays firing for longer than this test can take.
    site.settings = HUB_TOML.replace('hold = "1s"', 'hold = "10m"')
    site.start_hub()
    site.report("lasting", ended=False)
    site.report("over", ended=True)
    site.hub.wait_for_log("HTTP 503")
    wait_for(lambda: len(site.findings("--where", "kind=stuck")) == 2, "both findings")
    assert "s3cret" not in site.hub.log()
    site.hub.kill()

    site.hook_status = 200
    site.start_hub()
    site.hub.wait_for_log("sending alerts to alertmanager")
    site.start_alertmanager()
    wait_for(lambda: {alert["labels"]["server"] for alert in site.pages("firing", "stuck")} == {"lasting", "over"},
             "both pages")
    site.report("lasting", ended=True)
    for server in ("lasting", "over"):
        wait_for(lambda: site.hooks_about(server) == ["firing", "resolved"], f"both hooks about {server}")


@pytest.mark.parametrize("has_hub", [True, False])
def test_an_agent_finds_a_slow_down_in_its_history_and_one_process_alerts(site, has_hub):
    start = int(time.time()) - 100
    with made_up_store(site.host.data) as store:
        for second in range(90):
            store.frame(site.host.name, start + second, ["nfs"])
            network_ns = 9_000_000 if 40 <= second < 70 else 1_000_000
            store.requests({network_ns + 1_000_000: 100}, network_ns, user="acme", server="10.0.0.9", op="read")
    if has_hub:
        site.start_hub()
    config = site.host.lab.write("agent.toml", HUB_TOML.replace('"10ms"', '"1s"'))
    site.host.start_agent(*(["--hub", f"http://{HUB}"] if has_hub else []), config=config)

    def hooks():
        return [body for body in site.hooked if body["kind"] == "latency"]

    wait_for(lambda: "resolved" in [body["status"] for body in hooks()], "the end")
    assert [(body["status"], body["cause"], body["subject"]) for body in hooks()] == [
        (status, "network", "acme on 10.0.0.9") for status in ("firing", "resolved")]
