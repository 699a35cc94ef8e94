"""A reload, good or refused, loses nothing, doubles nothing and leaves no gap. The truth is the router's count."""

import json
import sys
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from demo.netns.sites import SITES_TOML
from demo.netns.snmpd import COMMUNITY, start_snmpd
from demo.wait import wait_for
from lab.fleet.hubs import reload
from lab.netns.priority import give_priority
from tests.netns.traffic_bench import EMULATED, TCP_PORT, UDP_PORT, assert_matches, bench, rows_of, total

pytestmark = pytest.mark.long_file

REFUSED = "keeping the old configuration"
UNREADABLE_SECRET = '[[switch]]\nname = "broken"\naddress = "127.0.0.1:9"\ncommunity_file = "absent"\n'
MANY_SITES = "".join(f'site{number} = "10.{100 + number}.0.0/16"\n' for number in range(100))
SENDER, LISTENER, SERVICE = 5001, 5002, 5101

FLOOD = """import os, socket, sys, time
out = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
while not os.path.exists("enough"):
    out.sendto(bytes(972), (sys.argv[1], int(sys.argv[2])))
    time.sleep(float(sys.argv[3]))
"""

# Never reads, so the kernel learns its program only when it makes the socket.
LISTEN = "import signal, socket; idle = socket.socket(2, 2); idle.bind(('', 7000)); signal.pause()"


@pytest.fixture
def rig():
    with bench() as made:
        yield made


def flood(host, target, port, uid=0):
    return host.spawn([sys.executable, "-c", FLOOD, target.address, port, 0.005 if EMULATED else 0.0002], uid)


def end(rig, *floods):
    rig.lab.write("enough", "")
    assert [each.wait(120) for each in floods] == [0] * len(floods)


def reload_with(rig, daemon, text, *outcome):
    rig.lab.write("inquest.toml", text)
    reload(daemon, *outcome)


def first_whole_second():
    second = int(time.time()) + 1
    wait_for(lambda: time.time() > second, "the next second")
    return second


def gaps_between(agent, since, until):
    # Under emulation, loading a probe takes long enough to hold the agent up.
    return [gap for gap in agent.query("who", "--since", since, "--until", until)["gaps"]
            if gap["source"] == "traffic" and not (EMULATED and "held up" in gap["reason"])]


def test_no_packet_is_lost_or_doubled_and_sockets_keep_their_owners(rig):
    agent = rig.host.start_agent()
    give_priority(agent.process)
    rig.host.spawn([sys.executable, "-c", LISTEN], LISTENER)
    rig.host.wait_for_port(7000, "udp")
    since = first_whole_second()
    with rig.counted() as truth:
        floods = [flood(rig.host, rig.ny, UDP_PORT, uid=SENDER), flood(rig.oslo, rig.host, 7000)]
        before = rig.net.delivered_to("ny-1").packets
        wait_for(lambda: rig.net.delivered_to("ny-1").packets > before + 100, "the flood")
        reload_with(rig, agent, SITES_TOML + 'rome = "10.70.0.0/16"')
        reload_with(rig, agent, SITES_TOML + "[capture]\nmax_rows = 4096\n" + UNREADABLE_SECRET, REFUSED)
        reload_with(rig, agent, SITES_TOML + '[capture]\nmax_rows = 4096\nuplinks = "eth*"\n[nfs]\nslow = "1ms"')
        reload_with(rig, agent, SITES_TOML.replace("ny =", "newark =") + MANY_SITES)
        first_whole_second()
        end(rig, *floods)
    until = first_whole_second()
    agent.stop()

    rows = rows_of(agent)
    # One packet has 1,000 bytes, so none may be missing.
    assert_matches(rows, truth, within=0)
    assert total(rows, uid=SENDER) == pytest.approx(truth.to_ny.ip_bytes, abs=200)
    assert {row["site"] for row in rows if row["uid"] == SENDER} <= {"ny", "newark"}
    assert total(rows, uid=SENDER, site="newark") > 0
    (listener,) = {row["program"] for row in rows if row["uid"] == LISTENER}
    assert listener.startswith("python")
    assert total(rows, "received_bytes", uid=LISTENER) == pytest.approx(truth.received_bytes, abs=200)
    (uplink,) = agent.query("interfaces", "--since", "2h")["rows"]
    assert_matches([uplink], truth, within=0)
    assert gaps_between(agent, since, until) == []


