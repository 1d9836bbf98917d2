"""Checks which symbols the shim exports and which libraries it needs."""

import re
import subprocess
from collections import defaultdict
from pathlib import Path

from harness import SHIM


def readelf(option):
    command = ["readelf", "--wide", option, SHIM]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def exports():
    """Lists the exported functions, grouped by their symbol versions.

    A default version (`name@@node`) is an error.
    """
    versions = defaultdict(list)
    for symbol in re.findall(r"(?:GLOBAL|WEAK) +\w+ +\d+ (\S+)", readelf("--dyn-syms")):
        name, _, version = symbol.partition("@")
        versions[name].append(version or "none")
    groups = defaultdict(list)
    for name in sorted(versions):
        groups[" ".join(sorted(versions[name]))].append(name)
    return "".join(f"[{key}]\n" + "\n".join(groups[key]) + "\n" for key in sorted(groups))


def test_the_export_list_is_pinned():
    assert exports() == Path(__file__).with_name("exports.txt").read_text()


def test_it_needs_only_glibc_and_has_no_constructor_of_its_own():
    dynamic = readelf("--dynamic")
    needed = set(re.findall(r"NEEDED.*\[(.*?)[.-]", dynamic))
    assert "libc" in needed and needed <= {"libc", "libdl", "libpthread", "ld"}
    # The one entry is the compiler's own start-up code.
    assert re.search(r"INIT_ARRAYSZ\) +(\d+)", dynamic)[1] == "8"
    assert "GLIBC_PRIVATE" not in readelf("--version-info")
