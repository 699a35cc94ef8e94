"""Who gets in, where secrets travel, and who can read what a command writes. The manual is followed as written."""

import base64
import itertools
import json
import os
import re
import select
import shutil
import socket
import stat
import sys
import time
from pathlib import Path

import pytest

from demo.binary import inquest_binary
from demo.netns.daemon import Daemon
from demo.wait import wait_for
from lab.data.history import made_up_store
from lab.fleet.batches import PUSH_PATH, batch, block, frame, traffic_row
from lab.fleet.hubs import HubClient, make_certificate
from lab.netns.hosts import Lab
from lab.netns.one_router import OneRouter

ROOT = Path(__file__).resolve().parents[2]
MANUAL = (ROOT / "docs/reference/access.md").read_text()
USERS = {"inquest": 5201, "inquest-hub": 5202, "ann": 5203, "eve": 5204}
AGENT, HUB, ANN, EVE = USERS.values()
STAFF = 5300
# The packaged daemons are in the groups that the package gives them.
PACKAGED = re.findall(r"^m +(\S+) +inquest-hub$", (ROOT / "packaging/systemd/inquest.sysusers").read_text(), re.M)
GROUPS = {"inquest": (AGENT, []), "inquest-hub": (HUB, [*PACKAGED, "ann"]), "everybody": (STAFF, ["ann", "eve"])}
WRITE, READ, SECRET = "write-4c1d77e0b2", "read-90ab3f5e61", "hunter2-7d1e"
TOKENS = '[hub]\ntoken_file = "write"\nread_token_file = "read"\n'


def ago(seconds):
    return int(time.time()) - seconds


def recent_batch():
    return batch("ny-1", [frame(1, ago(120), {"traffic": block([traffic_row(100, user="alice")])})])


@pytest.fixture(scope="module")
def program():
    """Where every user can run it."""
    with Lab() as keeper:
        yield shutil.copy(inquest_binary(), keeper.directory)


@pytest.fixture
def lab():
    before = os.umask(0o022)
    with Lab(USERS, GROUPS) as made:
        for name, secret in {"write": WRITE, "read": READ, "secret": SECRET}.items():
            made.write(name, secret, 0o600)
        (made.directory / "batch").write_bytes(recent_batch())
        yield made
    os.umask(before)


@pytest.fixture
def host(lab):
    return lab.namespace("login")


def start(host, argv, **options):
    log = host.lab.directory / f"{len(host.lab.processes)}.log"
    with open(log, "w") as output:
        daemon = Daemon(host.spawn(argv, stderr=output, **options), log, [], host.data)
    daemon.wait_until_ready()
    return daemon


def history(lab, owner=0):
    directory = lab.directory / "history"
    directory.mkdir()
    with made_up_store(directory) as store:
        store.frame("a", ago(120), ["traffic"])
        store.row("traffic", user="alice", sent_bytes=100)
    for path in (directory, *directory.iterdir()):
        os.chown(path, owner, owner)
    return directory


def status(host, uid, url, *options):
    argv = ["curl", "-qsg", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code}", *options, url]
    return int(host.run(argv, uid=uid, check=False).stdout)


def push(host, uid, url, *options):
    return status(host, uid, url + PUSH_PATH, "--data-binary", "@batch", *options)


def bearer(token):
    return "-H", f"Authorization: Bearer {token}"


def listen(host, port):
    with host.inside():
        listener = socket.create_server(("", port))
    listener.settimeout(60)
    return listener


def was_called(listener):
    return bool(select.select([listener], [], [], 0)[0])


def first_request(listener):
    with listener.accept()[0] as connection, connection.makefile("rb") as lines:
        return b"".join(itertools.takewhile(bytes.strip, lines)).decode()


def owner_and_mode(path):
    return path.lstat().st_uid, stat.S_IMODE(path.lstat().st_mode)


@pytest.mark.parametrize("address", ["127.0.0.1", "[::1]"])
def test_without_tokens_a_hub_admits_root_its_user_and_its_group(host, program, address):
    url = start(host, [program, "hub", "--data", "hub", "--listen", f"{address}:0"], uid=HUB).url()
    for path in ("/metrics", "/api/v1/hosts"):
        assert [status(host, uid, url + path) for uid in (0, HUB, ANN, EVE)] == [200, 200, 200, 403]
    assert push(host, EVE, url) == push(host, EVE, url, *bearer("guess")) == 403
    who = [program, "who", "--hub", url, "--json"]
    assert json.loads(host.run(who, uid=ANN).stdout)["rows"] == []
    assert f"uid {EVE} is not" in host.run([program, "hosts", "--hub", url], uid=EVE, check=False).stderr
    assert push(host, AGENT, url) == 200
    assert json.loads(host.run(who, uid=ANN).stdout)["summary"]["sent_bytes"] == 100
    assert json.loads(host.run(who, uid=EVE).stdout)["rows"] == []


