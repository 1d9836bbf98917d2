"""A project of Poetry 2. Its lock file is read here; poetry_inside.py edits and locks a copy."""

from __future__ import annotations

import contextlib
import functools
import json
import re
import shutil
from os.path import realpath
from pathlib import Path
from typing import Any

from environment import Environment, users_of
from installer import Pip
from libraries import Requirement, SpecifierSet, allows, canonical, numbers, read_toml
from model import Change, Command, NoMatchError, Package, Plan, RefusalError, Request, Resolution
from python_project import (
    BoundedProject,
    extras_after,
    requirement_of,
    versions_of,
)
from saved_text import line_of, saved_like, text_of
from target import file_name
from tools import mirror, move_login_to_netrc, run, shadow, shown
from uv_project import default_name

REASON = re.compile(r"\S+ \([^)]*\) (?:which )?(?:depends on|requires) \S+ \([^)]*\)")


@functools.lru_cache(maxsize=None)
def python_of_poetry() -> str:
    """It lies beside the program, unless that was installed for the user alone."""
    program = shutil.which("poetry")
    places = [f"{Path(program).resolve().parent}/python3", "python3"] if program else []
    found = filter(shutil.which, places)
    test = "from importlib.metadata import version; exit(version('poetry') < '2')"
    return next((it for it in found if not run([it, "-E", "-c", test], Path("/")).returncode), "")


