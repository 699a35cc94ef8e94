"""A hub against simulated agents and readers, well-behaved and not."""

import base64
import csv
import json
import select
import socket
import ssl
import subprocess
import time
from pathlib import Path

import pytest

from demo.binary import inquest_binary
from demo.wait import wait_for
from lab.data.history import link_toml
from lab.fleet import batches
from lab.fleet.agents import host_batch, switch_batch
from lab.fleet.batches import batch, block, frame, traffic_row
from lab.fleet.hubs import HubClient, make_certificate, reload
from lab.netns.hosts import Lab
from tests.browser import story

WRITE, READ = "write-4c1d77e0b2", "read-90ab3f5e61"
THEN = None
TOKENS = '[hub]\ntoken_file = "write"\nread_token_file = "read"\n'
TLS = 'certificate_file = "hub.pem"\nkey_file = "hub.key"\nca_file = "hub.pem"\n'


@pytest.fixture(autouse=True)
def recent_history():
    """Queries cover the last ten minutes, and a test may run later than that after its import."""
    global THEN
    THEN = int(time.time()) // 60 * 60 - 120


@pytest.fixture
def host():
    with Lab() as lab:
        lab.write("write", WRITE + "\n", 0o600)
        lab.write("read", READ + "\r\n", 0o600)
        yield lab.namespace("hub")


def start(host, settings="", listen="127.0.0.1:0", ca_file=None):
    hub = host.start_hub("--listen", listen, config=host.lab.write("hub.toml", settings))
    return hub, HubClient(host, hub.url().replace("0.0.0.0", "127.0.0.1"), ca_file)


def second(serial, sent=100, user="alice"):
    return frame(serial, THEN + serial, {"traffic": block([traffic_row(sent, user=user)])})


def sent_bytes(hub):
    return hub.query("who")["summary"]["sent_bytes"]


def raw_exchange(client, request):
    with client.connect() as connection:
        connection.sendall(request)
        return connection.recv(4096)


def test_a_batch_sent_twice_or_cut_differently_counts_once_even_across_a_crash(host):
    hub, client = start(host)
    for serials in ([1, 2], [1, 2], [2, 3, 4]):
        assert client.push(batch("ny-1", map(second, serials))).status == 200
    hub.kill()
    hub, client = start(host)
    assert client.push(batch("ny-1", map(second, range(1, 6)))).status == 200
    assert sent_bytes(hub) == 500
    client.push(batch("ny-2", [second(1)]))
    client.push(batch("ny-1", [second(1)], store_id="reinstalled"))
    assert sent_bytes(hub) == 700


def test_no_receipt_is_given_for_a_batch_that_a_power_cut_could_still_lose(host):
    hub, client = start(host)
    failing_disk = host.spawn(["strace", "-f", "-o", "/dev/null", "-e", "trace=fdatasync,fsync", "-e",
                               "inject=fdatasync,fsync:error=EIO", "-p", hub.process.pid], stderr=subprocess.PIPE)
    assert "attached" in failing_disk.stderr.readline()
    assert client.push(batch("ny-1", [second(1)])).status == 503
    failing_disk.terminate()
    failing_disk.communicate()
    assert client.push(batch("ny-1", [second(1)])).status == 200
    assert sent_bytes(hub) == 100


def test_a_batch_of_the_first_release_is_still_taken(host):
    hub, client = start(host, '[store]\nkeep_seconds = "36500d"\n')
    assert client.push((Path(__file__).parent.parent / "fixtures/batch-format-1.bin").read_bytes()).status == 200
    rows = hub.query("who", "--by", "user", "--since", "2026-12-25T09:00Z", "--until", "2026-12-25T09:01Z")["rows"]
    assert {row["user"]: row["sent_bytes"] for row in rows} == {"alice": 1500, "björn": 2**40}