def test_the_uid_is_that_of_an_open_socket_on_this_host(lab):
    net = OneRouter(lab, ["ny-1", "chi-1"])
    host = net["ny-1"]
    hub = host.start_hub()
    mapped = "http://[::ffff:127.0.0.1]:9470/api/v1/hosts"
    assert [status(host, uid, mapped) for uid in (0, EVE)] == [200, 403]

    # The hub looks only after eve has hung up, when the kernel keeps a remnant of her socket with uid 0.
    body = recent_batch()
    head = f"POST {PUSH_PATH} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    (lab.directory / "request").write_bytes(head.encode() + body)
    host.run(["kill", "-STOP", hub.process.pid])
    host.run(["bash", "-c", "cat request >/dev/tcp/127.0.0.1/9470"], uid=EVE)
    host.run(["kill", "-CONT", hub.process.pid])

    host.sysctl({"net.ipv4.conf.all.route_localnet": 1})
    host.run(["nft", "-f", "-"], input="table ip forwarded { chain in { type nat hook prerouting priority 0; "
                                       "tcp dport 9470 dnat to 127.0.0.1; }; }")
    assert push(net["chi-1"], 0, f"http://{host.address}:9470", "-H", "Host: localhost") == 403
    hub.stop()
    assert hub.query("who")["rows"] == []


def test_a_configured_token_is_required_on_loopback_even_from_root(lab):
    host = OneRouter(lab, ["ny-1"])["ny-1"]
    config = lab.write("tokens.toml", TOKENS)
    hub = host.start_hub(config=config)
    host.start_agent("--listen", "127.0.0.1:9471", config=config)
    web = start(host, [inquest_binary(), "web", "--config", config, "--data", hub.data])
    for url in (hub.url() + "/api/v1/who", hub.url() + "/metrics", "http://127.0.0.1:9471/metrics",
                web.url().rstrip("/") + "/api/v1/setup"):
        tried = [(), bearer(WRITE), ("-H", "X-Forwarded-For: 127.0.0.1"), bearer(READ), ("-u", f"any:{READ}")]
        assert [status(host, 0, url, *options) for options in tried] == [401, 401, 401, 200, 200], url
    assert READ not in web.log()


def test_one_token_leaves_the_other_kind_of_request_to_the_uid(host):
    hub = host.start_hub(config=host.lab.write("a.toml", '[hub]\ntoken_file = "write"'))
    assert [status(host, uid, hub.url() + "/api/v1/setup", *bearer(WRITE)) for uid in (0, EVE)] == [200, 403]
    assert [push(host, 0, hub.url()), push(host, EVE, hub.url(), *bearer(WRITE))] == [401, 200]
    hub.stop()
    hub = host.start_hub(config=host.lab.write("a.toml", '[hub]\nread_token_file = "read"'))
    assert [push(host, uid, hub.url(), *bearer(READ)) for uid in (0, EVE)] == [200, 403]


def test_a_token_that_cannot_be_read_opens_nothing(lab):
    host = OneRouter(lab, ["ny-1"])["ny-1"]
    config = lab.write("a.toml", '[hub]\nread_token_file = "absent"')
    hub = host.run([inquest_binary(), "hub", "--config", config, "--data", "hub"], check=False, timeout=60)
    assert hub.returncode == 2 and "absent" in hub.stderr
    agent = host.start_agent("--listen", "127.0.0.1:9471", config=config)
    assert status(host, 0, "http://127.0.0.1:9471/metrics") == 401 and "cannot read" in agent.log()


def test_an_agents_metrics_are_closed_to_other_users(lab):
    host = OneRouter(lab, ["ny-1"])["ny-1"]
    host.start_agent("--listen", "127.0.0.1:9471")
    assert [status(host, uid, "http://127.0.0.1:9471/metrics") for uid in (0, EVE)] == [200, 403]


