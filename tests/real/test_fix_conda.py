"""`kimg check -r` and `kimg fix` with the real conda, mamba, micromamba and pixi."""

import shutil
import sys

import pytest

from harness.cli import library, write
from harness.conda_channel import Channel
from harness.conda_tools import Shell, builds_in
from harness.index import Index

MENDED = {"k": "2.0-cuda129_h0_200", "libcublas": "12.9.1-h0_0", "cuda-version": "12.9-h0_0"}
SITE = f"lib/python3.{sys.version_info.minor}/site-packages"


@pytest.fixture
def channel(tmp_path):
    channel = Channel(tmp_path / "channel")
    channel.add_cuda_stack()
    yield channel
    channel.close()


@pytest.fixture
def index(tmp_path):
    index = Index(tmp_path / "index")
    index.add("w", "1.0", "sm_70")
    index.add("w", "2.0", "sm_80")
    index.add("top", "1.0", None, "w")
    yield index
    index.close()


@pytest.fixture
def tool():
    return "micromamba"


@pytest.fixture
def shell(tmp_path, tool, channel, index):
    shell = Shell(tmp_path, tool, index)
    (shell.home / ".condarc").write_text(f"channels: [{channel.url}]\n")
    return shell


def create(shell, tool, *words):
    prefix = shell.project / "env"
    shutil.rmtree(prefix, ignore_errors=True)
    shell.run(tool, *["env"] * ("-f" in words), "create", "--yes", "--prefix", prefix, *words)
    return prefix


def save(shell, name, text):
    """Saves the text as a Windows editor does."""
    return write(shell.project, {name: text.replace("\n", "\r\n").encode()})


@pytest.mark.parametrize("tool", ["micromamba", "mamba", "conda"])
def test_environment_without_python_stays_mended(shell, tool):
    prefix = create(shell, tool, "app")
    done = shell.kimg("fix", status=0, CONDA_PREFIX=prefix)
    assert "Verified" in done.stdout and "+cuda-version>=12,<13" in done.stdout, done
    shell.kimg("fix", "--apply", "--python", prefix, status=0)
    # A newer release for the CPU is on offer, and so is CUDA 13.
    shell.run(tool, "update", "--all", "--yes", "--prefix", prefix)
    assert builds_in(prefix).items() >= MENDED.items()
    shell.kimg("check", prefix, status=0)


def test_a_build_for_the_cpu_is_no_fix(shell, channel):
    channel.add("only", "1.0", "cpu_h0_100")
    channel.add("only", "1.0", "cuda130_h0_200", "sm_80-cuda13", "cuda-version >=13")
    prefix = create(shell, "micromamba", "only")
    channel.downloads.clear()
    done = shell.kimg("fix", "--python", prefix, status=1)
    assert "Verified" not in done.stdout and not channel.downloads, done


@pytest.mark.parametrize("tool", ["micromamba", "pixi"])
def test_a_framework_leaves_its_build_for_the_cpu(shell, channel, tool):
    core = {"lib/libtorch_cpu.so": library()}
    channel.add("libtorch", "2.2", "cpu_h0_100", files=core)
    channel.add(
        "libtorch", "2.1", "cuda129_h0_200", "sm_70", "cuda-version 12.9", "__cuda", files=core
    )
    prefix = shell.project / ".pixi/envs/default"
    if tool == "pixi":
        shell.run("pixi", "init", "--channel", channel.url)
        shell.run("pixi", "add", "libtorch")
    else:
        prefix = create(shell, tool, "libtorch")
    shell.kimg("fix", "--apply", "--python", prefix, status=0)
    assert builds_in(prefix)["libtorch"] == "2.1-cuda129_h0_200"


def test_releases_are_searched_where_another_cuda_is_not_enough(shell, channel):
    for version, code in (("9.8", "sm_70"), ("9.9", "sm_70"), ("9.10", "sm_80")):
        channel.add("cudnn", version, "h12_0", code, "cuda-version >=12,<13")
    channel.add("cudnn", "9.10", "h13_1", "sm_80-cuda13", "cuda-version >=13")
    prefix = create(shell, "micromamba", "app", "cudnn")
    pins = save(shell, "env/conda-meta/pinned", "# mine\nk 3.0.*\nplain 1.*")
    shell.kimg("fix", "--apply", "--python", prefix, status=0)
    assert builds_in(prefix).items() >= {**MENDED, "cudnn": "9.9-h12_0"}.items()
    assert pins.read_bytes().startswith(b"# mine\r\nk==2.0[build=*cuda*]\r\nplain 1.*\r\n")


