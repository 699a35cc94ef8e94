"""The page in Chromium. Each test starts real servers in the lab, and runs one of the *.test.mjs files beside them."""
import sys
import time

import pytest

from demo import incident
from lab.data import fleet_month
from lab.guest.incidents import INCIDENTS, START, VICTIM, fixture_of
from lab.netns.hosts import Lab
from tests.browser import real_incident, story
from tests.browser.node import run_in_browser, start_web
from tests.test_incident_matrix import Replayed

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


def test_anything_in_a_month_of_a_fleet_can_be_found():
    with Lab() as lab:
        # The hosts are silent already. They must not become so between a view and its command.
        host, now = lab.namespace("hub"), int(time.time()) // 60 * 60 - 120
        config = fleet_month.write(lab.directory, now, storage_hours=10)
        since = (now - fleet_month.DAYS * 86400) // 3600 * 3600
        run_in_browser(host, "fleet.test.mjs", url=start_web(host, lab.directory / "data", config), since=since,
                       until=now, config=str(config), jobs=-((since - now) // 3600) * fleet_month.JOBS_AN_HOUR,
                       readToken=fleet_month.READ_TOKEN, teamToken=fleet_month.TEAM_TOKEN,
                       oddUsers=fleet_month.ODD_USERS, stuckTenant=fleet_month.STUCK_TENANT)


def test_recorded_incidents_look_like_what_they_were():
    with Lab() as lab:
        host, quick = lab.namespace("hub"), [each for each in INCIDENTS if each.store == "quick"]
        recorded = Replayed(lab.directory, fixture_of("4.2", "1"), quick)
        # A search covers the last 30 days.
        behind = int(time.time()) - (START + 7 * 86400)
        run_in_browser(host, "recorded.test.mjs", since=START, until=int(recorded.time("end")), victim=VICTIM,
                       url=start_web(host, lab.directory / "quick", lab.directory / "quick.toml", behind),
                       incidents={each.name: recorded.span(each) for each in quick})
