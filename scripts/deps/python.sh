# shellcheck shell=bash
# Interpreters for --python calls, beside Debian's 3.11: one that is too old, the oldest, the first
# with sys.monitoring, and the newest.
for version in 3.9 3.10 3.12 3.14; do
    from_conda "python$version" "python=$version"
done
