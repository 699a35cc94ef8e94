"""A flood is counted without a look at its socket. Whatever changes in the middle of one must still show at once."""

from types import SimpleNamespace

import pytest

from demo.netns.hosts import slurm_job
from tests.netns.traffic_bench import UDP_PORT, assert_matches, bench, rows_of, total

RUN, ROUNDS, DATAGRAM = 20, 25, 100
HALF = RUN * ROUNDS * DATAGRAM

START = f"""
import os, socket, sys
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
def send(to=(sys.argv[1], {UDP_PORT}), size={DATAGRAM - 28}):
    for _ in range({RUN}):
        s.sendto(bytes(size), to)
for _ in range({ROUNDS}):
"""

# The uid that runs each, or root, and one round of it.
CHANGES = {
    "user": (0, "os.seteuid(7001); send(); os.seteuid(0); os.seteuid(7002); send(); os.seteuid(0)"),
    "child": (0, """
    os.seteuid(7003); send(); os.seteuid(0)
    if os.fork() == 0:
        os.setuid(7004); send(); os._exit(0)
    os.wait()"""),
    "job": (0, """
    for procs in sys.argv[2:]:
        with open(procs, "w") as file:
            file.write("0")
        send()"""),
    "class": (7005, """
    for tos in (0, 0x20):
        s.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, tos); send()"""),
    "port": (7006, f"send(); send(to=(sys.argv[1], {UDP_PORT + 8}))"),
    "size": (7007, "send(); send(size=1400); send(size=1473)"),
}


@pytest.fixture(scope="module")
def run():
    with bench() as b:
        jobs = [b.host.cgroup / slurm_job(number) for number in (1, 2)]
        for job in jobs:
            job.mkdir(parents=True)
        agent, truths = b.host.start_agent(), {}
        for name, (uid, round_of) in CHANGES.items():
            with b.counted() as truths[name]:
                b.host.run(["/usr/bin/python3", "-S", "-c", f"{START}    {round_of}", b.ny.address,
                            *(job / "cgroup.procs" for job in jobs)], uid=uid)
        agent.stop()
        yield SimpleNamespace(rows=[row for row in rows_of(agent) if row["protocol"] == "udp"], truths=truths,
                              agent=agent)


def test_each_user_of_one_socket_has_their_own_bytes(run):
    assert [total(run.rows, uid=uid) for uid in range(7001, 7005)] == [HALF] * 4


def test_a_process_that_moves_leaves_its_bytes_in_each_job(run):
    assert [total(run.rows, job=f"slurm:{number}") for number in (1, 2)] == [HALF] * 2


def test_each_class_has_its_bytes(run):
    rows = run.agent.query("who", "--since", "2h", "--where", "uid=7005", "--where", "protocol=udp", "--by", "dscp")
    assert {row["dscp"]: row["sent_bytes"] for row in rows["rows"]} == {"cs0": HALF, "cs1": HALF}


def test_ports_that_share_a_slot_have_their_own_rows(run):
    assert [total(run.rows, uid=7006, port=port) for port in (UDP_PORT, UDP_PORT + 8)] == [HALF] * 2


def test_a_datagram_that_outgrows_the_link_counts_as_its_fragments(run):
    assert_matches(run.rows, run.truths["size"], 0.001, uid=7007)


@pytest.mark.parametrize("size", [172, 972])
def test_what_the_queue_drops_is_taken_off_its_own_class(size):
    script = f"""
import socket, sys
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
for _ in range(100):
    s.sendmsg([bytes(20)], [(socket.IPPROTO_IP, socket.IP_TOS, b"\\xb8")], 0, (sys.argv[1], {UDP_PORT + 1}))
    for _ in range(60):
        s.sendto(bytes({size}), (sys.argv[1], {UDP_PORT}))
"""
    with bench() as b:
        b.host.tc("qdisc add dev eth0 root tbf rate 1mbit burst 8kb limit 16kb")
        agent = b.host.start_agent()
        b.host.run(["/usr/bin/python3", "-S", "-c", script, b.ny.address], uid=7008)
        agent.stop()
        rows = agent.query("who", "--since", "2h", "--where", "uid=7008", "--by", "dscp")["rows"]
    assert total(rows, "dropped_bytes") > 100_000
    assert {row["dscp"]: row["sent_bytes"] + row["dropped_bytes"] for row in rows} == {
        "cs0": pytest.approx(6000 * (size + 28), rel=0.01), "ef": pytest.approx(100 * 48, rel=0.05)}
