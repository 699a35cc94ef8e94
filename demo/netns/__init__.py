"""Hosts and routers in network namespaces."""
