"""A service's bytes, split among its users by its page or its log. The truth is the size of each transfer."""

import json
import math
import re
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from demo.binary import inquest_binary
from demo.netns.sites import SITES_TOML
from demo.wait import wait_for
from lab.netns.flow import flow_program
from lab.netns.hosts import Lab
from lab.netns.one_router import OneRouter

SERVICE_UID, TOKEN = 5101, "secret-of-the-page"
IP_BYTES_PER_PAYLOAD_BYTE = 1500 / 1448
PAGE = ('metrics = { url = "http://127.0.0.1:9101/", counter = "moved_bytes_total", user_label = "user", '
        'site_label = "to", every = "200ms", token_file = "token" }')
LOG = ('log = { path = "moved.log", site_field = "peer", time_field = "at", duration_field = "ms", '
       'duration_unit = "ms" }')


class Rig:
    """ny-1 has an agent, and a service that sends to chi-1 and oslo-1."""

    def __init__(self, lab):
        self.lab, self.net = lab, OneRouter(lab, ["ny-1", "chi-1", "oslo-1"])
        self.truth = {"chi": Counter(), "oslo": Counter()}
        lab.write("token", TOKEN, 0o600)
        for site in self.truth:
            self.net[f"{site}-1"].spawn([flow_program(lab), "serve", 7000])
            self.net[f"{site}-1"].wait_for_port(7000)

    def configure(self, telemetry):
        return self.lab.write("services.toml", f'{SITES_TOML}[[link]]\nname = "ny:chi"\n[[link]]\nname = "ny:oslo"\n'
                              f'[[service]]\nname = "mover"\nmatch = {{ uid = {SERVICE_UID} }}\n{telemetry}\n')

    def start(self, telemetry):
        self.agent = self.net["ny-1"].start_agent(config=self.configure(telemetry))

    def move(self, user, site, size):
        self.net["ny-1"].run([flow_program(self.lab), "tcp", self.net[f"{site}-1"].address, 7000, size, 0], SERVICE_UID)
        # The router would also count needless retransmissions, which a ledger without the receiver's agent leaves out.
        self.truth[site][user] += size * IP_BYTES_PER_PAYLOAD_BYTE

    def ledger(self, site):
        return self.agent.query("who", "--link", f"ny:{site}", "--where", "service=mover", "--by", "user,basis")

    def wait_for_gap(self, words):
        wait_for(lambda: any(gap["source"] == "service:mover" and gap["host"] == "ny-1" and words in gap["reason"]
                             for gap in self.ledger("chi")["gaps"]), f"a gap with '{words}'", every=0.3)

    def wait_for_user(self, user):
        wait_for(lambda: user in {row["user"] for row in self.ledger("chi")["rows"]}, f"a row of {user}", every=0.3)

    def assert_each_user_is_within_2_percent(self):
        self.agent.stop()
        for site, truth in self.truth.items():
            rows = self.ledger(site)["rows"]
            charged = {row["user"] if row["basis"] == "end-user" else row["basis"]: row["bytes"] for row in rows}
            assert charged == pytest.approx(dict(truth), rel=0.02)

    def doctor(self, telemetry):
        host = self.net["ny-1"]
        done = host.run([inquest_binary(), "doctor", "--config", self.configure(telemetry), "--cgroup", host.cgroup,
                         "--json"], check=False)
        assert TOKEN not in done.stdout + done.stderr
        [check] = [row for row in json.loads(done.stdout)["rows"] if row["subject"] == "service mover"]
        return f"{check['status']}: {check['detail']}; {check['advice']}"


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        series = [f'moved_bytes_total{{user="{user}",to="{site}"}} {size:e}\n'
                  for (user, site), size in self.server.counted.copy().items()]
        allowed = self.headers["Authorization"] == f"Bearer {TOKEN}"
        self.send_response(self.server.status if allowed else 401)
        self.send_header("Content-Type", "application/openmetrics-text; version=1.0.0; charset=utf-8")
        self.end_headers()
        self.wfile.write("".join(["# TYPE moved_bytes counter\n", *series, "# EOF\n"]).encode())
        self.server.scrapes += 1

    def log_message(self, *_):
        pass


class Exporter(HTTPServer):
    def __init__(self, host):
        with host.inside():
            super().__init__(("127.0.0.1", 9101), Page)
        self.counted, self.status, self.scrapes = Counter(), 200, 0

    def server_bind(self):
        """Without the look-up of its own name."""
        self.socket.bind(self.server_address)

    def wait_until_read(self):
        wanted = self.scrapes + 3
        wait_for(lambda: self.scrapes >= wanted, "the agent to read the page")


@pytest.fixture
def rig():
    with Lab() as lab:
        yield Rig(lab)


@pytest.fixture
def exporter(rig):
    with Exporter(rig.net["ny-1"]) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def test_a_page_splits_a_service_by_user_and_site_through_a_silence_and_a_reset(rig, exporter):
    def move(user, site, size):
        rig.move(user, site, size)
        exporter.counted[user, site] += size

    exporter.counted.update({("alice", "chi"): 900_000_000, ("gone", "chi"): 10**12})
    rig.start(PAGE)
    exporter.wait_until_read()
    move("alice", "chi", 6_000_000)
    move("bob", "chi", 2_000_000)
    move("bob", "oslo", 4_000_000)
    rig.move("service", "chi", 3_000_000)
    exporter.wait_until_read()

    exporter.counted = Counter({("alice", "chi"): 800_000_000})
    rig.wait_for_gap("counters were reset")
    exporter.status = 503
    move("alice", "chi", 1_000_000)
    rig.wait_for_gap("HTTP 503")
    exporter.status = 200
    move("carol", "oslo", 1_000_000)
    exporter.wait_until_read()
    rig.assert_each_user_is_within_2_percent()
    assert TOKEN not in rig.agent.log()


