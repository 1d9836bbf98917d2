"""KIMG_POLICY=jit on a stand-in whose JIT step is NVIDIA's ptxas. No kernel executes."""

import ctypes
import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import (
    A100,
    GTX_960M,
    GTX_1080,
    KIMG,
    M2000M,
    ROOT,
    RTX_3090,
    RUNTIMES,
    T4,
    app,
    compile_c,
    fixture,
    need,
    nvcc,
    run,
)
from harness.frameworks import run_tensorflow
from harness.rescuing import (
    STORE,
    assert_rescued,
    kernel,
    launch_each,
    launched,
    ptx_file,
    refusal_of,
)

HALF = "add.f16 %h, %h, %h;" + STORE
MODULE = ["cuModuleGetFunction", "cuLaunchKernel"]
LIBRARY = ["cuLibraryGetKernel", "cuKernelGetFunction", "cuLaunchKernel"]


def ptxas(toolkit="12.9"):
    return need(f"cuda-{toolkit}") / "bin/ptxas"


def link_with_nvjitlink(container, arch):
    folder = need("torch") / "lib/python3.12/site-packages/nvidia/cu13/lib"
    library = ctypes.CDLL(str(folder / "libnvJitLink.so.13"))
    handle, size = ctypes.c_void_p(), ctypes.c_size_t()
    options = (ctypes.c_char_p * 1)(f"-arch=sm_{arch}".encode())
    fatbin = 4
    assert library.nvJitLinkCreate(ctypes.byref(handle), 1, options) == 0
    length = ctypes.c_size_t(len(container))
    assert library.nvJitLinkAddData(handle, fatbin, container, length, b"rescued") == 0
    assert library.nvJitLinkComplete(handle) == 0
    assert library.nvJitLinkGetLinkedCubinSize(handle, ctypes.byref(size)) == 0
    cubin = ctypes.create_string_buffer(size.value)
    assert library.nvJitLinkGetLinkedCubin(handle, cubin) == 0
    library.nvJitLinkDestroy(ctypes.byref(handle))
    return cubin.raw


def assert_nvidia_reads(path, record):
    """cuobjdump, ptxas and nvJitLink each accept a container that the shim built."""
    kind, arch = re.fullmatch(r"(sm|compute)_(\d+)", record["to"]["target"]).groups()
    extract = [need("cuobjdump-13") / "bin/cuobjdump", "-xptx" if kind == "compute" else "-xelf"]
    (folder := path.with_suffix(".parts")).mkdir()
    subprocess.run([*extract, "all", path], cwd=folder, check=True, capture_output=True)
    (part,) = folder.glob(f"*.sm_{arch}.*")
    if kind == "compute":
        assert f".version {record['to']['isa']}\n" in part.read_text()
        subprocess.run([ptxas(), f"-arch=sm_{arch}", part, "-o", folder / "out"], check=True)
        linked = link_with_nvjitlink(path.read_bytes(), max(int(arch), 75))
        for name in re.findall(r"\.entry (\w+)", part.read_text()):
            assert name.encode() in linked
    else:
        # nvJitLink parses an executable cubin but does not link it, so only parsing is checked.
        link_with_nvjitlink(path.read_bytes(), arch)
        assert part.read_bytes().startswith(b"\x7fELF")


@pytest.fixture
def jit(tmp_path):
    """Runs a harness function under KIMG_POLICY=jit; NVIDIA's tools then check each rescue."""

    def call(function, *arguments, **settings):
        kept = tmp_path / f"kept-{len(list(tmp_path.glob('kept-*')))}"
        kept.mkdir()
        defaults = {"policy": "jit", "devices": GTX_960M, "STANDIN_PTXAS": ptxas()}
        result = function(*arguments, **{**defaults, "STANDIN_KEEP": kept, **settings})
        records = result.of_type("rescue")
        # The empty modules that an old runtime is given first have no kernel.
        built = [path for path in kept.iterdir() if re.search(rb"\.entry|ELF", path.read_bytes())]
        for path in built if records else []:
            assert_nvidia_reads(path, records[0])
        assert built or not records
        return result

    return call


def assert_assembled(result, image):
    assert [(launch["image"], launch["assembled"]) for launch in result.launches] == [(image, True)]


@pytest.mark.parametrize("link", ["shared", "static", "dlopen"])
@pytest.mark.parametrize("runtime", ["10.1", "11.0", "12", "13"])
def test_every_runtime(jit, runtime, link):
    program = app("sm_52_up.fatbin", runtime=runtime, link=link)
    bare = run(program, "cudaLaunchKernel", devices=GTX_960M, shim=False)
    assert bare.value("cudaLaunchKernel") == 209
    result = jit(run, program, "cudaLaunchKernel")
    assert_rescued(result, "retarget")
    assert_assembled(result, "compute_50")


