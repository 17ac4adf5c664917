"""Usage: bindings.py FOLDER MODULE...

Prints a C header for modules of AMD's generated Python bindings, which are installed in FOLDER.
They are the only form in which the newest release's declarations are packaged apart from ROCm.
Declarations come from each module's Cython file, and values from the compiled module itself.
"""

import importlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

BLOCK = re.compile(r'^ +(?:cdef|ctypedef) (enum|struct|union) (\w+)(?: "(\w+)")?:\n((?: {8}.*\n|\n)*)', re.M)
TYPEDEF = re.compile(r"^ *ctypedef (?!enum|struct|union|bint)(.*?)(?: nogil)?$", re.M)
CONSTANT = re.compile(r"^ *cdef (?:unsigned |long )*(?:int|size_t) (\w+)$", re.M)
FUNCTION = re.compile(r"^cdef (.*\(.*\)) (?:no)?except", re.M)
# The structs whose layout hipscope relies on. The others stay opaque.
LAID_OUT = re.compile(r"hipDevice(Arch|Prop)_t|hipUUID_t|hipMem(Location|AccessDesc)|amd_comgr_\w+_s")


def block(module: ModuleType, kind: str, name: str, c_name: str | None, body: str) -> str:
    members = [line.strip() for line in body.splitlines() if line.strip() not in ("", "pass")]
    if kind == "enum":
        values = getattr(module, name).__members__
        return f"enum {name} : int {{ {', '.join(f'{it} = (int){values[it].value}' for it in members)} }};"
    if not LAID_OUT.fullmatch(name):
        return ""
    # Cython cannot spell bit fields.
    width = " : 1" if name == "hipDeviceArch_t" else ""
    alias = f" typedef {name} {c_name};" if c_name else ""
    return f"{kind} {name} {{ {' '.join(f'{it}{width};' for it in members)} }};{alias}"


def constant(module: ModuleType, name: str) -> int:
    """The bindings declare flags as `int`, which turns the one that is the top bit negative."""
    value = getattr(module, name)
    return -value if value == -(2**31) else value


def header(folder: str, name: str) -> Iterator[str]:
    module = importlib.import_module(f"rocm.bindings.{name}")
    text = re.sub(r"^ *#.*\n", "", Path(folder, f"rocm/bindings/cy{name}.pxd").read_text(), flags=re.M)
    types = [(it.start(), block(module, *it.groups())) for it in BLOCK.finditer(text)]
    types += [(it.start(), f"typedef {it[1]};") for it in TYPEDEF.finditer(text)]
    yield from (f"{it[1]} {it[2]};" for it in BLOCK.finditer(text) if it[1] != "enum")
    yield from (declaration for _, declaration in sorted(types))
    yield from (f"#define {it} {constant(module, it)}ll" for it in CONSTANT.findall(text))
    yield from (f"{it};" for it in FUNCTION.findall(text))


sys.path.insert(0, sys.argv[1])
print("typedef int bint;")
for name in sys.argv[2:]:
    print(*header(sys.argv[1], name), sep="\n")
