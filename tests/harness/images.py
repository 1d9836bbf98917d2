"""Makes fat binaries with any list of targets, by relabelling nvcc's output.

Real output would not do: no single toolkit compiles for both sm_35 and sm_120, and an old driver
refuses a new toolkit's images.
"""

import hashlib
import re
import struct

from .paths import BUILD, fixture


def _cubin(number, suffix, toolkit):
    if number >= 100 or suffix:
        return fixture(f"sm_{number}{suffix}.fatbin").read_bytes()[16:]
    elf = bytearray(fixture("sm_52.cubin").read_bytes())
    major, minor = map(int, toolkit.split("."))
    struct.pack_into("<I", elf, 20, major * 10 + minor)
    elf[48] = elf[50] = number
    return _entry(2, number, "1.7", 0, elf)


def ptx(target, isa):
    """Returns PTX text for a target such as compute_90a."""
    text = fixture("compute_50.ptx").read_text()
    text = re.sub(r"\.version .*", f".version {isa}", text)
    return text.replace(".target sm_50", ".target " + target.replace("compute", "sm")).encode()


def _entry(kind, number, version, flags, payload):
    payload = bytes(payload) + bytes(8 - len(payload) % 8)
    major, minor = map(int, version.split("."))
    fields = (kind, 0x101, 64, len(payload), minor, major, number, 0x11 | flags)
    return struct.pack("<HHIQ8xHHI8xQ16x", *fields) + payload


def container(targets, toolkit="10.1", isa="6.4"):
    """Writes a .fatbin for `targets`, such as "sm_35 compute_70", labelled as made by `toolkit`."""
    entries = b""
    for kind, number, suffix in re.findall(r"(sm|compute)_(\d+)(a?)", targets):
        if kind == "sm":
            entries += _cubin(int(number), suffix, toolkit)
        else:
            text = ptx(f"compute_{number}{suffix}", isa)
            entries += _entry(1, int(number), isa, 0x100000 if suffix else 0, text)
    whole = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries
    path = BUILD / "test-images" / f"{hashlib.sha256(whole).hexdigest()[:16]}.fatbin"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(whole)
    return path
