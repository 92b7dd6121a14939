# shellcheck shell=bash
# The vendors' headers and libraries that the GPU stacks are tested against.
install_packages libze-dev libhsa-runtime-dev libamdhip64-dev
from_pypi itt ittapi==1.2.2
# NVIDIA's own headers and libraries, of the version that the models are from.
from_pypi cuda nvidia-cuda-runtime==13.0.96 nvidia-cuda-crt==13.0.88 nvidia-nvtx==13.0.85 \
    nvidia-cuda-cupti==13.0.85 nvidia-cuda-profiler-api==13.0.85 nvidia-nccl-cu13==2.28.9
