"""`kimg fix` in projects, with real pip and uv. A fix has to last through a fresh install."""

import hashlib
import json
import platform
import random
import shutil
import signal
import subprocess

import pytest

from harness import KIMG, fixture
from harness.building import compile_text
from harness.cli import kimg, tar_bytes, write
from harness.index import Index, Project

BOTH = pytest.mark.parametrize("project", ["pip", "uv"], indirect=True)
PIP = pytest.mark.parametrize("project", ["pip"], indirect=True)
# These fixtures suit sm_70, end before it, and start after it.
FITS, OLD, NEW = "sm_70", "sm_52", "sm_90"
BUILD_SYSTEM = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


@pytest.fixture
def index(tmp_path):
    server = Index(tmp_path / "wheels")
    yield server
    server.close()


@pytest.fixture
def project(request, tmp_path, index):
    return Project(tmp_path, index, getattr(request, "param", "uv"))


def publish(index):
    """The newest release has dropped the GPU, and `vision` pins `k`."""
    for version, code in (("1", FITS), ("2", NEW)):
        index.add("k", version, code)
        index.add("vision", version, None, f"k=={version}")
        index.add("plain", version)


def publish_torch(index):
    """Both builds of cuDNN have one path, and PyTorch's index has an old copy of `plain`."""
    for label, cuda, code in (("", 13, NEW), ("+cu126", 12, FITS)):
        shared = {"nvidia/dnn/kernels.fatbin": fixture(f"{code}.fatbin").read_bytes()}
        index.add(f"nvidia-cudnn-cu{cuda}", "9", files=shared)
        index.add("torch", f"2.12.0{label}", code, f"nvidia-cudnn-cu{cuda}==9", "plain")
    index.add("trainer", "1", None, "torch")
    index.add("plain", "2")


def apply(project, *arguments):
    done = project.kimg("fix", "sm_70", "--apply", *arguments)
    assert done.status == 0 and "Verified" in done.stdout and "Applied" in done.stdout, done
    return done


def test_uv_changes_the_bounds_that_stand_in_the_way(project, index):
    publish(index)
    project.declare("k>=2", "vision>=2", "plain==1", more='[dependency-groups]\ndev = ["k>1"]\n')
    project.shell("uv sync")
    done = project.kimg("fix", "sm_70")
    assert '-    "k>=2",  # why\n' in done.stdout and '+    "k==1",  # why\n' in done.stdout, done
    assert done.stdout.endswith("uv sync\n") and done.status == 0
    project.shell(done.stdout.splitlines()[-1])
    project.assert_fresh_install_passes("sm_70", "uv sync --locked")
    assert project.packages() == {"k==1", "vision==1", "plain==1"}


def test_uv_takes_only_torch_from_pytorchs_index_even_as_an_indirect_dependency(project, index):
    publish_torch(index)
    project.declare("trainer")
    project.write(pyproject_toml=project.files()["pyproject.toml"].replace(b"\n", b"\r\n"))
    project.shell("uv sync")
    index.add("plain", "1+cu126")
    printed = project.kimg("fix", "sm_70").stdout
    assert "+explicit = true" in printed and " fix --apply " in printed.splitlines()[-1]
    project.shell(printed.splitlines()[-1])
    text = project.files()["pyproject.toml"]
    assert text.startswith(b"# Mine.") and text.count(b"\n") == text.count(b"\r\n")
    assert (project.site / "nvidia/dnn/kernels.fatbin").exists()
    project.assert_fresh_install_passes("sm_70", "uv sync --locked")
    assert {"torch==2.12.0+cu126", "plain==2", "nvidia-cudnn-cu12==9"} < project.packages()


def publish_torch_for_macs(index):
    publish_torch(index)
    (index.folder / "torch-2.12.0+cu126-py3-none-any.whl").unlink()
    index.add("torch", "2.12.0+cu126", FITS, tag=f"py3-none-linux_{platform.machine()}")
    index.add("torch", "2.12.0", tag="py3-none-macosx_11_0_arm64")


def assert_only_linux_moves(project, install):
    project.shell(install)
    apply(project)
    project.assert_fresh_install_passes("sm_70", install)
    assert "torch==2.12.0+cu126" in project.packages()
    project.shell(f"{install} --reinstall --python-platform aarch64-apple-darwin")
    assert "torch==2.12.0" in project.packages()


