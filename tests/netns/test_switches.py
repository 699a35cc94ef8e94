"""Switches: a real snmpd whose interfaces the kernel counts, recorded walks of real hardware, and exporters' pages."""
import json
import signal
import subprocess
import time

import pytest

from demo.binary import inquest_binary
from demo.netns.sites import SITES_TOML
from demo.netns.snmpd import COMMUNITY, start_snmpd
from demo.wait import wait_for
from lab.netns.hosts import Lab
from lab.netns.one_router import OneRouter
from lab.netns.snmpsim import start_snmpsim

AUTH, PRIVACY = "secret-for-auth", "secret-for-privacy"
V3_USERS = {"md5": "des", "sha": "aes", "sha-256": "aes-256", "sha-512": "aes-192"}


@pytest.fixture
def lab():
    with Lab() as made:
        for name, secret in {"community": COMMUNITY, "auth": AUTH, "privacy": PRIVACY, "wrong": "wrong-secret"}.items():
            made.write(name, secret + "\n", 0o600)
        yield made


def switch(name, interface, **keys):
    """A switch and a link of the same name."""
    lines = "".join(f"{key} = {value if value.startswith('{') else json.dumps(value)}\n" for key, value in keys.items())
    return (f'[[switch]]\nname = "{name}"\n{lines}'
            f'[[link]]\nname = "{name}"\ncarries = "ny:chi"\nswitch = "{name}"\ninterface = "{interface}"\n')


def configure(lab, *parts):
    return lab.write("switches.toml", SITES_TOML + "".join(parts))


def doctor(host, config):
    done = host.run([inquest_binary(), "doctor", "--config", config, "--cgroup", host.cgroup, "--json"], check=False)
    assert done.returncode in (0, 1), done.stderr
    for secret in (COMMUNITY, AUTH, PRIVACY, "wrong-secret"):
        assert secret not in done.stdout + done.stderr
    return {row["subject"]: row for row in json.loads(done.stdout)["rows"]}


def links(hub, since, until="now"):
    answer = hub.query("links", "--since", since, "--until", until, "--limit", 0)
    return {row["link"]: row for row in answer["rows"]}, answer["gaps"]


def wait_until_counted(hub, names, second):
    """Until each of the links has its switch's count for that second."""
    wait_for(lambda: time.time() > second + 1
             and all(links(hub, second, second + 1)[0][name]["switch_bytes"] is not None for name in names),
             f"the count of {names}", every=0.5)


def send(net, packets):
    net["ny-1"].run(["ping", "-q", "-f", "-c", packets, "-s", 1000, net["chi-1"].address])


def v3_settings():
    return [line for auth, privacy in V3_USERS.items()
            for line in (f"createUser u-{auth} {auth.upper()} {AUTH} {privacy.upper()} {PRIVACY}",
                         f"rouser u-{auth} priv")]


def v3_keys(auth="sha", **other):
    return {"address": "127.0.0.1", "user": f"u-{auth}", "auth": auth, "auth_password_file": "auth",
            "privacy": V3_USERS[auth], "privacy_password_file": "privacy", **other}


def test_doctor_lists_interfaces_and_says_why_a_poll_fails_without_showing_a_secret(lab):
    router = OneRouter(lab, ["chi-1", "ny-1"]).router
    start_snmpd(router, settings=v3_settings())
    checks = doctor(router, configure(
        lab,
        switch("v2c", "chi-1", address="127.0.0.1:161", community_file="community"),
        switch("ipv6", "chi-1", address="[::1]:161", community_file="community"),
        switch("typo", "chi1", address="localhost", community_file="community"),
        switch("community", "chi-1", address="127.0.0.1", community_file="wrong"),
        switch("no-file", "chi-1", address="127.0.0.1", community_file="absent"),
        switch("user", "chi-1", **v3_keys(user="nobody")),
        switch("silent", "chi-1", **v3_keys(address="127.0.0.1:9")),
        *(switch(auth, "chi-1", **v3_keys(auth)) for auth in V3_USERS)))
    for name in ("v2c", "ipv6", *V3_USERS):
        assert "chi-1, ny-1" in checks[f"switch {name}"]["detail"]
        assert checks[f"switch {name}, chi-1"]["status"] == "ok"
        assert "64-bit" in checks[f"switch {name}, chi-1"]["detail"]
    checks |= doctor(router, configure(
        lab, switch("auth", "chi-1", **v3_keys("md5", auth_password_file="wrong")),
        switch("privacy", "chi-1", **v3_keys("sha", privacy_password_file="wrong"))))
    for subject, words in {"typo, chi1": "did you mean 'chi-1'", "community": "community", "no-file": "absent",
                           "user": "does not know this SNMPv3 user", "silent": "does not answer",
                           "auth": "refuses the authentication", "privacy": "'privacy'"}.items():
        check = checks[f"switch {subject}"]
        assert check["status"] == "failed"
        assert words in f"{check['detail']} {check['advice']}"


