# shellcheck shell=bash
# libFuzzer and clang's sanitizers, for scripts/fuzz.
install_packages libclang-rt-19-dev
