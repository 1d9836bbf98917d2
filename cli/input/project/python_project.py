"""What the projects of Python's tools share, and the simplest of them: an environment."""

from __future__ import annotations

import contextlib
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Collection, Iterable

from environment import CUDA_LIBRARY, Environment, reachable
from installer import installer_for, option_lines
from libraries import Requirement, SpecifierSet, allows, canonical
from model import (
    Change,
    Command,
    NoMatchError,
    Package,
    Plan,
    Project,
    RefusalError,
    Request,
    Resolution,
)
from tools import write_stub


def bound_along(package: Package, direction: int) -> str:
    """Without a bound, a resolver may settle on an ancient release that pinned nothing."""
    public = package.version.partition("+")[0]
    return {1: f">={public}", -1: f"<={public}", 0: ""}[direction] if public else ""


def extras_after(extras: Iterable[str], changes: list[Change]) -> list[str]:
    """An extra such as jax[cuda13] follows the variant, or it would bring the old one back."""
    for change in changes:
        old, new = (re.search(r"cuda\d\d", it) for it in (change.replaces, change.name))
        extras = [it.replace(old[0], new[0]) if old and new else it for it in extras]
    return sorted(set(extras))


def requirement_of(change: Change, old: Any, changes: list[Change]) -> str:
    """Returns the change as a requirement that keeps the extras and the marker of the `old` one."""
    extras = ",".join(extras_after([*(old.extras if old else []), *change.extras], changes))
    name = old.name if old and not change.replaces else change.name
    marker = f"; {old.marker}" if old and old.marker else ""
    return f"{name}{f'[{extras}]' if extras else ''}{change.spec}{marker}"


def names_of(changes: list[Change]) -> set[str]:
    return {name for it in changes for name in (it.name, it.replaces) if name}


def pin_of(package: Package) -> str:
    return f"{package.name}=={package.version}"


def versions_of(packages: Iterable[Package]) -> dict[str, str]:
    return {it.name: it.version for it in packages if it.version and it.origin == "index"}


class InstallerProject(Project):
    def __init__(self, request: Request, path: Path | None, environment: Environment | None):
        super().__init__(request, path)
        self.environment = environment
        if environment:
            self.target, self.prefix = environment.target, environment.python
        self.installer = installer_for(request, self.target, environment)

    def releases(self, name: str) -> list[Package]:
        # This refuses at once if nothing could install a release.
        self.installer.command("install", [])
        return self.installer.releases(name)

    def fetch(self, package: Package) -> Path | None:
        return self.installer.fetch(package)

    def rebuild(self, package: Package) -> list[Command]:
        own = self.environment and self.environment.installed.get(package.name)
        source = own.source if own and package.installed else []
        public = replace(package, version=package.version.partition("+")[0])
        if not source and package.origin == "index" and self.installer.has_source(public):
            source = ["--no-binary", package.name, pin_of(public)]
        options = ["--force-reinstall", "--no-deps", "--no-cache-dir"]
        # An isolated build would compile against another torch than the installed one.
        options += ["--no-build-isolation"] * ("torch" in package.requires)
        return [self.installer.command("install", options + source)] if source else []

    def steps(self, resolution: Resolution, words: list[str]) -> Plan:
        """Installs `words`. Variants share files, so the old one has to go before the new comes."""
        removed = resolution.leftovers
        new = [it for it in resolution.packages if not it.installed]
        is_sure = not resolution.doubt and all(it.kind == "wheel" for it in new)
        shared = self.environment.damaged_by_removing(removed) if self.environment else []
        again = [it for it in resolution.packages if it.name in shared and it.installed]
        # Only wheels were judged, and a later source release would take the place of one.
        kinds = {it.kind for it in resolution.packages if it.origin != "foreign"}
        options = ["--only-binary=:all:"] * (kinds <= {"wheel"})
        plan = Plan([self.installer.command("install", options + words)], uninstall=removed)
        if removed:
            plan.commands.insert(0 if is_sure else 1, self.installer.command("uninstall", removed))
        if removed and not is_sure:
            variants = {it.name for it in resolution.changes if it.replaces}
            again += [it for it in new if it.name in variants or CUDA_LIBRARY.fullmatch(it.name)]
        if again:
            options = ["--force-reinstall", "--no-deps", *map(pin_of, again)]
            plan.commands.append(self.installer.command("install", options))
        python = self.installer.environment
        if python and python.is_managed and not self.environment:
            plan.notes.append("the system manages this Python; give a virtual one with --python")
        elif python and python.is_managed:
            plan.notes.append("the system manages this Python, so the command overrides that guard")
            for command in plan.commands:
                command.words.append("--break-system-packages")
        return plan

    def pins_needed(
        self, lines: list[str], packages: list[Package], kept: dict[str, str]
    ) -> list[str]:
        """Returns the pins without which an installer that keeps `kept` comes to another set."""
        wanted = versions_of(packages)
        pins: list[str] = []
        while True:
            found = versions_of(self.installer.solve(lines + pins, kept))
            new = [f"{k}=={wanted[k]}" for k, v in found.items() if wanted.get(k, v) != v]
            if set(new) & set(pins):
                raise NoMatchError(f"the installer's settings override {new[0]}")
            if not new:
                return pins
            pins += new


