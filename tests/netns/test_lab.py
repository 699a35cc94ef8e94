"""The namespace rig itself: other tests take their truth from it."""

import subprocess
import sys
from pathlib import Path

import pytest

from demo.netns.hosts import slurm_job
from demo.netns.topology import ThreeSites
from demo.wait import wait_for
from lab.netns.hosts import Lab
from lab.netns.one_router import OneRouter

SINK = "import socket; c = socket.create_server(('', 9), family=socket.AF_INET6, dualstack_ipv6=True).accept()[0]\n" \
       "while c.recv(1 << 20): pass"
SEND = "import socket, sys; socket.create_connection((sys.argv[1], 9)).sendall(bytes(5_000_000))"


@pytest.mark.parametrize("topology", [OneRouter, ThreeSites])
def test_routers_count_wire_size_packets_while_hosts_send_large_ones(topology):
    with Lab() as lab:
        net = topology(lab, ["chi-1", "chi-2", "oslo-1"])
        for sender, address in (("oslo-1", net["chi-1"].address), ("oslo-1", net["chi-1"].address6),
                                ("chi-2", net["chi-1"].address)):
            sink = net["chi-1"].spawn([sys.executable, "-c", SINK])
            net["chi-1"].wait_for_port(9)
            before, sent_before = net.delivered_to("chi-1"), net[sender].sent()
            net[sender].run([sys.executable, "-c", SEND, address])
            sink.wait(60)
            delivered = net.delivered_to("chi-1") - before
            assert 5_000_000 * 1500 / 1448 <= delivered.ip_bytes <= delivered.packets * 1500
            assert (net[sender].sent() - sent_before).packets < delivered.packets


def test_a_process_runs_as_its_named_user_in_its_cgroup():
    with Lab(users={"alice": 5001}) as lab:
        output = lab.namespace("a").run(["sh", "-c", "id -un; cat /proc/self/cgroup"], 5001, slurm_job(7)).stdout
    assert output.startswith("alice\n")
    assert f"/a/{slurm_job(7)}\n" in output
    assert not lab.directory.exists() and not lab.cgroup.exists()


def test_a_killed_lab_leaves_nothing_behind():
    script = "from demo.netns.hosts import Lab\nwith Lab() as lab:\n" \
             "    host = lab.namespace('a')\n" \
             "    host.run(['sh', '-c', f'echo {lab.directory} {lab.cgroup}; exec sleep 600'], stdout=None)"
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parents[2], stdout=subprocess.PIPE,
                          text=True) as owner:
        made = [Path(each) for each in owner.stdout.readline().split()]
        assert len(made) == 2 and all(path.exists() for path in made)
        owner.kill()
        wait_for(lambda: not any(path.exists() for path in made), "the clean-up")
