"""What package records add: files that are gone, and damaged files that were published so."""

import base64
import hashlib

import pytest

from harness.cli import (
    check,
    distribution,
    docker_images,
    docker_members,
    library,
    tar_bytes,
    write,
)

SITE = "env/lib/python3.12/site-packages"


def installed(name, files, gone=(), version="1.0"):
    record = distribution(name, version, {**files, **dict.fromkeys(gone, b"")})
    return {f"{SITE}/{path}": content for path, content in record.items() if path not in gone}


@pytest.fixture(params=["folder", "image"])
def missing(request, tmp_path):
    """Returns the files that are reported beside one that runs, with their packages."""

    def missing(files):
        files = {**files, **installed("fine", {"fine/k.so": library("sm_80.fatbin")})}
        if request.param == "image":
            files = {"env": tar_bytes(docker_members(files))}
        write(tmp_path, files)
        status, rows = check("8.0", tmp_path / "env")
        found = {
            row["file"].split("/")[-1]: row["package"]["name"]
            for row in rows
            if row["verdict"] != "ok"
        }
        assert (status != 0) == bool(found)
        return found

    return missing


def test_a_library_that_is_gone_is_a_fault(missing):
    code, plain = library("sm_80.fatbin"), library()
    assert missing(
        {
            **installed("a", {"a/k.so": code}, ["a/second.so"]),
            **installed("b", {}, ["b/only.so"]),
            f"{SITE}/cpu.so": plain,
            f"{SITE}/c-1.dist-info/RECORD": b"cpu.so,,900\nlibcudnn.so.9,,80\n",
            f"{SITE}/e-1.dist-info/RECORD": b"cpu.so,,900\nlarge.so,,1000\n",
            "env/conda-meta/libd-1-0.json": b'{"files": ["lib/libd.so.1", "lib/libd.so.1"]}',
        }
    ) == {
        "second.so": "a",
        "only.so": "b",
        "libcudnn.so.9": "c",
        "large.so": "e",
        "libd.so.1": "libd",
    }


def test_usual_absences_are_no_fault(missing):
    code, moved = library("sm_80.fatbin"), f"{SITE[4:]}/moved-1.0.dist-info/RECORD"
    spare = ["a/k.pyc", "a/README", "a/libk.a", "a/tests/t.so", "a/stubs/libcuda.so"]
    assert not missing(
        {
            **installed("a", {"a/k.so": code}, spare),
            f"{SITE}/cpu/one.so": library(),
            f"{SITE}/cpu-1.dist-info/RECORD": b"cpu/one.so,,900\r\ncpu/other.so,,80\r\n",
            f"{SITE}/target-1.dist-info/RECORD": b"../../lib/libcudart.so.12,,\n",
            **installed("twice", {}, ["twice/old.so"]),
            **installed("twice", {"twice/new.so": code}, version="2.0"),
            **installed("moved", {}, ["moved/libk.so"]),
            "env/conda-meta/moved-1.0-0.json": b'{"files": ["%s"]}' % moved.encode(),
            "env/conda-meta/replaced-1-0.json": b'{"files": ["lib/p/site-packages/r/k.so"]}',
            "env/pkgs/c-1-0/site-packages/c-1.dist-info/RECORD": b"c/k.so,,\n",
            f"{SITE}/a/_vendor/v-1.dist-info/RECORD": b"v/k.so,,\n",
        }
    )


@pytest.mark.parametrize("is_image", [False, True])
def test_only_a_file_that_differs_from_its_record_is_to_be_reinstalled(tmp_path, is_image):
    code = library("sm_80.fatbin").replace(b"\x50\xed\x55\xba", b"junk")

    def reinstalls(published):
        digest = base64.urlsafe_b64encode(hashlib.sha256(published).digest()).rstrip(b"=")
        files = installed("a", {"a/k.so": code})
        files[f"{SITE}/a-1.0.dist-info/RECORD"] = b"a/k.so,sha256=%s,1\n" % digest
        write(tmp_path, {"env": tar_bytes(docker_members(files))} if is_image else files)
        (row,) = check("8.0", tmp_path / "env")[1]
        return "--force-reinstall" in " ".join(row["remedies"])

    assert (reinstalls(b"other bytes"), reinstalls(code)) == (True, False)


def test_each_image_holds_a_shared_layer_against_its_own_record(tmp_path):
    code = library("sm_80.fatbin").replace(b"\x50\xed\x55\xba", b"junk")

    def layers(published):
        digest = base64.urlsafe_b64encode(hashlib.sha256(published).digest()).rstrip(b"=")
        record = {f"{SITE}/a-1.0.dist-info/RECORD": b"a/k.so,sha256=%s,1\n" % digest}
        return [installed("a", {"a/k.so": code}), record]

    images = docker_images({"a:1": layers(code), "a:2": layers(b"other bytes")})
    _, rows = check("8.0", write(tmp_path, {"i.tar": tar_bytes(images)}))
    reinstalls = {it["input"]: "--force-reinstall" in " ".join(it["remedies"]) for it in rows}
    assert reinstalls == {"a:1": False, "a:2": True}


@pytest.mark.parametrize(("name", "status"), [("sgl_deep_ep", 0), ("torchao", 0), ("other", 1)])
def test_an_image_may_hold_an_add_on_for_other_gpus(tmp_path, name, status):
    image = docker_members(installed(name, {"a/k.so": library("sm_90.fatbin")}))
    assert check("8.0", write(tmp_path, {"i.tar": tar_bytes(image)}))[0] == status
