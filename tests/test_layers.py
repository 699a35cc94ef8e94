"""The includes follow the table of directories in docs/architecture.md."""
import graphlib
import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCES = {str(file.relative_to(ROOT / "src")): file.read_text() for file in (ROOT / "src").rglob("*")
           if file.suffix in (".h", ".c", ".cpp")}
INCLUDES = [(path, included) for path, text in SOURCES.items()
            for included in re.findall(r'^#include "(.*/.*)"', text, re.MULTILINE)]


def test_a_directory_includes_only_directories_above_it():
    rows = re.findall(r"^\| (`[^|]*)\|", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    layers = {name: depth for depth, row in enumerate(rows) for name in re.findall(r"`(.*?)`", row)}
    assert set(layers) == {path.split("/")[0] for path in SOURCES}

    pairs = [(path, included, path.split("/")[0], included.split("/")[0]) for path, included in INCLUDES]
    assert pairs and [f"{path} includes {included}" for path, included, own, other in pairs
                      if own != other and layers[other] >= layers[own]] == []


def test_subdirectories_include_each_other_in_no_cycle():
    graph = defaultdict(set)
    for path, included in INCLUDES:
        if Path(path).parent != Path(included).parent:
            graph[str(Path(path).parent)].add(str(Path(included).parent))
    assert "links/ledger" in list(graphlib.TopologicalSorter(graph).static_order())


def test_each_storage_protocol_is_one_folder_that_only_the_list_of_modules_knows():
    for folder in ("io/nfs/", "io/block/", "io/libnfs/"):
        assert [(path, included) for path, included in INCLUDES if included.startswith(folder)
                and not path.startswith(folder)] == [("product/modules.cpp", folder + "module.h")]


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
