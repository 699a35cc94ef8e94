"""The limits of docs/reference/limits.md. Each process has a cap on its memory, and one on CPU time for "quickly"."""

import gzip
import http.server
import json
import os
import resource
import socket
import sqlite3
import subprocess
import threading
import time
from contextlib import closing

import pytest
import zstandard

from demo.binary import inquest_binary
from demo.wait import wait_for
from lab.data.history import link_toml, made_up_store
from lab.fleet import batches
from lab.fleet.hubs import HubClient
from lab.netns.hosts import Lab

MB = 1_000_000
THEN = int(time.time()) // 60 * 60 - 7200
END_OF_TIME = 253_402_300_799
SERVICE = "[[service]]\nname = '{}'\nmatch = {{ uid = 1 }}\n"


@pytest.fixture
def host():
    with Lab() as lab:
        yield lab.namespace("host")


def run_capped(*arguments, memory=100 * MB, cpu_seconds=3):
    return subprocess.run(["prlimit", f"--data={memory}", f"--cpu={cpu_seconds}", inquest_binary(),
                           *map(str, arguments)], capture_output=True, text=True, timeout=600, check=False)


def assert_refused(done, words):
    assert (done.returncode, done.stdout) == (2, "") and words in done.stderr, done.stderr[:1000]
    assert done.stderr.count("error: ") == 1 and len(done.stderr) < 10_000


def cap(daemon, memory, cpu_seconds=10):
    """Allows that much beyond what it has now. Threads' stacks count, used or not."""
    with open(f"/proc/{daemon.process.pid}/status") as status:
        memory += next(int(line.split()[1]) for line in status if line.startswith("VmData")) * 1024
    resource.prlimit(daemon.process.pid, resource.RLIMIT_DATA, (memory, memory))
    resource.prlimit(daemon.process.pid, resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))


def numbered(pattern, count):
    return "".join(pattern.format(n=n, net=f"10.{n // 256}.{n % 256}.0/24") for n in range(count))


CONFIGURATIONS = {
    "larger than the limit of 1.00 MB": lambda: "#" * (MB + 1),
    ":1: a key may have at most 32 parts": lambda: "[" + "a." * 400_000 + "a]",
    ":2: a key may have at most 32 parts": lambda: 'x = { a = """\n""", ' + "a." * 400_000 + "a = 1 }",
    ":1: a key or a text may have at most 4096 bytes": lambda: "a" * 900_000 + " = 1",
    ":2: a key or a text may have at most 4096 bytes": lambda: "[hub]\nlisten = '" + "a" * 900_000,
    "depth of 256": lambda: "a = " + "[" * 900_000,
    ":1002: there may be at most 1000 sites": lambda: "[sites]\n" + numbered("s{n} = '{net}'\n", 30_000),
    ":16003: there may be at most 1000 sites and 16000 prefixes":
        lambda: "[sites]\na = [\n" + numbered("'{net}',\n", 50_000) + "]",
    ":15001: there may be at most 5000 of [[tenant]]":
        lambda: numbered("[[tenant]]\nname = 't{n}'\nmatch = {{ uid = {n} }}\n", 15_000),
    "needs 'counter'": lambda: SERVICE.format("a") + "metrics.url = 'http://127.0.0.1:9'\n[service.metrics.labels]\n"
        + numbered("a{n} = 1\n", 50_000),
}


@pytest.mark.parametrize("words", CONFIGURATIONS)
def test_a_configuration_past_a_limit_is_refused(tmp_path, words):
    (tmp_path / "a.toml").write_text(CONFIGURATIONS[words]())
    assert_refused(run_capped("who", "--config", tmp_path / "a.toml", "--data", tmp_path), words)


def test_files_without_end_are_refused(tmp_path):
    assert_refused(run_capped("who", "--config", "/dev/zero"), "larger than the limit of 1.00 MB")
    assert_refused(run_capped("detect", "/dev/zero", memory=600 * MB), "larger than the limit of 200 MB")
    (tmp_path / "a.toml").write_text("[hub]\ntoken_file = '/dev/zero'\n")
    assert_refused(run_capped("hub", "--config", tmp_path / "a.toml", "--data", tmp_path, "--listen", "127.0.0.1:0"),
                   "/dev/zero is larger than the limit of 4.00 kB")


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """The options for a store with 4,000 rows in one second, and a little of everything else."""
    directory = tmp_path_factory.mktemp("history")
    with made_up_store(directory) as store:
        store.frame("ny-1", THEN, ["traffic", "nfs", "rpc"])
        for port in range(4000):
            store.transfer("sent", 1, "10.5.2.10", "10.5.1.10", user="alice", port=port)
        store.requests({MB: 100}, 1000, job="vm:acme", op="read", server="10.5.1.20")
        store.switch(THEN, 4000)
    (directory / "a.toml").write_text(link_toml(directory, "1 Gbit/s") + """
[[sla]]
name = "gold"
match = { tenant = "vm:acme" }
p99 = "10ms"
window = "10s"

[[sla]]
name = "share"
match = { service = "copier" }
link = "ny:chi"
min_rate = "1 Mbit/s"
window = "10s"
""" + SERVICE.format("copier"))
    return ["--config", directory / "a.toml", "--data", directory]


@pytest.mark.parametrize("question", ["who", "who --link ny:chi", "links", "explain ny:chi", "interfaces", "nfs",
                                      "latency", "rpc", "why vm:acme", "hosts", "findings", "sla", "compare"])
def test_all_of_time_is_a_range_like_any_other(history, question):
    done = run_capped(*question.split(), *history, "--since", 0, "--until", END_OF_TIME, "--json")
    assert done.returncode == 0 and "rows" in json.loads(done.stdout), done.stderr


