"""Today's binary on the stores of a release says what the release said."""

import json

import pytest

from demo.wait import wait_for
from lab.data.pinned import BATCHES, WEBHOOK_PORT, Inbox, Replay
from lab.netns.hosts import Lab
from tests.release.comparison import differences, reworded, samples
from tests.release.corrections import corrected, corrected_metrics, corrected_queries


@pytest.fixture
def replay(pinned):
    with Lab() as lab:
        yield Replay(lab, pinned)


def feed_twice(hub, pinned):
    for name in BATCHES * 2:
        hub.take((pinned.directory / name).read_bytes())


@pytest.mark.parametrize("store", ["hub", "agent"])
def test_commands_answer_from_a_store_that_no_newer_daemon_has_opened(replay, pinned, store):
    today = replay.answers(replay.store(store), pinned.questions[store])
    assert differences(corrected(pinned.answers(store)), today) == []


def test_a_hub_answers_from_its_store_and_counts_the_old_batches_once(replay, pinned):
    hub = replay.start_hub(replay.store("hub"))
    assert differences(corrected(pinned.answers("hub")), hub.answers(pinned.questions["hub"])) == []
    queries = corrected_queries(pinned.json("api.json")["queries"])
    assert differences(queries, hub.get("/api/v1").json()["queries"], "queries") == []

    feed_twice(hub, pinned)
    assert differences(pinned.answers("fed-hub"), hub.answers(pinned.questions["fed-hub"])) == []
    metrics = corrected_metrics((pinned.directory / "metrics.txt").read_text()), hub.get("/metrics").body.decode()
    assert differences(*map(samples, metrics)) == []


def test_a_hub_answers_from_clickhouse_and_counts_the_old_batches_once(replay, pinned):
    replay.use_clickhouse()
    hub = replay.start_hub()
    assert differences(corrected(pinned.answers("hub")), hub.answers(pinned.questions["hub"])) == []
    feed_twice(hub, pinned)
    assert differences(pinned.answers("fed-hub"), hub.answers(pinned.questions["fed-hub"])) == []


def test_a_hub_sends_the_alerts_that_the_release_still_owed(replay, pinned):
    owed = {f"{body['id']} {body['status']}": body for body in pinned.json("webhook.json")}
    with Inbox(replay.host, WEBHOOK_PORT) as webhook:
        def sent():
            return {f"{body['id']} {body['status']}": body for body in map(json.loads, webhook.bodies[:])}

        replay.start_hub(replay.store("hub"))
        wait_for(lambda: sent().keys() >= owed.keys(), "the alerts")
    assert owed and differences(owed, sent()) == []


def test_an_agent_sends_what_the_release_had_not_and_each_byte_counts_once(replay, pinned):
    questions = pinned.questions["agent"]
    own = {name: answer["rows"] for name, answer in pinned.answers("agent").items()}

    def at_hub():
        return {name: answer["rows"] for name, answer in hub.answers(questions).items()}

    replay.let_the_clock_run()
    hub = replay.start_hub(replay.store("hub"))
    assert differences(own, at_hub()) != []
    agent = replay.start_agent(replay.store("agent"), hub)
    wait_for(lambda: not differences(own, at_hub()), "the unsent frames", timeout=60, every=0.3)
    agent.stop()
    assert differences(own, at_hub()) == []


def test_the_comparison_allows_additions_and_nothing_else(pinned):
    before = pinned.json("hub/who.json")

    def after(change):
        answer = pinned.json("hub/who.json")
        change(answer)
        return differences(before, answer)

    assert after(lambda answer: answer["rows"][0].update(team="physics")) == []
    assert after(lambda answer: answer["columns"].insert(0, {"name": "team", "kind": "text"})) == []
    assert after(lambda answer: answer["rows"][0].update(sent_bytes=before["rows"][0]["sent_bytes"] + 1)) != []
    assert after(lambda answer: answer["rows"][0].pop("user")) != []
    assert after(lambda answer: answer["rows"].append(answer["rows"][0])) != []
    assert after(lambda answer: answer["columns"].pop()) != []
    assert after(lambda answer: answer["columns"][0].update(kind="bytes")) != []
    assert reworded("The most, 56%, is bob's.", {"The most": "The largest part"}) == "The largest part, 56%, is bob's."
    with pytest.raises(AssertionError):
        reworded("56%", {"56%": "57%"})
