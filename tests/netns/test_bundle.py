"""A link of two members on two switches, with real traffic. The truth is the routers' own counters."""

import time

import pytest

from demo.netns.sites import SITES_TOML
from demo.netns.snmpd import COMMUNITY, start_snmpd
from demo.netns.topology import ThreeSites, address_commands
from demo.wait import wait_for
from lab.netns.flow import flow_program
from lab.netns.hosts import Lab

CONFIG = SITES_TOML + "".join(f'[[switch]]\nname = "{name}"\naddress = "{address}"\ncommunity_file = "community"\n'
                              for name, address in (("ny-edge", "10.5.2.1"), ("chi-edge", "10.5.1.1"))) + """
[[link]]
name = "ny:chi"
reverse = "chi:ny"
carries = ["*:chi"]
capacity = "1 Gbit/s"
framing_bytes = 14
members = [{ switch = "ny-edge", interface = "wan0" }, { switch = "chi-edge", interface = "wan2", direction = "in" }]
"""
MB = 1_000_000


def test_a_link_of_two_members_closes_in_both_directions():
    with Lab() as lab:
        net = ThreeSites(lab, ["ny-1", "chi-1", "chi-2"])
        ny, chi = net.edges["ny"], net.edges["chi"]
        ny.ip(f"link add wan2 type veth peer name wan2 netns {chi.netns}", *address_commands("wan2", 102, 1),
              f"route add {net['chi-2'].address} via 10.5.102.2")
        chi.ip(*address_commands("wan2", 102, 2))
        flow = flow_program(lab)
        for edge in (ny, chi):
            edge.offloads("wan2", tso=False, gso=False, gro=False, checksum=False)
            edge.sysctl({f"net.ipv4.conf.{device}.rp_filter": 0 for device in ("all", "wan0", "wan2")})
            start_snmpd(edge)
        for name in ("chi-1", "chi-2"):
            net[name].spawn([flow, "serve", 5001])
            net[name].wait_for_port(5001)
        lab.write("community", COMMUNITY, 0o600)
        agent = net["ny-1"].start_agent(config=lab.write("bundle.toml", CONFIG))

        def explain(link, since, until):
            return agent.query("explain", link, "--since", since, "--until", until, "--by", "uid")

        def wait_until_counted():
            # snmpd's cache spreads bytes over up to 3 s.
            second = int(time.time()) + 4
            wait_for(lambda: time.time() > second + 1
                     and explain("ny:chi", second, second + 1)["summary"]["switch_bytes"] is not None,
                     "the switches' count", every=0.5)
            return second

        since = wait_until_counted() - 3
        before = [ny.sent(device) for device in ("wan0", "wan2")]
        net["ny-1"].run([flow, "tcp", net["chi-1"].address, 5001, 10 * MB, 20 * MB], uid=5001)
        net["ny-1"].run([flow, "tcp", net["chi-2"].address, 5001, 30 * MB, 5 * MB], uid=5002)
        truth = [ny.sent(device) - then for device, then in zip(("wan0", "wan2"), before)]
        until = wait_until_counted() + 1
        there, back = (explain(link, since, until) for link in ("ny:chi", "chi:ny"))

    for member, counted in zip(there["members"]["rows"], truth):
        assert member["bytes"] == pytest.approx(counted.ip_bytes + 14 * counted.packets, rel=0.01)
    for answer, largest in ((there, "5002"), (back, "5001")):
        summary = answer["summary"]
        offered = sum(row["offered_bytes"] - row["bytes"] for row in answer["rows"])
        # Without an agent at the far end, what TCP sent twice is taken as lost, and this link loses nothing.
        assert abs(summary["unexplained_bytes"] - offered) < 0.01 * summary["switch_bytes"]
        assert summary["largest_user"] == largest, answer["title"]