@pytest.mark.parametrize("broken", ["packages", "repodata"])
def test_a_failing_channel_is_not_the_lack_of_a_fix(shell, channel, broken):
    prefix = create(shell, "micromamba", "app")
    shutil.rmtree(shell.home / "pkgs")
    channel.refused = ".conda" if broken == "packages" else "linux-64/"
    done = shell.kimg("fix", "--python", prefix, status=2, MAMBA_REMOTE_MAX_RETRIES=0)
    assert "Verified" not in done.stdout and "No fix" not in done.stdout, done


def test_what_pip_installed_is_mended_too_and_nothing_is_run(shell, channel):
    channel.add_python()
    prefix = create(shell, "micromamba", "app", "pip")
    shell.run(prefix / "bin/python", "-m", "pip", "install", "top")
    hook = write(
        prefix / SITE, {"hook.pth": f"import os; os.mkdir({str(prefix / 'ran')!r})".encode()}
    )
    shell.kimg("fix", "--python", prefix, status=0)
    assert not (prefix / "ran").exists()
    hook.unlink()
    shell.kimg("fix", "--apply", "--python", prefix / "bin/python", status=0)
    assert builds_in(prefix).items() >= MENDED.items()
    assert (prefix / SITE / "w-1.0.dist-info").is_dir()


ENVIRONMENT = """# Für das Labor
name: env
dependencies:
  - python
  - pip
  - "plain"   # quoted
  - k=3.0  # the kernels
  - pip:
      - top  # brings w
"""


@pytest.mark.parametrize(("tool", "exists"), [("micromamba", True), ("conda", False)])
def test_environment_file_with_a_section_for_pip(shell, tool, channel, exists):
    channel.add_python()
    path = save(shell, "environment.yml", ENVIRONMENT)
    active = create(shell, tool, "-f", path) if exists else None
    shell.kimg("fix", "--apply", status=0, CONDA_PREFIX=active)
    specs = "k==2.0[build=*cuda*]  # the kernels\n  - cuda-version>=12,<13"
    text = ENVIRONMENT.replace("k=3.0  # the kernels", specs) + "      - w==1.0\n"
    assert path.read_bytes() == text.replace("\n", "\r\n").encode()
    if exists:
        shell.kimg("check", active, status=0)
    prefix = create(shell, tool, "-f", path)
    assert builds_in(prefix).items() >= MENDED.items()
    shell.kimg("check", prefix, status=0)


def test_an_exported_file_keeps_the_pins_that_can_stay(shell, channel):
    channel.add("plain", "1.1")
    specs = ["cuda-version=13.0=h0_0", "k=3.0=cuda130_h0_200", "libcublas>=13", "plain=1.0=h0_0"]
    specs += ["app>=0.5"]
    path = save(shell, "environment.yml", f"dependencies: [{', '.join(specs)}]\n")
    shell.kimg("fix", "--apply", status=0)
    assert path.read_text().endswith(", plain=1.0=h0_0, app>=0.5]\n")
    assert builds_in(create(shell, "micromamba", "-f", path)).items() >= MENDED.items()


def test_a_file_that_powershell_exported_stays_in_utf16(shell):
    path = write(
        shell.project, {"environment.yml": "dependencies: [k]  # für\r\n".encode("utf-16")}
    )
    shell.kimg("fix", "--apply", status=0)
    assert path.read_bytes().decode("utf-16").endswith(' "cuda-version>=12,<13"]  # für\r\n')
    path.write_bytes("dependencies: [k]  # für\n".encode("latin-1"))
    assert "environment.yml: it is neither UTF-8" in shell.kimg("fix", status=2).stderr


def test_check_points_at_the_lines_and_downloads_once(shell, channel, index):
    channel.add_python()
    save(shell, "environment.yml", "\ufeff" + ENVIRONMENT.replace("top", "w"))
    done = shell.kimg("check", "-r", "environment.yml", "--format=github", status=1)
    assert all(f"file=environment.yml,line={it}," in done.stdout for it in (7, 9)), done
    channel.downloads.clear(), index.downloads.clear()
    shell.kimg("check", "-r", "environment.yml", status=0, device="A100")
    assert not channel.downloads and not index.downloads


