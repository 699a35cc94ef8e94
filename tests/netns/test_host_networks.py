"""NAT, relays and tunnels between a socket and the wire: each user's bytes count once, as the router counted them."""

import subprocess
import time
from types import SimpleNamespace

import pytest

from demo.netns.hosts import slurm_job
from demo.netns.sites import SITES_TOML
from demo.wait import wait_for
from lab.netns import host_networks as networks
from lab.netns.pretend import add_container, masquerade
from tests.netns.traffic_bench import EMULATED, MB, TCP_PORT, UDP_PORT, assert_matches, bench, rows_of, total

PORTS = range(TCP_PORT, UDP_PORT + 1)
LINKS = SITES_TOML + "".join(f'[[link]]\nname = "{name}"\n' for name in ("chi:ny", "ny:chi", "chi:oslo"))

FLOWS = {
    "bulk": ["tcp", TCP_PORT, 3 * MB, 3 * MB],
    "short connections": ["short", TCP_PORT, 30 if EMULATED else 100, 333],
    "small datagrams": ["udp", UDP_PORT, 150, 37],
}

# The set-ups of one group share a host and an agent.
ANYWHERE = {
    "nat": [networks.service_address, networks.service_address6, networks.pod_to_service,
            networks.pod_to_service_over_vxlan],
    "stacks": [networks.slirp4netns, networks.pasta, networks.bridge_behind_slirp4netns],
    "vpns": [networks.openvpn, networks.openvpn_on_tap, networks.openvpn_over_tcp],
}
IN_GUEST = {
    "encrypted": [networks.wireguard, networks.ipsec_tunnel],
    "routed wireguard": [networks.pod_to_service_over_wireguard],
    "ipvs": [networks.ipvs, networks.pod_to_ipvs],
    "cbc": [networks.ipsec_tunnel_with_cbc],
    "transport": [networks.ipsec_transport],
    "routed ipsec": [networks.pod_over_ipsec],
    "xfrm": [networks.ipsec_device],
    "ovs": [networks.open_vswitch],
}
GROUPS = [*ANYWHERE, *(pytest.param(name, marks=pytest.mark.guest_only) for name in IN_GUEST)]


def move(b, way, uid, flow):
    verb, port, *amounts = flow
    way.client.run([b.flow, verb, way.address, port + way.port_offset, *amounts], uid=uid, cgroup=slurm_job(uid))


def wait_for_next_second(b, agent):
    marks = {"uid": 4999, "site": "(loopback)"}
    before = total(rows_of(agent), **marks)
    b.host.run([b.flow, "udp", "127.0.0.1", UDP_PORT, 1, 1], uid=4999)
    wait_for(lambda: total(rows_of(agent), **marks) > before, "the end of the second", every=0.2)


def on_link(agent, link):
    return agent.query("who", "--link", link, "--since", "2h", "--by", "uid,job,peer", "--limit", 0)["rows"]


@pytest.fixture(scope="module", params=GROUPS)
def run(request):
    relayed = request.param in ("stacks", "vpns")
    with bench() as b:
        ways = {setup.__name__: setup(b.host, b.ny, PORTS) for setup in (ANYWHERE | IN_GUEST)[request.param]}
        for way in ways.values():
            move(b, way, 4999, ["tcp", TCP_PORT, 1, 1])
        agent = b.host.start_agent(config=b.lab.write("links.toml", LINKS))
        if request.param == "cbc":
            # Until the agent has asked for the cipher, the probe sums the padding of the usual ones.
            move(b, *ways.values(), 4999, FLOWS["bulk"])
            wait_for_next_second(b, agent)
        cases = [SimpleNamespace(name=f"{name}, {kind}", way=way, flow=flow)
                 for name, way in ways.items() for kind, flow in FLOWS.items()]
        with b.counted() as everything:
            for uid, case in enumerate(cases, 5000):
                with b.counted(relayed) as case.truth:
                    move(b, case.way, uid, case.flow)
                case.uid = uid
                # A relay's bytes are divided among those who used it in the same second.
                if relayed:
                    wait_for_next_second(b, agent)
        agent.stop()
        rows = [row for row in rows_of(agent) if row["uid"] != 4999]
        yield SimpleNamespace(cases=cases, rows=rows, everything=everything, agent=agent, bench=b,
                              within=0.02 if relayed else 0.005)


