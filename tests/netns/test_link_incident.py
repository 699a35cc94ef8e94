"""The ledger against a router's counters, over a minute of a bottleneck that drops packets, with snmpd as switch."""

import math
import signal
import time
from datetime import datetime

import pytest

from demo.binary import inquest_binary
from demo.incident import CACHED, LINK, REPLICATED, STRANGERS
from demo.wait import wait_for
from lab.netns.measured_incident import CALM_SECONDS, measured_incidents

pytestmark = pytest.mark.long_file


@pytest.fixture(scope="module")
def both():
    with measured_incidents() as measured:
        yield measured


@pytest.fixture
def everywhere(both):
    return both[0]


@pytest.fixture(params=[0, 1], ids=["agents everywhere", "two hosts without"])
def each(both, request):
    return both[request.param]


def seconds(text):
    return int(datetime.fromisoformat(text).timestamp())


def test_unexplained_is_the_flow_between_hosts_without_agents_within_1_percent(each):
    answer = each.query("explain", LINK)
    summary = answer["summary"]
    assert (seconds(summary["since"]), seconds(summary["until"])) == (each.since, each.until)
    assert summary["switch_bytes"] == pytest.approx(each.wire.frame_bytes, rel=0.01)
    assert summary["attributed_bytes"] == sum(row["bytes"] for row in answer["rows"])
    assert summary["switch_bytes"] == sum(summary[f"{part}_bytes"] for part in ("attributed", "framing", "unexplained"))
    error = summary["unexplained_bytes"] - each.unseen_bytes()
    print(f"unexplained is off by {error / summary['switch_bytes']:+.3%} of the switch's count, "
          f"with an uncertainty of {summary['uncertainty_bytes'] / summary['switch_bytes']:.3%}")
    assert abs(error) <= 0.01 * summary["switch_bytes"]
    assert abs(error) <= summary["uncertainty_bytes"] < 0.1 * summary["switch_bytes"]
    assert answer["gaps"] == []


def test_the_flow_between_hosts_without_agents_is_large_enough_to_miss(both):
    assert both[0].bytes["strangers"] == 0
    assert both[1].bytes["strangers"] > 0.02 * both[1].wire.frame_bytes
    assert not set(STRANGERS) & {row["host"] for row in both[1].query("explain", LINK)["rows"]}


def test_users_are_within_1_percent_and_a_services_users_within_2(each):
    errors = each.errors_by_user()
    print(", ".join(f"{user} {error:+.3%}" for user, error in errors.items()))
    for user, error in errors.items():
        assert abs(error) <= (0.02 if user in REPLICATED or user in CACHED else 0.01), errors


def test_rows_name_user_program_job_host_and_rule(everywhere):
    rows = everywhere.query("explain", LINK)["rows"]
    named = [tuple(row[key] for key in ("user", "program", "job", "host", "service", "basis")) for row in rows]
    assert named[0] == ("mallory", "blast.py", "slurm:4242", "ny-2", None, "initiator")
    assert set(named) >= {
        ("erin", "rsync", "slurm:311", "oslo-1", None, "initiator"),
        ("frank", "curl", "slurm:512", "chi-2", None, "initiator"),
        ("grace", "blast.py", "container:c0ffeec0ffee", "ny-2", None, "initiator"),
        ("alice", "replicator.py", "unit:replicator.service", "ny-1", "replicator", "end-user"),
        ("carol", "cache.py", "unit:cache.service", "chi-1", "cache", "end-user"),
    }


def test_the_udp_sender_offered_what_it_sent_and_delivered_less(everywhere):
    [row] = everywhere.query("who", "--link", LINK, "--where", "user=mallory", "--by", "user")["rows"]
    [own] = everywhere.query("who", "--where", "user=mallory", "--by", "user")["rows"]
    assert row["offered_bytes"] == own["sent_bytes"] > 1.002 * everywhere.bytes["mallory"]