def test_pip_does_not_bring_what_conda_has_installed(shell, channel, index):
    channel.add_python()
    channel.add("pytorch", "2.1", "h0_0", "sm_70", "python")
    index.add("torch", "2.2", "sm_80")
    index.add("timm", "1.0", None, "torch")
    save(shell, "environment.yml", "dependencies: [pytorch, {pip: [-r more.txt]}]\n")
    save(shell, "more.txt", "timm\n")
    shell.kimg("check", "-r", "environment.yml", status=0)
    assert index.downloads == ["timm-1.0-py3-none-any.whl"]


def test_nor_does_pip_remove_it_when_its_user_moves(shell, channel, index):
    channel.add_python()
    info = f"{SITE}/torch-2.1.dist-info"
    files = {f"{info}/METADATA": b"Name: torch\nVersion: 2.1\n", f"{info}/INSTALLER": b"conda\n"}
    channel.add("pytorch", "2.1", "h0_0", "sm_70", "python", files=files)
    index.add("timm", "1.0", "sm_70", "torch")
    index.add("timm", "2.0", "sm_80", "torch")
    path = save(
        shell, "environment.yml", "name: env\ndependencies: [pytorch, pip, {pip: [timm]}]\n"
    )
    prefix = create(shell, "micromamba", "-f", path)
    done = shell.kimg("fix", status=0, CONDA_PREFIX=prefix)
    assert "timm==1.0" in done.stdout and "uninstall" not in done.stdout, done


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("dependencies:\n\t- k\n", "environment.yml:2: found character"),
        ("name: x\n", "environment.yml: it needs lists"),
        ("dependencies:\n- --offline\n", "environment.yml:2: --offline is no package"),
        ("dependencies:\n- pip: w\n", "environment.yml:2: this is no list for pip"),
        ("dependencies: [k=9]\n", "no solution for k=9"),
    ],
)
def test_bad_environment_file(shell, text, words):
    save(shell, "environment.yml", text)
    assert words in shell.kimg("check", "-r", "environment.yml", status=2).stderr


WORKSPACE = """[workspace]  # ours
channels = ["{channel}"]
platforms = ["linux-64"]
conda-pypi-map = {{ "{channel}" = "map.json" }}

[pypi-options]
index-url = "{index}"

[dependencies]
plain = "*"

[feature.gpu.system-requirements]
cuda = "13"

[feature.gpu.dependencies]
python = "*"
k = ">=3.0,<4"  # as `pixi add` wrote it

[feature.gpu.pypi-dependencies]
top = "*"

[environments]
gpu = ["gpu"]
"""


@pytest.mark.parametrize("tool", ["pixi"])
def test_pixi_workspace(shell, channel, index):
    channel.add_python()
    save(shell, "map.json", "{}")
    path = save(shell, "pixi.toml", WORKSPACE.format(channel=channel.url, index=index.url))
    shell.run("pixi", "install", "--environment", "gpu")
    lock = save(shell, "pixi.lock", "# a comment\n" + (shell.project / "pixi.lock").read_text())
    done = shell.kimg("check", "-r", "pixi.lock", "--format=github", status=1, PATH=shell.pythons)
    line = next(n for n, it in enumerate(lock.read_text().splitlines(), 1) if "/k-3.0" in it)
    assert f"file=pixi.lock,line={line}," in done.stdout, done

    shell.kimg("fix", status=0, driver="12.9")
    shell.kimg("fix", "--apply", status=0, driver="12.9")
    content = path.read_bytes()
    assert content.count(b"\n") == content.count(b"\r\n") and b"# as `pixi add` wrote it" in content
    assert b'[dependencies]\r\nplain = "*"\r\n\r\n' in content
    shutil.rmtree(shell.project / ".pixi"), lock.unlink()
    shell.run("pixi", "install", "--environment", "gpu", CONDA_OVERRIDE_CUDA="12.9")
    prefix = shell.project / ".pixi/envs/gpu"
    assert builds_in(prefix).items() >= MENDED.items()
    shell.kimg("check", prefix, status=0, driver="12.9")


@pytest.mark.parametrize("tool", ["micromamba", "pixi"])
def test_torch_comes_from_its_own_index(shell, channel, index, tool):
    channel.add_python()
    index.add("torch", "2.13.0", "sm_80-cuda13")
    index.add("torch", "2.13.0+cu126", "sm_70")
    prefix = shell.project / ".pixi/envs/gpu"
    if tool == "pixi":
        text = WORKSPACE.format(channel=channel.url, index=index.url).replace("top =", "torch =")
        save(shell, "map.json", "{}")
        path = save(shell, "pixi.toml", text.replace('k = ">=3.0,<4"', ""))
    else:
        path = save(shell, "environment.yml", "dependencies:\n- pip\n- pip:\n  - torch==2.13.0")
    shell.kimg("fix", "--apply", status=0)
    if tool == "pixi":
        shell.run("pixi", "install", "--locked", "--environment", "gpu")
    else:
        prefix = create(shell, tool, "-f", path)
    assert (prefix / SITE / "torch-2.13.0+cu126.dist-info").is_dir()


