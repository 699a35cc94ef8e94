"""History outlives clones, outages, restores, bad disks, typos. The truth is the router's count, or what was sent."""

import shutil
import socket
import sqlite3
import subprocess
import threading
import time
from contextlib import closing, contextmanager

import pytest

from demo.binary import inquest_binary
from demo.netns.sites import SITES_TOML
from demo.wait import wait_for
from lab.fleet.agents import Hub
from lab.fleet.batches import batch, block, frame, traffic_row
from lab.fleet.hubs import reload
from lab.netns.clocks import Clock
from lab.netns.hosts import Lab
from lab.netns.one_router import OneRouter

pytestmark = pytest.mark.long_file

DAY = 86400
PING_BYTES = 1028


class Site:
    """chi-1 has the hub. Each burst of pings has a uid of its own."""

    def __init__(self, lab):
        self.net, self.lab, self.truth = OneRouter(lab, ["chi-1", "ny-1", "ny-2", "oslo-1"]), lab, {}
        for name in ("token", "read-token"):
            lab.write(name, f"the-{name}", 0o600)
        self.hub_host = self.net["chi-1"]
        self.settings = (f'{SITES_TOML}[hub]\nlisten = "{self.hub_host.address}:9470"\nallow_plaintext = true\n'
                         'token_file = "token"\nread_token_file = "read-token"\n')
        lab.write("inquest.toml", self.settings)
        self.to_hub = ["--hub", f"http://{self.hub_host.address}:9470"]

    def start_hub(self):
        self.hub = self.hub_host.start_hub()

    def burst(self, name):
        uid, before = 5001 + len(self.truth), self.net.delivered_to("oslo-1")
        self.net[name].sysctl({"net.ipv4.ping_group_range": "0 9999"})
        self.net[name].run(["ping", "-qA", "-c20", "-s1000", self.net["oslo-1"].address], uid=uid)
        self.truth[uid] = (self.net.delivered_to("oslo-1") - before).ip_bytes // PING_BYTES * PING_BYTES
        assert self.truth[uid] > 0
        return uid

    def rows(self, daemon=None):
        rows = (daemon or self.hub).query("who", "--since", "5d", "--by", "uid,host", "--where", "site=oslo")["rows"]
        return [row for row in rows if row["uid"] in self.truth]

    def sent(self, daemon=None):
        return {uid: sum(row["sent_bytes"] for row in self.rows(daemon) if row["uid"] == uid) for uid in self.truth}

    def wait_for_all(self, daemon=None):
        wait_for(lambda: all(sent >= self.truth[uid] for uid, sent in self.sent(daemon).items()), "every burst",
                 every=0.3)
        assert self.sent(daemon) == self.truth

    def finding(self, kind):
        return wait_for(lambda: self.hub.query("findings", "--where", f"kind={kind}")["rows"], kind, every=0.5)[0]

    def command(self, *arguments):
        return self.hub_host.run([inquest_binary(), *arguments, "--config", self.lab.config, "--data", self.hub.data])


@pytest.fixture
def site():
    with Lab() as lab:
        yield Site(lab)


@pytest.mark.parametrize("names", [("node", "node"), ("ny-1", "ny-2")])
def test_clones_of_an_image_count_each_byte_once_and_a_shared_name_is_reported(site, names):
    builder = site.net["ny-1"].start_agent(name="node")
    image = site.burst("ny-1")
    builder.stop()
    shutil.copytree(site.net["ny-1"].data, site.net["ny-2"].data)
    site.start_hub()
    agents = [site.net[host].start_agent(*site.to_hub, name=name) for host, name in zip(("ny-1", "ny-2"), names)]
    own = [site.burst("ny-1"), site.burst("ny-2")]
    site.wait_for_all()
    hosts = {row["uid"]: row["host"] for row in site.rows()}
    if names[0] != names[1]:
        assert [hosts[uid] for uid in (image, *own)] == ["node", *names]
    else:
        assert sorted(hosts[uid] for uid in own) == ["node", "node#2"]
        assert "is kept apart as node#2" in site.finding("duplicate-host")["evidence"]["text"]
        assert "More than one agent reports as node" in site.hub.ask("hosts")
    for agent in agents:
        agent.stop()
    assert site.sent() == site.truth