def test_every_query_gives_the_same_through_the_hub_as_from_its_store(host):
    hub, client = start(host, link_toml(host.lab.directory, "80 Mbit/s") + story.RULES)
    seconds = range(THEN, THEN + 30)
    for one in (host_batch(0, seconds), host_batch(1, seconds), switch_batch("hub:a", seconds, 30_000_000)):
        assert client.push(one).status == 200
    wait_for(lambda: hub.query("hosts")["rows"][0]["version"], "the agent's report")
    subjects = {"explain": ["ny:chi"], "why": ["vm:acme"], "job": ["slurm:1"], "search": ["a"]}
    kinds = [kind["name"] for kind in client.request("/api/v1").json()["queries"]]
    assert {"who", "hosts", "nfs", *subjects} <= set(kinds)
    for kind in kinds:
        question = [kind, *subjects.get(kind, []), "--since", THEN + 15, "--until", THEN + 30, "--json"]
        runs = (host.run([inquest_binary(), *question, "--config", "hub.toml", "--data", hub.data], check=False),
                client.run(*question))
        assert [(done.returncode, done.stderr) for done in runs] == [(0, "")] * 2, kind
        local, remote = (json.loads(done.stdout) for done in runs)
        assert local["rows"] or kind in ("findings", "placement"), kind
        if kind == "hosts":
            # A host may turn silent between the two.
            local, remote = (sorted(row["host"] for row in answer["rows"]) for answer in (local, remote))
        assert remote == local, kind


def test_odd_names_and_csv_pass_through_the_hub(host):
    _, client = start(host)
    client.push(batch("ny-1", [second(1, 7, '=cmd|" <b>&x=1 +é'), second(2, 9, b"\x1b[2J\xff")]))
    odd = client.run("who", "--by", "user", "--where", 'user==cmd|" <b>&x=1 +é', "--json")
    assert [row["sent_bytes"] for row in json.loads(odd.stdout)["rows"]] == [7]
    shown = client.run("who").stdout
    assert "\\x1b[2J" in shown and "\x1b" not in shown
    as_csv = client.request("/api/v1/who?by=user&format=csv&since=10m")
    assert [row["sent_bytes"] for row in csv.DictReader(as_csv.body.decode().splitlines())] == ["9", "7"]
    assert int(as_csv.headers["Inquest-Gaps"]) > 0


def test_a_wrong_question_is_status_400_and_exit_status_2_and_a_missing_hub_is_1(host):
    hub, client = start(host)
    for arguments in ("by=usr", "since=never", "format=xml", "nonsense=1", "limit=-1"):
        answer = client.request(f"/api/v1/who?{arguments}")
        assert (answer.status, bool(answer.json()["error"])) == (400, True), arguments
    wrong = client.run("who", "--by", "usr")
    assert wrong.returncode == 2 and "did you mean 'user'" in wrong.stderr
    assert client.run("who", "--hub", "http://127.0.0.1:1").returncode == 0, "it goes on to the hub that answers"
    hub.stop()
    missing = client.run("who")
    assert missing.returncode == 1 and client.url in missing.stderr


def test_bad_batches_are_refused_and_change_nothing(host):
    hub, client = start(host)
    good = batch("ny-1", [second(1)])
    flipped = good[:-9] + bytes([good[-9] ^ 1]) + good[-8:]
    rows_without_bytes = batches.number(1) + batches.number(600_000) + bytes(600_003)
    for words, bad in {
        "damaged": good[:-3],
        "is damaged": flipped,
        "not a batch": b"{}",
        "unpacks to more": batches.packed(bytes(200_000_000)),
        "format 9": batches.packed(b"", protocol=9),
        "truncated": batches.packed(batches.content("ny-1", [second(1), second(2)])[:-1]),
        "at most 500000 rows": batch("ny-1", [frame(1, THEN, {"traffic": rows_without_bytes})]),
        "at most 4096 frames": batch("ny-1", [frame(serial, THEN, {}) for serial in range(1, 4098)]),
    }.items():
        answer = client.push(bad)
        assert answer.status == 400 and words in answer.json()["error"], answer

    head = b"POST /api/v1/push HTTP/1.1\r\nHost: localhost\r\n"
    assert b" 413 " in raw_exchange(client, head + b"Content-Length: 8000001\r\n\r\n"), "before any of the body"
    assert b" 411 " in raw_exchange(client, head + b"Transfer-Encoding: chunked\r\n\r\n")
    with client.connect() as hung_up:
        hung_up.sendall(head + b"Content-Length: %d\r\n\r\n" % (len(good) + 1) + good)
        hung_up.shutdown(socket.SHUT_WR)
        assert b" 200 " not in hung_up.recv(4096)

    assert sent_bytes(hub) == 0
    assert client.push(good).status == 200 and sent_bytes(hub) == 100
    hub.stop()


