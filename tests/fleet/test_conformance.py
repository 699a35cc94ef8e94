"""Every query gives the same answer from SQLite, from a cluster, and from one server of a current ClickHouse.

The same batches go to a hub on each. Hubs with their clocks set back let days pass in seconds.
"""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from demo.binary import inquest_binary
from demo.wait import wait_for
from lab.data.history import link_toml
from lab.fleet.agents import ODD_FILE, ODD_NAMES, Hub, host_batch, sent_in_frame, switch_batch
from lab.fleet.cluster import Cluster, current_clickhouse, store_toml, wait_for_progress
from lab.netns.hosts import Lab
from tests.browser import story

pytestmark = [pytest.mark.long_file, pytest.mark.timeout(1800)]

HOUR, DAY = 3600, 86400
THEN = int(time.time()) // HOUR * HOUR - 3 * DAY  # The history straddles this full hour.
SECONDS = range(THEN - 70, THEN + 80)
LATE = range(THEN + 80, THEN + 100)
MINUTES = range(THEN - 2 * HOUR, THEN - 600, 60)

QUESTIONS = [
    ("who", {}),
    ("who", {"by": "host,user,uid,program,job,cgroup,site,local_site,local,peer,protocol,port,opened"}),
    ("who", {"by": "user", "limit": 3, "every": "30s"}),
    ("who", {"by": "host", "where": ["site=chi", "program=p1", "job!=slurm:2"], "every": "1h"}),
    ("who", {"by": "peer", "where": "host=nobody"}),
    ("who", {"by": "user,port", "link": "ny:chi"}),
    ("explain", {"subject": "ny:chi", "by": "user,service,basis", "every": "1m"}),
    ("links", {}),
    ("interfaces", {}),
    ("nfs", {"by": "host,tenant,file,op"}),
    ("nfs", {"by": "none", "where": f"file={ODD_FILE}", "every": "1m"}),
    ("latency", {"every": "1m"}),
    ("rpc", {}),
    ("why", {"subject": "vm:acme"}),
    ("sla", {}),
    ("compare", {}),
    ("findings", {}),
    ("hosts", {}),
    ("io", {"by": "protocol,tenant"}),
    ("job", {"subject": "slurm:1"}),
    ("usage", {"by": "user"}),
    ("forecast", {}),
    ("placement", {}),
    ("search", {"subject": "p1"}),
]


class Stores:
    """A hub on each store. The first is SQLite's."""

    def __init__(self, host, rules, settings):
        self.host, self.rules, self.settings, self.hubs = host, rules, settings, []

    def restart(self, now=None, keep=""):
        self.stop()
        behind = int(time.time()) - now if now else 0
        self.hubs = self.each(self.settings,
                              lambda name: Hub(self.host, self.rules + self.settings[name] + keep, name, behind))

    def stop(self):
        self.each(self.hubs, lambda hub: hub.daemon.stop())

    @staticmethod
    def each(items, work):
        with ThreadPoolExecutor() as pool:
            return list(pool.map(work, items))

    def expire(self):
        """A shorter retention would wait a day."""
        def confirm(place):
            hub = self.hubs[place]
            on_sqlite = ["--data", hub.data] if place == 0 else []
            self.host.run([inquest_binary(), "expire", "--config", hub.config, *on_sqlite])

        self.each(range(len(self.hubs)), confirm)

    def deliver(self, batches):
        self.each(self.hubs, lambda hub: hub.deliver(batches))

    def agree(self, since, until, questions=QUESTIONS):
        """Returns the answers."""
        answers = []
        for command, parameters in questions:
            asked = {"limit": 0, **parameters, "since": since, "until": until}
            expected, *others = self.each(self.hubs, lambda hub: timeless(command, hub.ask(command, asked)))
            for name, answer in zip(list(self.settings)[1:], others):
                assert answer == expected, f"{name}: {command} {asked}"
            answers.append(expected)
        return answers


def timeless(command, answer):
    """Without what depends on the moment of asking."""
    if command == "hosts":
        return [row["host"] for row in sorted(answer["rows"], key=lambda row: row["host"])], answer["gaps"]
    return answer


