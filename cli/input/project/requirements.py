"""A project that is a list of requirements, and the simplest: those of a command line."""

from __future__ import annotations

import contextlib
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import downloads
from environment import Environment, active_conda
from installer import Pip, option_lines
from libraries import Requirement, canonical, internal, read_toml
from model import Change, NoMatchError, Package, Plan, Project, RefusalError, Request, Resolution
from python_project import BoundedProject, names_of, pin_of, requirement_of, versions_of
from tools import shown, write_stub

TORCH_BUILD = r"(?:torch|torchvision|torchaudio|xformers)==[\w.]+\+(cu\d+|cpu)"


@dataclass
class Declaration:
    requirement: Any
    text: str  # as it was written
    path: Path | None = None
    line: int = 0
    is_constraint: bool = False
    hashes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return canonical(self.requirement.name)


def requirement_from(text: str, where: str) -> tuple[Any, Any]:
    """Returns the requirement, which is None for a folder or the like, and any address."""
    try:
        with contextlib.suppress(ValueError):
            if not re.search(r"^[^@]*\.(whl|zip|tar|tgz|gz|bz2|xz)(\[.*\])?$", text):
                found = Requirement(text)
                return found, found.url and internal("models.link").Link(found.url)
        parts = internal("req.constructors").parse_req_from_line(text, None)
    except internal("exceptions").PipError as error:
        raise RefusalError(f"{where}: {str(error).splitlines()[0]}") from None
    if not parts.link or not parts.link.is_wheel:
        return None, parts.link
    extras, marker = ",".join(parts.extras), f" ; {parts.markers}" if parts.markers else ""
    return Requirement(f"{parts.requirement.name}[{extras}] @ {parts.link.url}{marker}"), parts.link


class RequirementList(BoundedProject):
    def __init__(self, request: Request, path: Path | None, environment: Environment | None):
        super().__init__(request, path, environment)
        self.declarations: list[Declaration] = []
        self.local: set[str] = set()  # what stands in as a wheel with no files
        self.kept: dict[str, str] = {}  # the versions that the project's own command keeps

    @classmethod
    def with_environment(cls, request: Request, path: Path) -> RequirementList:
        """Without a virtual one, as in an image, PATH's Python is it if it has the packages."""
        project = cls(request, path, Environment.find(request, path.parent))
        if project.environment or not request.is_for_here:
            return project
        # A conda environment without a Python is judged all the same.
        project.prefix = active_conda()
        active = Environment("python3", request)
        names = {it.name for it in project.declarations if not it.is_constraint}
        return cls(request, path, active) if names and names <= set(active.installed) else project

    def declare(self, declaration: Declaration, link: Any = None) -> None:
        """A folder or a repository stands in with the requirements that are known unbuilt."""
        wanted = declaration.requirement
        if wanted and not self.target.applies(wanted.marker):
            return
        if link and not link.is_wheel:
            name, version, requirements = self.describe_source(wanted, link)
            stub = write_stub(self.request.folder / "local", name, version, requirements)
            extras = wanted.extras if wanted else re.findall(r"\[(.*)\]$", declaration.text)
            declaration.requirement = Requirement(f"{name}[{','.join(extras)}] @ {stub.as_uri()}")
            self.local.add(name)
        self.declarations.append(declaration)

    def describe_source(self, wanted: Any, link: Any) -> tuple[str, str, list[str]]:
        folder = downloads.local_path(link.url)
        table = {}
        if folder and (folder / "pyproject.toml").is_file():
            table = read_toml(folder / "pyproject.toml").get("project", {})
        guess = re.sub(r"[\W_]+", "-", link.filename, flags=re.ASCII).strip("-") or "project"
        name = canonical(wanted.name if wanted else table.get("name") or link.egg_fragment or guess)
        for own in self.environment.installed.values() if self.environment else ():
            if own.package.name == name or (folder and own.source[-1:] == [str(folder)]):
                return own.package.name, own.package.version, list(map(str, own.requirements))
        requirements = list(table.get("dependencies", []))
        for extra, texts in table.get("optional-dependencies", {}).items():
            for it in map(Requirement, texts):
                marker, it.marker = f"({it.marker}) and " if it.marker else "", None
                requirements.append(f'{it} ; {marker}extra == "{extra}"')
        return name, table.get("version", "0"), requirements

    def requirements(self) -> list[Any]:
        return [it.requirement for it in self.declarations if not it.requirement.url]

    def rewritten(self, changes: list[Change]) -> tuple[list[tuple[Declaration, str]], list[str]]:
        """Returns each declaration that changes, with its new text or "", and the new lines."""
        replaced, added = [], []
        for change in changes:
            own = [it for it in self.declarations if it.name in (change.name, change.replaces)]
            for it in own:
                own_change = replace(change, extras=[]) if it.is_constraint else change
                text = requirement_of(own_change, it.requirement, changes)
                replaced.append((it, "" if change.remove else text))
            # A constraint is enough for a package that another one brings.
            is_brought = any(it.name == change.name for it in self.present or [])
            if not change.remove and not any(is_brought or not it.is_constraint for it in own):
                added.append(requirement_of(change, None, changes))
        return replaced, added

    def options_for(self, changes: list[Change]) -> list[str]:
        """Returns the lines that make PyTorch's index known."""
        return option_lines(self.installer.index_options(changes))

    def lines(self, changes: list[Change]) -> list[str]:
        """Also gives the installer the constraints that go with these lines."""
        replaced, added = self.rewritten(changes)
        texts = {id(it): text for it, text in replaced}
        lines = [(it, texts.get(id(it), str(it.requirement))) for it in self.declarations]
        self.installer.constraints = [text for it, text in lines if it.is_constraint]
        wanted = [text for it, text in lines if text and not it.is_constraint]
        return self.options_for(changes) + wanted + added

    def solve(self, changes: list[Change], loosely: bool = False) -> list[Package]:
        kept = versions_of(self.present or []) if loosely else {}
        found = self.installer.solve(self.lines(changes), kept or self.kept)
        declared = {it.name: it for it in self.declarations if not it.is_constraint}
        for package in found:
            own = declared.get(package.name)
            if package.name in self.local:
                package.kind, package.origin, package.sha256 = "source", "local", ""
            if own:
                package.direct, package.line = True, own.line
                package.file = shown(own.path) if own.path else ""
            is_firm = own and own.hashes and package.name not in names_of(changes)
            if own and is_firm and package.sha256 and package.sha256 not in own.hashes:
                package.kind = "source"
        return found

    def install(self, resolution: Resolution, words: list[str], with_code: list[str]) -> Plan:
        """The environment keeps what it has if it can, so device code that differs is pinned."""
        if self.environment:
            kept = versions_of(self.environment.packages.values())
            new = [it for it in resolution.packages if it.name in with_code or it.name not in kept]
            words = words + self.pins_needed(self.lines(resolution.changes), new, kept)
        plan = self.steps(resolution, words)
        plan.install = [requirement_of(it, None, []) for it in resolution.changes if not it.remove]
        if not self.environment:
            plan.commands = []
        return plan


