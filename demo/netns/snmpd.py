"""Real SNMP agents on a host of the lab: snmpd for its own interfaces, and snmpsim for recorded walks."""

import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from demo.netns.hosts import Host

COMMUNITY = "lab-community"


def start_snmpd(host: Host, port: int = 161, settings: Sequence[str] = ()) -> "subprocess.Popen[str]":
    """Serves COMMUNITY on every address of the host. `settings` are further lines of snmpd.conf."""
    folder = Path(tempfile.mkdtemp(dir=host.lab.folder))
    lines = [f"rocommunity {COMMUNITY}", f"rocommunity6 {COMMUNITY}", *settings]
    (folder / "settings.conf").write_text("\n".join(lines) + "\n")
    process = host.spawn(["env", "MIBS=", f"SNMP_PERSISTENT_DIR={folder}", "snmpd", "-f", "-C", "-I", "-smux",
                          "-c", folder / "settings.conf", "-Lf", folder / "log", f"udp:{port},udp6:{port}"])
    host.wait_for_port(port, "udp")
    return process


def start_snmpsim(host: Host, walks: Sequence[Path], port: int, *options: str) -> "subprocess.Popen[str]":
    """Serves each .snmprec file on loopback, under its name as the community or the SNMPv3 context."""
    folder = Path(tempfile.mkdtemp(dir=host.lab.folder))
    folder.chmod(0o777)
    (folder / "data").mkdir()
    for walk in walks:
        shutil.copyfile(walk, folder / "data" / walk.name)
    process = host.spawn(["snmpsimd", f"--cache-dir={folder}", "--process-user=nobody", "--process-group=nogroup",
                          "--logging-method=null", f"--data-dir={folder}/data", *options,
                          f"--agent-udpv4-endpoint=127.0.0.1:{port}"])
    host.wait_for_port(port, "udp")
    return process