def test_web_admits_the_holder_of_its_link_and_not_a_group_that_everybody_shares(host, program):
    web = ["setpriv", f"--reuid={ANN}", f"--regid={STAFF}", "--clear-groups", program, "web", "--data",
           history(host.lab, ANN)]
    first = start(host, web)
    link, bare = first.url(), "http://127.0.0.1:9472/"
    assert [status(host, uid, bare + "api/v1/hosts") for uid in (0, ANN, EVE)] == [200, 200, 403]
    assert "alice" not in host.run([program, "who", "--hub", bare], uid=EVE).stdout
    assert status(host, EVE, link) == status(host, EVE, link + "api/v1/who") == 200
    assert "alice" in host.run([program, "who", "--hub", link], uid=EVE).stdout
    assert "set-cookie" not in host.run(["curl", "-qsI", "--noproxy", "*", link]).stdout.lower()
    first.stop()
    start(host, web)
    stale = host.run([program, "who", "--hub", link], uid=EVE, check=False)
    assert status(host, EVE, link + "api/v1/setup") == 403
    assert stale.returncode == 1 and link.split("/")[-2] not in stale.stderr


def test_behind_a_reverse_proxy_run_by_root_only_a_token_gets_in(host):
    location = re.search(r"```nginx\n(.*?)```", MANUAL, re.S)[1]
    renaming = """location /bare/ { proxy_pass http://127.0.0.1:9470/; }
        location /other/ { proxy_pass http://127.0.0.1:9470/; proxy_http_version 1.1; proxy_set_header Via 1.1; }"""
    temporary = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    settings = host.lab.write("nginx.conf", f"""daemon off; master_process off; pid nginx.pid; events {{}}
        http {{ access_log off; {temporary} server {{ listen 127.0.0.1:8080; {location} {renaming} }} }}""")
    (host.lab.directory / "nginx").mkdir()
    host.spawn(["nginx", "-e", "stderr", "-p", host.lab.directory / "nginx", "-c", settings])
    host.wait_for_port(8080)
    proxy = HubClient(host, "http://127.0.0.1:8080")

    def ask(path, body=None, token=""):
        return proxy.request(path, body, token, {"Host": "hub.example.org:8080"})

    hub = host.start_hub()
    assert [ask(f"{path}/api/v1/setup").status for path in ("/inquest", "/bare", "/other")] == [401] * 3
    assert ask("/inquest" + PUSH_PATH, recent_batch()).status == 401
    hub.stop()
    host.start_hub(config=host.lab.write("a.toml", TOKENS))
    challenge = ask("/inquest/api/v1/setup")
    assert challenge.status == 401 and challenge.headers["WWW-Authenticate"].startswith("Basic ")
    assert ask("/inquest" + PUSH_PATH, recent_batch(), WRITE).status == 200
    assert ask("/inquest/api/v1/who", token=READ).json()["summary"]["sent_bytes"] == 100


def test_a_hub_and_an_agent_that_are_set_up_by_the_manual_both_run(lab, program):
    host = OneRouter(lab, ["ny-1"])["ny-1"]
    recipe, settings = (re.search(rf"```{kind}\n(.*?)```", MANUAL, re.S)[1] for kind in ("sh", "toml"))
    config = lab.write("etc/inquest.toml", settings.replace("hub.example.org", host.address))
    host.run(["sh", "-ec", recipe.replace("/etc/inquest", "etc").replace("DNS:hub.example.org", f"IP:{host.address}")])

    def as_user(name, *capabilities):
        granted = ",".join(["-all", *capabilities])
        return ["setpriv", f"--reuid={name}", f"--regid={USERS[name]}", "--init-groups", f"--inh-caps={granted}",
                f"--ambient-caps={granted}", program]

    start(host, [*as_user("inquest-hub"), "hub", "--config", config, "--data", "hub"])
    start(host, [*as_user("inquest", "+bpf", "+perfmon", "+net_admin"), "agent", "--config", config, "--data", "agent",
                 "--cgroup", host.cgroup, "--host", "ny-1"])
    hosts = [*as_user("ann"), "hosts", "--config", config, "--hub", f"https://{host.address}:9470", "--json"]
    wait_for(lambda: "ny-1" in [row["host"] for row in json.loads(host.run(hosts).stdout)["rows"]], "the agent")
    for name in ("token", "read-token", "hub.key"):
        assert host.run(["cat", f"etc/{name}"], uid=EVE, check=False).returncode == 1


