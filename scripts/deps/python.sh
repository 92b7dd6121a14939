# shellcheck shell=bash
# Interpreters for --python calls, beside Debian's 3.11: one that is too old, the oldest, the first
# with sys.monitoring, and the newest.
for version in 3.9 3.10 3.12 3.14; do
    from_conda "python$version" "python=$version"
done
# The benchmark's peer.
for version in 3.10 3.11 3.12 3.13 3.14; do
    from_pypi "viztracer$version" --python-version "$version" --only-binary :all: \
        viztracer==1.1.1 objprint
done
