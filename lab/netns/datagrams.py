"""Sends and receives datagrams in exact patterns. It runs as a script, on a host of the lab.

    paced ADDRESS PORT DSCP MBITS SECONDS [ON OFF]   steadily, or ON seconds at a time with OFF seconds between
    dumps ADDRESS PORT PORTS PACKETS TIMES           PACKETS at once, spread over PORTS ports, five times a second
    subscribe GROUP PORT [deaf]                      joins a group on eth0; a deaf one never reads
"""

import socket
import struct
import sys
import time

PAYLOAD = bytes(1372)  # An IPv4 packet of 1,400 bytes.


def _socket(address: str) -> socket.socket:
    return socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM)


def paced(address: str, port: str, dscp: str, mbits: str, seconds: str, on: str = "", off: str = "0") -> None:
    out = _socket(address)
    option = (socket.IPPROTO_IPV6, socket.IPV6_TCLASS) if ":" in address else (socket.IPPROTO_IP, socket.IP_TOS)
    out.setsockopt(*option, int(dscp) << 2)
    length = float(on or seconds)
    for _ in range(round(float(seconds) / (length + float(off)))):
        began, sent = time.monotonic(), 0
        while sent * 8 < length * float(mbits) * 1e6:
            time.sleep(max(0, began + sent * 8 / float(mbits) / 1e6 - time.monotonic()))
            sent += 28 + out.sendto(PAYLOAD, (address, int(port)))
        time.sleep(float(off))


def dumps(address: str, port: str, ports: str, packets: str, times: str) -> None:
    out = _socket(address)
    for _ in range(int(times)):
        for number in range(int(packets)):
            out.sendto(PAYLOAD, (address, int(port) + number % int(ports)))
        time.sleep(0.203)


def subscribe(group: str, port: str, deaf: str = "") -> None:
    own, index = _socket(group), socket.if_nametoindex("eth0")
    own.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    own.bind((group, int(port)))
    if ":" in group:
        own.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP,
                       socket.inet_pton(socket.AF_INET6, group) + struct.pack("I", index))
    else:
        own.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP,
                       socket.inet_aton(group) + struct.pack("Ii", 0, index))
    print("joined", flush=True)
    time.sleep(3600 if deaf else 0)
    while True:
        own.recv(2048)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
