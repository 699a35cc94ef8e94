"""A service that fetches files for its users, and logs each transfer as a line of JSON when it has ended.

    cache.py ADDRESS PORT FILE LOG USER:MBIT:OWN_PORT...
"""

import json
import sys
import threading
import time
from http.client import HTTPConnection

address, port, file, log_path, *orders = sys.argv[1:]
log = open(log_path, "ab", buffering=0)


def fetch(user: str, mbit: str, own_port: str) -> None:
    origin = HTTPConnection(address, int(port), source_address=("", int(own_port)))
    while True:
        began = time.time()
        origin.request("GET", f"/{file}")
        size = len(origin.getresponse().read())
        ended = time.time()
        log.write(json.dumps({"time": ended, "user": user, "bytes": size, "seconds": ended - began}).encode() + b"\n")
        time.sleep(max(0, began + size * 8 / (float(mbit) * 1e6) - ended))


for order in orders:
    threading.Thread(target=fetch, args=order.split(":")).start()
