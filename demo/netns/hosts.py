"""Hosts and routers in network namespaces of their own, for tests, benchmarks and the demo. Needs root.

    with Lab(users={"alice": 5001}) as lab:
        net = ThreeSites(lab, ["chi-1", "ny-1"], rate="80mbit")       # or OneRouter(lab, [...])
        agent = net["ny-1"].start_agent()
        net["ny-1"].run(["ping", "-c1", net["chi-1"].address], uid=5001, cgroup=slurm_job(7))
        agent.stop()
        agent.query("who", "--by", "user")["rows"]
        net.delivered_to("chi-1").ip_bytes

Nothing is added to the machine's own network namespace. Whatever a Lab made is removed when it ends, even by SIGKILL.
"""

import itertools
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from demo.netns import linux
from demo.netns.linux import LabError

Argv = Sequence[object]
Result = TypeVar("Result")

SITE_NUMBERS = {"chi": 1, "ny": 2, "oslo": 3}
SITES_TOML = "[sites]\n" + "".join(
    f'{site} = ["10.5.{number}.0/24", "fd00:5:{number}::/64"]\n' for site, number in SITE_NUMBERS.items()
)
ETHERNET_HEADER_BYTES = 14

# Waits until its input closes, which the kernel does for us however this process ends.
_JANITOR = """
trap '' INT TERM HUP
read -r _
echo 1 >"$1/cgroup.kill"
for _ in $(seq 600); do
    find "$1" -depth -type d -exec rmdir {} + 2>/dev/null && break
    sleep 0.1
done
rm -rf "$2"
"""


def inquest_binary() -> str:
    return str(Path(os.environ.get("INQUEST", Path(__file__).parents[2] / "build/inquest")).resolve())


def slurm_job(number: int) -> str:
    return f"system.slice/slurmstepd.scope/job_{number}/step_0/user/task_0"


