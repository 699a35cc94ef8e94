"""Chooses the novelty detector's parameters on the Numenta Anomaly Benchmark, and scores that on held-out series.

    python3 -m lab.data.nab ../shared

Each of NAB's folders is left out in turn. The candidate that scores best on the others is scored on it.
"""

import csv
import json
import runpy
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from demo.binary import inquest_binary


@dataclass(frozen=True)
class Outcome:
    held_out: float
    by_folder: dict[str, float]
    best: str  # On all series.
    built_in: str


def unix(stamp: str) -> int:
    return int(datetime.fromisoformat(stamp[:19]).replace(tzinfo=timezone.utc).timestamp())


def cross_validate(shared: Path) -> Outcome:
    data, score_series = shared / "data" / "nab", runpy.run_path(str(shared / "tools" / "nab_score.py"))["score_series"]
    labels = json.loads((data / "windows.json").read_text())
    names = list(labels)
    times = {name: [unix(row[0]) for row in csv.reader((data / name).read_text().splitlines()[1:])] for name in names}
    row_of = {name: {time: row for row, time in reversed(list(enumerate(times[name])))} for name in names}
    tool = Path(inquest_binary()).with_name("novelty_grid")
    built_in, *lines = subprocess.check_output([tool, *(data / name for name in names)], text=True).splitlines()

    results: dict[str, dict[str, tuple[float, int]]] = defaultdict(dict)
    for candidate, place, found in (line.split("\t") for line in lines):
        name = names[int(place)]
        windows = [(row_of[name][unix(start)], row_of[name][unix(end)]) for start, end in labels[name]]
        detections = [row_of[name][int(time)] for time in found.split()]
        results[candidate][name] = score_series(len(times[name]), windows, detections)

    def score(choices: Iterable[tuple[str, str]]) -> float:
        figures = [(*results[candidate][name], len(labels[name])) for candidate, name in choices]
        raw, scored, labelled = (sum(column) for column in zip(*figures))
        return float(100 * (raw + scored) / (labelled + scored))

    def best_on(some: list[str]) -> str:
        return max(results, key=lambda candidate: score((candidate, name) for name in some))

    folders = {name: name.split("/")[0] for name in names}
    chosen = {folder: best_on([name for name in names if folders[name] != folder]) for folder in set(folders.values())}
    by_folder = {folder: score((chosen[folder], name) for name in names if folders[name] == folder)
                 for folder in sorted({folders[name] for name in names if labels[name]})}
    return Outcome(score((chosen[folders[name]], name) for name in names), by_folder, best_on(names), built_in)


if __name__ == "__main__":
    print(cross_validate(Path(sys.argv[1])))
