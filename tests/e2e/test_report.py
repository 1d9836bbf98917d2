"""`kimg report`, and the CI formats that it shares with `kimg check`."""

import gzip
import json
import os
import re
import shutil
import struct
import subprocess

import pytest
from junitparser import Error, Failure, JUnitXml
from markdown_it import MarkdownIt

from harness import A100, GTX_960M, KIMG, ROOT, RTX_3090, V100, app, fixture, run
from harness.cli import distribution, host, kimg, write

STORED = ROOT / "tests/reports/0.1"
LAUNCH = "cudaLaunchKernel"
DRIVER_LAUNCH = ["context", "cuModuleLoadData", "cuModuleGetFunction", "cuLaunchKernel"]
FORMATS = ["text", "json", "junit", "github", "markdown"]

NASTY = os.fsdecode(
    b"a\"b'c<d>&amp;]]>\n::error::x,%0A\r\x1b[31m\x07\xff\xc2\x9b```|*e* @f $(g)\xc3\xa9"
)
SHOWN = r"""a"b'c<d>&amp;]]>\x0a::error::x,%0A\x0d\x1b[31m\x07\xff\xc2\x9b```|*e* @f $(g)é"""
IN_JSON = NASTY.replace("\udcff", r"\xff")


def report(*arguments):
    done = kimg("report", "--json", *arguments)
    return done.status, json.loads(done.stdout)


def fail(folder, *steps, unit="sm_80.fatbin", devices=GTX_960M, **options):
    return run(app(unit), *(steps or [LAUNCH]), devices=devices, KIMG_REPORT=folder, **options)


def record(folder, *command, devices=A100, **options):
    result = run(*command, devices=devices, KIMG_REPORT=folder, KIMG_RECORD=1, **options)
    assert result.finished and not result.headlines, result


def test_one_entry_for_each_cause_and_file(tmp_path):
    for rank in (0, 1, 2, 10):
        fail(tmp_path / "node", RANK=rank, SLURM_PROCID=77)
    fail(tmp_path, devices=V100, OMPI_COMM_WORLD_RANK=4)
    fail(tmp_path, "cudaFuncGetAttributes", SLURM_PROCID=5)
    fail(tmp_path, unit="old.fatbin", devices=A100, RANK=6)
    fail(tmp_path, devices=A100, RANK=7)
    status, merged = report(tmp_path)
    too_new, too_old = merged["entries"]
    assert (status, too_new["cause"], too_new["ranks"]) == (1, "device-too-new", [6])
    assert too_old["file"] == str(app("sm_80.fatbin"))
    assert (too_old["ranks"], too_old["failed_ranks"]) == ([0, 1, 2, 4, 5, 10], [0, 1, 2, 4, 10])
    assert sorted(case["device"]["arch"] for case in too_old["cases"]) == ["sm_50", "sm_70"]
    text = kimg("report", tmp_path).stdout
    assert "  ranks    0-2,4-5,10\n  failed   0-2,4,10\n" in text
    assert "device sm_50 vs image sm_80+" in text and "device sm_70 vs image sm_80+" in text


def test_status(tmp_path):
    assert kimg("run", "--report", tmp_path / "healthy", "true").status == 0
    assert report(tmp_path / "healthy")[0] == 0
    missing = kimg("report", "--format=junit", tmp_path / "mistyped")
    assert missing.status == 2 and "mistyped: No such file" in missing.stderr
    assert JUnitXml.fromstring(missing.stdout.encode()).errors == 1
    fail(tmp_path, "cudaFuncGetAttributes")
    assert report(tmp_path)[0] == 0
    fail(tmp_path, "cudaFuncGetAttributes", policy="strict")
    assert report(tmp_path)[0] == 1
    assert "junit, github or markdown" in kimg("report", "--format=pdf", tmp_path).stderr


def test_files_of_the_first_release_still_open():
    done = kimg("report", "--json", STORED)
    (entry,) = json.loads(done.stdout)["entries"]
    assert (done.status, done.stderr) == (1, "")
    assert (entry["cause"], entry["file"]) == ("device-too-old", "/opt/app/train")
    assert (entry["hosts"], entry["ranks"], entry["kernels"]) == (["node2"], [1], ["_Z3addPf"])
    assert "  fix " in kimg("report", STORED).stdout
    assert [report("-d", gpu, STORED)[0] for gpu in ("sm_90", "sm_75")] == [0, 1]


