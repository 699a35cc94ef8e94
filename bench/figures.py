"""What a benchmark reports, and how variants are compared."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

Sample = TypeVar("Sample")


class Figure(NamedTuple):
    """One row of a table. `form` shows one sample, as in "{:.0f} ms"; the row gives their median and range."""

    what: str
    samples: Sequence[float]
    form: str = "{:.3f}"
    target: str = ""


def interleaved(variants: Mapping[str, Callable[[], Sample]], rounds: int) -> dict[str, list[Sample]]:
    """Runs every variant once in each round. The order turns, so that drift favours none."""
    names = list(variants)
    samples: dict[str, list[Sample]] = {name: [] for name in names}
    for number in range(rounds):
        turn = number % len(names)
        for name in names[turn:] + names[:turn]:
            samples[name].append(variants[name]())
    return samples


def ratios(samples: Sequence[float], baseline: Sequence[float]) -> list[float]:
    """Each sample against the baseline's of the same round."""
    return [sample / base for sample, base in zip(samples, baseline, strict=True)]


def table(figures: Sequence[Figure]) -> str:
    lines = ["| what | median | range | runs | target |", "|---|---|---|---|---|"]
    for what, samples, form, target in figures:
        spread = f"{form.format(min(samples))} to {form.format(max(samples))}" if len(samples) > 1 else ""
        lines.append(f"| {what} | {form.format(statistics.median(samples))} | {spread} | {len(samples)} | {target} |")
    return "\n".join(lines)
