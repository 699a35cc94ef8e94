"""Reaching a hub that runs on a host of the namespace lab."""

import http.client
import json
import signal
import socket
import ssl
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from demo.binary import inquest_binary
from demo.netns.daemon import Daemon
from demo.netns.hosts import Host
from demo.wait import wait_for
from lab.fleet.batches import PUSH_PATH

# It only ends a hang. On a busy machine, one answer from four ClickHouse servers can take over a minute.
HUNG_AFTER_S = 300


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


def reload(daemon: Daemon, outcome: str = "reloaded the configuration") -> None:
    """Sends SIGHUP, and waits for the log to say `outcome` once more."""
    before = daemon.log().count(outcome)
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: daemon.log().count(outcome) > before, outcome)


def make_certificate(directory: Path, name: str, address: str) -> Path:
    """A self-signed NAME.pem for `address`, and NAME.key beside it."""
    certificate = directory / f"{name}.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{address}", "-days", "2",
                    "-keyout", certificate.with_suffix(".key"), "-out", certificate], check=True, capture_output=True)
    return certificate


class HubClient:
    """Calls `url` from `host`."""

    def __init__(self, host: Host, url: str, ca_file: Path | None = None) -> None:
        self.host, self.url, self.ca_file = host, url, ca_file
        address, _, port = url.partition("//")[2].rpartition(":")
        self.address = address, int(port)

    def connect(self) -> socket.socket:
        with self.host.inside():
            connection = socket.create_connection(self.address, timeout=HUNG_AFTER_S)
        if self.ca_file is None:
            return connection
        return ssl.create_default_context(cafile=self.ca_file).wrap_socket(connection, server_hostname=self.address[0])

    def request(self, path: str, body: bytes | None = None, token: str = "",
                headers: Mapping[str, str] | None = None) -> Answer:
        connection = http.client.HTTPConnection(*self.address)
        connection.sock = self.connect()
        try:
            bearer = {"Authorization": f"Bearer {token}"} if token else {}
            connection.request("GET" if body is None else "POST", path, body, {**bearer, **(headers or {})})
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())
        finally:
            connection.close()

    def push(self, batch: bytes, token: str = "", headers: Mapping[str, str] | None = None) -> Answer:
        return self.request(PUSH_PATH, batch, token, headers)

    def run(self, *arguments: object) -> "subprocess.CompletedProcess[str]":
        """An inquest command with --hub."""
        return self.host.run([inquest_binary(), *arguments, "--hub", self.url], check=False)
