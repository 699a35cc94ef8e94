"""The page in Chromium. Each test starts real servers in the lab, and runs one of the *.test.mjs files beside them."""
import sys

import pytest

from demo import incident
from lab.netns.hosts import Lab
from tests.browser import real_incident, story
from tests.browser.node import run_in_browser

pytestmark = pytest.mark.long_file

HOSTILE_SCRIPT = "=<script>\"'\x1b[2J"


def test_every_view_and_the_report_show_a_made_up_story_faithfully():
    with Lab() as lab:
        told = story.serve(lab)
        escaped = [name.replace("\x1b", "\\x1b").replace("\x07", "\\x07") for name in story.HOSTILE]
        run_in_browser(told.host, "story.test.mjs", url=told.url, report=told.report.as_uri(), since=told.since,
                       until=told.until, hostile=escaped, urlWithoutLinks=told.url_without_links)
        shown = told.hub.ask("who", "--since", told.since, "--by", "program")
        assert "\x1b" not in shown and all(name[:20] in shown for name in escaped)


def test_the_page_leads_to_the_culprit_of_the_labs_incident():
    with Lab(users=incident.USERS) as lab:
        played = real_incident.start(lab)
        played.run_as("frank", played.net["ny-1"], "odd", sys.executable,
                      lab.write(HOSTILE_SCRIPT, (lab.directory / "blast.py").read_text()), played.net["chi-2"].address,
                      incident.FLOOD_PORT, 1)
        since = real_incident.flood_until_it_leads(played)
        until = real_incident.freeze(played)
        run_in_browser(played.net["ny-hub"], "incident.test.mjs", url=played.hub_url, since=since, until=until,
                       config=str(played.config), readToken=real_incident.token(played, "read-token"),
                       agentToken=real_incident.token(played, "token"), hostile=HOSTILE_SCRIPT.replace("\x1b", "\\x1b"))
