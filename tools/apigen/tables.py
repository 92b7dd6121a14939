"""Writes what spans all units: the catalog, the table of symbols, and the tools' stubs."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass, replace

from .model import ApiError, expand_braces
from .notes import setting
from .plan import Unit
from .render import c_list, c_string, render
from .tsdl import metadata

# The room for a pattern in struct ht_name_pattern.
PATTERN_SIZE = 47


@dataclass(frozen=True)
class Symbol:
    """`target` is the function that it leads to or, for a tool's entry point, the back end's C."""

    name: str
    apis: frozenset[str]
    kind: str
    target: str


def fortran_names(name: str, form: str) -> list[str]:
    """The names that MPI's Fortran libraries have for a C function, with their profiling twins.

    A `buffer` of any type is passed by descriptor in MPICH's mpi_f08, whose names then say `f08ts`.
    A `pointer` that comes back may be a C_PTR, which has a routine of its own.
    """
    if form not in ("", "yes", "buffer", "pointer"):
        raise ApiError(f"{name}: `fortran` is yes, buffer or pointer")
    if not form:
        return []
    stem = name.lower()[len("mpi_") :]
    f08 = "f08{,ts}" if form == "buffer" else "f08"
    if stem.endswith("_c"):
        # MPICH 4.0 spells large counts in the second way.
        patterns = [f"{{,p}}mpi_{stem}_{f08}_", f"pmpir_{stem}_{f08}_"]
        patterns += [f"{{mpi,pmpir}}_{stem[:-2]}_{f08}_large_"]
    else:
        plain = f"{{,p}}mpi_{stem}" + "{,_cptr}" * (form == "pointer")
        patterns = [plain + "{,_,__}", plain.upper(), f"{{mpi,pmpi,pmpir}}_{stem}_{f08}_"]
    return [spelled for pattern in patterns for spelled in expand_braces(pattern)]


def symbols_of(units: list[Unit]) -> list[Symbol]:
    found: dict[str, Symbol] = {}
    for unit in units:
        symbols, api = [], frozenset([unit.api])
        for name, notes in ((c.function.symbol, c.notes) for c in unit.calls if not c.is_span):
            symbols.append(Symbol(name, api, "PRIMARY", name))
            if unit.setting("alias"):
                symbols.append(Symbol(unit.setting("alias") + name, api, "ALIAS", name))
            for spelled in fortran_names(name, notes.get("fortran", "")):
                symbols.append(Symbol(spelled, api, "FORTRAN", name))
        for name in unit.setting("tools").split():
            symbols.append(Symbol(name, api, "TOOL", f"ht_tool_{name}"))
        for symbol in symbols:
            # NCCL and RCCL have the same names.
            earlier = found.get(symbol.name, symbol)
            if (earlier.kind, earlier.target) != (symbol.kind, symbol.target):
                raise ApiError(f"{symbol.name} has two meanings")
            found[symbol.name] = replace(symbol, apis=api | earlier.apis)
    return [symbol for _, symbol in sorted(found.items())]


def symbol_slots(symbols: list[Symbol]) -> list[int]:
    """The hash table that ht_symbol_find probes: a symbol's index plus one, or 0."""
    slots = [0] * (1 << (2 * len(symbols)).bit_length())
    for number, symbol in enumerate(symbols, 1):
        slot = 5381
        for byte in symbol.name.encode():
            slot = (slot * 33 + byte) % len(slots)
        while slots[slot]:
            slot = (slot + 1) % len(slots)
        slots[slot] = number
    return slots


def name_patterns(units: list[Unit]) -> dict[str, list[str]]:
    """How each runtime names its functions, so that one which the model lacks is noticed."""
    members: dict[str, int] = {}
    for index, unit in enumerate(units):
        names = unit.setting("names", setting(unit.sections, "extract", "functions")).split()
        names += [f"!{word}" for word in unit.setting("left_out").split()]
        for pattern in (p for word in names if unit.setting("title") for p in expand_braces(word)):
            if len(pattern) >= PATTERN_SIZE or not re.match(r"!|\w\w", pattern):
                raise ApiError(f"{unit.name}: {pattern} is too long, or begins with a wildcard")
            members[pattern] = members.get(pattern, 0) | 1 << index

    def rows(patterns: list[str]) -> list[str]:
        texts = {pattern: pattern.lstrip("!") for pattern in patterns}
        return [f"{{{members[p]:#x}, {len(t)}, {c_string(t)}}}," for p, t in texts.items()]

    wanted = sorted(pattern for pattern in members if pattern[0] != "!")
    starts = {pattern[0]: place for place, pattern in reversed(list(enumerate(wanted, 1)))}
    return {
        "patterns": rows(wanted),
        "starts": [f"['{letter}'] = {place}," for letter, place in sorted(starts.items())],
        "left_out": rows([pattern for pattern in members if pattern[0] == "!"]),
    }


def newer_symbol(unit: Unit) -> str:
    symbol = unit.setting("newer")
    if not symbol and any(call.function.name != call.function.symbol for call in unit.calls):
        raise ApiError(f"{unit.name} has functions of two forms, and no `newer` to choose by")
    return c_string(symbol)


def symbol_table(symbols: list[Symbol], units: list[Unit], apis: list[str]) -> str:
    tools = [symbol.target for symbol in symbols if symbol.kind == "TOOL"]
    position = {symbol.name: index for index, symbol in enumerate(symbols)}
    rows, offset = [], 0
    for s in symbols:
        target = tools.index(s.target) if s.kind == "TOOL" else position[s.target]
        mask = sum(1 << apis.index(api) for api in s.apis)
        rows.append(f"{{{offset}, {target}, {mask:#x}, HT_SYMBOL_{s.kind}}},")
        offset += len(s.name) + 1
    return render(
        "symbols.c",
        names=[f'"{symbol.name}\\0"' for symbol in symbols],
        symbols=rows,
        slots=c_list(map(str, symbol_slots(symbols)), "0"),
        **name_patterns(units),
        newer=c_list(map(newer_symbol, units)),
        tool_prototypes=[f"void {tool}(void);" for tool in tools],
        tools=c_list((f"(void *){tool}" for tool in tools), "NULL"),
    )


def unit_table(units: list[Unit]) -> str:
    return render(
        "units.c",
        declarations=[f"extern const struct ht_unit ht_{unit.name}_unit;" for unit in units],
        units=[f"&ht_{unit.name}_unit," for unit in units],
    )


def stubs(symbols: list[Symbol]) -> str:
    rows = [f"HT_STUB {s.name}, {index}" for index, s in enumerate(symbols) if s.kind == "TOOL"]
    return render("stubs.S", stubs=rows)


def catalog(units: list[Unit], apis: list[str]) -> str:
    rows = []
    for unit in units:
        keys = ("title", "proven", "device", "probe", "detect", "reject", "internal")
        texts = {key: unit.setting(key) for key in keys}
        texts["name"], texts["source"] = unit.name, unit.model.source
        names = (call.function.symbol for call in unit.calls if not call.is_span)
        texts["functions"] = " ".join(dict.fromkeys(names))
        members = [f".{key} = {c_string(text)}," for key, text in texts.items()]
        rows.append("\n    ".join(["{", f".api = {apis.index(unit.api)},", *members]) + "\n},")
    digest = hashlib.sha256("".join(map(metadata, units)).encode()).hexdigest()
    return render("catalog.c", apis=c_list(map(c_string, apis)), units=rows, hash=digest[:16])
