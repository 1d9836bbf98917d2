"""Given bad pointers or false sizes, the program gets the driver's answer and no crash."""

import pytest

from harness import DRIVER, GTX_960M, compile_c, fixture, run
from harness.building import PROGRAMS

IMAGES = ["sm_80-ptx.fatbin", "zstd.fatbin", "sm_52.cubin", "compute_70.ptx"]
CASES = [
    *((case, image) for case in ("cuts", "sizes") for image in IMAGES),
    *((case, IMAGES[0]) for case in ("pointers", "wrappers", "options", "graphs")),
    ("options", "compute_50.ptx"),
]


def attempt(case, image, answer, **options):
    program = compile_c("bad", PROGRAMS / "bad_arguments.c", DRIVER / "libcuda.so.1")
    blind = compile_c("libblind.so", "-shared", PROGRAMS / "blind_driver.c")
    settings = {"preload": [blind], "devices": GTX_960M, "BLIND_ANSWER": answer}
    return run(program, case, fixture(image), **settings, **options)


@pytest.mark.parametrize("policy", [None, "jit", "report"])
@pytest.mark.parametrize(("case", "image"), CASES)
def test_the_program_gets_the_same_answers(case, image, policy):
    # The codes mean success, invalid value, invalid image and invalid PTX.
    for answer in (0, 1, 200, 218):
        alone = attempt(case, image, answer, shim=False)
        result = attempt(case, image, answer, policy=policy)
        assert alone.finished and alone.value("calls") > 40
        if policy != "report" and result.status == 78:
            # The policy may stop the program with a diagnosis. The "report" run covers the rest.
            assert any(diagnosis["fatal"] for diagnosis in result.diagnoses), result
        else:
            assert (result.status, result.stdout) == (0, alone.stdout), (answer, result)


@pytest.mark.parametrize("image", IMAGES)
def test_an_image_that_ends_at_an_unreadable_page_is_called_corrupt(image):
    result = attempt("cuts", image, 200, policy="report")
    assert "image-corrupt" in [diagnosis["cause"] for diagnosis in result.diagnoses]
