"""`kimg check -r` judges what a project would install, with real pip and uv."""

import json

import pytest

from harness.cli import library, write
from harness.index import Index, Project

BOTH = pytest.mark.parametrize("project", ["pip", "uv"], indirect=True)


@pytest.fixture
def index(tmp_path):
    server = Index(tmp_path / "wheels")
    server.add("k", "1", "sm_70")
    server.add("k", "2", "sm_90")
    server.add("vision", "1", None, "k")
    yield server
    server.close()


@pytest.fixture
def project(request, tmp_path, index):
    made = Project(tmp_path, index, getattr(request, "param", "uv"))
    made.variables["UV_INDEX_URL"] = index.url if made.installer == "uv" else None
    return made


@pytest.mark.parametrize("name", ["uv.lock", "pylock.toml", "pyproject.toml", "requirements.txt"])
def test_a_second_check_for_any_gpu_downloads_nothing(project, index, name):
    project.declare("vision", "k")
    project.shell("uv lock && uv export -o pylock.toml && uv export -o requirements.txt")
    done = project.kimg("check", "sm_70", "-r", name, "--format=github")
    line = (
        project.files()[name]
        .decode()
        .splitlines()[int(done.stdout.split("line=")[1].split(",")[0].split(":")[0]) - 1]
    )
    assert done.status == 1 and f"file={name}," in done.stdout and "k" in line.split("#")[0], done
    index.downloads.clear()
    assert project.kimg("check", "sm_90", "-r", name).status == 0 and not index.downloads
    assert project.kimg("check", "sm_90", "-r", name, "--require=ptx").status == 1


@pytest.mark.parametrize("settings", ["", "[tool.uv]\npackage = false\n"])
def test_an_annotation_passes_over_lines_that_only_mention_the_name(project, index, settings):
    index.add("kit", "1")
    head = '[project]\nname = "k-app"\nversion = "1"\nkeywords = ["k"]\n'
    project.write(pyproject_toml=f'{head}dependencies = [\n"kit",  # for "k"\n"k",\n]\n{settings}')
    done = project.kimg("check", "sm_70", "-r", "pyproject.toml", "--format=github")
    assert "file=pyproject.toml,line=7," in done.stdout, done


@pytest.mark.parametrize(
    ("wanted", "other", "status"),
    [("trainer", "sm_100", 0), ("addon", "sm_100", 1), ("trainer", "sm_80", 1)],
)
def test_an_add_on_for_later_gpus_fails_only_if_it_was_asked_for(
    project, index, wanted, other, status
):
    """Unsloth requires torchao, which has one library for sm_90a and one for sm_100."""
    files = {f"addon/{it}.so": library(f"{it}.fatbin") for it in ("sm_90a", other)}
    index.add("addon", "1", files=files)
    index.add("trainer", "1", None, "addon")
    project.declare(wanted)
    project.shell("uv sync")
    for command, *words in (("check", "-r", "uv.lock"), ("check", "--python=.venv"), ("fix",)):
        done = project.kimg(command, "sm_70", *words)
        assert done.status == status and (status or "warn" in done.stdout), done


@pytest.mark.parametrize(
    ("name", "wanted", "status"),
    [
        ("sgl_deep_ep", "server", 0),
        ("sgl_deep_ep", "sgl_deep_ep", 1),
        ("torchao", "torchao", 0),
        ("other", "server", 1),
    ],
)
def test_an_add_on_with_plain_targets_is_known_by_its_name(project, index, name, wanted, status):
    index.add(name, "1", "sm_90")
    index.add("server", "1", None, name)
    project.declare(wanted)
    project.shell("uv sync")
    for command, *words in (("check", "-r", "uv.lock"), ("check", "--python=.venv"), ("fix",)):
        done = project.kimg(command, "sm_80", *words)
        assert done.status == status and (status or "warn" in done.stdout), done


def test_a_lock_file_is_judged_as_it_is_and_then_without_an_index(project, index):
    project.declare("k")
    project.shell("uv lock --resolution lowest")
    assert project.kimg("check", "sm_70", "-r", "uv.lock").status == 0
    index.close()
    done = project.kimg("check", "sm_90", "-r", "uv.lock", "--json")
    (row,) = json.loads(done.stdout)["results"]
    assert (row["file"], row["verdict"]) == ("k-1-py3-none-any.whl!k/kernels.fatbin", "fail")
    assert row["remedies"][0].startswith("kimg fix ") and row["remedies"][0].endswith(" -r uv.lock")


