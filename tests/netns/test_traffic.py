"""Every way of moving bytes, each by a user of its own under one agent, against the router's counters."""

import json
import shutil
import subprocess
from collections import Counter
from types import SimpleNamespace

import pytest

from demo.netns.hosts import slurm_job
from lab.netns.flow import flow_program
from tests.netns.traffic_bench import EMULATED, MB, TCP_PORT, UDP_PORT, assert_matches, bench, rows_of, total

PYTHON = ["/usr/bin/python3", "-S"]
SHORT_CONNECTIONS = 200 if EMULATED else 2000
LONG_NAME = "a-binary-with-thirty-letters-x"
HOSTILE_NAME = '=cmd|"<b>",\x1b[31m\n\udcff'


def tcp(way):
    return lambda b, uid: b.run_flow(uid, "tcp", b.ny.address, TCP_PORT, 20 * MB, 0, way)


def udp(count, size, way="sendto", six=False):
    return lambda b, uid: b.run_flow(uid, "udp", b.ny.address6 if six else b.ny.address, UDP_PORT, count, size, way)


def receive_fragments(b, uid):
    for port, address in ((6001, b.host.address), (6002, b.host.address6)):
        b.host.spawn([b.flow, "drain", port], uid=uid, cgroup=slurm_job(uid))
        b.host.wait_for_port(port, "udp")
        b.ny.run([b.flow, "udp", address, port, 100, 9000])


def crowd(b, uid):
    b.run_flow(uid, "crowd", b.ny.address, TCP_PORT, 200 if EMULATED else 10_000, 1000)
    directory = b.host.cgroup / slurm_job(uid)
    while directory.name != "slurmstepd.scope":
        directory.rmdir()
        directory = directory.parent


FLOWS = {
    "bulk upload": tcp("write"),
    "bulk download": lambda b, uid: b.run_flow(uid, "tcp", b.ny.address, TCP_PORT, 0, 20 * MB),
    "IPv6": lambda b, uid: b.run_flow(uid, "tcp", b.ny.address6, TCP_PORT, 10 * MB, 10 * MB),
    "sendfile": tcp("sendfile"),
    "splice": tcp("splice"),
    "io_uring": tcp("uring"),
    "short connections": lambda b, uid: b.run_flow(uid, "short", b.ny.address, TCP_PORT, SHORT_CONNECTIONS, 300),
    "a crowd of processes whose cgroup is gone": crowd,
    "UDP": udp(3000, 64),
    "UDP over IPv6": udp(1000, 1200, six=True),
    "sendmmsg": udp(2000, 1000, "sendmmsg"),
    "UDP GSO": udp(2000, 1200, "gso"),
    "fragments": udp(100, 9000),
    "IPv6 fragments": udp(100, 9000, six=True),
    "received fragments": receive_fragments,
}

TWO_SITES = """
import socket, sys
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
for i in range(900):
    s.sendto(bytes(500), (sys.argv[1 + (i % 3 == 0)], 5002))
"""

# Sends from one child and receives in another, each with one long call.
FORKING_SERVER = """
import os, socket, sys
listener = socket.create_server(("", 7000))
for uid in map(int, sys.argv[1:]):
    connection = listener.accept()[0]
    if os.fork() == 0:
        os.setuid(uid)
        up, down = (int.from_bytes(connection.recv(8, socket.MSG_WAITALL), "little") for _ in range(2))
        while up:
            up -= len(connection.recv(min(up, 1 << 20)))
        connection.sendall(bytes(down + 1))
        connection.recv(1)
        os._exit(0)
    connection.close()
    os.wait()
"""

OLD_CONNECTION = """
import socket, struct, sys
s = socket.create_connection((sys.argv[1], 5001))
size = int(sys.argv[2])
s.sendall(struct.pack("qq", size, size))
print(flush=True)
sys.stdin.readline()
s.sendall(bytes(size))
s.makefile("rb").read(size + 1)
"""

