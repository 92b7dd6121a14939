"""Extracts the model of an API from its vendor's header. Maintainers run it; builds do not."""

from __future__ import annotations

import argparse
import linecache
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from clang import cindex

from apigen.model import (
    OLDER,
    ApiError,
    Constant,
    Function,
    Member,
    Model,
    Param,
    Struct,
    Type,
    read_model,
)
from apigen.notes import Globs, Section, read_notes, setting
from check_model import INCLUDE_IF_THERE

Kind = cindex.TypeKind
Node = cindex.CursorKind
UNSIGNED = (Kind.UCHAR, Kind.USHORT, Kind.UINT, Kind.ULONG, Kind.ULONGLONG)
SIGNED = (Kind.SCHAR, Kind.SHORT, Kind.INT, Kind.LONG, Kind.LONGLONG)
POINTERS = (Kind.POINTER, Kind.LVALUEREFERENCE)
ARRAYS = (Kind.INCOMPLETEARRAY, Kind.CONSTANTARRAY)
CODE = (Kind.FUNCTIONPROTO, Kind.FUNCTIONNOPROTO)


def machine_type(canonical: Any) -> str | None:
    kind, bits = canonical.kind, canonical.get_size() * 8
    if kind == Kind.ENUM:
        return machine_type(canonical.get_declaration().enum_type.get_canonical())
    if kind in UNSIGNED + SIGNED:
        return f"{'u' if kind in UNSIGNED else 'i'}{bits}"
    if kind in (Kind.FLOAT, Kind.DOUBLE):
        return f"f{bits}"
    if kind == Kind.POINTER:
        return "handle" if canonical.get_pointee().kind == Kind.RECORD else "address"
    plain = {Kind.BOOL: "bool", Kind.CHAR_S: "char", Kind.CHAR_U: "char", Kind.VOID: "void"}
    return plain.get(kind)


