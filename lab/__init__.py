"""Rigs shared by the tests, the benchmarks and the demo."""
