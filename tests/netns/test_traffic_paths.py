"""Packets that take a longer way to the uplink, or never get there, and tables that fill up."""

import os
import socket
import subprocess

import pytest

from demo.netns.hosts import slurm_job
from demo.netns.sites import SITES_TOML
from demo.wait import wait_for
from lab.netns.pretend import add_container, add_vm, masquerade
from tests.netns.traffic_bench import EMULATED, MB, TCP_PORT, UDP_PORT, assert_matches, bench, rows_of, total


@pytest.fixture
def b():
    with bench() as ready:
        yield ready


def docker(letter):
    return f"system.slice/docker-{letter * 64}.scope"


def test_two_containers_with_one_address_behind_nat_have_two_owners(b):
    masquerade(b.host)
    inner = []
    for number in (1, 2):
        middle = add_container(b.host, f"pod{number}", f"192.168.{number}.2", f"192.168.{number}.1")
        masquerade(middle)
        inner.append(add_container(middle, "app", "172.17.0.2", "172.17.0.1"))
        inner[-1].run(["ping", "-c1", b.ny.address])
    agent = b.host.start_agent()
    with b.counted() as first:
        inner[0].run([b.flow, "tcp", b.ny.address, TCP_PORT, 5 * MB, MB], uid=5001, cgroup=docker("a"))
    with b.counted() as second:
        inner[1].run([b.flow, "short", b.ny.address, TCP_PORT, 100, 300], uid=5002, cgroup=docker("b"))
    agent.stop()
    rows = rows_of(agent)
    assert_matches(rows, first, uid=5001, job="container:" + "a" * 12, local="172.17.0.2", site="ny")
    assert_matches(rows, second, uid=5002, job="container:" + "b" * 12, local="172.17.0.2", site="ny")
    assert total(rows, user="(unattributed)", site="ny") < 1000


def test_a_packet_across_a_veth_a_bridge_and_the_uplink_counts_once(b):
    b.host.ip("link add br0 type bridge", "address add 172.18.0.1/24 dev br0", "link set br0 up")
    masquerade(b.host)
    one, other = (add_container(b.host, f"c{n}", f"172.18.0.{n}", "172.18.0.1", "br0") for n in (2, 3))
    other.spawn([b.flow, "serve", TCP_PORT], uid=5002)
    other.wait_for_port(TCP_PORT)
    agent = b.host.start_agent()
    with b.counted() as truth:
        one.run([b.flow, "tcp", b.ny.address, TCP_PORT, 5 * MB, 5 * MB], uid=5001)
        one.run([b.flow, "tcp", other.address, TCP_PORT, MB, 0], uid=5001)
    agent.stop()
    rows = rows_of(agent)
    assert_matches(rows, truth, 0.001, site="ny")
    assert_matches(rows, truth, site="ny", uid=5001)
    assert total(rows, uid=5001, site="(on host)") > MB


def test_an_alias_and_a_bridged_uplink_count_once(b):
    b.host.ip("link add br0 type bridge", "link set eth0 master br0", "address flush dev eth0", "link set br0 up",
              "address add 10.5.1.10/32 dev br0", "address add 10.5.1.77/32 dev br0 label br0:1",
              "route replace 10.5.1.1 dev br0", "route replace default via 10.5.1.1 dev br0 src 10.5.1.77")
    b.net.router.ip("route add 10.5.1.77 dev chi-1")
    add_container(b.host, "c2", "10.5.1.78", "10.5.1.10", "br0")
    agent = b.host.start_agent()
    with b.counted() as truth:
        b.run_flow(5001, "tcp", b.ny.address, TCP_PORT, 5 * MB, 5 * MB)
    agent.stop()
    assert_matches(rows_of(agent), truth, 0.001, site="ny")
    assert_matches(rows_of(agent), truth, uid=5001, local="10.5.1.77")
    assert [row["interface"] for row in agent.query("interfaces")["rows"]] == ["eth0"]