@pytest.mark.parametrize(
    ("route", "steps"),
    [
        ("linked", ["cuModuleLoadData", *MODULE]),
        ("dlsym", ["source=heap", "cuModuleLoadDataEx", *MODULE]),
        ("dlsym", ["cuModuleLoad", *MODULE]),
        ("RTLD_DEFAULT", ["cuModuleLoadFatBinary", *MODULE]),
        ("cuGetProcAddress", ["cuLibraryLoadFromFile", *LIBRARY]),
        ("cuGetProcAddress_v2", ["source=wrapper", "cuLibraryLoadData", *LIBRARY]),
        ("cudaGetDriverEntryPoint", ["cuLibraryLoadData", *LIBRARY]),
        ("dlsym", ["cudaLibraryLoadData", "cudaLibraryGetKernel", "cudaLaunchKernel"]),
    ],
)
@pytest.mark.parametrize("stage", ["load", "launch"])
def test_every_load(jit, route, steps, stage):
    program = app("sm_52_up.fatbin", link=None, link_driver=route == "linked")
    result = jit(run, program, f"route={route}", "context", *steps, fail_at=stage)
    assert_rescued(result, "retarget")
    assert_assembled(result, "compute_50")


def test_tensorflow(jit, tmp_path):
    script = "import tensorflow as tf\ntf.random.normal([1000, 1000])\nprint('done')\n"
    result = jit(run_tensorflow, tmp_path, script, devices=M2000M)
    assert result.finished and result.diagnoses == [], result
    assert result.stderr.count("kimgshim: rescued") == 1
    assert [record["cause"] for record in result.of_type("rescue")] == ["arch-gap"] * 3
    assert "FillPhiloxRandomKernelLaunch" in result.launches[0]["kernel"]
    assert {(launch["image"], launch["assembled"]) for launch in result.launches} == {
        ("compute_50", True)
    }


@pytest.mark.parametrize("name", ["compute_75-cuda13.ptx", "compute_75-cuda13.fatbin"])
def test_ptx_from_nvcc_13_on_a_12_driver(jit, name):
    settings = {"devices": A100, "driver": "12.4"}
    bare = launch_each(fixture(name), shim=False, **settings)
    assert bare.value("cuModuleLoadData") == 222
    result = jit(launch_each, fixture(name), "scale", **settings)
    assert assert_rescued(result, "version")["to"] == {"target": "compute_75", "isa": "8.4"}
    assert_assembled(result, "compute_75")


def test_unpacked_cubin(jit):
    result = jit(launch_each, fixture("zstd.fatbin"), "scale", devices=A100, driver="12.0")
    assert_rescued(result, "unpack")


def test_a_newer_ptxas_compiles_what_a_lower_version_would_lose(jit, tmp_path):
    wide = kernel("wide", parameters=", .param .align 8 .b8 big[8000]")
    path = ptx_file(tmp_path, kernel("narrow"), wide, target="sm_80", isa="8.8")
    settings = {"devices": RTX_3090, "driver": "12.0"}
    result = jit(launch_each, path, "narrow", "wide", KIMG_JIT_PTXAS=ptxas(), **settings)
    assert assert_rescued(result, "ptxas")["to"] == {"target": "sm_86"}
    assert launched(result) == ["narrow", "wide"]
    # A cubin of a newer major release would not load.
    result = jit(launch_each, path, "narrow", "wide", KIMG_JIT_PTXAS=ptxas("13"), **settings)
    assert result.of_type("rescue")[0]["method"] == "version"
    assert "the compiler rejects" in refusal_of(result)
    assert launched(result) == ["narrow"]


@pytest.mark.parametrize("stage", ["load", "launch"])
def test_salvage_names_the_instruction_before_the_launch(jit, tmp_path, stage):
    helper = f".func helper() {{\n.reg .b64 %rd; .reg .b32 %r; .reg .b16 %h;\n{HALF}\nret; }}\n"
    parts = [helper, kernel("half", HALF), kernel("caller", "call helper, ();"), kernel("plain")]
    for lost in ("half", "caller"):
        result = jit(launch_each, ptx_file(tmp_path, *parts), "plain", lost, fail_at=stage)
        assert result.assert_stopped("device-too-old")["kernel"]["symbol"] == lost
        assert "the compiler rejects add.f16: " in refusal_of(result)
        assert launched(result) == ["plain"]