def wait_for(condition: Callable[[], Result | None], what: str, timeout: float = 120, every: float = 0.05) -> Result:
    """The first value of `condition` that is true."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise LabError(f"waited {timeout:g} s in vain for {what}")
        time.sleep(every)
    return value


class Counter(NamedTuple):
    """One direction of an interface. Subtract two readings for what passed between them."""

    frame_bytes: int
    packets: int

    @property
    def ip_bytes(self) -> int:
        return self.frame_bytes - ETHERNET_HEADER_BYTES * self.packets

    def __sub__(self, earlier: "Counter") -> "Counter":
        return Counter(self.frame_bytes - earlier.frame_bytes, self.packets - earlier.packets)


class Lab:
    """`users` gives names to uids, and `groups` a gid and members to each name, for the lab's processes alone.

    `folder` is scratch space that every user writes.
    """

    def __init__(self, users: Mapping[str, int] | None = None,
                 groups: Mapping[str, tuple[int, Sequence[str]]] | None = None) -> None:
        self.users, self.groups = dict(users or {}), dict(groups or {})
        self.mount_namespace: str | None = None
        self.processes: list[subprocess.Popen[Any]] = []

    def __enter__(self) -> "Lab":
        with ExitStack() as cleanup:
            self._cleanup = cleanup
            self.folder = Path(tempfile.mkdtemp(prefix="inquest-lab-"))
            self.folder.chmod(0o1777)
            self.cgroup = linux.cgroup_mount() / self.folder.name
            try:
                self.cgroup.mkdir()
            except OSError as error:
                self.folder.rmdir()
                raise LabError(f"cannot make the cgroup {self.cgroup}: {error.strerror}") from error
            janitor = subprocess.Popen(
                ["sh", "-c", _JANITOR, "janitor", self.cgroup, self.folder],
                stdin=subprocess.PIPE, start_new_session=True,
            )
            cleanup.callback(self._reap)
            cleanup.callback(janitor.communicate)
            self.config = self.write("inquest.toml", SITES_TOML)
            if self.users:
                self._name_users()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def namespace(self, name: str) -> "Host":
        """A host with nothing but its loopback interface."""
        return Host(self, name)

    def write(self, name: str, text: str, mode: int = 0o644) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    def hold(self, descriptor: int) -> str:
        """Keeps a namespace until the lab ends. Returns a path to it for `ip` and `nsenter`."""
        self._cleanup.callback(os.close, descriptor)
        return f"/proc/{os.getpid()}/fd/{descriptor}"

    def _name_users(self) -> None:
        ours = "".join(f"{name}:x:{uid}:{uid}::{self.folder}:/bin/sh\n" for name, uid in self.users.items())
        passwd = self.write("passwd", ours + Path("/etc/passwd").read_text())
        ours = "".join(f"{name}:x:{gid}:{','.join(members)}\n" for name, (gid, members) in self.groups.items())
        group = self.write("group", ours + Path("/etc/group").read_text())
        files = {Path("/etc/passwd"): passwd, Path("/etc/group"): group}
        self.mount_namespace = self.hold(linux.new_mount_namespace(files))

    def _reap(self) -> None:
        for process in self.processes:
            # One that had not yet joined its cgroup escaped the janitor.
            process.kill()
            process.wait()


class Host:
    """A network namespace and a cgroup. A topology fills in `address` and `address6`."""

    def __init__(self, lab: Lab, name: str) -> None:
        self.lab, self.name = lab, name
        self.address = self.address6 = ""
        self.cgroup = lab.cgroup / name
        self.cgroup.mkdir()
        self.data = lab.folder / f"{name}.data"
        self._descriptor = linux.new_network_namespace(_quieten_ipv6)
        self.netns = lab.hold(self._descriptor)
        self._log_numbers = itertools.count(1)
        self.ip("link set lo up")

    def inside(self) -> AbstractContextManager[None]:
        """Moves this thread into the namespace, but not into the cgroup: to reach a listener on its loopback."""
        return linux.in_network_namespace(self._descriptor)

    def ip(self, *lines: str, program: str = "ip") -> None:
        with self.inside():
            done = subprocess.run([program, "-batch", "-"], input="\n".join(lines) + "\n", capture_output=True,
                                  text=True, check=False)
        if done.returncode != 0:
            raise LabError(f"{program} on {self.name}: {done.stderr}" + "\n".join(lines))

    def tc(self, *lines: str) -> None:
        self.ip(*lines, program="tc")

    def sysctl(self, settings: Mapping[str, object]) -> None:
        with self.inside():
            _write_sysctls(settings)

    def offloads(self, interface: str, **wanted: bool) -> None:
        with self.inside():
            linux.set_offloads(interface, **wanted)

    def sent(self, interface: str = "eth0") -> Counter:
        return Counter(*self._statistics(interface)[8:10])

    def received(self, interface: str = "eth0") -> Counter:
        return Counter(*self._statistics(interface)[0:2])

    def wait_for_port(self, port: int, protocol: str = "tcp") -> None:
        """Waits for a listener without sending it anything."""
        def listening() -> bool:
            with self.inside():
                text = "".join(Path(f"/proc/thread-self/net/{protocol}{six}").read_text() for six in ("", "6"))
            sockets = (line.split() for line in text.splitlines())
            return any(each[1].endswith(f":{port:04X}") and each[3] in ("0A", "07") for each in sockets)

        wait_for(listening, f"{protocol} port {port} on {self.name}")

    def command(self, argv: Argv, uid: int = 0, cgroup: str = "main") -> list[str]:
        """What runs `argv` on this host, from anywhere: in tmux, for example. The process keeps its pid."""
        folder = self.cgroup / cgroup
        folder.mkdir(parents=True, exist_ok=True)
        # `ip netns exec` would hide the cgroup mount.
        enter = ["nsenter", f"--net={self.netns}"]
        if self.lab.mount_namespace:
            enter += [f"--mount={self.lab.mount_namespace}", f"--wdns={self.lab.folder}"]
        else:
            enter += [f"--wd={self.lab.folder}"]
        if uid:
            enter += [f"--setuid={uid}", f"--setgid={uid}"]
        return ["sh", "-c", 'echo 0 >"$0/cgroup.procs" && exec "$@"', str(folder), *enter, "--", *map(str, argv)]

    def spawn(self, argv: Argv, uid: int = 0, cgroup: str = "main", **options: Any) -> "subprocess.Popen[str]":
        """Starts `argv` in the lab's folder, in `cgroup` below the host's own. `options` are those of Popen."""
        # A session of its own: Ctrl-C reaches us alone, and the lab ends in order.
        options = {"stdin": subprocess.DEVNULL, "text": True, "start_new_session": True, **options}
        process = subprocess.Popen(self.command(argv, uid, cgroup), **options)
        self.lab.processes.append(process)
        return process

    def run(
        self, argv: Argv, uid: int = 0, cgroup: str = "main", check: bool = True, timeout: float = 300,
        input: str | None = None, **options: Any,
    ) -> "subprocess.CompletedProcess[str]":
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = self.spawn(argv, uid, cgroup, **{**pipes, **options})
        stdout, stderr = process.communicate(input, timeout)
        if check and process.returncode != 0:
            raise LabError(f"exit status {process.returncode} on {self.name}: {argv}\n{stdout}\n{stderr}")
        return subprocess.CompletedProcess(list(map(str, argv)), process.returncode, stdout, stderr)

    def start_agent(self, *extra: object, config: Path | None = None, data: Path | None = None,
                    name: str = "") -> "Daemon":
        """Returns once it captures. Started again, it goes on with the same store."""
        options = ["--cgroup", self.cgroup, "--host", name or self.name, *extra]
        return self._start("agent", options, config, data or self.data)

    def start_hub(self, *extra: object, config: Path | None = None, data: Path | None = None) -> "Daemon":
        return self._start("hub", extra, config, data or self.lab.folder / f"{self.name}.hub")

    def _start(self, verb: str, extra: Argv, config: Path | None, data: Path) -> "Daemon":
        where = ["--config", str(config or self.lab.config), "--data", str(data)]
        log = self.lab.folder / f"{self.name}.{verb}.{next(self._log_numbers)}.log"
        with open(log, "w") as output:
            process = self.spawn([inquest_binary(), verb, *where, *extra], stdout=output, stderr=output,
                                 cgroup=f"system.slice/inquest-{verb}.service")
        daemon = Daemon(process, log, where, data)
        daemon.wait_for_log("ready")
        return daemon

    def _statistics(self, interface: str) -> list[int]:
        # /sys/class/net would list the interfaces of the namespace that mounted it.
        with self.inside():
            lines = Path("/proc/thread-self/net/dev").read_text().splitlines()
        for name, _, numbers in (line.partition(":") for line in lines):
            if name.strip() == interface:
                return [int(number) for number in numbers.split()]
        raise LabError(f"{self.name} has no interface {interface}")


class Daemon:
    """A running agent or hub."""

    def __init__(self, process: "subprocess.Popen[str]", log: Path, where: list[str], data: Path) -> None:
        self.process, self.data = process, data
        self._log, self._where = log, where

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def url(self) -> str:
        """Where it said that it listens."""
        return str(re.findall(r"ready.*?(https?://[^\s,]+)", self.log())[0])

    def wait_for_log(self, text: str) -> None:
        wait_for(lambda: self.process.poll() is not None or text in self.log(), f"'{text}' in {self._log}")
        if text not in self.log() or self.process.returncode:
            raise LabError(f"exit status {self.process.returncode} while waiting for '{text}':\n{self.log()}")

    def stop(self) -> None:
        """Sends SIGTERM, and expects a clean end."""
        self.process.send_signal(signal.SIGTERM)
        if self.process.wait(120) != 0:
            raise LabError(f"exit status {self.process.returncode} after SIGTERM:\n{self.log()}")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def ask(self, *arguments: object) -> str:
        """What a query command prints about this daemon's store."""
        argv = [inquest_binary(), *map(str, arguments), *self._where]
        done = subprocess.run(argv, capture_output=True, text=True, timeout=120, check=False)
        if done.returncode != 0:
            raise LabError(f"exit status {done.returncode}: {argv}\n{done.stderr}")
        return done.stdout

    def query(self, *arguments: object) -> Any:
        return json.loads(self.ask(*arguments, "--json"))