def wait_until_widened_to_an_hour(hub, more_than_a_minutes_bytes):
    wait_for(lambda: hub.ask("who", {"since": THEN, "until": THEN + 1})["summary"]["sent_bytes"]
             > more_than_a_minutes_bytes, "the minutes to expire", 300, 0.5)


@pytest.fixture
def cluster():
    """One for each test. A cluster runs its DDL in one queue, where one test's deletions would delay new tables."""
    with Lab() as lab:
        yield Cluster(lab.namespace("fleet"))


@pytest.fixture
def current(cluster):
    return current_clickhouse(cluster.host)


def test_fresh_rolled_up_late_and_expired_history_gives_equal_answers(cluster, current):
    rules = link_toml(cluster.host.lab.directory, "80 Mbit/s") + story.RULES
    stores = Stores(cluster.host, rules,
                    {"sqlite": "[store]\n", "cluster": cluster.toml(), "current": store_toml([current])})
    servers = [cluster.servers[0], current]
    total = sum(sent_in_frame(host, start) for host in range(4) for start in SECONDS)
    total += sum(sent_in_frame(host, start, 60) for host in (4, 5) for start in MINUTES)

    def agree_on_total():
        assert stores.agree(THEN - 3 * HOUR, THEN + HOUR // 6, QUESTIONS[:1])[0]["summary"]["sent_bytes"] == total
        cluster.synchronise()
        for server in servers:
            assert server.sql("SELECT sum(sent_bytes) FROM inquest.traffic") == [[str(total)]], server.name

    stores.restart(now=THEN + 3000)
    kinds = {kind["name"] for kind in stores.hubs[0].request("/api/v1").json()["queries"]}
    assert kinds == {command for command, _ in QUESTIONS}
    stores.deliver([*(host_batch(host, SECONDS) for host in range(4)),
                    *(host_batch(host, MINUTES, 60) for host in (4, 5)),
                    switch_batch("hub:a", SECONDS, 30_000_000), switch_batch("hub:b", SECONDS[40:], 30_000_000)])
    agree_on_total()
    answers = stores.agree(THEN - 65, THEN + 77)
    assert [command for (command, asked), answer in zip(QUESTIONS, answers)
            if not (answer[0] if command == "hosts" else answer["rows"])] == ["who", "findings", "placement"]
    assert set(ODD_NAMES[:-1]) | {"bob"} < {row["user"] for row in answers[1]["rows"]}
    assert answers[6]["summary"]["switch_bytes"] == 142 * 30_000_000, "two pollers count once"
    by_file = "SELECT sum(ops), sum(bytes) FROM inquest.nfs WHERE job = 'vm:globex' AND host = 'host-1'"
    one_tenant = ("nfs", {"where": ["tenant=vm:globex", "host=host-1"]})
    (row,) = stores.agree(THEN - HOUR, THEN + HOUR, [one_tenant])[0]["rows"]
    assert [server.sql(by_file) for server in servers] == [[[str(row["ops"]), str(row["bytes"])]]] * 2
    stores.agree(THEN - HOUR - 7, THEN - 1000, QUESTIONS[:4])

    # Seconds are in minutes now, and those in hours. Then come late frames, with some that were rolled up already.
    stores.restart(now=THEN + 2 * HOUR)
    wait_for_progress(servers, "minutes_rolled", THEN + HOUR)
    stores.deliver([*(host_batch(host, [*SECONDS[-90:], *LATE]) for host in range(4)), host_batch(4, MINUTES[-9:], 60)])
    total += sum(sent_in_frame(host, start) for host in range(4) for start in LATE)
    agree_on_total()
    stores.agree(THEN - HOUR, THEN + HOUR // 6, [*QUESTIONS[:4], *QUESTIONS[8:13]])

    # The seconds and the minutes have expired, and a host that was away for days sends everything once more.
    stores.restart(keep='keep_seconds = "1h"\nkeep_minutes = "2h"\n')
    stores.expire()
    wait_for_progress(servers, "minutes_rolled", THEN + 2 * DAY)
    stores.deliver([host_batch(0, [*SECONDS, *LATE]), host_batch(6, SECONDS)])
    total += sum(sent_in_frame(6, start) for start in SECONDS)
    stores.each(stores.hubs, lambda hub: wait_until_widened_to_an_hour(hub, 400 * 2**40))
    agree_on_total()
    stores.restart(keep='keep_seconds = "1h"\nkeep_minutes = "2h"\n')
    for server in servers:
        old = f"SELECT DISTINCT unit FROM inquest.blocks WHERE era < {THEN + DAY}"
        wait_for(lambda: server.sql(old) == [["3600"]], f"old partitions to go from {server.name}", 300, 0.5)
    agree_on_total()
    stores.agree(THEN - 65, THEN - 5, [*QUESTIONS[:3], *QUESTIONS[9:13]])

    stores.restart(keep='keep_seconds = "1h"\nkeep_minutes = "2h"\nkeep_hours = "1d"\n')
    stores.expire()
    wait_for_progress(servers, "hours_horizon", THEN + DAY)
    for hub in stores.hubs:
        wait_for(lambda: not hub.ask("who", {"since": "4d"})["rows"], "the hours to expire", every=0.5)
    assert stores.agree(THEN - HOUR, THEN + HOUR, QUESTIONS[:1])[0]["rows"] == []
    old = (f"SELECT host FROM inquest.coverage FINAL WHERE until < {THEN + DAY} UNION ALL "
           f"SELECT id FROM inquest.records FINAL WHERE until < {THEN + DAY} AND collection = 'agents'")
    wait_for(lambda: not current.sql(old), "old coverage and records to go", 300, 0.5)
    # 18.16 may leave a deletion unfinished for minutes while a table is idle, so there it need only have been ordered.
    ordered = "SELECT DISTINCT table FROM system.mutations WHERE database = 'inquest' ORDER BY table"
    wait_for(lambda: cluster.servers[0].sql(ordered) == [["coverage_local"], ["records_local"]], "deletions", 300, 0.5)
    stores.stop()


def test_an_imported_store_answers_as_it_did_and_frames_that_it_had_are_not_counted_again(cluster):
    """The story of the page's tests, with findings, after history that is left only as hours and as minutes."""
    host, now = cluster.host, int(time.time()) // 60 * 60
    since = now - story.SECONDS - 60
    rules = story.write(host.lab.directory, since).read_text()
    (host.lab.directory / "data").rename(host.lab.directory / "old.data")
    keep = 'keep_seconds = "1h"\nkeep_minutes = "2d"\n'
    stores = Stores(host, rules, {"old": "[store]\n", "new": cluster.toml(database="imported")})
    old = Hub(host, rules + "[store]\n" + keep, "old")
    minutes, resent = range(now - DAY, now - DAY + 90), host_batch(3, range(since, since + 20))
    old.deliver([host_batch(2, SECONDS), host_batch(2, minutes)], at_once=1)
    old.deliver([resent])
    host.run([inquest_binary(), "expire", "--config", old.config, "--data", old.data])
    wait_until_widened_to_an_hour(old, 70 * 2**40)

    command = [inquest_binary(), "import", "--data", old.data, "--config",
               host.lab.write("import.toml", stores.settings["new"])]
    assert "already using the store" in host.run(command, check=False).stderr
    old.daemon.stop()
    assert "of 5 hosts" in host.run(command).stdout
    again = host.run(command, check=False)
    assert (again.returncode, "imported already" in again.stderr) == (2, True)
    twin = Hub(host, "", "twin")
    twin.deliver([resent])
    twin.daemon.stop()
    assert "would count it twice" in host.run([*command[:3], twin.data, *command[4:]], check=False).stderr

    stores.restart(keep=keep)
    stores.deliver([resent])
    answers = stores.agree(since + 7, since + story.SECONDS, [each for each in QUESTIONS if each[0] != "findings"])
    assert "mallory" in {row["user"] for row in answers[0]["rows"]}
    for hub in stores.hubs:
        findings = hub.ask("findings", {"since": since, "limit": 0})["rows"]
        assert {"vm:acme on 10.5.1.20", "ny:chi"} <= {row["subject"] for row in findings}
    assert stores.agree(THEN - 5, now, QUESTIONS[1:2])[0]["rows"]
    assert stores.agree(minutes[10], minutes[20], QUESTIONS[2:3])[0]["rows"]
    stores.stop()
