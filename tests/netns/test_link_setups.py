"""The ledger where it has less to go on: one agent and no hub, and clocks that disagree."""

import math
import sys
import time

import pytest

from demo.binary import inquest_binary
from demo.incident import LINK, USERS, Incident, wait_until_counted
from demo.netns.daemon import Daemon
from demo.netns.snmpd import start_snmpd
from lab.netns.hosts import Lab

SINK = "import socket; c = socket.create_server(('', 9)).accept()[0]\nwhile c.recv(1 << 20): pass"
SEND = "import socket, sys; socket.create_connection((sys.argv[1], 9)).sendall(bytes(40_000_000))"


@pytest.fixture
def incident():
    with Lab(users=USERS) as lab:
        yield Incident(lab)


def send_40_mb(net):
    """Returns what arrived."""
    before = net.delivered_to("chi-1")
    sink = net["chi-1"].spawn([sys.executable, "-c", SINK])
    net["chi-1"].wait_for_port(9)
    net["ny-1"].run([sys.executable, "-c", SEND, net["chi-1"].address], USERS["erin"])
    sink.wait(120)
    return net.delivered_to("chi-1") - before


def keep_the_counter_moving(net):
    """A few packets, so that the poller learns when snmpd refreshes."""
    net["ny-9"].spawn([sys.executable, "blast.py", net["chi-9"].address, 9, 0.02])


@pytest.mark.full
def test_one_host_with_a_switch_explains_its_link_without_a_hub(incident):
    net = incident.net
    start_snmpd(net.edges["ny"])
    keep_the_counter_moving(net)
    agent = net["ny-1"].start_agent(config=incident.config)
    since = math.ceil(time.time()) + 4
    wait_until_counted(agent, since + 1)
    arrived = send_40_mb(net)
    until = math.ceil(time.time()) + 4
    wait_until_counted(agent, until)

    answer = agent.query("explain", LINK, "--since", since, "--until", until)
    erin = answer["rows"][0]
    assert (erin["user"], erin["unwatched_peer"]) == ("erin", net["chi-1"].address)
    assert erin["bytes"] == erin["estimated_bytes"] == pytest.approx(arrived.ip_bytes, rel=0.01)
    assert abs(answer["summary"]["unexplained_bytes"]) < 0.01 * answer["summary"]["switch_bytes"]


@pytest.mark.full
def test_agents_whose_clocks_are_ahead_of_the_hubs_still_close_the_sum(incident):
    net, lab, behind = incident.net, incident.lab, 40
    start_snmpd(net.edges["ny"])
    keep_the_counter_moving(net)
    where, log = ["--config", str(incident.config), "--data", str(lab.directory / "hub")], lab.directory / "hub.log"
    with open(log, "w") as output:
        hub = Daemon(net["ny-hub"].spawn(["env", "DONT_FAKE_MONOTONIC=1", "faketime", "-m", "-f", f"-{behind}",
                                          inquest_binary(), "hub", *where, "--listen", incident.hub_url[7:]],
                                         stderr=output), log, where, lab.directory / "hub")
    hub.wait_until_ready()
    for name in ("ny-1", "chi-1"):
        incident.start_agent(name)
    since = math.ceil(time.time()) + 4 - behind
    wait_until_counted(hub, since + 1)
    arrived = send_40_mb(net)
    until = math.ceil(time.time()) + 4 - behind
    wait_until_counted(hub, until)

    answer = hub.query("explain", LINK, "--since", since, "--until", until, "--by", "user")
    assert answer["rows"][0]["user"] == "erin"
    assert answer["rows"][0]["bytes"] == pytest.approx(arrived.ip_bytes, rel=0.01)
    assert abs(answer["summary"]["unexplained_bytes"]) < 0.01 * answer["summary"]["switch_bytes"]
    assert any(note.startswith("the clock of ny-1 is 40.0 s ahead") for note in answer["notes"])
