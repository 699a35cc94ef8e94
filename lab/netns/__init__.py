"""Rigs in network namespaces."""
