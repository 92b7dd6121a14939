# shellcheck shell=bash
# Shells for the completion, and what makes and reads the packages.
install_packages bash-completion zsh fish man-db dpkg-dev file git
# What pip needs to build hetrace, so that the test reaches no network.
# shellcheck disable=SC2154
if [ ! -d "$build/deps/wheels" ]; then
    [ -x "$build/deps/pip/bin/pip" ] || /usr/bin/python3 -m venv "$build/deps/pip"
    "$build/deps/pip/bin/pip" download --quiet --dest "$build/deps/wheels.new" \
        scikit-build-core==1.2.1 ninja
    mv "$build/deps/wheels.new" "$build/deps/wheels"
fi
