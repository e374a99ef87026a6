"""Usage: check_layers.py BUILD

Fails if a layer includes a higher one, if C files or Python modules depend on each other in a circle, or if
two structs have one name. A C file depends on those whose symbols its object file in BUILD uses.
"""

import ast
import graphlib
import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Each stack is lowest first. A file belongs to the longest prefix that it has, and may include only from that
# layer and those below it.
STACKS = [
    ["protocol/", "backends/", "backends/ops/", "backends/cpu/", "backends/selftest/"]
    + [f"daemon/{layer}/" for layer in ("base", "engine", "core", "session", "links", "admin")]
    + ["daemon/"],
    ["protocol/", "backends/", "backends/cuda/"],
    ["protocol/", "client/lib/", "client/formats/", "client/cli/"],
    ["protocol/", "client/lib/", "client/blas/"],
]
LAYERS = sorted({layer for stack in STACKS for layer in stack}, key=len, reverse=True)
# All that the layers above a session may see of it.
SESSION_INTERFACE = "daemon/session/interface.h"
# Each backend completes these for itself.
OPAQUE_STRUCTS = {"lad_backend_context", "lad_backend_device"}

Graph = dict[str, set[str]]


def sources(*patterns: str) -> dict[str, str]:
    """The text of the product's and the benchmark's files, by path."""
    folders = ("protocol", "backends", "daemon", "client", "bench")
    paths = (path for folder in folders for pattern in patterns for path in (ROOT / folder).rglob(pattern))
    return {str(path.relative_to(ROOT)): path.read_text() for path in sorted(paths)}


def layer_of(path: str) -> str | None:
    return next((layer for layer in LAYERS if path.startswith(layer)), None)


def upward_includes(files: dict[str, str]) -> Iterator[str]:
    for path, text in files.items():
        layer = layer_of(path)
        allowed = {lower for stack in STACKS if layer in stack for lower in stack[: stack.index(layer) + 1]}
        for included in re.findall(r'^#include "(.+)"', text, re.MULTILINE):
            if layer and layer_of(included) not in allowed | {None}:
                yield f"{path} includes {included}, which is not below it"
            elif layer_of(included) == "daemon/session/" != layer and included != SESSION_INTERFACE:
                yield f"{path} includes {included}, and not {SESSION_INTERFACE}"


def shared_struct_names(files: dict[str, str]) -> Iterator[str]:
    homes = defaultdict(set)
    for path, text in files.items():
        for name in re.findall(r"\bstruct (\w+) \{", text):
            homes[name].add(path)
    for name, paths in sorted(homes.items()):
        if len(paths) > 1 and name not in OPAQUE_STRUCTS:
            yield f"struct {name} is defined in {' and '.join(sorted(paths))}"


def symbol_graph(build: Path) -> Graph:
    defined: Graph = defaultdict(set)
    used: Graph = defaultdict(set)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        path = str(source.relative_to(ROOT)) if source.is_relative_to(ROOT) else ""
        product = Path(entry["directory"], re.findall(r" -o (\S+)", entry["command"])[0])
        if layer_of(path) and product.exists():
            symbols = subprocess.check_output(["nm", "--extern-only", "--portability", product], text=True)
            for name, kind in re.findall(r"^(lad_\w+) (\w)", symbols, re.MULTILINE):
                (used[path].add(name) if kind == "U" else defined[name].add(path))
    return {path: {home for name in names for home in defined[name]} - {path} for path, names in used.items()}


def import_graph(files: dict[str, str]) -> Graph:
    graph: Graph = defaultdict(set)
    for path, text in files.items():
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.ImportFrom) and node.level:
                package = Path(path).parents[node.level - 1]
                modules = [node.module] if node.module else [alias.name for alias in node.names]
                graph[path] |= {f"{package / module.replace('.', '/')}.py" for module in modules}
    return graph


def circles(graph: Graph) -> Iterator[str]:
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            yield "a circle: " + " -> ".join(circle)
            graph[circle[0]].remove(circle[1])


def main() -> None:
    c_files = sources("*.[ch]", "*.inc", "*.cu", "*.cuh")
    faults = [
        *upward_includes(c_files),
        *shared_struct_names(c_files),
        *circles(symbol_graph(Path(sys.argv[1]))),
        *circles(import_graph(sources("*.py"))),
    ]
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