def test_each_user_has_the_routers_bytes_against_the_far_ends_site(run):
    for case in run.cases:
        for measure in ("sent_bytes", "received_bytes"):
            counted = total(run.rows, measure, uid=case.uid, program="flow", job=f"slurm:{case.uid}", site="ny")
            assert counted == pytest.approx(getattr(case.truth, measure), rel=run.within, abs=200), (case.name, measure)
        assert {row["site"] for row in run.rows if row["uid"] == case.uid} == {"ny"}, case.name


def test_the_rows_that_leave_the_host_add_up_to_the_wire(run):
    leaving = [row for row in run.rows if row["site"] not in ("(loopback)", "(on host)")]
    for measure in ("sent_bytes", "received_bytes"):
        assert total(leaving, measure) == pytest.approx(getattr(run.everything, measure), rel=0.001), measure


def test_the_link_to_the_far_end_charges_each_user_once(run):
    outwards, inwards = on_link(run.agent, "chi:ny"), on_link(run.agent, "ny:chi")
    for case in run.cases:
        received = total(inwards, "bytes", uid=case.uid)
        assert received == pytest.approx(case.truth.received_bytes, rel=run.within, abs=200)
        offered = total(outwards, "offered_bytes", uid=case.uid)
        assert offered == pytest.approx(case.truth.sent_bytes, rel=run.within)
        assert offered == pytest.approx(total(run.rows, uid=case.uid), rel=0.001)
    assert on_link(run.agent, "chi:oslo") == []


@pytest.fixture
def b():
    with bench() as ready:
        yield ready


def by_wire_peer(agent):
    return agent.query("who", "--since", "2h", "--by", "uid,site,peer,wire_peer,port", "--limit", 0)["rows"]


ASK = """
import socket, sys
s = socket.socket(type=socket.SOCK_DGRAM)
s.settimeout(60)
for _ in range(50):
    s.sendto(bytes(72), (sys.argv[1], 53))
    s.recv(1000)
"""
ANSWER = """
import socket
s = socket.socket(type=socket.SOCK_DGRAM)
s.bind(("", 53))
while True:
    s.sendto(bytes(472), s.recvfrom(1000)[1])
"""


def test_replies_from_a_service_address_count_against_the_backend(b):
    b.ny.spawn(["/usr/bin/python3", "-S", "-c", ANSWER])
    b.ny.wait_for_port(53, "udp")
    networks.rewrite_service(b.host, "10.5.3.53", b.ny.address, range(53, 54))
    pod = networks.add_pod(b.host, 1)
    agent = b.host.start_agent()
    for uid, client in ((5001, b.host), (5002, pod)):
        client.run(["/usr/bin/python3", "-S", "-c", ASK, "10.5.3.53"], uid=uid)
    agent.stop()
    rows = by_wire_peer(agent)
    for uid in (5001, 5002):
        way = {"uid": uid, "site": "ny", "peer": "10.5.3.53", "wire_peer": b.ny.address, "port": 53}
        assert (total(rows, **way), total(rows, "received_bytes", **way)) == (50 * 100, 50 * 500)
    assert total(rows, "received_bytes", uid=None, site="ny") == 0


