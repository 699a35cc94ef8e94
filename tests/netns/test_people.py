"""Limited readers, alerts by team, reports, stored usage and placement, through a real hub."""

import itertools
import json
import re
import shutil
import sqlite3
import time
from contextlib import closing
from urllib.parse import urlencode

import pytest

from demo.binary import inquest_binary
from demo.netns.hosts import slurm_job
from demo.wait import wait_for
from lab.data.history import link_toml, made_up_store
from lab.fleet.batches import batch, block, frame
from lab.fleet.hubs import HubClient, reload
from lab.fleet.receivers import Receivers, url_of
from lab.netns.flow import flow_program
from lab.netns.hosts import Lab
from lab.netns.one_router import OneRouter

MS = 1_000_000
UNTIL = int(time.time()) // 3600 * 3600 - 3600
SINCE = UNTIL - 2 * 3600
FLOOD = UNTIL - 600
RANGE = {"since": SINCE, "until": UNTIL}
TOKENS = {"admin": "admin-51f0c2", "rates": "rates-77ab10", "alice": "alice-0d93e4", "acme": "acme-c41b86"}

# Every name of the other team has "zz" in it, but for its job's number, its uid and its peer.
FOREIGN = re.compile(r"zz|slurm:9876\b|\b7777\b|10\.5\.1\.66")
OURS = dict(user="alice", uid=6001, program="rsync", job="slurm:42", cgroup="/job_42")
THEIRS = dict(user="zzbob", uid=7777, program="zzflood", job="slurm:9876", cgroup="/zz/job_9876")
PEOPLE = """
[[tenant]]
name = "acme"
match = { user = "alice" }

[[team]]
name = "rates"
match = { account = "rates-*" }

[[team]]
name = "zzteam"
match = { group = "zzgroup" }

[[service]]
name = "zzservice"
match = { program = "zzserver" }

[[sla]]
name = "gold"
match = { tenant = ["acme", "zzbob", "zzabsent"] }
p99 = "5ms"

[[sla]]
name = "zzsla"
match = { tenant = "zzbob" }
p99 = "5ms"
"""
READERS = "".join(f'[[reader]]\nname = "{name}"\ntoken_file = "{name}"\nmatch = {{ {field} = "{name}" }}\n'
                  for field, name in [("team", "rates"), ("user", "alice"), ("tenant", "acme")])

# How each query is asked. A new one must be listed here, or among those that a limited reader is refused.
LIMITED = {
    "who": [{}, {"link": "ny:chi"}], "links": [{}], "explain": [{"subject": "ny:chi"}], "usage": [{}],
    "io": [{}, {"slow": "1ms"}], "nfs": [{}, {"slow": "1ms"}], "latency": [{}], "findings": [{}], "sla": [{}],
    "why": [{"subject": "acme"}, {"subject": "/mnt"}], "compare": [{}], "placement": [{}],
    "search": [{"subject": "z"}, {"subject": "."}, {"subject": ":"}],
    "job": [{"subject": "42"}, {"subject": "*"}], "forecast": [{"since": SINCE - 30 * 86400}],
}
REFUSED = {"hosts", "interfaces", "rpc"}


