"""Checks every route into CUDA, with the driver failing at each call where a real one might."""

import pytest

from harness import A100, GTX_960M, RUNTIMES, app, fixture, run

STAGES = ["load", "lookup", "function", "launch"]
LOOKUP_ROUTES = [
    "dlsym",
    "RTLD_DEFAULT",
    "cuGetProcAddress",
    "cuGetProcAddress_v2",
    "cudaGetDriverEntryPoint",
    "cudaGetDriverEntryPoint_ptsz",
    "cudaGetDriverEntryPointByVersion",
    "cudaGetDriverEntryPointByVersion_ptsz",
]
DRIVER_ROUTES = ["linked", *LOOKUP_ROUTES]
MODULE = ["cuModuleLoadData", "cuModuleGetFunction", "cuLaunchKernel"]
LIBRARY = ["cuLibraryLoadData", "cuLibraryGetKernel", "cuKernelGetFunction", "cuLaunchKernel"]


def assert_too_old(result, diagnosis, file):
    assert "device sm_50 vs image sm_80+" in result.headlines[0]
    assert (diagnosis["cause"], diagnosis["error"]["code"]) == ("device-too-old", 209)
    assert diagnosis["file"] == str(file)
    assert diagnosis["device"]["name"] == "GeForce GTX 960M"
    assert [(image["target"], image["fits"]) for image in diagnosis["images"]] == [("sm_80", False)]


def driver_app(route, *units):
    program = app(*units, link=None, link_driver=route == "linked")
    return [program, f"route={route}", "context"]


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("runtime", ["10.1", "11.0", "12", "13"])
@pytest.mark.parametrize("link", ["shared", "dlopen"])
def test_visible_runtime(link, runtime, stage):
    program = app("sm_80.fatbin", runtime=runtime, link=link)
    result = run(program, "cudaMalloc", "cudaLaunchKernel", devices=GTX_960M, fail_at=stage)
    diagnosis = result.assert_stopped("device-too-old")
    assert_too_old(result, diagnosis, program)
    assert diagnosis["kernel"] == {"name": "add(float*)", "symbol": "_Z3addPf"}
    assert diagnosis["error"]["call"] == "cudaLaunchKernel"
    assert len(result.headlines) == 1


@pytest.mark.parametrize("stage", STAGES)
def test_launch_as_nvcc_13_writes_it(stage):
    program = app("sm_80.fatbin", runtime="13")
    steps = ["__cudaGetKernel", "__cudaLaunchKernel"]
    result = run(program, *steps, devices=GTX_960M, fail_at=stage)
    diagnosis = result.assert_stopped("device-too-old")
    assert_too_old(result, diagnosis, program)
    assert diagnosis["kernel"]["name"] == "add(float*)"


@pytest.mark.parametrize("call", ["cudaFree", "cudaMalloc", "cudaDeviceSynchronize"])
@pytest.mark.parametrize(
    ("runtime", "link"), [("10.1", "dlopen"), ("11.0", "shared"), ("12", "shared")]
)
def test_runtime_initialisation(runtime, link, call):
    program = app("other-sm_50.fatbin", "sm_80.fatbin", runtime=runtime, link=link)
    result = run(program, call, devices=GTX_960M, fail_at="init", STANDIN_ERROR=200)
    assert result.assert_stopped("device-too-old")["error"] == {"code": 200, "call": call}
    assert "add(float*)" in result.stderr
    assert "other(int*)" not in result.stderr


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("runtime", ["12", "13"])
def test_static_runtime(runtime, stage):
    program = app("sm_80.fatbin", runtime=runtime, link="static")
    result = run(program, "cudaLaunchKernel", devices=GTX_960M, fail_at=stage)
    assert_too_old(result, result.assert_stopped("device-too-old"), program)
    assert "add(float*)" in result.stderr


@pytest.mark.parametrize("stage", ["init", *STAGES])
@pytest.mark.parametrize("runtime", ["10.1", "11.0"])
def test_static_runtime_that_loads_out_of_sight(runtime, stage):
    program = app("sm_80.fatbin", runtime=runtime, link="static")
    result = run(program, "cudaLaunchKernel", devices=GTX_960M, fail_at=stage)
    assert "warning[device-too-old]" in result.headlines[0]
    assert "device sm_50 vs image sm_80+" in result.headlines[0]
    assert {diagnosis["cause"] for diagnosis in result.diagnoses} == {"device-too-old"}
    assert result.diagnoses[0]["file"] == str(program)
    # Only a launch that gets as far as the driver can be seen to fail.
    assert result.status == (78 if stage in ("function", "launch") else 0)


