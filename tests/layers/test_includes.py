"""Each folder includes only the folders below it, and each big library stays inside one folder."""

import posixpath
import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

COMPILER = {"runtime", "vm", "tir", "graph", "plan", "frontend", "codegen"}
MAY_USE = {
    "runtime": set(),
    "vm": {"runtime"},
    "text": {"runtime"},
    "tir": {"runtime"},
    "graph": {"tir", "runtime"},
    "plan": {"graph", "tir", "runtime"},
    "frontend": {"graph", "tir", "runtime"},
    "codegen": {"graph", "vm", "tir", "runtime"},
    "driver": COMPILER,
    "tune": COMPILER | {"driver"},
    "tools": COMPILER | {"driver", "tune"},
    "provider": COMPILER | {"driver"},
    "python": COMPILER | {"driver", "tune"},
}
# Folders whose C++ is no part of the product.
USERS = {"tests", "models", "examples"}
# The only folder that sees a library, by the first word of the library's headers.
LIBRARY_HOME = {
    "onnx": "frontend",
    "google": "frontend",
    "llvm": "codegen",
    "llvm-c": "codegen",
    "lld": "codegen",
    "onnxruntime_cxx_api.h": "provider",
    "re2": "text",
    "utf8proc.h": "text",
}

INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)


def read_includes(root):
    """Maps each C or C++ file of the product to what it includes."""
    folders = [path for path in root.iterdir() if path.name in MAY_USE]
    files = [file for folder in folders for file in folder.rglob("*") if file.suffix in (".h", ".c", ".cpp")]
    return {
        file.relative_to(root).as_posix(): INCLUDE.findall(file.read_text("utf-8")) for file in sorted(files)
    }


def top(path):
    return path.split("/")[0]


def reachable(header, includes):
    seen, pending = set(), [header]
    while pending:
        if (path := pending.pop()) not in seen:
            seen.add(path)
            pending += includes.get(path, [])
    return seen


def find_faults(includes):
    for file, headers in includes.items():
        folder = top(file)
        for header in headers:
            if header != posixpath.normpath(header) or top(header) == "..":
                yield f"{file} includes {header}, which is not a path from the root"
            elif top(header) in (MAY_USE.keys() | USERS) - MAY_USE[folder] - {folder}:
                yield f"{file} includes {header}, but {folder}/ may not use {top(header)}/"
            else:
                for library in sorted(set(map(top, reachable(header, includes))) & LIBRARY_HOME.keys()):
                    if (home := LIBRARY_HOME[library]) != folder:
                        yield f"{file} sees {library}/ through {header}, but only {home}/ may"


def test_the_product_keeps_to_its_layers():
    includes = read_includes(ROOT)
    assert "runtime/core/error.h" in includes["runtime/core/error.cpp"]
    assert list(find_faults(includes)) == []


def test_the_graph_and_the_frontend_see_no_target_and_no_schedule():
    includes = read_includes(ROOT)
    seen = {
        (file, header)
        for file in includes
        if top(file) in ("graph", "frontend")
        for header in reachable(file, includes)
        if header.startswith(("tir/target/", "tir/schedule/", "tir/database/", "tir/lower/"))
    }
    assert seen == set()


@pytest.mark.parametrize("folder", ["graph", "plan"])
def test_stages_and_axes_are_not_found_by_a_string_or_by_counting_back(folder):
    pattern = re.compile(r"\b(k?[Rr]ole|with_role)\b|end\(\)\[-")
    files = [file for file in (ROOT / folder).rglob("*") if file.suffix in (".h", ".cpp")]
    assert files
    assert [file.name for file in files if pattern.search(file.read_text("utf-8"))] == []


def test_no_source_folder_is_crowded():
    roots = [ROOT / name for name in MAY_USE.keys() | USERS]
    sources = (".h", ".c", ".cpp", ".py", ".pyi")
    counts = Counter(file.parent for root in roots for file in root.rglob("*") if file.suffix in sources)
    assert {folder: count for folder, count in counts.items() if count > 30} == {}


def test_every_built_folder_has_a_rule():
    built = {path.parent.name for path in ROOT.glob("*/CMakeLists.txt")}
    assert built <= MAY_USE.keys() | USERS


@pytest.mark.parametrize(
    ("includes", "faults"),
    [
        ({"graph/a.cpp": ["graph/a.h", "tir/ir/expr.h", "vector", "fmt/format.h"]}, []),
        ({"codegen/a.cpp": ["codegen/a.h"], "codegen/a.h": ["llvm/IR/Module.h"]}, []),
        ({"tir/a.h": ["vm/b.h"]}, ["tir/a.h includes vm/b.h, but tir/ may not use vm/"]),
        ({"tools/a.h": ["tests/b.h"]}, ["tools/a.h includes tests/b.h, but tools/ may not use tests/"]),
        ({"vm/a.h": ["../tir/b.h"]}, ["vm/a.h includes ../tir/b.h, which is not a path from the root"]),
        ({"tools/a.cpp": ["onnx/b.h"]}, ["tools/a.cpp sees onnx/ through onnx/b.h, but only frontend/ may"]),
        (
            {
                "driver/a.cpp": ["codegen/b.h"],
                "codegen/b.h": ["codegen/c.h"],
                "codegen/c.h": ["llvm/IR/Type.h"],
            },
            ["driver/a.cpp sees llvm/ through codegen/b.h, but only codegen/ may"],
        ),
    ],
)
def test_each_kind_of_fault_is_found(includes, faults):
    assert list(find_faults(includes)) == faults
