"""/metrics as Prometheus sees it, and the rules and the dashboard that are shipped for it."""
import json
import re
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import pytest

from demo.wait import wait_for
from lab.data.history import link_toml, made_up_store
from lab.fleet import batches
from lab.netns.flow import flow_program
from lab.netns.hosts import Lab
from lab.netns.one_router import OneRouter

HERE = Path(__file__).resolve().parent
RULES = HERE.parent.parent / "packaging/prometheus/inquest-rules.yml"
DASHBOARD = HERE.parent.parent / "packaging/grafana/inquest.json"
HOSTILE = '=<script>"\\\x1b[2J'
SHOWN = HOSTILE.replace("\x1b", "\\x1b")
SENT_BYTES = 3_000_000

PROMETHEUS = """
global: {{scrape_interval: 1s, evaluation_interval: 1s}}
rule_files: [{rules}]
scrape_configs:
- {{job_name: inquest-hub, authorization: {{credentials_file: {token}}}, static_configs: [{{targets: ["{hub}"]}}]}}
- {{job_name: inquest-agent, authorization: {{credentials_file: {token}}}, static_configs: [{{targets: ["{agent}"]}}]}}
"""


def promtool(*arguments, **options):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def fill_hub(directory, now):
    """A link at 60.72 of 80 Mbit/s, 80% of it explained, from two minutes ago until the test is long over."""
    with made_up_store(directory) as store:
        for second in range(now - 120, now + 400):
            store.frame("ny-7", second, ["traffic"])
            store.transfer("sent", 4000, "10.5.2.77", "10.5.1.77", user="carol", port=22, rtt_us=21_000, rtt_samples=1)
        for second in range(now - 120, now + 400):
            store.switch(second, 5000)
        store.frame("ny-8", now - 900, ["traffic"])
        store.finding("slow", now - 60, None, kind="latency", severity="page", subject="acme", about={},
                      evidence={"text": "slow"})


def nfs_batch(now):
    """Ten requests of 1.1 ms, half of it in the server, and a loss."""
    keys = [HOSTILE, "", "", "", "", "", "", "", "read"]
    requests = batches.block([(keys, [10, 40960, 0, 0, 11_000_000, 10, 0, 5_500_000, 5_500_000])], [{144: 10}])
    lost = batches.block([(["nfs", "requests lost detail"], [3])])
    return batches.batch("chi-7", [batches.frame(1, now, {"nfs": requests, "losses": lost})])


