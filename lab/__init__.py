"""Rigs for the tests and the benchmarks. They build on the namespaces and the guest of demo/."""
