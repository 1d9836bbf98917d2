"""Finds a pip to use as a library. It brings `packaging`, a TOML reader and an HTTP client."""

from __future__ import annotations

import contextlib
import importlib
import re
import shutil
import site
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any, Iterator

from model import RefusalError

OLDEST_PIP = (22, 2)


def places() -> Iterator[Path]:
    """The interpreter's own pip comes first, since it is the one that installs."""
    prefixes = [str(Path(sys.executable).parents[1]), sys.base_prefix]
    yield from map(Path, [*site.getsitepackages(prefixes), site.getusersitepackages()])
    yield from Path(sysconfig.get_path("stdlib"), "ensurepip").glob("**/pip-*.whl")
    yield from Path("/usr/share/python-wheels").glob("**/pip-*.whl")
    for program in filter(shutil.which, ("pip", "pip3")):
        done = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
        yield from map(Path, re.findall(r" from (.*)/pip \(python", done.stdout))
    if shutil.which("uv"):
        folder = Path(__file__).with_name("library")
        words = ["uv", "pip", "install", "--python", sys.executable, "--only-binary=:all:", "pip"]
        subprocess.run([*words, "--target", str(folder)], capture_output=True, check=False)
        yield folder


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def import_pip() -> None:
    for place in places():
        sys.path.append(str(place))
        # Another Python's pip may not compile here.
        with contextlib.suppress(ImportError, SyntaxError, TypeError):
            if numbers(importlib.import_module("pip").__version__) >= OLDEST_PIP:
                internal("utils.misc")
                return
        sys.path.pop()
        for name in [it for it in sys.modules if it.partition(".")[0] == "pip"]:
            del sys.modules[name]
    sys.exit("kimg: neither uv nor pip 22.2 or later was found; install one of them")


def internal(module: str) -> Any:
    return importlib.import_module(f"pip._internal.{module}")


def vendored(module: str) -> Any:
    return importlib.import_module(f"pip._vendor.{module}")


import_pip()
Marker = vendored("packaging.markers").Marker
Requirement = vendored("packaging.requirements").Requirement
SpecifierSet = vendored("packaging.specifiers").SpecifierSet
Version = vendored("packaging.version").Version


def canonical(name: str) -> str:
    return str(vendored("packaging.utils").canonicalize_name(name))


def parse_toml(content: bytes, name: object) -> dict[str, Any]:
    reader = (
        importlib.import_module("tomllib") if sys.version_info >= (3, 11) else vendored("tomli")
    )
    try:
        return dict(reader.loads(content.decode("utf-8-sig")))
    except ValueError as error:
        raise RefusalError(f"{name}: {error}") from None


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(path.read_bytes(), path)


def allows(specifier: Any, version: str) -> bool:
    return not version or bool(specifier.contains(version, prereleases=True))