class Extractor:
    """Fills a model with the chosen functions and constants, and the types that they use."""

    def __init__(self, prelude: str, flags: list[str], names: Globs) -> None:
        self.prelude, self.flags, self.names = prelude, flags, names
        self.model = Model()
        self.enum_names: dict[int, str] = {}

    def parse(self, extra: str = "") -> Any:
        return cindex.Index.create().parse(
            "probe.c",
            [*self.flags, "-ferror-limit=0", "-w"],
            [("probe.c", self.prelude + extra)],
            cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD,
        )

    def type(self, given: Any) -> Type:
        depth, array, const = 0, given.kind in ARRAYS, False
        while given.kind in (*POINTERS, *ARRAYS):
            # The rows of `int ranges[][3]` lie end to end: they are no pointers.
            depth += given.kind in POINTERS or depth == 0
            given = given.get_pointee() if given.kind in POINTERS else given.element_type
            const = given.is_const_qualified()
        canonical = given.get_canonical()
        if canonical.kind in CODE:
            return Type("address", max(depth - 1, 0))
        declaration = given.get_declaration()
        name = declaration.spelling if re.fullmatch(r"\w+", declaration.spelling) else ""
        scalar = machine_type(canonical)
        if canonical.kind == Kind.ENUM:
            name = self.enum_names.get(canonical.get_declaration().hash, name)
        if scalar and (not name or name.startswith("__") or re.fullmatch(r"u?int\d+_t", name)):
            name = scalar
        elif scalar and scalar != "void":
            self.model.types[name] = scalar
        elif canonical.kind == Kind.RECORD and canonical.get_size() > 0 and name:
            self.struct(name, canonical)
        return Type(name or "void", depth, const, array)

    def struct(self, name: str, record: Any) -> None:
        if name not in self.model.structs:
            self.model.structs[name] = struct = Struct(name, record.get_size(), [])
            struct.members = self.members(record, "", 0)

    def members(self, record: Any, prefix: str, start: int) -> list[Member]:
        """Nested structs are flattened, a union is its widest member, and bit fields are bytes."""
        fields = list(record.get_fields())
        if record.get_declaration().kind == Node.UNION_DECL:
            fields = [max(fields, key=lambda f: f.type.get_size())]
        members = []
        for member in fields:
            offset = start + member.get_field_offsetof() // 8
            name = prefix + member.spelling if re.fullmatch(r"\w+", member.spelling) else prefix
            given, canonical, count = member.type, member.type.get_canonical(), 0
            if member.is_bitfield():
                continue
            if canonical.kind == Kind.RECORD:
                members += self.members(canonical, name if name == prefix else name + ".", offset)
                continue
            if canonical.kind in ARRAYS:
                given, count = canonical.element_type, max(canonical.get_array_size(), 0)
                if not machine_type(given.get_canonical()):
                    members += [Member(name, Type("u8"), offset, canonical.get_size())] * (
                        count > 0
                    )
                    continue
            members.append(Member(name, self.type(given), offset, count))
        return members

    def function(self, node: Any) -> None:
        params = [
            Param(argument.spelling or f"arg{index}", self.type(argument.type))
            for index, argument in enumerate(node.get_arguments())
        ]
        variadic = node.type.kind == Kind.FUNCTIONPROTO and node.type.is_function_variadic()
        result = self.type(node.result_type)
        self.model.functions[node.spelling] = Function(
            node.spelling, result, params, variadic, hints=header_hints(node)
        )

    def enum(self, node: Any) -> None:
        tag = node.spelling if re.fullmatch(r"\w+", node.spelling) else ""
        group = self.enum_names.get(node.hash, tag)
        for item in node.get_children():
            if item.kind == Node.ENUM_CONSTANT_DECL and item.spelling in self.names:
                self.model.constants[item.spelling] = Constant(
                    item.spelling, item.enum_value, group
                )
                if group:
                    self.type(node.type)

    def macros(self, groups: dict[str, str]) -> None:
        """Lets the compiler work out each macro; one that is no number or address is left out."""
        probes = "".join(
            f"__typeof__({name}) type_{name} = {name};\n"
            f"enum {{ value_{name} = (long long)({name}) }};\n"
            for name in groups
        )
        unit = self.parse(probes)
        errors = [d.location for d in unit.diagnostics if d.severity >= cindex.Diagnostic.Error]
        bad = {place.line for place in errors if place.file and place.file.name == "probe.c"}
        probed = {
            node.spelling: node
            for top in unit.cursor.get_children()
            if top.location.file and top.location.file.name == "probe.c"
            for node in (top.get_children() if top.kind == Node.ENUM_DECL else [top])
            if node.location.line not in bad
        }
        for name, group in groups.items():
            typed, valued = probed.get(f"type_{name}"), probed.get(f"value_{name}")
            if not typed or not machine_type(typed.type.get_canonical()):
                continue
            inner = list(typed.walk_preorder())
            casts = [self.type(n.type) for n in inner if n.kind == Node.CSTYLE_CAST_EXPR]
            if casts and not casts[0].depth and casts[0].base in self.model.types:
                group = casts[0].base
            variables = [
                n.spelling
                for n in inner
                if n.kind == Node.DECL_REF_EXPR and n.referenced.kind == Node.VAR_DECL
            ]
            if valued and typed.type.get_canonical().kind not in (Kind.FLOAT, Kind.DOUBLE):
                self.model.constants[name] = Constant(name, valued.enum_value, group)
            elif variables and group:
                self.model.constants[name] = Constant(name, 0, group, variables[0])

    def run(self, functions: Globs, enums: Globs, structs: Globs) -> Model:
        unit = self.parse()
        for diagnostic in unit.diagnostics:
            if diagnostic.severity >= cindex.Diagnostic.Error:
                raise ApiError(str(diagnostic))
        nodes = [
            node
            for top in unit.cursor.get_children()
            for node in (top.get_children() if top.kind == Node.LINKAGE_SPEC else [top])
        ]
        typedefs = {node.spelling for node in nodes if node.kind == Node.TYPEDEF_DECL}
        self.enum_names = {
            node.underlying_typedef_type.get_canonical().get_declaration().hash: node.spelling
            for node in reversed(nodes)
            if node.kind == Node.TYPEDEF_DECL
        }
        macros = {}
        for node in nodes:
            if node.kind == Node.TYPEDEF_DECL and node.spelling in structs:
                self.type(node.type)
            if node.kind == Node.FUNCTION_DECL and node.spelling in functions:
                if not node.is_definition():
                    self.function(node)
            elif (
                node.kind == Node.ENUM_DECL
                and self.enum_names.get(node.hash, node.spelling) in enums
            ):
                self.enum(node)
            elif node.kind == Node.MACRO_DEFINITION and node.spelling in self.names:
                macros[node.spelling] = heading(node, typedefs)
        self.macros(macros)
        return self.model


def heading(macro: Any, typedefs: set[str]) -> str:
    """The type that the comment above a run of macros names: Khronos groups its values so."""
    if not macro.location.file:
        return ""
    lines = linecache.getlines(macro.location.file.name)
    for line in reversed(lines[: macro.location.line]):
        if line.strip() and not line.startswith("#"):
            found = re.match(r"/\* (\w+)", line)
            return found[1] if found and found[1] in typedefs else ""
    return ""


def header_hints(function: Any) -> dict[str, str]:
    """Level Zero marks each parameter like `///< [in,out][optional][range(0, *pCount)]`."""
    hints = {}
    for argument in function.get_arguments():
        line = linecache.getline(argument.location.file.name, argument.location.line)
        found = re.search(r"///< \[(in|out|in, ?out)\](?:\[\w+\])*(?:\[range\(0, (.+?)\)\])?", line)
        pointer = argument.type.kind == Kind.POINTER
        if found and pointer and argument.type.get_pointee().get_canonical().get_size() > 0:
            direction = "in" if found[1] == "in" else "out"
            if found[2] and argument.type.get_pointee().kind != Kind.VOID:
                hints[argument.spelling] = f"{direction} array({found[2]})"
            elif direction == "in" and not argument.type.get_pointee().is_const_qualified():
                hints[argument.spelling] = direction
    return hints


