"""Writes the header and the source file of one unit."""

from __future__ import annotations

from .model import SCALARS, Function
from .plan import Call, Event
from .render import c_list, c_string, render
from .tsdl import metadata, padded
from .wrappers import CallWriter

# Types that a model may use and the C library already defines.
LIBC = ("size_t", "ssize_t", "intptr_t", "uintptr_t", "ptrdiff_t", "wchar_t", "off_t", "pid_t")


class UnitWriter(CallWriter):
    def helpers(self) -> list[Function]:
        return [self.model.functions[name] for name in self.unit.setting("helpers").split()]

    def pointer_to(self, function: Function) -> str:
        params = c_list(map(self.declare, function.params), "void")
        return f"{self.c_type(function.result)} (*{function.name})({params});"

    def header(self) -> str:
        structs = [
            render(
                "struct.h",
                name=name,
                size=struct.size,
                members=[
                    f"{self.stored_type(m.type)} {m.name}{f'[{m.count}]' if m.count else ''};"
                    for m in padded(self.model, struct)
                ],
            )
            for name, struct in self.model.structs.items()
        ]
        prototypes = [p for c in self.unit.calls if c.is_span for p in self.span_prototypes(c)]
        prototypes += [
            self.prototype("void", f"emit_{e.name}", params) for e, params in self.unit.instants
        ]
        return render(
            "unit.h",
            unit=self.unit.name,
            index=self.index,
            ids=[
                f"#define HT_ID_{self.unit.name}_{event.name} {event.id}"
                for call in self.unit.calls
                if call.is_span
                for event in (call.entry, call.exit)
            ],
            types=[
                f"typedef {SCALARS[s][1]} {n};"
                for n, s in self.model.types.items()
                if n not in LIBC
            ],
            structs=structs,
            constants=[
                f"#define {c.name} ({c.value}{'LL' * (abs(c.value) >= 1 << 31)})"
                for c in self.model.constants.values()
                if c.value != -(1 << 63)
            ],
            helpers=[self.pointer_to(function) for function in self.helpers()],
            prototypes=[f"{prototype};" for prototype in prototypes],
        )

    def table_row(self, call: Call) -> str:
        name = call.function.name
        flags = ["HT_BOOKKEEPING"] * (call.notes.get("bookkeeping") == "yes")
        flags += ["HT_SILENT"] * (call.notes.get("silent") == "yes")
        flags += ["HT_HOOKED"] * call.hooked
        flags += ["HT_RETURNS_FLOAT"] * (self.model.scalar(call.function.result) == "f64")
        wrapper = "NULL" if call.is_span else f"(void *)wrap_{name}"
        since = call.function.since
        klass = f"HT_CLASS_{call.notes['class'].upper()}"
        row = (
            f'"{call.function.symbol}", {wrapper}, {self.index}, {klass}, {" | ".join(flags) or 0}'
        )
        return f"{{{row}, {since}, {self.exit_layout(call.exit)}}},"

    def exit_layout(self, event: Event) -> str:
        size = status_end = 0
        for field in event.fields:
            size += SCALARS[field.length_type][0] if field.variable else self.model.size(field.type)
            if field.name == event.coded_status:
                status_end = size
        marks_size = SCALARS[event.marks_type][0] if event.marked else 0
        return f"{{{event.id}, {size + marks_size}, {status_end}, {marks_size}}}"

    def source(self) -> str:
        unit = self.unit
        bodies = [
            self.span(c, i) if c.is_span else self.wrapper(c) for i, c in enumerate(unit.calls)
        ]
        for event, params in unit.instants:
            prototype = self.prototype("void", f"emit_{event.name}", params)
            bodies.append(render("instant.c", prototype=prototype, event=[self.event(event, "")]))
        if unit.chained:
            cases = [
                f"case {stype}:\n    ht_{unit.name}_emit_{name}(link.next);\n    break;"
                for stype, name in unit.chained.items()
            ]
            bodies.insert(0, render("chain.c", unit=unit.name, cases=cases))
        reported = unit.setting("reported") == "yes"
        if reported:
            names = [call.function.name for call in unit.calls]
            rows = [f"{{report_{name}_entry, report_{name}_exit}}," for name in names]
            bodies += [*map(self.reporter, unit.calls), render("reporters.c", rows=rows)]
        fortran = any(call.is_span and call.function.name == "fortran" for call in unit.calls)
        symbols = {c.symbol: c.value for c in self.model.constants.values() if c.symbol}
        backend = unit.setting("backend")
        return render(
            "unit.c",
            unit=unit.name,
            includes=[f'#include "{header}"' for header in unit.setting("include").split()],
            bodies=bodies,
            function_count=len(unit.calls),
            functions=[self.table_row(call) for call in unit.calls],
            metadata=[c_string(line) for line in metadata(unit).splitlines(keepends=True)],
            symbolics=[f'{{"{symbol}", {number}}},' for symbol, number in symbols.items()],
            helper_names=[f'"{unit.setting("alias")}{f.name}",' for f in self.helpers()],
            optional=[f".backend = &{backend},"] * bool(backend)
            + [".reporters = reporters,"] * reported
            + [".fortran_entry = put_fortran_entry,", ".fortran_exit = put_fortran_exit,"]
            * fortran,
        )
