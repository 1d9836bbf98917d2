"""Usage: python -I -S FOLDER. It answers the requests of project.c, a line of JSON for each."""

from __future__ import annotations

import contextlib
import dataclasses
import difflib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, Iterator

import downloads
from conda_environment import CondaEnvironment, EnvironmentFile
from environment import prefix_of, reachable
from installer import Pip
from libraries import Version
from model import BudgetError, Change, NoMatchError, Package, Project, RefusalError, Request
from pixi_project import PixiProject
from poetry_project import PoetryProject
from python_project import InstalledEnvironment
from requirements import NamedRequirements
from requirements_file import CompiledFile, PlainPyproject, RequirementsFile
from saved_text import content_of, decoded
from target import Target
from tools import ask_kimg, move_login_to_netrc, shown, troubles, without_secrets
from uv_project import UvProject

# In each folder, the first kind that claims the request has it.
KINDS: list[type[Project]] = [
    PixiProject,
    PoetryProject,
    UvProject,
    EnvironmentFile,
    CompiledFile,
    PlainPyproject,
    RequirementsFile,
    CondaEnvironment,
    InstalledEnvironment,
]


def folders_to_search(request: Request) -> Iterator[Path | None]:
    if request.python and not request.file:
        yield prefix_of(request.python).parent
    elif not request.file:
        for folder in (Path.cwd(), *Path.cwd().parents):
            yield folder
            if (folder / ".git").exists():
                break
    yield None


def find_project(request: Request) -> Project:
    if request.file and not request.file.is_file():
        raise RefusalError(f"{shown(request.file)}: there is no such file")
    named = NamedRequirements.claim(request, None)
    others = (kind.claim(request, it) for it in folders_to_search(request) for kind in KINDS)
    return named or next(filter(None, others))


def plain(value: Any) -> Any:
    """Returns the value for JSON, with no secret of an address in it."""
    if dataclasses.is_dataclass(value):
        return plain(vars(value))
    if isinstance(value, dict):
        return {key: plain(it) for key, it in value.items()}
    if isinstance(value, list):
        return [plain(it) for it in value]
    if isinstance(value, (str, Path)):
        return without_secrets(str(value).encode(errors="replace").decode().replace("\0", ""))
    return value


def diff_of(path: Path, new: bytes) -> list[str]:
    before, after = (decoded(it).splitlines() for it in (content_of(path), new))
    return list(difflib.unified_diff(before, after, shown(path), shown(path), n=1, lineterm=""))


def order_key(version: str) -> Any:
    """conda's versions need not be Python's. A local label makes another build, not a release."""
    with contextlib.suppress(ValueError):
        return Version(version.partition("+")[0])
    return Version(".".join(re.findall(r"\d+", version)) or "0")


def brought_by(package: Package, packages: list[Package]) -> list[str]:
    """A conda package and a wheel may have one name, and each requires only its own sort."""
    others = {it.name: it for it in packages if (it.kind == "conda") == (package.kind == "conda")}
    return sorted(reachable([package.name], others))