@pytest.mark.parametrize("release", ["86cb07d", "a68e80b"])
def test_every_line_of_an_earlier_release_opens_whole(release):
    """That release's shim wrote these on the stand-in. Only host names and paths were replaced."""
    folder = STORED.parent / release
    lines = [
        json.loads(line) for path in folder.iterdir() for line in path.read_text().splitlines()
    ]
    done = kimg("report", "--json", folder)
    assert (done.status, done.stderr) == (1, "")
    cases = [case for entry in json.loads(done.stdout)["entries"] for case in entry["cases"]]
    # Rank 6 has a warning and then an error for one cause, and a merge keeps the error.
    kept = [it for it in lines if it["type"] != "kernel" and (it["rank"] != 6 or it["fatal"])]
    assert len(cases) == len(kept) == 5 and all(line in cases for line in kept)
    text = kimg("report", folder).stdout
    assert all(fact in text for it in kept for fact in [it["summary"], *it.get("remedies", [])])
    status, replayed = report("-d", "sm_80", "-d", "sm_50", folder)
    counts = [(gpu["fitting"], gpu["failing"]) for gpu in replayed["devices"]]
    assert (status, counts) == (1, [(2, 0), (0, 2)])


ERROR_LINE = (STORED / "kimg-node2-2.jsonl").read_bytes().splitlines(keepends=True)[0]


@pytest.mark.parametrize(
    ("name", "contents", "status"),
    [
        ("kimg-b-2.jsonl", ERROR_LINE[:200], 2),
        ("kimg-b-2.jsonl", b"", 2),
        ("kimg-b-2.jsonl", bytes(len(ERROR_LINE)), 2),
        ("kimg-b-2.jsonl", ERROR_LINE.replace(b'"schema":1', b'"schema":2'), 2),
        ("kimg-b-2.jsonl", ERROR_LINE.replace(b'"fatal"', b'"other"'), 2),
        ("kimg-b-2.jsonl.gz", gzip.compress(ERROR_LINE, mtime=0), 2),
        ("kimg-b-2.jsonl", b"\xef\xbb\xbf" + ERROR_LINE.replace(b"\n", b"\r\n"), 1),
        ("rank-1.jsonl", ERROR_LINE, 1),
        ("metrics.jsonl", b'{"loss": 0.5}\n', 0),
    ],
    ids=["cut", "empty", "zeros", "later", "gap", "gzip", "windows", "renamed", "unrelated"],
)
def test_a_healthy_process_does_not_hide_anothers_error(tmp_path, name, contents, status):
    shutil.copy(STORED / "kimg-node1-2.jsonl", tmp_path)
    (tmp_path / name).write_bytes(contents)
    done = kimg("report", tmp_path)
    assert (done.status, name in done.stderr) == (status, status == 2), done


def test_ten_thousand_files(tmp_path):
    line = json.loads((STORED / "kimg-node2-2.jsonl").read_text().splitlines()[0])
    for rank in range(10_000):
        line.update(host=f"node{rank // 8}", rank=rank)
        (tmp_path / f"kimg-{line['host']}-{rank}.jsonl").write_text(json.dumps(line) + "\n")
    (entry,) = report(tmp_path)[1]["entries"]
    assert entry["ranks"] == list(range(10_000)) and len(entry["hosts"]) == 1250
    assert "  ranks    0-9999\n" in kimg("report", tmp_path).stdout


def test_cut_line_is_skipped_with_a_warning(tmp_path):
    for rank in range(3):
        fail(tmp_path / str(rank), RANK=rank)
    first, second, third = (next((tmp_path / str(rank)).iterdir()) for rank in range(3))
    first.write_bytes(first.read_bytes()[:-20])
    assert report(first)[0] == 2
    third.write_bytes(first.read_bytes() + third.read_bytes())
    done = kimg("report", "--json", tmp_path)
    assert (done.status, json.loads(done.stdout)["entries"][0]["ranks"]) == (1, [1, 2])
    assert f"warning: {first}: skipping line 1: it is cut off" in done.stderr
    assert str(second) not in done.stderr


@pytest.mark.parametrize("arguments", [[], ["-d", "sm_50"]])
def test_unknown_and_mistyped_members_do_no_harm(tmp_path, arguments):
    lines = [
        json.loads(line) for path in STORED.iterdir() for line in path.read_text().splitlines()
    ]
    later = [{**line, "new": [1.5]} for line in lines] + [{"schema": 1, "type": "weather"}]
    path = write(tmp_path, {"kimg-a-1.jsonl": "\n".join(map(json.dumps, later)).encode()})
    done = kimg("report", *arguments, path)
    assert (done.status, done.stderr) == (1, "")
    odd = [None, -1, "", "\n", [], [[], {}, {"target": "sm_"}, {"target": "sm_0"}], {}]
    broken = [{**line, key: value} for line in lines for key in line for value in odd]
    path.write_text("\n".join(map(json.dumps, [*broken, [], {"schema": 2, "type": "kernel"}])))
    for name in FORMATS:
        done = kimg("report", "--format", name, *arguments, path)
        assert done.status == 1 and done.stdout, done


