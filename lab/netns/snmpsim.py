"""Recorded walks of real switches, served on a host of the lab."""

import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from demo.netns.hosts import Host
from demo.wait import wait_for


def start_snmpsim(host: Host, walks: Sequence[Path], port: int, *options: str) -> "subprocess.Popen[str]":
    """Serves each .snmprec file on loopback, under its name as the community or the SNMPv3 context."""
    directory = Path(tempfile.mkdtemp(dir=host.lab.directory))
    directory.chmod(0o777)
    (directory / "data").mkdir()
    for walk in walks:
        shutil.copyfile(walk, directory / "data" / walk.name)
    log = directory / "log"
    log.touch()
    log.chmod(0o666)
    process = host.spawn(["snmpsimd", f"--cache-dir={directory}", "--process-user=nobody", "--process-group=nogroup",
                          f"--logging-method=file:{log}", f"--data-dir={directory}/data", *options,
                          f"--agent-udpv4-endpoint=127.0.0.1:{port}"])
    # It has its port long before it has read the walks.
    wait_for(lambda: "Listening at UDP" in log.read_text(), "snmpsimd")
    return process