@BOTH
def test_requirements_as_people_write_them(project):
    text = "\ufeff# Mine.\r\n-r sub/more.txt  # why\r\nabsent ; sys_platform == 'darwin'\r\n\r\n"
    write(project.root, {"sub/more.txt": b"-c ../limits.txt\nVision \\\n  >=1\n"})
    project.write(requirements_txt=text, limits_txt="k<2".encode("utf-16"))
    done = project.kimg("check", "sm_70", "-r", "requirements.txt")
    assert done.status == 0, done


@BOTH
def test_what_would_have_to_be_built_is_named_and_the_rest_is_judged(project, index):
    write(index.folder, {"colours-1.tar.gz": b"This must never be built."})
    project.declare("k")
    project.write(requirements_txt="colours\n-e .\n")
    done = project.kimg("check", "sm_90", "-r", "requirements.txt")
    assert done.status == 2 and "colours: " in done.stderr and "app: " in done.stderr, done
    assert "device-too-old" in project.kimg("check", "sm_70", "-r", "requirements.txt").stdout
    assert "/app/" not in index.asked


@BOTH
def test_wheels_and_markers_follow_the_target(project, index):
    index.add("arm", "1", "sm_70", tag="cp313-cp313-manylinux_2_17_aarch64")
    index.add("app", "1", None, "arm; platform_machine == 'aarch64' and python_version >= '3.13'")
    project.write(requirements_txt="app\nk; platform_machine != 'aarch64'\n")
    target = ("--platform=manylinux_2_28_aarch64", "--python-version=3.13")
    done = project.kimg("check", "sm_70", "-r", "requirements.txt", *target)
    assert done.status == 0 and "arm" in done.stdout, done
    remedy = "-r requirements.txt --platform manylinux_2_28_aarch64 --python-version 3.13"
    assert remedy in project.kimg("check", "sm_90", "-r", "requirements.txt", *target).stdout


@pytest.mark.parametrize("project", ["pip", "newest pip", "uv"], indirect=True)
@pytest.mark.parametrize(("python", "status"), [("3.99", 0), ("3.8", 1)])
def test_requires_python_follows_the_target(project, index, python, status):
    index.add("k", "3", "sm_70", python=">=3.9")
    index.add("k", "4", "sm_70", python=">=3.99")
    project.write(requirements_txt="k>3\n" if python == "3.99" else "k\n")
    project.variables["VIRTUAL_ENV"] = str(project.folder)
    done = project.kimg("check", "sm_70", "-r", "requirements.txt", "--python-version", python)
    assert done.status == status, done


def test_a_file_with_another_hash_is_refused(project, index):
    project.declare("k")
    project.shell("uv lock")
    index.add("k", "2", "sm_70")
    done = project.kimg("check", "sm_70", "-r", "uv.lock")
    assert done.status == 2 and "hash" in done.stderr, done


@pytest.mark.parametrize(
    ("name", "text", "arguments", "words"),
    [
        ("absent.txt", None, (), "absent.txt: there is no such file"),
        ("requirements.txt", "k\nk ===== 1 2\n", (), "requirements.txt:2"),
        ("requirements.txt", "-r absent.txt\n", (), "absent.txt"),
        ("requirements.txt", "k==7\n", (), "cannot resolve requirements.txt"),
        ("requirements.txt", "k\n", ("--platform=macosx_11_0_arm64",), "--platform"),
        ("pylock.toml", "lock-version = \n", (), "pylock.toml: "),
        ("pylock.toml", 'lock-version = "1.0"\n[[packages]]\n', (), "it lacks 'name'"),
        ("Cargo.lock", "", (), "no kind of project"),
    ],
)
def test_bad_input_is_named(project, name, text, arguments, words):
    if text is not None:
        (project.root / name).write_text(text)
    done = project.kimg("check", "sm_70", "-r", name, *arguments)
    assert done.status == 2 and words in done.stderr and "Traceback" not in done.stderr, done