def _write_sysctls(settings: Mapping[str, object]) -> None:
    for name, value in settings.items():
        Path("/proc/sys", *name.split(".")).write_text(str(value))


def _quieten_ipv6() -> None:
    """Addresses work at once, and no solicitation disturbs the counters."""
    _write_sysctls({f"net.ipv6.conf.{scope}.{name}": 0
                    for scope in ("all", "default") for name in ("accept_dad", "router_solicitations")})
    # A new interface repeats its multicast reports within this many milliseconds, by default a whole second.
    _write_sysctls({f"net.ipv6.conf.{scope}.mldv2_unsolicited_report_interval": 1 for scope in ("all", "default")})


def _addresses(interface: str, network: int, number: int, flags: str = "") -> list[str]:
    return [f"address add 10.5.{network}.{number}/24 dev {interface} {flags}",
            f"address add fd00:5:{network}::{number}/64 dev {interface} nodad {flags}",
            f"link set {interface} up"]


def _routes(to: int | None, network: int, number: int) -> list[str]:
    four, six = ("0.0.0.0/0", "::/0") if to is None else (f"10.5.{to}.0/24", f"fd00:5:{to}::/64")
    return [f"route add {four} via 10.5.{network}.{number}", f"route add {six} via fd00:5:{network}::{number}"]