def test_a_node_that_boots_with_an_empty_disk_keeps_its_name(site):
    site.start_hub()
    for boot in ("first", "second"):
        agent = site.net["ny-1"].start_agent(*site.to_hub, data=site.lab.directory / boot)
        site.burst("ny-1")
        site.wait_for_all()
        agent.kill()
    assert {row["host"] for row in site.rows()} == {"ny-1"}


def test_a_hub_that_comes_days_later_gets_the_minutes_that_are_left(site):
    host = site.net["ny-1"]
    agent = Clock(host, -3 * DAY).start_agent()
    site.burst("ny-1")
    agent.stop()
    host.run([inquest_binary(), "expire", "--data", host.data])
    with closing(sqlite3.connect(host.data / "history.db")) as database:
        assert database.execute("SELECT min(unit) FROM blocks").fetchone() == (60,)
    site.start_hub()
    host.start_agent(*site.to_hub)
    site.burst("ny-1")
    site.wait_for_all()


@pytest.mark.parametrize("mishap", ["restore while it runs", "copy beside the old log", "damage"])
def test_agents_send_again_what_their_hub_has_lost(site, mishap):
    site.start_hub()
    agent = site.net["ny-1"].start_agent(*site.to_hub)
    site.burst("ny-1")
    site.wait_for_all()
    backup, store = site.lab.directory / "backup.db", site.hub.data / "history.db"
    assert "with history from" in site.command("backup", backup).stdout
    assert backup.stat().st_mode & 0o777 == 0o600
    site.burst("ny-1")
    site.wait_for_all()
    if mishap == "restore while it runs":
        agent.kill()
        assert "The earlier store is kept" in site.command("restore", backup).stdout
        assert list(site.sent().values()) == [20 * PING_BYTES, 0]
        assert "will be deleted" in site.finding("store-set-aside")["evidence"]["text"]
        site.net["ny-1"].start_agent(*site.to_hub)
    elif mishap == "damage":
        site.hub.stop()
        store.write_bytes(store.read_bytes()[:4096] + bytes(store.stat().st_size - 4096))
        site.start_hub()
    else:
        site.hub.kill()
        shutil.copyfile(backup, store)
        site.start_hub()
    site.burst("ny-1")
    site.wait_for_all()


@contextmanager
def mounted(place, *arguments):
    place.mkdir()
    subprocess.run(["mount", *arguments, place], check=True)
    try:
        yield place
    finally:
        subprocess.run(["umount", "--lazy", place], check=True)


@pytest.mark.parametrize("options", ["size=2m", "ro"])
def test_an_agent_whose_disk_is_full_or_read_only_sends_from_memory(site, options):
    site.start_hub()
    with mounted(site.lab.directory / "disk", "-t", "tmpfs", "-o", options, "small") as disk:
        agent = site.net["ny-1"].start_agent(*site.to_hub, data=disk / "data")
        subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k", "count=4096"], capture_output=True)
        assert "ny-1 cannot write its own store" in site.finding("agent-store")["evidence"]["text"]
        site.burst("ny-1")
        site.wait_for_all()
        site.burst("ny-1")
        agent.stop()
    assert site.sent() == site.truth and "only the hub has the last counts" in agent.log()


def test_an_agent_that_started_on_a_read_only_disk_stores_everything_once_it_is_writable(site):
    site.start_hub()
    with mounted(site.lab.directory / "disk", "-t", "tmpfs", "small") as disk:
        site.net["ny-1"].start_agent(*site.to_hub, data=disk / "data").stop()
        subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
        agent = site.net["ny-1"].start_agent(*site.to_hub, data=disk / "data")
        site.burst("ny-1")
        site.wait_for_all()
        subprocess.run(["mount", "-o", "remount,rw", disk], check=True)
        site.wait_for_all(agent)
        agent.stop()


