"""Turns files into C strings. Usage: embed.py OUTPUT.c NAME=FILE...; a name's files are joined."""

from __future__ import annotations

import sys
from pathlib import Path

PER_LINE = 24


def main() -> None:
    contents: dict[str, bytes] = {}
    for argument in sys.argv[2:]:
        name, _, path = argument.partition("=")
        contents[name] = contents.get(name, b"") + Path(path).read_bytes()

    lines = ["/* Written by tools/embed.py. */"]
    for name, content in contents.items():
        lines.append(f"const unsigned char {name}[] = {{")
        for start in range(0, len(content), PER_LINE):
            lines.append("".join(f"{byte}," for byte in content[start : start + PER_LINE]))
        lines.append("0};")
    Path(sys.argv[1]).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
