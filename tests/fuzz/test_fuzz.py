"""Runs each fuzz target on a fixed number of inputs, or for FUZZ_SECONDS if that is set."""

import os
import re
import subprocess

import pytest

from fuzz.seeds import SEEDS
from harness import BUILD, ROOT
from harness.building import make
from harness.cli import write

SECONDS = os.environ.get("FUZZ_SECONDS")
RUNS = 3000
FOLDER = BUILD / "fuzz"


@pytest.fixture(scope="module", autouse=True)
def _fuzzers():
    make(f"BUILD={BUILD}", "fuzzers")


def test_every_target_has_seeds():
    assert {path.stem for path in ROOT.glob("tests/fuzz/*.c")} == {"fuzz", *SEEDS}


@pytest.mark.parametrize("target", SEEDS)
def test_fuzz(target, tmp_path):
    corpus = FOLDER / "corpus" / target if SECONDS else tmp_path / "corpus"
    write(corpus, {f"seed-{i}": seed for i, seed in enumerate(SEEDS[target]())})
    length = [f"-max_total_time={SECONDS}"] if SECONDS else ["-seed=1", f"-runs={RUNS}"]
    limits = ["-max_len=32768", "-timeout=10", "-malloc_limit_mb=512", "-rss_limit_mb=2048"]
    done = subprocess.run(
        [FOLDER / f"fuzz-{target}", *length, *limits, f"-artifact_prefix={FOLDER}/", corpus],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    assert done.returncode == 0, done.stderr[-6000:]
    runs, edges = map(int, re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", done.stderr).groups())
    print(f"{target}: {runs} inputs, {edges} edges")
    assert runs >= RUNS and edges > 200
