"""Input within the documented limits passes, and larger input is refused.

Each run has a cap on memory and time.
"""

import gzip
import json
import resource
import struct
import subprocess

import pytest

from harness import KIMG, fixture
from harness.cli import declared, library, listed, pe, tar_bytes, write, zip_bytes
from harness.images import container
from harness.rescuing import kernel, ptx_file

GIB = 1 << 30


def cap(seconds):
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    resource.setrlimit(resource.RLIMIT_DATA, (GIB // 2, GIB // 2))
    resource.setrlimit(resource.RLIMIT_FSIZE, (64 << 20, 64 << 20))


def check(file, seconds=30):
    command = [KIMG, "check", "--json", "--driver=any", "-d", "8.0", file]
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=lambda: cap(seconds))


def assert_passes(file, units=1):
    done = check(file, seconds=60)
    assert done.returncode == 0, done.stderr
    assert sum(row["units"] for row in json.loads(done.stdout)["results"]) == units


def good():
    return library("sm_80.fatbin")


def nested(depth):
    inner = {"k-1-py3-none-any.whl": nested(depth - 1)} if depth > 1 else {"a.so": good()}
    return zip_bytes(inner)


def tiny_units(count):
    """Makes `count` units that each have one 64-byte entry with an empty payload."""
    entry = struct.pack("<HHIQ8xHHI8xQ16x", 2, 0x101, 64, 0, 7, 1, 80, 0x11)
    return (struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry)) + entry) * count


def overlapping_sections():
    dll = bytearray(pe(**{f"d{i}": b"x" * 65536 if i == 0 else b"" for i in range(12)}))
    first = dll.index(b".d0")
    for i in range(1, 12):
        dll[first + 40 * i + 8 : first + 40 * i + 24] = dll[first + 8 : first + 24]
    return bytes(dll)


def many_images_of_many_layers():
    layer = tar_bytes({f"{i}.py": b"" for i in range(1000)})
    manifest = json.dumps([{"Layers": ["0/layer.tar"] * 500}] * 500).encode()
    return tar_bytes({"0/layer.tar": layer, "manifest.json": manifest})


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: gzip.compress(declared("zeros", 1 << 40) + bytes(4096)), "MiB for its size"),
        (lambda: declared("a.so", 9 * GIB) + good() + bytes(10 << 20), "limit of 8 GiB"),
        (lambda: tar_bytes({"x" * 65537: b""}), "limit of 65536 bytes"),
        (lambda: nested(5), "limit of 4 levels"),
        (lambda: gzip.compress(declared("a.py", 0) * 50000) * 41, "limit of 2000000 entries"),
        (lambda: pe(nv_fatb=tiny_units(500001)), "limit of 500000 units"),
        (overlapping_sections, "its sections overlap"),
        (many_images_of_many_layers, "GiB of look-ups"),
    ],
    ids=["ratio", "member", "name", "nesting", "entries", "units", "sections", "layers"],
)
def test_a_limit_gives_a_clear_refusal(make, words, tmp_path):
    file = write(tmp_path, {"input": make()})
    done = check(file)
    assert done.returncode == 2
    assert done.stderr.startswith(f"kimg: {file}: ") and words in done.stderr


def test_a_lying_unpacked_size_is_damage(tmp_path):
    code = bytearray(fixture("zstd.fatbin").read_bytes())
    cubin = 16 + sum(struct.unpack_from("<IQ", code, 20))
    struct.pack_into("<Q", code, cubin + 56, 20 << 20)
    done = check(write(tmp_path, {"k.fatbin": code}))
    assert (done.returncode, json.loads(done.stdout)["results"][0]["verdict"]) == (2, "damaged")


def test_just_within_the_limits(tmp_path):
    for content in (nested(4), tar_bytes({"x" * 65533 + ".so": good()})):
        assert_passes(write(tmp_path, {"input": content}))


def test_25000_units(tmp_path):
    unit = container("sm_80").read_bytes()
    assert_passes(write(tmp_path, {"k.dll": pe(nv_fatb=unit * 25000)}), units=25000)


def test_a_kernel_name_of_64_kib(tmp_path):
    name = "k" * 65536
    file = ptx_file(tmp_path, kernel(name))
    assert_passes(file)
    assert [item["symbol"] for item in listed("--kernels", file)[0]["kernels"]] == [name]


def sparse(path, *parts):
    """Writes a sparse file. Each part is either bytes or the size of a hole."""
    with open(path, "wb") as file:
        for part in parts:
            file.seek(part, 1) if isinstance(part, int) else file.write(part)
    return path


def test_a_library_of_2_gib(tmp_path):
    """The device code lies after a 2 GiB data section, all of which kimg searches."""
    dll = bytearray(pe(rdata=b"x", nv_fatb=fixture("sm_80.fatbin").read_bytes()))
    data, code = dll.index(b".rdata"), dll.index(b".nv_fatb")
    struct.pack_into("<3I", dll, data + 8, 2 * GIB, 0x1000, 2 * GIB)
    struct.pack_into("<I", dll, code + 20, 1024 + 2 * GIB)
    assert_passes(sparse(tmp_path / "k.dll", dll[:1024], 2 * GIB, dll[1536:]))


def test_an_image_tarball_of_10_gib(tmp_path):
    weights, rest = declared("weights.bin", 10 * GIB), tar_bytes({"k.so": good()})
    layer = declared("0/layer.tar", len(weights) + 10 * GIB + len(rest))
    manifest = tar_bytes({"manifest.json": b'[{"Layers": ["0/layer.tar"]}]'})
    assert_passes(sparse(tmp_path / "image.tar", layer, weights, 10 * GIB, rest, manifest))
