"""A Debian kernel under QEMU's software emulation, with no network card, for what must not touch the host's kernel.

    with Guest("6.1") as guest:
        status, stdout, stderr = guest.run("uname -r")

The guest sees the host's /usr and the directory of $INQUEST read-only, at their own paths. It caches them, so boot
again after a rebuild. `guest.work` ($WORK) is one directory that both sides write; it cannot hold sockets or shared
mappings, so keep SQLite stores in the guest's own /tmp.
"""

import itertools
import os
import shlex
import socket
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from demo.binary import inquest_binary
from demo.error import LabError
from demo.guest import initramfs, kernels
from demo.guest.initramfs import Share

BOOT_TIMEOUT_S = 600

# On a busy host, a guest with two CPUs may spin for ever early in its boot, and is then started again. A boot takes
# about 10 s of CPU time, which unlike the elapsed time does not grow with the host's load.
BOOT_CPU_LIMITS_S = (45, 90, 600)

# Hardening and self-tests cost seconds under emulation, and nothing here depends on them.
KERNEL_ARGUMENTS = (
    "quiet panic=-1 mitigations=off nokaslr norandmaps cryptomgr.notests audit=0 nowatchdog no_timer_check "
    "tsc=reliable rcupdate.rcu_cpu_stall_suppress=1"
)


def _cpu_seconds(pid: int) -> float:
    user_ticks, system_ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")


def _host_tsc_khz() -> int:
    """Linux on x86 gives twice the rate of the time stamp counter, in MHz, as its BogoMIPS."""
    return round(float(Path("/proc/cpuinfo").read_text().partition("bogomips")[2].split()[1]) * 500)


class Result(NamedTuple):
    status: int
    stdout: str
    stderr: str


