import os
from pathlib import Path

import pytest

import material

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("KIMG_BUILD", "build")
SHIM = BUILD / "libkimgshim.so"
KIMG = BUILD / "kimg"
DRIVER = BUILD / "standin/driver"  # holds libcuda.so.1
RUNTIMES = BUILD / "standin/runtime"  # holds libcudart.so.N and libcudart_static-N.o
FIXTURES = ROOT / "tests/fixtures"


def fixture(name):
    """Returns the path of a file listed in fixtures.txt. An absolute path is returned unchanged."""
    path = FIXTURES / name
    assert path.is_file(), f"no fixture {path}"
    return path


def need(name):
    """Returns the folder of a download listed in material.py, fetching it if necessary.

    If the download fails, the test is skipped. In CI it fails instead.
    """
    try:
        return material.fetch(name)
    except material.Unavailable as error:
        if os.environ.get("CI", "").lower() in ("true", "1"):
            pytest.fail(str(error), pytrace=False)
        pytest.skip(str(error))
