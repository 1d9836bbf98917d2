"""A workspace of pixi. `pixi add` edits a copy, and `pixi lock` solves it."""

from __future__ import annotations

import json
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from conda_environment import conda_prefix
from conda_project import CUDA_PACKAGES, CondaProject, installed_in, package_of, spec_after
from environment import Environment
from installer import Pip
from libraries import Requirement, canonical, numbers, read_toml
from model import Change, Command, NoMatchError, Package, Plan, RefusalError, Request, Resolution
from python_project import names_of, requirement_of
from saved_text import line_of, parse_yaml, saved_like, text_of
from target import file_name
from tools import mirror, run, shadow, shown

CONDA_FILE = re.compile(r"(?P<name>.+)-(?P<version>.+)-(?P<build>.+)\.(conda|tar\.bz2)")
USES_CUDA = re.compile(rf"/({'|'.join(CUDA_PACKAGES)})-|/nvidia_|cuda\d|(\+|%2B)cu\d")


def address_of(entry: dict[str, Any]) -> Any:
    return entry.get("conda") or entry.get("pypi") or next(iter(entry.values()))


def locked_package(entry: dict[str, Any], folder: Path) -> Package:
    """The lock file leaves out what a conda package's address says."""
    url = str(address_of(entry))
    url = url.replace("direct+", "", 1) if "://" in url else (folder / url).resolve().as_uri()
    parts = CONDA_FILE.fullmatch(file_name(url))
    if parts and "conda" in entry:
        return package_of({**parts.groupdict(), **entry, "url": url})
    name = canonical(entry.get("name") or file_name(url))
    package = Package(name, entry.get("version", ""), "source")
    if file_name(url).endswith(".whl"):
        package.kind, package.url, package.sha256 = "wheel", url, entry.get("sha256", "")
    package.origin = "index" if url.startswith("http") else "local"
    package.requires = [canonical(Requirement(it).name) for it in entry.get("requires_dist", [])]
    # The project's own code is not a dependency. It is judged where it is installed.
    package.codeless = url == folder.resolve().as_uri()
    return package


def run_pixi(folder: Path, *words: str) -> str:
    variables = {"PIXI_FROZEN": "false", "PIXI_LOCKED": "false"}
    done = run(["pixi", "--color=never", *words], folder, variables)
    text = " ".join(re.sub(r"[^ -~]", " ", done.stderr.rpartition("Error:")[2]).split())
    if done.returncode and re.search("Cannot solve the request|Because ", text):
        raise NoMatchError(re.split("because of: |Because ", text, maxsplit=1)[-1][:160])
    if done.returncode:
        raise RefusalError(f"pixi: {text[:300]}")
    return done.stdout


