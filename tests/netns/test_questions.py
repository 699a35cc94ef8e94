"""What only a whole command shows of how questions are read: its options, its time zone, and its hub's."""

import calendar
import json
import time

import pytest

from demo.binary import inquest_binary
from demo.netns.sites import SITES_TOML
from lab.fleet.agents import Hub, host_batch, sent_in_frame
from lab.netns.hosts import Lab

DAY, HOUR = 86400, 3600
MIDNIGHT = int(time.time()) // DAY * DAY - 4 * DAY
STARTS = range(MIDNIGHT - DAY, MIDNIGHT + 3 * DAY, HOUR // 2)


@pytest.fixture(scope="module")
def hub():
    with Lab() as lab:
        hub = Hub(lab.namespace("hub"), SITES_TOML + "[[link]]\nname = 'ny:chi'\ncapacity = '1 Gbit/s'\n")
        hub.deliver([host_batch(0, STARTS, 60)])
        yield hub


def ask_from(zone, hub, *arguments):
    done = hub.host.run(["env", f"TZ={zone}", inquest_binary(), *arguments, "--hub", hub.url, "--json"])
    return json.loads(done.stdout)


def seconds(text):
    return calendar.timegm(time.strptime(text, "%Y-%m-%dT%H:%M:%SZ"))


def date(at):
    return time.strftime("%Y%m%d", time.gmtime(at))


@pytest.mark.parametrize("zone, offset", [("CST6", -6 * HOUR), ("IST-5:30", 11 * HOUR // 2)])
def test_a_hub_cuts_days_at_the_readers_midnight(hub, zone, offset):
    days = ["--since", date(MIDNIGHT), "--until", date(MIDNIGHT + 2 * DAY), "--every", "1d", "--by", "none"]
    truth = {day: sum(sent_in_frame(0, start, 60) for start in STARTS if day <= start < day + DAY)
             for day in (MIDNIGHT - offset, MIDNIGHT - offset + DAY)}
    assert {seconds(row["time"]): row["sent_bytes"] for row in ask_from(zone, hub, "who", *days)["rows"]} == truth
    assert [seconds(row["time"]) for row in ask_from(zone, hub, "who", "--link", "ny:chi", *days)["rows"]] == [*truth]


def test_the_times_of_a_comparison_are_the_readers_too(hub):
    answer = ask_from("CST6", hub, "compare", "--since", date(MIDNIGHT), "--at", date(MIDNIGHT + DAY))
    assert seconds(answer["summary"]["after"].split()[0]) == MIDNIGHT + DAY + 6 * HOUR


@pytest.mark.parametrize("name, first, second", [("link", "ny:chi", "chi:ny"), ("since", "1h", "2h")])
def test_an_option_with_two_values_is_refused(hub, name, first, second):
    done = hub.run("who", f"--{name}", first, f"--{name}", second)
    assert done.returncode == 2 and f"'{first}' and '{second}'" in done.stderr
    answer = hub.request(f"/api/v1/who?{name}={first}&{name}={second}")
    assert answer.status == 400 and f"'{first}' and '{second}'" in answer.json()["error"]


def test_top_says_which_filter_left_nothing(hub):
    hub.deliver([host_batch(2, range(int(time.time()) - 150, int(time.time())))])
    done = hub.run("top", "--view", "traffic", "--count", 1, "--where", "user=alcie", "--where", "user=repl")
    assert "nothing matches --where user=alcie: did you mean 'alice'?" in done.stdout and "\nrepl " in done.stdout
