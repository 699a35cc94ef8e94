"""The includes follow the table of folders in docs/architecture.md."""
import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def test_a_folder_includes_only_folders_above_it():
    rows = re.findall(r"^\| (`[^|]*)\|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    layers = {name: depth for depth, row in enumerate(rows) for name in re.findall(r"`(.*?)`", row)}

    def folder_of(path):
        return next((name for name in layers if path.startswith(name + "/")), None)

    wrong = []
    for file in (ROOT / "src").rglob("*"):
        if file.suffix not in (".h", ".c", ".cpp") or "node_modules" in file.parts:
            continue
        path = str(file.relative_to(ROOT / "src"))
        own = folder_of(path)
        assert own, f"{path} is in no folder of the table"
        for included in re.findall(r'^#include "(.*/.*)"', file.read_text(), re.MULTILINE):
            other = folder_of(included)
            if other != own and (other is None or layers[other] >= layers[own]):
                wrong.append(f"{path} includes {included}")
    assert wrong == []


def test_no_two_files_define_a_type_of_one_name():
    """The linker would silently use one type's templates for both."""
    places = defaultdict(list)
    for file in [*(ROOT / "src").rglob("*.h"), *(ROOT / "src").rglob("*.cpp")]:
        namespaces = []
        for line in file.read_text().splitlines():
            if opened := re.fullmatch(r"namespace ?(\S*) \{", line):
                namespaces.append(opened[1])
            elif line.startswith("}  // namespace"):
                namespaces.pop()
            elif namespaces and all(namespaces) and (found := re.match(r"(?:struct|(?:enum )?class) (\w+) [:{]", line)):
                places["::".join([*namespaces, found[1]])].append(file.name)
    assert places and {name: files for name, files in places.items() if len(files) > 1} == {}
