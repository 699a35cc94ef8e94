"""Hosts in network namespaces of their own. Needs root.

    with Lab(users={"alice": 5001}) as lab:
        net = ThreeSites(lab, ["chi-1", "ny-1"], rate="80mbit")
        agent = net["ny-1"].start_agent()
        net["ny-1"].run(["ping", "-c1", net["chi-1"].address], uid=5001, cgroup=slurm_job(7))
        agent.stop()
        agent.query("who", "--by", "user")["rows"]
        net.delivered_to("chi-1").ip_bytes

Nothing is added to the machine's own network namespace. Whatever a Lab made is removed when it ends, even by SIGKILL.
"""

from __future__ import annotations

import itertools
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from demo.binary import inquest_binary
from demo.error import LabError
from demo.netns import linux
from demo.netns.daemon import Daemon
from demo.netns.sites import SITES_TOML
from demo.wait import wait_for

Argv = Sequence[object]

ETHERNET_HEADER_BYTES = 14

# Waits until its input closes, which the kernel does for us however this process ends.
_JANITOR = """
trap '' INT TERM HUP
read -r _
for _ in $(seq 600); do
    # cgroup.kill came with Linux 5.14.
    { echo 1 >"$1/cgroup.kill" || kill -9 $(find "$1" -name cgroup.procs -exec grep -hvx 0 {} +); } 2>/dev/null
    find "$1" -depth -type d -exec rmdir {} + 2>/dev/null && break
    sleep 0.1
done
rm -rf "$2"
"""


def slurm_job(number: int) -> str:
    return f"system.slice/slurmstepd.scope/job_{number}/step_0/user/task_0"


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

    `directory` is scratch space that every user writes.
    """

    def __init__(self, users: Mapping[str, int] | None = None,
                 groups: Mapping[str, tuple[int, Sequence[str]]] | None = None) -> None:
        self.users, self.groups = dict(users or {}), dict(groups or {})
        self.mount_namespace: str | None = None
        self.processes: list[subprocess.Popen[Any]] = []

    def __enter__(self) -> "Lab":
        with ExitStack() as cleanup:
            self._cleanup = cleanup
            self.directory = Path(tempfile.mkdtemp(prefix="inquest-lab-"))
            self.directory.chmod(0o1777)
            self.cgroup = linux.cgroup_mount() / self.directory.name
            try:
                self.cgroup.mkdir()
            except OSError as error:
                self.directory.rmdir()
                raise LabError(f"cannot make the cgroup {self.cgroup}: {error.strerror}") from error
            janitor = subprocess.Popen(
                ["sh", "-c", _JANITOR, "janitor", self.cgroup, self.directory],
                stdin=subprocess.PIPE, start_new_session=True,
            )
            cleanup.callback(self._reap)
            cleanup.callback(janitor.communicate)
            self.config = self.write("inquest.toml", SITES_TOML)
            if self.users:
                self._name_users()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._cleanup.__exit__(*exception)

    def namespace(self, name: str) -> "Host":
        """A host with nothing but its loopback interface."""
        return Host(self, name)

    def write(self, name: str, text: str, mode: int = 0o644) -> Path:
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    def hold(self, descriptor: int) -> str:
        """Keeps a namespace until the lab ends. Returns a path to it for `ip` and `nsenter`."""
        self._cleanup.callback(os.close, descriptor)
        return f"/proc/{os.getpid()}/fd/{descriptor}"

    def _name_users(self) -> None:
        ours = "".join(f"{name}:x:{uid}:{uid}::{self.directory}:/bin/sh\n" for name, uid in self.users.items())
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
        self.data = lab.directory / f"{name}.data"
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

    def keep_neighbours(self, interface: str) -> None:
        """Neither one that was asked for nor one that introduced itself is probed again, which counters would show."""
        for family in ("ipv4", "ipv6"):
            self.sysctl({f"net.{family}.neigh.{interface}.base_reachable_time_ms": 3_600_000,
                         f"net.{family}.neigh.{interface}.delay_first_probe_time": 3600})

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
        directory = self.cgroup / cgroup
        directory.mkdir(parents=True, exist_ok=True)
        # `ip netns exec` would hide the cgroup mount.
        enter = ["nsenter", f"--net={self.netns}"]
        if uid:
            enter += [f"--setuid={uid}", f"--setgid={uid}"]
        if self.lab.mount_namespace:
            # --wd would stay in the old mount namespace, and --wdns needs util-linux 2.38.
            enter += [f"--mount={self.lab.mount_namespace}", "--", "sh", "-c", 'cd "$0" && exec "$@"',
                      str(self.lab.directory)]
        else:
            enter += [f"--wd={self.lab.directory}", "--"]
        return ["sh", "-c", 'echo 0 >"$0/cgroup.procs" && exec "$@"', str(directory), *enter, *map(str, argv)]

    def spawn(self, argv: Argv, uid: int = 0, cgroup: str = "main", **options: Any) -> "subprocess.Popen[str]":
        """Starts `argv` in the lab's directory, in `cgroup` below the host's own. `options` are those of Popen."""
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
                    name: str = "") -> Daemon:
        """Returns once it captures. Started again, it goes on with the same store."""
        options = ["--cgroup", self.cgroup, "--host", name or self.name, *extra]
        return self._start("agent", options, config, data or self.data)

    def start_hub(self, *extra: object, config: Path | None = None, data: Path | None = None) -> Daemon:
        return self._start("hub", extra, config, data or self.lab.directory / f"{self.name}.hub")

    def _start(self, verb: str, extra: Argv, config: Path | None, data: Path) -> Daemon:
        where = ["--config", str(config or self.lab.config), "--data", str(data)]
        log = self.lab.directory / f"{self.name}.{verb}.{next(self._log_numbers)}.log"
        with open(log, "w") as output:
            process = self.spawn([inquest_binary(), verb, *where, *extra], stdout=output, stderr=output,
                                 cgroup=f"system.slice/inquest-{verb}.service")
        daemon = Daemon(process, log, where, data)
        daemon.wait_until_ready()
        return daemon

    def _statistics(self, interface: str) -> list[int]:
        # /sys/class/net would list the interfaces of the namespace that mounted it.
        with self.inside():
            lines = Path("/proc/thread-self/net/dev").read_text().splitlines()
        for name, _, numbers in (line.partition(":") for line in lines):
            if name.strip() == interface:
                return [int(number) for number in numbers.split()]
        raise LabError(f"{self.name} has no interface {interface}")


def _write_sysctls(settings: Mapping[str, object]) -> None:
    for name, value in settings.items():
        Path("/proc/sys", *name.split(".")).write_text(str(value))


def _quieten_ipv6() -> None:
    """Addresses work at once, and no solicitation disturbs the counters."""
    _write_sysctls({f"net.ipv6.conf.{scope}.{name}": 0
                    for scope in ("all", "default") for name in ("accept_dad", "router_solicitations")})
    # A new interface repeats its multicast reports within this many milliseconds, by default a whole second.
    _write_sysctls({f"net.ipv6.conf.{scope}.mldv2_unsolicited_report_interval": 1 for scope in ("all", "default")})
