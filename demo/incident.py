"""The incident that the demo plays and the tests measure: a UDP sender starves replication from New York to Chicago.

    with Lab(users=USERS) as lab:
        incident = Incident(lab)
        incident.start_watching()
        incident.start_usual_work()
        incident.start_flood()
        incident.hub.ask("explain", LINK)
"""

import os
import secrets
import subprocess
import sys
from importlib import resources
from pathlib import Path

from demo.netns.daemon import Daemon
from demo.netns.hosts import Host, Lab, slurm_job
from demo.netns.sites import SITES_TOML
from demo.netns.snmpd import COMMUNITY, start_snmpd
from demo.netns.topology import ThreeSites
from demo.wait import wait_for

LINK = "ny:chi"
USERS = {"erin": 5001, "frank": 5002, "mallory": 5003, "replicator": 5101, "cache": 5102, "www": 5103, "backup": 5104}
WATCHED_HOSTS = ("chi-1", "chi-2", "ny-1", "ny-2", "oslo-1")
STRANGERS = ("ny-9", "chi-9")

REPLICATION_PORT, ORIGIN_PORT, RSYNC_PORT, FLOOD_PORT, METRICS_PORT, HUB_PORT = 7000, 8000, 8730, 9000, 9101, 9470
SFLOW_PORT, SAMPLING_RATE = 6343, 16
STRANGERS_NAMES = ("ny-filer", "chi-filer")

# The services' end users, with Mbit/s and the port that the service uses for them. Agents do not record a client's
# port, but a router can count by it.
REPLICATED = {"alice": (25, 7001), "bob": (15, 7002)}
CACHED = {"carol": (6, 7003), "dave": (4, 7004)}
FLOOD_MBIT, STRANGERS_MBIT = 60, 6

_CONFIGURATION = """{sites}
[hub]
token_file = "{directory}/token"
read_token_file = "{directory}/read-token"
allow_plaintext = true

[[switch]]
name = "ny-edge"
address = "10.5.2.1:161"
community_file = "{directory}/community"

[[link]]
name = "ny:chi"
capacity = "80 Mbit/s"
carries = ["ny:chi", "oslo:chi"]
switch = "ny-edge"
interface = "wan0"
direction = "out"
framing_bytes = 14

[[service]]
name = "replicator"
match = {{ user = "replicator" }}
metrics = {{ url = "http://127.0.0.1:{metrics_port}/metrics", counter = "repl_bytes_total", user_label = "user" }}

[[service]]
name = "cache"
match = {{ user = "cache" }}
log = {{ path = "{log}", time_field = "time", duration_field = "seconds" }}
"""


def _orders(users: dict[str, tuple[int, int]]) -> list[str]:
    return [f"{user}:{mbit}:{port}" for user, (mbit, port) in users.items()]


def _unit(name: str) -> str:
    return f"system.slice/{name}.service"


def wait_until_counted(daemon: Daemon, second: int) -> None:
    """Returns once a store has the switch's and the agents' word on the time before `second`."""
    def counted() -> bool:
        return daemon.query("links", "--since", second - 1, "--until", second)["rows"][0]["switch_bytes"] is not None

    wait_for(counted, "the switch's counters", timeout=60, every=1)