def fill(directory, earlier_days=0):
    """alice and zzbob share a host, a link and a server. For the last ten minutes he floods both."""
    with made_up_store(directory) as store:
        for start in range(SINCE - earlier_days * 86400, SINCE, 3600):
            store.frame("ny-1", start, ["traffic"], 3600)
            store.row("addresses", address="10.5.2.1", site="ny")
            store.transfer("sent", 1000, "10.5.2.1", "10.5.1.66", port=873, **THEIRS)
        for start in range(SINCE, UNTIL, 60):
            floods = start >= FLOOD
            packets = {"alice": 40_000 if floods else 150_000, "zzbob": 440_000 if floods else 10_000}
            store.frame("ny-1", start, ["traffic", "nfs", "rpc"], 60)
            store.row("addresses", address="10.5.2.1", site="ny")
            store.row("jobs", **{key: OURS[key] for key in ("user", "uid", "job")}, job_name="price",
                      account="rates-eu", cluster="alpha", count=1)
            store.row("jobs", **{key: THEIRS[key] for key in ("user", "uid", "job")}, job_name="zzname",
                      account="zzaccount", cluster="zzcluster", count=1)
            store.row("memberships", user="zzbob", uid=7777, groups="zzprimary:zzgroup", count=1)
            for owner, peer, file in (OURS, "10.5.1.1", "/mnt/ours/a"), (THEIRS, "10.5.1.66", "/mnt/zzdir/zzfile"):
                store.transfer("sent", packets[owner["user"]], "10.5.2.1", peer, port=873, waiting_ms=60_000, **owner)
                place = dict(server="10.5.1.20", mount="/mnt", file=file, folder=file.rpartition("/")[0], op="read")
                ops = 60_000 if floods and owner is THEIRS else 3_000
                store.requests({(40 if floods else 1) * MS: ops}, MS // 10, file_bytes=4096, **place, **owner)
                store.row("slow", ended=start * 10**6, requests=1, total_ns=90 * MS, **place, **owner)
            store.row("traffic", local="10.5.2.1", peer="10.5.1.66", local_site="ny", site="chi", opened="yes",
                      received_bytes=10**9, **THEIRS)
            store.row("rpc", server="10.5.1.20", program="nfs", connection="tcp/700", method="passive", calls=6_000,
                      seconds=60, state="server-slow" if floods else "ok")
            store.frame("chi-1", start, ["traffic"], 60)
            store.row("addresses", address="10.5.1.1", site="chi")
            store.transfer("received", packets["alice"], "10.5.1.1", "10.5.2.1", port=873, user="zzdaemon", uid=7777,
                           program="zzserver")
            store.switch(start, sum(packets.values()), 60)
        party = {key: THEIRS[key] for key in ("user", "program", "job")} | {"host": "ny-1"}
        hurt = {key: OURS[key] for key in ("user", "program", "job")} | {
            "host": "ny-1", "before_bits_per_second": 30e6, "bits_per_second": 8e6}
        store.finding("full", FLOOD, UNTIL, kind="congestion", severity="page", subject="alice on ny:chi",
                      about={"link": ["ny:chi"], "user": ["alice"], "cause_user": ["zzbob"],
                             "cause_job": ["slurm:9876"]},
                      evidence={"text": "zzbob filled it.", "story": "zzbob", "caused_by": party, "hurt": [hurt]})
        store.finding("slow", FLOOD, UNTIL, kind="latency", severity="page", subject="acme, zzbob on 10.5.1.20",
                      about={"tenant": ["acme", "zzbob"], "server": ["10.5.1.20"], "cause": ["server"]},
                      evidence={"text": "/mnt/zzdir/zzfile", "diagnosed": "zzbob", "command": "inquest why zzbob",
                                "neighbours": [{"tenant": "zzbob", "host": "ny-1"}]})
        store.finding("theirs", FLOOD, UNTIL, kind="errors", severity="page", subject="zzbob",
                      about={"tenant": ["zzbob"]}, evidence={"text": "zzbob failed."})


@pytest.fixture(scope="module")
def site():
    with Lab({"alice": 6001}) as lab:
        host = lab.namespace("hub")
        for name, token in TOKENS.items():
            lab.write(name, token, 0o600)
        settings = link_toml(lab.directory, "100 Mbit/s") + PEOPLE
        lab.write("open.toml", settings)
        config = lab.write("hub.toml", f'{settings}{READERS}[hub]\nread_token_file = "admin"\n')
        fill(lab.directory / "history", earlier_days=30)
        hub = host.start_hub(config=config, data=lab.directory / "history")
        yield host, hub, HubClient(host, hub.url())


def get(site, reader, command, **arguments):
    return site[2].request(f"/api/v1/{command}?{urlencode({**RANGE, **arguments})}", token=TOKENS[reader])


def amounts(answer, field, measure="bytes"):
    return {row[field]: row[measure] for row in answer["rows"]}


def questions(kind):
    for subject in LIMITED[kind["name"]]:
        yield from (subject, subject | {"every": "10m"}, subject | {"format": "csv"}, subject | {"since": FLOOD},
                    subject | {"seen_by": "user=*"}, subject | {"by": "?"}, subject | {"sort": "?"},
                    subject | {"section": "?"}, subject | {"find": "z"})
        fields = kind["fields"] + (["service", "peer_program"] if "link" in subject else [])
        for field in fields:
            yield from (subject | {"by": field, "format": "csv"}, subject | {"by": field},
                        subject | {"where": f"{field}=z"}, subject | {"where": f"{field}!=", "by": field})


@pytest.mark.parametrize("reader", ["rates", "alice", "acme"])
def test_no_route_format_or_field_shows_a_limited_reader_another_teams_names(site, reader):
    kinds = site[2].request("/api/v1", token=TOKENS[reader]).json()["queries"]
    assert {kind["name"] for kind in kinds} == LIMITED.keys() | REFUSED
    telling = set()
    for kind in kinds:
        if kind["name"] in REFUSED:
            assert get(site, reader, kind["name"]).status == 403
            assert get(site, "admin", kind["name"], seen_by="team=rates").status == 400
            continue
        assert {get(site, reader, kind["name"], **subject).status for subject in LIMITED[kind["name"]]} == {200}
        for question in questions(kind):
            answer = get(site, reader, kind["name"], **question)
            assert answer.status in (200, 400), (kind["name"], question, answer.body)
            assert not FOREIGN.search(answer.body.decode()), (kind["name"], question, answer.body)
            if kind["name"] not in telling and FOREIGN.search(str(get(site, "admin", kind["name"], **question).body)):
                telling.add(kind["name"])
    assert LIMITED.keys() - telling <= {"links"}, "the walk must have something to find"
    assert site[2].request("/metrics", token=TOKENS[reader]).status == 403
    setup = site[2].request("/api/v1/setup", token=TOKENS[reader])
    assert setup.status == 200 and not FOREIGN.search(setup.body.decode())


def test_asking_for_another_teams_names_finds_nothing(site):
    for command, field in itertools.product(["who", "io", "usage"], ["user", "program", "job"]):
        assert get(site, "rates", command, where=f"{field}={THEIRS[field]}").json()["rows"] == []
    assert get(site, "rates", "who", seen_by="team=zzteam").json()["rows"] == []
    assert get(site, "rates", "job", subject="9876").json()["rows"] == []
    assert get(site, "rates", "why", subject="zzbob").json()["summary"]["state"] is None


def test_totals_stay_visible_with_the_rest_as_others(site):
    for command, subject in ("explain", {"subject": "ny:chi"}), ("usage", {}):
        whole, own = (get(site, reader, command, by="user", **subject).json() for reader in ("admin", "rates"))
        assert amounts(own, "user")["alice"] == amounts(whole, "user")["alice"] == (110 * 150_000 + 400_000) * 1500
        assert amounts(own, "user")["(others)"] == amounts(whole, "user")["zzbob"]
    flood = get(site, "rates", "explain", subject="ny:chi", since=FLOOD).json()
    assert flood["summary"]["switch_bytes"] == 10 * 480_000 * 1518 and flood["summary"]["largest_user"] is None
    slow = get(site, "rates", "why", subject="acme", since=FLOOD - 300).json()
    assert amounts(slow, "tenant", "ops") == {"(others)": 600_000, "acme": 30_000}


def test_a_finding_belongs_to_the_teams_that_it_blames_or_hurts(site):
    def ids(reader, **arguments):
        return {row["id"] for row in get(site, reader, "findings", **arguments).json()["rows"]} & {
            "full", "slow", "theirs"}
    assert ids("rates") == ids("admin", where="team=rates") == ids("admin", where="job_name=price") == {"full", "slow"}
    assert ids("admin", where="team=zzteam") == {"full", "slow", "theirs"}
    assert {row["id"] for row in get(site, "admin", "job", subject="42").json()["findings"]["rows"]} == {"full", "slow"}


def test_a_local_user_needs_no_token_for_their_own_rows(site):
    host = site[0]
    program = shutil.copy(inquest_binary(), host.lab.directory)
    web = host.spawn([program, "web", "--config", "open.toml", "--data", "history", "--listen", "127.0.0.1:9472"])
    host.wait_for_port(9472)
    who = [program, "who", "--since", SINCE, "--by", "user", "--json", "--hub"]
    for uid, users in (6001, ["alice"]), (6002, []):
        rows = json.loads(host.run([*who, "http://127.0.0.1:9472"], uid=uid).stdout)["rows"]
        assert [row["user"] for row in rows] == users
    assert host.run([*who, site[1].url()], uid=6001, check=False).returncode == 1
    web.terminate()


def test_a_report_is_limited_to_a_team_a_link_or_a_finding(site):
    def report(*options):
        return site[1].ask("report", "--out", "-", *options)
    period = ["--since", SINCE, "--until", UNTIL]
    recording = re.search(r'id="recording">(.*?)</script>', report(*period, "--team", "rates"), re.S)[1]
    for text in recording, report(*period, "--team", "rates", "--markdown"):
        assert "alice" in text and "(others)" in text and not FOREIGN.search(text)
    headings = {options: re.findall(r"(?m)^## (.*)", report("--markdown", *options))
                for options in [("--finding", "full"), ("--finding", "theirs"), ("--link", "ny:chi")]}
    assert list(headings.values()) == [["Findings", "Link ny:chi"], ["Findings", "Storage"],
                                       ["Findings", "Link ny:chi"]]
    assert "| zzbob | slurm:9876 | zzflood | ny-1 |" in report("--markdown", "--finding", "full")
    assert "# a\\|b \\<i\\> \\[x\\](y)" in report("--markdown", "--title", "a|b <i> [x](y)")


def test_stored_usage_is_what_the_ledger_gives_and_follows_late_data_and_new_rules(lab_with_history):
    lab, host, config = lab_with_history
    data = lab.directory / "history"
    ask = [inquest_binary(), "usage", "--since", SINCE, "--until", UNTIL, "--json", "--config", config, "--data", data]

    def stored():
        with closing(sqlite3.connect(f"file:{data}/history.db?mode=ro", uri=True)) as database:
            return database.execute("SELECT * FROM summaries WHERE series = 'usage/ny:chi'").fetchall()
    fresh = json.loads(host.run(ask).stdout)["rows"]
    hub = host.start_hub(config=config, data=data)
    wait_for(lambda: len(stored()) == 2, "two stored hours")
    assert json.loads(host.run(ask).stdout)["rows"] == fresh

    before = stored()
    keys = ["carol", "6003", "scp", "", "", "chi", "ny", "10.5.2.2", "10.5.1.9", "tcp", "22", "yes"]
    late = batch("ny-2", [frame(1, SINCE, {"traffic": block([(keys, [3000, 0, 2])])}, span=60)], resolution=60)
    assert HubClient(host, hub.url()).push(late).status == 200
    config.write_text(config.read_text() + '[[team]]\nname = "new"\nmatch = { user = "carol" }\n')
    assert amounts(json.loads(host.run(ask).stdout), "team")["new"] == 3000
    reload(hub)
    wait_for(lambda: stored() != before, "the hour to be stored again")
    assert amounts(json.loads(host.run(ask).stdout), "team")["new"] == 3000


@pytest.fixture
def lab_with_history():
    with Lab() as lab:
        fill(lab.directory / "history")
        yield lab, lab.namespace("hub"), lab.write("hub.toml", link_toml(lab.directory, "100 Mbit/s") + PEOPLE)


def test_a_team_is_told_what_concerns_it_and_only_its_part(lab_with_history):
    lab, host, config = lab_with_history
    receivers = Receivers(host)
    alerts = "".join(f'[[alert]]\nname = "{service}"\nwebhook = "{url_of(service)}"\nformat = "{service}"\n'
                     f'match = {{ {match} }}\n'
                     for service, match in [("slack", 'team = "rates"'), ("teams", 'user = "nobody"')])
    config.write_text(config.read_text().replace('p99 = "5ms"', 'p99 = "5ms"\nwindow = "1s"') + alerts)
    hub = host.start_hub(config=config, data=lab.directory / "live")
    client = HubClient(host, hub.url())
    serials = itertools.count(1)

    def suffer():
        second = int(time.time()) - 1
        rows = [([str(owner[key]) for key in OURS] + ["10.5.1.20", "/mnt", "/mnt/f", "read"], [50, 1, 0, 0, 5000 * MS])
                for owner in (OURS, THEIRS)]
        blocks = {"nfs": block(rows, [{200: 50}] * 2),
                  "jobs": block([(["alice", "6001", "slurm:42", "", "price", "rates-eu"], [1])])}
        coverage = [(source, second, second + 1, "") for source in ("traffic", "nfs")]
        client.push(batch("ny-1", [frame(next(serials), second, blocks, coverage=coverage)]))
        time.sleep(1 - time.time() % 1)
        return receivers.taken["slack"] and "zzsla" in hub.log()
    try:
        wait_for(suffer, "an alert to the team")
    finally:
        receivers.close()
    texts = [message["text"] for message in receivers.taken["slack"]]
    assert "gold: acme" in texts[0] and not FOREIGN.search("".join(texts))
    assert receivers.taken["teams"] == []


def test_the_predicted_saving_is_the_routers_difference():
    """The job also talks to its own site and to a third, which moving it does not save."""
    with Lab() as lab:
        net = OneRouter(lab, ["ny-1", "ny-2", "chi-1", "chi-2", "oslo-1"])
        flow = flow_program(lab)
        # Needless retransmissions would make two runs of the job differ.
        for name in "ny-1", "ny-2", "chi-1", "chi-2", "oslo-1":
            net[name].sysctl({"net.ipv4.tcp_wmem": "4096 32768 32768", "net.ipv4.tcp_early_retrans": 0})
        for name in "ny-2", "chi-2", "oslo-1":
            net[name].spawn([flow, "serve", 9000])
            net[name].wait_for_port(9000)
        transfers = {"chi-2": (100_000, 30_000_000), "ny-2": (6_000_000, 0), "oslo-1": (0, 2_000_000)}

        def between_sites(host, job):
            crossed = 0
            for name, (up, down) in transfers.items():
                before = sum(net.delivered_to(end).ip_bytes for end in (host, name))
                net[host].run(["env", "SLURM_JOB_NAME=nightly", flow, "tcp", net[name].address, 9000, up, down],
                              uid=6001, cgroup=slurm_job(job))
                if name[:-2] != host[:-2]:
                    crossed += sum(net.delivered_to(end).ip_bytes for end in (host, name)) - before
            return crossed
        agent = net["ny-1"].start_agent()
        far = between_sites("ny-1", 1) + between_sites("ny-1", 2)
        agent.stop()
        near = between_sites("chi-1", 3) + between_sites("chi-1", 4)
        [row] = agent.query("placement")["rows"]
        assert [row[key] for key in ("job_name", "runs", "site", "data_site")] == ["nightly", 2, "ny", "chi"]
        assert row["saving_bytes"] == pytest.approx(far - near, rel=0.05)