def test_uv_leaves_pypis_torch_to_the_macs_that_share_the_lock_file(project, index):
    publish_torch_for_macs(index)
    project.declare("torch")
    project.shell("uv lock")
    assert_only_linux_moves(project, "uv sync --locked")


@pytest.mark.parametrize(
    "text",
    ["torch>=2  # why\r\nplain\r\n", "torch; os_name == 'posix' or os_name == 'nt'", "trainer"],
)
def test_requirements_leave_pypis_torch_to_the_macs_that_share_them(project, index, text):
    publish_torch_for_macs(index)
    project.write(requirements_txt=text)
    assert_only_linux_moves(project, "uv pip install -r requirements.txt")
    saved = project.files()["requirements.txt"]
    assert saved.count(b"\r\n") == saved.count(b"\n") * ("\r" in text)


def test_a_pyproject_that_cannot_name_an_index_gets_a_release_from_its_own(project, index):
    publish_torch(index)
    index.add("torch", "2.10.0", FITS)
    project.declare("torch")
    install = "uv pip install -r pyproject.toml"
    project.shell(install)
    apply(project)
    project.assert_fresh_install_passes("sm_70", install)
    assert "torch==2.10.0" in project.packages()


def test_for_windows_a_pyproject_takes_pytorchs_build_all_the_same(project, index):
    publish_torch(index)
    project.declare("torch>=2")
    done = project.kimg("fix", "sm_70", "--platform=win_amd64", "--python-version=3.12")
    assert done.status == 0 and "each install needs" in done.stdout, done
    assert "torch==2.12.0+cu126; sys_platform !=" in done.stdout, done
    assert "torch>=2; sys_platform ==" in done.stdout, done


def test_a_file_compiled_for_all_platforms_keeps_torch_for_macs(project, index):
    publish_torch_for_macs(index)
    project.write(requirements_in="torch\n")
    project.shell("uv pip compile --universal requirements.in -o requirements.txt")
    assert_only_linux_moves(project, "uv pip sync requirements.txt")


def test_a_marker_is_left_out_of_uvs_reason(project, index):
    publish(index)
    project.declare("k==3; sys_platform != 'darwin'")
    done = project.kimg("check", "sm_70", "-r", "pyproject.toml")
    assert done.status == 2 and "no version of k==3" in done.stderr, done


def test_uv_moves_only_the_extra_for_cuda_to_another_index(project, index):
    publish_torch(index)
    index.add("torch", "2.12.0+cu130", NEW)
    index.add("torch", "2.12.0+cpu")
    more = '[project.optional-dependencies]\ncpu = ["torch>=2"]\ngpu = ["torch>=2.1"]\n'
    more += '[tool.uv]\nconflicts = [[{ extra = "cpu" }, { extra = "gpu" }]]\n[tool.uv.sources]\n'
    more += (
        'torch = [\n  { index = "cpu", extra = "cpu" },\n  { index = "cu130", extra = "gpu" },\n]\n'
    )
    for name in ("cpu", "cu130"):
        more += f'[[tool.uv.index]]\nname = "{name}"\nurl = "{index.url}/{name}"\nexplicit = true\n'
    project.declare(more=more)
    project.shell("uv sync --extra gpu")
    apply(project, "--extra=gpu")
    project.assert_fresh_install_passes("sm_70", "uv sync --locked --extra gpu")
    assert "torch==2.12.0+cu126" in project.packages()
    project.shell("uv sync --locked --extra cpu")
    assert project.packages() == {"torch==2.12.0+cpu"}
    assert b'cpu = ["torch>=2"]' in project.files()["pyproject.toml"]


@pytest.mark.parametrize("kind", ["constraint", "override"])
def test_uvs_limits_are_the_users_bounds_too(project, index, kind):
    publish(index)
    project.declare("vision", more=f"[tool.uv]\n{kind}-dependencies = ['k>=2', 'plain<2']\n")
    project.shell("uv sync")
    apply(project)
    assert b"-dependencies = [\"k==1\", 'plain<2']" in project.files()["pyproject.toml"]
    project.assert_fresh_install_passes("sm_70", "uv sync --locked")