def test_slow_clients_are_hung_up_on_and_hold_up_nobody(host):
    hub, client = start(host)
    openings = [b"", b"GET /api/v1/who HTTP/1.1\r\nX: ", b"POST /api/v1/push HTTP/1.1\r\nContent-Length: 99999\r\n\r\n"]
    slow = {}
    for opening in openings * 40:
        connection = client.connect()
        connection.sendall(opening)
        slow[connection] = b"x" if opening else b""
    assert client.push(batch("ny-1", [second(1)])).status == 200
    assert client.request("/api/v1/who").json()["summary"]["sent_bytes"] == 100

    def trickle():
        for closed in select.select(list(slow), [], [], 0)[0]:
            del slow[closed]
            closed.close()
        for connection, drop in slow.items():
            try:
                connection.send(drop)
            except ConnectionError:
                pass
        return not slow

    wait_for(trickle, "the hub to hang up", timeout=60, every=0.5)
    hub.stop()


def test_off_loopback_each_token_opens_its_own_door_and_appears_nowhere(host):
    hub, client = start(host, TOKENS + "allow_plaintext = true\n", "0.0.0.0:0")
    good = batch("ny-1", [second(1)])
    refusals = [client.push(good, token) for token in ("", READ, WRITE[:-1], WRITE + WRITE)]
    refusals += [client.request("/api/v1/who", token=token) for token in ("", WRITE, READ[:-1])]
    assert {answer.status for answer in refusals} == {401}
    assert b" 401 " in raw_exchange(client, b"POST /api/v1/push HTTP/1.1\r\nContent-Length: 7000000\r\n\r\n")
    assert sent_bytes(hub) == 0

    assert client.push(good, WRITE).status == 200
    password = {"Authorization": "Basic " + base64.b64encode(f"ann:{READ}".encode()).decode()}
    assert client.request("/api/v1/who", headers=password).status == 200
    assert client.run("who", "--config", "hub.toml").returncode == 0
    host.lab.write("swapped.toml", '[hub]\ntoken_file = "read"\nread_token_file = "write"\n')
    swapped = [client.run(verb, "--config", "swapped.toml", "--verbose") for verb in ("who", "doctor")]
    assert all(done.returncode == 1 and "refused the token" in done.stdout + done.stderr for done in swapped)
    said = hub.log() + str(refusals) + "".join(done.stdout + done.stderr for done in swapped)
    assert WRITE[:-1] not in said and READ[:-1] not in said


@pytest.mark.parametrize("settings, words", [
    ("", "a token for agents"),
    ('[hub]\ntoken_file = "write"\nallow_plaintext = true\n', "a token for readers"),
    (TOKENS, "needs TLS"),
    ('[hub]\ntoken_file = "write"\nread_token_file = "write"\nallow_plaintext = true\n', "the same token"),
    (TOKENS + 'certificate_file = "write"\nkey_file = "read"\n', "TLS certificate"),
    (TOKENS + 'resolution = "7s"\n', "hub.toml:4: 'resolution'"),
])
def test_a_hub_does_not_start_unprotected_off_loopback(host, settings, words):
    host.lab.write("hub.toml", settings)
    done = host.run([inquest_binary(), "hub", "--config", "hub.toml", "--data", "data", "--listen", "0.0.0.0:0"],
                    check=False, timeout=60)
    assert done.returncode == 2 and words in done.stderr


def test_a_page_from_elsewhere_cannot_use_a_hub_on_loopback(host):
    hub, client = start(host)
    port = client.address[1]
    for headers in ({"Origin": "https://elsewhere.example"}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"},
                    {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}):
        assert client.request("/api/v1/who", headers=headers).status == 403, headers
        assert client.push(batch("ny-1", [second(1)]), headers=headers).status == 403, headers
    for headers in ({"Host": f"rebound.example:{port}"},
                    {"Host": f"127.0.0.1.example:{port}", "Origin": f"http://127.0.0.1.example:{port}"}):
        assert client.request("/api/v1/who", headers=headers).status == 401, headers
        assert client.push(batch("ny-1", [second(1)]), headers=headers).status == 401, headers
    own = f"localhost:{port}"
    own_page = client.request("/api/v1/who", headers={"Host": own, "Origin": f"http://{own}"})
    assert own_page.status == 200 and "Access-Control-Allow-Origin" not in own_page.headers


