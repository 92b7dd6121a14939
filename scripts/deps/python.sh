# shellcheck shell=bash
# Interpreters for --python calls, beside Debian's 3.11: the oldest, the first with sys.monitoring
# and the newest, each with the benchmark's peer; and one that is too old.
for version in 3.10 3.12 3.14; do
    from_conda "python$version" "python=$version" viztracer
done
from_conda python3.9 python=3.9
