"""A Debian kernel under QEMU, with an NFS server."""
