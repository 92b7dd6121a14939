"""Writes each unit's CTF metadata as C, for code that makes traces outside a traced process."""

from __future__ import annotations

import argparse
from pathlib import Path

from apigen.render import c_string, render
from apigen.tsdl import metadata
from generate import plan_all


def blocks(root: Path) -> str:
    _, units = plan_all(root)
    rows = []
    for unit in units:
        lines = map(c_string, metadata(unit).splitlines(keepends=True))
        rows += [f'{{"{unit.name}", "{unit.api}",', *lines, "},"]
    return render("blocks.c", blocks=rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("api", type=Path, help="the folder of models and notes")
    parser.add_argument("output", type=Path, help="the file to write")
    args = parser.parse_args()
    args.output.parent.mkdir(parents=True, exist_ok=True)
    args.output.write_text(blocks(args.api), encoding="utf-8")


if __name__ == "__main__":
    main()