class Incident:
    """Needs a lab with USERS. Nothing runs until it is started, and all of it until the lab ends."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.net = ThreeSites(lab, [*WATCHED_HOSTS, *STRANGERS, "ny-hub"], rate="80mbit")
        self.hub_url = f"http://{self.net['ny-hub'].address}:{HUB_PORT}"
        for host in self.net.hosts.values():
            # The one that every kernel allows, so that the story does not depend on the machine's own.
            host.sysctl({"net.ipv4.tcp_congestion_control": "reno"})
        self.agents: dict[str, Daemon] = {}
        for name in ("token", "read-token"):
            lab.write(name, secrets.token_hex(16), 0o600)
        lab.write("community", COMMUNITY, 0o600)
        for name in ("blast.py", "cache.py", "origin.py", "replicator.py", "sflow.py"):
            lab.write(name, resources.files("demo").joinpath("actors").joinpath(name).read_text())
        self._cache_log = lab.write("cache.log", "")
        os.chown(self._cache_log, USERS["cache"], -1)
        self.config = self._configuration("inquest.toml", self._cache_log)

    def start_sampling(self) -> None:
        """Before start_watching. The link's switch sends sFlow to the hub, which knows names for STRANGERS."""
        hub = self.net["ny-hub"].address
        peers = "".join(f'{name} = "{self.net[host].address}"\n' for name, host in zip(STRANGERS_NAMES, STRANGERS))
        with open(self.config, "a") as config:
            config.write(f'\n[flows]\nlisten = "{hub}:{SFLOW_PORT}"\n\n[peers]\n{peers}')
        self.net.edges["ny"].spawn([sys.executable, "sflow.py", "wan0", SAMPLING_RATE, hub, SFLOW_PORT])

    def start_watching(self) -> None:
        """snmpd as the switch, the hub, and an agent on each of WATCHED_HOSTS."""
        self.snmpd = start_snmpd(self.net.edges["ny"])
        self.hub = self.net["ny-hub"].start_hub("--listen", self.hub_url.removeprefix("http://"), config=self.config)
        for name in WATCHED_HOSTS:
            self.start_agent(name)

    def start_agent(self, name: str) -> None:
        # The lab's hosts share one file system, but only one of them has the cache's log.
        config = self.config if name == "chi-1" else self._configuration(f"{name}.toml", self.lab.directory / "no.log")
        self.agents[name] = self.net[name].start_agent("--hub", self.hub_url, config=config)

    def start_usual_work(self) -> None:
        """About 60 Mbit/s, which the link has room for."""
        self._start_servers()
        net, directory = self.net, self.lab.directory
        self.replicator = self.run_as(
            "replicator", net["ny-1"], _unit("replicator"), sys.executable, "replicator.py", net["chi-1"].address,
            REPLICATION_PORT, METRICS_PORT, *_orders(REPLICATED))
        self.run_as("cache", net["chi-1"], _unit("cache"), sys.executable, "cache.py", net["ny-1"].address,
                    ORIGIN_PORT, "block", self._cache_log, *_orders(CACHED))
        again = ["sh", "-c", 'while "$@"; do :; done', "again"]
        self.run_as("erin", net["oslo-1"], slurm_job(311), *again, "rsync", "--bwlimit=700", "--whole-file",
                    "--ignore-times", directory / "files/results",
                    f"rsync://{net['chi-2'].address}:{RSYNC_PORT}/backup/")
        self.run_as("frank", net["chi-2"], slurm_job(512), *again, "curl", "--silent", "--noproxy", "*",
                    "--limit-rate", "600k", f"http://[{net['ny-1'].address6}]:{ORIGIN_PORT}/results")
        net["ny-1"].wait_for_port(METRICS_PORT)

    def start_flood(self) -> None:
        """After start_usual_work. It begins at once."""
        self._blast("mallory", self.net["ny-2"], self.net["chi-2"], FLOOD_MBIT)

    def start_strangers(self) -> None:
        """A flow between two hosts that have no agent."""
        self._collect(self.net[STRANGERS[1]])
        self._blast("www", self.net[STRANGERS[0]], self.net[STRANGERS[1]], STRANGERS_MBIT)

    def run_as(self, user: str, host: Host, cgroup: str, *argv: object) -> "subprocess.Popen[str]":
        with open(self.lab.directory / f"{user}.errors", "a") as errors:
            return host.spawn(argv, USERS[user], cgroup, stdout=subprocess.DEVNULL, stderr=errors)

    def _configuration(self, name: str, log: Path) -> Path:
        text = _CONFIGURATION.format(sites=SITES_TOML, directory=self.lab.directory, metrics_port=METRICS_PORT, log=log)
        return self.lab.write(name, text)

    def _start_servers(self) -> None:
        net, directory = self.net, self.lab.directory
        for name, size in (("block", 100_000), ("results", 100_000_000)):
            os.truncate(self.lab.write(f"files/{name}", ""), size)
        (directory / "backup").mkdir()
        os.chown(directory / "backup", USERS["backup"], -1)
        rsyncd = self.lab.write("rsyncd.conf", "use chroot = no\nreverse lookup = no\nlog file = /dev/null\n"
                                               f"[backup]\npath = {directory}/backup\nread only = no\n")
        self.run_as("backup", net["chi-2"], _unit("rsync"), "rsync", "--daemon", "--no-detach", f"--config={rsyncd}",
                    f"--port={RSYNC_PORT}")
        self.run_as("www", net["ny-1"], _unit("origin"), sys.executable, "origin.py", ORIGIN_PORT, directory / "files")
        self.run_as("replicator", net["chi-1"], _unit("replicator"), sys.executable, "replicator.py", REPLICATION_PORT)
        for host, port in (("chi-2", RSYNC_PORT), ("ny-1", ORIGIN_PORT), ("chi-1", REPLICATION_PORT)):
            net[host].wait_for_port(port)
        self._collect(net["chi-2"])

    def _collect(self, target: Host) -> None:
        self.run_as("www", target, _unit("collector"), sys.executable, "blast.py", FLOOD_PORT)
        target.wait_for_port(FLOOD_PORT, "udp")

    def _blast(self, user: str, source: Host, target: Host, mbit: int) -> None:
        self.run_as(user, source, slurm_job(4242), sys.executable, "blast.py", target.address, FLOOD_PORT, mbit)