class Guest:
    """With `icount`, a nanosecond of the guest's clock is one instruction, and idle time is skipped."""

    working_directory = Path("/")
    accelerator = "tcg"

    def __init__(
        self,
        kernel: str = "6.12",
        cpus: int = 1,
        icount: bool = False,
        memory_mb: int = 1536,
        work: Path | None = None,
        read_only: Sequence[Path] = (),
        inquest: Path | None = None,
    ) -> None:
        if icount and cpus > 1:
            raise LabError("a guest that counts instructions boots only with one CPU")
        self.series = kernel
        self.kernel = kernels.fetch(kernel)
        self.inquest = inquest or Path(inquest_binary())
        self._machine = ["-smp", str(cpus), "-m", str(memory_mb), *(["-icount", "shift=0,sleep=off"] if icount else [])]
        # The guest reads the host's counter. If it measured the rate itself on a busy host, its clock could race.
        self._clock = "" if icount or kernels.IS_ARM else f"tsc_early_khz={_host_tsc_khz()}"
        self._read_only = [path.resolve() for path in read_only]
        self._chosen_work = work
        self._cleanup = ExitStack()
        self._numbers = itertools.count(1)
        self._changed = threading.Condition()
        self._statuses: dict[int, int] = {}
        self._stopped = False

    def __enter__(self) -> "Guest":
        with ExitStack() as cleanup:
            self._directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="inquest-guest-")))
            self._jobs = self._directory / "jobs"
            self._jobs.mkdir()
            self.work = (self._chosen_work or self._directory / "work").resolve()
            self.work.mkdir(parents=True, exist_ok=True)
            for cpu_limit_s in BOOT_CPU_LIMITS_S:
                with ExitStack() as attempt:
                    if self._boot(attempt, cpu_limit_s):
                        cleanup.push(attempt.pop_all())
                        break
            else:
                raise LabError(f"the guest did not boot:\n{self.console()}")
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._cleanup.__exit__(*exception)

    def run(self, command: str, timeout: float = 300) -> Result:
        """Runs bash as root. What it leaves in the background stays. Threads may call at once."""
        job = self._start(command)
        status = self._await(job, timeout)
        stdout, stderr = (path.read_text(errors="replace") for path in self._outputs(job))
        if status is None:
            self._port.sendall(f"kill {job}\n".encode())
            raise TimeoutError(f"no end after {timeout} s: {command}\n{stdout}\n{stderr}\n{self.console()}")
        return Result(status, stdout, stderr)

    def check(self, command: str, timeout: float = 300) -> str:
        """The output of a script that stops at its first failure, which is then an error."""
        status, stdout, stderr = self.run(f"set -e\n{command}", timeout)
        if status != 0:
            raise LabError(f"exit status {status}: {command}\n{stdout}\n{stderr}")
        return stdout

    def console(self) -> str:
        """The end of what the kernel and QEMU have printed."""
        return (self._directory / "qemu.log").read_text(errors="replace")[-6000:]

    def _boot(self, cleanup: ExitStack, cpu_limit_s: int) -> bool:
        self._stopped = False
        self._statuses.clear()
        self._port, far_end = socket.socketpair()
        cleanup.enter_context(self._port)
        with far_end, open(self._directory / "qemu.log", "wb") as log:
            # The scheduler may divide the CPUs among sessions. In ours, all guests would have one share between them.
            qemu = subprocess.Popen(self._qemu_command(far_end.fileno()), stdin=subprocess.DEVNULL, stdout=log,
                                    stderr=log, pass_fds=[far_end.fileno()], start_new_session=True)
        collector = threading.Thread(target=self._collect_statuses, daemon=True)
        collector.start()
        cleanup.callback(collector.join)
        cleanup.callback(qemu.wait)
        cleanup.callback(qemu.kill)
        for _ in range(BOOT_TIMEOUT_S):
            if self._await(0, 1) is not None:
                return True
            if _cpu_seconds(qemu.pid) > cpu_limit_s:
                break
        return False

    def _shares(self) -> list[Share]:
        directories = [Path("/usr"), Path("/etc/alternatives")]
        for directory in [*self._read_only, self.inquest.parent]:
            if directory.exists() and not any(directory.is_relative_to(shared) for shared in directories):
                directories.append(directory)
        shares = [Share(directory, directory) for directory in directories] + [
            Share(self.kernel.modules, Path("/lib/modules", self.kernel.release)),
            Share(self._jobs, Path("/.guest/jobs"), writable=True),
            Share(self.work, self.work, writable=True),
        ]
        # A directory must be mounted before those inside it.
        return sorted(shares, key=lambda share: share.guest)

    def _qemu_command(self, port_fd: int) -> list[str]:
        shares = self._shares()
        (self._directory / "initramfs").write_bytes(initramfs.build(self.kernel, shares))
        if kernels.IS_ARM:
            machine, console = "qemu-system-aarch64 -M virt -cpu cortex-a72", "ttyAMA0"
        else:
            machine, console = "qemu-system-x86_64 -M pc -cpu qemu64", "ttyS0"
        # setpriv: no guest outlives a test run that was killed. The signal follows the thread that starts it.
        command = f"""setpriv --pdeathsig KILL {machine} -accel {self.accelerator} -nic none -nodefaults -display none
            -no-reboot -serial stdio -chardev socket,id=jobs,fd={port_fd}
            -device virtio-serial-pci,max_ports=2 -device virtserialport,chardev=jobs,nr=1""".split()
        command += [*self._machine, "-kernel", str(self.kernel.image), "-initrd", str(self._directory / "initramfs")]
        command += ["-append", f"console={console} {KERNEL_ARGUMENTS} {self._clock}"]
        for number, share in enumerate(shares):
            path = str(share.host).replace(",", ",,")
            options = "security_model=none,multidevs=remap" + ("" if share.writable else ",readonly=on")
            command += ["-virtfs", f"local,path={path},mount_tag=share{number},{options}"]
        return command

    def _outputs(self, job: int) -> tuple[Path, Path]:
        return self._jobs / f"{job}.out", self._jobs / f"{job}.err"

    def _start(self, command: str) -> int:
        job = next(self._numbers)
        environment = {
            "PATH": "/usr/sbin:/usr/bin",
            "HOME": "/root",
            "LANG": "C.UTF-8",
            "INQUEST": str(self.inquest),
            "WORK": str(self.work),
            "INQUEST_GUEST": self.series,
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        exports = shlex.join(f"{name}={value}" for name, value in environment.items())
        start = f"export {exports}; cd {shlex.quote(str(self.working_directory))}"
        (self._jobs / f"{job}.sh").write_text(f"{start}\n{command}\n")
        for path in self._outputs(job):
            path.touch()
        self._port.sendall(f"run {job}\n".encode())
        return job

    def _collect_statuses(self) -> None:
        try:
            with self._port.makefile("r") as lines:
                for line in lines:
                    job, status = line.split()
                    with self._changed:
                        self._statuses[int(job)] = int(status)
                        self._changed.notify_all()
        except ConnectionError:
            pass  # QEMU ended with a request unread; the waiters learn it below.
        finally:
            with self._changed:
                self._stopped = True
                self._changed.notify_all()

    def _await(self, job: int, timeout: float) -> int | None:
        with self._changed:
            self._changed.wait_for(lambda: job in self._statuses or self._stopped, timeout)
            if self._stopped and job not in self._statuses:
                raise LabError(f"the guest stopped:\n{self.console()}")
            return self._statuses.get(job)
