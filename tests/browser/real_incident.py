"""The lab's incident, as far as the page needs it."""
import time

from demo import incident
from demo.wait import wait_for


def start(lab):
    played = incident.Incident(lab)
    played.start_watching()
    played.start_usual_work()
    played.start_strangers()
    return played


def freeze(played):
    """Ends all but the hub, so that no late data changes an answer. Returns the second up to which all is counted."""
    until = int(time.time())
    incident.wait_until_counted(played.hub, until)
    for agent in played.agents.values():
        agent.stop()
    for name in (*incident.WATCHED_HOSTS, *incident.STRANGERS):
        (played.net[name].cgroup / "cgroup.kill").write_text("1")
    return until


def flood_until_it_leads(played):
    """Returns the second since which the flood's user is the link's heaviest, as the switch has counted it."""
    played.start_flood()
    since = int(time.time()) + 1

    def leads():
        if time.time() < since + 2:
            return False
        answer = played.hub.query("explain", incident.LINK, "--since", since, "--by", "user")
        counted = answer["summary"]["switch_bytes"] and answer["summary"]["seconds"] >= 3
        return counted and answer["rows"] and answer["rows"][0]["user"] == "mallory"
    wait_for(leads, "the flood to lead the ledger", every=1)
    return since


def token(played, name):
    return (played.lab.directory / name).read_text()