@pytest.mark.parametrize("name, mode, settings", [
    ("write", 0o644, TOKENS),
    ("read", 0o666, TOKENS),
    ("hub.key", 0o644, '[hub]\ncertificate_file = "hub.pem"\nkey_file = "hub.key"'),
    ("secret", 0o602, '[[alert]]\nalertmanager = "http://127.0.0.1:9"\nuser = "a"\npassword_file = "secret"'),
])
def test_a_secret_that_is_open_to_others_is_refused_with_advice_that_works(host, program, name, mode, settings):
    make_certificate(host.lab.directory, "hub", "127.0.0.1")
    for other in ("write", "read", "secret"):
        os.chown(host.lab.directory / other, 0 if other == name and mode & stat.S_IROTH else HUB, 0)
    (host.lab.directory / name).chmod(mode)
    hub = [program, "hub", "--config", host.lab.write("a.toml", settings), "--data", "hub"]
    refused = host.run(hub, uid=HUB, check=False, timeout=60)
    assert refused.returncode == 2 and f"{name} holds a secret" in refused.stderr
    for command in re.findall(r"ch(?:mod|grp) [^;\n]+", refused.stderr):
        host.run(["sh", "-c", command])
    start(host, hub, uid=HUB)


@pytest.mark.parametrize("command, settings", [
    ("who --hub http://ADDRESS", '[hub]\nread_token_file = "secret"'),
    (f"report --hub http://ann:{SECRET}@ADDRESS", "[hub]"),
    ("hub", '[store]\nclickhouse = "http://ADDRESS"\npassword_file = "secret"'),
    ("doctor", '[[switch]]\nname = "s"\n[switch.metrics]\nurl = "http://ADDRESS"\ntoken_file = "secret"'),
    ("doctor", f'[[switch]]\nname = "s"\n[switch.metrics]\nurl = "http://ADDRESS/?api_key={SECRET}"'),
    ("doctor", '[[service]]\nname = "s"\nmatch = { uid = 1 }\n[service.metrics]\nurl = "http://ADDRESS"\n'
               'counter = "c"\nuser_label = "u"\nuser = "ann"\npassword_file = "secret"'),
])
def test_a_secret_leaves_in_clear_only_where_that_is_allowed(lab, command, settings):
    net = OneRouter(lab, ["ny-1", "chi-1"])
    address = f"{net['chi-1'].address}:8000"
    more = {"hub": ["--data", "hub"], "doctor": ["--cgroup", net["ny-1"].cgroup]}.get(command, [])
    argv = [inquest_binary(), *command.replace("ADDRESS", address).split(), *more, "--config", "a.toml"]
    settings = settings.replace("ADDRESS", address) + "\n"
    if command == "doctor":
        settings = '[sites]\nny = "10.5.2.0/24"\nchi = "10.5.1.0/24"\n[[link]]\nname = "ny:chi"\n' + (
            'switch = "s"\ninterface = "wan0"\n' * ("[switch" in settings)) + settings
    with listen(net["chi-1"], 8000) as server:
        lab.write("a.toml", settings)
        refused = net["ny-1"].run(argv, check=False, timeout=60)
        said = refused.stdout + refused.stderr
        assert "allow_plaintext" in said and SECRET not in said and not was_called(server)

        lab.write("a.toml", settings + "allow_plaintext = true")
        # Nothing listens there: the request must go to the server itself.
        proxies = {name: "http://127.0.0.1:9" for name in ("http_proxy", "all_proxy")}
        net["ny-1"].spawn(argv, env={"PATH": os.environ["PATH"], **proxies})
        heard = first_request(server)
        assert SECRET in heard or base64.b64encode(f"ann:{SECRET}".encode()).decode() in heard


@pytest.mark.parametrize("receiver", [
    'webhook_file = "url"', 'webhook = "http://10.5.1.10"\ntoken_file = "secret"',
    'alertmanager = "http://10.5.1.10"\nuser = "ann"\npassword_file = "secret"',
    f'alertmanager = "http://ann:{SECRET}@10.5.1.10"', 'webhook_file = "secret"',
])
def test_a_receivers_secret_is_neither_sent_in_clear_nor_shown(host, receiver):
    host.lab.write("url", f"http://10.5.1.10/hooks/{SECRET}", 0o600)
    config = host.lab.write("a.toml", f"[[alert]]\n{receiver}")
    refused = host.run([inquest_binary(), "hub", "--config", config, "--data", "hub"], check=False, timeout=60)
    assert refused.returncode == 2 and SECRET not in refused.stderr
    assert re.search("over plain HTTP|does not hold an http or https URL", refused.stderr)


