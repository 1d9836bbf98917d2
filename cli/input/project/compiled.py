"""Files that a tool wrote from a source: pylock.toml and compiled requirements.

Such a file is judged as it is, and mended at its source, from which its header's command renews it.
"""

from __future__ import annotations

import functools
import re
import shlex
from pathlib import Path

from environment import Environment
from installer import Pip, Uv, packages_of_pylock
from libraries import read_toml
from model import Change, Command, Package, Plan, Project, RefusalError, Request, Resolution
from python_project import InstallerProject, versions_of
from requirements_file import PlainPyproject, RequirementsFile
from saved_text import line_of, text_of
from tools import shown
from uv_project import UvProject

# These options of a header do not change which files the target gets.
NEUTRAL = (
    "-o|-q|--(output-file|format|quiet|universal|allow-unsafe|resolver|generate-hashes"
    "|.*emit-.*|.*annotat.*|.*strip-.*)(=.*)?"
)


def header_of(path: Path) -> list[str]:
    head = text_of(path)[:2000]
    found = re.search(r"(?m)^#\s+((?:uv pip compile|uv export|pip-compile)\b.*)", head)
    return shlex.split(found[1]) if found else []


class CompiledFile(InstallerProject):
    kind = "compiled file"
    path: Path

    def __init__(self, request: Request, path: Path, environment: Environment | None) -> None:
        super().__init__(request, path, environment)
        self.header = header_of(path)
        self.present: list[Package] = []

    @classmethod
    def claim(cls, request: Request, folder: Path | None) -> Project | None:
        paths = [request.file] if request.file else []
        if folder == Path.cwd() and not request.file and not request.python:
            paths = [folder / "pylock.toml", folder / "requirements.txt"]
        for path in filter(Path.is_file, paths):
            project = re.fullmatch(r"pylock\.(.*\.)?toml", path.name) or header_of(path)
            if project and (path.suffix == ".toml" or source_of(path, header_of(path))):
                return cls(request, path, Environment.find(request, path.parent))
        return None

    def read(self) -> list[Package]:
        if self.path.suffix != ".toml":
            listed = RequirementsFile(self.request, self.path, self.environment)
            self.installer = listed.installer
            return listed.solve([])
        lock = read_toml(self.path)
        if not str(lock.get("lock-version")).startswith("1."):
            raise RefusalError(f"{shown(self.path)}: its lock-version is not 1.x")
        found = packages_of_pylock(lock, self.path.parent, self.target)
        for it in found:
            it.file, it.line = shown(self.path), line_of(self.path, it.name, it.version)
        return found

    @functools.lru_cache(maxsize=None)  # noqa: B019
    def source(self) -> InstallerProject:
        path = source_of(self.path, self.header)
        if not path:
            raise RefusalError(f"{shown(self.path)} does not name its source; give that with -r")
        if path.name == "uv.lock":
            return UvProject(self.request, path, self.environment)
        kind = PlainPyproject if path.suffix == ".toml" else RequirementsFile
        source = kind(self.request, path, self.environment)
        tool = (Uv if self.header[0] == "uv" else Pip)(self.request, self.target, self.environment)
        tool.settings, source.installer = source.installer.settings, tool
        source.kept = versions_of(self.present)
        return source

    def releases(self, name: str) -> list[Package]:
        return self.source().releases(name)

    def takes_torch_index(self) -> bool:
        return self.source().takes_torch_index()

    def resolve(self, changes: list[Change]) -> Resolution:
        if not changes:
            self.present = self.read()
            resolution = Resolution(list(self.present))
            return self.environment.complete(resolution) if self.environment else resolution
        resolution = self.source().resolve(changes)
        others = [it for it in self.header if it.startswith("-") and not re.fullmatch(NEUTRAL, it)]
        if others:
            resolution.doubt = (
                f"it was resolved without {others[0]}, which compiles {self.path.name}"
            )
        return resolution

    def plan(self, resolution: Resolution, with_code: list[str]) -> Plan:
        plan = self.source().plan(resolution, with_code)
        renew = list(self.header)
        # pip-tools is as a rule installed in the environment that it compiles for.
        own = self.environment and Path(self.environment.python).with_name("pip-compile")
        renew[0] = str(own) if own and own.name == renew[0] and own.exists() else renew[0]
        if not any(re.match("-o|--output-file", it) for it in renew):
            renew += ["-o", self.path.name]
        is_linked = renew[:2] == ["uv", "pip"] and any(it.index for it in resolution.changes)
        if is_linked and "--emit-find-links" not in renew and self.path.suffix != ".toml":
            renew += ["--emit-find-links"]
        if isinstance(self.source(), UvProject):
            plan.commands.append(Command(renew))
        else:
            installs = self.steps(resolution, ["-r", self.path.name]).commands
            plan.commands = [Command(renew), *(installs if self.environment else [])]
        plan.folder, plan.touched = str(self.path.parent), [*plan.touched, self.path]
        return plan


def source_of(path: Path, header: list[str]) -> Path | None:
    """A header's paths are taken from the file's folder, where its command is run as a rule."""
    pairs = zip(header, header[1:])
    names = [it for before, it in pairs if not re.match("-[oc]$|--(output|constr|overr)", before)]
    names = ["uv.lock"] if header[:2] == ["uv", "export"] else [*names, f"{path.stem}.in"]
    found = (path.parent / it for it in names if re.search(r"\.(in|txt|toml|lock)$", it) and header)
    return next((it for it in found if it.is_file() and it != path), None)
