"""The cheapest way to have sites."""

from collections.abc import Iterable

from demo.netns.hosts import Host, Lab
from demo.netns.topology import Topology, address_commands


class OneRouter(Topology):
    """Every host plugged straight into `router`."""

    def __init__(self, lab: Lab, hosts: Iterable[str] = ()) -> None:
        super().__init__(lab)
        self.router = self._router("router")
        for name in hosts:
            self.add_host(name)

    def add_host(self, name: str) -> Host:
        return self._plug(name, self.router)

    def _wiring(self, host: Host, network: int, number: int) -> tuple[list[str], list[str]]:
        # Hosts of one site share no wire here, so they too reach each other through the router.
        port = address_commands(host.name, network, 1, "noprefixroute")
        port += [f"route add {address} dev {host.name}" for address in (host.address, host.address6)]
        uplink = address_commands("eth0", network, number, "noprefixroute")
        uplink += [f"route add 10.5.{network}.1 dev eth0", f"route add fd00:5:{network}::1 dev eth0"]
        return port, uplink
