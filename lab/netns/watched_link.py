"""The link from New York to Chicago, with an agent on each host, a hub, and the routers' own counts by port."""

import json
import secrets
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from demo.netns.hosts import Host, slurm_job
from demo.netns.sites import SITES_TOML
from demo.netns.topology import ThreeSites
from demo.wait import wait_for
from lab.netns.hosts import Lab
from lab.netns.priority import give_priority

LINK = "ny:chi"
SETTINGS = SITES_TOML + """
[hub]
token_file = "token"
read_token_file = "read-token"
allow_plaintext = true

[[link]]
name = "ny:chi"
capacity = "20 Mbit/s"
framing_bytes = 14
"""


class WatchedLink:
    def __init__(self, lab: Lab, hosts: Iterable[str], ports: Iterable[int], settings: str = SETTINGS) -> None:
        self.lab, self.net = lab, ThreeSites(lab, hosts)
        self.script = lab.write("datagrams.py", Path(__file__).with_name("datagrams.py").read_text())
        for name in ("token", "read-token"):
            lab.write(name, secrets.token_hex(16), 0o600)
        config = lab.write("link.toml", settings)
        counters = "".join(f"th dport {port} counter comment \"{port}\"\n" for port in ports)
        for edge, device in ((self.net.edges["ny"], "lan"), (self.net.edges["chi"], "wan0")):
            self.nft(edge, f"table netdev count {{\nchain in {{\n"
                           f"type filter hook ingress device {device} priority 0\n{counters}}}\n}}")
        first = next(iter(self.net.hosts.values()))
        self.hub = first.start_hub("--listen", f"{first.address}:9470", config=config)
        self.agents = [host.start_agent("--hub", f"http://{first.address}:9470", config=config)
                       for host in self.net.hosts.values()]
        for agent in self.agents:
            give_priority(agent.process)
        # No loss is known in the second in which an agent starts.
        time.sleep(2 - time.time() % 1)
        self.ranges: dict[str, tuple[int, int]] = {}

    @staticmethod
    def nft(host: Host, rules: str) -> None:
        host.run(["nft", "-f", "-"], input=rules + "\n")

    def counted(self, site: str, *ports: int) -> int:
        """IP bytes to these ports that New York's router took from its hosts, or that Chicago's got from the link."""
        rules = json.loads(self.net.edges[site].run(["nft", "-j", "list", "table", "netdev", "count"]).stdout)
        return sum(each["rule"]["expr"][-1]["counter"]["bytes"] for each in rules["nftables"]
                   if "rule" in each and int(each["rule"]["comment"]) in ports)

    def lost(self, *ports: int) -> int:
        return self.counted("ny", *ports) - self.counted("chi", *ports)

    def start(self, host: str, uid: int, *arguments: object, **options: Any) -> "subprocess.Popen[str]":
        """Runs datagrams.py in the job that has the uid's number."""
        argv = ["/usr/bin/python3", "-IS", self.script, *arguments]
        process = self.net[host].spawn(argv, uid, slurm_job(uid), **options)
        # A sender that waits for a CPU catches up in a burst, and the link then has another trouble than was meant.
        give_priority(process)
        return process

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Notes a range of whole seconds that holds all that was sent meanwhile, and nothing of another phase."""
        since = int(time.time())
        yield
        until = int(time.time() + 0.5) + 2
        self.ranges[name] = since, until
        time.sleep(until + 0.5 - time.time())

    def finish(self) -> None:
        until = max(until for _, until in self.ranges.values())

        def has_all() -> bool:
            answer = self.hub.query("who", "--since", until, "--by", "host")
            return len([row for row in answer["rows"] if row["host"]]) == len(self.agents)

        wait_for(has_all, "every agent's last second", every=0.5)
        for agent in self.agents:
            agent.stop()

    def query(self, phase: str, *arguments: object) -> Any:
        since, until = self.ranges[phase]
        return self.hub.query(*arguments, "--since", since, "--until", until, "--limit", 0)
