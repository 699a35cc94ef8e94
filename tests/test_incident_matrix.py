"""Recorded incidents on a real knfsd and real disks (lab/guest/*incidents.py), and what every output says of each."""

import json
import math
import subprocess
import tarfile
from itertools import product
from pathlib import Path

import pytest

from demo.binary import inquest_binary
from lab.guest import disk_incidents
from lab.guest.incidents import INCIDENTS, NEIGHBOUR, PATHS_MS, START, VERSIONS, VICTIM, fixture_of
from lab.guest.nfs import Recording

SLA = f'[[sla]]\nname = "gold"\nmatch = {{{{ tenant = "{VICTIM}" }}}}\np90 = "{{}}ms"\nwindow = "5s"\n'


def named(row):
    """The cause, or else the state."""
    return row.get("cause") or row.get("state")


def is_own_choice(incident, finding):
    """A queue that a tenant deepens itself is only a notice."""
    return incident.name == "deep_queue" and finding["kind"] == "latency"


class Replayed(Recording):
    def __init__(self, directory, fixture, incidents):
        super().__init__(directory)
        self.incidents = incidents
        with tarfile.open(fixture) as archive:
            archive.extractall(directory)
        self.whole = ["--since", str(START), "--until", str(int(self.time("end")))]
        self.findings = {}
        for store in {incident.store for incident in incidents}:
            calm = self.within(f"{store}.calm", f"{store}.calm.end")
            (usual,) = self.rows("io", "--by", "none", "--where", f"tenant={VICTIM}", *calm, store=store)
            (directory / f"{store}.toml").write_text(SLA.format(round(1.5 * usual["p99_ms"], 3)))
            tool = Path(inquest_binary()).with_name("replay")
            argv = [tool, directory / store, directory / f"{store}.toml", calm[1], self.whole[3]]
            lines = subprocess.check_output(argv, text=True).splitlines()
            self.findings[store] = list(map(json.loads, lines))

    def span(self, incident):
        return math.ceil(self.time(incident.name)), int(self.time(f"{incident.name}.end"))

    def pages(self, incident):
        """Each revision of the findings that were open in the incident."""
        since, until = self.span(incident)
        revisions = self.findings[incident.store]
        own = {each["id"] for each in revisions if since <= each["time"] <= until and not each["has_ended"]
               and (each["severity"] == "page" or each["kind"] == "lock-wait" or is_own_choice(incident, each))}
        # Where two tenants have different troubles, a finding may speak for the other until it has met the subject.
        shares_trouble = incident.name != "disk_and_full_link"
        return [each for each in revisions if each["id"] in own and each["time"] <= until
                and (shares_trouble or each["evidence"].get("diagnosed") == incident.subject)]

    def answers(self, incident):
        since, until = self.span(incident)

        def ask(command, *options):
            return self.answer(command, *options, "--config", str(self.directory / f"{incident.store}.toml"),
                               "--since", str(since), "--until", str(until), store=incident.store)

        said = {"why": named(ask("why", incident.subject)["summary"])}
        # `rpc` speaks for all calls of a connection, and here most of those are the reader's, who waits for the link.
        if incident.name != "disk_and_full_link" and incident.store != "block":
            program = {"nvme": "block", "libnfs": "libnfs"}.get(incident.store, "nfs")
            said["rpc"] = named(ask("rpc", "--by", "server", "--where", f"program={program}")["rows"][0])
        if incident.subject == VICTIM:
            said["breach"] = named(ask("sla").get("breaches", {"rows": [{"state": "none"}]})["rows"][0])
        latest = {each["kind"]: each for each in self.pages(incident) if not each["has_ended"]}
        said |= {f"{kind} finding": named(each["evidence"]) for kind, each in latest.items()}
        return said if latest else {**said, "finding": "none"}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    recorded = {run: (fixture_of(*run), INCIDENTS) for run in product(VERSIONS, PATHS_MS)}
    recorded["disks", "any"] = disk_incidents.FIXTURE, disk_incidents.INCIDENTS
    return {run: Replayed(tmp_path_factory.mktemp("incidents"), *each) for run, each in recorded.items()}


@pytest.fixture(scope="module")
def cells(runs):
    return {(*run, incident): replayed.answers(incident) for run, replayed in runs.items()
            for incident in replayed.incidents}


def test_all_outputs_agree_in_every_cell(cells):
    assert {(version, path, incident.name): said for (version, path, incident), said in cells.items()
            if len(set(said.values())) > 1} == {}


def test_nearly_all_get_the_right_cause_and_the_rest_are_uncertain(cells):
    missed = {(version, path, incident.name): said["why"] for (version, path, incident), said in cells.items()
              if said["why"] != incident.cause}
    print(f"{len(cells) - len(missed)} of {len(cells)} have the right cause; the others: {missed}")
    assert set(missed.values()) <= {"uncertain"} and len(missed) <= 0.05 * len(cells), missed


def test_no_finding_ever_gives_a_wrong_cause_or_ends_while_its_trouble_lasts(runs):
    assert [(run, incident.name, each) for run, replayed in runs.items() for incident in replayed.incidents
            for each in replayed.pages(incident)
            if each["has_ended"] or named(each["evidence"]) not in (incident.cause, "uncertain", None)] == []


def test_nothing_pages_outside_the_incidents(runs):
    for replayed in runs.values():
        spans = [replayed.span(incident) for incident in replayed.incidents]
        pages = [each for revisions in replayed.findings.values() for each in revisions if each["severity"] == "page"]
        assert pages and [each for each in pages
                          if not any(since - 8 <= each["started_at"] <= until + 8 for since, until in spans)] == []


def test_the_noisy_neighbour_is_named_and_its_victim_is_not(runs):
    noisy = [(run, each) for run in runs.values() for each in run.incidents if each.name in ("neighbour", "slots")]
    for replayed, incident in noisy:
        latest = {each["id"]: each["evidence"] for each in replayed.pages(incident)}
        assert {tuple(each["tenant"] for each in own["neighbours"]) for own in latest.values()} == {(NEIGHBOUR,)}


def test_why_lists_every_incident_of_a_long_range_with_its_cause(runs):
    for run, replayed in runs.items():
        store = replayed.incidents[0].store
        quick = [incident for incident in replayed.incidents if (incident.store, incident.subject) == (store, VICTIM)]
        episodes = replayed.answer("why", VICTIM, *replayed.whole, store=store)["episodes"]["rows"]
        unusual = [named(row) for row in sorted(episodes, key=lambda row: row["since"])
                   if not row["mean_ms"] or row["failed"] or row["mean_ms"] > 1.3 * row["usual_ms"]]
        assert unusual == [incident.cause for incident in quick], (run, episodes)