def test_cluster_directives_go_with_their_kernel(jit, tmp_path):
    parts = [kernel("cluster", directives=".reqnctapercluster 2"), kernel("plain")]
    path = ptx_file(tmp_path, *parts, target="sm_90", isa="8.0")
    result = jit(launch_each, path, "plain", "cluster", devices=A100)
    assert ".reqnctapercluster" in refusal_of(result)
    assert launched(result) == ["plain"]


def test_a_unit_with_nothing_to_save_is_left_alone(jit, tmp_path):
    result = jit(launch_each, ptx_file(tmp_path, kernel("half", HALF)), "half")
    assert "not possible: the compiler rejects add.f16" in refusal_of(result)
    assert result.of_type("rescue") == []


def test_an_error_outside_any_function_ends_the_rescue(jit, tmp_path):
    path = ptx_file(tmp_path, ".global .nonsense x;\n", kernel("plain"))
    assert "not possible: the compiler rejects the PTX: " in refusal_of(
        jit(launch_each, path, "plain")
    )


@pytest.mark.parametrize(
    ("runtime", "link"), [("10.1", "shared"), ("10.1", "static"), ("13", "static")]
)
def test_a_lost_kernel_is_stopped_under_a_runtime(jit, tmp_path, runtime, link):
    source = ptx_file(tmp_path, kernel("_Z3addPf"), kernel("scale", HALF))
    unit = nvcc(
        "half.fatbin", "12.9", "-gencode=arch=compute_70,code=compute_70", "-fatbin", source
    )
    program = app(unit, runtime=runtime, link=link)
    result = jit(run, program, "cudaLaunchKernel", "kernel=scale", "cudaLaunchKernel")
    assert "add.f16" in refusal_of(result)
    assert launched(result) == ["_Z3addPf"]
    if (runtime, link) == ("10.1", "static"):
        result = jit(run, program, "cudaLaunchKernel", driver="12.2")
        note = result.assert_warned("device-too-old")["rescue_note"]
        assert "do not say which kernel" in note and "add.f16" in note
        assert result.launches == []


def test_the_entrys_compiler_options_are_kept(jit, tmp_path):
    flags = ["-gencode=arch=compute_70,code=compute_70", "-maxrregcount=24", "-fatbin"]
    unit = nvcc("options.fatbin", "12.9", *flags, ROOT / "tests/fixtures/src/add.cu")
    assert_rescued(jit(launch_each, unit, "scale"), "retarget")
    (kept,) = [path for path in (tmp_path / "kept-0").iterdir() if path.is_file()]
    dump = subprocess.check_output(
        [need("cuobjdump-13") / "bin/cuobjdump", "-ptx", kept], text=True
    )
    assert re.search(r"ptxasOptions = .*maxrregcount[= ]24", dump)


def shapes(result):
    return [(launch["kernel"], launch["grid"], launch["block"]) for launch in result.launches]


@pytest.mark.parametrize("runtime", ["shared", "static"])
def test_cub_sorts_with_the_shapes_that_its_kernels_were_compiled_for(jit, runtime):
    flags = ["-gencode=arch=compute_86,code=[sm_86,compute_86]", "--no-device-link"]
    program = nvcc("sort", "12.9", *flags, ROOT / "tests/real/programs/sort.cu", runtime=runtime)
    native = run(program, devices=RTX_3090, shim=False)
    rescued = jit(run, program, devices=T4)
    assert_rescued(rescued, "retarget")
    assert rescued.value("sort") == 0
    assert shapes(rescued) == shapes(native) != []


@pytest.mark.parametrize("kind", ["PLAIN", "MANAGED"])
def test_variables_stay_with_their_unit_under_an_old_runtime(jit, kind):
    source = ROOT / "tests/real/programs/variable.cu"
    code = nvcc(
        "variable.o", "12.9", "-gencode=arch=compute_70,code=compute_70", f"-D{kind}", "-c", source
    )
    program = compile_c("variable", code, RUNTIMES / "libcudart.so.11.0", "-lstdc++")
    # A managed variable is used with no call to CUDA, so its unit cannot wait for one.
    assert len(jit(run, program, "only-start").of_type("rescue")) == (kind == "MANAGED")
    result = jit(run, program)
    assert_rescued(result, "retarget")
    assert result.value("address") == 0
    assert_assembled(result, "compute_50")


