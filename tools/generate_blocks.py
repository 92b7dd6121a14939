"""Writes each unit's CTF metadata as C, for code that makes traces outside a traced process."""

from __future__ import annotations

import argparse
from pathlib import Path

from apigen.plan import plan_api
from apigen.render import c_string, render
from apigen.tsdl import metadata
from generate import OWN_API


def blocks(root: Path) -> str:
    # In the generator's order, so that an event has the id here that it has in a recorded trace.
    folders = {path.parent for path in root.glob("*/*.notes")}
    apis = sorted(folders, key=lambda folder: (folder.name != OWN_API, folder.name))
    units = [unit for api in apis for unit in plan_api(api)]
    for number, event in enumerate(event for unit in units for event in unit.events()):
        event.id = number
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