# Root connects; a user's program sends. A slow pace makes the first segment smaller than a page.
HANDED_OVER = """
import os, socket, struct, sys
peer, uid, flow, size, way = sys.argv[1:]
SO_MAX_PACING_RATE = 47
s = socket.create_connection((peer, 5001))
s.setsockopt(socket.SOL_SOCKET, SO_MAX_PACING_RATE, 2_000_000)
s.sendall(struct.pack("qq", int(size), 0))
os.setuid(int(uid))
os.execv(flow, [flow, "handed", str(os.dup2(s.fileno(), 9)), size, way])
"""
HANDED_WAYS = {6351: "write", 6352: "sendfile", 6353: "splice", 6354: "uring"}

GREETER = """
import socket
listener = socket.create_server(("", 7001))
while True:
    with listener.accept()[0] as connection:
        connection.send(b".")
        while connection.recv(1 << 20):
            pass
"""

# Users take turns on one connection. Pacing keeps a backlog, and sends every segment from a timer.
TAKING_TURNS = f"""
import ctypes, fcntl, json, os, socket, sys, termios, time
SO_SNDBUFFORCE, SO_MAX_PACING_RATE = 32, 47
s = socket.socket()
s.setsockopt(socket.SOL_SOCKET, SO_SNDBUFFORCE, {8 * MB})
s.setsockopt(socket.SOL_SOCKET, SO_MAX_PACING_RATE, {4 * MB})
s.connect((sys.argv[1], 7001))
for uid, action, size in json.loads(sys.argv[2]):
    os.seteuid(uid)
    if action == "read":
        s.recv(1)
    elif action == "fail":
        assert ctypes.CDLL(None).write(s.fileno(), None, size) < 0
    else:
        s.sendall(bytes(size), socket.MSG_MORE if action == "hold" else 0)
    os.seteuid(0)
while fcntl.ioctl(s, termios.TIOCOUTQ, bytes(4)) != bytes(4):
    time.sleep(0.01)
s.shutdown(socket.SHUT_WR)
while s.recv(100):
    pass
"""
TURNS = {
    "two writers": [(6311, "write", MB), (6312, "write", 3 * MB)],
    "a word in between": [(6313, "write", MB), (6314, "write", 100), (6313, "write", MB)],
    "a held word first": [(6315, "hold", 100), (6316, "write", MB)],
    "a reader": [(6317, "write", MB), (6318, "read", 0)],
    "six writers": [(6331, "write", MB), *((uid, "write", 100) for uid in (6332, 6333, 6334)),
                    (6335, "write", MB // 2), (6336, "write", MB // 2)],
}
HELD_AFTER_A_FAILURE = [(6341, "fail", 10), (6342, "hold", 1000)]

# One user asks, and another reads the answers.
SHARED_UDP = """
import os, socket, sys
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
s.bind(("127.0.0.1", 0))
has_read, tell = os.pipe()
if os.fork() == 0:
    os.setuid(6322)
    for _ in range(20):
        s.recv(2000)
        os.write(tell, b".")
    os._exit(0)
os.setuid(6321)
for _ in range(20):
    s.sendto(bytes(972), s.getsockname())
    os.read(has_read, 1)
"""

INHERITED_UDP = """
import os, socket, sys
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
s.bind(("", 6003))
os.setuid(int(sys.argv[1]))
s.sendto(b"", (sys.argv[2], 5002))
os.execv(sys.argv[3], [sys.argv[3], "-c", "echo; exec cat >/dev/null <&9"]) if os.dup2(s.fileno(), 9) else 0
"""

# The second child gets the first one's pid, in a pid namespace where that can be arranged.
SAME_PID = """
import os, socket, sys
for uid in sys.argv[2:]:
    with open("/proc/sys/kernel/ns_last_pid", "w") as last:
        last.write("99")
    if os.fork() == 0:
        os.setuid(int(uid))
        s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        for _ in range(int(uid) % 100):
            s.sendto(bytes(972), (sys.argv[1], 5002))
        os._exit(os.getpid())
    assert os.waitstatus_to_exitcode(os.wait()[1]) == 100
"""


def name_programs(b):
    datagram = ["udp", b.ny.address, UDP_PORT, 1, 100]
    for uid, name in ((6101, LONG_NAME), (6102, HOSTILE_NAME)):
        b.run_flow(uid, *datagram, program=flow_program(b.lab, name))
    b.host.run([*PYTHON, b.lab.write("opt/x/blast.py", TWO_SITES), b.ny.address, b.oslo.address, "--key=hunter2"], 6103)
    server = b.host.spawn([*PYTHON, "-m", "http.server", 8000], uid=6104, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL)
    b.host.wait_for_port(8000)
    b.ny.run(["curl", "-s", f"http://{b.host.address}:8000/opt/x/blast.py"])
    server.kill()
    # The probe reads the environment in pieces, and a variable may end anywhere in one.
    padding = [f"PADDING{length}=" + "x" * length for length in range(100, 170)]
    b.host.run(["env", *padding, "SLURM_JOB_ID=4711", "SLURM_ARRAY_JOB_ID=4710", b.flow, *datagram], uid=6105,
               cgroup="system.slice/slurmstepd.scope/s5K1KKYAYG5D00/step_0/user/task_0")
    for uid, job, array in (6106, 4710, 4710), (6107, 4712, 4710), (6108, 4713, 4714):
        b.host.run(["env", f"SLURM_ARRAY_TASK_ID={job}", f"SLURM_ARRAY_JOB_ID={array}", b.flow, *datagram], uid=uid,
                   cgroup=slurm_job(job))


@pytest.fixture(scope="module")
def run():
    with bench({"alice": 5000}) as b:
        old = b.host.spawn([*PYTHON, b.lab.write("old.py", OLD_CONNECTION), b.ny.address, 10 * MB], uid=6201,
                           cgroup=slurm_job(6201), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        old.stdout.readline()
        agent = b.host.start_agent()
        truths = {}

        def record(name, action):
            with b.counted() as truths[name]:
                action()

        with b.counted() as truths["all"]:
            for uid, (name, move) in enumerate(FLOWS.items(), 5000):
                record(name, lambda: move(b, uid))
            record("old", lambda: old.communicate("\n"))

            server = b.host.spawn([*PYTHON, b.lab.write("server.py", FORKING_SERVER), 6301, 6302],
                                  cgroup="sshd.service")
            b.host.wait_for_port(7000)
            record("first child", lambda: b.ny.run([b.flow, "tcp", b.host.address, 7000, 0, 20 * MB]))
            record("second child", lambda: b.ny.run([b.flow, "tcp", b.host.address, 7000, 40 * MB, 0]))
            server.wait()

            for uid, way in HANDED_WAYS.items():
                record(uid, lambda: b.host.run([*PYTHON, "-c", HANDED_OVER, b.ny.address, uid, b.flow, 4 * MB, way]))

            b.ny.spawn([*PYTHON, "-c", GREETER])
            b.ny.wait_for_port(7001)
            for name, turns in {**TURNS, "held": HELD_AFTER_A_FAILURE}.items():
                record(name, lambda: b.host.run([*PYTHON, "-c", TAKING_TURNS, b.ny.address, json.dumps(turns)]))
            b.host.run([*PYTHON, "-c", SHARED_UDP])

            reader = b.host.spawn([*PYTHON, "-c", INHERITED_UDP, 6303, b.ny.address, shutil.which("sh")],
                                  stdout=subprocess.PIPE)
            reader.stdout.readline()
            b.ny.run([*PYTHON, "-c", "import socket, sys, time; s = socket.socket(type=socket.SOCK_DGRAM)\n"
                      "for _ in range(200): s.sendto(bytes(972), (sys.argv[1], 6003)); time.sleep(0.005)",
                      b.host.address])

            b.host.run(["unshare", "--pid", "--fork", *PYTHON, "-c", SAME_PID, b.ny.address, 6410, 6420])
            record("ping", lambda: b.host.run(["ping", "-fqc300", "-s1000", b.ny.address], cgroup=slurm_job(1)))
            record("pinged", lambda: b.oslo.run(["ping", "-fqc300", "-s1000", b.host.address]))
            b.host.spawn([b.flow, "serve", TCP_PORT], uid=6501)
            b.host.wait_for_port(TCP_PORT)
            for address in ("127.0.0.1", "::1", b.host.address):
                b.run_flow(6502, "tcp", address, TCP_PORT, MB, 0)
            b.run_flow(6502, "udp", "10.5.1.1", 9, 10, 972)
            name_programs(b)
        agent.stop()
        yield SimpleNamespace(rows=rows_of(agent), truths=truths, agent=agent, bench=b)


@pytest.mark.parametrize("uid, name", list(enumerate(FLOWS, 5000)), ids=list(FLOWS))
def test_bytes_and_packets_are_at_their_user_program_and_job(run, uid, name):
    within = 0.001 if run.truths[name].sent_bytes + run.truths[name].received_bytes > 10 * MB else 0.005
    assert_matches(run.rows, run.truths[name], within, uid=uid, program="flow", job=f"slurm:{uid}", site="ny")


def test_the_total_is_the_routers(run):
    remote = [row for row in run.rows if row["site"] in ("ny", "oslo", "chi")]
    assert_matches(remote, run.truths["all"], 0.001)


def test_rows_add_up_to_the_interfaces_totals(run):
    (uplink,) = run.agent.query("interfaces", "--since", "2h")["rows"]
    crossing = [row for row in run.rows if row["site"] != "(loopback)"]
    assert uplink["interface"] == "eth0"
    for measure in ("sent_bytes", "received_bytes"):
        assert total(crossing, measure) == pytest.approx(uplink[measure], rel=0.0001)


def test_a_row_names_its_user_ends_port_and_opener(run):
    (row,) = [row for row in run.rows if row["uid"] == 5000]
    assert (row["user"], row["local"], row["peer"]) == ("alice", "10.5.1.10", "10.5.2.10")
    assert (row["protocol"], row["port"], row["opened"]) == ("tcp", TCP_PORT, "yes")
    served = [row for row in run.rows if row["uid"] == 6301]
    assert {(row["user"], row["port"], row["opened"]) for row in served} == {("6301", 7000, "no")}


def test_a_connection_older_than_the_agent_has_its_real_owner(run):
    assert_matches(run.rows, run.truths["old"], uid=6201, program="old.py", job="slurm:6201", opened="yes",
                   port=TCP_PORT)


def test_a_root_server_that_forks_and_becomes_two_users_is_not_charged(run):
    assert total(run.rows, uid=6301, program="server.py") >= 0.999 * run.truths["first child"].sent_bytes
    assert total(run.rows, "received_bytes", uid=6302) >= 0.99 * run.truths["second child"].received_bytes


@pytest.mark.parametrize("uid", HANDED_WAYS, ids=HANDED_WAYS.values())
def test_an_inherited_connection_goes_to_the_program_that_sends_on_it(run, uid):
    assert total(run.rows, uid=uid, program="flow") == pytest.approx(run.truths[uid].sent_bytes, rel=0.001)


@pytest.mark.parametrize("name", TURNS)
def test_a_connection_that_changes_hands_with_a_backlog_gives_each_user_what_it_wrote(run, name):
    written = Counter()
    for uid, _, size in TURNS[name]:
        written[uid] += size
    shares = {uid: run.truths[name].sent_bytes * size / written.total() for uid, size in written.items()}
    # One segment of up to 64 kB holds bytes of several.
    assert {uid: total(run.rows, uid=uid) for uid in written} == pytest.approx(shares, abs=70_000)


def test_a_write_that_waits_in_an_empty_socket_is_its_writers_and_one_that_failed_takes_nothing(run):
    assert total(run.rows, uid=6341) == 0
    assert 1000 < total(run.rows, uid=6342) <= run.truths["held"].sent_bytes


def test_a_shared_udp_socket_sends_for_its_sender_and_receives_for_its_reader(run):
    assert [total(run.rows, uid=uid) for uid in (6321, 6322)] == [20 * 1000, 0]
    # The first datagram comes before anybody has read.
    assert [total(run.rows, "received_bytes", uid=uid) for uid in (6321, 6322)] == [1000, 19 * 1000]


def test_an_inherited_udp_socket_goes_to_the_program_that_reads_it(run):
    assert total(run.rows, "received_bytes", uid=6303) == 200 * 1000
    assert total(run.rows, "received_bytes", uid=6303, program="cat") > 100 * 1000


def test_a_pid_used_again_by_another_user_mixes_nothing(run):
    assert (total(run.rows, uid=6410), total(run.rows, uid=6420)) == (10 * 1000, 20 * 1000)


def test_one_unconnected_socket_gives_each_site_its_share(run):
    assert total(run.rows, program="blast.py", site="ny") == 600 * 528
    assert total(run.rows, program="blast.py", site="oslo") == 300 * 528


def test_a_raw_socket_has_its_owner(run):
    assert_matches(run.rows, run.truths["ping"], program="ping", job="slurm:1", protocol="icmp")


def test_being_pinged_is_unattributed_and_names_the_peer(run):
    assert_matches(run.rows, run.truths["pinged"], user="(unattributed)", uid=None, peer="10.5.3.10", site="oslo")


def test_loopback_same_site_and_other_sites_are_told_apart(run):
    assert {row["site"] for row in run.rows if row["uid"] == 6501} == {"(loopback)"}
    assert total(run.rows, uid=6502, site="(loopback)") > 3 * MB
    assert total(run.rows, uid=6502, site="chi") == 10 * 1000


def test_programs_have_their_whole_names_and_interpreters_their_scripts(run):
    names = {row["uid"]: row["program"] for row in run.rows}
    assert [names[uid] for uid in (6101, 6103, 6104)] == [LONG_NAME, "blast.py", "http.server"]


def test_a_sluid_becomes_the_jobs_number(run):
    assert [row["job"] for row in run.rows if row["uid"] == 6105] == ["slurm:4711"]


def test_an_arrays_number_finds_all_its_tasks(run):
    rows = run.agent.query("who", "--since", "2h", "--where", "job=4710", "--by", "job")["rows"]
    assert sorted(row["job"] for row in rows) == ["slurm:4710", "slurm:4711", "slurm:4712"]


def test_arguments_are_not_stored(run):
    everything = run.agent.ask("who", "--since", "2h", "--limit", 0, "--by", "user,program,job,cgroup")
    assert "blast.py" in everything and "hunter2" not in everything


def test_a_hostile_name_stays_text_in_every_format(run):
    escaped = r'=cmd|"<b>",\x1b[31m\x0a\xff'
    question = ["who", "--since", "2h", "--by", "program", "--where", "uid=6102"]
    assert run.agent.query(*question)["rows"][0]["program"] == escaped
    assert escaped in run.agent.ask(*question)
    assert run.agent.ask(*question, "--csv").splitlines()[1].startswith('"\'=cmd|""<b>"",\\x1b')


def test_a_limit_sums_the_rest_as_one_row(run):
    rows = run.agent.query("who", "--since", "2h", "--by", "user,port", "--limit", 3)["rows"]
    assert len(rows) == 4 and (rows[3]["user"], rows[3]["port"]) == ("(other)", None)
    assert total(rows) == total(run.rows)
