"""Replays a pinned release: gives copies of its stores to the binary under test, and takes down what that says.

lab/data/pin_release.py does this with the release itself, and tests/release with today's binary. The wall clock stands
still at the moment of the recording, so nothing expires and every answer is the same each time.
"""

import json
import lzma
import subprocess
import tarfile
import threading
import time
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from demo.binary import inquest_binary
from demo.error import LabError
from demo.netns.daemon import Daemon
from demo.netns.hosts import Host, Lab
from lab.fleet.cluster import Server, current_clickhouse, store_toml
from lab.fleet.hubs import Answer, HubClient
from lab.guest.trace_rig import LOCAL_FILE, WORKLOAD, Trace, TraceRig
from lab.netns.clocks import FAKETIME

FIXTURES = Path(__file__).resolve().parents[2] / "tests/fixtures"
WEBHOOK_PORT = 9100
AGENT_HOST = "ny-2"
BATCHES = ("agent.batch", "storage.batch")
SECRETS = {"token": "token-of-the-agents", "read-token": "token-of-the-readers", "community": "nobody-listens"}

# A command, and its options as the JSON API takes them.
Question = tuple[str, Mapping[str, object]]


class Pinned:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        manifest = json.loads((directory / "manifest.json").read_text())
        self.commit: str = manifest["commit"]
        self.now: int = manifest["now"]

        # For the hub's store, for it once it has BATCHES, and for the agent's store.
        self.questions: dict[str, dict[str, Question]] = manifest["questions"]

    def json(self, name: str) -> Any:
        return json.loads((self.directory / name).read_text())

    def answers(self, group: str) -> dict[str, Any]:
        return {name: self.json(f"{group}/{name}.json") for name in self.questions[group]}


def pinned_releases() -> list[Pinned]:
    return [Pinned(directory) for directory in sorted(FIXTURES.glob("release-*"))]


def post_to_clickhouse(server: Server, body: bytes, **parameters: str) -> bytes:
    """For rows, which need not be text."""
    answer = HubClient(server.host, server.url).request(f"/?{urlencode(parameters)}", body)
    if answer.status != 200:
        raise LabError(answer.body.decode(errors="replace"))
    return answer.body


class Inbox(HTTPServer):
    """Keeps the body of each POST to a port on a host's loopback."""

    def __init__(self, host: Host, port: int, status: int = 200) -> None:
        self.bodies: list[bytes] = []
        bodies = self.bodies

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(status)
                self.end_headers()

            def log_message(self, format: str, *_: Any) -> None:
                pass

        with host.inside():
            super().__init__(("127.0.0.1", port), Handler)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_bind(self) -> None:
        """Without the look-up of its own name."""
        self.socket.bind(self.server_address)

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class ReplayedHub(HubClient):
    def __init__(self, host: Host, daemon: Daemon) -> None:
        super().__init__(host, daemon.url())
        self.daemon = daemon

    def get(self, path: str) -> Answer:
        answer = self.request(path, token=SECRETS["read-token"])
        if answer.status != 200:
            raise LabError(f"{path}: {answer.status} {answer.body.decode()}")
        return answer

    def answers(self, questions: Mapping[str, Question]) -> dict[str, Any]:
        return {name: self.get(f"/api/v1/{command}?{urlencode(options)}").json()
                for name, (command, options) in questions.items()}

    def take(self, batch: bytes) -> None:
        if (answer := self.push(batch, SECRETS["token"])).status != 200:
            raise LabError(f"a batch is refused: {answer.status} {answer.body.decode()}")


class Replay:
    def __init__(self, lab: Lab, pinned: Pinned) -> None:
        self.lab, self.pinned = lab, pinned
        self.host = lab.namespace("replay")
        for name, secret in SECRETS.items():
            lab.write(name, secret, 0o600)
        self._settings = (pinned.directory / "inquest.toml").read_text()
        self.config = lab.write("pinned.toml", self._settings)
        self._clock = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(pinned.now))

    def let_the_clock_run(self) -> None:
        """For what starts from now on. An agent needs it."""
        self._clock = f"{self.pinned.now - int(time.time()):+d}"

    def store(self, name: str) -> Path:
        """A fresh copy of the hub's or the agent's."""
        with tarfile.open(self.pinned.directory / f"{name}-store.tar.xz") as archive:
            archive.extractall(self.lab.directory / name)
        return self.lab.directory / name

    def use_empty_clickhouse(self) -> Server:
        server = current_clickhouse(self.host)
        self.lab.write(self.config.name, self._settings + store_toml([server]))
        return server

    def use_clickhouse(self) -> None:
        server, dump = self.use_empty_clickhouse(), self.pinned.directory / "clickhouse"
        for statement in (dump / "schema.sql").read_text().splitlines():
            server.sql(statement)
        for rows in dump.glob("*.tsv.xz"):
            insert = f"INSERT INTO inquest.{rows.name.partition('.')[0]} FORMAT TabSeparated"
            post_to_clickhouse(server, lzma.decompress(rows.read_bytes()), query=insert)

    def run(self, *arguments: object) -> str:
        return self.host.run(self._argv(*arguments)).stdout

    def answers(self, store: Path, questions: Mapping[str, Question]) -> dict[str, Any]:
        """By the commands, without a hub."""
        def words(options: Mapping[str, object]) -> list[object]:
            return [value if name == "subject" else f"--{name}={value}" for name, value in options.items()]

        return {name: json.loads(self.run(command, *words(options), "--data", store, "--json"))
                for name, (command, options) in questions.items()}

    def start_hub(self, store: Path | None = None) -> ReplayedHub:
        """Without a store, it is for ClickHouse."""
        directory = store or self.lab.directory / "unused"
        return ReplayedHub(self.host, self._start("hub", directory, "--host", "hub", "--listen", "127.0.0.1:0"))

    def start_agent(self, store: Path, hub: ReplayedHub) -> Daemon:
        return self._start("agent", store, "--host", AGENT_HOST, "--cgroup", self.host.cgroup, "--hub", hub.url)

    def _argv(self, *arguments: object) -> list[object]:
        return ["env", "TZ=UTC", f"LD_PRELOAD={FAKETIME}", f"FAKETIME={self._clock}", "DONT_FAKE_MONOTONIC=1",
                "NO_FAKE_STAT=1", inquest_binary(), *arguments, "--config", self.config]

    def _start(self, verb: str, store: Path, *options: object) -> Daemon:
        with open(self.lab.directory / f"{verb}.log", "w") as log:
            process = self.host.spawn(self._argv(verb, "--data", store, *options), stdout=log, stderr=subprocess.STDOUT)
        daemon = Daemon(process, Path(log.name), [], store)
        daemon.wait_until_ready()
        return daemon


def trace_of_reads(rig: TraceRig, delay_ms: int, baseline: Path | None = None) -> Trace:
    """600 reads of ext4, of which 50 go to a disk that takes `delay_ms`."""
    rig.slow_part(delay_ms)
    against = f"--baseline {baseline}" if baseline else ""
    return rig.trace(f"'ext4_file_*,ext4_map_blocks' {against} -- {WORKLOAD} mixed {LOCAL_FILE} 600")
