"""The round trip of a path against netem's delay, which only the guest has."""

import time

import pytest

from demo.netns.sites import SITES_TOML
from lab.netns.flow import flow_program
from lab.netns.hosts import Lab
from lab.netns.one_router import OneRouter

pytestmark = pytest.mark.guest_only

DELAYS_MS = [1, 10, 100]
BULK, REQUESTS = 5001, 5002

# It answers each request 25 ms late, and its acknowledgement rides on the answer.
SLOW_SERVER = """
import socket, time
with socket.create_server(("", 5002)) as listener:
    while True:
        with listener.accept()[0] as client:
            while client.recv(64):
                time.sleep(0.025)
                client.send(bytes(64))
"""


def test_rtt_is_the_paths_whatever_the_server_does():
    with Lab() as lab:
        net = OneRouter(lab, ["ny-1", "chi-1"])
        ny, chi, flow = net["ny-1"], net["chi-1"], flow_program(lab)
        chi.spawn([flow, "serve", BULK])
        chi.spawn(["/usr/bin/python3", "-IS", "-c", SLOW_SERVER])
        for port in (BULK, REQUESTS):
            chi.wait_for_port(port)
        ny.run(["ping", "-c1", chi.address])
        agent = ny.start_agent(config=lab.write("link.toml", SITES_TOML + '[[link]]\nname = "ny:chi"\n'))
        for delay_ms in DELAYS_MS:
            net.router.tc(f"qdisc replace dev ny-1 root netem delay {delay_ms}ms")
            ny.run([flow, "tcp", chi.address, BULK, 500_000, 0], uid=5000 + delay_ms)
            ny.run([flow, "ask", chi.address, REQUESTS, 2500 // (25 + delay_ms)], uid=5000 + delay_ms)
        time.sleep(1)
        agent.stop()
        for command in (["who"], ["explain", "ny:chi"]):
            rows = agent.query(*command, "--since", "1h", "--by", "uid,port", "--where", "uid=5*")["rows"]
            assert {(row["uid"], row["port"]): row["rtt_ms"] for row in rows} == pytest.approx(
                {(5000 + delay_ms, port): delay_ms for delay_ms in DELAYS_MS for port in (BULK, REQUESTS)}, rel=0.1)
