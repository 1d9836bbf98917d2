#!/usr/bin/env python3
"""Runs the hardware tests of this folder on GPU 0; choose another with CUDA_VISIBLE_DEVICES.

Exits with 0 if all passed on a real GPU, 1 if any failed, and 77 if no GPU was tested.
"""

import argparse
import ctypes
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scenarios import FAMILIES

HERE = Path(__file__).resolve().parent
SKIPPED = 77
TIME_LIMIT = 600
IMAGE_ERRORS = {"98", "200", "209", "218", "221", "222", "223", "300", "500"}


def find_gpu():
    """Returns a description of GPU 0, or the reason why there is none."""
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        return str(error)
    name = ctypes.create_string_buffer(256)
    major, minor, driver = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    status = (
        cuda.cuInit(0)
        or cuda.cuDriverGetVersion(ctypes.byref(driver))
        or cuda.cuDeviceGetName(name, len(name), 0)
        or cuda.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), 0)
    )
    if status:
        return f"the driver answered with error {status}"
    return {
        "name": name.value.decode(),
        "arch": major.value * 10 + minor.value,
        "driver": driver.value,
        "simulated": hasattr(cuda, "standinGetProcAddress"),
    }


def find_torch(python):
    path = shutil.which(python)
    if not path:
        return None
    script = "import torch; torch.ones(1, device='cuda').add(1).cpu(); print(torch.version.cuda)"
    done = subprocess.run([path, "-c", script], capture_output=True, text=True)
    return None if done.returncode else {"path": os.path.abspath(path), "cuda": done.stdout.strip()}


def execute(command, settings):
    env = {name: value for name, value in os.environ.items() if not name.startswith("KIMG_")}
    env.update(settings)
    preload = [settings.get("LD_PRELOAD"), os.environ.get("LD_PRELOAD")]
    libraries = [os.environ.get("LD_LIBRARY_PATH"), "./lib"]
    env["LD_PRELOAD"] = ":".join(filter(None, preload))
    env["LD_LIBRARY_PATH"] = ":".join(filter(None, libraries))
    try:
        return subprocess.run(
            command, cwd=HERE, env=env, capture_output=True, errors="replace", timeout=TIME_LIMIT
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, -1, "", f"not finished in {TIME_LIMIT} s\n")


def results_in(done):
    return re.findall(r"^result: (.*)", done.stdout, re.MULTILINE)


def complaint(scenario, done, records, kernels_execute):
    """Returns what is wrong with the run, or an empty value if it passed."""
    causes = {record["cause"] for record in records if record["type"] == "diagnosis"}
    methods = {record["method"] for record in records if record["type"] == "rescue"}
    if scenario.rescues and not methods & set(scenario.rescues):
        return f"rescued by {sorted(methods) or 'nothing'}, expected {scenario.rescues}"
    if causes != ({scenario.cause} if scenario.cause else set()):
        return f"diagnosed {sorted(causes) or 'nothing'}, expected {scenario.cause or 'nothing'}"
    if scenario.must_stop and done.returncode != 78:
        return f"status {done.returncode}, expected 78"
    if done.returncode < 0 or (done.returncode and not scenario.cause):
        return f"status {done.returncode}"
    if kernels_execute and (scenario.result or scenario.reference):
        wanted = (
            [scenario.result] if scenario.result else results_in(execute(scenario.reference, {}))
        )
        if not wanted or results_in(done) != wanted:
            return f"computed {results_in(done)}, expected {wanted}"
    return ""


def first_driver_failure(done):
    failures = re.findall(r"^kimgshim: debug: failed (cu[A-Z]\w+) (\d+)", done.stderr, re.MULTILINE)
    return next((f"{call} {code}" for call, code in failures if code in IMAGE_ERRORS), "none seen")


def attempt(scenario, gpu):
    with tempfile.TemporaryDirectory() as reports:
        settings = {"LD_PRELOAD": "./libkimgshim.so", "KIMG_REPORT": reports, "KIMG_DEBUG": "1"}
        done = execute(scenario.command, {**settings, **scenario.env})
        lines = [
            line for path in Path(reports).iterdir() for line in path.read_bytes().splitlines()
        ]
    wrong = complaint(scenario, done, [json.loads(line) for line in lines], not gpu["simulated"])
    verdict = "FAILED" if wrong else "simulated" if gpu["simulated"] else "ok"
    print(f"{verdict:10}{scenario.name:36}{first_driver_failure(done)}", flush=True)
    if wrong:
        print(
            wrong, done.stdout, re.sub(r"kimgshim: debug: wrapped .*\n", "", done.stderr), sep="\n"
        )
    return not wrong


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default="python3", help="one with a CUDA build of PyTorch")
    parser.add_argument("--probe", action="store_true", help="only look for a GPU")
    parser.add_argument("--rehearse", action="store_true", help="accept the stand-in; never passes")
    parser.add_argument("--only", default="", help="run the scenarios whose name contains this")
    args = parser.parse_args()

    gpu = find_gpu()
    if isinstance(gpu, str) or (gpu["simulated"] and not args.rehearse):
        print(f"skipped: no GPU ({gpu if isinstance(gpu, str) else 'this driver is the stand-in'})")
        return SKIPPED
    driver = f"{gpu['driver'] // 1000}.{gpu['driver'] % 1000 // 10}"
    print(f"{gpu['name']}, sm_{gpu['arch']}, driver for CUDA {driver}")
    if args.probe:
        return SKIPPED if gpu["simulated"] else 0

    torch = find_torch(args.python)
    print(f"{'':10}{'scenario':36}first driver call to fail")
    outcomes = []
    for family in FAMILIES:
        scenarios = list(family(gpu, torch))
        if not scenarios:
            print(f"{'skipped':10}{family.__name__}: none applies to this GPU, driver and --python")
        outcomes += [attempt(scenario, gpu) for scenario in scenarios if args.only in scenario.name]
    failed = outcomes.count(False)
    if gpu["simulated"] or not outcomes:
        print(f"no GPU was tested: {len(outcomes)} scenarios rehearsed, {failed} of them wrong")
        return 1 if failed else SKIPPED
    print(f"{len(outcomes) - failed} passed, {failed} failed on {gpu['name']}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
