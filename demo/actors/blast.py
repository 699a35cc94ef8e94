"""blast.py ADDRESS PORT MBIT sends UDP at a fixed rate, whatever is lost. blast.py PORT only holds the port open."""

import signal
import socket
import sys
import time

PAYLOAD = bytes(1400)


def send(address: str, port: int, mbit: float) -> None:
    handle = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    interval = len(PAYLOAD) * 8 / (mbit * 1e6)
    due = time.monotonic()
    while True:
        now = time.monotonic()
        # After a stall, catching up would be one long burst.
        due = max(due, now - 0.02)
        while due < now:
            handle.sendto(PAYLOAD, (address, port))
            due += interval
        time.sleep(0.004)


if len(sys.argv) == 2:
    sink = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    sink.bind(("", int(sys.argv[1])))
    signal.pause()
else:
    send(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))
