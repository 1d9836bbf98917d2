"""`kimg explain` on the made-up bug reports of tests/bug_reports, which have real forms."""

import os
import re
import subprocess
import sys

import pytest

from harness import KIMG, ROOT

REPORTS = ROOT / "tests/bug_reports"
ASK_FOR_GPUS = "nvidia-smi --query-gpu=name,driver_version --format=csv"


def explain(*words, text=None, **options):
    done = subprocess.run([KIMG, "explain", *words], input=text, capture_output=True, **options)
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    return done


def rows_of(done):
    shown = done.stdout.partition("The text shows\n")[2]
    return {line[2:10].strip(): line[11:] for line in shown.splitlines()}


def outline(done):
    """Gives "GPUs; driver; system, CPU and Python; packages; likely cause; next step"."""
    rows = rows_of(done)
    question = {None: None, ASK_FOR_GPUS: "ask nvidia-smi"}.get(rows.get("ask for"), "ask python")
    parts = [
        " ".join(re.findall(r"sm_\d+", rows.get("GPU", ""))),
        rows.get("driver"),
        " ".join(rows[label] for label in ("system", "CPU", "Python") if label in rows),
        rows.get("packages"),
        rows.get("likely", "").partition(":")[0],
        question or rows.get("next", "").partition(" --from")[0],
    ]
    return "; ".join(part or "-" for part in parts)


OUTLINES = {
    "arm_server": "sm_90; 570; Linux aarch64 3.12; vllm 0.11.1, torch 2.9.0+cu128; -; kimg fix",
    "collect_env_h100": "sm_90; 535; Linux x86_64 3.9; torch 1.12.1 (conda), and 2 more; "
    "device-too-new; kimg fix",
    "collect_env_linux": "sm_120; 570, for CUDA 12.8; Linux x86_64 3.12; "
    "torch 2.5.1+cu124, torchvision 0.20.1, and 1 more; device-too-new; kimg fix",
    "collect_env_windows": "sm_61; 576; Windows x86_64 3.11; "
    "torch 2.8.0+cu128, torchaudio 2.8.0+cu128, and 1 more; device-too-old; kimg fix",
    "comfyui_log": "sm_61; 581; Windows x86_64 3.13; torch 2.10.0+cu130, xformers 0.0.34; "
    "device-too-old; kimg fix",
    "comfyui_portable": "sm_120; -; Windows x86_64 3.12; torch 2.6.0+cu126; device-too-new; "
    "ask nvidia-smi",
    "xgboost_list": "sm_70; 535; Linux x86_64 3.11; xgboost 3.1.1, and 3 more; -; kimg fix",
    "container": "sm_86; 550; -; -; -; -",
    "cut_off_name": "-; 470, for CUDA 11.4; Linux x86_64 3.8; torch 1.8.1+cu102; -; ask python",
    "driver_610_freeze": "sm_100; 610, for CUDA 13.3; Linux x86_64 3.10; flash-attn (not from an "
    "index), transformers 4.49.0, torch 2.6.0, and 2 more; device-too-new; kimg fix",
    "forge_quoted": "sm_120; -; Windows x86_64 3.10; torch 2.3.1+cu121; device-too-new; "
    "ask nvidia-smi",
    "llama_cpp": "sm_86 sm_61; -; -; -; -; ask nvidia-smi",
    "lmdeploy_windows": "sm_120; 591; Windows x86_64 3.12; lmdeploy 0.11.1; -; kimg fix",
    "ollama": "sm_61; for CUDA 13.0; -; -; -; kimg check --device sm_61 --driver 13.0 PROGRAM",
    "prose_only": "-; -; -; -; -; ask python",
    "tensorflow_old": "sm_50; -; Windows x86_64 3.8; tensorflow 2.3.0; -; ask nvidia-smi",
    "tensorflow_two_gpus": "sm_89 sm_120; -; Linux 3.11; -; -; ask python",
    "two_people": "sm_120 sm_52; 572, 550: these conflict, and --driver chooses; Windows, Linux: "
    "these conflict, and --platform chooses x86_64 3.10, 3.11: these conflict, and "
    "--python-version chooses; torch 2.4.1+cu121 and 2.8.0+cu128: these conflict; -; ask python",
    "windows_torch_from_pypi": "sm_89; 566, for CUDA 12.7; Windows x86_64 3.12; "
    "torch 2.7.1, and 2 more; cpu-only; kimg fix",
    "wsl": "sm_86; 537; Linux x86_64 3.11; cupy-cuda13x 13.6.0; driver-too-old; kimg fix",
}
SAVINGS = [
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    lambda text: re.sub("(?m)^", "> ", text).encode(),
    lambda text: text.replace("\n", " \n\n").replace(": ", ":\u00a0").encode(),
    lambda text: re.sub("(?m)^(.+)$", "\033[1;32m\\1\033[0m", text).encode(),
]