@pytest.mark.full
def test_a_switch_is_counted_exactly_before_and_after_a_silence_a_restart_and_a_renumbering(lab):
    net = OneRouter(lab, ["chi-1", "ny-1"])
    snmpd = start_snmpd(net.router, settings=v3_settings())
    names = ["v2c", "v3"]
    hub = net.router.start_hub(config=configure(
        lab, switch("v2c", "chi-1", address="127.0.0.1", community_file="community", refresh="3s"),
        switch("v3", "chi-1", **v3_keys(refresh="3s")), switch("dead", "chi-1", **v3_keys(address="127.0.0.1:9"))))

    def counts_a_burst():
        since = int(time.time()) + 4
        wait_until_counted(hub, names, since)
        before = net.router.sent("chi-1")
        send(net, 1000)
        truth, until = (net.router.sent("chi-1") - before).frame_bytes, int(time.time()) + 5
        wait_until_counted(hub, names, until)
        for name in names:
            # The neighbour tables send a few frames of their own.
            assert links(hub, since, until)[0][name]["switch_bytes"] == pytest.approx(truth, abs=2000)
        return truth

    start = int(time.time())
    truth = counts_a_burst()

    snmpd.send_signal(signal.SIGSTOP)
    wait_for(lambda: {f"switch:{name}/chi-1" for name in (*names, "dead")}
             <= {gap["source"] for gap in links(hub, start)[1] if "does not answer" in gap["reason"]},
             "a gap for each silent switch", every=0.5)
    snmpd.kill()
    snmpd.wait()
    # The name moves to an interface with another index, whose count is larger.
    net.router.ip("link del chi-1")
    net.hosts["chi-1"] = net.add_host("chi-2")
    net.router.ip("link set chi-2 name chi-1")
    send(net, 2000)
    start_snmpd(net.router, settings=v3_settings())
    truth += counts_a_burst()

    rows, _ = links(hub, start)
    assert [rows[name]["switch_bytes"] for name in names] == pytest.approx([truth, truth], abs=8000)
    assert rows["dead"]["switch_bytes"] is None
    hub.stop()
    assert not any(secret in hub.log() for secret in (COMMUNITY, AUTH, PRIVACY))


WALKS = {"arista-dcs-7150s-52-cl": ("Ethernet1", 64), "brocade-ds-5100b": ("0/26", 32),
         "cisco-n5000": ("Ethernet1/10", 64), "cisco-unmarked-0": ("FastEthernet0/2", 32)}


def recorded_octets(walk, interface, bits):
    """The number of interfaces, and the octets in and out of one, straight from the file."""
    records = {oid: bytes.fromhex(value).decode("latin-1") if kind == "4x" else value
               for oid, kind, value in (line.split("|", 2) for line in walk.read_text("latin-1").splitlines())}
    table, extended = "1.3.6.1.2.1.2.2.1.", "1.3.6.1.2.1.31.1.1.1."
    index, = {oid.rpartition(".")[2] for oid, value in records.items()
              if value == interface and oid.startswith((table + "2.", extended + "1."))}
    columns = (extended + "6.", extended + "10.") if bits == 64 else (table + "10.", table + "16.")
    return sum(oid.startswith(table + "1.") for oid in records), *(records[column + index] for column in columns)


def test_the_walks_of_four_real_switches_are_read_over_v2c_and_v3(lab, public_data):
    host = lab.namespace("poller")
    files = {name: public_data / "snmp" / f"{name}.snmprec" for name in WALKS}
    start_snmpsim(host, list(files.values()), 1161, "--v3-user=u-sha", f"--v3-auth-key={AUTH}", "--v3-auth-proto=SHA",
                  f"--v3-priv-key={PRIVACY}", "--v3-priv-proto=AES")
    parts = []
    for name, (interface, bits) in WALKS.items():
        lab.write(name, name, 0o600)
        parts.append(switch(name, interface, address="127.0.0.1:1161", community_file=name, refresh="1s"))
        count, octets_in, octets_out = recorded_octets(files[name], interface, bits)
        for part in (parts[-1], switch(name, interface, **v3_keys(address="127.0.0.1:1161", context=name))):
            checks = doctor(host, configure(lab, part))
            assert checks[f"switch {name}"]["detail"].startswith(f"{count} interfaces")
            assert checks[f"switch {name}, {interface}"]["detail"].startswith(
                f"{bits}-bit counters at {octets_in} octets in and {octets_out} out")

    hub = host.start_hub(config=configure(lab, *parts))
    # A recording stands still: a quiet link, which is not a gap.
    wait_for(lambda: [row["switch_bytes"] for row in links(hub, "1m")[0].values()] == [0] * 4, "four counts", every=0.5)