class PixiProject(CondaProject):
    kind = "pixi workspace"
    path: Path

    def __init__(self, request: Request, path: Path, manifest: Path, name: str) -> None:
        super().__init__(request, path, "")
        self.manifest, self.lock, self.name = manifest, path.with_name("pixi.lock"), name
        self.document = read_toml(manifest) if manifest.is_file() else {}
        self.top = self.document.get("tool", {}).get("pixi", self.document)
        self.locked: dict[str, Any] = {}  # the environment's part of the lock file
        self.present = {it.name: it for it in self.solve([])}
        place = path.parent / ".pixi/envs" / self.name
        if (request.python or request.is_for_here) and place.is_dir():
            self.prefix, self.installed = str(place), installed_in(str(place))
        if "python" in self.present:
            self.target = self.target.with_python(self.present["python"].version)
        self.pip = Pip(request, self.target)  # It only lists releases.

    @classmethod
    def claim(cls, request: Request, folder: Path | None) -> PixiProject | None:
        prefix = Path(conda_prefix(request) or "/")
        home = prefix.parents[2] if prefix.parts[-3:-1] == (".pixi", "envs") else None
        folder = request.file.parent if request.file else folder or home
        if not folder or (request.python and not home):
            return None
        manifest, lock = folder / "pixi.toml", folder / "pixi.lock"
        is_pixi = manifest.is_file()
        if not is_pixi:
            manifest = folder / "pyproject.toml"
            is_pixi = manifest.is_file() and "pixi" in read_toml(manifest).get("tool", {})
        if request.file != lock and not (is_pixi and request.file in (None, manifest)):
            return None
        name = prefix.name if folder == home else os.environ.get("PIXI_ENVIRONMENT_NAME", "")
        return cls(request, request.file or (lock if lock.is_file() else manifest), manifest, name)

    def read_lock(self, path: Path) -> list[Package]:
        lock, where = parse_yaml(text_of(path), self.lock), shown(self.lock)
        if int(lock.get("version", 0)) < 6:
            raise RefusalError(f"{where}: its format is unknown or old; `pixi lock` renews it")
        names = [it["name"] for it in lock.get("platforms", []) if it.get("subdir") == self.subdir]
        sets = {
            name: [address_of(it) for it in part["packages"][platform]]
            for name, part in lock["environments"].items()
            for platform in [*names, self.subdir][::-1]
            if platform in part["packages"]
        }
        self.name = self.name or self.choose_environment(sets)
        if self.name not in sets:
            raise RefusalError(f"{where}: it has no environment {self.name} for {self.subdir}")
        self.locked = lock["environments"][self.name]
        entries = {address_of(it): it for it in lock["packages"]}
        found = [locked_package(entries[it], self.lock.parent) for it in sets[self.name]]
        for it, address in zip(found, sets[self.name]):
            line = line_of(self.manifest, it.name) if self.document else 0
            it.file, it.direct = shown(self.path), bool(line)
            it.line = address.line if self.path == self.lock else line
        return found

    def choose_environment(self, sets: dict[str, list[str]]) -> str:
        """The default one is often for machines with no GPU."""
        cuda = {name: set(filter(USES_CUDA.search, urls)) for name, urls in sets.items()}
        wheels = {name: {it for it in urls if ".whl" in it} for name, urls in sets.items()}
        ranked = sorted(sets, key=lambda it: (not cuda[it], not wheels[it], it != "default"))
        name = ranked[0] if ranked else "default"
        for it in (it for it in sets if (cuda[it] | wheels[it]) - set(sets[name])):
            self.notes.append(f"the environment {it} is not judged; see PIXI_ENVIRONMENT_NAME")
        return name

    def features(self) -> dict[str, Any]:
        """Returns the tables of the environment's features, the most special one last."""
        own = self.top.get("environments", {}).get(self.name, [])
        names = own if isinstance(own, list) else own.get("features", [])
        tables = {it: self.top.get("feature", {}).get(it, {}) for it in reversed(names)}
        return {"default": self.top, **tables}

    def declarations(self) -> dict[str, tuple[list[str], Any]]:
        """Returns the options of `pixi add` that name each dependency's table, and its value."""
        project = self.document.get("project", {})
        lists = {"default": project.get("dependencies", [])}
        lists.update(project.get("optional-dependencies", {}))
        lists.update(self.document.get("dependency-groups", {}))
        found: dict[str, tuple[list[str], Any]] = {}
        for feature, table in self.features().items():
            place = [f"--feature={feature}"]
            for it in (Requirement(it) for it in lists.get(feature, []) if isinstance(it, str)):
                value = {"version": str(it.specifier), "extras": it.extras, "marker": it.marker}
                found[canonical(it.name)] = place, value
            target = table.get("target", {}).get(self.subdir, {})
            for part, options in ((table, place), (target, [*place, f"--platform={self.subdir}"])):
                wheels = {canonical(k): v for k, v in part.get("pypi-dependencies", {}).items()}
                for name, value in {**part.get("dependencies", {}), **wheels}.items():
                    found[name] = options, value if isinstance(value, dict) else {"version": value}
        return found

    def bounds(self) -> dict[str, str]:
        values = ((k, v) for k, (_, v) in self.declarations().items() if k in self.present)
        return {k: str(v) for k, v in values if v.get("version", "*") != "*" or "build" in v}

    def edited_copy(self, changes: list[Change]) -> Path:
        files = [self.manifest, self.lock, self.lock.with_name(".pixi") / "config.toml"]
        folder = mirror(shadow(self.request.folder, files), self.manifest).parent
        usual = [f"--feature={list(self.features())[-1]}"]
        for change in changes:
            place, old = self.declarations().get(change.replaces or change.name, (usual, {}))
            kind = [] if self.is_conda(change) else ["--pypi"]
            if change.replaces and old:
                run_pixi(folder, "remove", "--frozen", *kind, *place, change.replaces)
            elif len((self.top.get("workspace") or self.top["project"])["platforms"]) > 1:
                # The other platforms may have no CUDA, and have not been judged.
                place = [place[0], f"--platform={self.subdir}"]
            run_pixi(folder, "add", "--frozen", *kind, *place, self.spec_of(change, old, changes))
        for it in self.features_with_wrong_driver(changes):
            words = ["cuda", self.request.driver.partition(".")[0], f"--feature={it}"]
            run_pixi(folder, "workspace", "system-requirements", "add", *words)
        return folder

    def spec_of(self, change: Change, old: dict[str, Any], changes: list[Change]) -> str:
        """`pixi add` keeps nothing of the old entry, and cannot name an index."""
        name = change.name
        if self.is_conda(change):
            channel = f"{old['channel']}::" if "channel" in old else ""
            return spec_after(f"{channel}{name} {old.get('version', '*')}", change)
        for it in self.pip.releases(name, [change.index]) if change.index else ():
            if change.spec == f"=={it.version}":
                change = replace(change, spec=f" @ {it.url} ")
        requirement = Requirement(f"{name}[{','.join(old.get('extras', []))}]")
        requirement.marker = old.get("marker")
        return requirement_of(change, requirement, changes).strip()

    def features_with_wrong_driver(self, changes: list[Change]) -> list[str]:
        """pixi solves for the driver that is declared, and installs only where there is one."""
        tables = {k: v.get("system-requirements", {}) for k, v in self.features().items()}
        own = {k: numbers(v["cuda"]) for k, v in tables.items() if "cuda" in v}
        changed = (self.present[it] for it in names_of(changes) if it in self.present)
        if not own and any("cpu" in it.build for it in changed):
            return list(tables)[-1:]
        majors = [numbers(it.spec)[:1] for it in changes if it.name in CUDA_PACKAGES]
        driver = numbers(self.request.driver)
        return [k for k, v in own.items() if changes and not max(majors, default=()) <= v <= driver]

    def solve(self, changes: list[Change]) -> list[Package]:
        """Nothing may be installed, so pixi can build nothing."""
        # `pixi run` renews a lock file that is behind, so a fix has to start from what that gives.
        if not changes and self.path == self.lock and not (self.request.mends and self.document):
            return self.read_lock(self.lock)
        folder = self.edited_copy(changes)
        run_pixi(folder, "lock", "--no-install")
        return self.read_lock(folder / "pixi.lock")

    def resolve(self, changes: list[Change]) -> Resolution:
        resolution = super().resolve(changes)
        if self.prefix and Path(self.prefix, "bin/python").exists():
            Environment(self.prefix, self.request).mark(resolution.packages)
        return resolution

    def search(self, name: str) -> list[dict[str, Any]]:
        words = ["search", "--json", f"--platform={self.subdir}", name]
        words += [f"--channel={it['url']}" for it in self.locked["channels"]]
        answer = json.loads(run_pixi(self.manifest.parent, *words))
        return [it for records in answer.values() for it in records]

    def releases(self, name: str) -> list[Package]:
        if name in self.conda_names:
            return super().releases(name)
        return self.pip.releases(name, self.locked.get("indexes", []))

    def plan(self, resolution: Resolution, with_code: list[str]) -> Plan:
        """`pixi add` would change the line ends, so kimg writes the file."""
        folder = self.manifest.parent
        text = text_of(self.edited_copy(resolution.changes) / self.manifest.name)
        command = Command(["pixi", "lock", "--no-install"])
        if self.prefix:
            virtual = json.loads(run_pixi(folder, "info", "--json"))["virtual_packages"]
            command = Command(["pixi", "install", "-e", self.name], self.driver_variables(virtual))
        plan = Plan([command], str(folder), {self.manifest: saved_like(self.manifest, text)})
        plan.install, plan.touched = [it.name + it.spec for it in resolution.changes], [self.lock]
        return plan