def test_on_loopback_reading_and_writing_each_take_their_token(host):
    hub, client = start(host, TOKENS)
    assert [client.request("/api/v1/who", token=token).status for token in ("", READ)] == [401, 200]
    assert client.push(batch("ny-1", [second(1)])).status == 401
    assert client.push(batch("ny-1", [second(1)]), WRITE).status == 200


def test_sighup_renews_tokens_and_certificate_and_a_bad_configuration_keeps_the_old(host):
    certificate = make_certificate(host.lab.directory, "hub", "127.0.0.1")
    hub, client = start(host, TOKENS + TLS, "0.0.0.0:0", certificate)
    assert client.run("who", "--config", "hub.toml").returncode == 0
    host.lab.write("untrusting.toml", TOKENS)
    untrusting = client.run("who", "--config", "untrusting.toml").stderr
    assert "certificate" in untrusting and "'ca_file'" in untrusting

    host.lab.write("read", "renewed-token", 0o600)
    stranger = make_certificate(host.lab.directory, "stranger", "127.0.0.1")
    for bad in (TOKENS + TLS + "nonsense", TOKENS, TOKENS + TLS.replace("hub.key", "stranger.key")):
        host.lab.write("hub.toml", bad)
        reload(hub, "keeping the old configuration")
        assert client.request("/api/v1/who", token=READ).status == 200

    host.lab.write("hub.toml", TOKENS + TLS.replace("hub.", "stranger."))
    reload(hub)
    with pytest.raises(ssl.SSLCertVerificationError):
        client.connect()
    client.ca_file = stranger
    assert [client.request("/api/v1/who", token=token).status for token in (READ, "renewed-token")] == [401, 200]
    hub.stop()


def test_a_silent_agent_is_a_named_gap(host):
    hub, client = start(host)
    client.push(batch("ny-1", map(second, range(1, 31))))
    client.push(batch("ny-2", map(second, range(1, 11))))
    gaps = json.loads(client.run("who", "--since", THEN + 1, "--until", THEN + 31, "--json").stdout)["gaps"]
    assert [(gap["host"], gap["since"][-3:], gap["until"][-3:]) for gap in gaps] == [("ny-2", "11Z", "31Z")]


def test_retiring_a_host_takes_the_agents_token_and_ends_its_gap(host):
    hub, client = start(host, TOKENS)
    client.push(batch("ny-1", map(second, range(1, 31))), WRITE)
    for name in ("ny-2", "ny-3"):
        client.push(batch(name, map(second, range(1, 11)), stopping=True), WRITE)

    def run(*words, config="hub.toml"):
        return client.run(*words, "--config", config)

    def hosts_with_gaps():
        answer = run("who", "--since", THEN + 1, "--until", THEN + 31, "--json")
        return sorted(gap["host"] for gap in json.loads(answer.stdout)["gaps"])

    wait_for(lambda: json.loads(run("hosts", "--json").stdout)["summary"]["stopped"] == 2, "the stored reports")
    host.lab.write("reader.toml", '[hub]\ntoken_file = "read"\n')
    assert "only its agents' token" in run("hosts", "--retire", "ny-2", config="reader.toml").stderr
    mistyped = run("hosts", "--retire", "ny-22")
    assert mistyped.returncode == 2 and "there is no host 'ny-22'" in mistyped.stderr
    assert hosts_with_gaps() == ["ny-2", "ny-3"]
    assert run("hosts", "--retire", "ny-2").returncode == 0
    assert hosts_with_gaps() == ["ny-3"]
    assert json.loads(run("hosts", "--where", "state=retired", "--json").stdout)["rows"][0]["host"] == "ny-2"
    host.run([inquest_binary(), "hosts", "--retire", "ny-3", "--data", host.lab.directory / "hub.hub"])
    assert hosts_with_gaps() == []