PYPROJECT = """[project]
name = "demo"
version = "1"
dependencies = ["top[gpu]>=2"]

[tool.pixi.workspace]
channels = ["{channel}"]
platforms = ["linux-64"]
conda-pypi-map = {{ "{channel}" = "map.json" }}

[tool.pixi.pypi-options]
index-url = "{index}"

[tool.pixi.pypi-dependencies]
demo = {{ path = ".", editable = true }}
"""


@pytest.mark.parametrize("tool", ["pixi"])
def test_pixi_keeps_extras_and_builds_nothing(shell, channel, index):
    channel.add_python()
    index.add("top", "1.5", None, "w; extra == 'gpu'")
    index.add("top", "2.0", None, "w>=2; extra == 'gpu'")
    save(shell, "map.json", "{}")
    text = PYPROJECT.format(channel=channel.url, index=index.url)
    path = save(shell, "pyproject.toml", text)
    shell.kimg("fix", "--apply", status=0)
    assert '"top[gpu]==1.5"' in path.read_text()
    shell.kimg("check", "-r", "pixi.lock", status=0)

    save(shell, "setup.py", f"open({str(shell.project / 'ran')!r}, 'w')")
    save(shell, "pyproject.toml", text.replace('version = "1"', 'dynamic = ["version"]'))
    (shell.project / "pixi.lock").unlink()
    assert "pixi: " in shell.kimg("check", "-r", "pyproject.toml", status=2).stderr


@pytest.mark.parametrize("tool", ["pixi"])
def test_pixi_searches_releases_and_leaves_other_platforms_alone(shell, channel):
    write(channel.folder, {"osx-arm64/repodata.json": b'{"packages": {}}'})
    for major in range(1, 8):
        channel.add("z", f"{major}.0", "h0_0", "sm_70" if major == 1 else "sm_80", subdir="noarch")
    head = f'[workspace]\nchannels = ["{channel.url}"]\nplatforms = ["linux-64", "osx-arm64"]\n'
    path = save(shell, "pixi.toml", head + '[dependencies]\nz = ">=7"\n')
    shell.kimg("fix", "--apply", status=0)
    assert path.read_text().endswith('z = ">=7"\n\n[target.linux-64.dependencies]\nz = "==1.0"\n')


def test_an_environment_gets_what_a_new_one_would(shell, channel):
    """An update would keep the older release, and leave the one that the file gets unjudged."""
    channel.add("tool", "1", "h0_0", "sm_70", "cuda-version")
    channel.add("tool", "2", "h0_0", "sm_70", "cuda-version")
    prefix = create(shell, "micromamba", "app", "tool=1")
    save(shell, "environment.yml", "name: env\ndependencies:\n  - app\n  - tool\n")
    shell.kimg("fix", "--apply", status=0, CONDA_PREFIX=prefix)
    assert builds_in(prefix).items() >= {**MENDED, "tool": "2-h0_0"}.items()


@pytest.mark.parametrize("tool", ["pixi"])
def test_pixi_is_mended_for_windows_although_its_lock_file_is_behind(shell, channel):
    write(channel.folder, {"win-64/repodata.json": b'{"packages": {}}'})
    channel.add("z", "1.0", "h0_0", "sm_70", subdir="noarch")
    channel.add("z", "2.0", "h0_0", "sm_80", subdir="noarch")
    head = f'[workspace]\nchannels = ["{channel.url}"]\nplatforms = ["linux-64", "win-64"]\n'
    save(shell, "pixi.toml", head + '[dependencies]\nz = "<2"\n')
    shell.run("pixi", "lock", "--no-install")
    path = save(shell, "pixi.toml", head + '[dependencies]\nz = ">=2"\n')
    shell.kimg("fix", "--platform=win_amd64", "--apply", status=0)
    assert path.read_text().endswith('[target.win-64.dependencies]\nz = "==1.0"\n')
    shell.kimg("check", "-r", "pixi.lock", "--platform=win_amd64", status=0)
    shell.kimg("check", "-r", "pixi.lock", status=1)