def test_a_lock_file_that_is_behind_hides_nothing_that_uv_would_install(project, index):
    publish(index)
    project.declare("k==1")
    project.shell("uv sync")
    project.declare("k>=2")
    done = project.kimg("check", "sm_70", "-r", "uv.lock")
    assert done.status == 1 and "uv.lock is behind" in done.stderr, done
    assert '+    "k==1"' in project.kimg("fix", "sm_70").stdout


def test_uv_asks_nothing_new_of_other_platforms_and_keeps_their_lines(project, index):
    for version, code in (("1", FITS), ("2", NEW)):
        index.add("k", version, code, tag=f"py3-none-linux_{platform.machine()}")
    index.add("top", "1", None, "k; sys_platform == 'linux'")
    index.add("cupy-cuda13x", "14", NEW)
    index.add("cupy-cuda12x", "14", FITS)
    project.declare("top", *(f"cupy-cuda13x; sys_platform == '{it}'" for it in ("linux", "win32")))
    project.shell("uv sync")
    apply(project)
    assert project.packages() == {"top==1", "k==1", "cupy-cuda12x==14"}
    project.shell("uv sync --locked --python-platform x86_64-pc-windows-msvc")
    assert project.packages() == {"top==1", "cupy-cuda13x==14"}


def test_uv_keeps_extras_and_what_was_installed_by_hand(project, index):
    publish(index)
    project.declare(more='[project.optional-dependencies]\ngpu = ["k>=2"]\nother = ["vision"]\n')
    project.shell("uv sync --extra gpu && uv pip install plain")
    assert "the extra other is not judged" in apply(project).stdout
    assert project.packages() == {"k==1", "plain==2"}


def test_uv_swaps_a_variant_in_a_workspace_from_a_members_folder(project, index):
    index.add("cupy-cuda13x", "14", NEW)
    index.add("cupy-cuda12x", "14", FITS)
    project.declare(more='[tool.uv.workspace]\nmembers = ["parts/*"]\n')
    member = b'[project]\nname = "part"\nversion = "1"\ndependencies = ["cupy-cuda13x"]\n'
    write(project.root, {"parts/part/pyproject.toml": member})
    project.shell("uv sync --all-packages")
    done = project.kimg("fix", "sm_70", "--apply", cwd=project.root / "parts/part")
    assert done.status == 0 and project.packages() == {"cupy-cuda12x==14"}, done
    assert b'["cupy-cuda12x==14"]' in b"".join(
        project.files()["parts/part/pyproject.toml"].split()
    ).replace(b",]", b"]")


def test_uv_builds_nothing_not_even_the_project(project, index):
    publish(index)
    project.declare("k")
    project.shell("uv lock")
    text = (
        project.files()["pyproject.toml"].decode().replace('version = "1"', 'dynamic = ["version"]')
    )
    project.write(pyproject_toml=text + BUILD_SYSTEM, backend_py=f"open('{project.root}/ran', 'w')")
    done = project.kimg("fix", "sm_70", "-r", "pyproject.toml")
    assert done.status == 0 and "k==1" in done.stdout, done


def test_uv_goes_around_a_locked_source_archive_and_a_local_package(project, index):
    publish(index)
    about = b"Metadata-Version: 2.2\nName: colours\nVersion: 1\nRequires-Dist: plain\n"
    write(index.folder, {"colours-1.tar.gz": tar_bytes({"colours-1/PKG-INFO": about}, "gz")})
    own = '[project]\nname = "own"\nversion = "1"\ndependencies = ["k>=1"]\n'
    write(project.root.parent, {"own/pyproject.toml": own.encode()})
    sources = '[tool.uv.sources]\nown = { path = "../own", editable = true }\n'
    project.declare("colours", "own", more=sources)
    project.shell("uv lock")
    own = own.replace('version = "1"', 'dynamic = ["version"]') + BUILD_SYSTEM
    mark = f"open('{project.root}/ran', 'w')".encode()
    write(project.root.parent, {"own/pyproject.toml": own.encode(), "own/backend.py": mark})
    done = project.kimg("fix", "sm_70")
    assert done.status == 2 and '+    "k==1"' in done.stdout, done
    assert "Not verified: colours cannot be judged" in done.stdout and "/own/" not in index.asked


def test_uvs_variables_neither_freeze_the_lock_nor_lead_to_the_users_files(project, index):
    publish(index)
    project.declare("k")
    project.shell("uv sync")
    project.variables.update(UV_FROZEN="1", UV_PROJECT=str(project.root))
    project.shell(project.kimg("fix", "sm_70").stdout.splitlines()[-1])
    assert project.packages() == {"k==1"}


