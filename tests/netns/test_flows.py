"""Real exporters on a router, whose own counter is the truth."""

import json
import math
import os
import subprocess
import time

import pytest

from demo.netns.sites import SITES_TOML
from demo.netns.snmpd import COMMUNITY, start_snmpd
from demo.netns.topology import ThreeSites
from demo.wait import wait_for
from lab.netns.flow import flow_program
from lab.netns.hosts import Lab

PORTS = {"IPFIX": 4739, "sFlow": 6343}
RATE, BYTES = 4, 90_000_000

CONFIGURATION = """{sites}
[flows]
listen = "{hub}:{port}"

[peers]
filer = "{source}"
archive = ["10.5.1.0/24"]

[[switch]]
name = "ny-edge"
address = "10.5.2.1"
community_file = "community"

[[link]]
name = "ny:chi"
framing_bytes = 14
"""
COUNTED = 'switch = "ny-edge"\ninterface = "wan0"\n'


def start_exporters(lab, router, collector):
    log = lab.write("softflowd.log", "")
    with open(log, "w") as output:
        router.spawn(["softflowd", "-d", "-i", "wan0", "-v", 10, "-n", f"{collector}:{PORTS['IPFIX']}", "-B", 1 << 26,
                      "-p", "softflowd.pid", "-c", "softflowd.ctl"], stdout=output, stderr=output)
    settings = lab.write("pmacctd.conf", "daemonize: false\npcap_interface: wan0\nplugins: sfprobe\nsnaplen: 128\n"
                         f"sfprobe_receiver: {collector}:{PORTS['sFlow']}\nsampling_rate: {RATE}\n"
                         "pmacctd_pipe_size: 67108864\nplugin_pipe_size: 67108864\n")
    with open(lab.write("pmacctd.log", ""), "w") as output:
        router.spawn(["pmacctd", "-f", settings], stdout=output, stderr=output)
    wait_for(lambda: (lab.directory / "softflowd.ctl").exists(), "softflowd")
    wait_for(lambda: "link type is" in (lab.directory / "pmacctd.log").read_text(), "pmacctd")


@pytest.fixture(scope="module")
def transfer():
    with Lab() as lab:
        net = ThreeSites(lab, ["ny-filer", "chi-archive", "ny-hub"], rate="300mbit")
        router, collector = net.edges["ny"], net["ny-hub"]
        lab.write("community", COMMUNITY, 0o600)
        start_snmpd(router)
        hubs = {}
        for name, port in PORTS.items():
            text = CONFIGURATION.format(sites=SITES_TOML, hub=collector.address, port=port,
                                        source=net["ny-filer"].address)
            lab.write(f"{name}.uncounted.toml", text)
            hubs[name] = collector.start_hub("--listen", f"127.0.0.1:{port}", data=lab.directory / name,
                                             config=lab.write(f"{name}.toml", text + COUNTED))
        start_exporters(lab, router, collector.address)
        flow = flow_program(lab)
        net["chi-archive"].spawn([flow, "serve", 873])
        net["chi-archive"].wait_for_port(873)

        def wait_until_counted(second):
            for hub in hubs.values():
                wait_for(lambda: hub.query("links", "--since", second - 1, "--until", second)["rows"][0]["switch_bytes"]
                         is not None, "the switch's counters", timeout=90, every=2)

        since = math.ceil(time.time()) + 4
        wait_until_counted(since + 1)
        before = router.sent("wan0")
        net["ny-filer"].run([flow, "tcp", net["chi-archive"].address, 873, BYTES, 0])
        sent = router.sent("wan0") - before
        # The exporters hold their last packets until more come.
        net["ny-filer"].run(["ping", "-c", 200, "-i", 0.01, "-q", net["chi-archive"].address])
        router.run(["softflowctl", "-c", "softflowd.ctl", "expire-all"])
        until = math.ceil(time.time()) + 4
        wait_until_counted(until)
        yield lab, collector, hubs, sent, ["--since", since, "--until", until]


@pytest.mark.parametrize("exporter", PORTS)
def test_a_pair_without_agents_is_within_3_percent_of_the_routers_counter(transfer, inquest, exporter):
    lab, _, hubs, sent, period = transfer
    assert sent.packets / RATE > 10_000
    answer = hubs[exporter].query("explain", "ny:chi", *period)
    assert sum(row["bytes"] for row in answer["unwatched"]["rows"]) == answer["summary"]["unexplained_bytes"]
    # Without the switch's count, nothing corrects the records.
    alone = json.loads(inquest("explain", "ny:chi", *period, "--json", "--data", hubs[exporter].data,
                               "--config", lab.directory / f"{exporter}.uncounted.toml").stdout)
    for row in (answer["unwatched"]["rows"][0], alone["unwatched"]["rows"][0]):
        print(exporter, row, sent)
        assert [row[key] for key in ("source_name", "destination_name", "protocol", "port")] == [
            "filer", "archive", "tcp", 873]
        assert row["bytes"] == pytest.approx(sent.frame_bytes, rel=0.03)
        assert row["error_bytes"] < 0.05 * sent.frame_bytes


@pytest.mark.parametrize("exporter", PORTS)
def test_doctor_asks_the_running_hub_what_arrives(transfer, exporter):
    lab, collector, _, _, _ = transfer
    done = collector.run([os.environ["INQUEST"], "doctor", "--json", "--cgroup", collector.cgroup,
                          "--config", lab.directory / f"{exporter}.toml"], check=False, stderr=subprocess.DEVNULL)
    check, = (row for row in json.loads(done.stdout)["rows"] if row["subject"] == "flows from ny-edge")
    assert check["status"] == "ok", check
    assert f"records of {exporter}, {'sampled 1 in 4' if exporter == 'sFlow' else 'not sampled'}" in check["detail"]