def history(host, starts, rows=1, span=60):
    traffic = {"traffic": block([traffic_row(1, user=str(row * 0x9E3779B97F4A7C15)) for row in range(rows)])}
    return batch(host, [frame(start, start, traffic, span) for start in starts])


def total(hub):
    return hub.ask("who", {"since": "1000d", "by": "none"})["summary"]["sent_bytes"]


def findings(hub, kind, state="open"):
    return hub.ask("findings", {"where": [f"kind={kind}", f"state={state}"]})["rows"]


@pytest.fixture
def host():
    with Lab() as lab:
        yield lab.namespace("hub")


def test_a_shorter_retention_waits_behind_a_finding_until_it_is_corrected_or_confirmed(host):
    right, now = '[store]\nkeep_hours = "1000d"\n', int(time.time()) // 3600 * 3600
    hub = Hub(host, right)
    hub.deliver([history("a", range(now - 900 * DAY + 7200, now, 10 * DAY))])
    for mistake, words in [(right.replace("1000d", "13m"), "keep_hours = 13m deletes all history"),
                           ("", "keep_hours = 400d deletes all history")]:
        hub.config.write_text(mistake)
        reload(hub.daemon)
        wait_for(lambda: words in str(findings(hub, "retention")), "the finding", every=0.3)
        assert total(hub) == 90
        hub.config.write_text(right)
        reload(hub.daemon)
        wait_for(lambda: not findings(hub, "retention"), "its end", every=0.3)
    hub.config.write_text("")
    reload(hub.daemon)
    host.run([inquest_binary(), "expire", "--config", hub.config, "--data", hub.data])
    assert total(hub) == 40


def test_expire_does_not_apply_a_default_that_the_store_has_never_run_with(host):
    settings, now = '[store]\nkeep_hours = "1000d"\n', int(time.time()) // 3600 * 3600
    hub = Hub(host, settings)
    hub.deliver([history("a", range(now - 900 * DAY + 7200, now, 10 * DAY))])
    hub.daemon.stop()
    refused = host.run([inquest_binary(), "expire", "--data", hub.data], check=False)
    assert refused.returncode == 2 and "--config" in refused.stderr
    assert total(Hub(host, settings)) == 90


def test_a_finding_says_how_much_max_size_leaves_and_recent_seconds_stay(host):
    hub, now = Hub(host, '[store]\nmax_size = "1 MB"\n'), int(time.time()) // 60 * 60
    hub.deliver([history("a", range(now - 36000, now - 120, 60), 200)])
    hub.deliver([history("a", range(now - 120, now), 5, 1)])
    text = wait_for(lambda: findings(hub, "store-size"), "the finding", every=0.5)[0]["evidence"]["text"]
    assert "max_size (1.00 MB) has cut the history short. The store keeps minutes for " in text
    # Both change while the cutting goes on.
    wait_for(lambda: findings(hub, "store-size")[0]["evidence"]["text"].split(". ")[1]
             in str(hub.ask("hosts", {})["notes"]), "`hosts` to say the same", every=0.5)
    assert total(hub) == 598 * 200 + 120 * 5
    assert hub.ask("who", {"since": now - 100, "until": now - 99})["summary"]["sent_bytes"] == 5


