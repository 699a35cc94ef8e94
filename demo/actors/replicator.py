"""A service that copies data for its users, and counts their bytes on a Prometheus page.

    replicator.py PORT                                               receives
    replicator.py ADDRESS PORT METRICS_PORT USER:MBIT:OWN_PORT...    sends
"""

import socket
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

PIECE = bytes(32768)
copied: dict[str, int] = {}


class Metrics(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        lines = [f'repl_bytes_total{{user="{user}"}} {count}\n' for user, count in copied.items()]
        page = "".join(["# TYPE repl_bytes_total counter\n", *lines]).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)


def send(target: tuple[str, int], user: str, mbit: str, own_port: str) -> None:
    connection = socket.create_connection(target, source_address=("", int(own_port)))
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2 * len(PIECE))
    due = time.monotonic()
    while True:
        connection.sendall(PIECE)
        copied[user] += len(PIECE)
        due = max(due + len(PIECE) * 8 / (float(mbit) * 1e6), time.monotonic() - 0.1)
        time.sleep(max(0, due - time.monotonic()))


def receive(connection: socket.socket) -> None:
    while connection.recv(len(PIECE), socket.MSG_WAITALL):
        pass


if len(sys.argv) == 2:
    listener = socket.create_server(("", int(sys.argv[1])))
    while True:
        threading.Thread(target=receive, args=[listener.accept()[0]]).start()
else:
    orders = [order.split(":") for order in sys.argv[4:]]
    copied.update((order[0], 0) for order in orders)
    for order in orders:
        threading.Thread(target=send, args=[(sys.argv[1], int(sys.argv[2])), *order]).start()
    HTTPServer(("127.0.0.1", int(sys.argv[3])), Metrics).serve_forever()
