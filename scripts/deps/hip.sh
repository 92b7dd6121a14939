# shellcheck shell=bash
# AMD's Python bindings declare today's HIP, whose headers have no small package.
from_pypi hip-bindings rocm-bindings-hip==10.0.0.0.1.2