def test_one_service_with_backends_at_two_sites_and_on_the_host(b):
    client, local = networks.add_pod(b.host, 1), networks.add_pod(b.host, 2)
    for server in (b.oslo, local):
        server.spawn([b.flow, "serve", TCP_PORT], uid=5009)
        server.wait_for_port(TCP_PORT)
    b.host.run(["nft", "-f", "-"], input=f"""table ip proxy {{ chain pods {{ type nat hook prerouting priority -100;
        ip daddr 10.5.2.200 dnat to numgen inc mod 3 map {{
            0: {b.ny.address}, 1: {b.oslo.address}, 2: {local.address} }}
        }}; }}""")
    agent = b.host.start_agent()
    with b.counted() as truth:
        client.run([b.flow, "short", "10.5.2.200", TCP_PORT, 90, 20_000], uid=5001)
    agent.stop()
    rows = rows_of(agent)
    assert total(rows, uid=5001, site="ny") == pytest.approx(truth.to_ny.ip_bytes, rel=0.001)
    assert total(rows, uid=5001, site="oslo") == pytest.approx(truth.to_oslo.ip_bytes, rel=0.001)
    assert total(rows, uid=5001, site="(on host)") > 30 * 20_000


def test_a_connection_to_a_service_that_is_older_than_the_agent(b):
    networks.rewrite_service(b.host, "10.5.3.100", b.ny.address, PORTS)
    talk = (f"import socket, struct; s = socket.create_connection(('10.5.3.100', {TCP_PORT}))\n"
            f"s.sendall(struct.pack('qq', {MB}, {MB})); print(flush=True); input()\n"
            f"s.sendall(bytes({MB})); s.makefile('rb').read({MB + 1})")
    clients = {uid: where.spawn(["/usr/bin/python3", "-S", "-c", talk], uid=uid, stdin=subprocess.PIPE,
                                stdout=subprocess.PIPE)
               for uid, where in ((5001, b.host), (5002, networks.add_pod(b.host, 1)))}
    for client in clients.values():
        client.stdout.readline()
    agent = b.host.start_agent()
    truths = {}
    for uid, client in clients.items():
        with b.counted() as truths[uid]:
            client.communicate("\n")
    agent.stop()
    for uid, truth in truths.items():
        assert_matches(rows_of(agent), truth, uid=uid, site="ny")


def test_a_pod_behind_a_published_port_is_charged_for_its_real_client(b):
    pod = add_container(b.host, "pod", "172.17.0.2", "172.17.0.1")
    pod.spawn([b.flow, "serve", TCP_PORT], uid=5001)
    pod.wait_for_port(TCP_PORT)
    b.host.run(["nft", "-f", "-"], input=f"""table ip proxy {{
        chain in {{ type nat hook prerouting priority -100; tcp dport 30080 dnat to {pod.address}:{TCP_PORT}; }}
        chain out {{ type nat hook postrouting priority 100; oifname pod masquerade; }}; }}""")
    agent = b.host.start_agent()
    with b.counted() as truth:
        b.ny.run([b.flow, "tcp", b.host.address, 30080, MB, 3 * MB])
    agent.stop()
    assert_matches(rows_of(agent), truth, uid=5001, site="ny", port=TCP_PORT)
    assert_matches(rows_of(agent), truth, 0.001, site="ny")


@pytest.mark.parametrize("kind", ["macvlan", pytest.param("ipvlan", marks=pytest.mark.guest_only)])
def test_neighbours_on_the_uplink_stay_on_the_host(b, kind):
    one, other = (networks.add_neighbour(b.host, kind, f"box{n}", f"10.5.1.{n}", b.net.router) for n in (71, 72))
    other.spawn([b.flow, "serve", TCP_PORT], uid=5003)
    other.wait_for_port(TCP_PORT)
    one.run(["ping", "-c1", b.ny.address])
    agent = b.host.start_agent()
    with b.counted() as truth:
        one.run([b.flow, "tcp", b.ny.address, TCP_PORT, 3 * MB, 3 * MB], uid=5001)
    one.run([b.flow, "tcp", other.address, TCP_PORT, 3 * MB, 3 * MB], uid=5002)
    agent.stop()
    rows = rows_of(agent)
    assert_matches(rows, truth, uid=5001, site="ny")
    assert {row["site"] for row in rows if row["uid"] in (5002, 5003)} == {"(on host)"}
    assert total(rows, uid=5002) > 3 * MB
    (uplink,) = agent.query("interfaces")["rows"]
    assert uplink["received_bytes"] == pytest.approx(truth.received_bytes, rel=0.001)


