"""Checks that kimg finds a file's package in records that real package managers wrote."""

import json
import random
import sqlite3
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from harness import ROOT, compile_c, need

LIBRARY = "usr/lib64/kernels/libk.so.1"


def output(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def owners(*paths):
    folders = [ROOT / "base", ROOT / "probe/package"]
    sources = sorted(path for folder in folders for path in folder.glob("*.c"))
    checked = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all")
    headers = sorted(path for folder in folders for path in folder.glob("*.h"))
    program = compile_c(
        "owner", *checked, ROOT / "tests/programs/owner.c", *sources, inputs=headers
    )
    return output(program, *paths, timeout=60).splitlines()


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return path


def test_dpkg_agrees_with_dpkg_query():
    for package in ("libc6", "libzstd-dev", "make"):
        version = output("dpkg-query", "-W", "-f${Version}\n", package).split()[0]
        listed = [Path(line) for line in output("dpkg-query", "-L", package).splitlines()]
        files = [path for path in listed if path.is_file() and not path.is_symlink()][:10]
        assert set(owners(*files)) == {f"dpkg {package} {version}"}


def test_every_library_of_a_pytorch_environment_agrees_with_importlib():
    python = need("torch") / "bin/python"
    script = """
import importlib.metadata, json
print(json.dumps({str(f.locate()): f"pip {d.name} {d.version}"
    for d in importlib.metadata.distributions() if d.read_text("INSTALLER") == "pip\\n"
    for f in d.files if ".so" in f.suffixes and ".." not in f.parts}))
"""
    expected = json.loads(output(python, "-I", "-c", script))
    assert any(path.endswith("libtorch_cuda.so") for path in expected)
    assert dict(zip(expected, owners(*expected))) == expected


def test_conda_has_the_last_word_on_what_it_installed():
    toolkit, prefix = need("cuda-12.9"), need("torch")
    runtime, pip = owners(
        toolkit / "targets/x86_64-linux/lib/libcudart.so.12.9.79",
        prefix / "lib/python3.12/site-packages/pip/__init__.py",
    )
    assert runtime == "conda cuda-cudart_linux-64 12.9.79"
    assert pip.startswith("conda pip ")


@pytest.fixture
def wheel(tmp_path):
    path = tmp_path / "my_ops-1.2+cu126-py3-none-any.whl"
    info = "my_ops-1.2+cu126.dist-info"
    members = {
        "other/lib k,1.so": "",
        "other/libk.so.1": "",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: my-ops\nVersion: 1.2+cu126\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    members[f"{info}/RECORD"] = "".join(f'"{name}",,\n' for name in [*members, f"{info}/RECORD"])
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return path


@pytest.mark.parametrize("installer", ["pip", "uv", "uv symlink"])
def test_python_installers(tmp_path, wheel, installer):
    site = tmp_path / "site"
    if installer == "pip":
        command = [sys.executable, "-m", "pip", "install"]
    else:
        command = [need("uv") / "bin/uv", "pip", "install", "--python", sys.executable]
        command += ["--cache-dir", tmp_path / "cache"]
        command += ["--link-mode=symlink"] if "symlink" in installer else []
    output(*command, "--no-index", "--target", site, wheel)
    (tmp_path / "link").symlink_to(site / "other")
    found = owners(
        site / "other/lib k,1.so",
        tmp_path / "link/../other/libk.so.1",
        touch(site / "other/libk.so"),
    )
    assert found == [f"{installer.split()[0]} my-ops 1.2+cu126"] * 2 + ["none"]


def test_an_egg_was_built_by_its_user(tmp_path):
    library = touch(tmp_path / "mmcv-1.6.0-py3.8-linux-x86_64.egg/mmcv/_ext.so")
    assert owners(library) == ["pip mmcv 1.6.0 local"]


def test_pacman(tmp_path):
    root, package = tmp_path / "root", tmp_path / "k.pkg.tar"
    info = tmp_path / ".PKGINFO"
    info.write_text("pkgname = python-pytorch-cuda\npkgver = 1.7.1-3\narch = any\n")
    with tarfile.open(package, "w") as archive:
        archive.add(info, info.name)
        archive.add(touch(tmp_path / "empty"), LIBRARY)
    touch(root / "var/lib/pacman/config")
    output(
        *("fakeroot", "pacman", "-U", "--noconfirm", "--root", root, package),
        *("--config", root / "var/lib/pacman/config", "--dbpath", root / "var/lib/pacman"),
    )
    found = owners(root / LIBRARY, touch(root / "usr/lib64/kernels/libk.so"))
    assert found == ["pacman python-pytorch-cuda 1.7.1-3", "none"]


@pytest.fixture(scope="module")
def rpms(tmp_path_factory):
    """Headers from under a page to many pages, in a table of more than one level."""
    top = tmp_path_factory.mktemp("rpmbuild")
    spec = "Name: k\nVersion: 2.1\nRelease: 4.el9\nSummary: k\nLicense: MIT\nBuildArch: noarch\n"
    spec += "AutoReqProv: no\n%description\n"
    install = "%install\n"
    for i in range(24):
        spec += f"%package p{i}\nSummary: k\nAutoReqProv: no\n%description p{i}\n"
        spec += f"%files p{i}\n/opt/p{i}\n"
        install += f"mkdir -p %buildroot/opt/p{i}; cd %buildroot/opt/p{i}\n"
        install += f"touch libk.so $(seq {i * i})\n"
    (top / "k.spec").write_text(spec + install)
    settings = (f"-D_topdir {top}", f"-D_dbpath {top}/db", "-D__os_install_post %{nil}")
    output(need("rpm") / "bin/rpmbuild", "-bb", *settings, top / "k.spec")
    return sorted(top.glob("RPMS/*/*.rpm"))


def rpm_database(root, rpms, form):
    folder = root / "var/lib/rpm"
    backend = "ndb" if form == "ndb" else "sqlite"
    rpm = (need("rpm") / "bin/rpm", "--dbpath", folder, f"-D_db_backend {backend}")
    output(*rpm, "-i", "--justdb", "--nodeps", *rpms)
    if form != "bdb":
        return folder / ("Packages.db" if form == "ndb" else "rpmdb.sqlite")
    # Current rpm cannot write this format, so db_load stores rpm's headers in it.
    database = sqlite3.connect(folder / "rpmdb.sqlite")
    rows = database.execute("select hnum, blob from Packages").fetchall()
    database.close()
    (folder / "rpmdb.sqlite").unlink()
    dump = "VERSION=3\nformat=bytevalue\ntype=hash\ndb_pagesize=4096\nHEADER=END\n"
    dump += "".join(f" {key.to_bytes(4, 'little').hex()}\n {blob.hex()}\n" for key, blob in rows)
    output("db_load", folder / "Packages", input=dump + "DATA=END\n")
    return folder / "Packages"


@pytest.mark.parametrize("form", ["sqlite", "ndb", "bdb"])
def test_rpm(tmp_path, rpms, form):
    database = rpm_database(tmp_path, rpms, form)
    files = [touch(tmp_path / f"opt/p{i}/libk.so") for i in range(24)]
    stranger = touch(tmp_path / "opt/p1/2")
    assert owners(*files, stranger) == [*(f"rpm k-p{i} 2.1-4.el9" for i in range(24)), "none"]

    whole, chance = database.read_bytes(), random.Random(1)
    for _ in range(30):
        damaged = bytearray(whole[: chance.choice([len(whole), chance.randrange(len(whole))])])
        for page in range(0, len(damaged) - 64, 4096):
            if chance.random() < 0.3:
                damaged[page + chance.randrange(64)] = chance.randrange(256)
        database.write_bytes(damaged)
        assert owners(stranger) == ["none"]
