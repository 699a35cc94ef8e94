"""snmpd on a host of the lab, as the switch of its interfaces."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from demo.netns.hosts import Host

COMMUNITY = "lab-community"


def start_snmpd(host: Host, port: int = 161, settings: Sequence[str] = ()) -> "subprocess.Popen[str]":
    """Serves COMMUNITY on every address of the host. `settings` are further lines of snmpd.conf."""
    directory = Path(tempfile.mkdtemp(dir=host.lab.directory))
    lines = [f"rocommunity {COMMUNITY}", f"rocommunity6 {COMMUNITY}", *settings]
    (directory / "settings.conf").write_text("\n".join(lines) + "\n")
    process = host.spawn(["env", "MIBS=", f"SNMP_PERSISTENT_DIR={directory}", "snmpd", "-f", "-C", "-I", "-smux",
                          "-c", directory / "settings.conf", "-Lf", directory / "log", f"udp:{port},udp6:{port}"])
    host.wait_for_port(port, "udp")
    return process
