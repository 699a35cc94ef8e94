"""One watched host in Chicago, its peers in New York and Oslo, and the router's count of what passed."""

import os
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from demo.netns.hosts import slurm_job
from demo.wait import wait_for
from lab.netns.flow import flow_program
from lab.netns.hosts import Lab
from lab.netns.one_router import OneRouter

# Under emulation the same cases move less.
EMULATED = bool(os.environ.get("INQUEST_GUEST"))
MB = 400_000 if EMULATED else 1_000_000
FIELDS = "user,uid,program,job,site,local,peer,protocol,port,opened"
TCP_PORT, UDP_PORT = 5001, 5002


class Bench:
    def __init__(self, lab):
        self.lab = lab
        self.net = OneRouter(lab, ["chi-1", "ny-1", "oslo-1"])
        self.host, self.ny, self.oslo = self.net.hosts.values()
        self.flow = flow_program(lab)
        for peer in (self.ny, self.oslo):
            peer.spawn([self.flow, "drain", UDP_PORT])
            peer.wait_for_port(UDP_PORT, "udp")
        self.ny.spawn([self.flow, "serve", TCP_PORT])
        self.ny.wait_for_port(TCP_PORT)
        # Neighbours are found now, and kept, so that the router's counters hold nothing but the test's packets.
        for host in (*self.net.hosts.values(), self.net.router):
            for device in self.net.hosts if host is self.net.router else ["eth0"]:
                host.keep_neighbours(device)
        for address in (self.ny.address, self.ny.address6, self.oslo.address):
            self.host.run(["ping", "-c1", address])

    def run_flow(self, uid, *arguments, program=None):
        self.host.run([program or self.flow, *arguments], uid=uid, cgroup=slurm_job(uid))

    def _counters(self):
        return [self.net.delivered_to(name) for name in self.net.hosts]

    @contextmanager
    def counted(self, relayed=False):
        """What the router passed from and to the watched host meanwhile. A relay may wait for a CPU with some of it."""
        truth = SimpleNamespace()
        before = self._counters()
        yield truth
        readings = [None]
        wait_for(lambda: readings.append(self._counters()) or readings[-1] == readings[-2], "a quiet network",
                 every=0.5 if relayed else 0.05)
        truth.received, truth.to_ny, truth.to_oslo = (now - then for now, then in zip(readings[-1], before))
        truth.sent_bytes = truth.to_ny.ip_bytes + truth.to_oslo.ip_bytes
        truth.sent_packets = truth.to_ny.packets + truth.to_oslo.packets
        truth.received_bytes, truth.received_packets = truth.received.ip_bytes, truth.received.packets


@contextmanager
def bench(users=None):
    with Lab(users) as lab:
        yield Bench(lab)


def rows_of(agent):
    return agent.query("who", "--since", "2h", "--by", FIELDS, "--limit", 0)["rows"]


def total(rows, measure="sent_bytes", **wanted):
    return sum(row[measure] for row in rows if all(row[field] == value for field, value in wanted.items()))


def assert_matches(rows, truth, within=0.005, **wanted):
    assert truth.sent_packets + truth.received_packets > 0
    for measure in ("sent_bytes", "received_bytes", "sent_packets", "received_packets"):
        # IPv6 still sends a few multicast reports of its own.
        stray = 2 if "packets" in measure else 200
        assert total(rows, measure, **wanted) == pytest.approx(getattr(truth, measure), rel=within, abs=stray), measure