@pytest.fixture(scope="module")
def fleet():
    with Lab(users={"alice": 5001}) as lab:
        net = OneRouter(lab, ["chi-1", "ny-1"])
        chi, ny, now = net["chi-1"], net["ny-1"], int(time.time())
        ends = {"hub": f"{chi.address}:9470", "agent": f"{ny.address}:9471"}
        read_token = lab.write("read-token", "read", 0o600)
        config = lab.write("fleet.toml", link_toml(lab.directory, "80 Mbit/s") + f"""
[hub]
token_file = "{lab.write("token", "write", 0o600)}"
read_token_file = "{read_token}"
allow_plaintext = true
""")
        fill_hub(lab.directory / "hub", now)
        settings = lab.write("prometheus.yml", PROMETHEUS.format(rules=RULES, token=read_token, **ends))
        chi.spawn(["prometheus", f"--config.file={settings}", f"--storage.tsdb.path={lab.directory}/tsdb",
                   "--web.listen-address=127.0.0.1:9090", "--log.level=warn"])
        chi.start_hub("--listen", ends["hub"], config=config, data=lab.directory / "hub")
        ny.start_agent("--hub", f"http://{ends['hub']}", "--listen", ends["agent"], config=config)

        def fetch(address, path, token="read", data=None):
            request = urllib.request.Request(f"http://{address}{path}", data, {"Authorization": f"Bearer {token}"})
            with chi.inside():
                answer = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()
            return answer if data else answer.decode()

        def ask(expression):
            answer = fetch("127.0.0.1:9090", "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
            return [(each["metric"], float(each["value"][1])) for each in json.loads(answer)["data"]["result"]]

        for _ in range(2):
            fetch(ends["hub"], batches.PUSH_PATH, "write", nfs_batch(now))
        chi.spawn([flow_program(lab), "serve", 7000])
        chi.wait_for_port(7000)
        before = net.delivered_to("chi-1")
        ny.run([flow_program(lab), "tcp", chi.address, 7000, SENT_BYTES, 0], uid=5001)
        delivered = (net.delivered_to("chi-1") - before).ip_bytes

        def both_scraped():
            try:
                return len(ask(f'inquest_user_bytes_total{{user="alice",direction="sent"}} > {SENT_BYTES}')) == 2
            except urllib.error.URLError:
                return False
        wait_for(both_scraped, "Prometheus to scrape both ends", every=0.5)
        yield SimpleNamespace(ends=ends, fetch=fetch, ask=ask, delivered=delivered)


def test_the_rules_are_valid_and_fire_only_for_their_trouble():
    promtool("check", "rules", RULES)
    promtool("test", "rules", HERE / "rules_cases.yml")


@pytest.mark.parametrize("end", ["hub", "agent"])
def test_the_page_passes_promtool_and_needs_the_read_token(fleet, end):
    page = fleet.fetch(fleet.ends[end], "/metrics")
    promtool("check", "metrics", input=page)
    assert all(line.startswith(("# ", "inquest_")) for line in page.splitlines()) and "\x1b" not in page
    with pytest.raises(urllib.error.HTTPError, match="401"):
        fleet.fetch(fleet.ends[end], "/metrics", token="write")


def test_both_ends_count_what_the_router_delivered(fleet):
    counted = fleet.ask('inquest_user_bytes_total{user="alice",direction="sent"}')
    assert {labels["job"] for labels, _ in counted} == {"inquest-hub", "inquest-agent"}
    assert [value for _, value in counted] == pytest.approx([fleet.delivered] * 2, rel=0.01)


def test_the_hub_gives_links_findings_agents_and_histograms(fleet):
    def value(expression):
        ((_, only),) = fleet.ask(expression)
        return only

    assert value('inquest_link_use_ratio{link="ny:chi"}') == pytest.approx(5000 * 1518 * 8 / 80e6)
    assert value("inquest_link_peak_use_ratio") == pytest.approx(5000 * 1518 * 8 / 80e6)
    assert (value("inquest_link_loss_ratio"), value("inquest_link_rtt_seconds")) == (0, 0.021)
    assert value("inquest_link_explained_ratio") == pytest.approx(0.8, abs=0.01)
    assert value('inquest_link_user_bytes_per_second{user="carol"}') == pytest.approx(4000 * 1500)
    assert value('inquest_open_findings{kind="latency",severity="page"}') == 1
    assert value('inquest_agents{state="silent"}') >= 1
    assert value("min(inquest_query_success)") == 1
    assert value('inquest_losses_total{job="inquest-hub",what="requests lost detail"}') == 3
    assert 0.00104 < value("histogram_quantile(0.5, inquest_nfs_request_duration_seconds_bucket)") < 0.0021
    ((labels, requests),) = fleet.ask("inquest_nfs_request_duration_seconds_count")
    assert (labels["tenant"], requests) == (SHOWN, 10)


def test_every_query_of_the_dashboard_and_every_metric_of_the_rules_and_the_manual_exists(fleet):
    for panel in json.loads(DASHBOARD.read_text())["panels"]:
        for target in panel["targets"]:
            expression = target["expr"].replace("$job", "inquest-hub").replace("$__rate_interval", "5m")
            wait_for(lambda: fleet.ask(expression), f"data for {expression}", every=0.5)

    def names_in(text):
        return {re.sub("_(bucket|count|sum)$", "", name) for name in re.findall(r"\binquest_\w+", text)}
    served = names_in(fleet.fetch(fleet.ends["hub"], "/metrics"))
    assert names_in(RULES.read_text()) <= served
    assert names_in((HERE.parent.parent / "docs/reference/metrics.md").read_text()) == served
