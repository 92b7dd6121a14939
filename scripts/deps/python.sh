# shellcheck shell=bash
# Interpreters for --python calls, beside Debian's 3.11: the oldest, the first with sys.monitoring,
# the newest, and one that is too old.
for version in 3.9 3.10 3.12 3.14; do
    from_conda "python$version" "python=$version"
done
