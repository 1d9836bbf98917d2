"""Builds fake driver installations in a folder, using the stand-in's libcuda."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from .paths import DRIVER

_CACHE = Path("/etc/ld.so.cache")
without_system_driver = pytest.mark.skipif(
    _CACHE.exists() and b"/libcuda.so.1\0" in _CACHE.read_bytes(),
    reason="this machine has a libcuda of its own",
)


def libcuda(folder, release, source=DRIVER / "libcuda.so.1"):
    """Copies libcuda into `folder` under the names that a driver package uses; returns `folder`."""
    folder.mkdir(parents=True)
    name = f"libcuda.so.{release}" if release else "libcuda.so"
    shutil.copy(source, folder / name)
    (folder / "libcuda.so.1").symlink_to(name)
    return folder


def kernel_module(folder, release, *gpus):
    """Fills `folder` like /proc/driver/nvidia and returns it, for use as KIMG_NVIDIA_PROC."""
    folder.mkdir()
    (folder / "version").write_text(
        f"NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  {release}  Release Build\n"
        "GCC version:  gcc version 12.2.0\n"
    )
    for bus, model in enumerate(gpus):
        information = folder / f"gpus/0000:0{bus}:00.0/information"
        information.parent.mkdir(parents=True)
        information.write_text(f"Model: \t\t {model}\nIRQ:   \t\t 130\n")
    return folder


def library_path_after(remedy):
    """Runs a remedy's shell command, and returns the folders that are then in LD_LIBRARY_PATH."""
    script = remedy.partition(": ")[2] + '; printf %s "$LD_LIBRARY_PATH"'
    path = subprocess.run(["bash", "-ec", script], capture_output=True, check=True).stdout
    return os.fsdecode(path).split(":")
