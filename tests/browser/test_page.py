"""The page in Chromium. Each test starts real servers in the lab, and runs one of the *.test.mjs files beside them."""
import time

from lab import incident
from lab.network import Lab, wait_for
from tests.browser import story
from tests.browser.node import run_in_browser


def test_every_view_and_the_report_show_a_made_up_story_faithfully():
    with Lab() as lab:
        told = story.serve(lab)
        escaped = [name.replace("\x1b", "\\x1b").replace("\x07", "\\x07") for name in story.HOSTILE]
        run_in_browser(told.host, "story.test.mjs", url=told.url, report=told.report.as_uri(), since=told.since,
                       until=told.until, hostile=escaped)
        shown = told.hub.ask("who", "--since", told.since, "--by", "program")
        assert "\x1b" not in shown and all(name[:20] in shown for name in escaped)


def test_the_page_leads_to_the_culprit_of_the_labs_incident():
    with Lab(users=incident.USERS) as lab:
        played = incident.Incident(lab)
        played.start_watching()
        played.start_usual_work()
        played.start_flood()
        since = int(time.time()) + 1

        def counted_seconds():
            summary = played.hub.query("explain", incident.LINK, "--since", since - 60)["summary"]
            return summary["seconds"] if summary["switch_bytes"] else 0
        wait_for(lambda: counted_seconds() >= 3, "the switch's counters", every=1)
        until = int(time.time())
        incident.wait_until_counted(played.hub, until)

        # Without late data, a command gives what the page showed a moment before.
        for agent in played.agents.values():
            agent.stop()
        played.end_work()
        run_in_browser(played.net["ny-hub"], "incident.test.mjs", url=played.hub_url, since=since, until=until,
                       config=str(played.config), readToken=(lab.folder / "read-token").read_text(),
                       agentToken=(lab.folder / "token").read_text())