class InstalledEnvironment(InstallerProject):
    """Its requirements are the packages around a change, and its versions are preferences."""

    kind = "environment"
    environment: Environment

    def __init__(self, request: Request, environment: Environment) -> None:
        super().__init__(request, None, environment)
        self.installer.prefers_wheels = True

    @classmethod
    def claim(cls, request: Request, folder: Path | None) -> InstalledEnvironment | None:
        if folder or request.file:
            return None
        if request.target.named and not request.sites:
            raise RefusalError("--platform and --python-version need a project or requirements")
        found = Environment.find(request, Path.cwd())
        return cls(request, found or Environment("python3", request))

    def add_stubs(self) -> None:
        """An installed release needs no index, and a local package is never looked up in one."""
        folder = self.request.folder / "installed"
        folder.mkdir()
        self.installer.settings.append(f"--find-links {folder.as_uri()}")
        for name, it in self.environment.installed.items():
            stub = write_stub(folder, name, it.package.version, map(str, it.requirements))
            if it.package.origin == "local":
                self.installer.constraints.append(f"{name} @ {stub.as_uri()}")

    def line_of(self, change: Change, changes: list[Change]) -> str:
        installed = self.environment.installed
        own = installed.get(change.replaces or change.name)
        extras = self.environment.extras_of(own, installed) if own else []
        return requirement_of(change, Requirement(f"{change.name}[{','.join(extras)}]"), changes)

    def solve(self, changes: list[Change]) -> list[Package]:
        """An installer looks only at what it is given, so it gets all that requires what moves."""
        old = self.environment.packages
        directions = {it.name: it.direction for it in changes}
        asked = list(changes)
        while True:
            lines = option_lines(self.installer.index_options(changes))
            lines += [self.line_of(it, changes) for it in asked]
            found = self.installer.solve(lines, versions_of(old.values()))
            for it in found:
                if it.name in old and old[it.name].origin == "local":
                    it.version, it.origin = old[it.name].version, "local"
            self.environment.mark(found)
            moved = {it.name for it in found if not it.installed} | names_of(changes)
            known = {it.name for it in found} | set(self.environment.leftovers(found, changes))
            users = [it for it in old.values() if it.name not in known and moved & set(it.requires)]
            if not users:
                return found
            for it in users:
                direction = next(filter(None, map(directions.get, it.requires)), 0)
                asked.append(Change(it.name, bound_along(it, direction)))

    def resolve(self, changes: list[Change]) -> Resolution:
        if not changes:
            return Resolution([replace(it) for it in self.environment.packages.values()])
        if not self.installer.settings:
            self.add_stubs()
        try:
            found = self.solve(changes)
        except NoMatchError:
            if not any(it.settled for it in changes):
                raise
            found = self.solve([replace(it, spec="") if it.settled else it for it in changes])
            now = versions_of(found)
            changes = [
                replace(it, spec=f"=={now[it.name]}") if it.settled else it for it in changes
            ]
        resolution = self.environment.complete(Resolution(found, changes))
        for it in resolution.packages:
            it.origin = self.environment.packages[it.name].origin if it.installed else it.origin
        return resolution

    def plan(self, resolution: Resolution, with_code: list[str]) -> Plan:
        old, changes = self.environment.packages, resolution.changes
        options = self.installer.index_options(changes)
        lines = [self.line_of(it, changes) for it in changes]
        for it in resolution.packages:
            is_new = it.version and not it.installed and it.name not in names_of(changes)
            if is_new and it.name in old and not CUDA_LIBRARY.fullmatch(it.name):
                lines.append(self.line_of(Change(it.name, f"=={it.version}"), changes))
        kept = versions_of(old.values())
        lines += self.pins_needed(option_lines(options) + lines, resolution.packages, kept)
        plan = self.steps(resolution, [word for it in options for word in it] + lines)
        plan.install = lines
        if any(it.installer == "poetry" for it in self.environment.installed.values()):
            plan.notes.append("`poetry install` would undo this; run kimg fix in the project")
        return plan


