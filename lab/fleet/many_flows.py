"""A simulated fleet with many flows, each of which both ends count."""

import functools
import random

from lab.fleet.agents import Hub
from lab.fleet.batches import batch, block, frame, number, text

PACKETS, FRAME_BYTES = 50, 1518  # Of each flow in a second, and of each packet on the wire.
LINK = "s0:s1"


class Fleet:
    """Each host sends `flows` flows to hosts of the other sites, and receives as many. Flow 0 is the replicator's.

    Of two sites, only s0 sends.
    """

    def __init__(self, sites: int, hosts_a_site: int, flows: int, links: int = 1) -> None:
        self.sites, self.hosts, self.flows, self.links = sites, sites * hosts_a_site, flows, links
        self.link_flows = hosts_a_site * flows // (sites - 1)

    def toml(self) -> str:
        pairs = [(a, b) for a in range(self.sites) for b in range(self.sites) if a != b][:self.links]
        capacity = 2 * self.link_flows * PACKETS * FRAME_BYTES * 8
        return ("".join(f'[[link]]\nname = "s{a}:s{b}"\ncapacity = "{capacity} bit/s"\n' for a, b in pairs) +
                '[[service]]\nname = "replicator"\nmatch = { user = "replicator" }\n[sites]\n' +
                "".join(f's{n} = ["10.{n}.0.0/16"]\n' for n in range(self.sites)))

    def address(self, host: int) -> str:
        return f"10.{host % self.sites}.{host // self.sites // 250}.{host // self.sites % 250 + 1}"

    def _step(self, flow: int) -> int:
        return flow % (self.sites - 1) + 1 + flow // (self.sites - 1) % 18 * self.sites

    def _directions(self, site: int) -> tuple[bool, ...]:
        return (site == 0,) if self.sites == 2 else (True, False)

    @functools.cache
    def _keys(self, host: int) -> bytes:
        rows = []
        for sends in self._directions(host % self.sites):
            for flow in range(self.flows):
                peer = (host + (self._step(flow) if sends else -self._step(flow))) % self.hosts
                uid = (host * 7 + flow % 20) % 200
                user = "root" if not sends else "replicator" if flow == 0 else f"user{uid}"
                job = f"slurm:{host}0{flow % 20}" if sends else "unit:server.service"
                rows.append(([user, str(5000 + uid if sends else 0), f"program{flow % 40}", job, "/" + job,
                              f"s{peer % self.sites}", f"s{host % self.sites}", self.address(host), self.address(peer),
                              "tcp", str(1000 + flow), "yes" if sends else "no"], ()))
        return block(rows).removesuffix(number(0) + text(b""))

    def packets(self, start: int, span: int) -> list[int]:
        """Of each of a host's flows, when nobody is squeezed."""
        noise = random.Random(start // span % 7)
        return [round(PACKETS * span * noise.uniform(0.9, 1.1)) for _ in range(self.flows)]

    @functools.cache
    def _measures(self, variant: int, span: int, site: int, squeezed: bool) -> bytes:
        usual = self.packets(variant * span, span)
        flood = list(usual)
        flood[0] //= 4
        flood[self.sites - 1] += self.flows // (self.sites - 1) * PACKETS * span + usual[0] - flood[0]
        sent: list[int] = []
        received: list[int] = []
        for sends in self._directions(site):
            (sent if sends else received).extend(flood if squeezed and site == (0 if sends else 1) else usual)
            (received if sends else sent).extend([0] * self.flows)
        columns = [[1500 * packets for packets in each] for each in (sent, received)] + [sent, received]
        return number(4) + b"".join(text(b"".join(map(number, column))) for column in columns) + text(b"")

    def frame(self, host: int, start: int, span: int, squeezed: bool = False) -> bytes:
        """While `squeezed`, a flow of each host of s0 fills the link to s1, and the replicator keeps a quarter."""
        measures = self._measures(start // span % 7, span, host % self.sites, squeezed)
        blocks = {"traffic": self._keys(host) + measures, "addresses": self._own(host, span)}
        # A batch of format 1 has no hours, so an hour's counts stand in its first minute.
        return frame(start, start, blocks, min(span, 60), [("traffic", start, start + span, "")])

    @functools.cache
    def _own(self, host: int, span: int) -> bytes:
        return block([([self.address(host), f"s{host % self.sites}"], [span])])

    def batch(self, host: int, starts: range) -> bytes:
        return batch(f"host-{host}", [self.frame(host, start, starts.step) for start in starts],
                     resolution=min(starts.step, 60))

    def fill(self, hub: Hub, starts: range) -> None:
        at_once = max(1, 30_000 // self.flows)
        for first in range(0, len(starts), at_once):
            hub.deliver((self.batch(host, starts[first:][:at_once]) for host in range(self.hosts)), at_once=50)
