"""Generates the wrappers, stubs and tables of every API under api/. The build runs it."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from apigen import tables
from apigen.model import ApiError
from apigen.plan import Unit, check_all_used, plan_api
from apigen.render import render
from apigen.units import UnitWriter

OWN_API = "hetrace"

# HT_LOWEST_DESCRIBED_ID, in src/reader/classes.h. The ids above it are for other tools' events.
EVENT_IDS = 0x5000

# A unit's first id is a multiple of this, so that a new event seldom recompiles other units.
ID_STEP = 512


def plan_all(root: Path) -> tuple[list[str], list[Unit]]:
    """The APIs' names, and their units with each event's id set."""
    apis = sorted({path.parent.name for path in root.glob("*/*.notes")} - {OWN_API})
    apis.insert(0, OWN_API)
    units = [unit for api in apis for unit in plan_api(root / api)]
    first = 0
    for unit in units:
        events = list(unit.events())
        for number, event in enumerate(events, first):
            event.id = number
        first += (len(events) // ID_STEP + 1) * ID_STEP
    if first > EVENT_IDS:
        raise ApiError(f"there are more than {EVENT_IDS} events")
    return apis, units


def generate(root: Path) -> dict[str, str]:
    """The text of each generated file, by its name."""
    apis, units = plan_all(root)
    symbols = tables.symbols_of(units)
    files = {
        "counts.h": render("counts.h", symbols=len(symbols)),
        "catalog.c": tables.catalog(units, apis),
        "symbols.c": tables.symbol_table(symbols, units, apis),
        "stubs.S": tables.stubs(symbols),
        "units.c": tables.unit_table(units),
    }
    for index, unit in enumerate(units):
        writer = UnitWriter(unit, index)
        files[f"{unit.name}.h"], files[f"{unit.name}.c"] = writer.header(), writer.source()
    check_all_used(units)
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("api", type=Path, help="the folder of models and notes")
    parser.add_argument("output", type=Path, help="the folder to write to")
    args = parser.parse_args()

    args.output.mkdir(parents=True, exist_ok=True)
    for name, text in generate(args.api).items():
        # A file that has not changed keeps its date, and is not compiled again.
        path = args.output / name
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    try:
        main()
    except ApiError as error:
        sys.exit(f"generate: {error}")