class BoundedProject(InstallerProject):
    """Loosens the bounds in a project's own files, as far as a change needs it and no further."""

    present: list[Package] | None = None
    members: Collection[str] = ()  # the packages that the project itself makes

    def requirements(self) -> Iterable[Any]:
        """Returns each Requirement with which the user's files take a package from an index."""
        raise NotImplementedError

    def solve(self, changes: list[Change], loosely: bool = False) -> list[Package]:
        """If `loosely`, each package keeps its present version if it can, as under a lock file."""
        raise NotImplementedError

    def declared(self) -> dict[str, Any]:
        """Returns one Requirement for each package, with all of its bounds and extras."""
        found: dict[str, Any] = {}
        for it in self.requirements():
            whole = found.setdefault(canonical(it.name), Requirement(it.name))
            whole.specifier &= it.specifier
            whole.extras |= it.extras
        return found

    def resolve(self, changes: list[Change]) -> Resolution:
        resolution = self.resolve_alone(changes)
        if self.environment:
            self.environment.complete(resolution, *self.members)
        return resolution

    def resolve_alone(self, changes: list[Change]) -> Resolution:
        if self.present is None:
            self.present = self.solve([])
        if not changes:
            return Resolution([replace(it) for it in self.present])
        present, declared = {it.name: it for it in self.present}, self.declared()
        changes = changes + [
            Change(name, str(it.specifier))
            for name, it in declared.items()
            if set(extras_after(it.extras, changes)) != it.extras and name not in names_of(changes)
        ]
        # A frozen list names the libraries of the old CUDA, and nothing conflicts with them.
        brought = reachable(names_of(changes), present) - names_of(changes)
        followers = set(filter(CUDA_LIBRARY.fullmatch, brought & set(declared)))
        if not followers:
            with contextlib.suppress(NoMatchError):
                return Resolution(self.solve(changes), changes)
        changes = self.make_room(changes, followers, present)
        return Resolution(self.solve(changes), changes)

    def make_room(
        self, changes: list[Change], followers: set[str], present: dict[str, Package]
    ) -> list[Change]:
        """Resolves with every other bound loosened, and changes those that the result breaks."""
        firm = [it for it in changes if not it.settled or it.remove]
        earlier = {it.name: it for it in changes if it not in firm}
        bounds = {k: v.specifier for k, v in self.declared().items() if k not in names_of(changes)}
        bounds.update({name: SpecifierSet(it.spec) for name, it in earlier.items()})
        loose = {}
        for name in bounds:
            old = earlier.get(name) or Change(name)
            loose[name] = replace(old, spec="", remove=name in followers)
            for change in firm:
                if change.direction and change.name in reachable([name], present):
                    loose[name].spec = bound_along(present[name], change.direction)
        trial = {it.name: it.version for it in self.solve([*firm, *loose.values()], loosely=True)}
        for name, bound in bounds.items():
            if name in trial and not allows(bound, trial[name]):
                index = loose[name].index if "+" in trial[name] else ""
                pin = f"=={trial[name]}"
                firm.append(replace(loose[name], spec=pin, index=index, remove=False))
            elif name in earlier:
                firm.append(earlier[name])
            elif name in followers and name not in trial:
                firm.append(loose[name])
        return firm