def test_a_tunnel_counts_once_against_the_site_that_it_really_went_to(b):
    # The addresses inside are Oslo's, but the far end is in New York.
    for host, peer, number in ((b.host, b.ny, 201), (b.ny, b.host, 202)):
        host.ip(f"link add vx type vxlan id 7 dstport 4789 remote {peer.address} dev eth0",
                f"address add 10.5.3.{number}/29 dev vx", "link set vx up")
    b.host.run(["ping", "-c1", "10.5.3.202"])
    agent = b.host.start_agent()
    with b.counted() as truth:
        b.run_flow(5001, "tcp", "10.5.3.202", TCP_PORT, 10 * MB, 10 * MB)
    agent.stop()
    rows = rows_of(agent)
    assert_matches(rows, truth, 0.001, site="ny")
    assert_matches(rows, truth, uid=5001, site="ny", peer="10.5.3.202")
    assert total(rows, site="oslo") == 0


def test_a_vm_that_starts_after_the_agent_is_charged_through_its_tap(b):
    masquerade(b.host)
    agent = b.host.start_agent()
    guest = add_vm(b.host, "vnet0", "192.168.122.2", "192.168.122.1", 5001,
                   r"machine.slice/machine-qemu\x2d3\x2dacme\x2ddb.scope/libvirt/emulator")
    wait_for(lambda: guest.run(["ping", "-c1", b.oslo.address]) and total(rows_of(agent), uid=5001),
             "the agent to find the tap", every=0.5)
    with b.counted() as truth:
        guest.run([b.flow, "tcp", b.ny.address, TCP_PORT, 2 * MB, 2 * MB])
    agent.stop()
    rows = rows_of(agent)
    assert_matches(rows, truth, uid=5001, job="vm:acme-db", program="hypervisor.py", site="ny", opened="yes",
                   port=TCP_PORT)
    assert_matches(rows, truth, 0.001, site="ny")


MULTIPATH_SERVER = """
import socket, sys
listener = socket.socket(proto=socket.IPPROTO_MPTCP)
listener.bind(("", 7000))
listener.listen()
connection = listener.accept()[0]
connection.sendall(bytes(int(sys.argv[1])))
connection.recv(1)
"""

FETCH = """
import socket, sys
s = socket.socket(proto=int(sys.argv[3]))
s.connect((sys.argv[1], 7000))
s.makefile("rb").read(int(sys.argv[2]))
"""


# A host's kernel may have Multipath TCP switched off.
@pytest.mark.guest_only
@pytest.mark.parametrize("client", [socket.IPPROTO_TCP, socket.IPPROTO_MPTCP], ids=["plain", "multipath"])
def test_a_multipath_server_owns_its_bytes(b, client):
    agent = b.host.start_agent()
    server = b.host.spawn(["/usr/bin/python3", "-S", b.lab.write("serve.py", MULTIPATH_SERVER), 5 * MB], 5001,
                          slurm_job(5001))
    b.host.wait_for_port(7000)
    with b.counted() as truth:
        b.ny.run(["/usr/bin/python3", "-S", "-c", FETCH, b.host.address, 5 * MB, client])
        server.wait()
    agent.stop()
    owned = total(rows_of(agent), uid=5001, program="serve.py", job="slurm:5001")
    assert owned == pytest.approx(truth.sent_bytes, rel=0.001)


GROUP_MEMBERS = """
import socket, sys
members = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(3)]
for s in members:
    s.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    s.bind(("", 7000))
    s.setsockopt(socket.SOL_IP, socket.IP_ADD_MEMBERSHIP, socket.inet_aton("239.1.1.1") + bytes(4))
print(flush=True)
for s in members * 20:
    s.recv(1000)
"""


def test_a_multicast_datagram_counts_once_however_many_sockets_get_it(b):
    b.net.router.ip("route add 239.1.1.1 dev chi-1")
    agent = b.host.start_agent()
    members = b.host.spawn(["/usr/bin/python3", "-S", "-c", GROUP_MEMBERS], 5001, stdout=subprocess.PIPE)
    members.stdout.readline()
    b.net.router.run([b.flow, "udp", "239.1.1.1", 7000, 20, 972])
    assert members.wait(60) == 0
    agent.stop()
    rows = [row for row in rows_of(agent) if row["site"] != "(on host)"]
    assert total(rows, "received_bytes", protocol="udp") == 20 * 1000


