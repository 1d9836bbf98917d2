"""The Python tests use this package to find files, build programs and run them. For example:

result = run(app("sm_80.fatbin"), "cudaLaunchKernel", devices=GTX_960M)
assert result.diagnosis["cause"] == "device-too-old"
"""

from .building import app, compile_c, nvcc
from .gpus import A100, B200, GTX_960M, GTX_1080, H100, M2000M, RTX_3090, RTX_5090, T4, V100
from .paths import BUILD, DRIVER, FIXTURES, KIMG, ROOT, RUNTIMES, SHIM, fixture, need
from .running import Result, run

__all__ = [
    "A100",
    "B200",
    "BUILD",
    "DRIVER",
    "FIXTURES",
    "GTX_960M",
    "GTX_1080",
    "H100",
    "KIMG",
    "M2000M",
    "ROOT",
    "RTX_3090",
    "RTX_5090",
    "RUNTIMES",
    "SHIM",
    "T4",
    "V100",
    "Result",
    "app",
    "compile_c",
    "fixture",
    "need",
    "nvcc",
    "run",
]