@pytest.mark.parametrize("question, words", [
    (f"who --until {END_OF_TIME + 1}", "is not a time"),
    ("who --since 100000s --every 1s", "a series may have at most 100000 steps"),
    ("links --since 25000s --every 1s", "a link's series may have at most 25000 steps"),
    ("explain ny:chi --since 0 --every 6h", "a link's series may have at most 25000 steps"),
    pytest.param("who" + " --where user=a" * 100, "at most 100 options", id="options"),
])
def test_a_question_past_a_limit_is_refused(history, question, words):
    assert_refused(run_capped(*question.split(), *history), words)


def test_a_query_of_too_many_rows_is_refused_before_it_takes_a_gigabyte(history, tmp_path):
    with closing(sqlite3.connect(history[-1] / "history.db")) as original:
        original.execute("VACUUM INTO ?", [str(tmp_path / "history.db")])
    with closing(sqlite3.connect(tmp_path / "history.db")) as copy, copy:
        copy.executemany("INSERT INTO blocks SELECT NULL, unit, dataset, start + ?, host, data, run FROM blocks "
                         "WHERE unit = 1 AND dataset = 'traffic' AND start = ?", [(n, THEN) for n in range(1, 3000)])
    series = ["who", "--data", tmp_path, "--by", "port", "--every", "1s", "--since", THEN, "--until"]
    assert_refused(run_capped(*series, THEN + 200, "--limit", 0, memory=200 * MB, cpu_seconds=10),
                   "at most 5000000 cells")
    assert_refused(run_capped(*series, THEN + 3000, memory=700 * MB, cpu_seconds=30), "its limit of 500 MB")
    starved = run_capped(*series, THEN + 3000, memory=30 * MB)
    assert (starved.returncode, starved.stderr) == (1, "error: out of memory\n")


def test_a_batch_past_a_limit_is_refused_and_the_hub_goes_on(host):
    hub = host.start_hub()
    client = HubClient(host, hub.url())
    cap(hub, 150 * MB)

    def one_frame(content):
        return batches.packed(batches.content("a", [content]))

    unsized = zstandard.ZstdCompressor().compressobj()
    bomb = b"".join(unsized.compress(bytes(10 * MB)) for _ in range(100)) + unsized.flush()
    empty_rows = b"\1" + batches.number(15 * MB) + bytes(15 * MB)
    empty = batches.frame(1, THEN, {})
    for words, bad in [
        ("unpacks to more", batches.packed(bytes(16 * MB + 1))),
        ("", b"INQB\1" + bomb),
        ("at most 500000 rows", one_frame(batches.frame(1, THEN, {"nfs": empty_rows}))),
        ("at most 4096 frames", batches.batch("a", [batches.frame(n, THEN, {}) for n in range(1, 5000)])),
        ("at most 64 blocks", one_frame(batches.frame(1, THEN, {str(n): b"\1\0" for n in range(65)}))),
        ("too much coverage", one_frame(batches.frame(1, THEN, {}, coverage=[("", 0, 0, "")] * 250_001))),
        ("too many columns", one_frame(batches.frame(1, THEN, {"nfs": b"\1\0" + batches.number(2 ** 40)}))),
        ("from 1 to 255 bytes", batches.batch("a" * 256, [empty])),
    ]:
        answer = client.push(bad)
        assert answer.status == 400 and words in answer.json()["error"], answer
    for status, head in [(413, b"POST /api/v1/push HTTP/1.1\r\nHost: localhost\r\nContent-Length: 8000001\r\n\r\n"),
                         (431, b"GET / HTTP/1.1\r\nHost: localhost\r\nA: " + b"a" * 40_000 + b"\r\n\r\n")]:
        with client.connect() as connection:
            connection.sendall(head)
            assert connection.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 %d" % status
    assert client.push(batches.batch("a" * 255, [empty])).status == 200
    hub.stop()


class Pages(http.server.BaseHTTPRequestHandler):
    PACKED = gzip.compress(b"#" * 20 * MB, 1)

    def do_GET(self):
        self.send_response(200)
        if self.path == "/packed":
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        try:
            self.wfile.write({"/packed": self.PACKED, "/lines": b"a 1\n" * 200_001, "/endless": b""}[self.path])
            while self.path == "/endless":
                self.wfile.write(b"#" * MB)
        except ConnectionError:
            pass

    def log_message(self, *_):
        pass


def test_a_page_or_a_log_line_past_a_limit_is_a_gap_and_the_agent_goes_on(host):
    with host.inside():
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 9101), Pages)
    log = host.lab.write("service.log", "")
    pages = {"endless": "16.0 MB", "packed": "16.0 MB", "lines": "200000 lines"}
    config = host.lab.write("a.toml", SERVICE.format("logged") + f"log.path = '{log}'\n" + "".join(
        SERVICE.format(name) + f"metrics = {{ url = 'http://127.0.0.1:9101/{name}', counter = 'a', user_label = 'u', "
        "every = '10s' }\n" for name in pages))
    agent = host.start_agent(config=config)
    cap(agent, 200 * MB, 20)

    def stored(sql):
        with closing(sqlite3.connect(f"file:{agent.data}/history.db?mode=ro", uri=True)) as database:
            return database.execute(sql).fetchall()

    def wait_for_gap(service, words):
        wait_for(lambda: stored(f"SELECT 1 FROM coverage WHERE source = 'service:{service}' "
                                f"AND problem LIKE '%{words}%'"), f"'{words}' of {service}", every=0.3)

    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        wait_for_gap("logged", "")
        os.truncate(log, 400 * MB)
        for service, words in {"logged": "a line is longer than 262144 bytes", **pages}.items():
            wait_for_gap(service, words)
        server.shutdown()
    agent.stop()