@pytest.mark.parametrize("runtime", ["10.1", "11.0", "12", "13"])
@pytest.mark.parametrize("link", ["shared", "dlopen", "static"])
def test_runtime_that_fits(link, runtime):
    result = run(app("sm_80.fatbin", runtime=runtime, link=link), "cudaLaunchKernel")
    result.assert_silent()
    assert len(result.launches) == 1


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("steps", [MODULE, LIBRARY], ids=["module", "library"])
@pytest.mark.parametrize("route", DRIVER_ROUTES)
def test_driver_api(route, steps, stage):
    command = driver_app(route, "sm_80.fatbin")
    result = run(*command, *steps, devices=GTX_960M, fail_at=stage)
    assert result.status == 78, result
    assert_too_old(result, result.diagnoses[0], command[0])
    first_error = result.events("error")[0]["call"]
    assert result.diagnoses[0]["error"]["call"] == first_error
    assert "add(float*)" in result.stderr


@pytest.mark.parametrize("route", DRIVER_ROUTES)
def test_driver_api_program_that_never_loads_its_code(route):
    run(*driver_app(route, "sm_80.fatbin"), devices=GTX_960M).assert_silent()


@pytest.mark.parametrize("route", [*DRIVER_ROUTES, "RTLD_NEXT"])
def test_driver_api_that_fits(route):
    result = run(*driver_app(route, "sm_80.fatbin"), *MODULE, *LIBRARY)
    result.assert_silent()
    assert len(result.launches) == 2


@pytest.mark.parametrize("route", LOOKUP_ROUTES)
def test_looked_up_pointers_are_wrappers(route):
    result = run(*driver_app(route), "driver_owner=cuLaunchKernel", "driver_owner=cuDeviceGetCount")
    assert result.value("cuLaunchKernel") == "libkimgshim.so"
    assert result.value("cuDeviceGetCount") == "libcuda.so.1"


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("name", ["sm_80.fatbin", "sm_80.cubin"])
def test_image_freed_right_after_loading(name, stage):
    command = [*driver_app("dlsym"), f"file={fixture(name)}", *MODULE]
    result = run(*command, devices=GTX_960M, fail_at=stage)
    assert result.status == 78, result
    assert result.diagnoses[0]["cause"] == "device-too-old"
    assert [image["target"] for image in result.diagnoses[0]["images"]] == ["sm_80"]


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("link", ["shared", "static", "dlopen"])
@pytest.mark.parametrize("how", ["plugin", "plugin_now", "plugin_global"])
def test_plugin_with_a_runtime_that_the_program_lacks(how, link, stage):
    plugin = app("sm_80.fatbin", link=link, plugin=True)
    result = run(
        app(link=None), f"{how}={plugin}", "cudaLaunchKernel", devices=GTX_960M, fail_at=stage
    )
    assert_too_old(result, result.assert_stopped("device-too-old"), plugin)


def test_deep_bound_plugin_keeps_working():
    plugin = app("sm_80.fatbin", plugin=True)
    result = run(app(link=None), f"plugin_deep={plugin}", "cudaLaunchKernel")
    result.assert_silent()
    assert len(result.launches) == 1


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize(
    "second",
    [{"runtime": "11.0"}, {"runtime": "13"}, {"library": RUNTIMES / "libcudart-copy.so.12"}],
    ids=["11", "13", "copy-of-12"],
)
def test_two_runtimes_blame_the_right_library(second, stage):
    good = app("sm_50.fatbin", plugin=True, name="libgood.so")
    bad = app("sm_80.fatbin", plugin=True, name="libbad.so", **second)
    steps = [f"plugin={good}", "cudaLaunchKernel", f"plugin={bad}", "cudaLaunchKernel"]
    result = run(app(link=None), *steps, devices=GTX_960M, fail_at=stage)
    assert_too_old(result, result.assert_stopped("device-too-old"), bad)
    assert len(result.launches) == 1


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize(
    ("runtime", "link"), [("11.0", "shared"), ("13", "shared"), ("12", "static")]
)
def test_mixed_host_judges_the_current_device(runtime, link, stage):
    program = app("sm_80.fatbin", runtime=runtime, link=link)
    steps = ["cudaLaunchKernel", "cudaSetDevice=1", "cudaLaunchKernel"]
    result = run(program, *steps, devices=[A100, GTX_960M], fail_at=stage)
    assert result.status == 78, result
    assert_too_old(result, result.diagnoses[0], program)
    assert result.diagnoses[0]["device"]["index"] == 1
    assert [launch["device"] for launch in result.launches] == [0]


@pytest.mark.parametrize(("runtime", "link"), [("10.1", "static"), ("12", "shared")])
def test_mixed_host_is_silent_while_only_the_fitting_device_is_used(runtime, link):
    program = app("sm_80.fatbin", runtime=runtime, link=link)
    result = run(program, "cudaSetDevice=1", "cudaLaunchKernel", devices=[GTX_960M, A100])
    result.assert_silent()
    assert len(result.launches) == 1


def test_device_index_follows_cuda_visible_devices():
    devices = [A100, GTX_960M]
    result = run(app("sm_80.fatbin"), "cudaLaunchKernel", devices=devices, CUDA_VISIBLE_DEVICES="1")
    device = result.assert_stopped("device-too-old")["device"]
    assert (device["index"], device["name"], device["arch"]) == (0, "GeForce GTX 960M", "sm_50")
