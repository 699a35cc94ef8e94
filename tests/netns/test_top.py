"""`inquest top` as a person uses it, in tmux, and as a script does."""

import re
import shlex
import subprocess
import tempfile

import pytest

from demo.binary import inquest_binary
from demo.netns.hosts import slurm_job
from demo.wait import wait_for
from lab.netns.flow import flow_program
from tests.netns.traffic_bench import UDP_PORT, bench

# 1,000 IP bytes at a time.
STEADY = """
import socket, sys, time
s = socket.socket(type=socket.SOCK_DGRAM)
for _ in range(6000):
    for _ in range(int(sys.argv[2])):
        s.sendto(bytes(972), (sys.argv[1], 5002))
    time.sleep(0.05)
"""


@pytest.fixture(scope="module")
def b():
    with bench({"alice": 5001, "bob": 5002}) as ready:
        for uid, script, peer, burst in ((5001, "train.py", ready.ny, 10), (5002, "copy.py", ready.oslo, 1)):
            ready.host.spawn(["/usr/bin/python3", ready.lab.write(script, STEADY), peer.address, burst],
                             uid, slurm_job(uid))
        yield ready


class Screen:
    def __init__(self, b, *extra):
        # A server still takes connections for a moment after kill-server, so each has a socket of its own.
        self.tmux = ["tmux", "-u", "-f", "/dev/null", "-S", f"{tempfile.mkdtemp(dir=b.lab.directory)}/tmux"]
        top = b.host.command([inquest_binary(), "top", "--cgroup", b.host.cgroup, *extra])
        self.call("new-session", "-d", "-x", "110", "-y", "24", f"{shlex.join(top)}; echo ended with $?; sleep 60")

    def call(self, *arguments):
        return subprocess.run([*self.tmux, *arguments], capture_output=True, text=True, check=True).stdout

    def shows(self, pattern, *keys, without="\0"):
        for key in keys:
            self.call("send-keys", key)
        last = []

        def matching():
            last[:] = [self.call("capture-pane", "-p")]
            return re.search(pattern, last[0], re.DOTALL) and without not in last[0] and last[0]

        try:
            return wait_for(matching, pattern, timeout=30, every=0.1)
        except Exception:
            print(*last)
            raise


@pytest.fixture
def screen(b):
    started = Screen(b, "--config", b.lab.config)
    yield started
    started.call("kill-server")


def test_a_person_drills_from_a_user_to_programs_and_peers_and_back(screen):
    screen.shows(r"alice +train\.py +slurm:5001 +[\d.]+ Mbit/s.*bob +copy\.py.*"
                 r"(100\.0|99\.\d)% of the interfaces' .* has an owner")
    screen.shows(r"by user .*alice.*bob", "g", without="train.py")
    screen.shows(r"user=bob.*copy\.py +slurm:5002", "Down", "Enter", without="alice")
    screen.shows(r"oslo +10\.5\.3\.10 +udp +5002", "Enter")
    screen.shows(r"by user .*alice.*bob", "BSpace", "BSpace")
    screen.shows("ended with 0", "q")


def test_a_person_sorts_filters_regroups_pauses_and_asks_for_help(b, screen):
    screen.shows("alice.*bob")
    screen.shows("sorted by sending, reversed.*bob.*alice", "s", "r")
    screen.shows("filter: COPY.*bob", "/", "COPY", "Enter", without="alice")
    screen.shows("site=ny.*alice", "Escape", "/", "site=ny", "Enter", without="bob")
    screen.shows("there is no field 'usr'", "p", "b", "usr", "Enter")
    screen.shows(r"by peer.*10\.5\.2\.10", "b", "peer", "Enter")
    paused = screen.shows("PAUSED")
    b.run_flow(5003, "keys", b.ny.address, UDP_PORT, 1, 2)
    assert screen.shows("PAUSED") == paused
    screen.shows("go back.*Press any key", "?")
    screen.shows("storage on.*Storage requests", "x", "p", "Tab", without="PAUSED")
    screen.shows("ended with 0", "C-c")


def test_a_name_with_escapes_cannot_drive_the_terminal(b, screen):
    screen.shows("alice")
    b.run_flow(5004, "udp", b.ny.address, UDP_PORT, 1, 9, program=flow_program(b.lab, "\x1b[2Jsnö"))
    screen.shows(r"alice.*5004 +\\x1b\[2Jsnö")


def test_without_a_terminal_or_a_configuration_it_prints_plain_tables(b):
    output = b.host.run([inquest_binary(), "top", "--cgroup", b.host.cgroup, "--count", 3]).stdout
    assert output.count("has an owner") + output.count("nothing yet") == 3 and "\x1b" not in output
    assert re.search(r"^USER +PROGRAM +JOB +SENDING +RECEIVING +SENT +RECEIVED\nalice +train\.py", output, re.MULTILINE)