@pytest.mark.parametrize("install", ["uv sync", "uv pip install -r requirements.txt"])
def test_a_dependency_without_a_fix_goes_with_the_release_that_brought_it(project, index, install):
    index.add("k", "1", NEW)
    index.add("vision", "1", FITS)
    index.add("vision", "2", FITS, "k")
    project.declare("vision") if "sync" in install else project.write(requirements_txt="vision")
    project.shell(install)
    assert "fix      vision 1" in apply(project).stdout and project.packages() == {"vision==1"}


def test_an_environment_that_is_behind_its_project_is_synced(project, index):
    publish(index)
    project.declare("k==1")
    project.shell("uv lock && uv pip install k==2")
    assert "environment is behind" in apply(project).stdout and project.packages() == {"k==1"}


@BOTH
def test_requirements_keep_their_comments_and_line_ends(project, index):
    publish(index)
    text = "# Mine.\r\n-r more.txt\r\n-c limits.txt\r\n"
    text += "  vision==2 ; os_name=='posix'  # why\r\nplain==1"
    project.write(requirements_txt=text, more_txt="K>=2\n".encode("utf-16"), limits_txt="k>1\n")
    project.shell(f"{project.pip} install -r requirements.txt")
    apply(project)
    files = project.files()
    assert files["requirements.txt"].decode() == text.replace(
        "2 ; os_name=='posix'", '1; os_name == "posix"'
    )
    assert (files["more.txt"].decode("utf-16"), files["limits.txt"]) == ("K==1\n", b"k==1\n")
    project.assert_fresh_install_passes("sm_70", f"{project.pip} install -r requirements.txt")


def test_an_extra_follows_its_variant_although_a_constraint_names_the_package(project, index):
    for cuda, code in ((12, FITS), (13, NEW)):
        index.add(f"jax-cuda{cuda}-plugin", "1", code)
    index.add("jax", "1", None, *(f"jax-cuda{it}-plugin; extra == 'cuda{it}'" for it in (12, 13)))
    project.write(requirements_txt="jax[cuda13]\n-c limits.txt\n", limits_txt="jax==1\n")
    project.shell("uv pip install -r requirements.txt")
    apply(project)
    assert project.packages() == {"jax==1", "jax-cuda12-plugin==1"}


@pytest.mark.parametrize("project", ["newest pip", "uv"], indirect=True)
def test_a_frozen_list_with_hashes_loses_the_libraries_of_the_old_cuda(project, index):
    publish_torch(index)
    lines = ""
    for name in ("torch-2.12.0", "nvidia_cudnn_cu13-9", "plain-2"):
        digest = hashlib.sha256((index.folder / f"{name}-py3-none-any.whl").read_bytes())
        lines += f"{name.replace('-', '==')} \\\n    --hash=sha256:{digest.hexdigest()}\n"
    project.write(requirements_txt=lines)
    install = f"{project.pip} install --require-hashes -r requirements.txt"
    project.shell(install)
    assert "only those of this platform" in apply(project).stdout
    assert b"cu13" not in project.files()["requirements.txt"]
    project.assert_fresh_install_passes("sm_70", install)


def test_other_systems_keep_their_lines_and_hashes(project, index):
    def digest(path):
        return f" --hash=sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"

    linux = f"py3-none-linux_{platform.machine()}"
    index.add("lib", "1", tag=linux)
    index.add("k", "1", FITS, "lib", tag=linux)
    tags = (linux, "py3-none-win_amd64", "py3-none-macosx_11_0_arm64")
    hashes = "".join(digest(index.add("k", "2", NEW, tag=it)) for it in tags)
    project.write(requirements_txt=f"k==2{hashes}\n")
    install = "uv pip sync --require-hashes requirements.txt"
    project.shell(install)
    apply(project)
    project.assert_fresh_install_passes("sm_70", install)
    assert project.packages() == {"k==1", "lib==1"}
    for system in ("x86_64-pc-windows-msvc", "aarch64-apple-darwin"):
        project.shell(f"{install} --reinstall --python-platform {system}")
        assert project.packages() == {"k==2"}