def paced(address, size):
    code = ("import socket, sys, time; s = socket.socket(type=socket.SOCK_DGRAM)\n"
            "for _ in range(300): s.sendto(bytes(int(sys.argv[2])), (sys.argv[1], 5002)); time.sleep(0.005)")
    return ["/usr/bin/python3", "-S", "-c", code, address, size]


def test_an_ordinary_container_keeps_its_bytes_beside_a_rootless_one_with_the_same_server(b):
    rootless, routed = networks.bridge_behind_slirp4netns(b.host, b.ny, PORTS).client, networks.add_pod(b.host, 1)
    agent = b.host.start_agent()
    rootless.run([b.flow, "udp", b.ny.address, UDP_PORT, 1, 1], uid=4999)
    wait_for_next_second(b, agent)
    with b.counted() as truth:
        for sender in [rootless.spawn(paced(b.ny.address, 300), uid=5001),
                       routed.spawn(paced(b.ny.address, 1300), uid=5002)]:
            assert sender.wait() == 0
    agent.stop()
    rows = rows_of(agent)
    assert total(rows, uid=5002, site="ny") == 300 * 1328
    assert total(rows, uid=5001, site="ny") == pytest.approx(truth.sent_bytes - 300 * 1328, rel=0.02)
    assert total(rows, site="ny") == pytest.approx(truth.sent_bytes, rel=0.002)


def test_a_user_whom_no_rule_sends_into_the_vpn_keeps_the_direct_way(b):
    networks.start_openvpn(b.host, b.ny, 0)
    b.host.ip("rule add uidrange 5001-5001 table 7", f"route add {b.oslo.address} dev vpn0 table 7")
    b.ny.ip(f"address add {b.oslo.address} dev lo")
    agent = b.host.start_agent()
    with b.counted() as truth:
        for sender in [b.host.spawn(paced(b.oslo.address, size), uid=uid) for uid, size in ((5001, 200), (5002, 1000))]:
            assert sender.wait() == 0
    agent.stop()
    rows = rows_of(agent)
    assert total(rows, uid=5001) == total(rows, uid=5001, site="ny") == pytest.approx(truth.to_ny.ip_bytes, rel=0.02)
    assert total(rows, uid=5002) == total(rows, uid=5002, site="oslo") == 300 * 1028


def test_the_last_bytes_through_a_vpn_that_ends_count_against_its_far_end(b):
    inside = networks.start_openvpn(b.host, b.ny, 0)
    agent = b.host.start_agent()
    wait_for_next_second(b, agent)
    with b.counted() as truth:
        b.run_flow(5001, "udp", inside, UDP_PORT, 50, 1000)
    b.host.ip("link delete vpn0")
    agent.stop()
    rows = rows_of(agent)
    assert total(rows, uid=5001) == total(rows, uid=5001, site="ny") == pytest.approx(truth.sent_bytes, rel=0.02)


def test_a_vpn_inside_a_container_counts_once_and_the_answer_says_what_is_hidden(b):
    b.net.router.ip(f"route add 172.17.1.0/24 via {b.host.address}")
    pod = add_container(b.host, "pod", "172.17.1.2", "172.17.1.1")
    inside = networks.start_openvpn(pod, b.ny, 0)
    agent = b.host.start_agent()
    with b.counted(relayed=True) as truth:
        pod.run([b.flow, "udp", inside, UDP_PORT, 50, 1000], uid=5001)
    agent.stop()
    rows = rows_of(agent)
    assert total(rows, uid=5001) == total(rows, uid=5001, site="(on host)") == 50 * 1028
    assert total(rows, site="ny") == pytest.approx(truth.sent_bytes, rel=0.001)
    assert "a container's own tunnel" in str(agent.query("who", "--since", "2h")["notes"])


