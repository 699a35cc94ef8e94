"""Three sites with a router each, and hosts plugged into them."""

from __future__ import annotations

from collections.abc import Iterable

from demo.netns.hosts import Counter, Host, Lab
from demo.netns.sites import SITE_NUMBERS


def address_commands(interface: str, network: int, number: int, flags: str = "") -> list[str]:
    return [f"address add 10.5.{network}.{number}/24 dev {interface} {flags}",
            f"address add fd00:5:{network}::{number}/64 dev {interface} nodad {flags}",
            f"link set {interface} up"]


def _routes(to: int | None, network: int, number: int) -> list[str]:
    four, six = ("0.0.0.0/0", "::/0") if to is None else (f"10.5.{to}.0/24", f"fd00:5:{to}::/64")
    return [f"route add {four} via 10.5.{network}.{number}", f"route add {six} via fd00:5:{network}::{number}"]


class Topology:
    """Hosts are named SITE-ANYTHING, and get .10, .11 and so on of their site in turn. Their gateway is .1.

    A router's port is named as the host behind it. Hosts keep their offloads, as real ones do. Routers have none, so
    what a router *sends* is counted in wire-size packets; what it receives from a host is not.
    """

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.hosts: dict[str, Host] = {}
        self._routers: dict[str, Host] = {}

    def __getitem__(self, name: str) -> Host:
        return self.hosts[name]

    def delivered_to(self, name: str) -> Counter:
        """All that a host's router has sent to it, the few ARP frames included."""
        return self._routers[name].sent(name)

    def _router(self, name: str) -> Host:
        router = self.lab.namespace(name)
        router.sysctl({"net.ipv4.ip_forward": 1, "net.ipv6.conf.all.forwarding": 1})
        return router

    def _plug(self, name: str, router: Host) -> Host:
        site = name.partition("-")[0]
        network = SITE_NUMBERS[site]
        number = 10 + sum(other.partition("-")[0] == site for other in self.hosts)
        host = self.hosts[name] = self.lab.namespace(name)
        self._routers[name] = router
        host.address, host.address6 = f"10.5.{network}.{number}", f"fd00:5:{network}::{number}"
        port, uplink = self._wiring(host, network, number)
        router.ip(f"link add {name} type veth peer name eth0 netns {host.netns}", *port)
        _count_wire_size(router, name)
        host.ip(*uplink, *_routes(None, network, 1))
        return host

    def _wiring(self, host: Host, network: int, number: int) -> tuple[list[str], list[str]]:
        """What `ip` does to the router's port, and to the host's eth0."""
        return [f"link set {host.name} master lan up"], address_commands("eth0", network, number)


def _count_wire_size(router: Host, interface: str) -> None:
    router.offloads(interface, tso=False, gso=False, gro=False, checksum=False)


class ThreeSites(Topology):
    """chi-edge wan0 <-> wan0 ny-edge wan1 <-> wan0 oslo-edge, with each site's hosts on its edge's bridge `lan`.

    `rate`, such as "80mbit", makes ny-edge's wan0 a bottleneck that drops packets on the way to Chicago.
    """

    def __init__(self, lab: Lab, hosts: Iterable[str] = (), rate: str | None = None) -> None:
        super().__init__(lab)
        self.edges = {site: self._router(f"{site}-edge") for site in SITE_NUMBERS}
        chi, ny, oslo = self.edges.values()
        ny.ip(f"link add wan0 type veth peer name wan0 netns {chi.netns}", *address_commands("wan0", 101, 1),
              f"link add wan1 type veth peer name wan0 netns {oslo.netns}", *address_commands("wan1", 103, 1),
              *_routes(1, 101, 2), *_routes(3, 103, 2))
        chi.ip(*address_commands("wan0", 101, 2), *_routes(None, 101, 1))
        oslo.ip(*address_commands("wan0", 103, 2), *_routes(None, 103, 1))
        _count_wire_size(ny, "wan1")
        for site, edge in self.edges.items():
            edge.address, edge.address6 = f"10.5.{SITE_NUMBERS[site]}.1", f"fd00:5:{SITE_NUMBERS[site]}::1"
            # A bridge would take the lowest address among its ports, and so change it when a host is added.
            edge.ip(f"link add lan address 02:00:00:05:0{SITE_NUMBERS[site]}:01 type bridge mcast_snooping 0",
                    *address_commands("lan", SITE_NUMBERS[site], 1))
            _count_wire_size(edge, "wan0")
        if rate:
            ny.tc(f"qdisc add dev wan0 root tbf rate {rate} burst 32kb latency 20ms")
        for name in hosts:
            self.add_host(name)

    def add_host(self, name: str) -> Host:
        return self._plug(name, self.edges[name.partition("-")[0]])
