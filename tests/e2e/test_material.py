"""A failed download leaves no folder behind. It skips its tests, but fails them in CI."""

import pytest

import material
from harness import need


@pytest.mark.parametrize(("ci", "outcome"), [("true", pytest.fail), ("", pytest.skip)])
def test_missing_download(tmp_path, monkeypatch, ci, outcome):
    monkeypatch.setitem(material.TABLE, "absent", material.Row(wheels=("--no-index", "absent")))
    monkeypatch.setenv("KIMG_CACHE", str(tmp_path))
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception), match="absent") as raised:
        need("absent")
    assert raised.type is outcome.Exception
    assert not (tmp_path / "absent").exists()
