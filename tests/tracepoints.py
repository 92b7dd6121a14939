"""Writes a C program that makes real LTTng-UST tracepoints fire, from events given as Python.

THAPI itself needs a patched babeltrace2, so this stands in for it, with its names and fields.
"""

import re
from pathlib import Path


def field(name, value, number):
    if isinstance(value, bytes):
        size = f"size_t, sizes[{number}]"
        return f"lttng_ust_field_sequence(uint8_t, {name}, data[{number}], {size})"
    if isinstance(value, list):
        return (
            f"lttng_ust_field_sequence(uint64_t, {name}, data[{number}], size_t, sizes[{number}])"
        )
    if isinstance(value, str):
        return f"lttng_ust_field_string({name}, (const char *)data[{number}])"
    if isinstance(value, float):
        return f"lttng_ust_field_float(float, {name}, *(const float *)data[{number}])"
    kind = "int32_t" if "errcode" in name or "status" in name else "uint64_t"
    return f"lttng_ust_field_integer({kind}, {name}, sizes[{number}])"


def arguments(value):
    """Its pointer and its size, or its value."""
    if isinstance(value, (bytes, str)):
        raw = value if isinstance(value, bytes) else value.encode()
        return '"' + "".join(f"\\x{byte:02x}" for byte in raw) + '"', len(raw)
    if isinstance(value, list):
        return f"(uint64_t[]){{{''.join(f'{item}, ' for item in value)}0}}", len(value)
    return (f"&(float){{{value}}}", 0) if isinstance(value, float) else ("0", f"{value}ULL")


def declare_bytes_as_text(metadata):
    """As THAPI does. Not in the tracepoint, as LTTng-UST 2.13 would stop writing at a zero."""
    line = rb"(size = 8; align = 8; signed = 0; encoding = )none(; base = 10; } \w+_val\[)"
    text, count = re.subn(line, rb"\1UTF8\2", metadata.read_bytes())
    assert count
    metadata.write_bytes(text)


def write_program(folder, events):
    """`events` are pairs of a name and fields. Those with a third item fire on a second thread."""
    providers, calls = {}, []
    for name, fields, *elsewhere in events:
        provider, event = name.split(":")
        described = " ".join(field(*item, number) for number, item in enumerate(fields.items()))
        providers.setdefault(provider, {})[event] = (
            f"LTTNG_UST_TRACEPOINT_EVENT({provider}, {event}, LTTNG_UST_TP_ARGS(const void **, "
            f"data, const size_t *, sizes), LTTNG_UST_TP_FIELDS({described}))\n"
        )
        data, sizes = ("".join(f"{arguments(v)[i]}, " for v in fields.values()) for i in (0, 1))
        calls.append(
            f"if (thread == {len(elsewhere)}) {{ lttng_ust_tracepoint({provider}, {event}, "
            f"((const void *[]){{{data}0}}), ((size_t[]){{{sizes}0}})); usleep(100); }} "
            "pthread_barrier_wait(&turn);\n"
        )
    for provider, declared in providers.items():
        Path(folder, f"{provider}.h").write_text(
            "#undef LTTNG_UST_TRACEPOINT_PROVIDER\n#undef LTTNG_UST_TRACEPOINT_INCLUDE\n"
            f"#define LTTNG_UST_TRACEPOINT_PROVIDER {provider}\n"
            f'#define LTTNG_UST_TRACEPOINT_INCLUDE "{provider}.h"\n#include <lttng/tracepoint.h>\n'
            f"{''.join(declared.values())}#include <lttng/tracepoint-event.h>\n"
        )
    source = Path(folder, "program.c")
    source.write_text(
        "#define LTTNG_UST_TRACEPOINT_CREATE_PROBES\n#define LTTNG_UST_TRACEPOINT_DEFINE\n"
        + "".join(f'#include "{provider}.h"\n' for provider in providers)
        + "#include <pthread.h>\n#include <unistd.h>\nstatic pthread_barrier_t turn;\n"
        + "static void *fire(void *second)\n{\nint thread = !!second;\n"
        + f"{''.join(calls)}return 0;\n}}\n"
        + "int main(void)\n{\npthread_t other;\npthread_barrier_init(&turn, 0, 2);\n"
        + "pthread_create(&other, 0, fire, &other);\nfire(0);\nreturn pthread_join(other, 0);\n}\n"
    )
    return source
