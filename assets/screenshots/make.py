#!/usr/bin/env python3
"""Makes the manual's pictures again, by driving the real explorer in tmux.

    tests/simgpu/simgpu --gpu gfx90a --gpu gfx1100 -- assets/screenshots/make.py target/release/hipscope

Names after the binary, such as `race`, make only those pictures. It needs tmux, Pillow and the DejaVu fonts.
To add a picture, write a function with `@shot`; its name is the picture's. To show a report from
another machine, put the report beside this file and open `FOLDER / "name.json"`.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

# Background, foreground, then the terminal's first nine colours.
DARK = "#16181d #d5d9e0 #16181d #f07178 #8fd07a #e8c170 #74a8f5 #c792ea #5fc9d3 #d5d9e0 #6b7280".split()
LIGHT = "#fdfdfb #24292f #24292f #c5221f #1a7f37 #9a6700 #0550ae #8250df #0e7490 #d0d7de #7d8590".split()
WIDTH, HEIGHT, MARGIN = 9, 18, 10
REGULAR, BOLD, SYMBOLS = (
    ImageFont.truetype(f"DejaVu{name}.ttf", 15) for name in ("SansMono", "SansMono-Bold", "Sans")
)
ATTRIBUTES = {1: "bold", 2: "dim", 4: "underline", 7: "reverse"}
FOLDER = Path(__file__).resolve().parent


class Explorer:
    """One hipscope in a tmux server of its own, in an empty folder and with an empty history."""

    binary = "hipscope"

    def __init__(self, *arguments: str | Path, columns: int, rows: int, files: dict[str, str] | None = None) -> None:
        self.size = (columns, rows)
        self.folder = tempfile.TemporaryDirectory()
        for name, text in (files or {}).items():
            Path(self.folder.name, name).write_text(text)
        self.tmux = ["tmux", "-u", "-S", f"{self.folder.name}/tmux", "-f", "/dev/null"]
        command = ["env", f"XDG_DATA_HOME={self.folder.name}", self.binary, "open", *map(str, arguments)]
        self.call("new-session", "-d", "-x", str(columns), "-y", str(rows), "-c", self.folder.name, *command)

    def __enter__(self) -> "Explorer":
        return self

    def __exit__(self, *_: object) -> None:
        subprocess.run([*self.tmux, "kill-server"], check=False)
        self.folder.cleanup()

    def call(self, *arguments: str) -> str:
        return subprocess.run([*self.tmux, *arguments], check=True, capture_output=True, text=True).stdout

    def press(self, *keys: str, until: str = "") -> None:
        """Sends keys by their tmux names, and waits for a text to appear."""
        for key in keys:
            self.call("send-keys", key)
            time.sleep(0.05)
        deadline = time.monotonic() + 120
        while until not in self.call("capture-pane", "-p"):
            if time.monotonic() > deadline:
                sys.exit(f"never saw {until!r} in:\n{self.call('capture-pane', '-p')}")
            time.sleep(0.1)

    def picture(self, path: Path, palette: list[str] = DARK) -> None:
        columns, rows = self.size
        image = Image.new("RGB", (columns * WIDTH + 2 * MARGIN, rows * HEIGHT + 2 * MARGIN), palette[0])
        draw, style = ImageDraw.Draw(image), {}
        for row, line in enumerate(self.call("capture-pane", "-p", "-e", "-N").split("\n")):
            column = 0
            for codes, character in re.findall(r"\x1b\[([\d;]*)m|(.)", line):
                if character:
                    draw_cell(draw, MARGIN + column * WIDTH, MARGIN + row * HEIGHT, character, style, palette)
                    column += 1
                else:
                    apply(style, [int(code or 0) for code in codes.split(";")])
        image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(path, optimize=True)


def apply(style: dict[str, int], codes: list[int]) -> None:
    while codes:
        code = codes.pop(0)
        if code == 0:
            style.clear()
        elif code in ATTRIBUTES:
            style[ATTRIBUTES[code]] = True
        elif code == 38:
            style["color"], codes = codes[1], codes[2:]
        elif code == 39:
            style.pop("color", None)
        elif 30 <= code <= 37 or code == 90:
            style["color"] = 8 if code == 90 else code - 30


def draw_cell(
    draw: ImageDraw.ImageDraw, x: int, y: int, character: str, style: dict[str, int], palette: list[str]
) -> None:
    ink, paper = palette[style.get("color", -1) + 2], palette[0]
    if style.get("dim"):
        ink = tuple((3 * a + 2 * b) // 5 for a, b in zip(bytes.fromhex(ink[1:]), bytes.fromhex(paper[1:])))
    if style.get("reverse"):
        draw.rectangle((x, y, x + WIDTH - 1, y + HEIGHT - 1), ink)
        ink = paper
    if style.get("underline"):
        draw.line((x, y + HEIGHT - 2, x + WIDTH, y + HEIGHT - 2), ink)
    if "▁" <= character <= "█":
        top = y + HEIGHT - HEIGHT * (ord(character) - ord("▀")) // 8
        draw.rectangle((x, top, x + WIDTH - 1, y + HEIGHT - 1), ink)
    else:
        font = SYMBOLS if "⠀" <= character <= "⣿" else BOLD if style.get("bold") else REGULAR
        draw.text((x, y), character, ink, font)


SHOTS: dict[str, Callable[[Path], None]] = {}


def shot(function: Callable[[Path], None]) -> Callable[[Path], None]:
    SHOTS[function.__name__] = function
    return function


@shot
def devices(path: Path) -> None:
    with Explorer(columns=154, rows=34) as explorer:
        explorer.press(until="free of")
        explorer.picture(path)


@shot
def scenarios(path: Path) -> None:
    """The map of `atomics` on both GPUs, with the cursor on a lost atomic."""
    with Explorer("atomics", columns=154, rows=32) as explorer:
        explorer.press("a", until="run 1:")
        explorer.press("v", "p", until="PCIe does not carry")
        explorer.picture(path)


@shot
def causes(path: Path) -> None:
    with Explorer("atomics", "unsafe-atomic-add", "virtual-memory", columns=140, rows=32) as explorer:
        explorer.press("a", until="run 1:")
        explorer.press("w", until="causes  of")
        explorer.picture(path)


@shot
def kernel(path: Path) -> None:
    with Explorer("unsafe-atomic-add", "--device", "hip:0", columns=140, rows=34) as explorer:
        explorer.press("3", until="Occupancy")
        explorer.press("p", "t", *"gfx1100", "Enter", until="differ")
        explorer.picture(path)


@shot
def measure(path: Path) -> None:
    """Times come from a real GPU's report, since those of a simulated one mean nothing."""
    with Explorer(FOLDER / "h100.json", "--device", "host", columns=170, rows=46) as explorer:
        explorer.press(until="near part of L2")
        explorer.picture(path)


