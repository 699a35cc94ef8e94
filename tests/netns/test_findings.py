"""What a hub makes, unasked, of the demo's incident: real traffic, agents and snmpd."""

import shlex
import time

import pytest

from demo.incident import LINK, USERS, Incident, wait_until_counted
from demo.wait import wait_for
from lab.netns.hosts import Lab

pytestmark = pytest.mark.full

LEARNING_SECONDS = 45


def test_a_flood_that_starves_replication_and_an_agent_that_dies_are_paged():
    with Lab(users=USERS) as lab:
        incident = Incident(lab)
        incident.start_usual_work()
        incident.start_watching()

        def pages(kind):
            return incident.hub.query("findings", "--where", "severity=page", "--where", f"kind={kind}")["rows"]

        time.sleep(LEARNING_SECONDS)
        wait_until_counted(incident.hub, int(time.time()))
        incident.start_flood()
        (page,) = wait_for(lambda: pages("congestion"), "the page", every=2)
        assert page["link"] == LINK
        assert page["evidence"]["grew"][0]["user"] == "mallory"
        pasted = incident.hub.query(*shlex.split(page["evidence"]["command"])[1:], "--by", "user")
        assert pasted["rows"][0]["user"] == "mallory"
        wait_for(lambda: "replicator" in pages("congestion")[0]["evidence"].get("services", []),
                 "the squeezed service", every=2)

        incident.agents["oslo-1"].kill()
        wait_for(lambda: [row for row in pages("silent-agent") if "oslo-1" in row["subject"]], "the silence", every=2)
        assert len(pages("congestion")) == 1
        print(incident.hub.ask("findings"))
