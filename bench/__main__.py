"""Runs benchmarks and prints their sections of docs/method/performance.md."""

import argparse
import importlib
import os
import platform
import re
import sys
from pathlib import Path

from bench.figures import table

DIRECTORY = Path(__file__).resolve().parent
PAGE = DIRECTORY.parent / "docs/method/performance.md"
NAMES = sorted(path.stem for path in DIRECTORY.glob("*.py") if "\ndef measure(" in path.read_text())


def machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    version = ".".join(platform.release().split(".")[:2])
    return f"{os.cpu_count()} CPUs ({model[1] if model else platform.machine()}), Linux {version}"


def section(name: str) -> str:
    module = importlib.import_module(f"bench.{name}")
    title, _, method = (module.__doc__ or name).strip().partition("\n")
    return (f"## {title.rstrip('.')}\n\n{table(module.measure())}\n\n{method.strip()}\n\n"
            f"Command: `bench/run {name}`. Machine: {machine()}.\n")


def rewrite(name: str, text: str) -> None:
    """A section is known by the command at its end."""
    before, *sections = re.split(r"\n(?=## )", PAGE.read_text())
    places = [place for place, each in enumerate(sections) if f"Command: `bench/run {name}`" in each]
    if places:
        sections[places[0]] = text
    else:
        sections.append(text)
    PAGE.write_text("\n".join([before, *sections]))


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)} (default: all)")
    parser.add_argument("--write", action="store_true", help="also put the sections into docs/method/performance.md")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"no such benchmark: {', '.join(sorted(unknown))}")
    for name in options.names or NAMES:
        print(f"Running {name}...", file=sys.stderr, flush=True)
        text = section(name)
        print(text, flush=True)
        if options.write:
            rewrite(name, text)


if __name__ == "__main__":
    main()
