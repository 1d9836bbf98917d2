"""The entrypoint and `kimg run` work inside a container.

bubblewrap makes the container. It needs permission to create namespaces, which a chroot or a
default Docker container does not give, so these tests are not in tests/e2e.
"""

import os
import shutil
import signal
import subprocess

import pytest

from harness import GTX_960M, KIMG, ROOT, SHIM, app, run

ENTRYPOINT = ROOT / "scripts/entrypoint.sh"
CONTAINER = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--unshare-pid", "--as-pid-1"]


def launch():
    return [app("sm_80.fatbin"), "cudaLaunchKernel"]


@pytest.fixture
def installed(tmp_path):
    """Returns a copy of the entrypoint that has kimg and the shim beside it."""
    for path in (KIMG, SHIM):
        shutil.copy(path, tmp_path)
    return shutil.copy(ENTRYPOINT, tmp_path)


@pytest.mark.parametrize("proc", [["--proc", "/proc"], ["--tmpfs", "/proc"]])
def test_entrypoint_as_pid_1(installed, proc):
    def contained(*command, **options):
        words = [*CONTAINER, *proc, installed, *command]
        unset = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "KIMG_REPORT", "STANDIN_TRACE"])
        return run(*words, shim=False, devices=GTX_960M, **unset, **options)

    script = 'printf "[%s]" $$ "${HOME-none}" "$@"; test -w /tmp || exit 42'
    result = contained("sh", "-c", script, "sh", "a  b", "", "*", "--policy")
    assert (result.status, result.stdout) == (42, "[1][none][a  b][][*][--policy]"), result
    for preflight in (0, 1):
        result = contained(*launch(), KIMG_PREFLIGHT=preflight)
        assert result.status == 78 and "device sm_50 vs image sm_80+" in result.headlines[0]
        assert ("before the command starts" in result.stderr) == bool(preflight)


def test_entrypoint_as_pid_1_passes_on_sigterm(installed):
    script = 'trap "exit 33" TERM; echo $$; sleep 60 & wait'
    command = [*CONTAINER, "--proc", "/proc", installed, "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env={"PATH": os.defpath}) as container:
        assert container.stdout.readline() == b"1\n"
        with open(f"/proc/{container.pid}/task/{container.pid}/children") as children:
            os.kill(int(children.read()), signal.SIGTERM)
        assert container.wait(30) == 33


@pytest.mark.parametrize(
    ("mount", "words"),
    [([], "Read-only file system"), (["--size", "4096", "--tmpfs"], "No space left on device")],
)
def test_unwritable_report_costs_only_the_report(tmp_path, mount, words):
    fill = ["sh", "-c", '{ head -c 4096 /dev/zero >"$KIMG_REPORT/x"; } 2>/dev/null; exec "$@"', "-"]
    container = [*CONTAINER, "--proc", "/proc", *mount, *([tmp_path] if mount else []), *fill]
    result = run(
        *(*container, KIMG, "run", "--record", f"--termination-log={tmp_path}/log", *launch()),
        shim=False,
        devices=GTX_960M,
        KIMG_REPORT=tmp_path,
        STANDIN_TRACE=None,
    )
    assert result.status == 78 and "device sm_50 vs image sm_80+" in result.headlines[0], result
    lines = result.stderr.splitlines()
    for what in ("report", "termination log"):
        assert any(f"could not write the {what}" in line and words in line for line in lines)
    assert "1 launch of add(float*)" in result.stderr