def test_alerts_carry_the_secrets_of_their_files_and_take_a_proxy_only_inside_tls(lab):
    net = OneRouter(lab, ["ny-1", "chi-1"])
    host, far = net["ny-1"], net["chi-1"].address
    lab.write("url", f"http://{far}:8001/hooks/{SECRET}", 0o600)
    lab.write("tls-url", f"https://{far}:8003/hooks/{SECRET}", 0o600)
    config = lab.write("a.toml", f"""
        [[sla]]
        name = "gold"
        match = {{ tenant = "*" }}
        p99 = "10ms"
        window = "1s"
        [[alert]]
        webhook_file = "url"
        allow_plaintext = true
        [[alert]]
        alertmanager = "http://{far}:8002"
        user = "ann"
        password_file = "secret"
        allow_plaintext = true
        [[alert]]
        name = "outside"
        webhook_file = "tls-url"
        """)
    with made_up_store(lab.directory / "hub") as store:
        for second in range(first := ago(60), first + 30):
            store.frame("a", second, ["nfs"])
            store.requests({40_000_000: 200}, 0, user="alice")
    proxies = {name: f"http://{far}:3128" for name in ("http_proxy", "https_proxy")}
    with listen(net["chi-1"], 8001) as hook, listen(net["chi-1"], 8002) as manager, listen(net["chi-1"], 3128) as proxy:
        hub = start(host, [inquest_binary(), "hub", "--config", config, "--data", "hub"],
                    env={"PATH": os.environ["PATH"], **proxies})
        assert first_request(hook).startswith(f"POST /hooks/{SECRET} ")
        assert "Authorization: Basic " + base64.b64encode(f"ann:{SECRET}".encode()).decode() in first_request(manager)
        tunnel = first_request(proxy)
        assert tunnel.startswith(f"CONNECT {far}:8003 ") and SECRET not in tunnel
        for name in ("webhook", "alertmanager", "outside"):
            hub.wait_for_log(f"sending alerts to {name}")
    assert SECRET not in hub.log() + host.run(["curl", "-qsf", "--noproxy", "*", hub.url() + "/metrics"]).stdout


def test_a_report_is_the_callers_alone_whatever_stood_in_its_place(host):
    directory = host.lab.directory
    report = [inquest_binary(), "report", "--data", history(host.lab), "--out"]
    victim = host.lab.write("victim", "kept")
    host.lab.write("old.html", "old", 0o666)
    (directory / "link.html").symlink_to(victim)
    (directory / "hard.html").hardlink_to(victim)
    os.mkfifo(directory / "pipe.html")
    os.chown(directory / "pipe.html", EVE, EVE)
    for name in ("new.html", "old.html", "link.html", "hard.html", "pipe.html"):
        host.run([*report, name], env={**os.environ, "SUDO_UID": str(ANN), "SUDO_GID": str(ANN)}, timeout=60)
        assert owner_and_mode(directory / name) == (ANN, 0o600) and "alice" in (directory / name).read_text()
    assert owner_and_mode(victim) == (0, 0o644) and victim.read_text() == "kept"
    assert "alice" in host.run([*report, "/dev/fd/1"]).stdout


def test_an_interpreters_option_is_never_stored_as_the_program(lab):
    net = OneRouter(lab, ["ny-1", "chi-1"])
    host = net["ny-1"]
    lab.write("job.sh", f"echo x >/dev/udp/{net['chi-1'].address}/9")
    lab.write("job.py", f"from socket import *; socket(type=SOCK_DGRAM).sendto(b'x', ('{net['chi-1'].address}', 9))")
    agent = host.start_agent()
    host.run(["bash", "+x", "--", "job.sh", SECRET], uid=6001)
    host.run(["bash", "-oc", "pipefail", f". ./job.sh # {SECRET}"], uid=6002)
    host.run([sys.executable, "-X", f"password={SECRET}", "job.py"], uid=6003)
    agent.stop()
    rows = agent.query("who", "--by", "uid,program", "--where", "protocol=udp")["rows"]
    assert {row["uid"]: row["program"] for row in rows} == {6001: "job.sh", 6002: "bash", 6003: "job.py"}
