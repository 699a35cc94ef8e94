"""usage: tidy.py BUILD FILE...

Runs clang-tidy on the units of BUILD that hold the files, and fails if a file is in none.
"""
import json
import os
import re
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = ["clang-tidy-19", "--quiet"]
# Searching the libraries' unused templates is a third of the time. A template that is used is still checked.
USED_TEMPLATES_ONLY = ["--extra-arg=-fdelayed-template-parsing", "--extra-arg=-Wno-delayed-template-parsing-in-cxx20"]
# BPF C turns integers into pointers, asks the size of pointers and reads into them by design.
BPF_CHECKS = ("--checks=-performance-no-int-to-ptr,-bugprone-sizeof-expression,-bugprone-casting-through-void,"
              "-bugprone-multi-level-implicit-pointer-conversion")


def members(unit: Path) -> set[Path]:
    if unit.parent.name != "Unity":
        return {unit}
    return {Path(name) for name in re.findall(r'#include "(.*)"', unit.read_text())}


def commands(build: Path, files: set[Path]) -> list[list[str]]:
    units = [Path(entry["file"]) for entry in json.loads((build / "compile_commands.json").read_text())]
    chosen = [unit for unit in units if members(unit) & files]
    chosen.sort(key=lambda unit: -len(members(unit)))
    result = [[*TIDY, *USED_TEMPLATES_ONLY, "--config-file=.clang-tidy", "-p", str(build), str(unit)]
              for unit in chosen]
    for file in sorted(files.difference(*map(members, chosen))):
        if file.name.endswith(".bpf.c"):
            arch = "arm64" if os.uname().machine == "aarch64" else "x86"
            result.append([*TIDY, BPF_CHECKS, str(file), "--", "-target", "bpf", "-mcpu=v3", "-O2", "-g", "-Isrc",
                           f"-D__TARGET_ARCH_{arch}",
                           f"-idirafter/usr/include/{sysconfig.get_config_var('MULTIARCH')}"])
        elif file.name.endswith("_fuzz.cpp"):
            result.append([*TIDY, *USED_TEMPLATES_ONLY, str(file), "--", "-std=c++20", "-Isrc"])
        else:
            sys.exit(f"{file} is in no target of {build}")
    return result


def run(command: list[str]) -> bool:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout + done.stderr, flush=True)
    return done.returncode == 0


if __name__ == "__main__":
    with ThreadPoolExecutor(int(os.environ.get("JOBS", "1"))) as pool:
        passed = list(pool.map(run, commands(Path(sys.argv[1]), {Path(name).resolve() for name in sys.argv[2:]})))
    sys.exit(0 if all(passed) else 1)
