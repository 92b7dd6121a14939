# shellcheck shell=bash
# The vendors' headers and libraries that the GPU stacks are tested against.
install_packages libze-dev libhsa-runtime-dev libamdhip64-dev libgl-dev libegl-dev libvdpau-dev
from_pypi itt ittapi==1.2.2
# NVIDIA's own headers and libraries. The models are from 13.5, and the stand-ins are built on 13.0.
from_pypi cuda nvidia-cuda-runtime==13.0.96 nvidia-cuda-crt==13.0.88 nvidia-nvtx==13.0.85 \
    nvidia-cuda-cupti==13.0.85 nvidia-cuda-profiler-api==13.0.85
from_pypi nccl-2.32 nvidia-nccl-cu13==2.32.7
from_pypi cuda-13.5 nvidia-cuda-runtime==13.5.76 nvidia-cuda-crt==13.5.79 \
    nvidia-cuda-profiler-api==13.5.76
from_pypi cuda-12 nvidia-cuda-runtime-cu12==12.9.79
# Debian's are older than the models. With no device, Debian's libraries do for what these need.
from_conda gpu-runtimes --no-deps hip-runtime-amd=6.3.3 rocr-runtime=6.3.3 level-zero=1.33.1 \
    libstdcxx
# NVIDIA's own libcuda, which loads with no device and refuses every call.
from_conda cuda-driver --no-deps cuda-compat-impl=595.45.04