@BOTH
def test_pytorchs_index_moves_to_another_cuda_in_a_file_below_the_environment(project, index):
    index.add("torch", "2.12.0+cu130", NEW, "nvidia-cudnn-cu13")
    index.add("torch", "2.12.0+cu126", FITS, "nvidia-cudnn-cu12")
    index.add("nvidia-cudnn-cu13", "9+cu130", NEW)
    index.add("nvidia-cudnn-cu12", "9+cu126", FITS)
    project.variables.update(UV_INDEX_URL=None, PIP_INDEX_URL=None)
    text = f"--index-url {index.url}/cu130  # why\ntorch\n"
    path = write(project.root, {"requirements/gpu.txt": text.encode()})
    install = f"{project.pip} install -r requirements/gpu.txt"
    project.shell(install)
    apply(project, "-r", "requirements/gpu.txt")
    lines = 'torch==2.12.0+cu126; sys_platform != "darwin"\ntorch; sys_platform == "darwin"'
    assert path.read_text() == text.replace("cu130", "cu126").replace("torch", lines)
    project.assert_fresh_install_passes("sm_70", install)


@pytest.mark.parametrize("name", ["requirements.txt", "pylock.toml"])
def test_a_compiled_file_is_mended_at_its_source(project, index, name):
    publish(index)
    project.write(requirements_in="vision\nplain\n")
    project.shell(f"uv pip compile requirements.in -o {name} && uv pip sync {name}")
    index.add("plain", "3")
    apply(project)
    assert b"==1" in project.files()["requirements.in"]
    project.assert_fresh_install_passes(
        "sm_70", f"uv pip compile requirements.in -o {name} && uv pip sync {name}"
    )
    assert project.packages() == {"k==1", "vision==1", "plain==2"}


def test_a_compiled_file_that_powershell_saved_is_still_mended_at_its_source(project, index):
    publish(index)
    project.write(requirements_in="vision\n")
    project.shell("uv pip compile requirements.in > requirements.txt")
    project.write(requirements_txt=project.files()["requirements.txt"].decode().encode("utf-16"))
    done = project.kimg("fix", "sm_70")
    assert done.status == 0 and "+++ requirements.in" in done.stdout, done


@PIP
def test_a_plain_pyproject_is_edited(project, index):
    publish(index)
    project.declare("vision>=2", more='classifiers = ["vision>=2"]\n')
    apply(project)
    text = project.files()["pyproject.toml"].decode()
    assert '"vision==1",  # why' in text and 'classifiers = ["vision>=2"]' in text
    assert project.packages() == {"k==1", "vision==1"}


@pytest.mark.parametrize("project", ["newest pip"], indirect=True)
def test_a_source_archive_leaves_the_fix_unverified(project, index):
    publish(index)
    write(index.folder, {"colours-1.tar.gz": b"This must never be built."})
    project.write(requirements_txt=f"--pre\n--find-links {index.url}/k/\nk\ncolours\n")
    done = project.kimg("fix", "sm_70")
    assert done.status == 2 and "+k==1" in done.stdout and "Not verified: colours" in done.stdout


@pytest.mark.parametrize("has_python", [True, False])
def test_the_active_conda_environment_counts_beside_a_requirements_file(project, index, has_python):
    publish(index)
    project.write(requirements_txt="k==1\n")
    prefix = project.folder.rename(project.root.parent / "conda")
    record = json.dumps({"name": "c", "version": "1", "files": ["lib/libc.fatbin"]}).encode()
    code = fixture(f"{NEW}.fatbin").read_bytes()
    write(prefix, {"conda-meta/c-1-0.json": record, "lib/libc.fatbin": code})
    if not has_python:
        shutil.rmtree(prefix / "bin")
    done = project.kimg("fix", "sm_70", CONDA_PREFIX=prefix)
    assert done.status == 1 and f"give --python {prefix}" in done.stdout, done


@pytest.mark.parametrize(("usual", "odd"), [("\r\n", "\n"), ("\n", "\r\n")])
def test_each_line_keeps_its_own_end(project, index, usual, odd):
    publish(index)
    text = f"#{usual}#{odd}k==2{usual}#{usual}# Mine.{odd}{usual}"
    project.write(requirements_txt=text)
    project.kimg("fix", "sm_70", "-r", "requirements.txt", "--apply")
    assert project.files()["requirements.txt"].decode() == text.replace("k==2", "k==1")