@pytest.mark.parametrize(
    ("unit", "steps", "gpu", "driver", "cause"),
    [
        ("sm_80.fatbin", [], "8.6", "13.2", None),
        ("sm_80.fatbin", [], "7.5", "13.2", "device-too-old"),
        ("sm_80.fatbin", [], "9.0", "13.2", "device-too-new"),
        ("gap.fatbin", [], "6.1", "13.2", "arch-gap"),
        ("sm_80-ptx.fatbin", [], "12.0", "13.2", None),
        ("sm_80-ptx.fatbin", [], "9.0", "12.2", "ptx-too-new"),
        ("sm_80-cuda13.fatbin", [], "8.0", "12.9", "image-too-new"),
        ("zstd.fatbin", [], "8.0", "12.2", "image-too-new"),
        ("partial.fatbin", [], "7.0", "13.2", None),
        ("partial.fatbin", ["kernel=_Z9from_sm80Pf"], "7.0", "13.2", "kernel-missing"),
    ],
)
def test_device_foretells_what_the_shim_says_there(tmp_path, unit, steps, gpu, driver, cause):
    command = [app(unit), *steps, LAUNCH]
    record(tmp_path, *command)
    status, merged = report("--device", gpu, "--driver", driver, tmp_path)
    there = run(*command, devices=f"GPU={gpu}", driver=driver)
    expected = [cause] if cause else []
    assert [diagnosis["cause"] for diagnosis in there.diagnoses] == expected
    assert (status, [entry["cause"] for entry in merged["entries"]]) == (len(expected), expected)


@pytest.mark.parametrize("packed", ["zstd.fatbin", "lz4.fatbin"])
def test_device_knows_an_image_that_does_not_unpack(tmp_path, packed):
    # The first entry is the PTX, which only the other GPU would load.
    broken = bytearray(fixture(packed).read_bytes()[16:])
    (payload,) = struct.unpack_from("<I", broken, 4)
    broken[payload : payload + 16] = bytes(16)
    entries = fixture("sm_70.fatbin").read_bytes()[16:] + broken
    unit = tmp_path / "unit.fatbin"
    unit.write_bytes(struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries)
    record(tmp_path / "reports", app(unit), LAUNCH, devices=V100)
    status, merged = report("--device", "9.0", tmp_path / "reports")
    assert (status, [entry["cause"] for entry in merged["entries"]]) == (1, ["image-corrupt"])


@pytest.mark.parametrize(("callee", "status"), [("rdc-callee", 0), ("rdc-callee-no-ptx", 1)])
def test_device_relinks(tmp_path, callee, status):
    program = app("rdc-linked.fatbin", relocatables=["rdc-caller.fatbin", f"{callee}.fatbin"])
    record(tmp_path, program, LAUNCH, devices=V100)
    assert report("-d", "sm_90", tmp_path)[0] == status


def test_device_counts_only_kernels_that_were_launched(tmp_path):
    program = app("wide.fatbin", "other-sm_80.fatbin")
    assert report("-d", "sm_70", tmp_path)[0] == 2
    for rank in (0, 1):
        record(tmp_path, program, LAUNCH, "kernel=_Z5otherPi", "cudaFuncGetAttributes", RANK=rank)
    done = kimg("report", "-d", "sm_70", tmp_path)
    assert done.status == 0 and "runs on sm_70: 1 of 1 launched kernels fit" in done.stdout
    record(tmp_path, program, "kernel=_Z5otherPi", LAUNCH, RANK=2)
    status, merged = report("-d", "sm_70", "-d", "sm_86", tmp_path)
    assert (status, merged["entries"][0]["ranks"]) == (1, [2])
    assert [(gpu["fitting"], gpu["failing"]) for gpu in merged["devices"]] == [(1, 1), (2, 0)]


def test_device_does_not_blame_code_that_is_chosen_by_gpu(tmp_path):
    record(
        tmp_path / "a",
        app("sm_86.fatbin", link=None),
        "source=heap",
        *DRIVER_LAUNCH,
        devices=RTX_3090,
    )
    record(tmp_path / "b", app("sm_80.fatbin", name="libcublasLt.so.12"), LAUNCH)
    status, merged = report("-d", "sm_90", tmp_path)
    assert (status, [entry["level"] for entry in merged["entries"]]) == (2, ["unknown"] * 2)


