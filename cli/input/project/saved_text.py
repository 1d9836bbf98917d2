"""A project's file as an editor or a shell saved it, and the places of the values in it."""

from __future__ import annotations

import codecs
import json
import re
from pathlib import Path
from typing import Any, Tuple

from model import RefusalError
from tools import ask_kimg, shown

# PowerShell's `>` writes UTF-16.
ENCODINGS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
MARK = "\ufeff"
LINE = re.compile(r"(?m)^(.*?)(\r?\n)")
Piece = Tuple[int, int, str]  # the start and the end of some text, and what takes its place


def content_of(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def decoded(content: bytes) -> str:
    """Line ends stay as they are, and so do the bytes that are not UTF-8."""
    return content.decode(ENCODINGS.get(content[:2], "utf-8"), "surrogateescape").lstrip(MARK)


def text_of(path: Path) -> str:
    return decoded(path.read_bytes())


def saved_like(path: Path, text: str) -> bytes:
    """Keeps the file's encoding, byte order mark and line ends. New lines get its usual end."""
    old = content_of(path)
    usual = "\r\n" if decoded(old).count("\r\n") * 2 > decoded(old).count("\n") else "\n"
    ends: dict[str, list[str]] = {}
    for line, end in reversed(LINE.findall(decoded(old))):
        ends.setdefault(line, []).append(end)
    text = LINE.sub(lambda it: it[1] + (ends.get(it[1]) or [usual]).pop(), text)
    mark = MARK * old.startswith((codecs.BOM_UTF8, *ENCODINGS))
    return (mark + text).encode(ENCODINGS.get(old[:2], "utf-8"), "surrogateescape")


def line_of(path: Path, name: str, version: str = "") -> int:
    """Returns a package's line in a TOML lock file or manifest, or 0."""
    text, word = text_of(path), re.sub(r"[\W_]", "[-_.]", name)
    if "lock" in path.name:
        pattern = f'name = "{word}"' + rf'\s*version = "{re.escape(version)}"' * bool(version)
    else:
        prose = r"[ \t]*(name|description|keywords)\b"
        pattern = rf"""[ \t]*{word}\s*=|(?!{prose})[^#\n]*["']{word}(?![\w.-])"""
    found = re.search(f"(?im)^(?:{pattern})", text)
    return text.count("\n", 0, found.start()) + 1 if found else 0


class Scalar(str):
    """A value of a YAML file, with its place in the text."""

    start = end = line = 0


def parse_yaml(text: str, path: Path) -> dict[str, Any]:
    if re.search("[\udc80-\udcff]", text):
        raise RefusalError(f"{shown(path)}: it is neither UTF-8 nor UTF-16")
    answer = ask_kimg({"yaml": text})
    if "problem" in answer:
        raise RefusalError(f"{shown(path)}:{answer['line']}: {answer['problem']}")
    nodes = answer["nodes"]
    values: list[Any] = [
        Scalar(value) if kind == "scalar" else [] if kind == "sequence" else {}
        for kind, value, *_ in nodes
    ]
    line, seen = 1, 0
    for it, (kind, value, start, end) in zip(values, nodes):
        if kind == "scalar":
            line, seen = line + text.count("\n", seen, start), start
            it.start, it.end, it.line = start, end, line
        else:
            items = [values[number - 1] for number in value]
            it.extend(items) if kind == "sequence" else it.update(zip(items[::2], items[1::2]))
    if not values or not isinstance(values[0], dict):
        raise RefusalError(f"{shown(path)}: this is neither an environment nor a lock file")
    return values[0]


def list_edits(text: str, entries: list[Scalar], new: list[str]) -> list[Piece]:
    """`new` has what each entry of one YAML list becomes, or "" if it goes, and then any more."""

    def lead(entry: Scalar) -> str:
        """It is empty unless the entry has a line of its own."""
        before = text[text.rfind("\n", 0, entry.start) + 1 : entry.start]
        return before if re.fullmatch(" *- +", before) else ""

    def written(value: str, like: Scalar) -> str:
        is_plain = lead(like) and text[like.start] not in "'\"" and not re.search(": | #", value)
        return value if is_plain else json.dumps(value)

    pieces, added = [], new[len(entries) :]
    for it, value in zip(entries, new):
        if it and not value:
            rest = re.findall(r"^(?: *,| *\r?\n)?", text[it.end :])[0]
            pieces.append((it.start - len(lead(it)), it.end + len(rest), ""))
        elif value != it:
            pieces.append((it.start, it.end, written(value, it)))
    if added:
        last = entries[-1]
        end = last.end + (len(re.split(r"\r?\n", text[last.end :])[0]) if lead(last) else 0)
        separator = f"\n{lead(last)}" if lead(last) else ", "
        pieces.append((end, end, "".join(separator + written(it, last) for it in added)))
    return pieces
