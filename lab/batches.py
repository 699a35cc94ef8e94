"""The agents' protocol, written from docs/hub.md: for simulated agents, and for batches that no agent would send."""

from collections.abc import Iterable, Mapping, Sequence

import zstandard

PUSH_PATH = "/api/v1/push"
TRAFFIC_KEYS = ("user", "uid", "program", "job", "cgroup", "site", "local_site", "local", "peer", "protocol", "port",
                "opened")

Text = str | bytes
Row = tuple[Sequence[Text], Sequence[int]]
Stretch = tuple[str, int, int, str]  # Source, since, until, problem.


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
          coverage: Iterable[Stretch] | None = None) -> bytes:
    """Without `coverage`, it vouches for its own span of traffic."""
    stretches = [("traffic", start, start + span, "")] if coverage is None else coverage
    covered = b"".join(text(source) + number(since) + number(until) + text(problem)
                       for source, since, until, problem in stretches)
    data = b"".join(text(name) + text(content) for name, content in blocks.items())
    return number(serial) + number(start) + number(span) + text(covered) + data


def content(host: Text, frames: Iterable[bytes], store_id: str = "1", version: str = "0.1.0",
            resolution: int = 1) -> bytes:
    status = text(version) + number(resolution) + number(0) * 3
    return text(host) + text(store_id) + text(status) + b"".join(map(text, frames))


def packed(unpacked: bytes, protocol: int = 1) -> bytes:
    return b"INQB" + number(protocol) + zstandard.ZstdCompressor(write_checksum=True).compress(unpacked)


def batch(host: Text, frames: Iterable[bytes], store_id: str = "1", resolution: int = 1) -> bytes:
    return packed(content(host, frames, store_id, resolution=resolution))
