"""What may befall a running agent: kill -9, a stepped clock, a freeze, a full disk and a damaged store.

The truth is a sender's own diary. Each of its datagrams goes to a new port, so each can be told in the store.
"""

import datetime
import random
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from demo.binary import inquest_binary
from demo.wait import wait_for
from lab.netns.clocks import Clock
from lab.netns.hosts import Lab
from lab.netns.one_router import OneRouter

SENDER_UID = 5001
HUB = "http://127.0.0.1:9470"
HOUR, DAY = 3600, 86400
SENDER = """
import signal, socket, sys, time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
handle = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
for port in range(10_000, 65_536):
    before = time.time()
    handle.sendto(bytes(72), (sys.argv[1], port))
    print(port, before, time.time(), flush=True)
    if signal.sigtimedwait([signal.SIGTERM], 0.05):
        break
"""


@pytest.fixture
def net():
    with Lab() as lab:
        yield OneRouter(lab, ["chi-1", "ny-1"])


@pytest.fixture
def host(net):
    return net["chi-1"]


class Sender:
    def __init__(self, net):
        self.file = net.lab.directory / "diary"
        with open(self.file, "w") as output:
            self.process = net["chi-1"].spawn([sys.executable, "-c", SENDER, net["ny-1"].address], uid=SENDER_UID,
                                              stdout=output)
        wait_for(self.diary, "the first datagram")

    def diary(self):
        """By port, the times between which its datagram left."""
        lines = (line.split() for line in self.file.read_text().split("\n")[:-1])
        return {int(port): (float(before), float(after)) for port, before, after in lines}

    def wait_for_more(self, count):
        wanted = len(self.diary()) + count
        wait_for(lambda: len(self.diary()) >= wanted, "more datagrams")

    def stop(self):
        self.process.terminate()
        assert self.process.wait(120) == 0
        return self.diary()


def seconds(text):
    return datetime.datetime.fromisoformat(text).timestamp()


def stored(daemon, ahead=0):
    """The ports in the store, none of which may be there twice. Seconds are asked for, since they name every port."""
    now = int(time.time()) + ahead
    rows = daemon.query("who", "--since", now - 5 * HOUR, "--until", now + 60, "--every", "1s", "--by", "port",
                        "--where", f"uid={SENDER_UID}", "--where", "protocol=udp", "--limit", 0)["rows"]
    ports = {row["port"] for row in rows}
    assert len(ports) == len(rows) and all(row["sent_bytes"] == 100 for row in rows)
    return ports


def gaps(daemon):
    return [(seconds(gap["since"]), seconds(gap["until"]), gap["reason"])
            for gap in daemon.query("who", "--since", "5h")["gaps"]]


def catch_up(daemon, sender, ahead=0):
    """Waits until a datagram that has yet to be sent is in the store."""
    wanted = max(sender.diary()) + 2
    wait_for(lambda: max(stored(daemon, ahead), default=0) >= wanted, "the store to catch up", every=0.3)


def assert_each_loss_is_in_a_gap(daemon, diary):
    known, ports = gaps(daemon), stored(daemon)
    assert ports <= diary.keys()
    assert [port for port, (before, after) in diary.items() if port not in ports
            and not any(since <= after and before < until for since, until, _ in known)] == []


@pytest.mark.parametrize("kills", [4, pytest.param(100, marks=pytest.mark.full)])
def test_kill_9_at_random_moments_loses_nothing_stored_and_counts_nothing_twice(net, host, kills):
    chance = random.Random(kills)
    hub = host.start_hub()
    agent = host.start_agent("--hub", HUB)
    sender = Sender(net)
    catch_up(agent, sender)
    for number in range(kills):
        before = stored(agent)
        if number % 2:
            time.sleep(chance.uniform(0, 0.7))
        else:
            # Just after the turn of a second it reads the kernel, writes its store and sends to the hub.
            time.sleep(1 - time.time() % 1 + chance.uniform(0, 0.04))
        agent.kill()
        if number % 8 == 0:
            hub.kill()
            hub = host.start_hub()
        if number % 4 == 3:
            starting = host.spawn([inquest_binary(), "agent", "--cgroup", host.cgroup, "--host", host.name, "--data",
                                   agent.data, "--config", net.lab.config], stderr=subprocess.DEVNULL)
            time.sleep(chance.uniform(0, 0.4))
            starting.kill()
            assert starting.wait() == -signal.SIGKILL
        assert stored(agent) >= before
        agent = host.start_agent("--hub", HUB)
    catch_up(agent, sender)
    diary = sender.stop()
    wait_for(lambda: max(diary) in stored(hub), "the hub to catch up", every=0.3)
    agent.stop()
    hub.stop()

    assert stored(hub) == stored(agent) != diary.keys()
    for daemon in (agent, hub):
        assert_each_loss_is_in_a_gap(daemon, diary)
        assert not list(daemon.data.glob("damaged-*"))
        with closing(sqlite3.connect(daemon.data / "history.db")) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_clock_stepped_forwards_and_back_costs_no_byte_and_each_step_is_a_gap(net, host):
    clock = Clock(host, -3 * HOUR)
    agent = clock.start_agent()
    sender = Sender(net)
    catch_up(agent, sender)
    forward_at = time.time()
    clock.set(-2 * HOUR)
    for _ in range(3):
        catch_up(agent, sender)
    back_at = time.time()
    clock.set(-2 * HOUR - 600)
    catch_up(agent, sender)
    diary = sender.stop()
    agent.stop()

    def reasons(moment):
        return " ".join(reason for since, until, reason in gaps(agent) if since <= moment < until)

    assert stored(agent) == diary.keys()
    assert "no data" in reasons(forward_at - 2.5 * HOUR)
    assert any("set forward by" in reason and since >= forward_at - 2 * HOUR - 60 for since, _, reason in gaps(agent))
    assert any("set back by" in reason and since < back_at - 2 * HOUR - 300 for since, _, reason in gaps(agent))
    assert any("passed twice" in reason for *_, reason in gaps(agent))


