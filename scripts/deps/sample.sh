# shellcheck shell=bash
# For --sample: a browser for flame graphs, the one interpreter whose layout python.sh leaves
# untested, and the peer of the benchmark.
install_packages chromium procps
# The demangler of c++filt.
install_packages libiberty-dev
from_conda python3.13 python=3.13
from_conda py-spy py-spy