def test_a_vpn_over_tcp_charges_the_user_an_acknowledgement_for_each_small_packet(b):
    way = networks.openvpn_over_tcp(b.host, b.ny, PORTS)
    agent = b.host.start_agent()
    with b.counted(relayed=True) as truth:
        way.client.run(paced(way.address, 20), uid=5001)
    wait_for_next_second(b, agent)
    agent.stop()
    received = total(rows_of(agent), "received_bytes", uid=5001, site="ny")
    assert received == pytest.approx(truth.received_bytes, rel=0.02, abs=200)


def test_two_users_at_once_share_a_vpn_by_what_each_costs_on_the_wire(b):
    inside = networks.start_openvpn(b.host, b.ny, 0)
    commands = {uid: paced(inside, size) for uid, size in ((5001, 20), (5002, 1300))}
    alone = {}
    for uid, command in commands.items():
        with b.counted() as alone[uid]:
            b.host.run(command, uid=uid)
    agent = b.host.start_agent()
    with b.counted():
        for sender in [b.host.spawn(command, uid=uid) for uid, command in commands.items()]:
            assert sender.wait() == 0
    agent.stop()
    for uid, truth in alone.items():
        assert total(rows_of(agent), uid=uid, site="ny") == pytest.approx(truth.sent_bytes, rel=0.02)


@pytest.mark.parametrize("far_end_has_agent", [True, False], ids=["far end watched", "far end unwatched"])
def test_a_user_behind_a_nat_gateway_with_an_agent_keeps_the_bytes(b, far_end_has_agent):
    gateway, inside = b.host, b.lab.namespace("chi-inside")
    gateway.ip(f"link add lan type veth peer name eth0 netns {inside.netns}", "address add 10.5.1.129/25 dev lan",
               "link set lan up")
    gateway.sysctl({"net.ipv4.ip_forward": 1})
    masquerade(gateway)
    inside.ip("address add 10.5.1.130/25 dev eth0", "link set eth0 up", "route add default via 10.5.1.129")
    url = f"http://{b.oslo.address}:7470"
    for name in ("write", "read"):
        b.lab.write(name, name * 8, 0o600)
    settings = f'{LINKS}[hub]\nallow_plaintext = true\ntoken_file = "write"\nread_token_file = "read"\n'
    # Both sides of a real gateway are cards, and so uplinks.
    config = b.lab.write("fleet.toml", settings + '[capture]\nuplinks = ["eth0", "lan"]\n')
    hub = b.oslo.start_hub("--listen", url[7:], config=config)
    agents = [host.start_agent("--hub", url, config=config) for host in (gateway, inside, b.ny)[:2 + far_end_has_agent]]
    for agent in agents:
        wait_for(lambda: agent.query("interfaces")["rows"], "each agent's first second", every=0.3)
    since = int(time.time())
    with b.counted() as truth:
        inside.run([b.flow, "tcp", b.ny.address, TCP_PORT, 5 * MB, 5 * MB], uid=5001)
    for agent in agents:
        agent.stop()
    for link, crossed in ("chi:ny", truth.to_ny), ("ny:chi", truth.received):
        rows = hub.query("who", "--link", link, "--since", since, "--by", "uid,port", "--limit", 0)["rows"]
        own = total(rows_of(agents[1]), "sent_bytes" if link == "chi:ny" else "received_bytes", uid=5001)
        assert own == pytest.approx(crossed.ip_bytes, rel=0.005) and own > 5 * MB
        # Without an agent at the far end, what was sent twice is taken as lost.
        measure = "offered_bytes" if link == "chi:ny" and not far_end_has_agent else "bytes"
        assert total(rows, measure, uid=5001) == pytest.approx(own, rel=0.005)
        assert total(rows, measure) == pytest.approx(own, rel=0.005)
