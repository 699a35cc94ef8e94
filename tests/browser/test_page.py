"""The page in Chromium. Each test starts real servers in the lab, and runs one of the *.test.mjs files beside them."""
import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from lab import incident
from lab.network import Lab, wait_for
from tests.browser import story

HERE = Path(__file__).resolve().parent
HUB = "127.0.0.1:9470"


@pytest.fixture(scope="module", autouse=True)
def npm_packages():
    subprocess.run([HERE.parent.parent / "scripts/install-npm"], check=True)


def run_in_browser(host, script, **setting):
    with host.inside():
        done = subprocess.run(["node", HERE / script], env={**os.environ, "SETTING": json.dumps(setting)},
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=800, check=False)
    print(done.stdout)
    assert done.returncode == 0, done.stdout


def test_every_view_and_the_report_show_a_made_up_story_faithfully(inquest):
    with Lab() as lab:
        since = int(time.time()) // 60 * 60 - story.SECONDS - 60
        until = since + story.SECONDS
        config = story.write(lab.folder, since)
        host = lab.namespace("hub")
        host.start_hub("--listen", HUB, config=config, data=lab.folder / "data")
        report = lab.folder / "report.html"
        with host.inside():
            written = inquest("report", "--hub", f"http://{HUB}", "--config", config, "--since", since, "--until", until,
                              "--title", story.HOSTILE[0], "--out", report)
        assert written.returncode == 0, written.stderr

        escaped = [name.replace("\x1b", "\\x1b").replace("\x07", "\\x07") for name in story.HOSTILE]
        run_in_browser(host, "story.test.mjs", url=f"http://{HUB}", report=report.as_uri(), since=since, until=until,
                       hostile=escaped)
        shown = inquest("who", "--data", lab.folder / "data", "--since", since, "--by", "program").stdout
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
