"""Sums stay exact through failures of a real cluster and of hubs. The truth is what the simulated agents sent."""

import http.server
import itertools
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from demo.binary import inquest_binary
from demo.error import LabError
from demo.wait import wait_for
from lab.fleet.agents import Hub, host_batch, sent_in_frame
from lab.fleet.cluster import PASSWORD, store_toml, wait_for_progress
from lab.fleet.hubs import reload
from lab.paths import REPOSITORY

pytestmark = pytest.mark.long_file

HOUR, DAY = 3600, 86400
HOSTS = range(8)


class Agents:
    """Eight hosts, which land on both shards, under names and in an interval that no other test uses."""

    periods = itertools.count(int(time.time()) // HOUR * HOUR - 20 * HOUR, HOUR)

    def __init__(self, since=None):
        self.since = self.until = since or next(self.periods)

    def batches(self, seconds=5, again=0):
        """The next seconds, after the last few of those that were sent before."""
        starts = range(self.until - again, self.until + seconds)
        self.until += seconds
        return [host_batch(host, starts) for host in HOSTS]

    def counted(self, hub):
        rows = hub.ask("who", {"since": self.since, "until": self.since + HOUR, "by": "host", "limit": 0})["rows"]
        return {row["host"]: row["sent_bytes"] for row in rows}

    def check(self, hub):
        """An error is allowed while the cluster finds out who is dead. A wrong number never is."""
        def answer():
            try:
                return [self.counted(hub)]
            except LabError as error:
                assert "ClickHouse" in str(error)
                return None

        starts = range(self.since, self.until)
        assert wait_for(answer, "an answer", 240, every=0.5) == [
            {f"host-{host}": sum(sent_in_frame(host, start) for start in starts) for host in HOSTS}]


@pytest.fixture
def start_hub(cluster):
    hubs = []

    def start(config=None, **options):
        hubs.append(Hub(cluster.host, config or cluster.toml(), f"hub-{len(hubs)}", **options))
        return hubs[-1]

    yield start
    cluster.heal()
    for hub in hubs:
        if hub.daemon.process.poll() is None:
            hub.daemon.stop()


def test_a_retry_that_is_batched_differently_or_goes_to_another_hub_counts_once(cluster, start_hub):
    with ThreadPoolExecutor() as pool:  # They race to make the tables.
        first, second = pool.map(lambda name: Hub(cluster.host, cluster.toml(), name), ["first", "second"])
    agents = Agents()
    batches = agents.batches()
    first.deliver(batches)
    second.deliver(batches)
    second.deliver(agents.batches(again=3))
    first.deliver(agents.batches(seconds=1, again=10))
    for hub in (first, second):
        agents.check(hub)
        hub.daemon.stop()
    cluster.heal()
    hosts = [{row[0] for row in server.sql("SELECT host FROM inquest.blocks_local WHERE host LIKE 'host-%'")}
             for server in cluster.servers]
    assert hosts[0] == hosts[1] and hosts[2] == hosts[3] and hosts[0] and hosts[2] and not hosts[0] & hosts[2]


@pytest.mark.parametrize("part", [0.5, 1])
def test_a_hub_killed_during_an_insert_loses_and_doubles_nothing(cluster, start_hub, part):
    """A relay lets half of the insert, or all of it, reach ClickHouse, and then kills the hub."""
    class Relay(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            fatal = b"host-0" in body and "blocks" in self.path
            with cluster.host.inside(), socket.create_connection(("127.0.0.1", cluster.servers[0].port)) as server:
                server.sendall(f"POST {self.path} HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n".encode())
                server.sendall(body[:int(len(body) * part)] if fatal else body)
                if fatal and part < 1:
                    server.shutdown(socket.SHUT_WR)
                answer = server.makefile("rb").read()
            if fatal and (part < 1 or answer.split()[1] == b"200"):
                doomed.daemon.kill()
            else:
                self.wfile.write(answer)

    with cluster.host.inside():
        relay = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Relay)
    with relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        doomed = start_hub(f'[store]\nclickhouse = ["http://127.0.0.1:{relay.server_port}"]\ncluster = "fleet"\n')
        agents = Agents()
        with pytest.raises(OSError):
            doomed.push(agents.batches()[0])
        relay.shutdown()
    survivor = start_hub()
    assert list(agents.counted(survivor)) == (["host-0"] if part == 1 else [])
    survivor.deliver(agents.batches(again=5))
    agents.check(survivor)


def test_data_that_comes_a_day_late_and_again_after_its_roll_up_counts_once(cluster, start_hub):
    config = cluster.toml(database="late", keep_seconds="1h")
    agents = Agents(int(time.time()) // HOUR * HOUR - DAY - HOUR)
    then = start_hub(config, behind=int(time.time()) - agents.since - 30)
    then.deliver(agents.batches())
    then.daemon.stop()
    now = start_hub(config)
    wait_for_progress(cluster.servers[:1], "minutes_rolled", agents.since + HOUR, "late")
    now.deliver(agents.batches(again=4))
    agents.check(now)


def test_with_a_replica_killed_writes_go_on_and_with_a_shard_lost_there_is_an_error(cluster, start_hub):
    hub, agents = start_hub(), Agents()
    hub.deliver(agents.batches())
    cluster.synchronise()
    cluster.servers[0].kill()  # The one that the hub was talking to.
    agents.check(hub)
    hub.deliver(agents.batches(again=2))
    agents.check(hub)

    cluster.servers[1].kill()
    refused = hub.run("who", "--since", "2d")
    assert (refused.returncode, refused.stdout, "ClickHouse" in refused.stderr) == (1, "", True)
    unsent = agents.batches()
    with ThreadPoolExecutor(len(unsent)) as pool:
        assert {answer.status for answer in pool.map(hub.push, unsent)} == {503}

    # The replica that comes back first lacks what the other took alone, and must not answer for the shard.
    cluster.servers[0].start()
    cluster.servers[0].wait()
    with pytest.raises(LabError, match="ClickHouse"):
        agents.counted(hub)
    cluster.heal()
    hub.deliver(unsent)
    agents.check(hub)


def test_without_zookeeper_nothing_is_confirmed_and_nothing_is_lost(cluster, start_hub):
    hub, agents = start_hub(), Agents()
    hub.deliver(agents.batches())
    cluster.zookeeper.kill()
    agents.check(hub)
    unsent = agents.batches()
    assert hub.push(unsent[0]).status == 503
    cluster.heal()
    hub.deliver(unsent)
    agents.check(hub)


def test_settings_that_clickhouse_refuses_stop_a_hub_and_its_absence_does_not(cluster, start_hub):
    def refusal(config):
        done = cluster.host.run([inquest_binary(), "hub", "--listen", "127.0.0.1:0", "--config",
                                 cluster.host.lab.write("bad.toml", config)], check=False)
        assert done.returncode == 2 and "not-this" not in done.stderr
        return done.stderr

    password = cluster.host.lab.write("password", PASSWORD + "\n", 0o600)
    start_hub(cluster.toml(user="inquest", password_file=str(password))).ask("who", {})
    password.write_text("not-this")
    assert "password_file" in refusal(cluster.toml(user="inquest", password_file=str(password)))
    assert "did you mean 'fleet'" in refusal(store_toml(cluster.servers, cluster="flet"))
    assert "was made for a cluster" in refusal(store_toml(cluster.servers[:1]))
    assert "bad.toml:2" in refusal(store_toml(cluster.servers))

    alone = start_hub('[store]\nclickhouse = ["http://127.0.0.1:9"]\n')
    assert alone.push(host_batch(0, [int(time.time())])).status == 503
    assert "cannot reach ClickHouse" in alone.run("who").stderr
    alone.config.write_text(alone.config.read_text() + 'keep_seconds = "2h"\n')
    reload(alone.daemon)
    alone.daemon.kill()


def test_a_store_of_format_1_is_read_and_given_missing_columns_and_a_later_format_is_refused(cluster, start_hub):
    server, agents = cluster.servers[0], Agents()
    for statement in (REPOSITORY / "tests/fixtures/clickhouse-format-1.sql").read_text().split(";")[:-1]:
        server.sql(statement)
    config = store_toml([server], database="fixture", keep_seconds="36500d")
    hub = start_hub(config)
    question = {"since": 1798160400, "until": 1798164000, "by": "user,site,port", "where": "host=ny-1"}
    rows = hub.ask("who", question)["rows"]
    assert [(row["user"], row["site"], row["port"], row["sent_bytes"]) for row in rows] == [
        ("alice", "chi", None, 1000), ("bob", "chi", None, 50)]
    hub.deliver(agents.batches())
    agents.check(hub)
    server.sql("INSERT INTO fixture.records VALUES ('clickhouse', 'format', 0, 253402300800, 2, '')")
    with pytest.raises(LabError, match="has format 2, and this release reads format 1"):
        start_hub(config)


@pytest.mark.full
def test_replicas_killed_in_turn_while_batches_arrive(cluster, start_hub):
    hubs, agents = [start_hub(), start_hub()], Agents()
    for turn, server in enumerate(cluster.servers):
        with ThreadPoolExecutor() as pool:
            rounds = [agents.batches(again=turn) for _ in range(4)]
            sending = pool.submit(lambda: [hubs[place % 2].deliver(each) for place, each in enumerate(rounds)])
            time.sleep(0.3 * turn)
            server.kill()
            sending.result()
        cluster.heal()
        agents.check(hubs[turn % 2])