@pytest.mark.parametrize("restarts", [pytest.param(False, marks=pytest.mark.full), True])
def test_a_clock_years_ahead_for_a_while_expires_no_history(net, host, restarts):
    ahead = 1000 * DAY
    clock = Clock(host, 0)
    agent = clock.start_agent()
    sender = Sender(net)
    catch_up(agent, sender)
    before = stored(agent)
    if restarts:
        agent.stop()
    clock.set(ahead)
    if restarts:
        agent = clock.start_agent()
    first_watched = max(sender.diary()) + 2 if restarts else 0
    # Retention runs at the start, and then every five seconds.
    for _ in range(1 if restarts else 7):
        catch_up(agent, sender, ahead)
    clock.set(0)
    catch_up(agent, sender)
    diary = sender.stop()
    agent.stop()

    assert stored(agent) >= before and not stored(agent) & stored(agent, ahead)
    assert stored(agent) | stored(agent, ahead) >= {port for port in diary if port >= first_watched}


@pytest.mark.full
def test_an_agent_frozen_for_a_minute_loses_nothing_and_names_that_minute(net, host):
    hub = host.start_hub()
    agent = host.start_agent("--hub", HUB)
    sender = Sender(net)
    catch_up(hub, sender)
    agent.process.send_signal(signal.SIGSTOP)
    frozen = time.time()
    time.sleep(60)
    assert any(since <= frozen + 1 and until >= frozen + 59 for since, until, _ in gaps(hub)), "while it lasts"
    agent.process.send_signal(signal.SIGCONT)
    diary = sender.stop()
    wait_for(lambda: max(diary) in stored(hub), "the hub to catch up", every=0.3)
    agent.stop()
    for daemon in (agent, hub):
        assert stored(daemon) == diary.keys()
        assert any(since <= frozen + 1 and until >= frozen + 59 and "held up" in reason
                   for since, until, reason in gaps(daemon))
    hub.stop()


@pytest.fixture
def disk(net):
    place = net.lab.directory / "disk"
    place.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "small", place], check=True)
    yield place
    subprocess.run(["umount", "--lazy", place], check=True)


def fill(disk):
    done = subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k", "count=4096"], capture_output=True)
    assert b"No space left" in done.stderr


def test_on_a_full_disk_an_agent_answers_dies_and_starts_again(net, host, disk):
    agent = host.start_agent(data=disk / "data")
    sender = Sender(net)
    catch_up(agent, sender)
    fill(disk)
    agent.wait_for_log("disk is full")
    before = stored(agent)
    agent.kill()
    assert stored(agent) >= before

    agent = host.start_agent(data=disk / "data")
    first_watched = max(sender.diary()) + 2
    agent.wait_for_log("disk is full")
    (disk / "filler").unlink()
    catch_up(agent, sender)
    diary = sender.stop()
    agent.stop()
    assert stored(agent) >= before | {port for port in diary if port >= first_watched}
    assert_each_loss_is_in_a_gap(agent, diary)


def test_sigterm_on_a_full_disk_says_what_it_could_not_store(net, host, disk):
    agent = host.start_agent(data=disk / "data")
    fill(disk)
    agent.wait_for_log("disk is full")
    agent.process.terminate()
    assert agent.process.wait(120) == 1
    assert "error: " in agent.log() and "were not stored" in agent.log()


def test_a_damaged_store_is_set_aside_whole_and_the_hub_gets_nothing_twice(net, host):
    hub = host.start_hub()
    agent = host.start_agent("--hub", HUB)
    sender = Sender(net)
    for _ in range(2):
        catch_up(hub, sender)
    agent.stop()
    before = stored(agent)

    file = agent.data / "history.db"
    with closing(sqlite3.connect(file)) as database:
        (block,) = database.execute("SELECT data FROM blocks WHERE dataset = 'traffic' AND unit = 1 "
                                    "ORDER BY length(data) DESC").fetchone()
    damaged = file.read_bytes().replace(block, block[:-20] + bytes(20))
    file.write_bytes(damaged)
    refused = host.run([inquest_binary(), "who", "--data", agent.data, "--every", "1s"], check=False)
    assert refused.returncode == 1 and refused.stdout == "" and "sets the file aside" in refused.stderr

    agent = host.start_agent("--hub", HUB)
    catch_up(hub, sender)
    diary = sender.stop()
    wait_for(lambda: max(diary) in stored(hub), "the hub to catch up", every=0.3)
    agent.stop()
    (aside,) = agent.data.glob("damaged-*")
    assert (aside / "history.db").read_bytes() == damaged and str(aside) in agent.log()
    assert [until - since for since, until, reason in gaps(agent) if "damaged" in reason] == [1]
    assert before - stored(agent) and before & stored(agent)
    assert stored(hub) == before | stored(agent)
    hub.stop()