class NamedRequirements(RequirementList):
    """They are resolved as for an empty environment. The Python only says which wheels apply."""

    kind = "requirements"

    @classmethod
    def claim(cls, request: Request, folder: Path | None) -> Project | None:
        if not request.requirements:
            return None
        python = Environment.find(request, Path.cwd())
        if not python and not request.target.named:
            python = Environment("python3", request)
        project = cls(request, None, python)
        project.environment, project.prefix = None, ""
        if request.shown_python or request.preferences or request.target.names_platform:
            project.installer = Pip(request, project.target)
        project.installer.prefers_wheels = True
        pins = (it.partition("==") for it in request.preferences)
        project.kept = {canonical(name): version for name, _, version in pins}
        for text in request.requirements:
            project.add(text.strip())
        return project

    def add(self, text: str) -> None:
        """Refuses folders, repositories and source archives, which would have to be built."""
        is_wheel = re.search(r"\.whl(\[.*\])?(#\S*)?$", text)
        is_file = os.path.isfile(text) or re.search(r"\.(txt|in|toml|lock|ya?ml)$", text)
        if is_file and not is_wheel:
            raise RefusalError(f"{text}: this is a file's name; give a project's file with -r")
        wanted = link = None
        with contextlib.suppress(RefusalError):
            wanted, link = requirement_from(text, text) if "\n" not in text else (None, None)
        if not wanted or (link and not link.is_wheel):
            raise RefusalError(
                f"{text}: this is neither a wheel nor a requirement such as torch==2.5.1"
            )
        if link and link.is_file and not os.path.isfile(link.file_path):
            raise RefusalError(f"{text}: there is no such wheel")
        self.installer.settings += option_lines(self.links_for(wanted))
        self.declare(Declaration(wanted, text), link)

    def links_for(self, wanted: Any) -> list[list[str]]:
        """A build such as torch==2.5.1+cu124 is only in PyTorch's own index."""
        name = canonical(wanted.name)
        build = re.fullmatch(TORCH_BUILD, f"{name}{wanted.specifier}")
        return [["--find-links", f"{self.request.torch_index}/{build[1]}/{name}/"]] if build else []

    def solve(self, changes: list[Change], loosely: bool = False) -> list[Package]:
        try:
            found = super().solve(changes, loosely)
        except NoMatchError:
            if changes or not self.request.preferences:
                raise
            found = self.solve_what_agrees()
        # What a report does not list is there all the same, and pip would leave it as it is.
        if self.request.preferences and not changes:
            self.kept = {**self.kept, **versions_of(found)}
        # To name a wheel is to ask for the other releases of its package.
        for it in found:
            it.origin = "index" if it.direct else it.origin
        return found

    def requirements(self) -> list[Any]:
        wheels = {it.name for it in self.declarations if it.requirement.url}
        pins = [Requirement(pin_of(it)) for it in self.present or [] if it.name in wheels]
        return super().requirements() + pins

    def solve_what_agrees(self) -> list[Package]:
        """The packages of a real environment may conflict. The later of them are left out."""
        wanted, self.declarations, found = self.declarations, [], []
        for it in wanted:
            self.declarations.append(it)
            try:
                found = super().solve([])
            except NoMatchError as error:
                self.declarations.pop()
                self.notes.append(f"{it.text} is not judged: {error}")
        return found

    def plan(self, resolution: Resolution, with_code: list[str]) -> Plan:
        """For an environment that exists elsewhere, the command names only what moves."""
        changes, now = resolution.changes, versions_of(resolution.packages)
        exists = bool(self.request.preferences or self.request.shown_python)
        before = {**self.kept, **versions_of(self.present or [])} if exists else {}
        options = self.installer.index_options(changes)
        replaced, lines = self.rewritten(changes)
        lines = [text for _, text in replaced if text] + lines
        moved = {name for name in now if before.get(name) != now[name]} - names_of(changes)
        for it in self.declarations:
            if it.name in moved:
                pin = requirement_of(Change(it.name, f"=={now[it.name]}"), it.requirement, changes)
                lines.append(str(it.requirement) if it.requirement.url else pin)
                options += self.links_for(it.requirement)
        lines += self.pins_needed(option_lines(options) + lines, resolution.packages, before)
        resolution.leftovers = [it.replaces for it in changes if it.replaces]
        plan = self.steps(resolution, [word for it in options for word in it] + lines)
        plan.install = lines
        return plan