def add_versions(model: Model, typedefs: str) -> None:
    """CUDA names a type PFN_cuMemAlloc_v3020 for each form: cuMemAlloc, cuMemAlloc_v2 and so on."""
    versions: dict[str, set[int]] = {}
    for name, version in re.findall(r"\*\s*PFN_(\w+?)_v(\d{4,})\)", typedefs):
        versions.setdefault(name, set()).add(int(version))
    for name, known in versions.items():
        forms = [name, *(f"{name}_v{n}" for n in range(2, 10))]
        present = [model.functions[form] for form in forms if form in model.functions]
        for function, version in zip(reversed(present), sorted(known, reverse=True)):
            function.since = version


def adopt_parameter_names(model: Model, standard: Model) -> None:
    for name, function in model.functions.items():
        twin = standard.functions.get(name)
        if twin and len(twin.params) == len(function.params):
            function.params = [Param(b.name, a.type) for a, b in zip(function.params, twin.params)]


def adopt_older_functions(model: Model, older: Model) -> None:
    """Adds the last major version's functions that have since been dropped, or have changed."""

    def adopt(given: Type) -> Type:
        struct = older.structs.get(given.base)
        if struct:
            members = [replace(member, type=adopt(member.type)) for member in struct.members]
            current = model.structs.get(struct.name)
            changed = current and (current.size, current.members) != (struct.size, members)
            name = struct.name + OLDER * bool(changed)
            model.structs[name] = Struct(name, struct.size, members)
            return replace(given, base=name)
        if given.base in older.types and given.base not in model.types:
            model.types[given.base] = older.types[given.base]
            for constant in older.constants.values():
                if constant.group == given.base:
                    model.constants.setdefault(constant.name, constant)
        return given

    def layout(of: Model, function: Function) -> list[object]:
        """The machine type, or the struct's size, of the result and of each parameter."""
        types = [function.result, *(param.type for param in function.params)]
        structs = [of.structs.get(given.base) for given in types]
        return [
            (given.depth, struct.size if struct else of.scalar(Type(given.base)))
            for given, struct in zip(types, structs)
        ]

    def has_moved_members(given: Type) -> bool:
        old, new = older.structs.get(given.base), model.structs.get(given.base)
        places = {member.name: member.offset for member in new.members} if new else {}
        used = [m for m in old.members if "reserved" not in m.name.lower()] if old else []
        return any(places.get(member.name, member.offset) != member.offset for member in used)

    for name, function in older.functions.items():
        current = model.functions.get(name)
        if (
            not current
            or layout(older, function) != layout(model, current)
            or any(has_moved_members(param.type) for param in function.params)
        ):
            name += OLDER * bool(current)
            params = [Param(param.name, adopt(param.type)) for param in function.params]
            model.functions[name] = replace(
                function, name=name, result=adopt(function.result), params=params
            )


def extract(notes: list[Section], folders: list[Path], include: str) -> Model:
    def option(key: str) -> str:
        return setting(notes, "extract", key)

    prelude = "".join(include.format(header) for header in option("headers").split())
    extractor = Extractor(prelude + option("declare") + "\n", [], Globs(option("constants")))
    for flags in option("flags").split("|"):
        extractor.flags = [f"-I{folder}" for folder in folders] + flags.split()
        wanted = (option("functions"), option("enums") or "*", option("structs"))
        extractor.run(*map(Globs, wanted))
    for path in (folder / name for folder in folders for name in option("versions").split()):
        if path.exists():
            add_versions(extractor.model, path.read_text(encoding="utf-8"))
    return extractor.model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notes", type=Path, help="the unit's notes; the model is written beside")
    parser.add_argument("--source", required=True, help="the header's product and version")
    folders: dict[str, Any] = {"action": "append", "default": [], "type": Path, "metavar": "DIR"}
    parser.add_argument("-I", dest="includes", **folders)
    parser.add_argument("--older", help="the headers of the major version before", **folders)
    args = parser.parse_args()

    notes = read_notes(args.notes)
    model = extract(notes, args.includes, "#include <{0}>\n")
    model.source = args.source
    if args.older:
        adopt_older_functions(model, extract(notes, args.older, INCLUDE_IF_THERE))
    if standard := setting(notes, "extract", "names_from"):
        adopt_parameter_names(model, read_model(args.notes.with_name(standard)))
    args.notes.with_suffix(".model").write_text(str(model), encoding="utf-8")


if __name__ == "__main__":
    try:
        main()
    except ApiError as error:
        sys.exit(f"extract: {error}")
