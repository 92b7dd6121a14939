"""Recording with --sample, and reading folded stacks."""

from collections import Counter

from harness import BIN, BUILD, ROOT, hetrace, record

SAMPLED = BIN / "sampled"
SCRIPT = ROOT / "tests/sample/sampled.py"
PYTHONS = {
    "3.11": "/usr/bin/python3",
    **{v: BUILD / f"deps/python{v}/bin/python" for v in ("3.10", "3.12", "3.13", "3.14")},
}


def sample(*command, hz=500, options=(), **keywords):
    return record(*command, options=["--sample", hz, *options], **keywords)


def folded(*options, trace="trace"):
    lines = hetrace("flame", trace, "-o", "-", *options).stdout.split("\n")[:-1]
    return Counter({stack: int(n) for stack, _, n in (line.rpartition(" ") for line in lines)})


def weight(stacks, *frames):
    """Of the stacks that have these frames one after another."""
    return sum(n for stack, n in stacks.items() if f";{';'.join(frames)};" in f";{stack};")


def line_of(path, text):
    (number,) = (n for n, line in enumerate(path.read_text().split("\n"), 1) if text in line)
    return number
