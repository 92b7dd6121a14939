# shellcheck shell=bash
# CUDA's compiler, for the programs of gpu-check. Its packages make up a toolkit of their own.
from_pypi nvcc nvidia-cuda-nvcc==13.0.88 nvidia-nvvm==13.0.88 nvidia-cuda-crt==13.0.88 \
    nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85
