"""Alerts reach chats, a pager and a cluster of real Alertmanagers, and a failure is said."""

import json
import socket
import time
from contextlib import closing
from subprocess import DEVNULL

import pytest

from demo.binary import inquest_binary
from demo.wait import wait_for
from lab.fleet.agents import Hub
from lab.fleet.batches import batch, block, frame
from lab.fleet.hubs import HubClient
from lab.fleet.receivers import PATHS, ROUTING_KEY, Receivers, slack_markup, url_of
from lab.netns.hosts import Lab

HOSTILE = "<!channel> *a* [b](http://c) & " + "ø" * 3000
SERVICES = "".join(f"""
[[alert]]
name = "{service}"
webhook = "{url_of(service)}"
format = "{service}"
labels = {{ cluster = "north" }}
page_url = "https://hub.example.org/inquest"
{'token_file = "routing-key"' if service == "pagerduty" else ""}
""" for service in PATHS)


@pytest.fixture
def host():
    with Lab() as lab:
        lab.write("routing-key", ROUTING_KEY, 0o600)
        yield lab.namespace("hub")


@pytest.fixture
def receivers(host):
    with closing(Receivers(host)) as made:
        yield made


def report(hub, ended, text="Stuck."):
    now = int(time.time())
    body = {"format": 1, "id": "a", "key": "a", "kind": "stuck", "severity": "page", "subject": "a",
            "started_at": now - 20, "detected_at": now - 10, "revision": 1 + ended, "about": {"server": ["filer"]},
            "evidence": {"text": text}, "witnesses": [], **({"ended_at": now} if ended else {})}
    hub.deliver([batch("ny-1", [frame(1 + ended, now, {"findings": block([([json.dumps(body)], [1])])}, coverage=[])])])


def run(host, command, settings, *more):
    return host.run([inquest_binary(), command, "--config", host.lab.write("own.toml", settings), *more], check=False)


def metric(hub, series):
    lines = hub.request("/metrics").body.decode().splitlines()
    return next(float(line.rpartition(" ")[2]) for line in lines if line.startswith(series))


def test_each_service_takes_the_start_and_the_end_with_users_text_as_text(host, receivers):
    hub = Hub(host, SERVICES)
    report(hub, False, HOSTILE)
    wait_for(lambda: all(receivers.taken.values()), "the alerts")
    report(hub, True, HOSTILE)
    wait_for(lambda: all(len(each) >= 2 for each in receivers.taken.values()), "their ends")
    name = hub.ask("findings", {"where": "kind=stuck"})["rows"][0]["id"]
    link = f"https://hub.example.org/inquest/#/findings?finding={name}&since="

    firing, resolved = (message["text"] for message in receivers.taken["slack"][:2])
    assert firing.startswith("Alert: stuck, filer\n&lt;!channel&gt;") and resolved.startswith("Resolved: stuck")
    assert slack_markup(firing) == [] and link in firing and "cluster=north" in firing

    card = receivers.taken["teams"][0]["attachments"][0]["content"]
    assert {part["type"] for each in card["body"] for part in each["inlines"]} == {"TextRun"}
    assert card["body"][1]["inlines"][0]["text"].startswith(HOSTILE[:50]) and card["actions"][0]["url"].startswith(link)

    trigger, resolve = receivers.taken["pagerduty"][:2]
    assert (trigger["event_action"], resolve["event_action"]) == ("trigger", "resolve")
    assert trigger["dedup_key"] == resolve["dedup_key"] and trigger["links"][0]["href"].startswith(link)
    assert trigger["payload"]["custom_details"]["labels"] == {"cluster": "north"}


def test_a_chat_takes_the_default_body_and_failures_are_counted_with_their_reason(host, receivers):
    receivers.answers = {"/busy": (429, "rate_limited", {"Retry-After": "6"}), "/picky": (400, "user_not_found", {})}
    hub = Hub(host, "".join(f'[[alert]]\nname = "{name}"\nwebhook = "{url_of(path)}"\n'
                            for name, path in (("chat", "slack"), ("busy", "/busy"), ("picky", "/picky"))))
    report(hub, False)
    wait_for(lambda: receivers.taken["slack"] and len(receivers.posted_at.get("/busy", [])) > 1, "a second attempt")
    first, second, *_ = receivers.posted_at["/busy"]
    assert second - first >= 6
    assert "HTTP 429: rate_limited" in hub.daemon.log() and "HTTP 400: user_not_found" in hub.daemon.log()
    assert metric(hub, 'inquest_alert_deliveries_total{receiver="chat",result="delivered"}') >= 1
    for name in ("busy", "picky"):
        assert metric(hub, f'inquest_alert_deliveries_total{{receiver="{name}",result="failed"}}') >= 1
        assert metric(hub, f'inquest_alerts_waiting{{receiver="{name}"}}') >= 1


