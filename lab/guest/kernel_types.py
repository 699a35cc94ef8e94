"""Edits the guest's description of its types, to stand in for kernels that Debian does not have.

The copy is mounted over /sys/kernel/btf/vmlinux, where libbpf reads it. The kernel itself stays as it is.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager

from lab.guest.qemu import Guest

PATH = "/sys/kernel/btf/vmlinux"
STRUCT, UNION = 4, 5
# After a type's three words: by its kind, some bytes once, or some for each of its items.
BYTES_ONCE = {1: 4, 3: 12, 14: 4, 17: 4}
BYTES_AN_ITEM = {STRUCT: 12, UNION: 12, 6: 8, 13: 8, 15: 12, 19: 12}


class KernelTypes:
    """Nothing changes its size, because the types of modules refer to these by position."""

    def __init__(self, btf: bytes) -> None:
        self.data = bytearray(btf)
        header, types, types_size, strings = struct.unpack_from("<4I", btf, 4)
        self._strings: int = header + strings
        self._members: dict[str, list[int]] = {}
        at = header + types
        while at < header + types + types_size:
            info = struct.unpack_from("<I", btf, at + 4)[0]
            kind, items = info >> 24 & 31, info & 0xffff
            if kind in (STRUCT, UNION):
                for member in range(at + 12, at + 12 + 12 * items, 12):
                    self._members.setdefault(f"{self._name(at)}.{self._name(member)}", []).append(member)
            at += 12 + BYTES_ONCE.get(kind, 0) + BYTES_AN_ITEM.get(kind, 0) * items

    def _name_start(self, record: int) -> int:
        return self._strings + int(struct.unpack_from("<I", self.data, record)[0])

    def _name(self, record: int) -> str:
        start = self._name_start(record)
        return self.data[start:self.data.index(0, start)].decode()

    def __contains__(self, member: str) -> bool:
        return member in self._members

    def hide(self, member: str) -> None:
        """Takes the first letter from "struct.member". A struct without a name is the empty text."""
        for record in self._members[member]:
            struct.pack_into("<I", self.data, record, self._name_start(record) - self._strings + 1)

    def replace(self, member: str, name: str, type_of: str, place_of: str) -> None:
        """Gives a member a name that is no longer than its own, and the type and the place of two others."""
        start = self._name_start(self._members[member][0])
        self.data[start:start + len(name) + 1] = name.encode() + b"\0"
        for record in self._members[member]:
            for word, model in ((4, self._members[type_of][0]), (8, self._members[place_of][0])):
                self.data[record + word:record + word + 4] = self.data[model + word:model + word + 4]


def read_types(guest: Guest) -> KernelTypes:
    guest.check(f"dd if={PATH} of=$WORK/types obs=256k status=none")
    return KernelTypes((guest.work / "types").read_bytes())


@contextmanager
def described_as(guest: Guest, types: KernelTypes) -> Iterator[None]:
    (guest.work / "types").write_bytes(types.data)
    guest.check(f"cp $WORK/types /tmp/types; mount --bind /tmp/types {PATH}")
    try:
        yield
    finally:
        guest.check(f"umount {PATH}")
