"""Runs and their cursors on ClickHouse. The truth is what the simulated agents sent, or a real agent's own store."""

import subprocess
import time

import pytest

from demo.binary import inquest_binary
from demo.wait import wait_for
from lab.fleet.agents import Hub
from lab.fleet.batches import Receipt, block, piece, run_batch, traffic_row
from lab.fleet.cluster import wait_for_progress

HOUR, DAY = 3600, 86400


def seconds(start, numbers, span=1):
    """Frame N has N bytes, and is the Nth second from `start`. With a span, they come as one sum."""
    def counts(some):
        return {"traffic": block([traffic_row(sum(some), user="alice", site="chi")])}

    if span > 1:
        covered = [("traffic", start + numbers.start - 1, start + numbers.stop - 1, "")]
        return [piece([numbers], start, counts(numbers), span, covered, complete=True)]
    return [piece([range(number, number + 1)], start + number - 1, counts([number])) for number in numbers]


def send(hub, host, run, pieces=()):
    answer = hub.push(run_batch(host, run, pieces))
    assert answer.status == 200, hub.daemon.log()
    return Receipt.of(answer.body)


def answer(hub, host, since, length=HOUR):
    return hub.ask("who", {"since": since, "until": since + length, "where": f"host={host}"})


def sent(hub, host, since):
    return answer(hub, host, since)["summary"]["sent_bytes"]


def two_hubs(cluster, database):
    """On tables that are ready. A hub that meets half of them goes to another server, or writes without a quorum."""
    maker = Hub(cluster.host, cluster.toml(database=database), f"{database}-maker")
    maker.deliver([run_batch("maker", "r1", seconds(int(time.time()) - 9 * HOUR, range(1, 2)))])
    maker.daemon.stop()
    cluster.synchronise(database)
    return [Hub(cluster.host, cluster.toml(database=database), f"{database}-{number}") for number in (1, 2)]


@pytest.fixture(scope="module")
def hubs(cluster):
    both = two_hubs(cluster, "runs")
    yield both
    for hub in both:
        hub.daemon.stop()


def test_hubs_of_one_store_name_it_alike_and_know_what_the_other_took(hubs):
    start = int(time.time()) // HOUR * HOUR - HOUR
    first = send(hubs[0], "a", "r1", seconds(start, range(1, 21)))
    second = send(hubs[1], "a", "r1")
    assert first.store == second.store and second.numbers == [range(1, 21)] and second.doubt == []
    send(hubs[1], "a", "r1", seconds(start, range(15, 31)))
    assert send(hubs[0], "a", "r1", seconds(start, range(1, 41), 60)).numbers == [range(1, 41)]
    assert sent(hubs[1], "a", start) == sum(range(41))


def test_a_sum_is_matched_with_its_own_run_when_another_shares_the_minute(hubs):
    start = int(time.time()) // HOUR * HOUR - 2 * HOUR
    send(hubs[0], "b", "r1", seconds(start, range(1, 11)))
    send(hubs[0], "b", "r2", seconds(start, range(21, 31)))
    send(hubs[0], "b", "r2", seconds(start, range(21, 61), HOUR))
    assert sent(hubs[0], "b", start) == sum(range(11)) + sum(range(21, 61))


def test_rows_whose_cursor_was_never_confirmed_are_not_added_again(cluster, hubs):
    start = int(time.time()) // HOUR * HOUR - 3 * HOUR
    server = cluster.servers[0]
    for each in cluster.servers:
        each.sql("SYSTEM STOP MERGES")
    send(hubs[0], "c", "r1", seconds(start, range(1, 11)))
    # As if the hub had died before its last insert: the record from before the rows is the latest.
    server.sql("INSERT INTO runs.records SELECT collection, id, since, until, revision + 10, body FROM runs.records "
               "WHERE id = 'c\\nr1' AND revision = 1")
    for each in cluster.servers:
        each.sql("SYSTEM START MERGES")
    asked = wait_for(lambda: (receipt := send(hubs[1], "c", "r1")).doubt and receipt, "the record", every=0.3)
    assert (asked.numbers, asked.doubt) == ([], [range(start, start + 10)])
    assert send(hubs[1], "c", "r1", seconds(start, range(1, 31), 60)).doubt == []
    assert sent(hubs[0], "c", start) == sum(range(31))


def test_the_rest_of_a_minute_arrives_after_its_seconds_have_expired(cluster):
    config, start = cluster.toml(database="weekend"), int(time.time()) // HOUR * HOUR - 3 * DAY
    then = Hub(cluster.host, config, "then", behind=int(time.time()) - start - 30)
    send(then, "d", "r1", seconds(start, range(1, 21)))
    then.daemon.stop()
    now = Hub(cluster.host, config, "now")
    cluster.host.run([inquest_binary(), "expire", "--config", now.config])
    wait_for_progress(cluster.servers[:1], "seconds_horizon", start + DAY, "weekend")
    wait_for_progress(cluster.servers[:1], "minutes_rolled", start + DAY, "weekend")
    send(now, "d", "r1", seconds(start, range(1, 61), 60))
    assert sent(now, "d", start) == sum(range(61)) and answer(now, "d", start, 60)["gaps"] == []
    now.daemon.stop()


def test_a_real_agent_uses_one_hub_of_a_store_and_goes_on_with_the_other(cluster):
    host = cluster.host
    first, second = two_hubs(cluster, "agent")
    agent = host.start_agent("--hub", first.url, "--hub", second.url)
    ping = host.spawn(["ping", "-q", "-i", "0.05", "-w", "300", "127.0.0.1"], stdout=subprocess.DEVNULL)
    question = {"since": "1h", "until": int(time.time()) + 900, "by": "protocol", "where": "protocol=icmp"}

    def wait_for_more():
        before = second.ask("who", question)["rows"]
        wait_for(lambda: second.ask("who", question)["rows"] != before, "more pings", every=0.5)

    def frames(hub):
        return float(hub.request("/metrics").body.partition(b"\ninquest_frames_total ")[2].split()[0])

    wait_for_more()
    wait_for_more()
    before = frames(second)
    wait_for_more()
    assert frames(first) > 0 and frames(second) == before
    first.daemon.kill()
    wait_for(lambda: frames(second) > before, "the other hub's turn", every=0.5)
    ping.kill()
    ping.wait()
    # An agent that stops tries its hub only once, and keeps the rest for its next start.
    quiet = int(time.time()) + 2
    wait_for(lambda: second.ask("who", {"since": quiet, "until": quiet + 900})["rows"], "a later second", every=0.5)
    agent.stop()
    own = agent.query("who", *(f"--{name}={value}" for name, value in question.items()))["rows"]
    assert second.ask("who", question)["rows"] == own != []
    second.daemon.stop()
