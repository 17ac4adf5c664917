#!/usr/bin/env python3
"""Makes the README's pictures again, by driving the real explorer on whatever GPUs are present.

Usage: make.py HIPSCOPE. It needs tmux, Pillow and the DejaVu fonts.
"""

import os
import re
import subprocess
import sys
import time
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


class Explorer:
    """One hipscope in a tmux server of its own."""

    def __init__(self, command: list[str], columns: int, rows: int) -> None:
        self.tmux = ["tmux", "-u", "-L", f"hipscope-{os.getpid()}-{id(self)}", "-f", "/dev/null"]
        self.call("new-session", "-d", "-x", str(columns), "-y", str(rows), *command)
        self.size = (columns, rows)

    def __enter__(self) -> "Explorer":
        return self

    def __exit__(self, *_: object) -> None:
        subprocess.run([*self.tmux, "kill-server"], check=False)

    def call(self, *arguments: str) -> str:
        return subprocess.run([*self.tmux, *arguments], check=True, capture_output=True, text=True).stdout

    def press(self, *keys: str, until: str = "") -> None:
        for key in keys:
            self.call("send-keys", key)
            time.sleep(0.05)
        deadline = time.monotonic() + 60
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


def main(hipscope: str) -> None:
    folder = Path(__file__).parent
    with Explorer([hipscope, "open", "--device", "hip:0"], 140, 34) as explorer:
        explorer.press("j", until="multiprocessor_count")
        explorer.press("Tab", "/", *"multiproc", "Enter", "j", until="free of")
        explorer.picture(folder / "devices.png")
        explorer.press("a", until="run 1:")
        explorer.press("Tab")
        explorer.picture(folder / "scenarios.png")
        explorer.press("3", until="Occupancy")
        explorer.press("p", "t", *"gfx1100", "Enter", until="differ")
        explorer.picture(folder / "kernel.png")


if __name__ == "__main__":
    main(os.path.abspath(sys.argv[1]))
