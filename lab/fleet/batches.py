"""The agents' protocol, written from docs/method/protocol.md: for simulated agents, and for bad batches."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import zstandard

PUSH_PATH = "/api/v1/push"
TRAFFIC_KEYS = ("user", "uid", "program", "job", "cgroup", "site", "local_site", "local", "peer", "protocol", "port",
                "opened")

Text = str | bytes
Row = tuple[Sequence[Text], Sequence[int]]
Interval = tuple[str, int, int, str]  # Source, since, until, problem.


def number(value: int) -> bytes:
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(out) + bytes([value])


def text(value: Text) -> bytes:
    raw = value.encode() if isinstance(value, str) else value
    return number(len(raw)) + raw


def latency_bucket(ns: int) -> int:
    shift = max(0, ns.bit_length() - 4)
    return shift * 8 + (ns >> shift)


def traffic_row(sent_bytes: int, **keys: Text) -> Row:
    return [keys.get(name, "") for name in TRAFFIC_KEYS], [sent_bytes]


def block(rows: Sequence[Row], latencies: Sequence[Mapping[int, int]] = ()) -> bytes:
    """`latencies` has each row's counts by bucket, if the dataset has a histogram."""
    keys = []
    for column in zip(*(row[0] for row in rows)):
        ids = {value: index for index, value in enumerate(dict.fromkeys(column))}
        references = b"".join(number(ids[value]) for value in column) if len(ids) > 1 else b""
        keys.append(number(len(ids)) + b"".join(map(text, ids)) + references)
    measures = [b"".join(map(number, column)) for column in zip(*(row[1] for row in rows))]
    sections = b"".join(number(len(part)) + b"".join(map(text, part)) for part in (keys, measures))
    histograms = b""
    for counts in latencies:
        buckets = sorted(counts)
        histograms += number(len(buckets)) + b"".join(
            number(bucket - before) + number(counts[bucket]) for before, bucket in zip([0, *buckets], buckets))
    return number(1) + number(len(rows)) + sections + text(histograms)


def frame(serial: int, start: int, blocks: Mapping[str, bytes], span: int = 1,
          coverage: Iterable[Interval] | None = None) -> bytes:
    """For a batch of format 1."""
    return number(serial) + _counts(start, blocks, span, coverage)


def piece(numbers: Iterable[range], start: int, blocks: Mapping[str, bytes], span: int = 1,
          coverage: Iterable[Interval] | None = None, complete: bool = False) -> bytes:
    """For a batch of format 2."""
    bounds = [bound for each in numbers for bound in (each.start, each.stop)]
    steps = b"".join(number(bound - before) for before, bound in zip([0, *bounds], bounds))
    return text(steps) + number(complete) + _counts(start, blocks, span, coverage)


def _counts(start: int, blocks: Mapping[str, bytes], span: int, coverage: Iterable[Interval] | None) -> bytes:
    """Without `coverage`, it vouches for its own span of traffic."""
    intervals = [("traffic", start, start + span, "")] if coverage is None else coverage
    covered = b"".join(text(source) + number(since) + number(until) + text(problem)
                       for source, since, until, problem in intervals)
    data = b"".join(text(name) + text(content) for name, content in blocks.items())
    return number(start) + number(span) + text(covered) + data


def content(host: Text, frames: Iterable[bytes], store_id: str = "1", version: str = "0.1.0",
            resolution: int = 1, stopping: bool = False) -> bytes:
    status = text(version) + number(resolution) + number(4 if stopping else 0) + number(0) * 2
    return text(host) + text(store_id) + text(status) + b"".join(map(text, frames))


def packed(unpacked: bytes, protocol: int = 1) -> bytes:
    return b"INQB" + number(protocol) + zstandard.ZstdCompressor(write_checksum=True).compress(unpacked)


def batch(host: Text, frames: Iterable[bytes], store_id: str = "1", resolution: int = 1,
          stopping: bool = False) -> bytes:
    return packed(content(host, frames, store_id, resolution=resolution, stopping=stopping))


def run_batch(host: str, run: str, pieces: Sequence[bytes] = (), *, live: bool = False, known: int = 0,
              offered: int = 2**62, sender: str = "1", run_host: str = "", resolution: int = 1,
              commit: str = "") -> bytes:
    """A batch of format 2."""
    status = text("0.2.0") + number(resolution) + number(0) * 3 + text(commit) + text("")
    unpacked = b"".join([text(host), text(sender), text(status), text(run_host or host), text(run), number(known),
                         number(offered), *map(text, pieces)])
    flags = (1 if live else 0) | (2 if pieces else 0)
    return b"INQB" + number(2) + number(flags) + zstandard.ZstdCompressor(1, write_checksum=True).compress(unpacked)


class _Reader:
    def __init__(self, content: bytes) -> None:
        self.content, self.place = content, 0

    def number(self) -> int:
        value = shift = 0
        while True:
            byte = self.content[self.place]
            value, shift, self.place = value | (byte & 0x7F) << shift, shift + 7, self.place + 1
            if byte < 0x80:
                return value

    def text(self) -> bytes:
        size = self.number()
        self.place += size
        return self.content[self.place - size:self.place]

    def ranges(self) -> list[range]:
        steps, found = _Reader(self.text()), [range(0)]
        while steps.place < len(steps.content):
            start = found[-1].stop + steps.number()
            found.append(range(start, start + steps.number()))
        return found[1:]


class Receipt(NamedTuple):
    verdict: str
    store: str
    host: str
    numbers: list[range]
    doubt: list[range]

    @staticmethod
    def of(body: bytes) -> "Receipt":
        """The answer to a batch of format 2."""
        receipt = _Reader(body.removeprefix(b"INQR\2"))
        *_, verdict = (receipt.number() for _ in range(3))
        store, host, cursor = receipt.text().decode(), receipt.text().decode(), _Reader(receipt.text())
        cursor.number()
        cursor.text()
        numbers, _times, doubt = (cursor.ranges() for _ in range(3))
        return Receipt(("stored", "later", "forked")[verdict], store, host, numbers, doubt)
