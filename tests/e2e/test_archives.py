"""`kimg check` on wheels, conda packages and container images."""

import gzip
import json
import os
import pty
import random
import struct
import subprocess
import tarfile
import time
import zipfile
import zlib

import pytest

from harness import KIMG
from harness.cli import (
    check,
    declared,
    distribution,
    docker_members,
    kimg,
    library,
    oci_members,
    tar_bytes,
    verdicts,
    write,
    zip_bytes,
    zstd,
)

WHEEL = "demo-1.0-cp312-cp312-linux_x86_64.whl"
INDEX = {"info/index.json": json.dumps({"name": "demo", "version": "1.0", "build": "0"}).encode()}


def good():
    return library("sm_80.fatbin")


def bad():
    return library("sm_70.fatbin")


def packages():
    files = {"demo/good.so": good(), "demo/bad.so": bad(), "demo/__init__.py": b""}
    parts = {"pkg-d.tar.zst": zstd(tar_bytes(files)), "info-d.tar.zst": zstd(tar_bytes(INDEX))}
    return {
        WHEEL: zip_bytes(distribution("demo", "1.0", files)),
        "demo-1.0-0.conda": zip_bytes(parts, zipfile.ZIP_STORED),
        "demo-1.0-0.tar.bz2": tar_bytes({**files, **INDEX}, "bz2"),
    }


def test_packages_by_name_renamed_and_in_a_folder(tmp_path):
    for name, content in packages().items():
        file = write(tmp_path / name, {name: content})
        for path in (file, file.parent, write(tmp_path, {"download": content})):
            status, rows = check("8.0", path)
            assert status == 0 and rows[0]["warning"]
            assert [(row["file"].split("!")[1], row["verdict"]) for row in rows] == [
                ("demo/bad.so", "fail"),
                ("demo/good.so", "ok"),
            ]
            package = rows[0]["package"]
            assert (package["name"], package["version"]) == ("demo", "1.0")


def test_zip64(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    content = zip_bytes({**{f"{i}.py": b"" for i in range(70000)}, "last.so": bad()})
    assert b"PK\x06\x06" in content
    assert verdicts("8.0", write(tmp_path, {WHEEL: content})) == (1, {"last.so": "fail"})


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_STORED])
def test_every_way_to_store_a_member(tmp_path, method, streamed):
    """The sizes put the end of the data on every side of the reader's blocks."""
    noise = random.Random(1).randbytes(1 << 18)
    members = {f"{size}.so": bad() + noise[:size] for size in range(0, len(noise), 4093)}
    members[f"{'long' * 400}/name.so"] = bad()
    status, found = verdicts("8.0", write(tmp_path, {WHEEL: zip_bytes(members, method, streamed)}))
    assert (status, list(found.values())) == (1, ["fail"] * len(members))


def test_gzip_in_many_parts_with_long_headers(tmp_path):
    """bgzip and eStargz write such files. Most of the reader's blocks end inside a header."""

    def part(data):
        header = struct.pack("<3sB6xH", b"\x1f\x8b\x08", 4 | 8 | 16, 700)
        return (
            header + b"x" * 700 + b"n" * 700 + b"\0" + b"c" * 700 + b"\0" + gzip.compress(data)[10:]
        )

    plain = tar_bytes({f"{i}.so": bad() for i in range(4)})
    parts = b"".join(part(plain[at : at + 50]) for at in range(0, len(plain), 50))
    assert gzip.decompress(parts) == plain and len(parts) > 2 << 20
    status, found = verdicts("8.0", write(tmp_path, {"a.tar.gz": parts + bytes(1 << 18)}))
    assert (status, list(found.values())) == (1, ["fail"] * 4)


def test_nothing_is_unpacked_by_its_name(tmp_path):
    members = {"../escaped.so": good(), f"{tmp_path}/absolute.so": good(), "größe.so": good()}
    file = write(tmp_path, {f"in/{WHEEL}": zip_bytes(members)})
    for folder in (file.parent, tmp_path / "absent"):
        status, found = verdicts("8.0", file, cwd=file.parent, TMPDIR=folder, LC_ALL="C")
        assert (status, sorted(found)) == (0, ["absolute.so", "escaped.so", "größe.so"])
    assert sorted(tmp_path.rglob("*")) == [file.parent, file]


def test_an_optional_librarys_own_wheel_fails(tmp_path):
    alone = {"libcusparseLt.so.0": bad()}
    assert check("8.0", write(tmp_path, {WHEEL: zip_bytes(alone)}))[0] == 1
    assert check("8.0", write(tmp_path, {WHEEL: zip_bytes({**alone, "a.so": good()})}))[0] == 0


@pytest.fixture(params=["docker", "docker-gzip", "oci"])
def image(request, tmp_path):
    def save(*layers):
        members = (oci_members if request.param == "oci" else docker_members)(*layers)
        compression = "gz" if request.param == "docker-gzip" else ""
        return write(tmp_path, {"image.tar": tar_bytes(members, compression)})

    return save


@pytest.mark.parametrize(
    ("upper", "remains"),
    [
        ({}, True),
        ({"opt/app/.wh.k.so": b""}, False),
        ({"./opt/.wh.app": b""}, False),
        ({"opt/app/.wh..wh..opq": b""}, False),
        ({".wh..wh..opq": b""}, False),
        ({"opt/app/k.so": b"INPUT(other.so)\n"}, False),
        ({"opt/app": (tarfile.SYMTYPE, "/srv")}, False),
        ({"opt/app/": None, "opt/.wh.ap": b"", "opt/app2/.wh..wh..opq": b""}, True),
    ],
)
def test_what_an_upper_layer_removes_is_not_judged(image, upper, remains):
    file = image({"opt/app/k.so": bad()}, {**upper, "opt/ok.so": good()})
    expected = (1, {"k.so": "fail", "ok.so": "ok"}) if remains else (0, {"ok.so": "ok"})
    assert verdicts("8.0", file) == expected