def test_doctor_tries_each_receiver_and_the_rules_and_raises_no_alert(host, receivers):
    receivers.answers["/locked"] = (401, "", {})
    broken = {"dead": 'alertmanager = "http://127.0.0.1:9093"', "locked": f'webhook = "{url_of("/locked")}"',
              "revoked": f'webhook = "{url_of("/services/s3cret")}"'}
    settings = SERVICES + "".join(f'[[alert]]\nname = "{name}"\n{line}\n' for name, line in broken.items())
    done = run(host, "doctor", settings, "--cgroup", host.cgroup, "--json", "--hub", Hub(host, "").url)
    rows = json.loads(done.stdout)["rows"]
    assert {row["subject"].split()[2]: row["status"] for row in rows if row["subject"].startswith("alerts to")} == {
        **dict.fromkeys(PATHS, "ok"), **dict.fromkeys(broken, "failed")}
    assert [row["status"] for row in rows if row["subject"].startswith("rules of")] == ["ok"]
    assert done.returncode == 1 and "s3cret" not in done.stdout and not any(receivers.taken.values())


def test_a_test_alert_reaches_each_receiver_or_says_why_not(host, receivers):
    assert run(host, "test-alert", SERVICES).returncode == 0
    assert [len(each) for each in receivers.taken.values()] == [1, 1, 1]
    receivers.answers[PATHS["slack"]] = (410, "channel_is_archived", {})
    done = run(host, "test-alert", SERVICES, "slack")
    assert (done.returncode, done.stdout) == (1, "failed   slack: HTTP 410: channel_is_archived\n")
    assert "did you mean 'slack'" in run(host, "test-alert", SERVICES, "slak").stderr


def test_a_refusal_that_repeats_the_request_does_not_show_its_secret(host, receivers):
    target = "/invoke?api-version=1&sig=TOPSECRET"
    receivers.answers = dict.fromkeys([target, "/invoke"], (404, f"No route for {target}", {}))
    done = run(host, "test-alert", f'[[alert]]\nwebhook = "{url_of(target)}"\nallow_plaintext = true\n')
    assert "HTTP 404: No route for /..." in done.stdout and "TOPSECRET" not in done.stdout


def test_a_member_that_hangs_holds_up_no_alert(host, receivers):
    receivers.answers["/api/v2/alerts"] = (200, "", {})
    with host.inside():
        hanging = socket.create_server(("127.0.0.1", 9093))
    with hanging:
        hub = Hub(host, f'[[alert]]\nalertmanager = ["http://127.0.0.1:9093", "{url_of("/")}"]\nhold = "1s"\n')
        report(hub, False)
        wait_for(lambda: receivers.posted_at.get("/api/v2/alerts"), "the alert")
        first, _ = hanging.accept()
        report(hub, True)
        wait_for(lambda: len(receivers.posted_at["/api/v2/alerts"]) > 1, "the next alert")
        # The first request is still open.
        with first:
            first.setblocking(False)
            with pytest.raises(BlockingIOError):
                while first.recv(65536):
                    pass


@pytest.mark.parametrize("settings", [
    '[[alert]]\nalertmanager = ["http://127.0.0.1:9093", "http://127.0.0.1:9094"]\nhold = "1s"\n',
    "".join(f'[[alert]]\nname = "{port}"\nalertmanager = "http://127.0.0.1:{port}"\nhold = "1s"\n'
            for port in (9093, 9094))], ids=["one list", "a section each"])
def test_a_member_of_a_cluster_that_returns_is_not_told_of_what_is_over(host, settings):
    host.lab.write("am.yml", "route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")

    def start(port):
        host.spawn(["prometheus-alertmanager", "--config.file=am.yml", f"--storage.path=am{port}",
                    f"--web.listen-address=127.0.0.1:{port}", f"--cluster.listen-address=127.0.0.1:{port + 100}",
                    f"--cluster.advertise-address=127.0.0.1:{port + 100}", "--cluster.peer=127.0.0.1:9193",
                    "--cluster.gossip-interval=20ms"], stderr=DEVNULL)
        host.wait_for_port(port)
        return HubClient(host, f"http://127.0.0.1:{port}")

    def stuck_alerts(member):
        return member.request("/api/v2/alerts?filter=kind%3Dstuck").json()

    first, hub = start(9093), Hub(host, settings)
    report(hub, False)
    wait_for(lambda: stuck_alerts(first), "the alert")
    report(hub, True)
    wait_for(lambda: not stuck_alerts(first), "its end")
    hub.deliver([batch("ny-1", [], stopping=True)])
    second = start(9094)
    wait_for(lambda: all(line.endswith(" 0") for line in hub.request("/metrics").body.decode().splitlines()
                         if line.startswith("inquest_alerts_waiting")), "nothing to wait")
    assert [line for line in second.request("/metrics").body.decode().splitlines()
            if line.startswith("alertmanager_alerts_received_total") and not line.endswith(" 0")] == []
    assert run(host, "test-alert", settings.replace("1s", "1m")).returncode == 0
    assert [alert["labels"]["kind"] for alert in second.request("/api/v2/alerts").json()] == ["test"]
