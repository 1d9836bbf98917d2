"""Downloads files with pip's proxies, certificates and logins, within a budget of bytes."""

from __future__ import annotations

import functools
import hashlib
import os
import sys
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from libraries import internal, vendored
from model import BudgetError, RefusalError
from target import file_name

CHUNK = 1 << 20
budget = 0
spent = 0


class DeniedError(RefusalError):
    """The server wants a login or a certificate that only the project's own tool may have."""


def spend(size: int) -> None:
    global spent
    spent += size


def afford(size: int) -> None:
    if spent + size > budget:
        raise BudgetError


def local_path(url: str) -> Path | None:
    return Path(unquote(urlsplit(url).path)) if url.startswith("file:") else None


@functools.lru_cache(maxsize=None)
def digest_of(path: Path) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as stream:
        for chunk in iter(lambda: stream.read(CHUNK), b""):
            digest.update(chunk)
    return digest.hexdigest()


@functools.lru_cache(maxsize=None)
def own_session() -> Any:
    command = internal("commands").create_command("install")
    return command._build_session(command.parse_args(["--no-cache-dir", "--no-input"])[0])


def place_of(url: str) -> Path:
    key = hashlib.sha256(url.partition("#")[0].encode()).hexdigest()
    return Path(__file__).with_name("downloads") / key / os.path.basename(file_name(url))


def show(progress: str) -> None:
    if sys.stderr.isatty():
        print(progress, end="", file=sys.stderr, flush=True)


def receive(response: Any, path: Path) -> None:
    """The file gets its name only when it is whole."""
    announced, size = int(response.headers.get("Content-Length", 0)), 0
    afford(announced)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent) as stream:
        try:
            for chunk in response.raw.stream(CHUNK, decode_content=False):
                size += stream.write(chunk)
                afford(size)
                show(f"\r  {size // 10**6} of {announced // 10**6} MB\r")
        finally:
            spend(size)
            show("\033[K")
        if size < announced:
            raise RefusalError(f"the download of {path.name} was cut short")
        stream.flush()
        os.link(stream.name, path)


def download(url: str, session: Any = None, sha256: str = "") -> Path:
    """A file that is still in the temporary folder is not downloaded again."""
    path = local_path(url) or place_of(url)
    if not local_path(url) and not path.exists():
        headers = {"Accept-Encoding": "identity"}
        try:
            with (session or own_session()).get(url, headers=headers, stream=True) as response:
                if response.status_code != 200:
                    kind = DeniedError if response.status_code in (401, 403) else RefusalError
                    raise kind(f"{url} answered {response.status_code}")
                receive(response, path)
        except vendored("requests").exceptions.SSLError as error:
            raise DeniedError(f"{url}: {error}") from None
    if sha256 and digest_of(path) != sha256:
        raise RefusalError(f"{url} does not have the hash that is recorded for it")
    return path
