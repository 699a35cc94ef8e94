"""Pictures of the page. Needs root. Run it as `python3 -m tests.browser.screenshots`.

Without a directory, it plays the lab's incident and renews link.png. With one, it writes every view of story.py
there: wide and narrow, light and dark.
"""
import argparse
import time
from pathlib import Path

from demo import incident
from lab.netns.hosts import Lab
from tests.browser import real_incident, story
from tests.browser.node import run_in_browser

LINK_PICTURE = Path(__file__).resolve().parents[2] / "docs/images/link.png"
VIEWS = ("overview", "traffic", "link", "storage", "findings", "usage", "planning", "hosts")
WIDTHS = {"wide": 1280, "narrow": 390}


def picture_of_the_incident():
    with Lab(users=incident.USERS) as lab:
        played = real_incident.start(lab)
        since = int(time.time()) + 5
        time.sleep(25)
        played.start_flood()
        time.sleep(40)
        until = real_incident.freeze(played)
        shot = {"url": f"{played.hub_url}/#/link?since={since}&until={until}", "path": str(LINK_PICTURE), "width": 1200,
                "through": "ledger", "token": real_incident.token(played, "read-token")}
        run_in_browser(played.net["ny-hub"], "screenshots.mjs", shots=[shot])


def pictures_of_the_story(directory):
    with Lab() as lab:
        told = story.serve(lab)
        period = f"since={told.since}&until={told.until}"
        urls = {view: f"{told.url}/#/{view}?{period}" for view in VIEWS}
        (full,) = told.hub.query("findings", "--since", told.since, "--where", "kind=congestion")["rows"]
        urls |= {"link-finding": f"{urls['link']}&finding={full['id']}", "report": told.report.as_uri(),
                 "user": f"{told.url}/#/about?{period}&where=user%3Dmallory",
                 "tenant": f"{told.url}/#/about?{period}&where=tenant%3Dvm:acme",
                 "tenant-finding": f"{urls['storage']}&finding=slow&where=tenant%3Dvm:acme"}
        run_in_browser(told.host, "screenshots.mjs", shots=[
            {"url": url, "path": str(directory / f"{view}-{size}-{scheme}.png"), "width": width, "colorScheme": scheme}
            for view, url in urls.items() for size, width in WIDTHS.items() for scheme in ("light", "dark")])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", nargs="?", type=Path)
    if directory := parser.parse_args().directory:
        pictures_of_the_story(directory.resolve())
    else:
        picture_of_the_incident()