def break_sync(project, script):
    real = (project.temporary.parent / "tools/uv").resolve()
    wrapper = project.temporary.parent / "tools/uv"
    wrapper.unlink()
    wrapper.write_text(
        f'#!/bin/sh\nif [ "$1" = sync ]; then {real} lock; {script}; fi\nexec {real} "$@"\n'
    )
    wrapper.chmod(0o755)


def test_a_step_that_fails_leaves_the_files_as_they_were(project, index):
    publish_torch(index)
    project.declare("torch", more="[tool.uv]\npackage = false\n")
    break_sync(project, "exit 1")
    before = project.files()
    done = project.kimg("fix", "sm_70", "--apply")
    assert done.status == 2 and "Not applied" in done.stdout and project.files() == before, done


def test_so_does_an_interruption(project, index):
    publish(index)
    project.declare("k")
    project.shell("uv sync")
    break_sync(project, "echo syncing >&2; exec /bin/sleep 100")
    before = project.files()
    options = {"env": project.settings(), "cwd": project.root, "text": True}
    command = [KIMG, "fix", "--device=sm_70", "--apply"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, **options) as child:
        assert "syncing\n" in iter(child.stderr.readline, "") and project.files() != before
        child.send_signal(signal.SIGTERM)
        assert "as they were" in child.stderr.read()
    assert child.returncode == 2 and project.files() == before


# kimg's children run under it too, and must go on.
NO_MEMORY_AFTER_SYNC = """
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
void *__libc_malloc(size_t size);
__attribute__((visibility("default"))) void *malloc(size_t size)
{
    int fails = strcmp(program_invocation_short_name, "kimg") == 0 && access("synced", F_OK) == 0;
    return fails ? NULL : __libc_malloc(size);
}
"""


def test_so_does_running_out_of_memory(project, index, tmp_path):
    publish(index)
    project.declare("k")
    project.shell("uv sync")
    break_sync(project, ": > synced; exit 1")
    starver = compile_text(tmp_path, "starver.so", NO_MEMORY_AFTER_SYNC, "-shared", "-fPIC")
    before = project.files()
    variables = {**project.variables, "LD_PRELOAD": str(starver)}
    done = kimg("fix", "--device=sm_70", "--apply", cwd=project.root, **variables)
    (project.root / "synced").unlink()
    assert done.status == 2 and "out of memory" in done.stderr, done
    assert project.files() == before


def generate(index, chance):
    """Publishes packages with random code and bounds. Returns some requirements that resolve."""
    names = ["a", "b", "c", "nvidia-d"]
    for place, name in enumerate(names):
        for version in range(1, 5):
            bounds = ["", f"=={version}", f">={version}", f"<={version + 1}", ">=2"]
            wanted = [
                it + chance.choice(bounds) for it in names[place + 1 :] if chance.random() < 0.5
            ]
            code = chance.choice([FITS, FITS, FITS, OLD, NEW] if version < 4 else [FITS, NEW])
            index.add(name, str(version), code, *wanted)
    return [it + chance.choice(["", ">=3", "==4"]) for it in chance.sample(names, 2)]


@pytest.mark.parametrize("seed", range(16))
def test_whatever_is_verified_passes_after_its_command(tmp_path, index, seed):
    """`Project.kimg` asserts that nothing changes without --apply."""
    kind = ["project", "file", "environment", "project", "file of pip"][seed % 5]
    project = Project(tmp_path, index, "pip" if "pip" in kind else "uv")
    wanted = generate(index, random.Random(seed))
    install = {"project": "uv sync", "environment": f"uv pip install {' '.join(map(repr, wanted))}"}
    command = install.get(kind, f"{project.pip} install -r requirements.txt")
    if kind == "project":
        project.declare(*wanted)
    elif "file" in kind:
        project.write(requirements_txt="\n".join(wanted))
    project.shell(command)
    failed = project.kimg("check", "sm_70", "--python", project.folder).status
    done = project.kimg("fix", "sm_70", "--json")
    answer = json.loads(done.stdout)
    assert bool(answer["fixes"]) == bool(failed) and answer["verified"] == (done.status == 0), done
    if answer["verified"] and failed:
        project.shell(answer["command"])
        project.shell(f"{project.pip} check")
        assert project.kimg("check", "sm_70", "--python", project.folder).status == 0
        if kind != "environment":
            project.assert_fresh_install_passes("sm_70", command)
    else:
        assert done.status == failed