@pytest.mark.parametrize("name", sorted(path.stem for path in REPORTS.iterdir()))
def test_a_report_gives_its_facts_or_a_question(name, tmp_path):
    path = REPORTS / f"{name}.md"
    done = explain(path.name, cwd=REPORTS)
    assert (done.returncode, outline(done)) == (0, OUTLINES[name])
    for save in SAVINGS:
        (tmp_path / path.name).write_bytes(save(path.read_text()))
        assert explain(path.name, cwd=tmp_path).stdout == done.stdout


def test_the_facts_leave_one_of_the_errors_causes():
    done = explain(REPORTS / "collect_env_windows.md")
    assert "\ndevice-too-old: " in done.stdout and "several possible causes" not in done.stdout
    assert rows_of(done)["likely"] == (
        "device-too-old: torch 2.8.0+cu128 is built for sm_70 and later, and has no code for "
        "NVIDIA GeForce GTX 1080 Ti (sm_61)"
    )


def test_the_facts_do_not_overrule_an_error():
    text = (REPORTS / "collect_env_linux.md").read_text()
    text = re.sub("no kernel image.*", "cudaErrorSystemDriverMismatch", text)
    done = explain("-", text=text.encode())
    assert "\ndriver-mismatch: " in done.stdout and not {"likely", "next"} & set(rows_of(done))


@pytest.mark.parametrize(
    ("text", "label", "value"),
    [
        ("GPU 0: Tesla T4\nGPU 1: NVIDIA A10\nDevice: cuda:0 NVIDIA A10 : native", "GPU",
         "Tesla T4 (sm_75), NVIDIA A10 (sm_86)"),
        ("| 0  NVIDIA GeForce RTX 3050 ...  Off | 0 | N/A |\nGPU 0: GeForce RTX 3050 Laptop GPU",
         "GPU", "GeForce RTX 3050 Laptop GPU (sm_86)"),
        ("".join(f"GPU {i}: Tesla T4 (UUID: GPU-{i:036}) " for i in range(9)) +
         "GPU 9: NVIDIA A100 (UUID: GPU-9)", "GPU", "Tesla T4 (sm_75), NVIDIA A100 (sm_80)"),
        ("GPU 0: Tesla T4\nGPU 1: NVIDIA Z9000", "missing", "GPU (--device), driver (--driver)"),
        ("GPU 0: NVIDIA Z9000", "ask for", ASK_FOR_GPUS.replace("name,", "name,compute_cap,")),
        ("GPU 0: NVIDIA Z9000\nNVIDIA Z9000, 13.0, 650.10", "GPU", "NVIDIA Z9000 (sm_130)"),
        ("GPU: RTX 3090, 24.0 GB\nGPU 1: Intel UHD Graphics 770", "GPU", "RTX 3090 (sm_86)"),
        ("Device 0: Radeon RX 7900 XTX, compute capability 11.0, VMM: no", "GPU", None),
        ("nvcc: CUDA Version: 12.1\nCUDA runtime version: 12.1.105", "driver", None),
        ("pip install torch==2.7.0\nCollecting torch==2.7.0", "packages", None),
        ("Name: torch\nVersion: 2.7.0\nName: other", "packages", "torch 2.7.0"),
        ("PyTorch: 2.5\ntorch 2.6", "packages", None),
        ("OS: nt\nPython: 3.12\nGPU: T4\nDriver: 560.94\nPyTorch: 2.8.0", "missing", "packages"),
        ("[conda] cupy 13.0.0 py312_0 http://host:81", "packages", "cupy 13.0.0 (conda)"),
        ("| torch | 2.7.0+cu128 |", "packages", "torch 2.7.0+cu128"),
        ("Package Version Location\nvllm 0.9.0 D:\\src", "packages",
         "vllm 0.9.0 (not from an index)"),
        ("torch==2.6.0a0+df5bbc0", "packages", "torch 2.6.0a0+df5bbc0 (not from an index)"),
        ("OS: Windows\n[conda] numpy 2.0.0 py312_0\n[pip3] torch==2.5.1", "likely", None),
    ],
)  # fmt: skip
def test_a_line_states_a_fact_or_is_passed_over(tmp_path, text, label, value):
    (tmp_path / "report").write_text(text)
    rows = rows_of(explain(tmp_path / "report"))
    assert rows and rows.get(label) == value