def test_packets_that_gro_merged_count_as_they_were_on_the_wire(b):
    # With GRO on, a veth leaves the link's header out of its counters, so the sender's own card is the truth here.
    b.host.offloads("eth0", gro=True)
    b.ny.offloads("eth0", tso=False, gso=False)
    agent = b.host.start_agent()
    before = b.ny.sent()
    with b.counted():
        b.run_flow(5001, "tcp", b.ny.address, TCP_PORT, 0, 10 * MB)
    agent.stop()
    truth = b.ny.sent() - before
    assert total(rows_of(agent), "received_bytes", uid=5001) == pytest.approx(truth.ip_bytes, rel=0.001)
    assert total(rows_of(agent), "received_packets", uid=5001) == pytest.approx(truth.packets, rel=0.001, abs=2)


def wait_for_an_empty_queue(host):
    wait_for(lambda: "backlog 0b" in host.run(["tc", "-s", "qdisc", "show", "dev", "eth0", "root"]).stdout, "the queue")


def test_what_the_hosts_own_queue_drops_is_not_sent_and_has_its_owner(b):
    b.host.tc("qdisc add dev eth0 root tbf rate 8mbit burst 10kb limit 200kb")
    agent = b.host.start_agent()
    with b.counted() as flood:
        b.run_flow(5001, "udp", b.ny.address, UDP_PORT, 1500, 1372, "sendmmsg")
        wait_for_an_empty_queue(b.host)
    b.host.tc("qdisc change dev eth0 root tbf rate 8mbit burst 10kb limit 20kb")
    with b.counted() as overflowing:
        b.run_flow(5002, "udp", b.ny.address, UDP_PORT, 10_000, 1372, "sendmmsg")
        wait_for_an_empty_queue(b.host)
    agent.stop()
    rows = rows_of(agent)
    for uid, truth in ((5001, flood), (5002, overflowing)):
        assert total(rows, uid=uid) == pytest.approx(truth.sent_bytes, rel=0.005, abs=1400)
    assert overflowing.sent_bytes < 7_000_000
    assert total(rows, "dropped_bytes", uid=5002) == pytest.approx(14_000_000 - overflowing.sent_bytes, abs=1400)


# TCP's packets are dropped in whichever task an ACK interrupts, and some hosts call no probe in some tasks.
@pytest.mark.guest_only
def test_what_the_queue_drops_of_a_stream_is_not_sent_either(b):
    # So slow and so short that even an emulated sender on a busy machine overflows it.
    b.host.tc("qdisc add dev eth0 root tbf rate 1mbit burst 3kb limit 4kb")
    agent = b.host.start_agent()
    with b.counted() as truth:
        b.run_flow(5003, "tcp", b.ny.address, TCP_PORT, 500_000, 0)
    agent.stop()
    rows = rows_of(agent)
    assert total(rows, uid=5003) == pytest.approx(truth.sent_bytes, rel=0.005)
    assert total(rows, "dropped_bytes", uid=5003) > 0


def test_drops_of_a_routed_container_are_reported_for_the_interface(b):
    masquerade(b.host)
    container = add_container(b.host, "c", "172.17.0.2", "172.17.0.1")
    container.run(["ping", "-c1", b.ny.address])
    b.host.tc("qdisc add dev eth0 root tbf rate 8mbit burst 10kb limit 20kb")
    agent = b.host.start_agent()
    with b.counted() as truth:
        container.run([b.flow, "udp", b.ny.address, UDP_PORT, 10_000, 1372], uid=5001)
        wait_for_an_empty_queue(b.host)
    agent.stop()
    (uplink,) = agent.query("interfaces")["rows"]
    assert truth.sent_bytes < 7_000_000
    assert uplink["dropped_bytes"] == pytest.approx(14_000_000 - truth.sent_bytes, rel=0.02)
    answer = agent.query("who")
    assert total(answer["rows"], "dropped_bytes") == uplink["dropped_bytes"]