SUM = {
    "sum.hip": """\
__global__ void sum(const int* in, int* out) {
  __shared__ int row[64];
  row[threadIdx.x] = in[blockIdx.x * blockDim.x + threadIdx.x];
  if (threadIdx.x == 0) {
    int total = 0;
    for (int k = 0; k < blockDim.x; ++k) total += row[k];
    out[blockIdx.x] = total;
  }
}
""",
    "sum.toml": """\
summary = "Adds up each row"
kernel = "sum"
axes = { rows = [1, 4], block = [1, 16, 32, 64] }
launch = { grid = "rows", block = "block" }
arg = [
  { name = "in", type = "int", len = "rows * block", init = "i" },
  { name = "out", type = "int", len = "rows", expect = "sum(k, block, in[i * block + k])" },
]
""",
}


@shot
def race(path: Path) -> None:
    """A missing barrier, which the checker finds even where the GPU's values are right."""
    with Explorer("sum.toml", "--device", "hip:0", columns=140, rows=25, files=SUM) as explorer:
        explorer.press("a", until="run 1:")
        explorer.press("P", until="race:")
        explorer.picture(path)


@shot
def source(path: Path) -> None:
    with Explorer("sum.toml", "--device", "hip:0", columns=140, rows=34, files=SUM) as explorer:
        explorer.press("3", until="line 3 has")
        explorer.picture(path)


PIPELINE = {
    "pipeline.hip": "__global__ void square(int* data) { data[threadIdx.x] *= data[threadIdx.x]; }\n",
    "pipeline.toml": """\
summary = "Uploads one chunk while the last is being squared"
buffer = [
  { name = "in", type = "int", len = "4 * 64", memory = "host-coherent", init = "i" },
  { name = "staged", type = "int", len = 64 },
  { name = "out", type = "int", len = "4 * 64", expect = "in[i] * in[i]" },
]

[[step]]
for = { chunk = 4 }
steps = [
  { stream = "upload", wait = "taken" },
  { stream = "upload", copy = "in + 64 * chunk", to = "staged", len = 64 },
  { stream = "upload", record = "arrived" },
  { stream = "work", wait = "arrived" },
  { stream = "work", copy = "staged", to = "out + 64 * chunk" },
  { stream = "work", record = "taken" },
  { stream = "work", launch = "square", args = ["out + 64 * chunk"], block = 32 },
]
""",
}


@shot
def lanes(path: Path) -> None:
    """Two streams, and a launch whose block covers only half of each chunk."""
    with Explorer("pipeline.toml", "--device", "hip:0", columns=140, rows=25, files=PIPELINE) as explorer:
        explorer.press("a", until="run 1:")
        explorer.picture(path)


def main(binary: str, *names: str) -> None:
    Explorer.binary = os.path.abspath(binary)
    if unknown := set(names) - set(SHOTS):
        sys.exit(f"there is no picture called {', '.join(unknown)}; there are {', '.join(SHOTS)}")
    for name in names or SHOTS:
        SHOTS[name](FOLDER / f"{name}.png")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