def test_layers_apply_in_the_manifests_order(image):
    assert verdicts("8.0", image({"k.so": bad()}, {}, {"k.so": good()})) == (0, {"k.so": "ok"})
    assert verdicts("8.0", image({"k.so": good()}, {"k.so": bad()})) == (1, {"k.so": "fail"})
    again = image({".wh.k.so": b""}, {"k.so": bad(), ".wh..wh..opq": b""})
    assert verdicts("8.0", again) == (1, {"k.so": "fail"})


def test_a_hard_link_outlives_its_first_name(image):
    lower = {"cache/a.so": bad(), "env/b.so": (tarfile.LNKTYPE, "cache/a.so")}
    assert verdicts("8.0", image(lower, {".wh.cache": b""})) == (1, {"b.so": "fail"})


def test_packages_inside_an_image(image):
    wheel = distribution("demo", "1.0", {"demo/a.so": bad()})
    file = image(
        {f"opt/site/{name}": content for name, content in wheel.items()},
        {
            "opt/conda/lib/b.so": good(),
            "opt/conda/conda-meta/lib-b-2.0-h1_0.json": b'{"files": ["lib/b.so"]}',
            "usr/lib/c.so": good(),
            # A driver that was once mounted here left this empty file.
            "usr/lib/libcuda.so.535.104.05": b"",
            "var/lib/dpkg/info/libc-9:amd64.list": b"/usr\n/usr/lib/c.so\n",
            "var/lib/dpkg/status": b"Package: libc-9\nVersion: 3-1\n",
        },
    )
    status, rows = check("8.0", file)
    found = {row["file"].split("!")[1]: row["package"] for row in rows if row["package"]}
    assert status == 1
    assert {path: (it["name"], it["version"], it["manager"]) for path, it in found.items()} == {
        "/opt/site/demo/a.so": ("demo", "1.0", "pip"),
        "/opt/conda/lib/b.so": ("lib-b", "2.0", "conda"),
        "/usr/lib/c.so": ("libc-9", "3-1", "dpkg"),
    }


@pytest.mark.parametrize("root", ["../", "/"])
def test_a_layer_that_is_saved_as_a_link(tmp_path, root):
    members = docker_members({"k.so": bad()}, {"k.so": good()}, {"k.so": bad()})
    top, _, bottom, _ = members
    members[top] = (tarfile.SYMTYPE, root + bottom)
    assert verdicts("8.0", write(tmp_path, {"i.tar": tar_bytes(members)})) == (1, {"k.so": "fail"})


def flip(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at:][1:]


def test_no_damaged_archive_passes(tmp_path):
    files = {"a.so": good(), "b.so": good()}
    docker = docker_members(files, {"c.so": good()})
    plain, stored = tar_bytes(files), zip_bytes(files, zipfile.ZIP_STORED)
    deflated = zip_bytes(files)
    crc, size = struct.pack("<I", zlib.crc32(good())), struct.pack("<I", len(good()))
    wrecks = {
        **{name: content[:-30] for name, content in packages().items()},
        "crc.whl": flip(stored, stored.index(b"GCC: ")),
        "deflated-crc.whl": deflated.replace(crc, bytes(4)),
        "streamed-crc.whl": zip_bytes(files, streamed=True).replace(crc, bytes(4)),
        "deflated-data.whl": flip(deflated, 300),
        "smaller.whl": deflated.replace(size, struct.pack("<I", len(good()) + 1)),
        "larger.whl": deflated.replace(size, struct.pack("<I", len(good()) - 1)),
        "junk-after.tar.gz": gzip.compress(plain) + b"junk, and more than a header of it",
        "little-junk-after.tar.gz": gzip.compress(plain) + b"j",
        "crc.tar.gz": flip(gzip.compress(plain), -6),
        "cut.tar.gz": gzip.compress(plain)[:-4],
        "between-members.tar": plain[: plain.index(b"b.so\0")],
        "no-layer.tar": tar_bytes(dict(list(docker.items())[1:])),
        "no-manifest.tar": tar_bytes(dict(list(docker.items())[:-1])),
        "cut-member.whl": zip_bytes({**files, "c.so": good()[:-100]}),
        "page.whl": b"<html>404</html>",
    }
    for name, content in wrecks.items():
        file = write(tmp_path, {name: content})
        status, rows = check("8.0", file)
        assert (status, "damaged" in [row["verdict"] for row in rows]) == (2, True), name
        assert f"kimg: {file}" in kimg("list", file).stderr


def test_progress_on_a_terminal():
    """The input pauses after more than a pipe holds, so kimg is reading by then."""
    half = declared("a.py", 0) * 5000
    ours, theirs = pty.openpty()
    options = {"stdin": subprocess.PIPE, "stderr": theirs, "env": {"TERM": "xterm"}}
    with subprocess.Popen([KIMG, "list", "-"], **options) as process:
        os.close(theirs)
        process.stdin.write(half)
        time.sleep(0.6)
        process.communicate(half + bytes(1024))
        with open(ours, "rb", buffering=0) as terminal:
            shown = terminal.read(4096)
    assert b"\rkimg: reading, " in shown and b"\r\x1b[K" in shown