class Topology:
    """Hosts are named SITE-ANYTHING, and get .10, .11 and so on of their site in turn. Their gateway is .1.

    A router's port is named as the host behind it. Hosts keep their offloads, as real ones do. Routers have none, so
    what a router *sends* is counted in wire-size packets; what it receives from a host is not.
    """

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.hosts: dict[str, Host] = {}
        self._routers: dict[str, Host] = {}

    def __getitem__(self, name: str) -> Host:
        return self.hosts[name]

    def delivered_to(self, name: str) -> Counter:
        """All that a host's router has sent to it, the few ARP frames included."""
        return self._routers[name].sent(name)

    def _router(self, name: str) -> Host:
        router = self.lab.namespace(name)
        router.sysctl({"net.ipv4.ip_forward": 1, "net.ipv6.conf.all.forwarding": 1})
        return router

    def _plug(self, name: str, router: Host, bridged: bool) -> Host:
        site = name.partition("-")[0]
        network = SITE_NUMBERS[site]
        number = 10 + sum(other.partition("-")[0] == site for other in self.hosts)
        host = self.hosts[name] = self.lab.namespace(name)
        self._routers[name] = router
        host.address, host.address6 = f"10.5.{network}.{number}", f"fd00:5:{network}::{number}"
        if bridged:
            port = [f"link set {name} master lan up"]
            uplink = _addresses("eth0", network, number)
        else:
            # Hosts of one site share no wire here, so they too reach each other through the router.
            port = _addresses(name, network, 1, "noprefixroute")
            port += [f"route add {address} dev {name}" for address in (host.address, host.address6)]
            uplink = _addresses("eth0", network, number, "noprefixroute")
            uplink += [f"route add 10.5.{network}.1 dev eth0", f"route add fd00:5:{network}::1 dev eth0"]
        router.ip(f"link add {name} type veth peer name eth0 netns {host.netns}", *port)
        _count_wire_size(router, name)
        host.ip(*uplink, *_routes(None, network, 1))
        return host


def _count_wire_size(router: Host, interface: str) -> None:
    router.offloads(interface, tso=False, gso=False, gro=False, checksum=False)


class OneRouter(Topology):
    """Every host plugged straight into `router`: the cheapest way to have sites."""

    def __init__(self, lab: Lab, hosts: Iterable[str] = ()) -> None:
        super().__init__(lab)
        self.router = self._router("router")
        for name in hosts:
            self.add_host(name)

    def add_host(self, name: str) -> Host:
        return self._plug(name, self.router, bridged=False)


class ThreeSites(Topology):
    """chi-edge wan0 <-> wan0 ny-edge wan1 <-> wan0 oslo-edge, with each site's hosts on its edge's bridge `lan`.

    `rate`, such as "80mbit", makes ny-edge's wan0 a bottleneck that drops packets on the way to Chicago.
    """

    def __init__(self, lab: Lab, hosts: Iterable[str] = (), rate: str | None = None) -> None:
        super().__init__(lab)
        self.edges = {site: self._router(f"{site}-edge") for site in SITE_NUMBERS}
        chi, ny, oslo = self.edges.values()
        ny.ip(f"link add wan0 type veth peer name wan0 netns {chi.netns}", *_addresses("wan0", 101, 1),
              f"link add wan1 type veth peer name wan0 netns {oslo.netns}", *_addresses("wan1", 103, 1),
              *_routes(1, 101, 2), *_routes(3, 103, 2))
        chi.ip(*_addresses("wan0", 101, 2), *_routes(None, 101, 1))
        oslo.ip(*_addresses("wan0", 103, 2), *_routes(None, 103, 1))
        _count_wire_size(ny, "wan1")
        for site, edge in self.edges.items():
            edge.address, edge.address6 = f"10.5.{SITE_NUMBERS[site]}.1", f"fd00:5:{SITE_NUMBERS[site]}::1"
            # A bridge would take the lowest address among its ports, and so change it when a host is added.
            edge.ip(f"link add lan address 02:00:00:05:0{SITE_NUMBERS[site]}:01 type bridge mcast_snooping 0",
                    *_addresses("lan", SITE_NUMBERS[site], 1))
            _count_wire_size(edge, "wan0")
        if rate:
            ny.tc(f"qdisc add dev wan0 root tbf rate {rate} burst 32kb latency 20ms")
        for name in hosts:
            self.add_host(name)

    def add_host(self, name: str) -> Host:
        return self._plug(name, self.edges[name.partition("-")[0]], bridged=True)
