"""Writes small PTX files and runs them under KIMG_POLICY=jit."""

from .building import app
from .gpus import GTX_960M
from .running import run

STORE = "st.global.u32 [%rd], %r;"


def kernel(name, body=STORE, parameters="", directives=""):
    return (
        f".visible .entry {name}(.param .u64 out{parameters})\n{directives}\n{{\n"
        ".reg .b64 %rd; .reg .b32 %r; .reg .b16 %h;\n"
        f"ld.param.u64 %rd, [out]; mov.b32 %r, 1; mov.b16 %h, 1;\n{body}\nret;\n}}\n"
    )


def ptx_file(folder, *parts, target="sm_70", isa="7.0"):
    path = folder / "code.ptx"
    # nvcc drops the first line of a text when it packs it.
    path.write_text(f"//\n.version {isa}\n.target {target}\n.address_size 64\n" + "".join(parts))
    return path


def launch_each(path, *kernels, **settings):
    """Loads a file through the driver API, then looks up and launches each kernel in turn."""
    steps = ["context", f"file={path}", "cuModuleLoadData"]
    for name in kernels:
        steps += [f"kernel={name}", "cuModuleGetFunction", "cuLaunchKernel"]
    return run(app(link=None), *steps, **{"devices": GTX_960M, "policy": "jit", **settings})


def assert_rescued(result, method):
    """Asserts that the program finished after exactly one rescue; returns that rescue's record."""
    assert result.finished and result.diagnoses == [], result
    (record,) = result.of_type("rescue")
    (line,) = [line for line in result.stderr.splitlines() if "is no hang" not in line]
    assert record["method"] == method
    assert line.startswith("kimgshim: rescued ") and line.endswith(record["summary"])
    assert ("experimental" in line) == (method == "retarget") == record["experimental"]
    return record


def refusal_of(result):
    """Asserts that the shim refused a rescue and stopped the program; returns the reason."""
    assert result.status == 78, result
    note = result.diagnoses[-1]["rescue_note"]
    assert note.splitlines()[-1] in result.stderr
    assert "KIMG_POLICY=jit:" not in result.stderr
    return note


def launched(result):
    return [launch["kernel"] for launch in result.launches]
