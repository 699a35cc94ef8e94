"""Rigs in the QEMU guest."""