@pytest.mark.parametrize(
    ("material", "path"),
    [
        ("cudatoolkit-10.1", "lib/libcudart.so.10.1"),
        ("cudart-11.8", "nvidia/cuda_runtime/lib/libcudart.so.11.0"),
    ],
)
def test_nvidias_old_runtimes_register_the_wrapper_and_not_what_it_points_to(material, path):
    """The shim relies on this when it changes a wrapper after cuInit."""
    runtime = ctypes.CDLL(str(need(material) / path))
    code = ctypes.create_string_buffer(fixture("sm_52_up.fatbin").read_bytes())
    wrapper = (ctypes.c_uint64 * 3)(1 << 32 | 0x466243B1, ctypes.addressof(code), 0)
    register = runtime["__cudaRegisterFatBinary"]
    register.restype = ctypes.POINTER(ctypes.c_uint64)
    handle = register(wrapper)
    runtime["__cudaRegisterFatBinaryEnd"](handle)
    assert handle[0] == ctypes.addressof(wrapper)
    assert ctypes.addressof(code) not in handle[:12]
    runtime["__cudaUnregisterFatBinary"](handle)


def compiles(result):
    return len(result.events("jit"))


def test_the_cache_spares_the_check_and_survives_damage(tmp_path):
    path = ptx_file(tmp_path, kernel("half", HALF), kernel("plain"))

    def attempt(_=None, cache=tmp_path / "cache"):
        result = launch_each(path, "plain", STANDIN_PTXAS=ptxas(), XDG_CACHE_HOME=cache)
        assert [lost["symbol"] for lost in assert_rescued(result, "retarget")["lost"]] == ["half"]
        return compiles(result)

    with ThreadPoolExecutor(8) as ranks:
        assert max(ranks.map(attempt, range(8))) == 3
    folder = tmp_path / "cache/kimgshim/jit"
    assert folder.stat().st_mode & 0o777 == 0o700
    assert len(list(folder.iterdir())) == 2
    assert attempt() == 1
    first, second = folder.iterdir()
    first.write_bytes(first.read_bytes()[:-1])
    second.write_bytes(second.read_bytes().replace(b"line", b"lime"))
    assert (attempt(), attempt()) == (3, 1)
    folder.chmod(0o777)
    assert attempt() == 3
    assert attempt(cache="/proc/no/such/folder") == 3


def test_the_cache_drops_its_oldest_entries(tmp_path):
    (folder := tmp_path / "kimgshim/jit").mkdir(parents=True, mode=0o700)
    for age, name in enumerate(["newer", "older"], 1):
        with open(folder / name, "wb") as file:
            file.truncate(200 << 20)
        os.utime(folder / name, (10 - age, 10 - age))
    launch_each(fixture("compute_70.ptx"), STANDIN_PTXAS=ptxas(), XDG_CACHE_HOME=tmp_path)
    assert [(folder / name).exists() for name in ("newer", "older")] == [True, False]


def test_a_slow_compiler_gets_one_notice(tmp_path):
    slow = tmp_path / "slow-ptxas"
    slow.write_text(f'#!/bin/sh\n/bin/sleep 2.5\nexec "{ptxas()}" "$@"\n')
    slow.chmod(0o755)
    result = launch_each(fixture("compute_70.ptx"), "scale", STANDIN_PTXAS=slow)
    assert_rescued(result, "retarget")
    assert result.stderr.count("is no hang") == 1


def test_a_failed_jit_shows_the_log_that_the_program_did_not_ask_for(tmp_path):
    path = ptx_file(tmp_path, kernel("bad", "frobnicate.u32 %r;"), target="sm_50")
    result = launch_each(path, policy="abort", driver="12.4", STANDIN_PTXAS=ptxas())
    assert "frobnicate" in result.assert_warned("jit-failed")["jit_log"]


def test_the_forecast_agrees_with_the_rescue(jit, tmp_path):
    sync = "bar.warp.sync -1;" + STORE
    parts = [kernel("a"), kernel("b", HALF), kernel("c", HALF), kernel("d", sync)]
    path = ptx_file(tmp_path, *parts)
    command = [KIMG, "check", "--jit", "--json", "--device=5.0;6.1", path]
    done = subprocess.run(command, env={"KIMG_JIT_PTXAS": ptxas()}, capture_output=True)
    old, newer = [row["rescue"] for row in json.loads(done.stdout)["results"]]
    assert (old["kernels"], old["saved"], old["saved_if_allowed"], old["checked"]) == (
        4,
        1,
        2,
        True,
    )
    assert old["obstacles"][0]["kernels"] == 2 and "add.f16" in old["obstacles"][0]["reason"]
    for device, forecast in ((GTX_960M, old), (GTX_1080, newer)):
        record = assert_rescued(jit(launch_each, path, "a", devices=device), "retarget")
        assert record["saved"] == forecast["saved"]
    assert newer["saved"] == 3
