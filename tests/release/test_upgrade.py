"""A release's own agent and hub beside today's, and upgraded in place. The truth is the router's count."""

import json

import pytest

from demo.binary import inquest_binary
from demo.netns.sites import SITES_TOML
from demo.wait import wait_for
from lab.data.releases import release_binary
from tests.netns.traffic_bench import TCP_PORT, UDP_PORT, bench

pytestmark = pytest.mark.full

TOKENS = '[hub]\ntoken_file = "token"\nread_token_file = "read-token"\nallow_plaintext = true\n'


class Fleet:
    """chi-1 has the agent and oslo-1 the hub. Each transfer goes to ny-1, and has a uid of its own."""

    def __init__(self, rig, release, monkeypatch):
        self.rig, self.truth, self._monkeypatch = rig, {}, monkeypatch
        self.binaries = {"release": release, "today": inquest_binary()}
        self.address = f"{rig.oslo.address}:9470"
        rig.lab.write("inquest.toml", SITES_TOML + TOKENS)
        for name in ("token", "read-token"):
            rig.lab.write(name, f"the-{name}-of-this-fleet", 0o600)

    def start_hub(self, which):
        with self._monkeypatch.context() as patch:
            patch.setenv("INQUEST", str(self.binaries[which]))
            return self.rig.oslo.start_hub("--listen", self.address)

    def start_agent(self, which):
        with self._monkeypatch.context() as patch:
            patch.setenv("INQUEST", str(self.binaries[which]))
            return self.rig.host.start_agent("--hub", f"http://{self.address}")

    def transfer(self):
        uid = 5001 + len(self.truth)
        with self.rig.counted() as counted:
            self.rig.run_flow(uid, "tcp", self.rig.ny.address, TCP_PORT, 3_000_000, 0)
            self.rig.run_flow(uid, "udp", self.rig.ny.address, UDP_PORT, 100, 1000)
        self.truth[uid] = counted.to_ny.ip_bytes

    def sent(self):
        """By the hub."""
        done = self.rig.oslo.run([inquest_binary(), "who", "--config", self.rig.lab.config, "--json", "--since", "1h",
                                  "--hub", f"http://{self.address}", "--by", "uid", "--where", "site=ny"])
        return {row["uid"]: row["sent_bytes"] for row in json.loads(done.stdout)["rows"] if row["uid"]}

    def wait_for_all(self):
        wait_for(lambda: all(self.sent().get(uid, 0) > 0.995 * size for uid, size in self.truth.items()),
                 "every transfer at the hub", every=0.3)

    def assert_each_byte_counts_once(self, agent):
        self.wait_for_all()
        agent.stop()
        assert self.sent() == pytest.approx(self.truth, rel=0.001)


@pytest.fixture
def fleet(pinned, monkeypatch):
    release = release_binary(pinned.commit)
    with bench() as rig:
        yield Fleet(rig, release, monkeypatch)


def test_the_releases_agent_feeds_todays_hub_through_a_restart(fleet):
    hub, agent = fleet.start_hub("today"), fleet.start_agent("release")
    fleet.transfer()
    fleet.wait_for_all()
    hub.kill()
    fleet.transfer()
    fleet.start_hub("today")
    fleet.transfer()
    fleet.assert_each_byte_counts_once(agent)


@pytest.mark.parametrize("first_hub", ["today", "release"])
def test_an_agent_is_upgraded_in_place_with_frames_unsent(fleet, first_hub):
    """With the release's hub at first, that is upgraded in place too."""
    hub, agent = fleet.start_hub(first_hub), fleet.start_agent("release")
    fleet.transfer()
    fleet.wait_for_all()
    hub.stop()
    fleet.transfer()
    agent.stop()
    fleet.start_hub("today")
    agent = fleet.start_agent("today")
    fleet.transfer()
    fleet.assert_each_byte_counts_once(agent)


def test_a_hub_is_upgraded_in_place_and_then_its_agent(fleet):
    hub, agent = fleet.start_hub("release"), fleet.start_agent("release")
    fleet.transfer()
    fleet.wait_for_all()
    hub.stop()
    fleet.start_hub("today")
    fleet.transfer()
    agent.stop()
    agent = fleet.start_agent("today")
    fleet.transfer()
    fleet.assert_each_byte_counts_once(agent)
