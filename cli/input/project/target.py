"""The platform that packages are chosen for: a system, a processor and a Python."""

from __future__ import annotations

import functools
import platform as host
import re
import sys
from dataclasses import dataclass, replace
from typing import Any, Iterable
from urllib.parse import unquote, urlsplit

from libraries import Marker, internal, vendored
from model import RefusalError

# These are minor releases of glibc 2. A plain linux_* stands for a current system.
MANYLINUX_ALIASES = {"manylinux1": 5, "manylinux2010": 12, "manylinux2014": 17}
CURRENT_GLIBC = 39
OWN_PYTHON = ".".join(map(str, sys.version_info[:3]))
OWN_MARKERS = dict(vendored("packaging.markers").default_environment())
# These are the markers that tell the systems apart, by sys_platform.
SYSTEMS = {
    "linux": {"platform_system": "Linux", "os_name": "posix", "platform_machine": "x86_64"},
    "win32": {"platform_system": "Windows", "os_name": "nt", "platform_machine": "AMD64"},
    "darwin": {"platform_system": "Darwin", "os_name": "posix", "platform_machine": "arm64"},
}


def own_platform() -> str:
    library, version = host.libc_ver()
    system = f"manylinux_{version.replace('.', '_')}" if library == "glibc" else "linux"
    return f"{system}_{host.machine()}"


def file_name(url: str) -> str:
    return unquote(urlsplit(url).path.rpartition("/")[2])


@dataclass(frozen=True)
class Target:
    platform: str
    full_python: str
    abi: str = ""  # as in sys.abiflags
    names_platform: bool = False
    names_python: bool = False

    @classmethod
    def of_options(cls, platform: str, python: str) -> Target:
        """Both are spelt as for pip, or are empty."""
        linux = r"(linux|manylinux(1|2010|2014|_2_\d+))_(x86_64|aarch64|ppc64le)"
        if platform and not re.fullmatch(f"win_amd64|win_arm64|{linux}", platform):
            raise RefusalError(
                f"--platform: '{platform}' is no platform with CUDA, such as win_amd64, "
                "linux_aarch64 or manylinux_2_28_x86_64"
            )
        found = re.fullmatch(r"3\.?(\d\d?)(\.\d+)?", python)
        if python and not found:
            raise RefusalError(f"--python-version: '{python}' is no version such as 3.12")
        version = f"3.{found[1]}{found[2] or '.0'}" if found else OWN_PYTHON
        abi = "" if found else sys.abiflags
        return cls(platform or own_platform(), version, abi, bool(platform), bool(python))

    def with_python(self, version: str, abi: str = "") -> Target:
        full = ".".join([*version.split("."), "0"][:3])
        return self if self.names_python else replace(self, full_python=full, abi=abi)

    @property
    def named(self) -> bool:
        return self.names_platform or self.names_python

    @property
    def is_own(self) -> bool:
        return (self.platform, self.full_python) == (own_platform(), OWN_PYTHON)

    @property
    def python(self) -> str:
        return self.full_python.rpartition(".")[0]

    @property
    def system(self) -> str:
        return "windows" if self.platform.startswith("win") else "linux"

    @property
    def machine(self) -> str:
        if self.system == "windows":
            return "x86_64" if self.platform == "win_amd64" else "aarch64"
        return re.sub(r"^[a-z]+\d*(_2_\d+)?_", "", self.platform)

    @property
    def glibc(self) -> int:
        found = re.match(r"manylinux_2_(\d+)", self.platform)
        alias = self.platform.partition("_")[0]
        return int(found[1]) if found else MANYLINUX_ALIASES.get(alias, CURRENT_GLIBC)

    @property
    def platforms(self) -> list[str]:
        """pip does not take a manylinux_2_N for the earlier ones too."""
        if self.system == "windows":
            return [self.platform]
        names = []
        for minor in range(self.glibc, 4, -1):
            names += [f"manylinux_2_{minor}"]
            names += [name for name, it in MANYLINUX_ALIASES.items() if it == minor]
        return [f"{name}_{self.machine}" for name in [*names, "linux"]]

    @property
    def abi_tag(self) -> str:
        digits = self.python.replace(".", "")
        return f"cp{digits}{'m' if digits in ('36', '37') else self.abi}"

    @property
    def markers(self) -> dict[str, str]:
        markers = {**OWN_MARKERS, "python_version": self.python, "platform_machine": self.machine}
        markers["python_full_version"] = markers["implementation_version"] = self.full_python
        if self.system == "windows":
            markers.update(SYSTEMS["win32"], platform_machine=self.platform[len("win_") :].upper())
            markers.update(sys_platform="win32", platform_release="10", platform_version="10.0")
        return markers

    def applies(self, marker: Any, extra: str = "") -> bool:
        return not marker or bool(Marker(str(marker)).evaluate({**self.markers, "extra": extra}))

    def best(self, wheels: Iterable[str]) -> str | None:
        ranks = tag_ranks(self)
        found = []
        for url in wheels:
            if file_name(url).endswith(".whl"):
                wheel = internal("models.wheel").Wheel(file_name(url))
                found += [(ranks[tag], url) for tag in wheel.file_tags if tag in ranks]
        return min(found)[1] if found else None


@functools.lru_cache(maxsize=None)
def tag_ranks(target: Target) -> dict[Any, int]:
    words = (target.python.replace(".", ""), target.platforms, "cp", [target.abi_tag])
    tags = internal("utils.compatibility_tags").get_supported(*(() if target.is_own else words))
    return {tag: rank for rank, tag in reversed(list(enumerate(tags)))}
