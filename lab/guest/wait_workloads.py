"""Workloads that wait for one thing, and print for how many seconds by their own clock. They run in the guest.

    fsync FILE          20 writes, each made durable
    read FILE           an open, 20 direct reads and a close
    ask PORT HOW        20 requests to `answer`; HOW is `recv`, or `poll` to wait in poll() first
    answer PORT         a server that takes 50 ms over each request
    lock FILE           takes the file's lock
    drain               reads standard input to its end
    compute             half a second of CPU time; prints the scheduler's count of its wait for a CPU
    relay FILE          one thread waits for a second, which does what `fsync` does, while eight more sleep
    sleepers COUNT      200 sends while so many threads sleep in recv()
"""

import _socket
import _thread
import fcntl
import mmap
import os
import select
import sys
import time
from collections.abc import Callable

ROUNDS = 20
BLOCK = 4096


def timed(step: Callable[[], object], rounds: int = ROUNDS) -> None:
    start = time.monotonic()
    for _ in range(rounds):
        step()
    print(time.monotonic() - start)


def fsync(path: str) -> None:
    file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def step() -> None:
        os.write(file, b"x" * BLOCK)
        os.fsync(file)

    timed(step)


def read(path: str) -> None:
    buffer = mmap.mmap(-1, BLOCK)

    def whole() -> None:
        file = os.open(path, os.O_RDONLY | os.O_DIRECT)
        for _ in range(ROUNDS):
            os.preadv(file, [buffer], 0)
        os.close(file)

    timed(whole, 1)


def listening(port: int) -> _socket.socket:
    listener = _socket.socket()
    listener.setsockopt(_socket.SOL_SOCKET, _socket.SO_REUSEADDR, 1)
    listener.bind(("127.0.0.1", port))
    listener.listen()
    return listener


def connected(port: int) -> _socket.socket:
    near = _socket.socket()
    near.connect(("127.0.0.1", port))
    return near


def accepted(listener: _socket.socket) -> int:
    return int(listener._accept()[0])  # type: ignore[attr-defined]


def ask(port: str, how: str) -> None:
    server = connected(int(port))

    def step() -> None:
        server.send(b"x")
        if how == "poll":
            select.select([server], [], [])
        server.recv(1)

    timed(step)


def answer(port: str) -> None:
    listener = listening(int(port))
    print("listening", flush=True)
    client = accepted(listener)
    while os.read(client, 1):
        time.sleep(0.05)
        os.write(client, b"x")


def lock(path: str) -> None:
    file = os.open(path, os.O_WRONLY)
    timed(lambda: fcntl.flock(file, fcntl.LOCK_EX), 1)


def drain() -> None:
    timed(sys.stdin.buffer.read, 1)


def compute() -> None:
    while time.process_time() < 0.5:
        sum(range(10_000))
    with open("/proc/self/schedstat") as figures:
        print(int(figures.read().split()[1]) / 1e9)


def relay(path: str) -> None:
    done = _thread.allocate_lock()
    done.acquire()

    def work() -> None:
        fsync(path)
        done.release()

    for _ in range(8):
        _thread.start_new_thread(time.sleep, (1000,))
    _thread.start_new_thread(work, ())
    done.acquire()


def sleepers(count: str) -> None:
    listener = listening(9001)
    sender, receiver, silent = connected(9001), accepted(listener), connected(9001)
    _thread.stack_size(1 << 17)
    for _ in range(int(count)):
        _thread.start_new_thread(silent.recv, (1,))
    time.sleep(2)
    for _ in range(200):
        sender.send(b"x")
        os.read(receiver, 1)
    os._exit(0)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
