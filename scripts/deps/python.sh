# shellcheck shell=bash
# Interpreters for --python calls, beside Debian's 3.11: one that is too old, the oldest, the first
# with sys.monitoring, and the newest.
for version in 3.9 3.10 3.12 3.14; do
    from_conda "python$version" "python=$version"
done
# Greenlets, and a library that is built on them, for the oldest and newest of each kind of hook.
for version in 3.10 3.11 3.12 3.14; do
    from_pypi "gevent$version" --python-version "$version" --only-binary :all: \
        greenlet==3.2.4 gevent==25.9.1 zope.event==5.1.1 zope.interface==8.1.1
done
# The benchmark's peer.
for version in 3.10 3.11 3.12 3.13 3.14; do
    from_pypi "viztracer$version" --python-version "$version" --only-binary :all: \
        viztracer==1.1.1 objprint
done
