"""A project of uv. It is edited by `uv add`, locked by `uv lock` and read through `uv export`."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from os.path import realpath
from pathlib import Path
from typing import Any, Iterator

from environment import Environment, reachable
from installer import Uv, packages_of_pylock, run_uv, unfrozen, without_builds
from libraries import Requirement, allows, canonical, parse_toml, read_toml
from model import Change, Command, Package, Plan, Project, RefusalError, Request, Resolution
from python_project import BoundedProject, names_of, requirement_of
from saved_text import line_of, saved_like, text_of
from tools import mirror, run, shadow, shown, write_stub

NOT_ON_MACS = ''', marker = "sys_platform != 'darwin'"'''


@dataclass
class Dependency:
    name: str
    requirement: Any
    place: list[str]  # the options of `uv add` that name its member and its list


def toml_of(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml_of(k)} = {toml_of(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml_of, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)


def settings_of(document: dict[str, Any]) -> dict[str, Any]:
    return document.setdefault("tool", {}).setdefault("uv", {})  # type: ignore[no-any-return]


def dependencies_of(document: dict[str, Any], is_member: bool) -> Iterator[Dependency]:
    project = document.get("project", {})
    member = ["--package", document["project"]["name"]] if is_member else []
    lists: list[Any] = [([], project.get("dependencies", []))]
    lists += [(["--optional", k], v) for k, v in project.get("optional-dependencies", {}).items()]
    lists += [(["--group", k], v) for k, v in document.get("dependency-groups", {}).items()]
    lists += [(["--dev"], settings_of(document).get("dev-dependencies", []))]
    for place, texts in lists:
        for it in (Requirement(text) for text in texts if isinstance(text, str)):
            yield Dependency(canonical(it.name), it, member + place)


def limits_of(settings: dict[str, Any]) -> list[tuple[str, str]]:
    """Returns the name and the text of each constraint and override."""
    texts = settings.get("constraint-dependencies", []) + settings.get("override-dependencies", [])
    return [(canonical(Requirement(it).name), it) for it in texts if isinstance(it, str)]


def with_limit(text: str, old: str, change: Change) -> str:
    if change.remove or change.replaces:
        return re.sub(rf"""(["']){re.escape(old)}\1,?""", "", text)
    new = toml_of(requirement_of(replace(change, extras=[]), Requirement(old), []))
    return re.sub(rf"""(["']){re.escape(old)}\1""", lambda _: new, text)


def with_source(text: str, name: str, old: str, new: str) -> str:
    """Puts `new` in the place of one index among the package's sources. Their conditions stay."""
    entry = rf"(?m)^\s*{name}\s*=\s*(\{{.*|\[[^\]]*)"
    index = rf"""(index\s*=\s*)["']{re.escape(old)}["']"""
    return re.sub(entry, lambda it: re.sub(index, rf"\1{new}", it[0]), text)


def text_of_locked(entry: dict[str, Any]) -> str:
    extras = ",".join(entry.get("extras") or entry.get("extra", []))
    marker = f"; {entry['marker']}" if "marker" in entry else ""
    return f"{entry['name']}[{extras}]{entry.get('specifier', '')}{marker}"


def default_name(index: str) -> str:
    return f"pytorch-{index.rpartition('/')[2]}"


class UvProject(BoundedProject):
    kind = "uv project"
    installer: Uv
    path: Path

    def __init__(self, request: Request, path: Path, environment: Environment | None) -> None:
        super().__init__(request, path, environment)
        self.folder = path.parent
        self.manifest, self.lock = self.folder / "pyproject.toml", self.folder / "uv.lock"
        if not self.manifest.is_file():
            raise RefusalError(f"{shown(path)}: uv reads it only beside its pyproject.toml")
        self.document = read_toml(self.manifest)
        self.settings = settings_of(self.document)
        self.locked = read_toml(self.lock).get("package", []) if self.lock.exists() else []
        self.for_macs: set[str] = set()  # what has been locked with a wheel for macOS
        self.registries: dict[str, str] = {}  # where the target's packages come from at present
        self.markers: dict[str, str] = {}  # and on which platforms they are installed
        workspace = self.settings.get("workspace", {})
        globs = workspace.get("members", [])
        members = [it for glob in globs for it in self.folder.glob(f"{glob}/pyproject.toml")]
        excluded = [it for glob in workspace.get("exclude", []) for it in self.folder.glob(glob)]
        self.manifests = [self.manifest, *(it for it in members if it.parent not in excluded)]
        self.documents = list(map(read_toml, self.manifests))
        self.members = {canonical(it.get("project", {}).get("name", "")) for it in self.documents}
        self.dependencies: list[Dependency] = []
        for number, document in enumerate(self.documents):
            self.dependencies += dependencies_of(document, is_member=number > 0)
        self.limits = limits_of(self.settings)
        if not environment:
            self.target = self.target.with_python(self.python_of_uv())
        self.installer = Uv(request, self.target, environment)
        self.installer.folder = self.folder
        self.selection = ["--all-packages"] * bool(members) + self.choose_extras()

    @classmethod
    def claim(cls, request: Request, folder: Path | None) -> Project | None:
        path = request.file or (folder or Path.cwd()) / "pyproject.toml"
        if path.name not in ("pyproject.toml", "uv.lock") or not (request.file or folder):
            return None
        # A member of a workspace has its lock file further up.
        for above in path.parents:
            manifest = above / "pyproject.toml"
            if above != path.parent and manifest.is_file():
                members = settings_of(read_toml(manifest)).get("workspace", {}).get("members", [])
                if any(path.parent in above.glob(it) for it in members):
                    path = manifest
        is_locked = path.with_name("uv.lock").is_file()
        if not is_locked and not (path.is_file() and cls.is_meant_for_uv(path, request)):
            return None
        if is_locked and not request.file:
            path = path.with_name("uv.lock")
        place = path.parent / os.environ.get("UV_PROJECT_ENVIRONMENT", ".venv")
        is_there = request.is_for_here and (place / "bin/python").exists()
        python = request.python or (str(place) if is_there else "")
        environment = Environment(python, request) if python else None
        if environment and request.python and realpath(environment.prefix) != realpath(place):
            if not request.file:
                return None
            raise RefusalError(f"uv keeps this project in {shown(place)}, and not in {python}")
        project = cls(request, path, environment)
        project.prefix = project.prefix or str(place) * request.is_for_here
        return project

    @staticmethod
    def is_meant_for_uv(path: Path, request: Request) -> bool:
        document = read_toml(path)
        is_set_up = "project" in document and set(settings_of(document)) - {"pip"}
        return bool(is_set_up and not request.python and shutil.which("uv"))

    def python_of_uv(self) -> str:
        """This is the Python that `uv sync` would take, or else the one that it would download."""
        wish = self.folder / ".python-version"
        texts = [run(["uv", "python", "find", "--system", "--show-version"], self.folder).stdout]
        texts += [wish.read_text("utf-8-sig")] if wish.is_file() else []
        texts += [self.document.get("project", {}).get("requires-python", ""), self.target.python]
        return next(str(it) for text in texts for it in re.findall(r"3\.\d+(?:\.\d+)?", text))

    def choose_extras(self) -> list[str]:
        """`uv sync` would remove an extra or a group that is installed and not named."""
        installed = set(self.environment.packages) if self.environment else set()
        lists: dict[tuple[str, ...], set[str]] = {}
        for it in self.dependencies:
            if self.target.applies(it.requirement.marker):
                place = tuple(it.place[-2:]) if {"--optional", "--group"} & set(it.place) else ()
                lists.setdefault(place, set()).add(it.name)
        usual = lists.pop((), set()) | lists.pop(("--group", "dev"), set())
        defaults = self.settings.get("default-groups", [])
        # Of extras that conflict, only the user knows which one is installed.
        may_guess = not self.request.extras and not self.settings.get("conflicts")
        words = [word for it in self.request.extras for word in ("--extra", it)]
        for (option, name), names in lists.items():
            is_extra = option == "--optional"
            if name in self.request.extras if is_extra else defaults == "all" or name in defaults:
                continue
            if may_guess and names - usual and names <= installed:
                words += ["--extra" if is_extra else option, name]
            else:
                kind = "extra" if is_extra else "group"
                self.notes.append(f"the {kind} {name} is not judged{'; see --extra' * is_extra}")
        return words

    def own(self, name: str) -> list[Dependency]:
        """An extra that conflicts with others is resolved apart, so it counts only if chosen."""
        conflicts = chain(*self.settings.get("conflicts", []))
        apart = {it.get("extra") for it in conflicts} - {None, *self.request.extras}
        found = (it for it in self.dependencies if it.name == name)
        found = (it for it in found if not apart & set(it.place[-1:]))
        return [it for it in found if self.target.applies(it.requirement.marker)]

    def requirements(self) -> Iterator[Any]:
        for package in (it for it in self.present or [] if it.origin == "index"):
            yield from (it.requirement for it in self.own(package.name))
            yield from (Requirement(text) for name, text in self.limits if name == package.name)

    def index_name(self, url: str) -> str:
        tables = self.settings.get("index", [])
        names = (it.get("name", "") for it in tables if it["url"].rstrip("/") == url.rstrip("/"))
        return next(names, "")

    def with_indexes(self, changes: list[Change]) -> bytes:
        """An index that is not explicit would win for every name that it has."""
        content = self.manifest.read_bytes()
        urls = {it.index for it in changes if it.index and not self.index_name(it.index)}
        for url in sorted(urls):
            table = f'\n[[tool.uv.index]]\nname = "{default_name(url)}"\n'
            table += f"url = {toml_of(url)}\nexplicit = true\n"
            content += b"\n" * (not content.endswith(b"\n")) + table.encode()
        parse_toml(content, f"{shown(self.manifest)}, with PyTorch's index added")
        return content

    def cuda_source_of(self, name: str) -> str:
        """Returns the name of PyTorch's CUDA index, if a source takes the package from there."""
        url = self.registries.get(name, "")
        if not re.search(r"/cu\d+/?$", url):
            return ""
        sources = [settings_of(it).get("sources", {}).get(name) for it in self.documents]
        return self.index_name(url) if toml_of(self.index_name(url)) in toml_of(sources) else ""

    def with_manual_edits(self, text: str, change: Change) -> str:
        """One lock file serves all platforms and extras, and the others keep their own sources."""
        for name, old in self.limits:
            text = with_limit(text, old, change) if name in names_of([change]) else text
        if not change.index:
            return text
        old = self.cuda_source_of(change.name)
        new = self.index_name(change.index) or default_name(change.index)
        marker = NOT_ON_MACS * (not old and change.name in self.for_macs)
        return with_source(text, change.name, old or new, toml_of(new) + marker)

    def editing(self, changes: list[Change]) -> list[list[str]]:
        """Returns uv's commands. A source needs a direct dependency, so each becomes one."""
        removed: dict[tuple[str, ...], list[str]] = defaultdict(list)
        added: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for change in changes:
            name = self.index_name(change.index) or default_name(change.index)
            is_new = change.index and not self.cuda_source_of(change.name)
            index = ["--index", f"{name}={change.index}"] if is_new else []
            own = [(it.place, it.requirement) for it in self.own(change.replaces or change.name)]
            # An indirect dependency may have wheels only for the platforms that it is locked for.
            indirect = Requirement(change.name)
            indirect.marker = self.markers.get(change.replaces or change.name)
            for place, old in own or [(self.place_for(change), indirect)]:
                # `uv add` keeps the old bound if it is given none, and adds to the old extras.
                text = requirement_of(replace(change, spec=change.spec or ">=0"), old, changes)
                goes = change.remove or change.replaces
                if own and (goes or old.extras - Requirement(text).extras):
                    removed[("remove", "--frozen", *place)].append(old.name)
                    # `uv remove` also takes the lines for other platforms.
                    for it in self.dependencies:
                        is_twin = it.place == place and it.requirement.name == old.name
                        if is_twin and not self.target.applies(it.requirement.marker):
                            added[("add", "--frozen", *place)].append(str(it.requirement))
                if not change.remove:
                    added[("add", "--frozen", *place, *index)].append(text)
        return [[*words, *dict.fromkeys(it)] for words, it in {**removed, **added}.items()]

    def place_for(self, change: Change) -> list[str]:
        """An indirect dependency goes beside the direct one that brings it."""
        present, name = {it.name: it for it in self.present or []}, change.replaces or change.name
        for it in self.dependencies:
            if it in self.own(it.name) and name in reachable([it.name], present):
                return it.place
        return self.dependencies[0].place

    def edited_copy(self, changes: list[Change]) -> Path:
        """The source chooses a build, so that the bound can hold for every platform."""
        changes = [
            replace(it, spec=it.spec.partition("+")[0]) if it.index else it for it in changes
        ]
        root = shadow(self.request.folder, [*self.manifests, self.lock])
        copy = mirror(root, self.manifest)
        with contextlib.suppress(FileNotFoundError):
            copy.with_name(".venv").unlink()
        copy.write_bytes(self.with_indexes(changes))
        for words in self.editing(changes):
            run_uv(words, self.request, copy.parent)
        for path in (mirror(root, it) for it in self.manifests):
            text = reduce(self.with_manual_edits, changes, text_of(path))
            path.write_bytes(saved_like(path, text))
        return root

    def unbuilt(self) -> list[dict[str, Any]]:
        """Returns the lock file's entries for source archives, repositories and other folders."""
        return [it for it in self.locked if "wheels" not in it and it["name"] not in self.members]

    def forbid_builds(self, root: Path, overrides: list[str]) -> None:
        """Even --no-build builds an editable package for its metadata, so the copy states it."""
        more: dict[str, list[Any]] = defaultdict(list, {"override-dependencies": overrides})
        for it in self.unbuilt():
            wanted = it.get("metadata", {}).get("requires-dist") or it.get("dependencies", [])
            version, texts = it.get("version", "0"), list(map(text_of_locked, wanted))
            if "registry" in it["source"]:
                more["find-links"] = [write_stub(root / "stubs", it["name"], version, texts).parent]
            else:
                entry = {"name": it["name"], "version": version, "requires-dist": texts}
                more["dependency-metadata"].append(entry)
        for path in self.manifests:
            document = read_toml(mirror(root, path))
            project, settings = document.get("project", {}), settings_of(document)
            sources = toml_of(settings.get("sources", {}))
            if {"dependencies", "optional-dependencies"} & set(project.pop("dynamic", [])):
                raise RefusalError(f"{shown(path)}: only a build would tell its dependencies")
            if '"path" = ' in sources and '"editable" = true' in sources and not self.locked:
                raise RefusalError(f"{shown(path)}: it has editable sources; run uv lock first")
            project.setdefault("version", "0")
            for key, values in more.items() if path == self.manifest else ():
                settings[key] = settings.get(key, []) + values
            text = "".join(f"{toml_of(k)} = {toml_of(v)}\n" for k, v in document.items())
            mirror(root, path).write_text(text, "utf-8")

    def export(self, folder: Path) -> list[Package]:
        words = ["export", "--frozen", "--format", "pylock.toml", "--no-header", *self.selection]
        lock = parse_toml(run_uv(words, self.request, folder).encode(), "uv export")
        found = packages_of_pylock(lock, self.folder, self.target)
        entries = read_toml(folder / "uv.lock")["package"]
        for it in lock.get("packages", []) if self.present is None else ():
            # A package that is locked in several versions gets one bound for all platforms.
            if sum(entry["name"] == it["name"] for entry in entries) == 1:
                self.markers[it["name"]] = it.get("marker", "")
        self.for_macs |= {it["name"] for it in entries if "-macosx_" in str(it.get("wheels"))}
        for package in found:
            for entry in entries:
                if entry["name"] == package.name and package.version in ("", entry.get("version")):
                    extras = entry.get("optional-dependencies", {}).values()
                    wanted = chain(entry.get("dependencies", []), *extras)
                    package.requires = sorted({it["name"] for it in wanted})
                    self.registries.setdefault(package.name, entry["source"].get("registry", ""))
            if self.request.folder.as_uri() in package.url and "/stubs/" in package.url:
                package.kind, package.url, package.sha256 = "source", "", ""
            # The project's own code is not a dependency. It is judged where it is installed.
            package.codeless = package.name in self.members
            package.direct = bool(self.own(package.name))
            package.file = shown(self.path)
            package.line = line_of(self.path, package.name, package.version)
        return found

    def is_lock_behind(self) -> bool:
        """`uv lock --check` would tell, but it may build the project and needs the index."""
        for own in (it for it in self.dependencies if it.name not in dict(self.limits)):
            versions = (it.get("version", "") for it in self.locked if it["name"] == own.name)
            is_met = any(allows(own.requirement.specifier, it) for it in versions)
            if not is_met and self.target.applies(own.requirement.marker):
                return True
        return False

    def solve(self, changes: list[Change], loosely: bool = False) -> list[Package]:
        def attempt(overrides: list[str]) -> list[Package]:
            root = self.edited_copy(changes)
            self.forbid_builds(root, overrides)
            folder = mirror(root, self.manifest).parent
            python = ["--python", self.environment.python] if self.environment else []
            run_uv(["lock", "--no-build", *python], self.request, folder)
            return self.export(folder)

        if not changes and self.path == self.lock:
            if not self.is_lock_behind():
                return self.export(self.folder)
            self.notes.append("uv.lock is behind pyproject.toml, so what `uv lock` gives is judged")
        return without_builds(attempt)

    def releases(self, name: str) -> list[Package]:
        """`uv pip` does not follow the project's sources, so it is told the locked index."""
        url = self.registries.get(name, "")
        named = [f"--index={self.index_name(url)}={url}"] * bool(self.index_name(url))
        self.installer.options = (*named, "--no-sources")
        self.installer.folder = self.folder
        if name in dict(self.limits):
            root = self.edited_copy([Change(name, remove=True)])
            self.installer.folder = mirror(root, self.manifest).parent
        return self.installer.releases(name)

    def syncing(self, resolution: Resolution) -> list[list[str]]:
        """Returns the commands that follow the edit."""
        removed = resolution.leftovers
        has_foreign = any(it.origin == "foreign" for it in resolution.packages)
        sources = [it for it in resolution.packages if it.kind == "source" and not it.codeless]
        # Only wheels were judged, and a later source release would take the place of one.
        lock = ["uv", "lock", *["--no-build"] * (not sources and not self.unbuilt())]
        if not self.prefix:
            return [lock]
        damaged = self.environment.damaged_by_removing(removed) if self.environment else []
        sync = ["uv", "sync", *self.selection, *(f"--reinstall-package={it}" for it in damaged)]
        if not has_foreign:
            return [lock, sync]
        # An exact sync would also remove what the user has installed by hand.
        uninstall = [self.installer.command("uninstall", removed).words] if removed else []
        return [lock, *uninstall, [*sync, "--inexact"]]

    def plan(self, resolution: Resolution, with_code: list[str]) -> Plan:
        changes, root = resolution.changes, self.edited_copy(resolution.changes)
        plan = Plan([], str(self.folder), touched=[self.lock], uninstall=resolution.leftovers)
        plan.shown = {it: saved_like(it, text_of(mirror(root, it))) for it in self.manifests}
        # `uv add` cannot make an index explicit or change a limit, and changes Windows' line ends.
        is_limited = names_of(changes) & set(dict(self.limits))
        has_crlf = any(b"\r\n" in it for it in plan.shown.values())
        if is_limited or has_crlf or any(it.index for it in changes):
            plan.edits = plan.shown
        steps = [] if plan.edits else [["uv", *it] for it in self.editing(changes)]
        steps += self.syncing(resolution)
        plan.commands = [Command(it, unfrozen()) for it in steps]
        plan.install = [requirement_of(it, None, []) for it in changes if not it.remove]
        return plan