def assert_inert(text):
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)


def read_github(output):
    """Splits each line as GitHub's runner does, into (command, properties, message)."""
    for line in output.splitlines():
        command, properties, message = re.fullmatch(r"::(\w+) (.*?)::(.*)", line).groups()
        pairs = dict(pair.split("=", 1) for pair in properties.split(","))
        yield command, pairs, message.replace("%0A", "\n").replace("%25", "%")


def text_of(name, output):
    """Returns the text that this format shows to a reader about the one failure."""
    if name == "junit":
        (suite,) = JUnitXml.fromstring(output.encode())
        (case,) = suite
        (result,) = case.result
        assert SHOWN in case.name and isinstance(result, Failure)
        assert (suite.tests, suite.failures, result.type) == (1, 1, "device-too-old")
        return result.text
    if name == "github":
        (command, properties, message), (last, _, _) = read_github(output)
        assert (command, list(properties), last) == ("error", ["title"], "notice")
        return message
    if name == "markdown":
        tokens = MarkdownIt("commonmark").enable("table").parse(output)
        inline = [child for token in tokens for child in token.children or ()]
        assert {child.type for child in inline} == {"text", "code_inline"}
        assert SHOWN.replace("|", r"\x7c") in inline[-1].content
        assert [token.type for token in tokens].count("fence") == 2
        return tokens[-1].content
    return output


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("command", ["report", "check"])
def test_names_stay_text(tmp_path, command, name):
    program = shutil.copy(app("sm_80.fatbin", link=None), tmp_path / NASTY)
    arguments = ["-d", "sm_50", program]
    if command == "report":
        steps = [f"kernel={NASTY}", *DRIVER_LAUNCH]
        result = run(program, *steps, devices=GTX_960M, fail_at="lookup", KIMG_REPORT=tmp_path)
        assert result.stderr.count(SHOWN) >= 2, result
        assert_inert(result.stderr)
        arguments = [tmp_path]
    done = subprocess.run([KIMG, command, "--format", name, *arguments], capture_output=True)
    output = done.stdout.decode()
    assert done.returncode == 1
    assert_inert(output)
    if name == "json":
        (entry,) = json.loads(output)["entries" if command == "report" else "results"]
        assert entry["file"] == f"{tmp_path}/{IN_JSON}"
        assert command == "check" or entry["kernels"] == [IN_JSON]
        return
    shown = text_of(name, output)
    assert f"  file     {tmp_path}/{SHOWN}\n" in shown
    assert command == "check" or f"  kernel   {SHOWN}\n" in shown


def test_suggested_command_keeps_a_name_as_one_word(tmp_path):
    name = "x'$(touch${IFS}pwned);`id`<\x1b\""
    cut = fixture("sm_80.fatbin").read_bytes()[:-100]
    write(tmp_path / "site-packages", distribution(name, "1.0", {"x/k.fatbin": cut}))
    shown = kimg("check", "-d", "sm_80", tmp_path).stdout
    assert_inert(shown)
    command = re.search(r"pip install .*", shown).group()
    script = f'pip() {{ printf %s "${{@: -1}}"; }}; {command}'
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, cwd=tmp_path)
    assert done.stdout == f"{name}==1.0" and not (tmp_path / "pwned").exists()


def test_check_as_junit_has_a_case_for_each_file_and_gpu(tmp_path):
    def cases(*arguments):
        done = kimg("check", "--format=junit", "-d", "sm_50,sm_80", *arguments)
        (suite,) = JUnitXml.fromstring(done.stdout.encode())
        return done.status, [[type(result) for result in case.result] for case in suite]

    library = host("sm_80.fatbin")
    assert cases(library) == (1, [[Failure], []])
    assert cases("--ignore", "libhost*", library) == (0, [[], []])
    assert cases(tmp_path / "absent") == (2, [[Error], [Error]])
    assert cases(tmp_path) == (2, [[Error]])


def test_rescue_is_a_warning(tmp_path):
    assert fail(tmp_path, unit="sm_80-ptx.fatbin", devices=V100, policy="jit", RANK=3).finished
    status, merged = report(tmp_path)
    (entry,) = merged["entries"]
    assert (status, entry["level"], entry["rescued"], entry["ranks"]) == (0, "warning", True, [3])
    assert kimg("report", tmp_path).stdout.startswith("rescued[device-too-old]: ")
