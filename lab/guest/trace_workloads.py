"""Workloads for `inquest trace` that know exactly what they asked of the kernel. They run in the guest.

    read FILE COUNT [SLOW]    direct 4 KiB reads; SLOW of them, spread over the last nine tenths, from the slow part
    spaced FILE COUNT         direct 4 KiB reads, with time between them for the kernel's workers to finish
    mixed FILE COUNT          cached reads, of which each twelfth misses the cache in the slow part
    tcp COUNT                 round trips over loopback
    spaced_tcp COUNT          the same, with time for each packet to arrive even if ksoftirqd has to deliver it
    files DIRECTORY COUNT     makes so many files of 6 KiB
    threads FILE COUNT GO     once GO exists: COUNT reads in each of an old thread, a new thread and a new process
"""

import mmap
import os
import sys
import time

BLOCK = 4096
# lab/guest/trace_rig.py puts the blocks from here on behind the delay.
FIRST_SLOW_BLOCK = 1024
SLOW_BLOCKS = 256


def read(path: str, count: str, slow: str = "0") -> None:
    """Prints how many reads took 15 ms or more."""
    reads = int(count)
    slow_reads = [reads // 10 + turn * (reads * 9 // 10) // int(slow) for turn in range(int(slow))]
    slow_blocks = {turn: FIRST_SLOW_BLOCK + place for place, turn in enumerate(slow_reads)}
    file = os.open(path, os.O_RDONLY | os.O_DIRECT)
    buffer = mmap.mmap(-1, BLOCK)
    buffer[0] = 1
    delayed = 0
    for turn in range(reads):
        start = time.monotonic()
        os.preadv(file, [buffer], slow_blocks.get(turn, turn % 64) * BLOCK)
        delayed += time.monotonic() - start >= 0.015
    os.close(file)
    print("delayed", delayed)


def spaced(path: str, count: str) -> None:
    buffer = mmap.mmap(-1, BLOCK)
    buffer[0] = 1
    time.sleep(0.2)
    file = os.open(path, os.O_RDONLY | os.O_DIRECT)
    for turn in range(int(count)):
        time.sleep(0.02)
        os.preadv(file, [buffer], turn % 64 * BLOCK)
    time.sleep(0.02)
    os.close(file)


def mixed(path: str, count: str) -> None:
    file = os.open(path, os.O_RDONLY)
    os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
    os.posix_fadvise(file, 0, 0, os.POSIX_FADV_RANDOM)
    for turn in range(int(count)):
        os.pread(file, BLOCK, (FIRST_SLOW_BLOCK + turn // 12 if turn % 12 == 11 else 0) * BLOCK)


def tcp(count: str, pause_s: float = 0) -> None:
    import socket  # Each import costs the other workloads a second under emulation.

    def pause() -> None:
        if pause_s:
            time.sleep(pause_s)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        pause()
        with socket.create_connection(listener.getsockname()) as near:
            pause()
            with listener.accept()[0] as far:
                for _ in range(int(count)):
                    for sender, receiver in ((near, far), (far, near)):
                        sender.send(b"x" * 100)
                        pause()
                        receiver.recv(100)
            pause()


def spaced_tcp(count: str) -> None:
    tcp(count, 0.002)


def files(directory: str, count: str) -> None:
    os.makedirs(directory, exist_ok=True)
    for number in range(int(count)):
        with open(f"{directory}/{number}", "wb") as file:
            file.write(b"x" * 6144)


def threads(path: str, count: str, go: str) -> None:
    import threading

    def work() -> None:
        while not os.path.exists(go):
            time.sleep(0.05)
        file = os.open(path, os.O_RDONLY)
        for _ in range(int(count)):
            os.pread(file, BLOCK, 0)

    old, new = threading.Thread(target=work), threading.Thread(target=work)
    old.start()
    print("waiting", flush=True)
    old.join()
    new.start()
    new.join()
    if os.fork() == 0:
        work()
    else:
        os.wait()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
