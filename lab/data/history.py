"""Made-up history in a real store: for views of long periods and of storage, which no lab run can fill in seconds.

    with made_up_store(directory) as store:
        store.frame("ny-1", second, sources=["traffic"])
        store.row("traffic", user="alice", sent_bytes=1000)
"""

import json
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from demo.binary import inquest_binary
from demo.error import LabError
from demo.netns.sites import SITES_TOML

PACKET_BYTES = 1500
FRAMING_BYTES = 18
END_OF_TIME = 253_402_300_800
SWITCH_SOURCE = "switch:ny-edge/wan0"


def link_toml(directory: Path, capacity: str) -> str:
    """The link ny:chi. Its switch is a closed port on loopback, since its counts are in the store already."""
    community = directory / "community"
    community.write_text("public")
    community.chmod(0o600)
    return SITES_TOML + f"""
[[switch]]
name = "ny-edge"
address = "127.0.0.1:9"
community_file = "{community}"

[[link]]
name = "ny:chi"
capacity = "{capacity}"
switch = "ny-edge"
interface = "wan0"
direction = "out"
"""


class MadeUpStore:
    def __init__(self, lines: IO[str]) -> None:
        self._lines = lines

    def frame(self, host: str, start: int, sources: Iterable[str], seconds: int = 1) -> None:
        """Begins a frame. One of an hour is stored as that hour's first minute, and rolls up like sixty real ones."""
        self._lines.write(f"frame\t{host}\t{start}\t{min(seconds, 60)}\n")
        self._lines.writelines(f"cover\t{source}\t{start}\t{start + seconds}\n" for source in sources)

    def row(self, dataset: str, latencies: Mapping[int, int] | None = None, **fields: object) -> None:
        words = [f"{name}={value}" for name, value in fields.items()]
        words += [f"latency={ns}:{count}" for ns, count in (latencies or {}).items()]
        self._lines.write("\t".join(["row", dataset, *words]) + "\n")

    def transfer(self, direction: str, packets: int, local: str, peer: str, **fields: object) -> None:
        """One end of a transfer from ny to chi, which the sender opened: `direction` is "sent" or "received"."""
        sends = direction == "sent"
        self.row("traffic", None, local=local, peer=peer, protocol="tcp", opened="yes" if sends else "no",
                 local_site="ny" if sends else "chi", site="chi" if sends else "ny", **fields,
                 **{f"{direction}_bytes": packets * PACKET_BYTES, f"{direction}_packets": packets})

    def switch(self, start: int, packets: int, seconds: int = 1) -> None:
        self.frame("hub", start, [SWITCH_SOURCE], seconds)
        self.row("switches", switch="ny-edge", interface="wan0", direction="out", packets=packets, seconds=seconds,
                 bytes=packets * (PACKET_BYTES + FRAMING_BYTES))

    def requests(self, latencies: Mapping[int, int], network_ns: int, **fields: object) -> None:
        """NFS requests, as their number by nanoseconds. A twentieth of their time is queueing."""
        ops = sum(latencies.values())
        total = sum(ns * count for ns, count in latencies.items())
        self.row("nfs", latencies, ops=ops, split_ops=ops, bytes=ops * 4096, total_ns=total, queue_ns=total // 20,
                 network_ns=ops * network_ns, server_ns=total - total // 20 - ops * network_ns, **fields)

    def finding(self, name: str, started_at: int, ended_at: int | None, **fields: object) -> None:
        """`fields` are kind, severity, subject, about and evidence."""
        # A hub closes an open finding once its sources have expired.
        sources = [] if ended_at else [["made up", started_at, started_at + 86400, False]]
        body = {"format": 1, "id": name, "key": name, "revision": 1, "witnesses": sources, "started_at": started_at,
                "detected_at": started_at + 5, **({"ended_at": ended_at} if ended_at else {}), **fields}
        self._lines.write(f"record\tfindings\t{name}\t{started_at}\t{ended_at or END_OF_TIME}\t{json.dumps(body)}\n")


@contextmanager
def made_up_store(directory: Path) -> Iterator[MadeUpStore]:
    tool = Path(inquest_binary()).with_name("fill_store")
    with subprocess.Popen([tool, directory], stdin=subprocess.PIPE, text=True, errors="surrogateescape") as process:
        assert process.stdin
        yield MadeUpStore(process.stdin)
    if process.returncode != 0:
        raise LabError(f"{tool} ended with status {process.returncode}")
