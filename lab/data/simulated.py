"""Simulated NFS latency through the product's detectors. lab/tools/simulate.cpp describes the noise and the modes."""

import subprocess
from pathlib import Path

from demo.binary import inquest_binary

SHAPES = ("steady", "noisy", "spiky", "bursty", "wandering", "drifting", "daily")
DAY = 86_400


def simulate(mode: str, shape: str, seed: int, count: int, seconds: int, percent: int = 0) -> list[list[int]]:
    """The columns of what the tool printed."""
    argv = [Path(inquest_binary()).with_name("simulate"), mode, shape, seed, count, seconds, percent]
    lines = subprocess.run(list(map(str, argv)), stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    return [list(map(int, column)) for column in zip(*map(str.split, lines))]
