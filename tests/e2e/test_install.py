"""`make install`, and the man pages and completions that it brings."""

import os
import pty
import re
import select
import subprocess

import pytest
import yaml

from harness import BUILD, GTX_960M, KIMG, ROOT, app, run
from harness.cli import kimg

MAN = ROOT / "packaging/man"
COMPLETION = ROOT / "packaging/completion"
COMPLETED = [("rep", "report"), ("run --pref", "--preflight"), ("check --format ju", "junit")]
COMPLETED += [("run --policy str", "strict"), ("explain ptx-t", "ptx-too-new")]
ENVIRONMENT = {"PATH": f"{KIMG.parent}:{os.defpath}", "TERM": "dumb"}


def test_install_and_uninstall(tmp_path):
    stage = tmp_path / "a stage"
    make = ["make", "-sC", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", "PREFIX=/opt/k"]
    subprocess.run([*make, f"DESTDIR={stage}", "install"], check=True)
    moved = stage.rename(tmp_path / "moved")
    command = [moved / "opt/k/bin/kimg-entrypoint", app("sm_80.fatbin"), "cudaLaunchKernel"]
    run(*command, shim=False, devices=GTX_960M).assert_stopped("device-too-old")
    assert "Yann Collet" in (moved / "opt/k/share/doc/kimgshim/NOTICES").read_text()
    other = moved / "opt/k/bin/other"
    other.touch()
    subprocess.run([*make, f"DESTDIR={moved}", "uninstall"], check=True)
    assert [path for path in moved.rglob("*") if path.is_file()] == [other]


def rendered(page):
    done = subprocess.run(["mandoc", "-Wwarning", "-Tascii", page], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return re.sub(".\b", "", done.stdout)


def test_man_page_has_every_command_and_option():
    page = rendered(MAN / "kimg.1")
    commands = re.findall(r"^  ([a-z]+)  ", kimg("--help").stdout, re.MULTILINE)
    assert "run" in commands
    for command in commands:
        (section,) = re.findall(rf"^   kimg {command} .*?(?=^ {{0,3}}\S)", page, re.M | re.S)
        usage = kimg(command, "--help").stdout.splitlines()[0]
        assert set(re.findall(r"--\w[-\w]*", usage)) <= set(re.findall(r"--\w[-\w]*", section))


def test_man_page_has_every_setting():
    settings = re.findall(r'"(KIMG_\w+)"', (ROOT / "probe/machine/settings.c").read_text())
    page = rendered(MAN / "kimgshim.7")
    assert settings and [name for name in settings if name not in page] == []


@pytest.mark.parametrize(
    ("shell", "setup"),
    [
        (["bash", "--norc"], f". {COMPLETION}/kimg.bash"),
        (["zsh", "-f"], "fpath+=$PWD; autoload compinit; compinit -uD"),
    ],
)
def test_completion_in_a_real_shell(tmp_path, shell, setup):
    (tmp_path / "_kimg").symlink_to(COMPLETION / "kimg.zsh")
    ours, theirs = pty.openpty()
    ends = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    environment = {**ENVIRONMENT, "HOME": str(tmp_path)}
    process = subprocess.Popen(shell, **ends, env=environment, cwd=tmp_path, start_new_session=True)

    def answer_to(keys):
        os.write(ours, keys.encode())
        seen = ""
        while not (found := re.search(r"<<([-\w ]+)>>", seen)):
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 4096).decode()
        return found.group(1)

    try:
        assert answer_to(f'bindkey -e; {setup}; say() {{ echo "<<$*>>"; }}; say ready\n') == "ready"
        for typed, word in COMPLETED:
            # Ctrl-A goes to the start of the line, so that it is shown and not run.
            assert answer_to(f"kimg {typed}\t\x01say \n").split()[-1] == word
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def test_recipes_are_valid_yaml_and_name_real_options():
    page = (ROOT / "docs/deploy.md").read_text()
    blocks = re.findall(r"```yaml\n(.*?)```", page, re.S)
    assert blocks and all(isinstance(yaml.safe_load(block), dict) for block in blocks)
    uses = re.findall(r"kimg,? (run|report|check),? (--\w.*?)(?: --[ ,]|$)", page, re.M)
    assert uses
    for command, words in uses:
        usage = kimg(command, "--help").stdout
        assert all(option in usage for option in re.findall(r"--[-\w]+", words)), words
