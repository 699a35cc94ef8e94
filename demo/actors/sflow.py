"""sflow.py INTERFACE RATE COLLECTOR PORT samples one in RATE of the packets that leave INTERFACE, as a switch does."""

import ctypes
import itertools
import socket
import struct
import sys
import time

ETH_P_ALL, SO_ATTACH_FILTER, HEADER_BYTES = 3, 26, 64
LOAD_WORD, MODULO, JUMP_IF_EQUAL, RETURN = 0x20, 0x94, 0x15, 0x06
PACKET_TYPE, RANDOM_NUMBER = 0xFFFFF004, 0xFFFFF038


def open_sampler(interface: str, rate: int) -> socket.socket:
    """The kernel chooses the packets, by a classic BPF filter."""
    steps = [(LOAD_WORD, 0, 0, PACKET_TYPE), (JUMP_IF_EQUAL, 0, 4, socket.PACKET_OUTGOING),
             (LOAD_WORD, 0, 0, RANDOM_NUMBER), (MODULO, 0, 0, rate), (JUMP_IF_EQUAL, 0, 1, 0),
             (RETURN, 0, 0, 0xFFFF), (RETURN, 0, 0, 0)]
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    sampler = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    sampler.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, struct.pack("HP", len(steps), ctypes.addressof(program)))
    sampler.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
    sampler.bind((interface, ETH_P_ALL))
    return sampler


def tagged(kind: int, data: bytes) -> bytes:
    return struct.pack("!II", kind, len(data)) + data


def export(interface: str, rate: int, collector: tuple[str, int]) -> None:
    sampler, sender = open_sampler(interface, rate), socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    index, began = socket.if_nametoindex(interface), time.monotonic()
    for number in itertools.count(1):
        frame = sampler.recv(0xFFFF)
        header = frame[:HEADER_BYTES]
        record = tagged(1, struct.pack("!4I", 1, len(frame), 0, len(header)) + header + bytes(-len(header) % 4))
        sample = tagged(1, struct.pack("!8I", number, index, rate, number * rate, 0, 0, index, 1) + record)
        uptime_ms = int((time.monotonic() - began) * 1000)
        sender.sendto(struct.pack("!7I", 5, 1, 0, 0, number, uptime_ms, 1) + sample, collector)


export(sys.argv[1], int(sys.argv[2]), (sys.argv[3], int(sys.argv[4])))