def test_a_log_splits_a_service_through_both_kinds_of_rotation_and_a_bad_line(rig):
    path = rig.lab.write("moved.log", json.dumps({"user": "gone", "bytes": 10**9, "peer": "chi"}) + "\n")

    def move(user, site, size, log):
        began = time.time()
        rig.move(user, site, size)
        print(json.dumps({"at": time.time(), "ms": math.ceil(1000 * (time.time() - began)), "user": user,
                          "bytes": size, "peer": rig.net[f"{site}-1"].address}), file=log, flush=True)

    rig.start(LOG)
    wait_for(lambda: any(each.resolve() == path for each in Path(f"/proc/{rig.agent.process.pid}/fd").iterdir()),
             "the agent to open the log")
    with open(path, "a") as old:
        move("alice", "chi", 6_000_000, old)
        path.rename(path.with_suffix(".1"))
        with open(path, "a") as new:
            move("bob", "oslo", 4_000_000, old)
            move("bob", "chi", 2_000_000, new)
            rig.wait_for_user("bob")
            new.truncate(0)
            move("carol", "chi", 3_000_000, new)
            rig.wait_for_gap("was truncated")
            print('{"user": "dave", "bytes": "many"}', file=new, flush=True)
            rig.wait_for_gap("'bytes' is not a whole number")
            move("alice", "oslo", 1_000_000, new)
    rig.assert_each_user_is_within_2_percent()
    assert f"{path}:2: 'bytes' is not a whole number" in rig.agent.log()


def test_the_default_log_of_a_real_nginx_splits_its_downloads_and_not_its_uploads(rig):
    lab, server, client = rig.lab, rig.net["ny-1"], rig.net["chi-1"]
    site = lab.directory / "site"
    site.mkdir()
    site.chmod(0o777)
    sizes = {"alice": 6_000_000, "bob lee": 2_000_000}
    for size in sizes.values():
        lab.write(f"site/{size}", "x" * size, 0o644)
    lab.write("site/users", "".join(f"{user}:{{PLAIN}}word\n" for user in sizes), 0o644)
    log = lab.write("site/access.log", "", 0o666)
    temporary = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    settings = lab.write("site/nginx.conf", f"""daemon off; master_process off; pid nginx.pid; events {{}}
        http {{ access_log access.log; {temporary} client_max_body_size 0; dav_methods PUT;
                server {{ listen 8080; root .; auth_basic site; auth_basic_user_file users; }} }}""", 0o644)
    server.spawn(["nginx", "-e", "stderr", "-p", site, "-c", settings], SERVICE_UID)
    server.wait_for_port(8080)
    rig.start('log = { path = "site/access.log" }\n[[link]]\nname = "chi:ny"')
    wait_for(lambda: any(each.resolve() == log for each in Path(f"/proc/{rig.agent.process.pid}/fd").iterdir()),
             "the agent to open the log")
    curl, url = ["curl", "-sSf", "--noproxy", "*", "-o", "/dev/null"], f"http://{server.address}:8080"
    for user, size in sizes.items():
        client.run([*curl, "-u", f"{user}:word", f"{url}/{size}"])
    client.run([*curl, "-u", "bob lee:word", "-T", site / "2000000", f"{url}/uploaded"])
    rig.wait_for_user("bob lee")
    rig.agent.stop()

    def end_users(link):
        rows = rig.agent.query("who", "--link", link, "--by", "user,basis")["rows"]
        return {row["user"]: row["bytes"] for row in rows if row["basis"] == "end-user"}

    truth = {user: size * IP_BYTES_PER_PAYLOAD_BYTE for user, size in sizes.items()}
    assert end_users("ny:chi") == pytest.approx(truth, rel=0.02)
    assert end_users("chi:ny") == {}


def test_doctor_says_what_a_service_tells_and_what_is_wrong(rig, exporter):
    exporter.counted.update({("alice", "chi"): 1, ("bob", "chi"): 2, ("bob", "oslo"): 3})
    rig.lab.write("moved.log", '{"user": "alice", "bytes": 2000, "at": "2026-01-01T00:00:00Z"}\n')
    for telemetry, pattern in {
        PAGE: "ok: .*3 series of moved_bytes_total, for 2 users",
        PAGE.replace("moved_bytes", "moved_byte"): "limited: .*did you mean 'moved_bytes_total'",
        PAGE.replace('"user"', '"usr"'): "limited: .*did you mean 'user'",
        PAGE.replace(', token_file = "token"', ""): "limited: .*HTTP 401",
        LOG: r"ok: .*1 are transfers \(2.00 kB\)",
        LOG.replace("site_field", "user_field"): "limited: .*0 of those name a user",
        LOG.replace("moved", "absent"): "limited: .*absent.log: No such file",
    }.items():
        assert re.match(pattern, rig.doctor(telemetry))