def test_options_replace_the_text_before_or_after_the_file():
    options = ["--platform=win_amd64", "--python-version", "3.11", "--driver=535.104.05"]
    rows = rows_of(explain("--device=RTX 4090", REPORTS / "two_people.md", *options))
    assert [rows[label] for label in ("GPU", "driver", "system", "Python")] == [
        "RTX 4090 (sm_89)",
        "for CUDA 12.2",
        "Windows",
        "3.11",
    ]
    assert "likely" not in rows_of(explain(REPORTS / "collect_env_linux.md", "-d", "4090"))


def test_the_answer_to_the_question_leaves_nothing_open(tmp_path):
    report = REPORTS / "prose_only.md"
    smi = tmp_path / "nvidia-smi"
    smi.write_text(
        '#!/bin/sh\n[ "$1" = --query-gpu=name,driver_version ] &&\n'
        'printf "name, driver_version\\nNVIDIA GeForce RTX 5070, 576.02\\n"\n'
    )
    smi.chmod(0o755)
    path = os.pathsep.join([str(tmp_path), os.path.dirname(sys.executable), os.defpath])
    answer = subprocess.check_output(
        rows_of(explain(report))["ask for"], shell=True, env={"PATH": path}
    )
    rows = rows_of(explain("-", text=report.read_bytes() + answer))
    assert (rows["driver"], rows["Python"]) == ("576", "{}.{}".format(*sys.version_info))
    assert rows["next"] == "kimg fix --from FILE"


def test_a_reply_has_the_cause_the_evidence_and_the_apps_own_python():
    reply = explain(REPORTS / "comfyui_log.md", "--format", "markdown").stdout
    assert reply.startswith(
        "**Likely cause:** every image was built for a later GPU (`device-too-old`).\n"
        "`torch 2.10.0+cu130` is built for CUDA 13.0, and has no code for "
        "`NVIDIA GeForce GTX 1060 6GB (sm_61)`.\n\n```text\nerror 209 "
    )
    assert reply.endswith(
        "but was not verified. Run it in the folder that holds `python_embeded`:\n\n```text\n"
        r".\python_embeded\python.exe -m pip install --force-reinstall torchvision torchaudio "
        'xformers "torch==2.10.*" --index-url https://download.pytorch.org/whl/cu126\n```\n'
    )


def test_a_reply_asks_for_what_is_missing_and_offers_no_fix():
    reply = explain("--format=markdown", REPORTS / "comfyui_portable.md").stdout
    assert reply.endswith(f"```text\n{ASK_FOR_GPUS}\n```\n") and "pip install" not in reply


def test_a_strangers_text_stays_text_in_a_reply():
    text = (
        "Device 0: www.example.com, compute capability 12.0\n"
        "GPU 1: NVIDIA Z1 ``` @someone [a](b) <img>\n"
        "torch==2.5.1+cu124\nwww.example.org==1.0\n"
        '  File "C:\\secret @team\\python_embeded\\Lib\\site-packages\\_x_\\a.py", line 1\n'
    )
    reply = explain("-", "--format=markdown", text=text.encode()).stdout
    outside_code = re.sub(r"(?s)```text\n.*?\n```\n|`[^`\n]*`", "", reply)
    assert "www.example.com" in reply and not re.search("example|_x_|`", outside_code)
    assert not re.search("@|<img|secret", reply)


def test_a_file_does_not_take_the_name_of_a_cause(tmp_path):
    (tmp_path / "arch-gap").write_text("cudaErrorStubLibrary")
    assert explain("arch-gap", cwd=tmp_path).stdout.startswith("arch-gap: ")
    assert explain("./arch-gap", cwd=tmp_path).stdout.startswith("error 34 ")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent.md"], "cannot read absent.md: No such file"),
        (["/"], "cannot read /: Is a directory"),
        (["/dev/zero"], "larger than the limit of 16 MiB"),
        (["-"], "cannot read the standard input: it is larger than the limit"),
        (["--platform=macosx_14_0_arm64", "209"], "--platform: 'macosx_14_0_arm64'"),
        (["--format=junit", "209"], "the formats are text and markdown"),
    ],
)
def test_bad_input_is_named(words, message):
    with open("/dev/zero") as endless:
        done = explain(*words, stdin=endless)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr
