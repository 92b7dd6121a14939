"""Traces written as short text. tests/ctf/make_trace.c gives the syntax."""

from harness import BIN, Trace, run


def make_trace(text, output="trace"):
    run(BIN / "make_trace", output, input=text)
    return Trace(output)