EXPORTER = """
import http.server

class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        c = next(line for line in open("/proc/net/dev") if "chi-1:" in line).partition(":")[2].split()
        narrow = (int(c[8]) + 2**32 - 500_000) % 2**32
        body = "".join(f'''
            node_network_receive_bytes_total{{device="chi-1",instance="{instance}"}} {float(c[0]):e}
            node_network_transmit_bytes_total{{device="chi-1",instance="{instance}"}} {int(c[8]) * factor}
            node_network_speed_bytes{{device="chi-1",instance="{instance}"}} -125000
        ''' for instance, factor in (("right", 1), ("wrong", 2))) if self.path == "/node" else f'''
            ifInOctets{{ifIndex="7",ifName="chi-1"}} {c[0]}
            ifOutOctets{{ifIndex="7",ifName="chi-1"}} {narrow}
        '''
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass

http.server.ThreadingHTTPServer(("", 9116), Page).serve_forever()
"""


def test_a_host_without_a_hub_explains_a_link_by_an_exporters_page_also_across_a_wrap(lab):
    net = OneRouter(lab, ["chi-1", "ny-1"])
    net.router.spawn(["/usr/bin/python3", lab.write("exporter.py", EXPORTER)])
    net.router.wait_for_port(9116)
    page = '{{ url = "http://10.5.2.1:9116/{}" {} }}'.format
    config = configure(lab,
                       switch("node", "chi-1", metrics=page("node", ', labels = { instance = "r*" }'), refresh="1s"),
                       switch("mib", "chi-1", metrics=page("snmp", ""), refresh="1s"),
                       switch("two", "chi-1", metrics=page("node", "")))
    assert "choose one with 'labels'" in doctor(net.router, config)["switch two, chi-1"]["detail"]

    agent = net["ny-1"].start_agent(config=config)
    since = int(time.time()) + 2
    wait_until_counted(agent, ["node", "mib"], since)
    before = net.router.sent("chi-1")
    send(net, 1000)
    truth, until = (net.router.sent("chi-1") - before).frame_bytes, int(time.time()) + 3
    wait_until_counted(agent, ["node", "mib"], until)
    rows, _ = links(agent, since, until)
    assert [rows[name]["switch_bytes"] for name in ("node", "mib")] == pytest.approx([truth, truth], abs=2000)
    assert rows["two"]["switch_bytes"] is None
    answer = agent.query("explain", "node", "--since", since, "--until", until)
    assert (answer["rows"][0]["program"], answer["rows"][0]["bytes"]) == ("ping", pytest.approx(1000 * 1028, rel=0.01))
    assert abs(answer["summary"]["unexplained_bytes"]) < 0.01 * truth


# Stands before snmpd, and refuses every answer over 150 bytes as RFC 3416 describes.
SMALL_SWITCH = """
import socket

def opened(data):
    extra = data[1] & 0x7f if data[1] & 0x80 else 0
    end = 2 + extra + (int.from_bytes(data[2:2 + extra], "big") if extra else data[1])
    return data[2 + extra:end], data[end:]

def closed(tag, content):
    return bytes([tag, len(content)]) + content

front, back = socket.socket(type=socket.SOCK_DGRAM), socket.socket(type=socket.SOCK_DGRAM)
front.bind(("127.0.0.1", 1161))
while True:
    request, poller = front.recvfrom(65536)
    back.sendto(request, ("127.0.0.1", 161))
    answer = back.recv(65536)
    if len(answer) > 150:
        version, rest = opened(opened(request)[0])
        community, pdu = opened(rest)
        number = opened(opened(pdu)[0])[0]
        too_big = closed(2, number) + closed(2, bytes([1])) + closed(2, bytes([0])) + closed(0x30, b"")
        answer = closed(0x30, closed(2, version) + closed(4, community) + closed(0xa2, too_big))
        print("getbulk" if pdu[0] == 0xa5 else "get", flush=True)
    front.sendto(answer, poller)
"""


def test_a_switch_that_answers_too_big_is_asked_for_less(lab):
    router = OneRouter(lab, ["chi-1", "ny-1"]).router
    start_snmpd(router)
    relay = router.spawn(["/usr/bin/python3", lab.write("small.py", SMALL_SWITCH)], stdout=subprocess.PIPE)
    router.wait_for_port(1161, "udp")
    small = switch("small", "chi-1", address="127.0.0.1:1161", community_file="community")
    checks = doctor(router, configure(lab, small))
    relay.terminate()
    assert set(relay.communicate()[0].split()) == {"get", "getbulk"}
    assert "chi-1, ny-1" in checks["switch small"]["detail"]
    assert checks["switch small, chi-1"]["status"] == "ok"
    assert "64-bit" in checks["switch small, chi-1"]["detail"]
