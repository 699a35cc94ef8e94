"""Kernel maps

This figure is calculated, not measured. The sizes of the maps are read from an agent in the QEMU guest, with NFS loaded
and the default configuration. Each map counts as full, including the kernel's overhead for each entry and for each CPU.
Socket storage is not included. It adds about 300 bytes for each open socket.
"""

from collections.abc import Mapping

from bench.figures import Figure
from lab.guest.qemu import Guest

CPUS = 256
HASH, ARRAY, PERCPU_HASH, PERCPU_ARRAY, LRU_HASH, LRU_PERCPU_HASH, TRIE, RING = 1, 2, 5, 6, 9, 10, 11, 27
HASH_ENTRY_BYTES, BUCKET_BYTES, TRIE_NODE_BYTES, PER_CPU_BOOKKEEPING_BYTES = 48, 16, 40, 128

READ_MAPS = """
modprobe nfsv4
$INQUEST agent --data /tmp/data 2>/tmp/log & agent=$!
until grep -q ready /tmp/log; do kill -0 $agent; sleep 0.5; done
grep -q rpc_ <(bpftool link show; bpftool prog show)
for file in $(grep -l map_type /proc/$agent/fdinfo/*); do cat $file; echo; done
"""


def map_bytes(about: Mapping[str, str]) -> int:
    kind, entries = int(about["map_type"]), int(about["max_entries"])
    key, value = (-(-int(about[name]) // 8) * 8 for name in ("key_size", "value_size"))
    if kind in (PERCPU_HASH, PERCPU_ARRAY, LRU_PERCPU_HASH):
        value = 8 + value * CPUS
    if kind in (HASH, PERCPU_HASH, LRU_HASH, LRU_PERCPU_HASH):
        buckets = 1 << (entries - 1).bit_length()
        return ((entries + CPUS) * (HASH_ENTRY_BYTES + key + value) + buckets * BUCKET_BYTES
                + CPUS * PER_CPU_BOOKKEEPING_BYTES)
    if kind == TRIE:
        # As many inner nodes as leaves.
        return 2 * entries * (TRIE_NODE_BYTES + key + value)
    return entries if kind == RING else entries * value


def measure() -> list[Figure]:
    with Guest("6.12") as guest:
        listing = guest.check(READ_MAPS, timeout=900)
    maps = [dict(line.split(":\t", 1) for line in text.splitlines()) for text in listing.strip().split("\n\n")]
    by_id = {about["map_id"]: about for about in maps}
    megabytes = sum(map(map_bytes, by_id.values())) / 1e6
    return [Figure(f"all {len(by_id)} maps on {CPUS} CPUs", [megabytes], "{:.0f} MB", "128 MB")]