def test_what_the_queue_drops_is_taken_off_once_while_the_probes_change(rig):
    rig.host.tc("qdisc add dev eth0 root tbf rate 400kbit burst 4kb limit 4kb")
    agent = rig.host.start_agent()
    with rig.counted() as truth:
        sender = flood(rig.host, rig.ny, UDP_PORT, uid=SENDER)
        wait_for(lambda: total(rows_of(agent), "dropped_bytes", uid=SENDER), "drops", every=0.3)
        for rows in (4096, 8192):
            reload_with(rig, agent, SITES_TOML + f"[capture]\nmax_rows = {rows}")
        end(rig, sender)
        wait_for(lambda: "backlog 0b" in rig.host.run(["tc", "-s", "qdisc", "show", "dev", "eth0", "root"]).stdout,
                 "an empty queue")
    agent.stop()
    # A packet that is counted in one second and dropped in the next may stay counted.
    assert total(rows_of(agent), uid=SENDER) == pytest.approx(truth.to_ny.ip_bytes, abs=2200)


def test_rows_that_lost_their_peer_keep_their_site_when_the_sites_are_renumbered(rig):
    small = "[capture]\nmax_rows = 64\n"
    agent = rig.host.start_agent(config=rig.lab.write("inquest.toml", SITES_TOML + small))
    # Nobody has these addresses, and the router says nothing of it.
    rig.net.router.ip("route add blackhole 10.5.2.128/25")
    spray = ("import socket\nout = socket.socket(2, 2)\n"
             "for n in range(128, 248): out.sendto(bytes(972), (f'10.5.2.{n}', 9))")
    for sites in ('[sites]\nathens = "10.70.0.0/16"\nny = "10.5.2.0/24"\n', '[sites]\nny = "10.5.2.0/24"\n',
                  '[sites]\nberlin = "10.71.0.0/16"\nnewark = "10.5.2.0/24"\n'):
        rig.host.run([sys.executable, "-c", spray], SENDER)
        reload_with(rig, agent, sites + small)
    agent.stop()

    rows = [row for row in rows_of(agent) if row["sent_bytes"] >= 1000]
    assert total(rows, peer="(overflow)") > 0
    assert {row["site"] for row in rows} <= {"ny", "newark"}
    assert total(rows) == total(rows, uid=SENDER) == 3 * 120 * 1000


def test_capture_that_a_reload_ends_keeps_its_last_bytes_and_starts_again(rig):
    agent = rig.host.start_agent()
    with rig.counted() as truth:
        rig.run_flow(SENDER, "tcp", rig.ny.address, TCP_PORT, 1_000_000, 0)
        reload_with(rig, agent, SITES_TOML + "[capture]\ntraffic = false")
        wait_for(lambda: total(rows_of(agent), uid=SENDER) > 1_000_000, "the last tick", every=0.3)
        reload_with(rig, agent, SITES_TOML)
        rig.run_flow(SENDER, "tcp", rig.ny.address, TCP_PORT, 2_000_000, 0)
    agent.stop()
    assert_matches(rows_of(agent), truth, uid=SENDER)


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        body = "".join(f'moved_total{{user="{user}"}} {size}\n' for user, size in self.server.moved.copy().items())
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class Exporter(HTTPServer):
    def server_bind(self):
        """Without the look-up of its own name."""
        self.socket.bind(self.server_address)


def service_toml(telemetry, more=""):
    return (f'{SITES_TOML}{more}\n[[link]]\nname = "chi:ny"\n'
            f'[[service]]\nname = "mover"\nmatch = {{ uid = {SERVICE} }}\n{telemetry}\n')


class Mover:
    """Each user's transfer has a size of its own, so that one which is lost or doubled shifts every share."""

    def __init__(self, rig, config):
        self.rig, self.truth = rig, {}
        self.agent = rig.host.start_agent(config=rig.lab.write("inquest.toml", config))
        # Reading a service may begin with a gap, in the second after the start too.
        first_whole_second()
        self.since = first_whole_second() + 1
        wait_for(lambda: time.time() > self.since, "the first readings")

    def move(self, user):
        """Returns the payload's size."""
        packets = 200 + 100 * len(self.truth)
        with self.rig.counted() as truth:
            self.rig.run_flow(SERVICE, "udp", self.rig.ny.address, UDP_PORT, packets, 1000)
        self.truth[user] = truth.to_ny.ip_bytes
        return packets * 1000

    def assert_each_user_is_charged(self):
        until = first_whole_second()
        self.agent.stop()
        ledger = ["who", "--link", "chi:ny", "--where", "service=mover", "--by", "user"]
        charged = {row["user"]: row["bytes"] for row in self.agent.query(*ledger)["rows"]}
        assert charged == pytest.approx(self.truth, rel=0.002)
        assert self.agent.query(*ledger, "--since", self.since, "--until", until)["gaps"] == []


