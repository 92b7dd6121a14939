"""Has gcc compare a model's signatures, sizes, offsets and values with a vendor's own headers."""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator

from apigen.model import OLDER, SCALARS, ApiError, Model, Type, read_model
from apigen.notes import read_notes, setting

INCLUDE_IF_THERE = "#if __has_include(<{0}>)\n#include <{0}>\n#endif\n"


@dataclass
class Verdict:
    """The names of the model that the headers have too."""

    agreed: set[str] = field(default_factory=set)
    differing: set[str] = field(default_factory=set)


def facts(model: Model, header: str) -> Iterator[tuple[str, str]]:
    """One line of C for each fact of the model that the header also has."""
    words = set(re.findall(r"\w+", header))
    tags = set(re.findall(r"\bstruct\s+(\w+)\s*\{", header))
    called = set(re.findall(r"(\w+)\s*\)?\s*\(", header))

    def spell(name: str) -> str:
        name = re.sub(OLDER + "$", "", name)
        return f"struct {name}" if name in tags else name

    def as_passed(given: Type) -> str:
        """A type that gcc takes to be passed in the same way. To it, all pointers are alike."""
        scalar = model.scalar(given)
        if scalar in ("address", "handle"):
            return "void *"
        return SCALARS[scalar][1].replace("_Bool", "bool") if scalar else spell(given.base)

    for name, function in model.functions.items():
        if function.symbol in called:
            params = [as_passed(p.type) for p in function.params] + ["..."] * function.variadic
            cast = f"({as_passed(function.result)} (*)({', '.join(params) or 'void'}))"
            yield name, f"void *check_{name} = (void *){cast}{function.symbol};"
    for name, struct in model.structs.items():
        if spell(name).split()[-1] in words:
            offsets = (f"offsetof({spell(name)}, {m.name}) == {m.offset}" for m in struct.members)
            layout = " && ".join([f"sizeof({spell(name)}) == {struct.size}", *offsets])
            yield name, f'static_assert({layout}, "");'
    for name, constant in model.constants.items():
        if name in words and not constant.symbol:
            yield name, f'static_assert((uint32_t)({name}) == (uint32_t){constant.value}LL, "");'


def compare(notes_path: Path, includes: list[str]) -> Verdict:
    model, notes = read_model(notes_path.with_suffix(".model")), read_notes(notes_path)
    headers = "assert.h stdbool.h stddef.h stdint.h " + setting(notes, "extract", "headers")
    prelude = "".join(map(INCLUDE_IF_THERE.format, headers.split()))
    verdict = Verdict()
    for flags in setting(notes, "extract", "flags").split("|"):

        def gcc(source: str, *options: str, flags: str = flags) -> subprocess.CompletedProcess[str]:
            command = ["gcc", "-x", "c", *includes, *flags.split(), *options, "-"]
            return subprocess.run(command, input=source, capture_output=True, text=True)

        listed = list(facts(model, gcc(prelude, "-E").stdout))
        source = prelude + '#line 1 "fact"\n' + "".join(f"{line}\n" for _, line in listed)
        strict = ["-Werror=cast-function-type", "-Wno-deprecated-declarations"]
        errors = gcc(source, "-fsyntax-only", "-ftrack-macro-expansion=0", *strict).stderr
        places = re.findall(r"^(\S+?):(\d+):(?:\d+:)? (?:fatal )?error", errors, re.MULTILINE)
        if any(file != "fact" for file, _ in places):
            raise ApiError(f"the headers do not compile:\n{errors[:2000]}")
        verdict.differing |= {listed[int(line) - 1][0] for _, line in places}
        verdict.agreed |= {name for name, _ in listed}
    verdict.agreed -= verdict.differing
    return verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notes", type=Path, help="the unit's notes; the model is beside them")
    parser.add_argument("-I", dest="includes", action="append", default=[], metavar="DIR")
    args = parser.parse_args()

    verdict = compare(args.notes, [f"-I{folder}" for folder in args.includes])
    functions = read_model(args.notes.with_suffix(".model")).functions
    print(f"{len(verdict.agreed)} functions, structs and constants agree")
    print("not in these headers:", *sorted(set(functions) - verdict.agreed - verdict.differing))
    print("differing:", *sorted(verdict.differing))
    return int(bool(verdict.differing or not verdict.agreed))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ApiError as error:
        sys.exit(f"check_model: {error}")