@pytest.mark.parametrize("way", ["ports", "peers"])
def test_a_spray_keeps_totals_exact_and_other_users_their_rows(b, way):
    count, rows = (3000, 512) if EMULATED else (50_000, 32768)
    sites = SITES_TOML + f'far = ["10.64.0.0/10"]\n[capture]\nmax_rows = {rows}\n'
    b.net.router.ip("route add blackhole 10.64.0.0/10")
    b.ny.sysctl({"net.ipv4.icmp_ratelimit": 100_000})
    agent = b.host.start_agent(config=b.lab.write("spray.toml", sites))
    sprayer = b.host.spawn([b.flow, "udp", b.ny.address if way == "ports" else "10.64.0.1", 10_000, count, 72, way],
                           uid=5001)
    for uid in range(5002, 5007):
        b.run_flow(uid, "udp", b.oslo.address, UDP_PORT, 1, 22)
    assert sprayer.wait() == 0
    agent.stop()
    rows = rows_of(agent)
    assert total(rows, uid=5001, program="flow", site="ny" if way == "ports" else "far", opened="yes") == count * 100
    assert total(rows, user="(unattributed)", site="far") == 0
    for uid in range(5002, 5007):
        assert total(rows, uid=uid, port=UDP_PORT, peer=b.oslo.address) == 50


def test_with_too_many_owners_the_rest_is_one_named_row(b):
    agent = b.host.start_agent(config=b.lab.write("small.toml", SITES_TOML + "[capture]\nmax_rows = 64\n"))
    b.host.run(["/usr/bin/python3", "-S", "-c", f"""
import os, socket
s = socket.socket(type=socket.SOCK_DGRAM)
for uid in range(20000, 21000):
    os.seteuid(uid)
    s.sendto(bytes(72), ("{b.ny.address}", {UDP_PORT}))
    os.seteuid(0)
"""])
    agent.stop()
    rows = rows_of(agent)
    assert total(rows, site="ny", opened="yes") == 1000 * 100
    assert total(rows, user="(overflow)", uid=None) > 0
    assert any("table was full" in note for note in agent.query("who")["notes"])


@pytest.mark.guest_only
def test_slurm_on_cgroup_v1_names_each_job_that_a_process_moves_through(b):
    b.host.run(["sh", "-ec", "mkdir /tmp/v1; mount -t cgroup -o freezer none /tmp/v1"])
    jobs = range(77, 137)
    steps = [f"/tmp/v1/slurm_node1/uid_5001/job_{job}/step_0" for job in jobs]
    for step in steps:
        os.makedirs(step)
    agent = b.host.start_agent()
    # The pauses let the kernel free what described an earlier place, and use its address again.
    b.host.run(["/usr/bin/python3", "-S", "-c", f"""
import socket, time
s = socket.socket(type=socket.SOCK_DGRAM)
for step in {steps}:
    with open(step + "/cgroup.procs", "w") as procs:
        procs.write("0")
    s.sendto(bytes(72), ("{b.ny.address}", {UDP_PORT}))
    time.sleep(0.2)
"""])
    agent.stop()
    rows = rows_of(agent)
    assert [total(rows, job=f"slurm:{job}", protocol="udp") for job in jobs] == [100] * len(jobs)


@pytest.mark.guest_only
def test_the_whole_host_is_watched_without_a_cgroup(b):
    agent = b.host._start("agent", [], None, b.host.data)
    # Outside the host's own cgroup, so only an agent on the root cgroup sees it.
    stranger = b.lab.namespace("stranger")
    stranger.netns = b.host.netns
    with b.counted() as truth:
        stranger.run([b.flow, "tcp", b.ny.address, TCP_PORT, 5 * MB, 5 * MB], uid=5001, cgroup=slurm_job(9))
        stranger.run([b.flow, "short", b.ny.address, TCP_PORT, 100, 300], uid=5001, cgroup=slurm_job(9))
    agent.stop()
    assert_matches(rows_of(agent), truth, 0.001, site="ny")
    assert_matches(rows_of(agent), truth, uid=5001, program="flow", job="slurm:9")