class Session:
    """Each public method answers the request of its name. C refers to objects by their numbers."""

    def __init__(self) -> None:
        self.objects: list[Any] = []
        self.folder = Path(__file__).with_name("work")
        self.project: Project
        self.name = "the project"

    def keep(self, it: Any) -> int:
        self.objects.append(it)
        return len(self.objects) - 1

    def describe(self, package: Package, **more: Any) -> dict[str, Any]:
        path = downloads.local_path(package.url)
        if path and not package.sha256 and not package.installed and path.is_file():
            package.sha256 = downloads.digest_of(path)
        if not re.fullmatch(r"([0-9a-f]{64})?", package.sha256):
            raise RefusalError(f"the hash of {package.name} is no SHA-256")
        return {**vars(package), **more, "id": self.keep(package)}

    def open(self, platform: str, python_version: str, budget: int, file: str, **rest: Any) -> Any:
        self.folder.mkdir()
        os.environ["TMPDIR"] = str(self.folder)
        downloads.budget = budget
        rest["torch_index"] = move_login_to_netrc(rest["torch_index"].rstrip("/"), self.folder)
        path = Path(os.path.abspath(file)) if file else None
        request = Request(self.folder, Target.of_options(platform, python_version), path, **rest)
        self.name = file or self.name
        project = self.project = find_project(request)
        self.name = shown(project.path) if project.path else f"the {project.kind}"
        return {
            "kind": project.kind,
            "path": shown(project.path) if project.path else "",
            "prefix": project.prefix,
            "machine": project.target.machine,
            "system": project.target.system,
            "torch_index": request.torch_index,
        }

    def resolve(self, base: int, settles: bool, changes: list[dict[str, Any]]) -> Any:
        new = [Change(**it) for it in changes]
        earlier = self.objects[base].changes if base >= 0 else []
        for it in new:
            for old in (old for old in earlier if old.name == it.name):
                it.replaces, it.extras = it.replaces or old.replaces, it.extras or old.extras
        kept = (it for it in earlier if it.name not in {other.name for other in new})
        wanted = [dataclasses.replace(it, settled=it.settled or settles) for it in kept] + new
        resolution = self.project.resolve(wanted)
        packages, environment = resolution.packages, self.project.environment
        now = {it.name for it in packages if it.installed}
        installed = environment.packages if environment and base < 0 else {}
        return {
            "id": self.keep(resolution),
            "packages": [self.describe(it, brings=brought_by(it, packages)) for it in packages],
            "superseded": [self.describe(it) for it in installed.values() if it.name not in now],
            "doubt": resolution.doubt,
            "notes": self.project.notes,
        }

    def releases(self, name: str, version: str, index: str) -> Any:
        if index and not self.project.takes_torch_index():
            return []
        if index:
            found = Pip(self.project.request, self.project.target).releases(name, [index])
            found = [it for it in found if it.version.endswith("+" + index.rpartition("/")[2])]
        else:
            found = self.project.releases(name)
        own, keys = order_key(version), (order_key(it.version) for it in found)
        sides = ((key > own) - (key < own) for key in keys)
        return [self.describe(it, side=side) for it, side in zip(found, sides)]

    def proposals(self, failing: list[str], lowest: str, highest: str) -> Any:
        return self.project.proposals(failing, lowest, highest)

    def fetch(self, package: int) -> Any:
        """The files last until `discard`."""
        it: Package = self.objects[package]
        return self.project.fetch(it) or downloads.download(it.url, sha256=it.sha256)

    def discard(self, package: int) -> None:
        shutil.rmtree(downloads.place_of(self.objects[package].url).parent, ignore_errors=True)

    def rebuild(self, package: int) -> Any:
        return self.project.rebuild(self.objects[package])

    def plan(self, resolution: int, with_code: list[str]) -> Any:
        plan = self.project.plan(self.objects[resolution], with_code)
        plan.edits = {k: v for k, v in plan.edits.items() if v != content_of(k)}
        results = {**plan.edits, **plan.shown}
        if plain(plan.commands) != [vars(it) for it in plan.commands]:
            plan.notes.append("a login or a token is left out of the command's addresses")
        return {
            "id": self.keep((plan, {it: content_of(it) for it in results})),
            "commands": plan.commands,
            "folder": shown(Path(plan.folder or ".")),
            "edits": bool(plan.edits),
            "diff": [line for path, new in results.items() for line in diff_of(path, new)],
            "files": [*results, *plan.touched],
            **{it: getattr(plan, it) for it in ("install", "uninstall", "notes")},
        }

    def apply(self, plan: int) -> None:
        """C has copies of the files, and restores them if this fails or is interrupted."""
        steps, before = self.objects[plan]
        for path, content in before.items():
            if content_of(path) != content:
                raise RefusalError(f"{shown(path)} has changed meanwhile")
        for path, content in steps.edits.items():
            path.write_bytes(content)
        for command in steps.commands:
            variables, folder = {**os.environ, **command.variables}, steps.folder or None
            if subprocess.call(command.words, cwd=folder, env=variables, stdin=subprocess.DEVNULL):
                raise RefusalError(f"this step failed: {' '.join(command.words)}")


def answer(session: Session, request: dict[str, Any]) -> dict[str, Any]:
    try:
        return {"result": getattr(session, request.pop("action"))(**request)}
    except NoMatchError as error:
        return {"failure": "no-match", "message": str(error)}
    except BudgetError:
        return {"failure": "budget"}
    except (RefusalError, OSError) as error:
        return {"failure": "refusal", "message": str(error)}
    except Exception as error:
        detail = f"it lacks {error}" if isinstance(error, KeyError) else repr(error)
        message = f"{session.name}, or a tool's answer about it, is not as expected: {detail}"
        return {"failure": "refusal", "message": message}


def main() -> None:
    # kimg ends the whole group when it is interrupted.
    os.setpgrp()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    session, reply = Session(), {"ready": True}
    while True:
        request = ask_kimg(plain({**reply, "downloaded": downloads.spent, "troubles": troubles}))
        if not request:
            return
        troubles.clear()
        reply = answer(session, request)


if __name__ == "__main__":
    main()