def test_logged_transfers_are_marked_as_estimates_and_measured_ones_are_not(everywhere):
    rows = {row["user"]: row for row in everywhere.query("who", "--link", LINK, "--by", "user")["rows"]}
    assert rows["carol"]["estimated_bytes"] > 0
    assert rows["mallory"]["estimated_bytes"] == rows["frank"]["estimated_bytes"] == 0


def test_the_hub_which_has_no_agent_is_named_by_its_address(everywhere):
    rows = everywhere.query("who", "--link", LINK, "--by", "unwatched_peer")["rows"]
    assert {row["unwatched_peer"] for row in rows} == {None, everywhere.incident.net["ny-hub"].address}


def test_explain_says_who_started_and_who_was_squeezed(everywhere):
    flood = everywhere.flood_since
    changes = everywhere.hub.query("explain", LINK, "--since", flood, "--until", flood + CALM_SECONDS - 1)["changes"]
    by_user = {row["user"]: row for row in changes["rows"]}
    assert (changes["rows"][0]["user"], changes["rows"][0]["change"]) == ("mallory", "started")
    assert by_user["alice"]["change"] == "squeezed"
    assert by_user["alice"]["retransmits"] > by_user["alice"]["before_retransmits"]


def test_links_shows_a_full_link_that_the_agents_explain(both):
    [[full], [partly]] = (measured.query("links")["rows"] for measured in both)
    assert (full["link"], full["capacity_bits_per_second"], full["agents_reporting"]) == (LINK, 80e6, 5)
    assert full["use"] == pytest.approx(8 * both[0].wire.frame_bytes / (both[0].until - both[0].since) / 80e6, abs=0.01)
    assert full["explained"] > 0.99 > partly["explained"] > 0.9


def test_a_series_adds_up_to_the_whole(everywhere):
    whole = everywhere.query("explain", LINK)["summary"]
    series = everywhere.query("explain", LINK, "--every", "5s", "--by", "user")
    assert sum(step["switch_bytes"] for step in series["steps"]["rows"]) == whole["switch_bytes"]
    assert sum(row["bytes"] for row in series["rows"]) == pytest.approx(whole["attributed_bytes"], rel=1e-4)


def test_top_shows_a_hubs_link_live(everywhere):
    incident = everywhere.incident
    screen = incident.net["ny-hub"].run([inquest_binary(), "top", "--hub", incident.hub_url,
                                         "--config", incident.config, "--count", 1]).stdout.splitlines()
    assert screen[0].startswith(f"inquest top: {LINK} ")
    assert screen[2].split()[:4] == ["mallory", "blast.py", "slurm:4242", "ny-2"]
    assert any("of 80.0 Mbit/s" in line for line in screen)


def test_a_silent_agent_switch_and_service_are_named_gaps_and_no_spike(everywhere):
    incident = everywhere.incident
    since = math.ceil(time.time())
    incident.agents["chi-2"].kill()
    incident.snmpd.send_signal(signal.SIGSTOP)
    incident.net["ny-1"].run(["nft", "-f", "-"], input="table ip deaf {\nchain entering {\n"
                             "type filter hook input priority 0\ntcp dport 9101 reject with tcp reset\n}\n}\n")

    def explanation():
        return incident.hub.query("explain", LINK, "--since", since - 10)

    wanted = {("traffic", "chi-2"), ("switch:ny-edge/wan0", "hub"), ("service:replicator", "ny-1")}
    wait_for(lambda: wanted <= {(gap["source"], (gap["host"] or "hub").partition(":")[0])
                                for gap in explanation()["gaps"]}, "three gaps", every=2)
    answer = explanation()
    assert answer["summary"]["use"] < 1.05
    # The flood is still named: by its sender's count, as an estimate, and outside the sum that the switch vouches for.
    assert answer["uncounted"]["rows"][0]["user"] == "mallory"
    assert any(row["user"] == "mallory" and row["estimated_bytes"] > 0 for row in answer["uncounted"]["rows"])