@contextmanager
def agents_sending(hub):
    """Twenty hosts, as fast as the hub takes them. Gives the list of batches that were confirmed."""
    confirmed, done, since = [], threading.Event(), int(time.time()) - 20_000

    def send():
        while not done.is_set() and len(confirmed) < 200_000:
            number = len(confirmed)
            assert hub.push(history(f"busy-{number % 20}", [since + number // 20], 1, 1)).status == 200
            confirmed.append(number)

    thread = threading.Thread(target=send)
    thread.start()
    try:
        wait_for(lambda: len(confirmed) > 20, "the agents")
        yield confirmed
    finally:
        done.set()
        thread.join()


def test_a_backup_of_a_busy_hub_is_one_moments_history_and_opens_in_a_read_only_directory(host):
    hub, now = Hub(host, ""), int(time.time())
    hub.deliver(history(f"old-{number}", range(now - 600, now - 300), 500, 1) for number in range(6))
    copy = host.lab.directory / "copy"
    copy.mkdir()
    with agents_sending(hub) as confirmed:
        before = len(confirmed)
        host.run([inquest_binary(), "backup", copy / "history.db", "--data", hub.data])
        after = len(confirmed)
    hub.daemon.stop()
    shutil.copy(hub.data / "history.db", host.lab.write("plain/history.db", ""))
    for name, least, most in [("copy", before, after + 1), ("plain", len(confirmed), len(confirmed))]:
        with mounted(host.lab.directory / f"{name}.ro", "-o", "bind,ro", host.lab.directory / name) as place:
            done = subprocess.run([inquest_binary(), "who", "--data", place, "--since", "1d", "--by", "none", "--csv"],
                                  capture_output=True, text=True, check=True)
        assert least <= int(done.stdout.splitlines()[1].split(",")[0]) - 6 * 300 * 500 <= most


def test_a_read_only_copy_of_a_killed_hub_is_restored_with_its_log(host):
    hub, now = Hub(host, ""), int(time.time())
    hub.deliver([history("a", range(now - 600, now - 590), span=1)])
    hub.daemon.kill()
    (hub.data / "history.db-shm").unlink()
    with mounted(host.lab.directory / "copy", "-o", "bind,ro", hub.data) as place:
        done = host.run([inquest_binary(), "restore", place / "history.db", "--data", host.lab.directory / "new.data"])
    assert "There was no store there before" in done.stdout
    assert total(Hub(host, "", name="new")) == 10


def test_the_write_ahead_log_is_emptied_while_readers_overlap(host):
    hub, now = Hub(host, ""), int(time.time())
    hub.deliver([history("old", range(now - 900, now - 300), 500, 1)])
    log, done, sizes = hub.data / "history.db-wal", threading.Event(), [0]

    def read():
        while not done.is_set():
            hub.ask("who", {"since": "20m", "every": "1s", "by": "user", "limit": 1})

    # On a busy machine the readers leave moments free, and the log would never grow. This snapshot makes it grow.
    snapshot = sqlite3.connect(f"file:{hub.data}/history.db?mode=ro", uri=True, isolation_level=None)
    snapshot.execute("BEGIN")
    snapshot.execute("SELECT count(*) FROM blocks").fetchall()
    readers = [threading.Thread(target=read) for _ in range(4)]
    for reader in readers:
        reader.start()
    try:
        # Up to 100 MB of pages, at the pace of a few hundred agents.
        for number in range(3000):
            hub.push(history(f"busy-{number % 20}", [now - 200 + number // 20], 1, 1))
            sizes.append(log.stat().st_size)
            if sizes[-1] > 8_000_000:
                snapshot.close()
            if sizes[-2] > max(sizes[-1], 8_000_000):
                break
            time.sleep(0.003)
    finally:
        done.set()
        for reader in readers:
            reader.join()
    assert sizes[-2] > max(sizes[-1], 8_000_000), "the log was never emptied"


def test_systemd_is_asked_to_wait_while_a_store_is_opened_and_then_has_its_watchdog_fed(host, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(host.lab.directory / "notify"))
        systemd.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", systemd.getsockname())
        Hub(host, "")
        assert list(iter(lambda: systemd.recv(100), b"READY=1"))[0] == b"EXTEND_TIMEOUT_USEC=90000000"
        assert systemd.recv(100) == b"WATCHDOG=1"