def test_no_step_of_a_counter_is_lost_or_doubled(rig):
    def page(more):
        return f'metrics = {{ url = "http://127.0.0.1:9101/", counter = "moved_total", user_label = "user", {more} }}'

    with rig.host.inside():
        exporter = Exporter(("127.0.0.1", 9101), Page)
    exporter.moved = Counter(ann=10**9, zoe=10**12)
    threading.Thread(target=exporter.serve_forever, daemon=True).start()
    mover = Mover(rig, service_toml(page('labels = { user = ["ann", "bob"] }')))

    exporter.moved["ann"] += mover.move("ann")
    reload_with(rig, mover.agent, service_toml(page('every = "5s"'), UNREADABLE_SECRET), REFUSED)
    exporter.moved["bob"] += mover.move("bob")
    # What zoe moved before she was taken in is no step.
    reload_with(rig, mover.agent, service_toml(page('every = "5s"')))
    exporter.moved["zoe"] += mover.move("zoe")
    reload_with(rig, mover.agent, service_toml(page('every = "200ms"'), 'rome = "10.70.0.0/16"'))
    exporter.moved["eve"] += mover.move("eve")
    mover.assert_each_user_is_charged()
    exporter.shutdown()


def test_no_line_of_a_log_is_lost_or_doubled(rig):
    with open(rig.lab.write("moved.log", json.dumps({"user": "early", "bytes": 10**9}) + "\n"), "ab", 0) as log:
        (rig.lab.directory / "alias.log").symlink_to("moved.log")
        mover = Mover(rig, service_toml('log = { path = "moved.log" }'))
        for user, config, outcome in [
            ("ann", service_toml('log = { path = "moved.log", site_field = "to" }'), []),
            ("bob", service_toml('log = { path = "other.log" }', UNREADABLE_SECRET), [REFUSED]),
            ("eve", service_toml('log = { path = "alias.log" }'), []),
        ]:
            line = json.dumps({"user": user, "bytes": mover.move(user), "to": "ny"}).encode() + b"\n"
            log.write(line[:20])
            reload_with(rig, mover.agent, config, *outcome)
            log.write(line[20:])
        mover.assert_each_user_is_charged()


def test_no_interval_of_a_switch_is_lost_or_doubled(rig):
    def toml(poll, link="", more=""):
        return (f'{SITES_TOML}[[switch]]\nname = "edge"\naddress = "127.0.0.1"\ncommunity_file = "community"\n'
                f'refresh = "3s"\npoll = "{poll}"\n'
                f'[[link]]\nname = "chi:ny"\nswitch = "edge"\ninterface = "ny-1"\n{link}\n{more}')

    def counted(since, until):
        return hub.query("links", "--where", "link=chi:ny", "--since", since, "--until", until)

    def wait_until_counted(second):
        wait_for(lambda: time.time() > second + 1
                 and counted(second, second + 1)["rows"][0]["switch_bytes"] is not None, "the count", every=0.5)

    start_snmpd(rig.net.router)
    rig.lab.write("community", COMMUNITY, 0o600)
    hub = rig.net.router.start_hub(config=rig.lab.write("inquest.toml", toml("500ms")))
    give_priority(hub.process)
    since = int(time.time()) + 2
    wait_until_counted(since)
    with rig.counted() as truth:
        sender = flood(rig.host, rig.ny, UDP_PORT)
        other_link = '[[link]]\nname = "chi:oslo"\nswitch = "edge"\ninterface = "oslo-1"\n'
        for config, outcome in [(toml("500ms", more=other_link), []), (toml("1s", more=UNREADABLE_SECRET), [REFUSED]),
                                (toml("1s", 'capacity = "10 Gbit/s"'), []), (toml("250ms"), [])]:
            first_whole_second()
            reload_with(rig, hub, config, *outcome)
        end(rig, sender)
    until = int(time.time()) + 5
    wait_until_counted(until - 1)

    answer = counted(since, until)
    assert answer["rows"][0]["switch_bytes"] == pytest.approx(truth.to_ny.frame_bytes, abs=300)
    assert [gap for gap in answer["gaps"] if gap["source"].startswith("switch")] == []
