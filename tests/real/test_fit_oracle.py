"""Compares the fit rule with NVIDIA's linker and assembler, for every target and device."""

import json
import re
import subprocess

import pytest

from harness import KIMG, need

TOOLKITS = {"12.9": ("12.9", "8.8"), "13": ("13.2", "9.2")}


def tool(toolkit, name, *arguments):
    command = [need(f"cuda-{toolkit}") / "bin" / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def targets_of(toolkit):
    text = tool(toolkit, "ptxas", "--help").stdout
    return sorted(set(re.findall(r"'(sm_\d+[af]?)'", text)))


def devices_of(toolkit):
    """Maps each device to the -arch name with which NVIDIA's tools accept all that it can run."""
    targets = targets_of(toolkit)
    plain = [target for target in targets if target[-1].isdigit()]
    return {device: device + "a" if device + "a" in targets else device for device in plain}


def write_ptx(folder, toolkit, target):
    path = folder / f"{target}.ptx"
    isa = TOOLKITS[toolkit][1]
    path.write_text(
        f".version {isa}\n.target {target}\n.address_size 64\n"
        ".visible .entry the_kernel() { ret; }\n"
    )
    return path


def write_cubin(folder, toolkit, target):
    cubin, fatbin = folder / f"{target}.cubin", folder / f"{target}.fatbin"
    source = write_ptx(folder, toolkit, target)
    image = f"--image3=kind=elf,sm={target[3:]},file={cubin}"
    for step in (
        ("ptxas", "-c", f"-arch={target}", source, "-o", cubin),
        ("fatbinary", "--64", f"--create={fatbin}", image),
    ):
        done = tool(toolkit, *step)
        assert done.returncode == 0, done.stderr
    return fatbin


def our_fits(toolkit, paths):
    """Returns the pairs of file and device for which kimg says that the file runs."""
    devices = [f"--device={device}" for device in devices_of(toolkit)]
    command = [KIMG, "check", "--json", f"--driver={TOOLKITS[toolkit][0]}", *devices, *paths]
    results = json.loads(subprocess.run(command, capture_output=True).stdout)["results"]
    assert len(results) == len(paths) * len(devices)
    return {
        (
            re.search(r"sm_\w+(?=\.\w+$)", result["file"])[0],
            re.search(r"sm_\d+", str(result["device"]))[0],
        )
        for result in results
        if result["cause"] is None
    }


@pytest.mark.parametrize("toolkit", TOOLKITS)
def test_cubins_fit_where_nvlink_takes_them(toolkit, tmp_path):
    files = {target: write_cubin(tmp_path, toolkit, target) for target in targets_of(toolkit)}
    output = tmp_path / "linked"
    theirs = set()
    for target, path in files.items():
        for device, name in devices_of(toolkit).items():
            output.write_bytes(b"")
            # nvlink exits with 0 even when nothing fits, so only its output gives the answer.
            tool(toolkit, "nvlink", f"-arch={name}", path, "-o", output)
            if output.exists() and b"the_kernel" in output.read_bytes():
                theirs.add((target, device))
    assert len(theirs) > len(files) > 20
    assert our_fits(toolkit, list(files.values())) == theirs


@pytest.mark.parametrize("toolkit", TOOLKITS)
def test_ptx_fits_where_ptxas_takes_it(toolkit, tmp_path):
    targets = {*targets_of("12.9"), *targets_of(toolkit), "sm_30", "sm_35"}
    files = {target: write_ptx(tmp_path, toolkit, target) for target in targets}
    theirs = {
        (target, device)
        for target, path in files.items()
        for device, name in devices_of(toolkit).items()
        if tool(toolkit, "ptxas", f"-arch={name}", path, "-o", tmp_path / "out").returncode == 0
    }
    assert len(theirs) > 100
    assert our_fits(toolkit, list(files.values())) == theirs