class PoetryProject(BoundedProject):
    kind = "Poetry project"
    path: Path

    def __init__(self, request: Request, path: Path, environment: Environment | None) -> None:
        super().__init__(request, path, environment)
        self.manifest, self.lock = path.with_name("pyproject.toml"), path.with_name("poetry.lock")
        self.document = read_toml(self.manifest) if self.manifest.is_file() else {}
        self.tool = self.document.get("tool", {}).get("poetry", {})
        name = self.document.get("project", {}).get("name") or self.tool.get("name", "")
        self.members = [canonical(name)]
        self.sources = [it for it in self.tool.get("source", []) if "url" in it]
        self.entries: dict[str, Any] = {}  # by name, from the first lock file that had it
        self.wheels: dict[tuple[str, str], tuple[str, Any]] = {}  # file names, with their entries
        self.extras = list(request.extras)
        self.groups: list[str] = []  # the optional ones that are installed

    @classmethod
    def claim(cls, request: Request, folder: Path | None) -> PoetryProject | None:
        path = request.file or (folder and folder / "pyproject.toml")
        if not path or path.name not in ("pyproject.toml", "poetry.lock") or not path.is_file():
            return None
        lock = path.with_name("poetry.lock")
        may_be = not path.with_name("uv.lock").exists()
        if not lock.is_file() and not (may_be and "poetry" in read_toml(path).get("tool", {})):
            return None
        place = ""
        if request.is_for_here and shutil.which("poetry"):
            place = run(["poetry", "env", "info", "--path"], path.parent).stdout.strip()
        python = request.python or place
        environment = Environment(python, request) if python else None
        if environment and request.mends and realpath(environment.prefix) != realpath(place):
            if request.file:
                raise RefusalError(f"Poetry does not keep this project in {request.python}")
            return None
        return cls(request, lock if lock.is_file() and not request.file else path, environment)

    def inside(self, action: str, folder: Path, changes: list[Any], sources: dict[str, str]) -> Any:
        if not python_of_poetry():
            raise RefusalError(f"{shown(self.path)}: this needs Poetry 2 or later on PATH")
        markers = {**self.target.markers, "extra": self.extras}
        request = {"action": action, "markers": markers, "changes": changes, "sources": sources}
        # Its own folder keeps the modules beside this one out of Poetry's sight.
        script = shutil.copy(Path(__file__).with_name("poetry_inside.py"), self.request.folder)
        words = [python_of_poetry(), "-E", str(script), json.dumps(request)]
        done = run(words, folder, {"POETRY_VIRTUALENVS_CREATE": "false"})
        text = " ".join(done.stderr.split())
        if done.returncode and "version solving failed" in text:
            reasons = REASON.findall(text)
            raise NoMatchError("; ".join(reasons[:2]) or text[-160:])
        if done.returncode:
            raise RefusalError(f"Poetry: {text[-300:]}")
        return action == "lock" or json.loads(done.stdout)

    @functools.lru_cache(maxsize=None)  # noqa: B019
    def listed(self) -> list[Any]:
        """A bound with alternatives is none of Python's, and is left to Poetry."""
        found = self.inside("declared", self.manifest.parent, [], {})
        return [Requirement(text.partition(" ")[0] if "||" in text else text) for text in found]

    def own(self, name: str) -> list[Any]:
        return [it for it in self.listed() if canonical(it.name) == name]

    def requirements(self) -> list[Any]:
        return [it for package in self.present or [] for it in self.own(package.name)]

    def edited_copy(self, action: str, changes: list[Change]) -> Path:
        copy = mirror(shadow(self.request.folder, [self.manifest, self.lock]), self.manifest)
        names = {it["url"].rstrip("/"): it["name"] for it in self.sources}
        new = {it.index: default_name(it.index) for it in changes if it.index not in ("", *names)}
        present, edits = {it.name: it for it in self.present or []}, []
        for it in changes:
            old, edit = it.replaces or it.name, dict(vars(it))
            extras = [extra for wanted in (*self.own(old), it) for extra in wanted.extras]
            edit.update(extras=extras_after(extras, changes), source={**names, **new}.get(it.index))
            edit["beside"] = sorted(users_of([old], present))
            entry = self.entries.get(old, {})
            edit["for_macs"] = "-macosx_" in str(entry.get("files"))
            marker = entry.get("markers", "")
            is_plain = isinstance(marker, str) and "extra" not in marker
            edits.append({**edit, "marker": marker.replace('"', "'") if is_plain else ""})
        self.inside(action, copy.parent, edits, new)
        return copy.parent

    def selected(self, lock: dict[str, Any], extras: list[str], groups: list[str]) -> list[Any]:
        optional = {k for k, v in self.tool.get("group", {}).items() if v.get("optional")}

        def applies(entry: Any, group: str) -> bool:
            marker = entry.get("markers", "")
            marker = marker.get(group) if isinstance(marker, dict) else marker
            is_wanted = group in groups or group not in optional
            return is_wanted and any(self.target.applies(marker, it) for it in extras or [""])

        entries = lock.get("package", [])
        return [it for it in entries if any(applies(it, group) for group in it["groups"])]

    def choose(self, lock: dict[str, Any]) -> None:
        """Chooses a Python that the project allows, and the installed extras and groups."""
        wish = lock["metadata"]["python-versions"]
        lowest, is_allowed = re.findall(r"3\.\d+(?:\.\d+)?", wish), False
        with contextlib.suppress(ValueError):
            is_allowed = allows(SpecifierSet(wish.replace("^", ">=")), self.target.full_python)
        if lowest and not is_allowed and not self.environment:
            self.target = self.target.with_python(lowest[0])
        there = versions_of(self.environment.packages.values()) if self.environment else {}
        usual = self.selected(lock, self.extras, [])
        options: list[Any] = [("extra", it, [it], []) for it in lock.get("extras", {})]
        options += [("group", it, [], [it]) for it in self.tool.get("group", {})]
        for kind, name, extras, groups in options:
            more = [it for it in self.selected(lock, extras, groups) if it not in usual]
            if more and all(there.get(it["name"]) == it["version"] for it in more):
                self.extras, self.groups = self.extras + extras, self.groups + groups
            elif more:
                self.notes.append(f"the {kind} {name} is not judged{'; see --extra' * len(extras)}")

    def package_of(self, entry: dict[str, Any]) -> Package:
        """The lock file has no address of a file from an index. `fetch` looks that up."""
        name, source = entry["name"], entry.get("source", {})
        package = Package(name, entry["version"], "source", file=shown(self.path))
        hashes = {it["file"]: it["hash"] for it in entry.get("files", [])}
        best = self.target.best(hashes)
        if best:
            package.kind, package.sha256 = "wheel", hashes[best].partition("sha256:")[2]
            self.wheels[name, package.version] = best, entry
        if source.get("type", "legacy") != "legacy":
            package.origin, url = "local", source["url"]
            package.url = url if "://" in url else (self.lock.parent / url).resolve().as_uri()
        package.requires = sorted(map(canonical, entry.get("dependencies", {})))
        package.direct = bool(self.document and line_of(self.manifest, name))
        package.line = line_of(self.path, name, package.version)
        self.entries.setdefault(name, entry)
        return package

    def solve(self, changes: list[Change], loosely: bool = False) -> list[Package]:
        lock = read_toml(self.lock) if self.path == self.lock and not changes else {}
        # Only from this format on does the lock file say where each package applies.
        if numbers(lock.get("metadata", {}).get("lock-version", "")) < (2, 1):
            lock = read_toml(self.edited_copy("lock", changes) / "poetry.lock")
        if self.present is None:
            self.choose(lock)
        return list(map(self.package_of, self.selected(lock, self.extras, self.groups)))

    @functools.lru_cache(maxsize=None)  # noqa: B019
    def lister(self) -> Pip:
        """It has the logins that Poetry has for the sources, and so have the downloads."""
        if self.sources and python_of_poetry():
            urls = {it["url"]: it["name"] for it in self.sources}
            for url in self.inside("logins", self.manifest.parent, [], urls):
                move_login_to_netrc(url, self.request.folder)
        return Pip(self.request, self.target)

    def indexes_of(self, entry: Any) -> list[str] | None:
        primary = [it for it in self.sources if it.get("priority", "primary") == "primary"]
        sources = ([entry["source"]] if "source" in entry else []) if entry else primary
        return [it["url"] for it in sources] or None

    def releases(self, name: str) -> list[Package]:
        return self.lister().releases(name, self.indexes_of(self.entries.get(name)))

    def fetch(self, package: Package) -> Path | None:
        """A file that has been yanked is still installed from a lock file, so all are listed."""
        if not package.url:
            wheel, entry = self.wheels[package.name, package.version]
            files = self.lister().files(package.name, self.indexes_of(entry), yanked=True)
            package.url = next((it.url for it in files if file_name(it.url) == wheel), "")
            if not package.url:
                raise RefusalError(f"its index does not list {wheel}")
        return None

    def plan(self, resolution: Resolution, with_code: list[str]) -> Plan:
        """`poetry install` leaves the old CUDA's libraries, and a later `poetry sync` would delete
        the files that they share with the new ones. So they go first."""
        changes = resolution.changes
        text = text_of(self.edited_copy("edit", changes) / "pyproject.toml")
        plan = Plan([Command(["poetry", "lock"])], str(self.manifest.parent), touched=[self.lock])
        plan.edits = {self.manifest: saved_like(self.manifest, text)}
        plan.install = [requirement_of(it, None, []) for it in changes if not it.remove]
        if self.environment:
            plan.uninstall = resolution.leftovers
            own = {it.name for it in resolution.packages if it.origin != "foreign"}
            damaged = self.environment.damaged_by_removing(plan.uninstall)
            removed = plan.uninstall + [it for it in damaged if it in own]
            plan.commands += [self.installer.command("uninstall", removed)] if removed else []
            options = [f"--extras={it}" for it in self.extras]
            options += [f"--with={it}" for it in self.groups]
            plan.commands.append(Command(["poetry", "install", "--no-root", *options]))
        return plan
