"""Recorded walks of real switches, served on a host of the lab."""

import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from demo.netns.hosts import Host


def start_snmpsim(host: Host, walks: Sequence[Path], port: int, *options: str) -> "subprocess.Popen[str]":
    """Serves each .snmprec file on loopback, under its name as the community or the SNMPv3 context."""
    directory = Path(tempfile.mkdtemp(dir=host.lab.directory))
    directory.chmod(0o777)
    (directory / "data").mkdir()
    for walk in walks:
        shutil.copyfile(walk, directory / "data" / walk.name)
    process = host.spawn(["snmpsimd", f"--cache-dir={directory}", "--process-user=nobody", "--process-group=nogroup",
                          "--logging-method=null", f"--data-dir={directory}/data", *options,
                          f"--agent-udpv4-endpoint=127.0.0.1:{port}"])
    host.wait_for_port(port, "udp")
    return process
